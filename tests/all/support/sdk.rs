//! Projects whose handlers are written on an SDK.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use serde_json::Value;

use super::build::{cargo_for_guests, succeed};
use super::{Output, Process, Project, checkout};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    TypeScript,
}

impl Language {
    /// The command that runs a project's unit tests. With `--release`, cargo reuses the component's macros.
    pub fn unit_tests(self) -> &'static str {
        match self {
            Self::Rust => "cargo test --release",
            Self::Python => "pytest -p no:cacheprovider",
            Self::TypeScript => "npm test",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::TypeScript => "typescript",
        }
    }
}

/// A folder with a `leveret.toml` whose components have a `source`.
pub struct SdkProject {
    pub folder: PathBuf,
    variables: Vec<(&'static str, String)>,
    owner: Project,
}

impl SdkProject {
    /// What `leveret new` makes, outside the checkout.
    pub fn new(name: &str, language: Language) -> Self {
        let owner = Project::empty();
        owner.leveret(&format!("new {name} --lang {}", language.name())).succeeds();
        Self { folder: owner.path(name), variables: Vec::new(), owner }
    }

    /// A project in the checkout.
    pub fn at(folder: impl AsRef<Path>) -> Self {
        Self { folder: checkout().join(folder), variables: Vec::new(), owner: Project::empty() }
    }

    /// A project in the checkout, built once in each run.
    pub fn built(folder: impl AsRef<Path>) -> Self {
        static BUILT: LazyLock<Mutex<HashMap<PathBuf, Arc<OnceLock<()>>>>> = LazyLock::new(Mutex::default);
        let project = Self::at(folder);
        let built = BUILT.lock().entry(project.folder.clone()).or_default().clone();
        built.get_or_init(|| project.build());
        project
    }

    /// Sets a variable for every command.
    pub fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.folder.join(file)).unwrap()
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.folder.join(file), content).unwrap();
    }

    /// `leveret` with these arguments, split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        self.prepare(self.owner.command(arguments))
    }

    /// Runs a program with its arguments, split at spaces, and gives its stdout.
    #[track_caller]
    pub fn tool(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        succeed(self.prepare(Command::new(words.next().unwrap())).args(words))
    }

    /// Builds and compiles. Neither has a deadline, since a Python or TypeScript component takes a while.
    #[track_caller]
    pub fn build(&self) {
        self.try_build().succeeds();
        succeed(&mut self.command("precompile"));
    }

    pub fn try_build(&self) -> Output {
        let output = self.command("build").output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Output { code: output.status.code(), stdout, stderr }
    }

    /// Runs a command to its end, with this on its stdin.
    #[track_caller]
    pub fn pipe(&self, arguments: &str, input: impl ToString) -> Output {
        Process::spawn(&mut self.command(arguments), input.to_string()).finish()
    }

    /// The line that `leveret invoke` prints for one message.
    #[track_caller]
    pub fn invoke(&self, arguments: &str, message: impl ToString) -> Value {
        let output = self.pipe(&format!("invoke {arguments}"), message);
        output.json().pop().unwrap_or_else(|| panic!("invoke printed nothing:\n{}", output.stderr))
    }

    /// Starts `leveret run` on this broker, and waits until it is consuming.
    #[track_caller]
    pub fn run(&self, url: &str) -> Process {
        let worker = Process::spawn(&mut self.command(&format!("run --url {url}")), "");
        worker.wait_until_ready(1);
        worker
    }

    fn prepare(&self, mut command: Command) -> Command {
        cargo_for_guests(&mut command).current_dir(&self.folder).envs(self.variables.iter().cloned());
        command
    }
}
