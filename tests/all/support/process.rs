//! A running program, usually `leveret`, and what it has printed.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Response, assert_mentions, http, wait_for};

/// A child process. Dropping it kills it, and prints its log if the test is failing.
pub struct Process {
    child: Mutex<Child>,
    stdout: Lines,
    stderr: Lines,
}

/// How a process ended.
#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

struct Lines {
    /// Each line as text and as JSON. A line that is not JSON counts as `{"message": LINE}`.
    read: Arc<Mutex<Vec<(String, Value)>>>,
    reader: JoinHandle<()>,
}

impl Process {
    /// Starts the command, with `input` as all of its stdin.
    pub fn spawn(command: &mut Command, input: impl Into<Vec<u8>>) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.into());
        thread::spawn(move || stdin.write_all(&input));
        let (stdout, stderr) = (Lines::of(child.stdout.take().unwrap()), Lines::of(child.stderr.take().unwrap()));
        Self { child: Mutex::new(child), stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    #[track_caller]
    pub fn signal(&self, signal: Signal) {
        assert!(self.is_running(), "the process has ended");
        kill_process(Pid::from_child(&self.child.lock()), signal).unwrap();
    }

    pub fn is_running(&self) -> bool {
        self.status().is_none()
    }

    /// Waits for it to end. Its log is complete after this.
    #[track_caller]
    pub fn finish(&self) -> Output {
        let status = wait_for("the process to end", || self.final_status());
        Output { code: status.code(), stdout: self.stdout.text(), stderr: self.stderr.text() }
    }

    /// Sends SIGTERM, and expects a clean exit.
    #[track_caller]
    pub fn stop(&self) {
        self.signal(Signal::TERM);
        assert_eq!(self.finish().code, Some(0), "the exit status after SIGTERM");
    }

    /// The lines on stderr so far.
    pub fn logs(&self) -> Vec<Value> {
        self.stderr.read.lock().iter().map(|(_, line)| line.clone()).collect()
    }

    /// What follows the prefix, in each log message so far that starts with it.
    pub fn messages(&self, prefix: &str) -> Vec<String> {
        let lines = self.stderr.read.lock();
        lines.iter().filter_map(|(_, line)| Some(line["message"].as_str()?.strip_prefix(prefix)?.to_owned())).collect()
    }

    /// Waits for the first log line that holds this text, in any field.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> Value {
        self.wait_for(&format!("a log line with {text:?}"), || {
            self.stderr.read.lock().iter().find(|(line, _)| line.contains(text)).map(|(_, line)| line.clone())
        })
    }

    /// Waits until stdout holds this text.
    #[track_caller]
    pub fn wait_for_output(&self, text: &str) {
        self.wait_for(&format!("{text:?} on stdout"), || self.stdout.text().contains(text).then_some(()));
    }

    /// Waits until the worker has said `ready` this many times: once for each connection.
    #[track_caller]
    pub fn wait_until_ready(&self, times: usize) {
        let said = || self.messages("ready").iter().filter(|rest| rest.is_empty()).count();
        self.wait_for("the worker to be ready", || (said() >= times).then_some(()));
    }

    /// As [`wait_for`], but fails at once if the process ends.
    #[track_caller]
    pub fn wait_for<T>(&self, what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
        let result = wait_for(what, || {
            let ended = self.final_status();
            attempt().map(Ok).or(ended.map(Err))
        });
        match result {
            Ok(value) => value,
            Err(status) => panic!("the process ended ({status}) while the test waited for {what}"),
        }
    }

    /// The address of the worker's admin server.
    pub fn admin_address(&self) -> String {
        self.wait_for_log("admin listening")["address"].as_str().unwrap().to_owned()
    }

    /// A GET request to the worker's admin server.
    pub fn get(&self, path: &str) -> Response {
        http(&self.admin_address(), "GET", path, &[], "").unwrap()
    }

    fn status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().unwrap()
    }

    /// The exit status, once all of the output has been read too.
    fn final_status(&self) -> Option<ExitStatus> {
        self.status().filter(|_| self.stdout.reader.is_finished() && self.stderr.reader.is_finished())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let child = self.child.get_mut();
        let _ = child.kill();
        let _ = child.wait();
        if thread::panicking() {
            let lines = self.stderr.read.lock();
            eprintln!("The end of the log of process {}:", child.id());
            for (line, _) in &lines[lines.len().saturating_sub(60)..] {
                eprintln!("  {line:.600}");
            }
        }
    }
}

impl Output {
    /// Expects exit status 0.
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Expects exit status 1, and output that holds each of the parts.
    #[track_caller]
    pub fn fails_with(self, parts: &[&str]) -> Self {
        // The last words of `run` are a JSON line.
        let logged = self.stderr.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let logged: String = logged.filter_map(|line| Some(format!("{}\n", line["message"].as_str()?))).collect();
        let text = format!("{}{}{logged}", self.stdout, self.stderr);
        assert_eq!(self.code, Some(1), "{text}");
        assert_mentions(&text, parts);
        self
    }

    /// The JSON values on stdout.
    #[track_caller]
    pub fn json(&self) -> Vec<Value> {
        let values: Result<_, _> = serde_json::Deserializer::from_str(&self.stdout).into_iter().collect();
        values.expect("stdout holds only JSON")
    }
}

impl Lines {
    fn of(stream: impl Read + Send + 'static) -> Self {
        let read = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&read);
        let reader = thread::spawn(move || {
            for bytes in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
                let text = String::from_utf8_lossy(&bytes).into_owned();
                let value = serde_json::from_str(&text).unwrap_or_else(|_| json!({ "message": text }));
                sink.lock().push((text, value));
            }
        });
        Self { read, reader }
    }

    fn text(&self) -> String {
        self.read.lock().iter().flat_map(|(line, _)| [line.as_str(), "\n"]).collect()
    }
}
