//! What a handler publishes.

use flate2::read::GzDecoder;

use crate::support::{Stage, Value, assert_mentions, job, json};

#[test]
fn publishes_are_sent_in_order_as_persistent_json() {
    let stage = Stage::new();
    let worker = stage.run();
    stage.send(job("a", "publish one; publish two"));
    let [first, second] = [stage.vhost.take("notes"), stage.vhost.take("notes")];
    stage.finish(&worker);

    assert_eq!([first.json(), second.json()], [json!({ "text": "one" }), json!({ "text": "two" })]);
    assert_eq!((first.exchange.as_str(), first.routing_key.as_str()), ("notes", "note.new"));
    assert_eq!(first.properties.delivery_mode(), &Some(2));
    assert_eq!(first.properties.content_type(), &Some("application/json".into()));
    assert_ne!(first.properties.message_id(), second.properties.message_id());
}

#[test]
fn every_publish_option_reaches_the_wire() {
    let stage = Stage::new();
    let _worker = stage.run();
    stage.send(job("a", "publish-with-options hello"));
    let note = stage.vhost.take("notes");

    assert_eq!(
        serde_json::from_reader::<_, Value>(GzDecoder::new(&note.body[..])).unwrap(),
        json!({ "text": "hello" })
    );
    assert_eq!((note.header("tenant"), note.header("weight")), (json!("acme"), json!(7)));
    let expected = lapin::BasicProperties::default()
        .with_delivery_mode(2)
        .with_message_id("note-1".into())
        .with_correlation_id("thread-1".into())
        .with_priority(4)
        .with_expiration("600000".into())
        .with_type("note".into())
        .with_app_id("puppet".into())
        .with_timestamp(1_700_000_000)
        .with_content_type("application/vnd.note+json".into())
        .with_content_encoding("gzip".into());
    assert_eq!(note.properties.with_headers(Default::default()), expected.with_headers(Default::default()));
}

#[test]
fn an_rpc_handler_publishes_too() {
    let stage = Stage::new();
    let worker = stage.run();
    stage.ask(job("a", "publish aside; answer done"));
    assert_eq!(stage.vhost.take("replies").json()["text"], "done");
    assert_eq!(stage.vhost.take("notes").json()["text"], "aside");
    stage.finish(&worker);
}

#[test]
fn a_failed_run_emits_nothing() {
    let stage = Stage::new().contract("queues: { work: { retry: { mode: immediate-requeue } } }");
    let worker = stage.run();
    for script in ["publish unsent; refuse no", "publish unsent; panic", "publish unsent; fail"] {
        stage.send(job("failing", script));
        stage.dead_letter();
    }
    stage.send(job("a", "publish once; fail-until 3"));
    assert_eq!(stage.vhost.take("notes").json()["text"], "once");
    stage.finish(&worker);
}

#[test]
fn a_publish_that_is_invalid_or_not_granted_fails_in_the_handler() {
    let stage = Stage::new();
    let worker = stage.run();
    stage.send(job("a", "publish; publish-with-header x-retry-count; publish-with-header CC; publish-job b"));
    worker.wait_for_done("a");
    stage.finish(&worker);

    let errors = worker.messages("publish ");
    assert_eq!(errors.len(), 4, "{errors:?}");
    for (error, cause) in errors.iter().zip(["/text", "x-retry-count", "CC", "denied"]) {
        assert_mentions(error, &[cause]);
    }
    assert_eq!(worker.runs("b"), [0; 0]);
}

#[test]
fn a_granted_publish_can_feed_another_handler() {
    let stage = Stage::new().config(r#"components.puppet.allow.publish = ["sendJob"]"#);
    let worker = stage.run();
    stage.send(job("a", "publish-job b"));
    worker.wait_for_done("b");
    stage.finish(&worker);
}

#[test]
fn a_publish_with_nowhere_to_go_is_sent_again_without_another_run() {
    let stage = Stage::new();
    let worker = stage.run();
    stage.vhost.delete_queue("notes");
    stage.send(job("a", "publish no queue"));
    assert_eq!(stage.vhost.take("notes").json()["text"], "no queue");

    stage.vhost.delete_exchange("notes");
    stage.send(job("b", "publish no exchange"));
    assert_eq!(stage.vhost.take("notes").json()["text"], "no exchange");
    stage.finish(&worker);
    assert_eq!([worker.runs("a"), worker.runs("b")], [[1], [1]]);
}

#[test]
fn a_delivery_is_not_acked_while_the_broker_refuses_its_publish() {
    let stage =
        Stage::new().contract("queues: { notes: { arguments: { x-max-length: 0, x-overflow: reject-publish } } }");
    let worker = stage.run();
    stage.send(job("a", "publish refused"));
    worker.wait_for_log("the broker has not taken a message");
    worker.signal(rustix::process::Signal::KILL);
    worker.finish();
    assert_eq!(stage.vhost.take("work").json()["id"], "a");
    assert_eq!(worker.runs("a"), [1]);
}

#[test]
fn an_unroutable_publish_counts_as_sent_with_external_consumers() {
    let stage =
        Stage::new().contract("{ bindings: { notes: null }, publishers: { sendNote: { externalConsumers: true } } }");
    let worker = stage.run();
    stage.send(job("a", "publish to nobody"));
    worker.wait_for_done("a");
    stage.finish(&worker);
}
