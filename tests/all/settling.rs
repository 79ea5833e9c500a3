//! What becomes of a delivery, for each outcome of its handler.

use lapin::types::AMQPValue;

use crate::support::{Stage, assert_mentions, job, json};

const RETRIES: &str = "queues: { work: { retry: { mode: immediate-requeue } } }";

#[test]
fn a_handled_message_is_acked() {
    let stage = Stage::new();
    let worker = stage.run();
    stage.send(job("a", ""));
    worker.wait_for_done("a");
    stage.finish(&worker);
    assert_eq!(worker.runs("a"), [1]);
}

#[test]
fn a_backlog_is_handled_once_each_around_its_failures() {
    let stage = Stage::new();
    let worker = stage.run();
    let jobs = (0..600).map(|n| job(&format!("j{n}"), if n % 100 == 7 { "refuse no" } else { "publish ok" }));
    stage.vhost.publish_all("jobs", "job.new", jobs);
    stage.vhost.take_many("notes", 594);
    let mut dead: Vec<_> = stage.vhost.take_many("dead", 6).iter().map(|dead| dead.json()["id"].to_string()).collect();
    stage.finish(&worker);

    dead.sort();
    assert_eq!(dead.concat(), r#""j107""j207""j307""j407""j507""j7""#);
}

#[test]
fn a_slow_message_does_not_hold_back_the_acks_of_later_ones() {
    let stage = Stage::new().config(r#"components.puppet = { prefetch = 4, timeout = "10m" }"#);
    let worker = stage.run();
    stage.send(job("slow", "sleep 600000"));
    // These pass through the window only if each is acked while the first is still running.
    stage.vhost.publish_all("jobs", "job.new", (0..20).map(|n| job(&format!("j{n}"), "")));
    worker.wait_for_done("j19");

    worker.signal(rustix::process::Signal::KILL);
    assert_eq!(stage.vhost.take("work").json()["id"], "slow", "no ack may cover the unfinished message");
}

#[test]
fn a_refusal_is_dead_lettered_at_once_and_says_why() {
    let stage = Stage::new().contract(RETRIES);
    let worker = stage.run();
    let sent = job("a", "refuse card declined")
        .with(|sent| sent.with_correlation_id("thread-1".into()).with_content_type("application/json".into()))
        .with_header("signature", AMQPValue::ByteArray(vec![0, 255].into()));
    stage.send(sent.clone());
    let dead = stage.dead_letter();
    stage.finish(&worker);

    assert_eq!(worker.runs("a"), [1]);
    assert_eq!((dead.exchange.as_str(), dead.routing_key.as_str()), ("dlx", "job.new"));
    assert_eq!(dead.body, sent.body);
    assert_eq!(
        dead.properties.clone().with_headers(Default::default()),
        sent.properties.clone().with_headers(Default::default())
    );
    assert_eq!(dead.raw_header("signature"), sent.raw_header("signature"));
    for (header, value) in [
        ("x-failure-kind", "non-retryable"),
        ("x-last-error", "card declined"),
        ("x-handler", "work"),
        ("x-original-queue", "work"),
        ("x-original-exchange", "jobs"),
        ("x-original-routing-key", "job.new"),
    ] {
        assert_eq!(dead.header(header), value, "{header}");
    }
    assert!(dead.header("x-first-failure-timestamp").is_i64());
}

#[test]
fn a_trap_is_dead_lettered_at_once_and_the_next_message_is_handled() {
    let stage = Stage::new().contract(RETRIES);
    let worker = stage.run();
    for (id, script, reason) in
        [("panic", "panic out of stock", "out of stock"), ("exit", "exit 0", "exit"), ("recurse", "recurse", "stack")]
    {
        stage.send(job(id, script));
        let dead = stage.dead_letter();
        assert_eq!((&dead.json()["id"], dead.header("x-failure-kind")), (&json!(id), json!("trap")));
        assert_mentions(&dead.last_error(), &[reason]);
    }
    stage.send(job("next", ""));
    worker.wait_for_done("next");
    stage.finish(&worker);
    assert_eq!(["panic", "exit", "recurse"].map(|id| worker.runs(id)), [[1], [1], [1]]);
}

#[test]
fn a_long_error_is_cut_between_characters() {
    let stage = Stage::new();
    let _worker = stage.run();
    stage.send(job("a", &format!("refuse {}", "€".repeat(70_000))));
    let error = stage.dead_letter().last_error();
    assert!((900..=1024).contains(&error.len()), "{} bytes", error.len());
    assert!(error.starts_with("€€€") && !error.contains(char::REPLACEMENT_CHARACTER));
}

#[test]
fn the_dead_letter_routing_key_replaces_the_original() {
    let stage = Stage::new().contract("queues: { work: { deadLetter: { routingKey: work.failed } } }");
    let _worker = stage.run();
    stage.send(job("a", "refuse no"));
    let dead = stage.dead_letter();
    assert_eq!(dead.routing_key, "work.failed");
    assert_eq!(dead.header("x-original-routing-key"), "job.new");
}

#[test]
fn without_annotation_a_dead_letter_is_a_plain_reject() {
    let stage = Stage::new().contract("queues: { work: { deadLetter: { annotate: false } } }");
    let worker = stage.run();
    stage.send(job("a", "refuse no"));
    let dead = stage.dead_letter();
    stage.finish(&worker);
    assert_eq!(dead.header("x-first-death-reason"), "rejected");
    assert!(dead.header("x-failure-kind").is_null());
}

#[test]
fn on_poison_drop_drops_with_a_log_line() {
    let stage = Stage::new().contract("queues: { work: { deadLetter: null, onPoison: drop } }");
    let worker = stage.run();
    stage.send(job("a", "refuse beyond saving"));
    assert_mentions(&worker.wait_for_log("beyond saving").to_string(), &["drop"]);
    stage.finish(&worker);
    assert_eq!(worker.runs("a"), [1]);
}

#[test]
fn a_missing_dead_letter_queue_or_exchange_is_declared_again() {
    let stage = Stage::new();
    let worker = stage.run();
    stage.vhost.delete_queue("dead");
    stage.send(job("a", "refuse no"));
    assert_eq!(stage.dead_letter().json()["id"], "a");

    stage.vhost.delete_exchange("dlx");
    stage.send(job("b", "refuse no"));
    assert_eq!(stage.dead_letter().json()["id"], "b");
    stage.finish(&worker);
    assert_eq!([worker.runs("a"), worker.runs("b")], [[1], [1]]);
}

#[test]
fn a_full_dead_letter_queue_is_waited_for_without_another_run() {
    let stage =
        Stage::new().contract("queues: { dead: { arguments: { x-max-length: 1, x-overflow: reject-publish } } }");
    let worker = stage.run();
    stage.vhost.publish("", "dead", job("filler", ""));
    stage.send(job("a", "refuse no"));
    worker.wait_for_log("the broker has not taken a message");

    assert_eq!(stage.dead_letter().json()["id"], "filler");
    assert_eq!(stage.dead_letter().json()["id"], "a");
    stage.finish(&worker);
    assert_eq!(worker.runs("a"), [1]);
}
