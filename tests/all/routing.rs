//! How messages get to a handler: exchanges, bridges, shared and external queues, priorities and consumer options.

use crate::support::{Stage, assert_mentions, job, job_json, json, wait_for};

const SHARED_QUEUE: &str = "consumers: { other: { queue: work } }";

#[test]
fn consumers_of_one_queue_are_chosen_by_routing_key_also_after_a_retry() {
    let stage = Stage::new()
        .contract(SHARED_QUEUE)
        .contract("queues: { work: { retry: { mode: ttl-backoff, maxRetries: 1, initialDelayMs: 10 } } }");
    let worker = stage.run();
    assert_eq!(stage.vhost.consumers("work"), 1);
    for (handler, key) in [("work", "job.new"), ("other", "other.new")] {
        stage.vhost.publish("jobs", key, job(key, "fail-until 2"));
        assert_eq!(worker.wait_for_done(key)["handler"], handler);
    }
    stage.finish(&worker);
}

#[test]
fn a_message_that_matches_no_consumer_is_dead_lettered_unhandled() {
    let stage = Stage::new().contract(SHARED_QUEUE);
    let worker = stage.run();
    stage.vhost.bind("jobs", "stray.key", "work");
    stage.vhost.publish("jobs", "stray.key", job("a", ""));
    let dead = stage.dead_letter();
    stage.finish(&worker);
    assert_eq!(dead.header("x-failure-kind"), "invalid");
    assert_mentions(&dead.last_error(), &["stray.key"]);
    assert_eq!(worker.runs("a"), [0; 0]);
}

#[test]
fn one_queues_consumers_cannot_be_split_between_processes() {
    let stage =
        Stage::new().contract(SHARED_QUEUE).config("served_elsewhere = '*'\ncomponents.puppet.handles = ['work']");
    stage.project.leveret("run").fails_with(&["work", "other"]);
}

#[test]
fn an_external_queue_must_exist_and_is_used_as_it_is() {
    let stage = Stage::new().contract(
        "queues: { stamps: { external: true, retry: { mode: ttl-backoff, maxRetries: 1, initialDelayMs: 10 } } }",
    );
    stage.project.leveret("run").fails_with(&["stamps", "external"]);
    assert!(!stage.vhost.has_queue("stamps"));

    stage.vhost.declare_queue("stamps", json!({ "x-max-length": 77 }));
    let worker = stage.run();
    stage.vhost.publish("", "stamps", job("a", "fail").with_headers(json!({ "tenant": "acme" })));
    assert_eq!(stage.dead_letter().header("x-original-queue"), "stamps");
    stage.finish(&worker);
    assert_eq!(worker.runs("a"), [1, 2]);
    assert!(!stage.vhost.has_queue("stamps-wait-10ms"), "that name may be the owner's");
}

#[test]
fn a_priority_queue_is_handled_highest_first() {
    let stage = Stage::new()
        .contract("queues: { work: { type: classic, maxPriority: 9 } }")
        .config("components.puppet.concurrency = 1");
    stage.run().stop();
    for priority in [1, 9, 5] {
        stage.send(job(&priority.to_string(), "").with(|properties| properties.with_priority(priority)));
    }
    let worker = stage.run();
    worker.wait_for_done("1");
    assert_eq!(worker.messages("done "), ["9", "5", "1"]);
}

#[test]
fn an_event_crosses_a_bridge() {
    let stage = Stage::new().contract("{ exchanges: { local: {} }, consumers: { work: { bridgeExchange: local } } }");
    let worker = stage.run();
    stage.send(job("from-source", ""));
    stage.vhost.publish("local", "job.new", job("from-bridge", ""));
    worker.wait_for_done("from-source");
    worker.wait_for_done("from-bridge");
    stage.finish(&worker);
    assert_eq!(worker.runs("from-source"), [1]);
}

#[test]
fn a_command_crosses_a_bridge() {
    let stage = Stage::new()
        .contract("{ exchanges: { local: {} }, publishers: { sendOther: { command: other, bridgeExchange: local } } }");
    let worker = stage.run();
    stage.project.pipe("publish sendOther", job_json("a", "describe")).succeeds();
    assert_eq!(worker.wait_for_done("a")["handler"], "other");
    assert_eq!(worker.messages("delivery exchange "), ["local"]);
}

#[test]
fn fanout_headers_and_alternate_exchanges_route() {
    let stage = Stage::new().contract(
        "
        exchanges:
          everyone: { type: fanout }
          picky: { type: headers, arguments: { alternate-exchange: everyone } }
        bindings:
          all: { queue: others, exchange: everyone }
          acme: { queue: work, exchange: picky, arguments: { x-match: all, tenant: acme } }
        ",
    );
    let worker = stage.run();
    for (tenant, handler) in [("acme", "work"), ("bolt", "other")] {
        stage.vhost.publish("picky", "", job(tenant, "").with_headers(json!({ "tenant": tenant })));
        assert_eq!(worker.wait_for_done(tenant)["handler"], handler);
    }
    stage.finish(&worker);
}

#[test]
fn consumer_options_reach_the_broker() {
    let stage = Stage::new().config(
        r#"
        served_elsewhere = "*"
        [components.puppet]
        handles = ["other"]
        prefetch = 7
        consumer = { tag = "night-shift", priority = 5, exclusive = true, arguments = { x-team = "billing" } }
        "#,
    );
    let _worker = stage.run();
    let consumer = wait_for("the consumer to be listed", || {
        let consumers = stage.vhost.api("GET", "consumers", "", json!(null));
        consumers.as_array()?.iter().find(|consumer| consumer["queue"]["name"] == "others").cloned()
    });
    assert_eq!(consumer["consumer_tag"], "night-shift");
    assert_eq!(consumer["prefetch_count"], 7);
    assert_eq!(consumer["exclusive"], true);
    assert_eq!(consumer["arguments"], json!({ "x-priority": 5, "x-team": "billing" }));
}

#[test]
fn a_binding_that_the_contract_has_dropped_does_not_feed_the_consumer_that_is_left() {
    let stage = Stage::new();
    let worker = stage.run();
    stage.vhost.bind("jobs", "job.cancelled", "work");
    stage.vhost.publish("jobs", "job.cancelled", job("a", ""));
    assert_mentions(&stage.dead_letter().last_error(), &["no consumer", "job.cancelled"]);
    stage.finish(&worker);
    assert_eq!(worker.runs("a"), [0; 0]);
}
