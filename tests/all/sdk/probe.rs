//! Each SDK's behaviour, through the same probe in each language: see `tests/sdk`.

use std::collections::HashSet;
use std::sync::Barrier;

use super::server::{Answer, Server};
use crate::support::*;

in_each_language!(
    awkward_values_come_back_unchanged,
    a_payload_may_have_any_shape,
    declared_errors_have_constructors,
    the_delivery_and_the_environment_are_readable,
    log_lines_keep_their_level,
    a_crash_says_what_and_where,
    a_refusal_by_the_host_is_not_retried,
    random_values_differ_between_instances,
    http_failures_are_told_apart,
    large_bodies_go_both_ways,
    calls_give_responses_and_typed_errors,
);

fn probe(language: Language) -> SdkProject {
    SdkProject::built(format!("tests/sdk/{}", language.name()))
}

fn act(probe: &SdkProject, name: &str) -> Value {
    probe.invoke("act", json!({ "name": name }))
}

#[track_caller]
fn reported(line: &Value) -> &Value {
    assert_eq!(line["outcome"], "ok", "{line}");
    &line["published"][0]["payload"]
}

#[track_caller]
fn assert_fails(line: &Value, outcome: &str, parts: &[&str]) {
    assert_eq!(line["outcome"], outcome, "{line}");
    assert_mentions(line["error"].as_str().unwrap(), parts);
}

/// Runs the actions one after another on one instance, and expects each outcome and reason.
#[track_caller]
fn assert_all_fail(language: Language, cases: &[(&str, &str, &str)]) {
    let input: Vec<_> = cases.iter().map(|(name, ..)| json!({ "name": name }).to_string()).collect();
    let lines = probe(language).pipe("invoke act", input.join("\n") + "\n" + r#"{"name":"log"}"#).json();
    assert_eq!(lines.len(), cases.len() + 1);
    for (line, (_, outcome, reason)) in lines.iter().zip(cases) {
        assert_fails(line, outcome, &[reason]);
    }
    assert_eq!(lines[cases.len()], json!({ "outcome": "ok" }), "no failure is left to the next message");
}

fn awkward_values_come_back_unchanged(language: Language) {
    let values = [
        json!({
            "+1": 9_007_199_254_740_993_i64, "-1": u64::MAX, "userId": "\u{feff}a", "user_id": "b", "type": "",
            "from": false, "self": 0.1, "gen": "g", "errno": -5, "größe": 9_007_199_254_740_991_i64, "名前": "🐇\u{0}",
            "str": "", "list": [i64::MIN, 0], "__proto__": "p", "constructor": "c", "tag": "err", "a\"b\\c": "q",
            "floats": [0.5, -1e300], "nullable": null, "holes": [1, null], "anything": null, "empty": {},
            "pair": ["a", 1], "counts": { "__proto__": 1, "b": 2 }, "open": { "id": "i", "more": true },
            "scalar": true, "shape": { "kind": "square", "side": 1.5 }, "lists": [true],
            "error": { "code": "c" }, "record": { "of": "a" }, "children": [{ "children": [], "type": "2xx" }],
        }),
        json!({ "nullable": "x", "anything": { "big": [9_007_199_254_740_993_i64] }, "scalar": 1, "type": "None" }),
        json!({ "scalar": ["a"], "shape": { "kind": "circle", "radius": 2.5 }, "lists": ["a"], "type": "1.0" }),
        json!({ "scalar": "", "anything": false, "list": [], "counts": {} }),
        json!({}),
    ];
    let lines =
        probe(language).pipe("invoke echo", values.each_ref().map(Value::to_string).join("\n")).succeeds().json();
    assert_eq!(lines.iter().map(|line| line["response"].clone()).collect::<Vec<_>>(), values);
}

fn a_payload_may_have_any_shape(language: Language) {
    let probe = probe(language);
    let line = act(&probe, "shapes");
    let payloads: Vec<_> = line["published"].as_array().unwrap().iter().map(|each| each["payload"].clone()).collect();
    assert_eq!(json!(payloads), json!(["a", ["a"], ["a", true], null, { "k": "v" }, 7, { "x": 0.5 }, "raw"]));
    assert_eq!(line["published"][0]["headers"], json!({ "s": "x", "i": 1, "f": 1.5, "b": true }));
    assert_eq!(probe.invoke("delete", "not JSON")["response"], "not JSON");
}

fn declared_errors_have_constructors(language: Language) {
    let lines = probe(language).pipe("invoke echo", "{\"tag\":\"WITH_DATA\"}\n{\"tag\":\"NAME\"}").json();
    assert_eq!(lines[0]["error"], json!({ "code": "WITH_DATA", "message": "Own text.", "data": { "why": "asked" } }));
    assert_eq!(lines[1]["error"], json!({ "code": "NAME", "message": "It has no data.", "data": {} }));
}

fn the_delivery_and_the_environment_are_readable(language: Language) {
    let arguments = "act -H tenant=acme -H count=3 --attempt 2 --routing-key a.b --message-id m-1";
    let line = probe(language).invoke(arguments, r#"{"name":"delivery"}"#);
    assert_eq!(reported(&line), &json!(["acme", 2, "act", "a.b", "m-1", true, 19, null, "hello"]));
}

fn log_lines_keep_their_level(language: Language) {
    let levels = |probe: SdkProject| -> Vec<_> {
        let stderr = probe.pipe("invoke act", json!({ "name": "log" })).succeeds().stderr;
        let lines = stderr.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines.filter(|line| line["target"] == "guest").map(|line| json!([line["level"], line["message"]])).collect()
    };
    assert_eq!(levels(probe(language)), [json!(["WARN", "seen 1"])]);
    let verbose = probe(language).with("RUST_LOG", "guest=debug");
    assert_eq!(levels(verbose), [json!(["DEBUG", "unseen"]), json!(["WARN", "seen 1"])]);
}

fn a_crash_says_what_and_where(language: Language) {
    let (outcome, place) = match language {
        Language::Rust => ("trap", "src/lib.rs:"),
        Language::Python => ("non-retryable", "File \"src/handlers.py\""),
        Language::TypeScript => ("non-retryable", "crash@"),
    };
    assert_fails(&act(&probe(language), "crash"), outcome, &["the probe broke", place]);
}

fn a_refusal_by_the_host_is_not_retried(language: Language) {
    assert_all_fail(
        language,
        &[
            ("denied", "non-retryable", r#"allow.publish = ["forbidden"]"#),
            ("invalid", "non-retryable", "cannot publish text: the payload breaks its schema"),
            ("missing-env", "non-retryable", "add `env.MISSING = "),
        ],
    );
}

fn random_values_differ_between_instances(language: Language) {
    let probe = probe(language);
    let values: Vec<_> = (0..2).flat_map(|_| reported(&act(&probe, "random")).as_array().unwrap().clone()).collect();
    assert_eq!(values.iter().collect::<HashSet<_>>().len(), values.len(), "{values:?}");
}

fn http_failures_are_told_apart(language: Language) {
    let server = Server::start(|request| match request.line.split_once('?').unwrap().0 {
        "GET /stall" => Answer::Stall,
        "GET /stall-in-body" => Answer::StallInBody,
        "GET /break-off" => Answer::BreakOff,
        "GET /hang-up" => Answer::HangUp,
        _ => Answer::Status(302, String::new()),
    });
    let elsewhere = Server::start(|_| Answer::Status(200, String::new()));
    let probe = probe(language).with("SERVER", &server.url);
    let get = |url: String| probe.invoke("act", json!({ "name": "get", "url": url + "?key=secret" }));

    for (path, outcome, reason) in [
        ("stall", "retryable", "timed out"),
        ("stall-in-body", "retryable", "timed out"),
        ("break-off", "retryable", &server.url),
        ("hang-up", "retryable", &server.url),
        ("moved", "non-retryable", "302"),
    ] {
        let line = get(format!("{}/{path}", server.url));
        assert_fails(&line, outcome, &[reason]);
        assert!(!line.to_string().contains("secret"), "{line}");
    }

    // The JavaScript engine does not say why a request failed.
    let outcome = if language == Language::TypeScript { "retryable" } else { "non-retryable" };
    assert_fails(&get(format!("{}/", elsewhere.url)), outcome, &["allow.http", &elsewhere.url]);
    assert!(elsewhere.requests().is_empty());
}

fn large_bodies_go_both_ways(language: Language) {
    let server = Server::start(|request| Answer::Status(200, "y".repeat(request.body.len() + 1)));
    let line =
        probe(language).with("SERVER", &server.url).invoke("act", json!({ "name": "upload", "url": server.url }));
    assert_eq!(reported(&line), &json!((3 << 20) + 1));
    assert_eq!(server.requests()[0].line, "PUT /");
}

fn calls_give_responses_and_typed_errors(language: Language) {
    let (probe, vhost) = (probe(language), Broker::shared().vhost());
    let _worker = probe.run(&vhost.url());
    let relay = |tag: &str| probe.pipe(&format!("call relay --url {}", vhost.url()), json!(tag));
    for (tag, answer) in [("plain", "plain"), ("WITH_DATA", "WITH_DATA asked"), ("NAME", "NAME")] {
        assert_mentions(&relay(tag).succeeds().stdout, &[&format!("{answer:?}")]);
    }
    relay("crash").fails_with(&["echo: its handler failed"]);
}

#[test]
fn async_requests_overlap() {
    for language in [Language::Python, Language::TypeScript] {
        // Neither request is answered until both have come.
        let both = Barrier::new(2);
        let server = Server::start(move |_| {
            both.wait();
            Answer::Status(200, "é".into())
        });
        let probe = probe(language).with("SERVER", &server.url);
        let line = probe.invoke("act", json!({ "name": "get-twice-at-once", "url": server.url }));
        assert_eq!(reported(&line), &json!(["é", "é"]));
    }
}

#[test]
fn no_python_failure_looks_like_success() {
    assert_all_fail(
        Language::Python,
        &[
            ("async-fails", "retryable", "later"),
            ("returns-error", "non-retryable", "raise it instead"),
            ("returns-false", "non-retryable", "a consumer returns None"),
            ("unawaited", "non-retryable", "was never awaited"),
            ("unawaited-task", "retryable", "later"),
            ("task-group", "retryable", "later"),
            ("nested-loop", "retryable", "later"),
            ("context-manager", "retryable", "inside"),
            ("exit", "non-retryable", "SystemExit"),
            ("wrong-type", "non-retryable", "Point.x must be float, not str"),
            ("too-large", "non-retryable", "between 0 and 4294967295"),
        ],
    );
}

#[test]
fn no_typescript_failure_looks_like_success() {
    assert_all_fail(
        Language::TypeScript,
        &[
            ("async-fails", "retryable", "later"),
            ("returns-error", "non-retryable", "throw it instead"),
            ("returns-false", "non-retryable", "a consumer returns nothing"),
            ("throws-text", "non-retryable", "just text"),
            ("never-settles", "trap", "crashed"),
            ("unawaited", "retryable", "later"),
            ("unawaited-each", "retryable", "later"),
            ("wrong-type", "non-retryable", "Point.x must be a number, not string"),
            ("too-large", "non-retryable", "between 0 and 4294967295"),
        ],
    );

    let server = Server::start(|_| Answer::Status(503, String::new()));
    let probe = probe(Language::TypeScript).with("SERVER", &server.url);
    assert_fails(&probe.invoke("act", json!({ "name": "unawaited-get", "url": server.url })), "retryable", &["503"]);
}

#[test]
fn python_imports_modules_while_it_handles_a_message() {
    assert_eq!(reported(&act(&probe(Language::Python), "late-import")), &json!(["1/2", 2001, 233, 1]));
}

#[test]
fn typescript_has_npm_packages_and_process_env() {
    let probe = probe(Language::TypeScript);
    assert_eq!(reported(&act(&probe, "package")), &json!(false));
    assert_eq!(reported(&act(&probe, "process-env")), &json!("hello"));
}

#[test]
fn awkward_python_bindings_pass_mypy() {
    probe(Language::Python).tool("mypy src .leveret/python/contract");
}

#[test]
fn rust_calls_are_answered_in_unit_tests() {
    assert_mentions(&probe(Language::Rust).tool(Language::Rust.unit_tests()), &["1 passed"]);
}
