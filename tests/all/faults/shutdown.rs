//! The host is stopped, gently or not.

use rustix::process::Signal;

use super::tally::Fate;
use super::{Kind, Trial, load};
use crate::support::{Process, Value, json};

on_both_kinds!(
    sigkill_loses_nothing,
    sigkill_while_the_broker_refuses_copies_loses_nothing,
    sigterm_duplicates_nothing,
    every_last_ack_arrives_when_deliveries_finish_out_of_order,
    a_drain_that_is_cut_short_loses_nothing,
);

fn kill(host: &Process) {
    host.signal(Signal::KILL);
    host.finish();
}

fn sigkill_loses_nothing(kind: Kind) {
    let trial = Trial::new(kind);
    let mut host = trial.start();
    trial.under_load(|| {
        for _ in 0..2 {
            kill(&host);
            host = trial.start();
            trial.let_jobs_in();
        }
    });
    trial.account("SIGKILL of the host, twice");
}

/// The moment between a handler's end and the confirm, held open.
fn sigkill_while_the_broker_refuses_copies_loses_nothing(kind: Kind) {
    let trial = Trial::new(kind);
    let (host, vhost) = (trial.start(), &trial.stage.vhost);
    let full = json!({ "pattern": "^(dead|notes)$", "definition": { "max-length": 5, "overflow": "reject-publish" } });
    vhost.api("PUT", "policies", "full", full);
    trial.under_load(|| {
        host.wait_for_log("a queue refused it");
        trial.let_jobs_in();
        kill(&host);
    });
    vhost.api("DELETE", "policies", "full", Value::Null);
    trial.start();
    trial.account("SIGKILL of the host while it holds refused copies");
}

fn sigterm_duplicates_nothing(kind: Kind) {
    let trial = Trial::new(kind);
    let mut host = trial.start();
    trial.under_load(|| {
        host.stop();
        host = trial.start();
    });
    assert_eq!(trial.account("SIGTERM with work in flight").duplicated, 0);
}

fn every_last_ack_arrives_when_deliveries_finish_out_of_order(kind: Kind) {
    let mut trial = Trial::new(kind);
    trial.mix = load::slow;
    trial.stage.project.config("components.puppet.concurrency = 200");
    let host = trial.start();
    // The first outlasts the rest, so that no cumulative ack can cover them.
    trial.send([(Fate::Handled, "sleep 1500; publish ID".into())]);
    trial.send(trial.pick(400));
    host.wait_for_run("150");
    host.stop();
    assert_eq!(trial.account("SIGTERM while 200 finish out of order").duplicated, 0);
}

fn a_drain_that_is_cut_short_loses_nothing(kind: Kind) {
    let trial = Trial::new(kind);
    trial.stage.project.config("components.puppet.timeout = '1h'");
    let cut_short = |drain_timeout: &str, signals: &[Signal]| {
        trial.stage.project.config(&format!("limits.drain_timeout = '{drain_timeout}'"));
        let host = trial.start();
        trial.send([(Fate::Unfinished, "say stuck; sleep 3600000".into())]);
        trial.under_load(|| {
            host.wait_for_log("\"stuck\"");
            for &signal in signals {
                host.signal(signal);
                host.wait_for_log("draining");
            }
            assert_eq!(host.finish().code, Some(1));
        });
    };
    cut_short("1h", &[Signal::TERM, Signal::INT]);
    cut_short("200ms", &[Signal::TERM]);
    assert!(trial.account("A second signal, and the drain timeout").queued >= 2);
}
