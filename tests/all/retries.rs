//! Each retry mode on each queue type, with the handler's runs counted.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::support::{Stage, assert_mentions, job, json};

const IMMEDIATE: &str = "{ mode: immediate-requeue, maxRetries: 3 }";
const BACKOFF: &str = "{ mode: ttl-backoff, maxRetries: 3, initialDelayMs: 20 }";

fn stage(kind: &str, retry: &str) -> Stage {
    Stage::new().contract(&format!("queues: {{ work: {{ type: {kind}, retry: {retry} }} }}"))
}

/// One job always fails, and one succeeds on its last allowed run.
fn assert_runs(kind: &str, retry: &str, runs: u32) {
    let stage = stage(kind, retry);
    let worker = stage.run();
    stage.send(job("hopeless", "fail gateway down"));
    stage.send(job("lucky", &format!("fail-until {runs}")));
    let dead = stage.dead_letter();
    worker.wait_for_done("lucky");
    stage.finish(&worker);

    let attempts = Vec::from_iter(1..=runs);
    assert_eq!((worker.runs("hopeless"), worker.runs("lucky")), (attempts.clone(), attempts));
    assert_eq!(dead.body, job("hopeless", "fail gateway down").body);
    assert_eq!(dead.routing_key, "job.new");
    assert_eq!(dead.header("x-failure-kind"), "retryable");
    assert_eq!(dead.header("x-original-exchange"), "jobs");
    assert_eq!(dead.header("x-retry-count").as_u64().unwrap_or(0), u64::from(runs - 1));
    assert_eq!(dead.last_error(), format!("gateway down (attempt {runs})"));
}

#[test]
fn no_retry_on_a_quorum_queue_is_one_run() {
    assert_runs("quorum", "{ mode: none }", 1);
}

#[test]
fn no_retry_on_a_classic_queue_is_one_run() {
    assert_runs("classic", "{ mode: none }", 1);
}

#[test]
fn three_immediate_retries_on_a_quorum_queue_are_four_runs() {
    assert_runs("quorum", IMMEDIATE, 4);
}

#[test]
fn three_immediate_retries_on_a_classic_queue_are_four_runs() {
    assert_runs("classic", IMMEDIATE, 4);
}

#[test]
fn three_backoff_retries_on_a_quorum_queue_are_four_runs() {
    assert_runs("quorum", BACKOFF, 4);
}

#[test]
fn three_backoff_retries_on_a_classic_queue_are_four_runs() {
    assert_runs("classic", BACKOFF, 4);
}

#[test]
fn immediate_retries_go_past_the_brokers_default_delivery_limit() {
    assert_runs("quorum", "{ mode: immediate-requeue, maxRetries: 25 }", 26);
}

#[test]
fn each_distinct_delay_gets_a_safe_wait_queue() {
    let stage =
        stage("classic", "{ mode: ttl-backoff, maxRetries: 5, initialDelayMs: 1000, maxDelayMs: 3000, jitter: false }");
    let _worker = stage.run();
    for (queue, ttl) in [("work-wait-1000ms", 1500), ("work-wait-2000ms", 3000), ("work-wait-3000ms", 4500)] {
        let arguments = stage.vhost.arguments(queue);
        for (name, value) in [
            ("x-queue-type", json!("quorum")),
            ("x-message-ttl", json!(ttl)),
            ("x-dead-letter-exchange", json!("")),
            ("x-dead-letter-routing-key", json!("work")),
            ("x-dead-letter-strategy", json!("at-least-once")),
            ("x-overflow", json!("reject-publish")),
        ] {
            assert_eq!(arguments[name], value, "{name} of {queue}");
        }
    }
    assert!(!stage.vhost.has_queue("work-wait-4000ms"));
}

#[test]
fn a_parked_retry_says_what_failed_and_keeps_its_first_failure() {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    let stage = stage("quorum", "{ mode: ttl-backoff, initialDelayMs: 600000, maxDelayMs: 9000000, jitter: false }");
    let worker = stage.run();
    let (sent, before) = (job("a", "fail gateway down").with_headers(json!({ "tenant": "acme" })), now());
    stage.send(sent.clone());

    let first = stage.vhost.take("work-wait-600000ms");
    let failed_at = first.header("x-first-failure-timestamp");
    assert!((before..=now()).contains(&failed_at.as_u64().unwrap()));
    assert_eq!(first.body, sent.body);
    assert_eq!(first.properties.message_id(), sent.properties.message_id());
    assert_eq!(first.properties.expiration(), &Some("600000".into()));
    assert_eq!(first.header("x-retry-count"), 1);
    assert_eq!(first.last_error(), "gateway down (attempt 1)");

    // As the broker would once the wait is over.
    stage.vhost.publish("", "work", first);
    let second = stage.vhost.take("work-wait-1200000ms");
    assert_eq!(second.header("x-retry-count"), 2);
    assert_eq!(second.last_error(), "gateway down (attempt 2)");
    assert_eq!(second.header("x-first-failure-timestamp"), failed_at);
    assert_eq!(second.header("x-original-routing-key"), "job.new");
    assert_eq!(second.header("tenant"), "acme");
    stage.finish(&worker);
}

#[test]
fn jitter_spreads_delays_by_up_to_a_half() {
    let stage = stage("classic", "{ mode: ttl-backoff, maxRetries: 1, initialDelayMs: 600000, maxDelayMs: 9000000 }");
    let _worker = stage.run();
    stage.vhost.publish_all("jobs", "job.new", (0..20).map(|_| job("a", "fail")));
    let parked = stage.vhost.take_many("work-wait-600000ms", 20);
    let delays: Vec<u32> =
        parked.iter().map(|copy| copy.properties.expiration().as_ref().unwrap().as_str().parse().unwrap()).collect();
    assert!(delays.iter().all(|delay| (300_000..900_000).contains(delay)), "{delays:?}");
    assert!(delays.iter().any(|delay| *delay != delays[0]), "{delays:?}");
}

#[test]
fn a_retried_handler_sees_where_the_message_first_went() {
    let stage = stage("classic", BACKOFF);
    let worker = stage.run();
    stage.send(job("a", "fail-until 2; describe"));
    worker.wait_for_done("a");
    assert_mentions(&worker.messages("delivery ").join("\n"), &["exchange jobs", "routing-key job.new", "queue work"]);
}

#[test]
fn a_retry_reaches_no_other_subscriber() {
    let stage = stage("classic", IMMEDIATE)
        .contract("{ queues: { audit: { type: classic } }, bindings: { audit: { queue: audit, exchange: jobs, routingKey: '#' } } }");
    let worker = stage.run();
    stage.send(job("a", "fail-until 3"));
    worker.wait_for_done("a");
    assert_eq!(stage.vhost.count("audit"), 1);
}

#[test]
fn a_deleted_wait_queue_is_declared_again_without_another_run() {
    let stage = stage("classic", BACKOFF);
    let worker = stage.run();
    stage.vhost.delete_queue("work-wait-20ms");
    stage.send(job("a", "fail-until 2"));
    worker.wait_for_done("a");
    stage.finish(&worker);
    assert_eq!(worker.runs("a"), [1, 2]);
}
