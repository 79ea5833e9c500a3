//! The puppet guest, ready to perform: `tests/guests/puppet` has its contract and the steps that it knows.

use serde_json::{Value, json};

use super::{Broker, Message, Process, Project, Vhost, wait_until};

/// A project around the puppet, connected to a virtual host of its own.
pub struct Stage {
    pub project: Project,
    pub vhost: Vhost,
}

/// The payload that makes the puppet follow a script, such as `publish hello; fail`.
pub fn job_json(id: &str, script: &str) -> Value {
    json!({ "id": id, "script": script })
}

/// [`job_json`] as a message, whose message id is the job's.
pub fn job(id: &str, script: &str) -> Message {
    Message::new(job_json(id, script).to_string()).with(|properties| properties.with_message_id(id.into()))
}

impl Stage {
    /// On the shared broker.
    pub fn new() -> Self {
        Self::on(Broker::shared())
    }

    pub fn on(broker: &Broker) -> Self {
        let (project, vhost) = (Project::of_guest("puppet"), broker.vhost());
        project.connect_to(&vhost.url());
        Self { project, vhost }
    }

    /// See [`Project::contract`].
    pub fn contract(self, patch: &str) -> Self {
        self.project.contract(patch);
        self
    }

    /// See [`Project::config`].
    pub fn config(self, patch: &str) -> Self {
        self.project.config(patch);
        self
    }

    /// See [`Project::run`].
    #[track_caller]
    pub fn run(&self) -> Process {
        self.project.run()
    }

    /// Publishes to the consumer `work`.
    #[track_caller]
    pub fn send(&self, message: Message) {
        self.vhost.publish("jobs", "job.new", message);
    }

    /// Publishes to the RPC `ask`. The reply goes to the queue `replies`, with the correlation id `call-1`.
    #[track_caller]
    pub fn ask(&self, request: Message) {
        let request =
            request.with(|request| request.with_reply_to("replies".into()).with_correlation_id("call-1".into()));
        self.vhost.publish("", "asks", request);
    }

    /// Waits for a dead letter, and removes it.
    #[track_caller]
    pub fn dead_letter(&self) -> Message {
        self.vhost.take("dead")
    }

    /// Stops the worker, and expects every queue to be empty: nothing unacked, and nothing that the test did not take.
    #[track_caller]
    pub fn finish(&self, worker: &Process) {
        worker.stop();
        for queue in self.vhost.api("GET", "queues", "", Value::Null).as_array().unwrap() {
            let name = queue["name"].as_str().unwrap();
            wait_until("the worker's consumers to go", || self.vhost.consumers(name) == 0);
            assert_eq!(self.vhost.count(name), 0, "messages left on {name}");
        }
    }
}

/// What a worker's log says about the puppet.
impl Process {
    /// The attempt number of each run of a job so far.
    pub fn runs(&self, id: &str) -> Vec<u32> {
        self.messages(&format!("run {id} attempt ")).iter().map(|attempt| attempt.parse().unwrap()).collect()
    }

    /// Waits until the puppet has begun a job.
    #[track_caller]
    pub fn wait_for_run(&self, id: &str) {
        self.wait_for(&format!("{id} to run"), || self.runs(id).pop());
    }

    /// Waits until the puppet has got to the end of a job's script, and gives that log line.
    #[track_caller]
    pub fn wait_for_done(&self, id: &str) -> Value {
        self.wait_for_log(&format!("\"done {id}\""))
    }
}
