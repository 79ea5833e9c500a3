//! Queues, exchanges and bindings vanish or fill up under a running host.

use std::sync::Arc;

use futures_util::future::join_all;
use leveret_client::{BrokerOptions, Link, Outgoing, SendError, Sender};

use super::tally::Fate::{self, Handled, HandledOnRetry, OutOfRetries, Refused};
use super::trial::WAIT_QUEUE;
use super::{Kind, Trial, load};
use crate::support::{Broker, Message, Stage, Value, block_on, job, json, wait_until};

on_both_kinds!(
    the_queue_is_deleted,
    a_wait_queue_is_deleted,
    the_dead_letter_queue_is_deleted,
    exchanges_are_deleted,
    the_dead_letter_queue_is_full,
    some_pipelined_publishes_are_unroutable,
    each_pipelined_publish_gets_its_own_verdict,
);

/// Only jobs that were sent before the deletion, and whose way leads through the queue, may be gone.
pub fn delete(trial: &Trial, queue: &str, passing_through: &[Fate]) {
    trial.under_load(|| {
        trial.stage.vhost.delete_queue(queue);
        trial.tally.lock().excuse(passing_through);
        wait_until("the queue to be back", || trial.stage.vhost.has_queue(queue));
    });
}

fn the_queue_is_deleted(kind: Kind) {
    let mut trial = Trial::new(kind);
    // The broker sits for minutes on retries that come back while the queue is away. `tests/chaos` covers those.
    trial.mix = load::slow;
    trial.start();
    delete(&trial, "work", &[Handled]);
    trial.account("The queue deleted");
}

fn a_wait_queue_is_deleted(kind: Kind) {
    let trial = Trial::new(kind);
    trial.start();
    delete(&trial, WAIT_QUEUE, &[HandledOnRetry, OutOfRetries]);
    trial.account("A wait queue deleted");
}

fn the_dead_letter_queue_is_deleted(kind: Kind) {
    let trial = Trial::new(kind);
    trial.start();
    delete(&trial, "dead", &[Refused, OutOfRetries]);
    trial.account("The dead-letter queue deleted");
}

fn exchanges_are_deleted(kind: Kind) {
    let trial = Trial::new(kind);
    trial.start();
    trial.under_load(|| ["dlx", "notes"].into_iter().for_each(|name| trial.stage.vhost.delete_exchange(name)));
    trial.account("The dead-letter exchange and a publisher's deleted");
}

fn the_dead_letter_queue_is_full(kind: Kind) {
    let trial = Trial::new(kind);
    trial.stage.project.contract("queues: { dead: { arguments: { x-max-length: 8, x-overflow: reject-publish } } }");
    let host = trial.start();
    trial.under_load(|| drop(host.wait_for_log("a queue refused it")));
    trial.read_results();
    trial.stage.vhost.wait_for_count("dead", 0);
    assert_eq!(trial.account("The dead-letter queue full").duplicated, 0);
}

fn some_pipelined_publishes_are_unroutable(kind: Kind) {
    let mut trial = Trial::new(kind);
    trial.mix = |random| (Handled, if random.u8(..4) == 0 { "publish-job ID" } else { "publish ID" }.into());
    let (project, vhost) = (&trial.stage.project, &trial.stage.vhost);
    project.contract(
        "publishers: { sendJob: { exchange: notes, routingKey: aside } }\n\
         consumers: { work: { event: null, exchange: jobs, routingKey: job.new, message: job } }\n\
         bindings: { aside: { queue: notes, exchange: notes, routingKey: aside } }",
    );
    project.run().stop();
    vhost.api("DELETE", "bindings", "e/notes/q/notes/aside", Value::Null);
    // So that the host does not put the binding back.
    project.config("broker.topology = 'verify'\ncomponents.puppet.allow.publish = ['sendNote', 'sendJob']");
    let host = trial.start();
    trial.under_load(|| {
        host.wait_for_log("no queue is bound");
        trial.let_jobs_in();
        vhost.bind("notes", "aside", "notes");
    });
    assert_eq!(trial.account("Unroutable publishes among routed ones").duplicated, 0);
}

fn each_pipelined_publish_gets_its_own_verdict(kind: Kind) {
    let vhost = Broker::shared().vhost();
    vhost.declare_exchange("mixed", "direct");
    vhost.declare_queue("routed", json!({ "x-queue-type": kind.to_string() }));
    vhost.bind("mixed", "routed", "routed");
    let sender = Sender::new(Arc::new(Link::new(BrokerOptions::new([vhost.url().parse().unwrap()]), "test")));
    let publish_in_turn = async |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        for number in 0..40 {
            let (key, verdict) = if random.bool() { ("routed", Ok(())) } else { ("no", Err(SendError::Unroutable)) };
            let Message { body, properties, .. } = Message::new(format!("{seed} {number}"));
            let (exchange, routing_key) = ("mixed".into(), key.into());
            let message = Outgoing { exchange, routing_key, properties, body: body.into(), mandatory: true };
            assert_eq!(sender.send(message.into()).await, verdict);
        }
    };
    block_on(join_all((0..50).map(publish_in_turn)));
}

#[test]
fn one_message_at_a_time_tries_a_full_queue_so_that_its_neighbour_is_not_flooded() {
    const JOBS: u32 = 30;
    let stage = Stage::new();
    let host = stage.run();
    stage.vhost.declare_queue("full", json!({ "x-max-length": 0, "x-overflow": "reject-publish" }));
    stage.vhost.bind("notes", "note.new", "full");
    stage.vhost.publish_all("jobs", "job.new", (0..JOBS).map(|id| job("a", &format!("publish {id}"))));
    let mut copies = [0; JOBS as usize];
    wait_until("one note to be tried many times", || {
        if let Some(note) = stage.vhost.try_take("notes") {
            copies[note.json()["text"].as_str().unwrap().parse::<usize>().unwrap()] += 1;
        }
        copies.contains(&6)
    });
    assert_eq!(copies.iter().filter(|&&count| count > 1).count(), 1, "{copies:?}");
    host.wait_for("each job to run once", || (host.runs("a").len() == JOBS as usize).then_some(()));
}

#[test]
fn a_callers_full_queue_does_not_hold_its_request_for_ever() {
    let stage =
        Stage::new().contract("queues: { replies: { arguments: { x-max-length: 0, x-overflow: reject-publish } } }");
    let host = stage.run();
    stage.ask(job("a", ""));
    host.wait_for_log("dropped a reply");
    stage.finish(&host);
}
