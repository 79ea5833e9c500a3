//! A RabbitMQ of one's own: on loopback, with no data before and none after.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

const HOW_TO_GET_ONE: &str = "install RabbitMQ 3.13 or later with `brew install rabbitmq`, `conda install -c conda-forge \
    rabbitmq-server` or your system's package, or name a running broker with `leveret dev --url amqp://...`";
/// Reads process groups until its input closes, which it does even if this process is killed. Then it ends them,
/// and removes the folder.
const WARDEN: &str = r#"trap '' HUP INT TERM
while read -r group; do groups="$groups -$group"; done
for group in $groups; do kill -s KILL -- "$group"; done
rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#;
/// Idle schedulers spin by default, which slows the compiler down.
const ERLANG_FLAGS: &str = "+sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1}";

pub struct PrivateBroker {
    folder: PathBuf,
    port: u16,
    management_port: u16,
    warden: Child,
    epmd: Child,
    server: Child,
}

impl PrivateBroker {
    /// It takes some seconds more to come up.
    pub async fn start() -> Result<Self> {
        let server = find_server().with_context(|| format!("`rabbitmq-server` is not on PATH: {HOW_TO_GET_ONE}"))?;
        let epmd = find("epmd").context("Erlang's `epmd` is not on PATH; add the folder that holds `erl`")?;
        let [port, management_port, node_port, epmd_port] = free_ports().context("no port on 127.0.0.1 is free")?;
        let folder = tempfile::Builder::new().prefix("leveret-dev-").permissions(private()).tempdir()?;
        let mut warden = Command::new("/bin/sh");
        warden.args(["-c", WARDEN, "leveret-dev"]).arg(folder.path()).process_group(0);
        let mut warden = warden.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let folder = folder.keep();

        let settings = format!(
            "listeners.tcp.1 = 127.0.0.1:{port}\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {management_port}\n\
             log.console = true\nlog.file = false\n"
        );
        fs::write(folder.join("rabbitmq.conf"), settings)?;
        fs::write(folder.join("plugins"), "[rabbitmq_management].\n")?;
        let output = fs::File::create(folder.join("output"))?;
        let mut spawn = async |program: &Path| {
            let mut command = Command::new(program);
            // Nothing that is set for the machine's own RabbitMQ may reach this one.
            command.env_clear().envs(env::vars_os().filter(|(name, _)| name == "PATH")).env("LANG", "C.UTF-8");
            command.env("HOME", &folder).env("ERL_FLAGS", ERLANG_FLAGS).env("ERL_EPMD_ADDRESS", "127.0.0.1");
            command.env("ERL_EPMD_PORT", epmd_port.to_string()).env("RABBITMQ_DIST_PORT", node_port.to_string());
            command.env("RABBITMQ_NODENAME", "leveret-dev@localhost");
            for (name, file) in [
                ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
                ("RABBITMQ_CONFIG_FILES", "conf.d"),
                ("RABBITMQ_ADVANCED_CONFIG_FILE", "advanced.config"),
                ("RABBITMQ_CONF_ENV_FILE", "rabbitmq-env.conf"),
                ("RABBITMQ_ENABLED_PLUGINS_FILE", "plugins"),
                ("RABBITMQ_MNESIA_BASE", "data"),
                ("RABBITMQ_LOG_BASE", "log"),
                ("RABBITMQ_PID_FILE", "pid"),
            ] {
                command.env(name, folder.join(file));
            }
            // In a group of its own, Ctrl-C does not stop it before the worker has drained.
            command.current_dir(&folder).process_group(0).stdin(Stdio::null());
            let child = command.stdout(output.try_clone()?).stderr(output.try_clone()?).spawn();
            let child = child.with_context(|| format!("cannot run {}", program.display()))?;
            if let Some((input, group)) = warden.stdin.as_mut().zip(child.id()) {
                input.write_all(format!("{group}\n").as_bytes()).await?;
            }
            anyhow::Ok(child)
        };
        // Left to itself, Erlang starts this as a daemon that outlives the broker.
        let epmd = spawn(&epmd).await?;
        let listening = tokio::time::timeout(Duration::from_secs(30), until_listening(epmd_port));
        listening.await.context("Erlang's `epmd` does not start")?;
        let server = spawn(&server).await?;
        Ok(Self { folder, port, management_port, warden, epmd, server })
    }

    pub fn url(&self) -> String {
        format!("amqp://guest:guest@127.0.0.1:{}", self.port)
    }

    pub fn management_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.management_port)
    }

    pub fn until_up(&self) -> impl Future<Output = ()> + use<> {
        let ports = [self.port, self.management_port];
        async move {
            tracing::info!("waiting for RabbitMQ to start");
            futures_util::future::join_all(ports.map(until_listening)).await;
        }
    }

    /// Waits until it ends by itself.
    pub async fn failure(&mut self) -> anyhow::Error {
        let _ = self.server.wait().await;
        let output = fs::read(self.folder.join("output")).unwrap_or_default();
        let last_words = String::from_utf8_lossy(&output[output.len().saturating_sub(3000)..]);
        anyhow!("the private RabbitMQ has stopped. Its output ends with:\n{}", last_words.trim_end())
    }

    pub async fn stop(mut self) {
        // Waiting closes the warden's input first.
        let _ = tokio::join!(self.warden.wait(), self.epmd.wait(), self.server.wait());
        // The server is a script, and its Erlang may take a moment longer to die.
        let gone = async {
            while TcpStream::connect((Ipv4Addr::LOCALHOST, self.management_port)).await.is_ok() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        let _ = tokio::time::timeout(Duration::from_secs(10), gone).await;
    }
}

fn find(program: &str) -> Option<PathBuf> {
    let paths: Vec<_> = env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).collect();
    std::path::absolute(paths.into_iter().find(|path| path.is_file())?).ok()
}

/// Linux packages put a wrapper on PATH that runs only as the machine's own broker, and the real script in `lib`.
fn find_server() -> Option<PathBuf> {
    let found = find("rabbitmq-server")?;
    let unwrapped = found.with_file_name("../lib/rabbitmq/bin/rabbitmq-server");
    Some(if unwrapped.is_file() { unwrapped } else { found })
}

/// Below the ephemeral range, so that no outgoing connection takes one before the broker does.
fn free_ports() -> Option<[u16; 4]> {
    let tries = std::iter::repeat_with(|| TcpListener::bind((Ipv4Addr::LOCALHOST, fastrand::u16(10_000..32_000))));
    let held: Vec<_> = tries.take(1000).flatten().take(4).collect();
    held.iter().filter_map(|listener| Some(listener.local_addr().ok()?.port())).collect::<Vec<_>>().try_into().ok()
}

fn private() -> fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o700)
}

async fn until_listening(port: u16) {
    while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_err() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
