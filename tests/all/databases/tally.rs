//! Two hosts add 1 to a row for each message and publish an event, while things go wrong. A tenth are sent twice.

use std::collections::HashMap;

use crate::support::{Database, Message, Postgres, Process, Stage, job, wait_until};

struct Tally {
    database: Database,
    stage: Stage,
    count: usize,
}

/// Kills one of the hosts with SIGKILL, `kills` times, each time with messages still to go.
pub fn survives_kills(count: usize, kills: usize) {
    let tally = Tally::new(Postgres::shared(), count);
    let mut hosts = [tally.stage.run(), tally.stage.run()];
    for kill in 0..kills {
        tally.work_on(kill, kills);
        hosts[kill % 2].signal(rustix::process::Signal::KILL);
        hosts[kill % 2] = tally.stage.run();
    }
    tally.finish(&hosts);
}

/// Stops the server cleanly, and later crashes it. The hosts are left alone.
pub fn survives_restarts(count: usize) {
    let server = Postgres::private(&[]);
    let tally = Tally::new(&server, count);
    let hosts = [tally.stage.run(), tally.stage.run()];
    for (part, how) in ["stop", "crash"].into_iter().enumerate() {
        tally.work_on(part, 2);
        server.command(how);
        server.command("start");
    }
    tally.finish(&hosts);
}

impl Tally {
    fn new(server: &Postgres, count: usize) -> Self {
        let database = server.database("CREATE TABLE tally AS SELECT 0 AS total");
        let stage =
            Stage::probe("allow.database = ['main']\nallow.publish = ['sendNote']\ndeduplicate.database = 'main'")
                .contract("queues: { work: { retry: { mode: ttl-backoff, initialDelayMs: 50, maxRetries: 5 } } }")
                .config(&format!("databases.main = {{ url = {:?}, pool_size = 4 }}", database.url));
        Self { database, stage, count }
    }

    fn total(&self) -> usize {
        self.database.sql("SELECT total FROM tally").parse().unwrap()
    }

    /// Sends one of `parts` equal parts of the messages, and waits until the hosts have begun on it.
    fn work_on(&self, part: usize, parts: usize) {
        let ids = self.count * part / parts..self.count * (part + 1) / parts;
        let start = ids.start;
        let copies = |id: usize| {
            // The pause keeps the hosts busy until the fault comes.
            let script = format!("execute UPDATE tally SET total = total + 1\nsleep 2\npublish {id}");
            vec![job(&id.to_string(), &script); if id.is_multiple_of(10) { 2 } else { 1 }]
        };
        self.stage.vhost.publish_all("jobs", "job.new", ids.flat_map(copies));
        self.reach(start + 1);
    }

    fn reach(&self, goal: usize) {
        let mut total = self.total();
        while total < goal {
            wait_until("the tally to grow", || self.total() > total);
            total = self.total();
        }
    }

    fn finish(&self, hosts: &[Process; 2]) {
        let vhost = &self.stage.vhost;
        self.reach(self.count);
        let mut ids = HashMap::new();
        let mut take = |note: Message| {
            let (event, id) = (note.json()["text"].to_string(), note.properties.message_id().clone());
            assert_eq!(*ids.entry(event).or_insert(id.clone()), id, "an event has one id, however often it is sent");
            ids.len()
        };
        while take(vhost.take("notes")) < self.count {}
        // What is left is repeats, and none of them may add to the tally.
        vhost.wait_for_count("work", 0);
        hosts.iter().for_each(Process::stop);
        while let Some(note) = vhost.try_take("notes") {
            take(note);
        }
        assert_eq!((self.total(), ids.len(), vhost.count("dead")), (self.count, self.count, 0));
    }
}
