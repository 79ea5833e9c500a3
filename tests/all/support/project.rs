//! A folder with a contract and a `leveret.toml`, and the real binary run inside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::build::scratch;
use super::{Output, Process, checkout, leveret_binary, python_guest, rust_guest};

/// A temporary project.
pub struct Project {
    folder: TempDir,
}

impl Project {
    /// Makes the project's puppet come from a registry, at `reference`.
    pub fn follow(&self, reference: &str) {
        let config = self.read("leveret.toml");
        let kept: Vec<_> = config.lines().filter(|line| !line.starts_with("path =")).collect();
        self.write("leveret.toml", kept.join("\n"));
        self.config(&format!("components.puppet.oci = {reference:?}\nregistry.poll = \"200ms\""));
    }

    /// An empty folder.
    pub fn empty() -> Self {
        Self { folder: TempDir::with_prefix("leveret-project-").unwrap() }
    }

    /// The contract and config of `tests/guests/NAME`, with the built guest as `NAME.wasm`.
    pub fn of_guest(name: &str) -> Self {
        let (project, source) = (Self::empty(), checkout().join("tests/guests").join(name));
        for file in ["contract.yaml", "leveret.toml"] {
            project.write(file, fs::read(source.join(file)).unwrap());
        }
        let component = if source.join("app.py").exists() { python_guest(name) } else { rust_guest(name) };
        std::os::unix::fs::symlink(component, project.path(format!("{name}.wasm"))).unwrap();
        project
    }

    pub fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(file)
    }

    /// Writes a new file, also where a link to a shared component was.
    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if path.is_symlink() {
            fs::remove_file(&path).unwrap();
        }
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    /// Merges YAML into `contract.yaml`. Maps merge, `null` removes a key, and anything else replaces.
    pub fn contract(&self, patch: &str) -> &Self {
        let mut contract: Value = serde_saphyr::from_str(&self.read("contract.yaml")).unwrap();
        merge(&mut contract, serde_saphyr::from_str(patch).unwrap());
        self.write("contract.yaml", format!("{contract:#}"))
    }

    /// Merges TOML into `leveret.toml`.
    pub fn config(&self, patch: &str) -> &Self {
        let mut config: Value = toml::from_str(&self.read("leveret.toml")).unwrap();
        merge(&mut config, toml::from_str(patch).unwrap());
        self.write("leveret.toml", toml::to_string(&config).unwrap())
    }

    /// Sets the broker's URL in `leveret.toml`.
    pub fn connect_to(&self, url: &str) -> &Self {
        self.config(&format!("broker.urls = [{url:?}]"))
    }

    /// `leveret` with these arguments, split at spaces, to be run in the project.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(leveret_binary());
        command.args(arguments.split_whitespace()).current_dir(self.folder.path());
        command.env("LEVERET_CACHE_DIR", scratch().join("compiled"));
        // The developer's own settings must not reach a test, least of all their broker.
        command.env_remove("LEVERET_MANAGEMENT_URL");
        command.env_remove("AMQP_URL").env_remove("RUST_LOG").env_remove("RUST_BACKTRACE");
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"OTEL_")) {
            command.env_remove(name);
        }
        command
    }

    /// Runs a command to its end.
    #[track_caller]
    pub fn leveret(&self, arguments: &str) -> Output {
        self.pipe(arguments, "")
    }

    /// Runs a command to its end, with this on its stdin.
    #[track_caller]
    pub fn pipe(&self, arguments: &str, input: impl ToString) -> Output {
        self.spawn(arguments, input).finish()
    }

    /// Starts a command, with this on its stdin.
    pub fn spawn(&self, arguments: &str, input: impl ToString) -> Process {
        Process::spawn(&mut self.command(arguments), input.to_string())
    }

    /// Starts `leveret run`, and waits until it is consuming.
    #[track_caller]
    pub fn run(&self) -> Process {
        let worker = self.spawn("run", "");
        worker.wait_until_ready(1);
        worker
    }
}

fn merge(target: &mut Value, patch: Value) {
    let Value::Object(entries) = patch else {
        *target = patch;
        return;
    };
    if !target.is_object() {
        *target = json!({});
    }
    let object = target.as_object_mut().unwrap();
    for (key, value) in entries {
        if value.is_null() {
            object.shift_remove(&key);
        } else {
            merge(object.entry(key).or_insert(Value::Null), value);
        }
    }
}
