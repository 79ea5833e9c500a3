//! The options of exchanges and queues, as the broker sees and obeys them.

use crate::support::{Stage, Value, job, job_json, wait_until};

fn flags(stage: &Stage, kind: &str, name: &str, flags: [&str; 3]) -> [Value; 3] {
    let described = stage.vhost.api("GET", kind, name, Value::Null);
    flags.map(|flag| described[flag].clone())
}

#[test]
fn an_exchange_has_its_flags_or_their_defaults() {
    let stage = Stage::new()
        .contract("exchanges: { brief: { durable: false }, tidy: { autoDelete: true }, inner: { internal: true } }");
    stage.run().stop();
    for (exchange, expected) in [
        ("jobs", [true, false, false]),
        ("brief", [false, false, false]),
        ("tidy", [true, true, false]),
        ("inner", [true, false, true]),
    ] {
        assert_eq!(
            flags(&stage, "exchanges", exchange, ["durable", "auto_delete", "internal"]),
            expected,
            "{exchange}"
        );
    }
}

#[test]
fn exclusive_and_auto_delete_queues_are_served_and_go_with_their_worker() {
    let stage = Stage::new().contract(
        "
        queues:
          work: { type: classic, durable: false, exclusive: true, retry: { mode: ttl-backoff, initialDelayMs: 20 } }
          others: { autoDelete: true }
        ",
    );
    let worker = stage.run();
    for (queue, expected) in [("work", [false, false, true]), ("others", [true, true, false])] {
        assert_eq!(flags(&stage, "queues", queue, ["durable", "auto_delete", "exclusive"]), expected, "{queue}");
    }
    stage.send(job("retried", "fail-until 2"));
    stage.vhost.publish("jobs", "other.new", job("other", ""));
    stage.project.pipe("publish sendJob", job_json("from-a-client", "")).succeeds();
    for id in ["retried", "other", "from-a-client"] {
        worker.wait_for_done(id);
    }

    worker.stop();
    wait_until("the queues to go", || !stage.vhost.has_queue("work") && !stage.vhost.has_queue("others"));
}

#[test]
fn what_expires_or_overflows_is_dead_lettered() {
    for (argument, reason) in
        [("x-message-ttl: 10", "expired"), ("x-max-length: 1", "maxlen"), ("x-max-length-bytes: 40", "maxlen")]
    {
        let stage = Stage::new().contract(&format!("queues: {{ work: {{ arguments: {{ {argument} }} }} }}"));
        stage.run().stop();
        stage.vhost.publish_all("jobs", "job.new", [job("first", ""), job("second", "")]);
        let letter = stage.dead_letter();
        assert_eq!([&letter.json()["id"], &letter.header("x-first-death-reason")], ["first", reason], "{argument}");
    }
}

#[test]
fn a_queue_that_expires_goes_when_nobody_uses_it() {
    let stage = Stage::new().contract("queues: { brief: { type: classic, arguments: { x-expires: 100 } } }");
    stage.run().stop();
    wait_until("the queue to go", || !stage.vhost.has_queue("brief"));
}

#[test]
fn a_publisher_on_the_default_exchange_reaches_the_queue_that_it_names() {
    let stage = Stage::new().contract("publishers: { straight: { exchange: '', routingKey: others, message: job } }");
    let worker = stage.run();
    stage.project.pipe("publish straight", job_json("a", "")).succeeds();
    assert_eq!(worker.wait_for_done("a")["handler"], "other");
}

#[test]
fn every_timeout_can_be_never_and_none_can_be_zero() {
    let keys = ["broker.connect_timeout", "broker.confirm_timeout", "limits.drain_timeout"];
    let all = |time| keys.map(|key| format!("{key} = '{time}'\n")).concat();
    let stage = Stage::new().config(&all("never"));
    let worker = stage.run();
    stage.send(job("a", "publish confirmed"));
    assert_eq!(stage.vhost.take("notes").json()["text"], "confirmed");
    stage.finish(&worker);
    stage.project.config(&all("0s")).leveret("run").fails_with(&keys);
}
