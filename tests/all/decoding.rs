//! From a delivery's bytes and headers to the handler's arguments, or to a dead letter.

use std::io::Read;

use flate2::Compression;
use flate2::read::{GzEncoder, ZlibEncoder};

use crate::support::{Message, Stage, assert_mentions, job, json};

fn encoded(encoding: &str, mut body: impl Read) -> Message {
    let mut bytes = Vec::new();
    body.read_to_end(&mut bytes).unwrap();
    Message::new(bytes).with(|properties| properties.with_content_encoding(encoding.into()))
}

fn gzip(message: &Message) -> Message {
    encoded("gzip", GzEncoder::new(&message.body[..], Compression::fast()))
}

#[test]
fn a_message_that_cannot_be_used_is_dead_lettered_intact_and_the_next_is_handled() {
    let stage = Stage::new().contract("queues: { work: { retry: { mode: immediate-requeue } } }");
    let worker = stage.run();
    for (sent, reason) in [
        (Message::new("not json"), "JSON"),
        (Message::new(""), "empty"),
        (Message::new(r#"{"id": "a", "script": ""} trailing"#), "JSON"),
        (Message::new(r#"{"id": "a"}"#), "script"),
        (Message::new(r#"{"id": 7, "script": ""}"#), "/id"),
        (job("", ""), "/id"),
        (encoded("gzip", &b"not gzip"[..]), "gzip"),
        (encoded("br", &job("a", "").body[..]), "br"),
        (gzip(&Message::new("[]")), "object"),
    ] {
        stage.send(sent.clone());
        let dead = stage.dead_letter();
        assert_eq!(dead.body, sent.body);
        assert_eq!(dead.properties.content_encoding(), sent.properties.content_encoding());
        assert_eq!(dead.header("x-failure-kind"), "invalid");
        assert_mentions(&dead.last_error(), &[reason]);
    }
    stage.send(job("next", ""));
    worker.wait_for_done("next");
    stage.finish(&worker);
    assert_eq!(worker.messages("run "), ["next attempt 1"]);
}

#[test]
fn compressed_bodies_are_handled() {
    let stage = Stage::new();
    let worker = stage.run();
    stage.send(gzip(&job("gzip", "")));
    stage.send(encoded("deflate", ZlibEncoder::new(&job("deflate", "").body[..], Compression::fast())));
    stage.send(gzip(&job("shouted", "")).with(|properties| properties.with_content_encoding("GZIP".into())));
    for id in ["gzip", "deflate", "shouted"] {
        worker.wait_for_done(id);
    }
    stage.finish(&worker);
}

#[test]
fn a_compressed_body_stays_so_through_retries() {
    let stage = Stage::new().contract("queues: { work: { type: classic, retry: { mode: immediate-requeue } } }");
    let worker = stage.run();
    let sent = gzip(&job("a", "fail"));
    stage.send(sent.clone());
    assert_eq!(stage.dead_letter().body, sent.body);
    stage.finish(&worker);
    assert_eq!(worker.runs("a"), [1, 2, 3, 4]);
}

#[test]
fn headers_reach_the_handler_typed() {
    let stage = Stage::new();
    let worker = stage.run();
    for (id, headers) in [("a", json!({ "tenant": "acme", "weight": 7 })), ("b", json!({ "tenant": "bolt" }))] {
        stage.vhost.publish("", "stamps", job(id, "").with_headers(headers));
        worker.wait_for_done(id);
    }
    assert_eq!(worker.messages("stamp "), ["acme Some(7)", "bolt None"]);
}

#[test]
fn headers_that_break_their_schema_are_dead_lettered_unhandled() {
    let stage = Stage::new();
    let worker = stage.run();
    for (headers, reason) in [
        (json!({}), "tenant"),
        (json!({ "tenant": "x" }), "tenant"),
        (json!({ "tenant": "acme", "weight": "heavy" }), "weight"),
    ] {
        stage.vhost.publish("", "stamps", job("a", "").with_headers(headers));
        let dead = stage.dead_letter();
        assert_eq!(dead.header("x-failure-kind"), "invalid");
        assert_mentions(&dead.last_error(), &["header", reason]);
    }
    stage.finish(&worker);
    assert_eq!(worker.runs("a"), [0; 0]);
}

#[test]
fn a_closed_headers_schema_lets_retry_and_tracing_headers_through() {
    let stage = Stage::new()
        .contract("messages: { stampedJob: { headers: { additionalProperties: false } } }")
        .contract("queues: { stamps: { retry: { mode: ttl-backoff, maxRetries: 1, initialDelayMs: 10 } } }");
    let worker = stage.run();
    let traced = json!({ "tenant": "acme", "traceparent": "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01" });
    stage.vhost.publish("", "stamps", job("a", "fail-until 2").with_headers(traced));
    stage.vhost.publish("", "stamps", job("b", "").with_headers(json!({ "tenant": "acme", "extra": 1 })));
    worker.wait_for_done("a");
    assert_eq!(stage.dead_letter().json()["id"], "b");
    stage.finish(&worker);
}

#[test]
fn a_bytes_payload_reaches_the_handler_unparsed() {
    let stage = Stage::new();
    let worker = stage.run();
    stage.vhost.publish_all("", "blobs", [Message::new([0, 255, 123]), Message::new(""), gzip(&Message::new([1, 2]))]);
    for bytes in ["bytes [0, 255, 123]", "bytes []", "bytes [1, 2]"] {
        worker.wait_for_log(bytes);
    }
    stage.finish(&worker);
}

#[test]
fn formats_are_asserted_unless_the_message_says_annotate() {
    // The puppet was built before this property existed, and still loads.
    let stage =
        Stage::new().contract("messages: { job: { payload: { properties: { at: { type: string, format: date } } } } }");
    let sloppy = Message::new(r#"{"id": "a", "script": "", "at": "yesterday"}"#);

    let strict = stage.run();
    stage.send(sloppy.clone());
    assert_mentions(&stage.dead_letter().last_error(), &["/at", "date"]);
    stage.finish(&strict);

    let stage = stage.contract("messages: { job: { formats: annotate } }");
    let lenient = stage.run();
    stage.send(sloppy);
    lenient.wait_for_done("a");
    stage.finish(&lenient);
}

#[test]
fn a_handler_can_ask_about_its_delivery() {
    let stage = Stage::new();
    let worker = stage.run();
    let sent = gzip(&job("a", "describe"))
        .with(|sent| sent.with_message_id("m-1".into()).with_priority(3))
        .with_headers(json!({ "tenant": "acme" }));
    stage.send(sent);
    worker.wait_for_done("a");
    assert_eq!(
        worker.messages("delivery "),
        [
            "handler work",
            "queue work",
            "exchange jobs",
            "routing-key job.new",
            r#"message-id Some("m-1")"#,
            "correlation-id None",
            "priority Some(3)",
            r#"header Some(HeaderValue::Text("acme"))"#,
            r#"body {"id":"a","script":"describe"}"#,
        ]
    );
}
