//! Real RabbitMQ nodes, run by `scripts/broker.py`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use parking_lot::Mutex;
use serde_json::Value;

use super::{Vhost, checkout, http, succeed};

/// A broker that goes when this is dropped, or when the test binary dies: either closes the script's input.
pub struct Broker {
    pub nodes: Vec<Node>,
    script: Mutex<Script>,
}

/// Where a node listens. That stays the same across restarts.
#[derive(Debug, Clone)]
pub struct Node {
    /// Its Erlang name.
    pub name: String,
    pub port: u16,
    pub management_port: u16,
    /// What `{spare_port}` stands for in its configuration.
    pub spare_port: u16,
}

/// A script under `scripts/` that runs servers until its input closes, and answers each line with one of JSON.
pub(super) struct Script {
    child: Child,
    answers: BufReader<ChildStdout>,
}

/// `PATH` with the tests' RabbitMQ in front, for `leveret dev`.
pub fn path_with_rabbitmq() -> String {
    let script =
        "from tools import TOOLS; from broker import DEFAULT_VERSION as v; print(TOOLS['rabbitmq-' + v].install())";
    let rabbitmq = succeed(Command::new("python3").args(["-c", script]).current_dir(checkout().join("scripts")));
    format!("{}/bin:{}", rabbitmq.trim(), std::env::var("PATH").unwrap())
}

impl Broker {
    /// The broker of every test that does it no harm.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Broker> = LazyLock::new(|| Broker::private(&[]));
        &SHARED
    }

    /// A broker for one test. The options are the script's: `--version`, `--nodes` and `--config`.
    pub fn private(options: &[&str]) -> Self {
        let mut script = Script::start("broker.py", options);
        let nodes = script.answer().as_array().unwrap().iter().map(Node::from_json).collect();
        Self { nodes, script: Mutex::new(script) }
    }

    /// A new, empty virtual host, reached through the first node.
    pub fn vhost(&self) -> Vhost {
        Vhost::create(&self.nodes[0])
    }

    /// Ends a node with SIGKILL.
    pub fn kill(&self, node: usize) {
        self.command(&format!("kill {node}"));
    }

    /// Ends a node with SIGTERM, and waits for it.
    pub fn stop(&self, node: usize) {
        self.command(&format!("stop {node}"));
    }

    /// Starts nodes again on their old data, and waits until they listen.
    pub fn start(&self, nodes: &[usize]) {
        let numbers: Vec<_> = nodes.iter().map(usize::to_string).collect();
        self.command(&format!("start {}", numbers.join(" ")));
    }

    /// Runs `rabbitmqctl` with arguments quoted as for a shell, and gives its output.
    pub fn ctl(&self, node: usize, arguments: &str) -> String {
        self.command(&format!("ctl {node} {arguments}"))
    }

    fn command(&self, line: &str) -> String {
        self.script.lock().command(line)
    }
}

impl Script {
    pub(super) fn start(name: &str, options: &[&str]) -> Self {
        let mut child = Command::new("python3")
            .arg(checkout().join("scripts").join(name))
            .args(options)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("python3 is installed");
        Self { answers: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub(super) fn command(&mut self, line: &str) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
        let answer = self.answer();
        answer["output"].as_str().unwrap_or_else(|| panic!("{line}: {}", answer["error"])).to_owned()
    }

    pub(super) fn answer(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the script answers; if not, its error is above")
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.child.wait();
    }
}

impl Node {
    fn from_json(node: &Value) -> Self {
        let port = |field| u16::try_from(node[field].as_u64().unwrap()).unwrap();
        Self {
            name: node["name"].as_str().unwrap().to_owned(),
            port: port("port"),
            management_port: port("management_port"),
            spare_port: port("spare_port"),
        }
    }

    /// Calls the management API, where `path` is what follows `/api/`. Its counts lag by seconds.
    #[track_caller]
    pub fn api(&self, method: &str, path: &str, body: &Value) -> Value {
        self.try_api(method, path, body).unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    /// As [`Self::api`], for a call that may fail.
    pub fn try_api(&self, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        const AS_GUEST: &str = "Authorization: Basic Z3Vlc3Q6Z3Vlc3Q=";
        let address = format!("127.0.0.1:{}", self.management_port);
        let body = if body.is_null() { String::new() } else { body.to_string() };
        match http(&address, method, &format!("/api/{path}"), &[AS_GUEST, "Content-Type: application/json"], &body) {
            Ok(response) if response.status < 300 => Ok(serde_json::from_str(&response.body).unwrap_or_default()),
            failure => Err(format!("{failure:?}")),
        }
    }
}
