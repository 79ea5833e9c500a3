//! `prefetch = "auto"`.

use crate::support::{Process, Stage, job, wait_until};

fn run_showing_resizes(stage: &Stage) -> Process {
    let worker = Process::spawn(stage.project.command("run").env("RUST_LOG", "leveret_worker=debug"), "");
    worker.wait_until_ready(1);
    worker
}

fn windows(worker: &Process) -> Vec<u64> {
    let resizes = worker.logs().into_iter().filter(|line| line["message"] == "resized the prefetch window");
    resizes.map(|line| line["window"].as_u64().unwrap()).collect()
}

/// With `immediate-requeue`, a quorum queue's own count is the attempt, so any message given back would show.
fn assert_resizes_cleanly(kind: &str) {
    let stage = Stage::new()
        .contract(&format!("queues: {{ work: {{ type: {kind}, retry: {{ mode: immediate-requeue }} }} }}"))
        .config("components.puppet.concurrency = 1");
    stage.run().stop();
    let send = |numbers: std::ops::Range<usize>| {
        stage.vhost.publish_all("jobs", "job.new", numbers.map(|number| job(&number.to_string(), "")));
    };
    let mut sent = 2000;
    send(0..sent);
    let worker = run_showing_resizes(&stage);
    // On a busy machine one backlog may not go fast enough to need a larger window.
    wait_until("the window to grow", || {
        worker.wait_for_done(&(sent - 1).to_string());
        let grown = windows(&worker).iter().any(|window| *window > 2);
        if !grown {
            send(sent..sent + 2000);
            sent += 2000;
        }
        grown
    });
    stage.finish(&worker);

    assert_eq!(worker.messages("run "), Vec::from_iter((0..sent).map(|number| format!("{number} attempt 1"))));
}

#[test]
fn a_resize_on_a_quorum_queue_keeps_order_and_spends_no_attempt() {
    assert_resizes_cleanly("quorum");
}

#[test]
fn a_resize_on_a_classic_queue_keeps_order_and_spends_no_attempt() {
    assert_resizes_cleanly("classic");
}

#[test]
fn slow_work_stays_on_the_broker_for_other_hosts() {
    let stage = Stage::new();
    let first = stage.run();
    stage.vhost.publish_all("jobs", "job.new", (0..100).map(|number| job(&number.to_string(), "sleep 600000")));
    first.wait_for("every call to start", || (first.messages("run ").len() == 32).then_some(()));
    stage.vhost.wait_for_count("work", 64);

    let second = stage.run();
    second.wait_for("every call to start", || (second.messages("run ").len() == 32).then_some(()));
    stage.vhost.wait_for_count("work", 28);
}
