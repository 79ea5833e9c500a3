//! Messages that are hard to read, or hard to copy.

use std::io::Read;

use flate2::Compression;
use flate2::read::GzEncoder;
use lapin::types::{AMQPValue, DecimalValue, FieldTable};
use lapin::{Connection, ConnectionProperties};

use super::Kind;
use super::connections::account;
use super::proxy::{NOT_UTF_8, Proxy, WITH_NUL};
use crate::support::{Broker, Message, Process, Stage, Value, assert_mentions, block_on, job, json, wait_until};

on_both_kinds!(
    a_copy_keeps_what_is_the_senders_and_drops_what_steers_the_broker,
    what_cannot_be_copied_is_still_dead_lettered,
    odd_bodies_are_handled_or_dead_lettered_whole,
);

const FRAME_MAX: usize = 128 << 10;
/// The broker's limit for a body.
const LARGEST_BODY: usize = 16 << 20;

fn a_copy_keeps_what_is_the_senders_and_drops_what_steers_the_broker(kind: Kind) {
    let stage = kind.stage(Broker::shared());
    let host = stage.project.connect_to(&account(&stage.vhost, true)).run();
    let retried = |message: Message| {
        let id = message.json()["id"].take();
        stage.send(message);
        let dead = stage.dead_letter();
        assert_eq!((&dead.json()["id"], dead.header("x-retry-count")), (&id, json!(2)));
        host.wait_for("three runs", || (host.runs(id.as_str().unwrap()) == [1, 2, 3]).then_some(()));
        dead
    };

    let dead = retried(job("user", "fail").with(|properties| properties.with_user_id("guest".into())));
    assert_eq!((dead.properties.user_id(), dead.header("x-original-user-id")), (&None, json!("guest")));

    // A copy that kept this header would reach `notes` through the default exchange.
    assert_eq!(retried(job("cc", "fail").with_headers(json!({ "CC": ["notes"] }))).header("CC"), Value::Null);

    for (id, script) in [("expiring", "refuse no"), ("expiring-retry", "fail")] {
        stage.send(job(id, script).with(|properties| properties.with_expiration("600000".into())));
        let dead = stage.dead_letter();
        assert_eq!((&dead.json()["id"], dead.properties.expiration()), (&json!(id), &None));
    }

    for (number, count) in [json!(99), json!(-5), json!("1"), json!(1.5), json!([1])].into_iter().enumerate() {
        let forged = json!({ "x-retry-count": count, "x-delivery-count": count, "x-original-routing-key": "forged" });
        assert_eq!(retried(job(&format!("forged-{number}"), "fail").with_headers(forged)).routing_key, "job.new");
    }
    // This is the way that real retries come.
    for (id, count) in [("direct-text", json!("many")), ("direct-negative", json!(i64::MIN))] {
        stage.vhost.publish("", "work", job(id, "fail").with_headers(json!({ "x-retry-count": count })));
        assert_eq!(stage.dead_letter().header("x-retry-count"), 2);
        host.wait_for("three runs", || (host.runs(id) == [1, 2, 3]).then_some(()));
    }

    // With this history, RabbitMQ 3.13 would take the way back from the wait queue for a cycle.
    let death = json!({ "queue": "work", "reason": "expired", "count": 7, "exchange": "jobs", "routing-keys": ["a"] });
    let history = json!({ "x-death": [death], "x-first-death-queue": "work", "x-first-death-reason": "expired" });
    assert_eq!(retried(job("died-before", "fail").with_headers(history)).header("x-death"), Value::Null);

    let mut nested = FieldTable::default();
    nested.insert("bytes".into(), AMQPValue::ByteArray(vec![0, 255].into()));
    let values = [
        ("not-utf-8", AMQPValue::LongString(vec![0xff, 0, 0xfe].into())),
        ("nested", AMQPValue::FieldArray(vec![AMQPValue::FieldTable(nested), AMQPValue::Void].into())),
        ("large", AMQPValue::LongLongInt(i64::MAX)),
        ("narrow", AMQPValue::ShortShortInt(-7)),
        ("decimal", AMQPValue::DecimalValue(DecimalValue { scale: 2, value: 1999 })),
        ("time", AMQPValue::Timestamp(1_700_000_000)),
    ];
    let dead =
        retried(values.iter().fold(job("typed", "fail"), |job, (name, value)| job.with_header(name, value.clone())));
    values.iter().for_each(|(name, value)| assert_eq!(dead.raw_header(name), Some(value), "{name}"));

    let dead = retried(job("long-error", &format!("fail {}", "語".repeat(70_000))));
    assert_eq!(dead.last_error(), "語".repeat(341));

    let twin = Message { body: job("twin", "fail").body, ..Message::default() };
    stage.vhost.publish_all("jobs", "job.new", [twin.clone(), twin.clone()]);
    assert_eq!([stage.dead_letter().body, stage.dead_letter().body], [twin.body.clone(), twin.body]);
    stage.finish(&host);
    assert_eq!(host.runs("twin").len(), 6);
}

fn what_cannot_be_copied_is_still_dead_lettered(kind: Kind) {
    let stage = kind.stage(Broker::shared());
    let host = stage.run();
    // From room for every copy, through room for some, to none.
    for spare in [2000, 500, 350, 100] {
        for script in ["fail", "refuse no"] {
            let padding = json!("x".repeat(FRAME_MAX - spare));
            stage.send(job("padded", script).with_headers(json!({ "padding": padding })));
            assert!(stage.dead_letter().header("padding") == padding, "{script} with {spare} bytes to spare");
        }
    }
    host.wait_for_log("rejected as it is");

    stage.vhost.bind("jobs", "odd.#", "work");
    publish_garbled(&stage, &format!("odd.{WITH_NUL}"), job("nul-in-key", "refuse no"));
    assert_eq!(stage.dead_letter().json()["id"], "nul-in-key");
    let with_nul = job("nul-in-id", "fail").with(|properties| properties.with_correlation_id(WITH_NUL.into()));
    publish_garbled(&stage, "job.new", with_nul);
    assert_eq!(stage.dead_letter().json()["id"], "nul-in-id");
    stage.finish(&host);
    assert_eq!(host.messages("not consuming"), [""; 0]);
}

fn odd_bodies_are_handled_or_dead_lettered_whole(kind: Kind) {
    let stage = kind.stage(Broker::shared());
    let host = stage.run();
    let encoded = |message: Message, encoding: &str| message.with(|all| all.with_content_encoding(encoding.into()));
    stage.send(encoded(job("utf-8", ""), "UTF-8"));
    stage.send(encoded(job("identity", ""), "identity"));
    stage.send(Message::new([&b"\xef\xbb\xbf"[..], &job("marked", "").body].concat()));
    let largest = |id, script| {
        let mut message = job(id, script);
        message.body.resize(LARGEST_BODY, b' ');
        message
    };
    stage.send(largest("largest", ""));
    for id in ["utf-8", "identity", "marked", "largest"] {
        host.wait_for_done(id);
    }

    let mut mebibyte = Vec::new();
    GzEncoder::new(&[b' '; 1 << 20][..], Compression::best()).read_to_end(&mut mebibyte).unwrap();
    let before = host.resident_mib();
    for (message, reason) in [
        (encoded(Message::new(mebibyte.repeat(4096)), "gzip"), "limit"),
        (Message::new(format!("{}{}", "[".repeat(10_000), "]".repeat(10_000))), "128"),
        (largest("largest-refused", "refuse no"), "no"),
    ] {
        stage.send(message.clone());
        let dead = stage.dead_letter();
        assert!(dead.body == message.body);
        assert_mentions(&dead.last_error(), &[reason]);
    }
    assert!(host.peak_mib() < before + 512, "the bomb expands to 4 GiB");
    stage.finish(&host);
}

/// Publishes through the proxy, which puts in bytes that lapin would not send.
fn publish_garbled(stage: &Stage, routing_key: &str, message: Message) {
    let proxy = Proxy::to(stage.vhost.node.port);
    let url = stage.vhost.url_at(proxy.port);
    let confirmation = block_on(async {
        let channel = Connection::connect(&url, ConnectionProperties::default()).await?.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        let Message { body, properties, .. } = message;
        channel.basic_publish("jobs".into(), routing_key.into(), Default::default(), &body, properties).await?.await
    });
    assert!(confirmation.unwrap().is_ack());
}

/// Puts a message whose routing key is not UTF-8 between two healthy ones, and starts a host.
fn start_on_an_unreadable_message(stage: &Stage) -> Process {
    stage.run().stop();
    stage.vhost.bind("jobs", "odd.#", "work");
    stage.send(job("before", ""));
    publish_garbled(stage, &format!("odd.{NOT_UTF_8}"), job("unreadable", ""));
    stage.send(job("after", ""));
    let host = stage.project.spawn("run", "");
    host.wait_for_log("not UTF-8");
    host
}

pub fn outlive_an_unreadable_message(stage: &Stage) {
    let host = start_on_an_unreadable_message(stage);
    stage.vhost.publish("jobs", "other.new", job("elsewhere", ""));
    for id in ["before", "after", "elsewhere"] {
        host.wait_for_done(id);
    }
    wait_until("the host to be ready", || host.get("/readyz").status == 200);
    host.stop();
    stage.vhost.wait_for_count("dead", 1);
    assert_eq!(stage.vhost.count("work"), 0);
}

#[test]
fn a_quorum_queue_dead_letters_an_unreadable_message_and_not_its_neighbours() {
    outlive_an_unreadable_message(&Stage::new().contract("queues: { work: { arguments: { x-delivery-limit: 6 } } }"));
}

#[test]
fn an_unreadable_message_on_a_classic_queue_fails_readiness_and_stops_no_other_queue() {
    let stage = Kind::Classic.stage(Broker::shared());
    let host = start_on_an_unreadable_message(&stage);
    stage.vhost.publish("jobs", "other.new", job("elsewhere", ""));
    host.wait_for_done("elsewhere");
    host.wait_for_done("before");
    let readiness = host.get("/readyz");
    assert_eq!(readiness.status, 503);
    assert_mentions(&readiness.body, &["work", "not UTF-8"]);
    host.stop();
    wait_until("the rest to be queued", || stage.vhost.count("work") >= 2);
}
