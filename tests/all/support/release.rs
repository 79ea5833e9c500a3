//! Versions of the puppet, and ways to hand them to a host and to see which one it runs.

use std::collections::BTreeSet;
use std::fs;

use leveret_sandbox::Digest;

use super::{Broker, Output, Process, Stage, Value, job, job_json, rust_guest, wait_until};

const MARK: &[u8] = b"<quirk>";
const ROOM: usize = 57;

/// A version of the puppet.
#[derive(Clone)]
pub struct Release {
    pub wasm: Vec<u8>,
    pub digest: String,
}

impl Release {
    /// One that takes these steps before each script.
    pub fn doing(steps: &str) -> Self {
        assert!(steps.len() <= ROOM);
        let mut wasm = fs::read(rust_guest("puppet")).unwrap();
        let blank = [MARK, &[b' '; ROOM]].concat();
        let start = wasm.windows(blank.len()).position(|bytes| bytes == blank).unwrap() + MARK.len();
        wasm[start..start + steps.len()].copy_from_slice(steps.as_bytes());
        Self { digest: Digest::of(&wasm).to_string(), wasm }
    }

    /// One that works, and answers calls with `v1`, `v2` and so on.
    pub fn number(number: usize) -> Self {
        Self::doing(&format!("answer v{number}"))
    }
}

impl Stage {
    /// A stage whose puppet is version 1, in a file of its own.
    pub fn at_version_1() -> Self {
        let stage = Self::new();
        stage.put(&Release::number(1));
        stage
    }

    /// Lets the puppet see the project's folder `signs`, for the steps `need` and `await`.
    pub fn with_signs(self) -> Self {
        self.project.write("signs/.keep", "");
        self.config(r#"components.puppet.allow.files = [{ path = "signs", at = "/signs" }]"#)
    }

    /// Renames a version over the component's own file.
    pub fn put(&self, release: &Release) {
        self.project.write("next.wasm", &release.wasm);
        fs::rename(self.project.path("next.wasm"), self.project.path("puppet.wasm")).unwrap();
    }

    /// Starts `leveret deploy`.
    pub fn begin_deploy(&self, release: &Release, options: &str) -> Process {
        let file = format!("{}.wasm", release.digest.replace(':', "-"));
        self.project.write(&file, &release.wasm);
        self.project.spawn(&format!("deploy puppet {file} {options}"), "")
    }

    #[track_caller]
    pub fn deploy(&self, release: &Release) -> Output {
        self.begin_deploy(release, "").finish()
    }

    /// What the puppet answers to a call with no script: the name of its version.
    #[track_caller]
    pub fn version(&self) -> String {
        let answer = self.project.pipe("call ask", job_json("which", "")).succeeds().json();
        answer[0]["text"].as_str().unwrap().to_owned()
    }

    /// The first component, as `leveret status --json` has it.
    #[track_caller]
    pub fn status(&self) -> Value {
        self.project.leveret("status --json").succeeds().json()[0]["components"][0].take()
    }

    /// Sends jobs that publish their ids, which are these numbers, after following `script`.
    pub fn send_numbered(&self, ids: std::ops::Range<usize>, script: &str) {
        let jobs = ids.map(|id| job(&id.to_string(), &format!("{script}; publish {id}")));
        self.vhost.publish_all("jobs", "job.new", jobs);
    }

    /// Keeps sending numbered jobs until `done`. Gives how many it sent.
    #[track_caller]
    pub fn send_until(&self, what: &str, mut done: impl FnMut() -> bool) -> usize {
        let mut sent = 0;
        wait_until(what, || {
            self.send_numbered(sent..sent + 20, "");
            sent += 20;
            done()
        });
        sent
    }

    /// Takes the notes of the jobs `0..count`, and expects each just once.
    #[track_caller]
    pub fn expect_each_once(&self, count: usize) {
        self.vhost.wait_for_count("notes", count.try_into().unwrap());
        let notes = self.vhost.take_many("notes", count);
        let ids = notes.iter().map(|note| note.json()["text"].as_str().unwrap().parse().unwrap());
        assert!(ids.collect::<BTreeSet<usize>>().into_iter().eq(0..count), "some jobs are missing");
    }

    /// The broker's own names for the consumers in this virtual host, and for their channels and connections.
    pub fn subscriptions(&self) -> BTreeSet<String> {
        let listing = format!("list_consumers -p {} queue_name channel_pid consumer_tag --silent", self.vhost.name);
        Broker::shared().ctl(0, &listing).lines().map(str::to_owned).collect()
    }
}

impl Process {
    /// The log lines so far with exactly this message.
    pub fn events(&self, message: &str) -> Vec<Value> {
        self.logs().into_iter().filter(|line| line["message"] == message).collect()
    }

    /// Waits for the line with this message that is number `count`, from 1.
    #[track_caller]
    pub fn wait_for_event(&self, message: &str, count: usize) -> Value {
        self.wait_for(&format!("{message:?} number {count}"), || self.events(message).into_iter().nth(count - 1))
    }

    /// Waits until the log says that it went from one version to the other.
    #[track_caller]
    pub fn wait_for_change(&self, message: &str, from: &Release, to: &Release) {
        let matches = |line: &Value| line["from"] == from.digest && line["to"] == to.digest;
        self.wait_for(&format!("{message:?} to {}", to.digest), || self.events(message).into_iter().find(matches));
    }

    pub fn kill(&self) {
        self.signal(rustix::process::Signal::KILL);
        self.finish();
    }
}
