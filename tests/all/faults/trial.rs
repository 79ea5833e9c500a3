//! One fault on one kind of queue: send jobs, break something, and account for every job.
//!
//! A job counts as handled only when the note that its handler published is read from a queue. The host's own
//! word is never taken.

use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{env, fmt, thread};

use futures_util::StreamExt;
use lapin::options::BasicConsumeOptions;
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::load::{self, Mix, Publisher, Script};
use super::tally::{Account, Place, Tally};
use crate::support::{Broker, Message, Process, Stage, Value, block_on, leveret_binary, wait_for, wait_until};

pub const WAIT_QUEUE: &str = "work-wait-100ms";
const BATCH: usize = 10;
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(20);
/// Jobs that go in before the fault, give or take the seed, and again after it.
const MARGIN: usize = 80;
/// What has not turned up when nothing else has for this long is lost.
const SILENCE: Duration = Duration::from_secs(45);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Quorum,
    Classic,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Quorum { "quorum" } else { "classic" })
    }
}

impl Kind {
    /// A stage whose work, notes and dead letters are on queues of this kind, with two quick retries.
    pub fn stage(self, broker: &Broker) -> Stage {
        let retry = "{ mode: ttl-backoff, maxRetries: 2, initialDelayMs: 100, maxDelayMs: 100 }";
        Stage::on(broker).contract(&format!(
            "queues: {{ work: {{ type: {self}, retry: {retry} }}, notes: {{ type: {self} }}, dead: {{ type: {self} }} }}"
        ))
    }
}

pub struct Trial {
    hosts: Mutex<Vec<Arc<Process>>>,
    readers: Mutex<Vec<(&'static str, JoinHandle<()>)>>,
    pub stage: Stage,
    pub tally: Arc<Mutex<Tally>>,
    pub mix: Mix,
    kind: Kind,
    random: Mutex<fastrand::Rng>,
    publisher: Mutex<Publisher>,
    sent: AtomicUsize,
}

impl Trial {
    /// On the shared broker.
    pub fn new(kind: Kind) -> Self {
        Self::on(Broker::shared(), kind)
    }

    pub fn on(broker: &Broker, kind: Kind) -> Self {
        // The jobs that run out of retries are the last of any backlog, and so many in a row would open the breaker.
        let stage = kind.stage(broker).config("components.puppet.breaker = false");
        let seed = env::var("LEVERET_SEED").map_or(1, |seed| seed.parse().expect("the seed is a whole number"));
        Self {
            publisher: Publisher::new(stage.vhost.url()).into(),
            random: fastrand::Rng::with_seed(seed).into(),
            mix: load::everything,
            hosts: Mutex::default(),
            readers: Mutex::default(),
            tally: Arc::default(),
            sent: AtomicUsize::new(0),
            stage,
            kind,
        }
    }

    /// Starts a host, which is expected to run until the end unless the test ends it.
    pub fn start(&self) -> Arc<Process> {
        self.adopt(self.stage.run())
    }

    /// Starts a host with no guest logs and a cache of its own.
    pub fn start_for_measuring(&self) -> Arc<Process> {
        let mut run = Command::new(leveret_binary());
        run.arg("run").current_dir(self.stage.project.path("")).env_remove("AMQP_URL");
        let host =
            self.adopt(Process::spawn(run.env("LEVERET_CACHE_DIR", "compiled").env("RUST_LOG", "guest=off"), ""));
        host.wait_until_ready(1);
        host
    }

    pub fn adopt(&self, host: Process) -> Arc<Process> {
        let host = Arc::new(host);
        self.hosts.lock().push(host.clone());
        host
    }

    /// Sends these jobs to a broker that is well.
    pub fn send(&self, scripts: impl IntoIterator<Item = Script>) {
        assert!(self.try_send(scripts), "the broker takes the jobs");
    }

    /// The next jobs of the mix.
    pub fn pick(&self, count: usize) -> Vec<Script> {
        (0..count).map(|_| (self.mix)(&mut self.random.lock())).collect()
    }

    /// Sends jobs steadily from before `fault` begins until after it ends.
    pub fn under_load(&self, fault: impl FnOnce()) {
        struct SetOnDrop<'a>(&'a AtomicBool);
        impl Drop for SetOnDrop<'_> {
            fn drop(&mut self) {
                self.0.store(true, SeqCst);
            }
        }
        let over = AtomicBool::new(false);
        thread::scope(|scope| {
            let _over = SetOnDrop(&over);
            scope.spawn(|| {
                while !over.load(SeqCst) {
                    self.try_send(self.pick(BATCH));
                    thread::sleep(PAUSE_BETWEEN_BATCHES);
                }
            });
            let is_working = || self.tally.lock().sightings() > 0 || self.stage.vhost.count("notes") > 0;
            wait_until("a host to be at work", is_working);
            self.let_jobs_in();
            fault();
            self.let_jobs_in();
        });
    }

    /// Waits until the load has sent some more jobs. The seed says how many.
    pub fn let_jobs_in(&self) {
        let enough = self.sent.load(SeqCst) + MARGIN + self.random.lock().usize(..MARGIN);
        wait_until("the broker to take more jobs", || self.sent.load(SeqCst) >= enough);
    }

    /// Starts to take notes and dead letters off their queues. Until then they are exposed to the fault too.
    pub fn read_results(&self) {
        if self.readers.lock().is_empty() {
            self.read("notes", Place::Handled);
            self.read("dead", Place::DeadLettered);
        }
    }

    /// Lets running hosts finish the work, stops them, and looks for every job. Fails if one is lost or misplaced.
    #[track_caller]
    pub fn account(&self, fault: &str) -> Account {
        self.read_results();
        let running = Vec::from_iter(self.hosts.lock().iter().filter(|host| host.is_running()).cloned());
        let stuck = !running.is_empty() && !self.wait_for_every_job();
        running.iter().for_each(|host| host.stop());
        wait_until("the hosts' consumers to go", || self.stage.vhost.consumers("work") == 0);
        self.read("work", Place::Queued);
        if !stuck {
            self.wait_for_every_job();
        }
        for (queue, reader) in self.readers.lock().drain(..) {
            self.stage.vhost.publish("", queue, Message::new(""));
            block_on(reader).unwrap();
        }

        let account = self.tally.lock().account();
        self.report(fault, &account);
        assert_eq!(account.lost, [0; 0], "these jobs are lost");
        assert_eq!(account.misplaced, [0; 0], "these jobs ended in the wrong place");
        assert!(!stuck, "the host left work undone: {account:?}");
        account
    }

    fn try_send(&self, scripts: impl IntoIterator<Item = Script>) -> bool {
        let sent = self.publisher.lock().send(&self.tally, scripts);
        self.sent.fetch_add(sent, SeqCst);
        sent > 0
    }

    fn wait_for_every_job(&self) -> bool {
        let (mut sightings, mut latest) = (0, Instant::now());
        while self.tally.lock().is_waiting() {
            let now = self.tally.lock().sightings();
            if now > sightings {
                (sightings, latest) = (now, Instant::now());
            } else if latest.elapsed() > SILENCE {
                return false;
            }
            thread::sleep(Duration::from_millis(20));
        }
        true
    }

    /// Counts what is on a queue, up to an empty message.
    fn read(&self, queue: &'static str, place: Place) {
        let (connection, tally) = (self.stage.vhost.connect(), self.tally.clone());
        let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
        let subscribe = async || {
            connection.create_channel().await?.basic_consume(queue.into(), "".into(), options, Default::default()).await
        };
        let mut consumer = wait_for(&format!("a consumer on {queue}"), || block_on(subscribe()).ok());
        let reading = async move {
            let _connection = connection;
            loop {
                let body = consumer.next().await.expect("the queue outlasts its reader").unwrap().data;
                if body.is_empty() {
                    return;
                }
                let body: Value = serde_json::from_slice(&body).unwrap();
                let id = body.get("id").unwrap_or(&body["text"]).as_str().unwrap();
                tally.lock().see(id.parse().unwrap(), place);
            }
        };
        let runtime = block_on(async { tokio::runtime::Handle::current() });
        self.readers.lock().push((queue, runtime.spawn(reading)));
    }

    fn report(&self, fault: &str, account: &Account) {
        let version = self.stage.vhost.node.api("GET", "overview", &Value::Null)["rabbitmq_version"].take();
        let row = format!("| {fault} | {} | {} | {account} |\n", version.as_str().unwrap(), self.kind);
        print!("{row}");
        if let Some(table) = env::var_os("LEVERET_FAULT_TABLE") {
            File::options().append(true).create(true).open(table).unwrap().write_all(row.as_bytes()).unwrap();
        }
    }
}
