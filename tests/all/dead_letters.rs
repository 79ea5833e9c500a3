//! `leveret dlq`.

use std::collections::HashSet;

use rustix::process::Signal;

use crate::support::{Broker, Message, Stage, Value, Website, assert_mentions, job, json, rust_guest, wait_until};

/// The topology is declared, `dead` is a quorum queue, and no worker runs.
fn stage(patch: &str) -> Stage {
    declared(Stage::new().contract("queues: { dead: { type: quorum } }").contract(patch))
}

fn declared(stage: Stage) -> Stage {
    stage.project.leveret("topology apply").succeeds();
    stage
}

fn managed(stage: Stage) -> Stage {
    let port = stage.vhost.node.management_port;
    stage.config(&format!("broker.management = 'http://127.0.0.1:{port}'"))
}

/// A dead letter as the worker writes it.
fn letter(id: impl ToString, queue: &str, kind: &str, reason: &str) -> Message {
    job(&id.to_string(), "").with_headers(json!({
        "x-original-queue": queue, "x-original-exchange": "jobs", "x-original-routing-key": "job.new",
        "x-failure-kind": kind, "x-last-error": reason, "x-first-failure-timestamp": 1_700_000_000_000_i64,
    }))
}

fn traps(stage: &Stage, count: usize) {
    stage.vhost.publish_all("", "dead", (0..count).map(|n| letter(n, "work", "trap", "boom")));
}

fn ids(stage: &Stage, queue: &str) -> Vec<usize> {
    let messages = stage.vhost.take_many(queue, stage.vhost.count(queue) as usize);
    messages.iter().map(|message| message.json()["id"].as_str().unwrap().parse().unwrap()).collect()
}

#[track_caller]
fn report(stage: &Stage, arguments: &str) -> Value {
    stage.project.leveret(&format!("dlq {arguments} --json")).succeeds().json().remove(0)
}

#[test]
fn a_dry_run_tries_the_given_file_in_place_of_a_registrys() {
    let stage = stage("{}");
    traps(&stage, 2);
    stage.project.follow("http://127.0.0.1:1/puppet:live");
    stage.project.write("build/fixed.wasm", std::fs::read(rust_guest("puppet")).unwrap());
    assert_eq!(report(&stage, "replay dead --dry-run --with puppet=build/fixed.wasm")["would_pass"], 2);
    stage.vhost.take_many("dead", 2);
}

#[test]
fn a_dry_run_predicts_that_the_fix_passes_and_a_replay_after_its_deploy_handles_each_message_once() {
    let audit = "bindings: { audit: { queue: audit, exchange: jobs, routingKey: '#' } }
queues: { audit: { type: classic }, dead: { type: quorum } }";
    let config = "served_elsewhere = '*'\ncomponents.puppet = { handles = ['work'], breaker = false }";
    let stage = Stage::new().contract(audit).config(config);
    // The puppet panics on a step that it does not know. The probe knows this one, and so stands for the fix.
    stage.project.write("fixed.wasm", std::fs::read(rust_guest("probe")).unwrap());
    let worker = stage.run();
    let jobs = (0..1000).map(|n| job(&n.to_string(), &format!("remove nothing\npublish {n}")));
    stage.vhost.publish_all("jobs", "job.new", jobs);
    stage.vhost.wait_for_count("dead", 1000);

    let groups = &report(&stage, "list dead")["groups"];
    assert_eq!(
        [&groups[0]["queue"], &groups[0]["kind"], &groups[0]["count"]],
        [&json!("work"), &json!("trap"), &json!(1000)]
    );
    let unfixed = report(&stage, "replay dead --dry-run --limit 5");
    assert_eq!([&unfixed["would_pass"], &unfixed["would_fail"]], [0, 5]);
    let fixed = report(&stage, "replay dead --dry-run --with puppet=fixed.wasm");
    assert_eq!([&fixed["would_pass"], &fixed["would_fail"], &fixed["would_publish"]], [1000, 0, 1000]);
    assert_eq!(["dead", "notes", "work"].map(|queue| stage.vhost.count(queue)), [1000, 0, 0]);

    stage.project.leveret("deploy puppet fixed.wasm").succeeds();
    assert_eq!(report(&stage, "replay dead")["queues"], json!({ "work": 1000 }));
    let notes: HashSet<_> = stage.vhost.take_many("notes", 1000).into_iter().map(|note| note.body).collect();
    assert_eq!((notes.len(), stage.vhost.count("audit")), (1000, 1000));
    stage.vhost.take_many("audit", 1000);
    stage.finish(&worker);
}

#[test]
fn fifty_listings_leave_a_quorum_queue_whole_and_in_order() {
    let stage = stage("{}");
    traps(&stage, 100);
    for _ in 0..50 {
        assert_eq!(report(&stage, "list dead")["total"], 100);
    }
    stage.project.leveret("dlq show dead --limit 7").succeeds();
    stage.project.leveret("dlq replay dead --limit 5").succeeds();
    assert_eq!(ids(&stage, "dead"), Vec::from_iter(5..100));
}

#[test]
fn list_groups_by_queue_kind_and_reason() {
    let stage = stage("{}");
    let letters = [
        letter(1, "work", "retryable", "order A-1: HTTP 503"),
        letter(2, "others", "trap", "boom"),
        letter(3, "work", "retryable", "order A-2: HTTP 503"),
    ];
    stage.vhost.publish_all("", "dead", letters);
    let (first, failed) = (&report(&stage, "list dead")["groups"][0], "2023-11-14T22:13:20Z");
    let reason = "order *: HTTP 503";
    let expected = json!({ "queue": "work", "kind": "retryable", "reason": reason, "count": 2, "oldest": failed, "newest": failed });
    assert_eq!(first, &expected);
    assert_mentions(
        &stage.project.leveret("dlq list dead").succeeds().stdout,
        &["OLDEST", reason, "others", "3 messages"],
    );

    for (filter, total) in [
        ("--from others", 1),
        ("--kind trap --kind retryable", 3),
        ("--reason A-2", 1),
        ("--routing-key other.new", 0),
        ("--message-id 1 --message-id 2 --kind trap", 1),
        ("--older-than 1d", 3),
        ("--newer-than 1d", 0),
    ] {
        assert_eq!(report(&stage, &format!("list dead {filter}"))["total"], total, "{filter}");
    }
}

#[test]
fn show_prints_any_body_and_no_text_can_steer_a_terminal() {
    const EVIL: &str = "\u{1b}[2J\u{9b}31m\u{202e}\r";
    let stage = stage("{}");
    let body = format!(r#"{{"n":123456789012345678901234567890,"text":{}}}"#, json!(EVIL));
    let evil = Message { body: body.into(), ..letter(EVIL, EVIL, EVIL, EVIL).with_headers(json!({ EVIL: EVIL })) };
    stage.vhost.publish_all("", "dead", [evil, Message::new(EVIL), Message::new([0xff, 0x1b])]);

    for arguments in ["show dead", "show dead --json", "list dead", "list dead --json", "replay dead"] {
        let output = stage.project.leveret(&format!("dlq {arguments}"));
        let text = output.stdout + &output.stderr;
        assert!(
            text.contains("[2J") && !text.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']),
            "{arguments}: {text:?}"
        );
    }
    let output = stage.project.leveret("dlq show dead --json");
    let shown = output.json();
    assert_eq!([&shown[0]["reason"], &shown[0]["payload"]["text"], &shown[1]["text"]], [EVIL; 3]);
    assert_eq!(shown[2]["base64"], "/xs=");
    assert_mentions(&output.stdout, &["123456789012345678901234567890"]);
}

#[test]
fn a_low_delivery_limit_is_refused_until_the_printed_policy_raises_it() {
    let stage = stage("compatibility: amqp-contract");
    traps(&stage, 3);
    for command in ["list", "show", "replay", "replay --dry-run", "purge --kind trap --yes"] {
        stage.project.leveret(&format!("dlq {command} dead")).fails_with(&["not known to be high", "set_policy"]);
    }
    let stage = managed(stage);
    let refusal = stage.project.leveret("dlq list dead").fails_with(&["its limit is 20"]).stderr;
    assert_eq!(stage.vhost.take("dead").header("x-delivery-count"), Value::Null);

    let policy = refusal.lines().find_map(|line| line.trim().strip_prefix("rabbitmqctl ")).unwrap();
    Broker::shared().ctl(0, policy);
    for _ in 0..22 {
        assert_eq!(report(&stage, "list dead")["total"], 2);
    }
}

#[test]
fn on_rabbitmq_3_a_queue_has_no_limit_until_a_policy_sets_one() {
    let broker = Broker::private(&["--version", "3.13"]);
    let stage = Stage::on(&broker).contract("compatibility: amqp-contract\nqueues: { dead: { type: quorum } }");
    let stage = managed(declared(stage));
    traps(&stage, 300);
    wait_until("the queue's statistics", || stage.project.leveret("dlq list dead").stdout.contains("300 messages"));
    assert_eq!(report(&stage, "replay dead --limit 200")["replayed"], 200);
    assert_eq!(["work", "dead"].map(|queue| stage.vhost.count(queue)), [200, 100]);
    assert!(!stage.project.leveret("topology plan").succeeds().stdout.contains(','));

    stage.vhost.api("PUT", "policies", "low", json!({ "pattern": "dead", "definition": { "delivery-limit": 50 } }));
    wait_until("the policy to show", || stage.project.leveret("dlq show dead").stderr.contains("its limit is 50"));
}

#[test]
fn a_policy_that_lowers_the_limit_is_seen() {
    let stage = managed(stage("{}"));
    traps(&stage, 1);
    stage.vhost.api("PUT", "policies", "low", json!({ "pattern": "dead", "definition": { "delivery-limit": 50 } }));
    stage.project.leveret("dlq list dead").fails_with(&["its limit is 50"]);
    assert_eq!(report(&stage, "list dead --ignore-delivery-limit")["total"], 1);
}

#[test]
fn a_queue_that_a_reading_would_delete_or_that_holds_live_messages_is_refused() {
    let stage = stage("queues: { dead: { type: classic, autoDelete: true }, work: { retry: { mode: ttl-backoff } } }");
    traps(&stage, 1);
    stage.project.leveret("dlq list dead --ignore-delivery-limit").fails_with(&["auto-delete"]);
    stage.project.leveret("dlq purge work --yes").fails_with(&["not a dead-letter queue", "go to `dead`"]);
    stage.project.leveret("dlq purge work-wait-1000ms --yes").fails_with(&["not a dead-letter queue"]);
    stage.project.leveret("dlq list daed").fails_with(&["no queue `daed`", "`dead`"]);
    assert_eq!(stage.vhost.count("dead"), 1);
}

#[test]
fn a_replayed_message_has_a_fresh_budget_and_its_own_key_and_is_not_chased() {
    let shared = "consumers: { other: { queue: work } }
queues: { others: null, work: { retry: { mode: ttl-backoff, maxRetries: 2, initialDelayMs: 1 } } }";
    let stage = Stage::new().contract(shared);
    let worker = stage.run();
    stage.vhost.publish("jobs", "other.new", job("a", "describe; fail"));
    stage.vhost.wait_for_count("dead", 1);

    assert_eq!(report(&stage, "replay dead --dry-run")["failures"][0]["reason"], " (attempt 1)");
    assert_eq!(report(&stage, "replay dead")["replayed"], 1);
    let again = stage.dead_letter();
    stage.finish(&worker);
    assert_eq!(worker.runs("a"), [1, 2, 3, 1, 2, 3]);
    assert_eq!(worker.messages("delivery handler "), ["other"; 6]);
    assert_eq!(worker.messages("delivery routing-key "), ["other.new"; 6]);
    assert_eq!(worker.messages("delivery exchange "), ["jobs"; 6]);
    assert_eq!((again.routing_key.as_str(), again.header("x-retry-count")), ("other.new", json!(2)));
}

#[test]
fn a_message_that_fails_again_and_jumps_the_queue_is_replayed_once() {
    let stage =
        stage("queues: { dead: { type: classic, maxPriority: 5 }, others: { arguments: { x-message-ttl: 0 } } }");
    let letters =
        (0..40).map(|n| letter(n, "others", "trap", "boom").with(|it| it.with_priority(if n < 4 { 5 } else { 0 })));
    stage.vhost.publish_all("", "dead", letters);

    assert_eq!(report(&stage, "replay dead --rate 100")["replayed"], 40);
    stage.vhost.wait_for_count("dead", 40);
    assert_eq!(report(&stage, "list dead --kind expired")["total"], 40);
}

#[test]
fn what_the_broker_dead_lettered_goes_back_without_its_history_or_its_other_recipients() {
    let stage = stage("{}");
    let expiring = job("1", "").with(|it| it.with_expiration("1".into()).with_user_id("guest".into()));
    stage.send(expiring.with_headers(json!({ "CC": ["notes"], "tenant": "acme", "x-original-queue": "stamps" })));
    stage.vhost.wait_for_count("dead", 1);
    let shown = report(&stage, "show dead");
    assert_eq!([&shown["queue"], &shown["kind"], &shown["routing_key"]], ["work", "expired", "job.new"]);

    assert_eq!(report(&stage, "replay dead")["queues"], json!({ "work": 1 }));
    let copy = stage.vhost.take("work");
    assert_eq!([copy.header("tenant"), copy.header("x-original-routing-key")], ["acme", "job.new"]);
    assert_eq!((copy.header("x-death"), copy.properties.expiration()), (Value::Null, &None));
    assert_eq!(["dead", "notes", "stamps"].map(|queue| stage.vhost.count(queue)), [0; 3]);
}

#[test]
fn what_cannot_go_back_stays() {
    let stage = stage("queues: { blobs: { arguments: { x-max-length: 0, x-overflow: reject-publish } } }");
    stage.vhost.delete_queue("stamps");
    stage.vhost.declare_queue("theirs", json!({}));
    let letters =
        ["stamps", "blobs", "theirs", "work"].into_iter().zip(0..).map(|(queue, n)| letter(n, queue, "trap", ""));
    stage.vhost.publish_all("", "dead", letters.chain([job("4", "")]));

    let causes = ["replayed 1 message", "left 4", "does not exist", "full", "--from", "does not say which queue"];
    stage.project.leveret("dlq replay dead").fails_with(&causes);
    assert_eq!(report(&stage, "replay dead --from theirs")["replayed"], 1);
    assert_eq!(["work", "theirs", "dead"].map(|queue| ids(&stage, queue)), [vec![3], vec![2], vec![0, 1, 4]]);
}

#[test]
fn a_filtered_replay_removes_exactly_what_it_sent() {
    let stage = stage("{}");
    let kind = |n: usize| if n.is_multiple_of(3) { "invalid" } else { "trap" };
    stage.vhost.publish_all("", "dead", (0..3000).map(|n| letter(n, "work", kind(n), "")));
    assert_eq!(report(&stage, "replay dead --kind trap --limit 1500")["replayed"], 1500);

    let (sent, left): (Vec<_>, Vec<_>) = (0..3000).partition(|&n| kind(n) == "trap" && n < 2250);
    assert_eq!(ids(&stage, "work"), sent);
    assert_eq!(ids(&stage, "dead"), left);
}

#[test]
fn stopping_a_replay_loses_nothing_and_ctrl_c_duplicates_nothing() {
    for signal in [Signal::INT, Signal::KILL] {
        let stage = stage("{}");
        traps(&stage, 3000);
        let replay = stage.project.spawn("dlq replay dead --rate 25", "");
        wait_until("the replay to be under way", || stage.vhost.count("work") >= 10);
        replay.signal(signal);
        let output = replay.finish();
        wait_until("the rest to be back", || stage.vhost.count("work") + stage.vhost.count("dead") >= 3000);

        if signal == Signal::INT {
            let sent = stage.vhost.count("work");
            output.fails_with(&["interrupted", &format!("replayed {sent} messages")]);
            assert_eq!(stage.vhost.count("dead"), 3000 - sent);
        }
        let found: HashSet<_> = ids(&stage, "work").into_iter().chain(ids(&stage, "dead")).collect();
        assert_eq!(found.len(), 3000);
    }
}

#[test]
fn a_dry_run_reaches_the_network_only_if_asked_to() {
    let site = Website::plain();
    let origin = format!("http://127.0.0.1:{}", site.port);
    let stage = declared(Stage::probe(&format!("allow.http = [{origin:?}]")));
    let calling = Message { body: job("a", &format!("http {origin}/")).body, ..letter("a", "work", "trap", "") };
    stage.vhost.publish_all("", "dead", [calling, letter("b", "stamps", "trap", "")]);

    let prediction = report(&stage, "replay dead --dry-run");
    assert_eq!((&prediction["not_tried"][0]["queue"], site.connections()), (&json!("stamps"), 0));
    report(&stage, "replay dead --dry-run --allow-effects");
    assert_eq!((site.requests().len(), stage.vhost.count("dead")), (1, 2));
}

#[test]
fn purge_asks_first_and_deletes_only_what_it_asked_about() {
    let stage = stage("{}");
    traps(&stage, 500);
    stage.vhost.publish("", "dead", letter(500, "work", "invalid", "bad"));
    for answer in ["", "n\n"] {
        stage.project.pipe("dlq purge dead", answer).fails_with(&["Delete 501 messages", "nothing was deleted"]);
    }
    assert_eq!(stage.project.pipe("dlq purge dead --kind invalid", "y\n").succeeds().stdout, "deleted 1 message\n");
    assert_eq!(stage.vhost.count("dead"), 500);
    assert_eq!(stage.project.leveret("dlq purge dead --yes").succeeds().stdout, "deleted 500 messages\n");
    assert_eq!(report(&stage, "list dead")["total"], 0);
}
