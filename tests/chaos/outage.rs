//! The breaker, on default settings, against a backlog and thirty bad seconds.

use std::time::{Duration, Instant};

use crate::support::{Process, Release, Stage, wait_until};

const BACKLOG: usize = 10_000;
const OUTAGE: Duration = Duration::from_secs(30);

fn outlast(stage: Stage, script: &str, mend: impl FnOnce(&Stage)) {
    let stage = stage.contract("queues: { work: { retry: { mode: ttl-backoff } } }");
    stage.run().stop();
    stage.send_numbered(0..BACKLOG, script);
    let host = Process::spawn(stage.project.command("run").env("RUST_LOG", "guest=off"), "");
    host.wait_until_ready(1);
    let began = Instant::now();
    wait_until("the outage to run its course", || began.elapsed() >= OUTAGE);
    mend(&stage);

    let count = |queue| stage.vhost.count(queue) as usize;
    wait_until("every message to be handled or dead-lettered", || count("notes") + count("dead") == BACKLOG);
    println!("{} of {BACKLOG} dead-lettered", count("dead"));
    assert!(count("dead") < BACKLOG / 50);
    host.wait_for_log("breaker open");
}

#[test]
fn an_outage_of_the_downstream_dead_letters_under_two_percent() {
    outlast(Stage::new().with_signs(), "need /signs/up", |stage| _ = stage.project.write("signs/up", ""));
}

#[test]
fn a_release_that_panics_on_everything_dead_letters_under_two_percent() {
    let stage = Stage::new();
    stage.put(&Release::doing("panic broken"));
    outlast(stage, "", |stage| drop(stage.deploy(&Release::number(2)).succeeds()));
}
