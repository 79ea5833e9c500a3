//! The same thing, many times.

use crate::faults::awkward::outlive_an_unreadable_message;
use crate::faults::swaps::swap_while_draining;
use crate::faults::tally::Fate;
use crate::faults::{Kind, Trial};
use crate::support::{Stage, wait_until};

on_both_kinds!(thirty_restarts_dead_letter_no_healthy_message);

fn thirty_restarts_dead_letter_no_healthy_message(kind: Kind) {
    let trial = Trial::new(kind);
    let retry = "{ mode: immediate-requeue, initialDelayMs: null, maxDelayMs: null }";
    trial.stage.project.contract(&format!("queues: {{ work: {{ retry: {retry} }} }}"));
    // So slow that the last of the prefetched jobs are given back by every one of the thirty.
    trial.stage.project.config("components.puppet = { concurrency = 1, prefetch = 200 }").run().stop();
    trial.send((0..200).map(|_| (Fate::Handled, "sleep 300; publish ID".into())));
    for _ in 0..30 {
        let host = trial.start();
        host.wait_for("a job to start", || host.messages("run ").pop());
        host.stop();
    }
    trial.stage.project.config("components.puppet.concurrency = 32");
    trial.start();
    assert_eq!(trial.account("Thirty restarts in a row").duplicated, 0);
}

#[test]
fn an_unreadable_message_passes_the_default_delivery_limit_alone() {
    outlive_an_unreadable_message(&Stage::new());
}

#[test]
fn soak_of_a_hundred_swaps() {
    let (before, after) = swap_while_draining(100, 500_000);
    assert!(after * 100 <= before * 120, "memory went from {before} to {after} MiB");
}

#[test]
fn soak_of_a_million_messages() {
    const TENTH: usize = 100_000;
    const BATCH: usize = 1000;
    const BACKLOG: usize = 5000;
    let mut trial = Trial::new(Kind::Quorum);
    trial.mix = |random| match random.u16(..400) {
        0 => (Fate::Refused, "refuse no".into()),
        1 => (Fate::Refused, "panic no".into()),
        2 => (Fate::OutOfRetries, "fail".into()),
        3 => (Fate::HandledOnRetry, "fail-until 2; publish ID".into()),
        _ => (Fate::Handled, "publish ID".into()),
    };
    let host = trial.start_for_measuring();
    trial.read_results();

    let mut samples = Vec::new();
    for sent in (BATCH..=10 * TENTH).step_by(BATCH) {
        trial.send(trial.pick(BATCH));
        wait_until("the host to keep up", || trial.tally.lock().sightings() + BACKLOG > sent);
        if sent % TENTH == 0 {
            let memory = host.resident_mib();
            let files = std::fs::read_dir(format!("/proc/{}/fd", host.pid())).unwrap().count();
            println!("After {sent} messages: {memory} MiB, {files} open files");
            samples.push((memory, files));
        }
    }
    assert_eq!(trial.account("A million messages, 1% failing").duplicated, 0);
    // A leak of 24 bytes for each message would fail this.
    let (early, late) = (&samples[..3], &samples[7..]);
    let (memory, files) = (|sample: &(usize, usize)| sample.0, |sample: &(usize, usize)| sample.1);
    assert!(late.iter().map(memory).min() <= early.iter().map(memory).max().map(|most| most + 10));
    assert!(late.iter().map(files).max() <= early.iter().map(files).max());
}
