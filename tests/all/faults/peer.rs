//! Sharing a broker with a service that is built on amqp-contract, which `peer.cjs` stands in for.

use std::process::Command;

use super::Kind;
use crate::support::{Broker, Process, Stage, checkout, json};

on_both_kinds!(the_peer_starts_first, the_host_starts_first);

fn stage(kind: Kind) -> Stage {
    let retry = "retry: { mode: ttl-backoff, maxRetries: 2, initialDelayMs: 100, backoffMultiplier: 1 }";
    let queue = format!("{{ type: {kind}, {retry} }}");
    Stage::on(Broker::shared()).contract(&format!(
        "compatibility: amqp-contract\nqueues: {{ work: {queue}, asks: {queue}, dead: {{ type: {kind} }} }}"
    ))
}

fn peer(stage: &Stage, kind: Kind, task: &str) -> Process {
    let mut node = Command::new("node");
    node.arg(checkout().join("tests/all/faults/peer.cjs")).args([&stage.vhost.url(), &kind.to_string(), task]);
    Process::spawn(&mut node, "")
}

fn the_peer_starts_first(kind: Kind) {
    let stage = stage(kind);
    peer(&stage, kind, "declare").finish().succeeds();
    work_together(&stage, kind);
}

fn the_host_starts_first(kind: Kind) {
    work_together(&stage(kind), kind);
}

fn work_together(stage: &Stage, kind: Kind) {
    let host = stage.run();
    let replies = peer(stage, kind, "call").finish().succeeds().json();
    let not_found = json!({ "message": "Nothing by that name.", "data": { "name": "cake" } });
    assert_eq!(
        replies,
        [
            json!({ "type": "application/json", "body": { "text": "third time lucky" } }),
            json!({ "type": "application/json", "code": "NOT_FOUND", "body": not_found }),
        ]
    );

    // The peer's worker had failed this one once, and parked it in a wait queue of its own.
    let dead = stage.dead_letter();
    assert_eq!((dead.routing_key.as_str(), dead.header("x-retry-count")), ("job.new", json!(2)));
    assert_eq!(dead.header("x-first-failure-timestamp"), 1_700_000_000_000_u64);
    host.wait_for_done("event");
    host.stop();
    assert_eq!(host.runs("handed-over"), [2, 3]);

    let server = peer(stage, kind, "serve");
    server.wait_for_log("serving");
    let call = |script| stage.project.pipe("call ask", json!({ "id": "a", "script": script }));
    assert_eq!(call("hello").succeeds().json(), [json!({ "text": "hello" })]);
    assert_eq!(call("").fails_with(&[]).json()[0]["data"], json!({ "name": "a" }));
}
