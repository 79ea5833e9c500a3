//! Requests and replies: the worker against a plain AMQP caller, and `leveret call` against both kinds of server.

use crate::support::{Message, Output, Stage, assert_mentions, job, job_json, json};

const ERROR_CODE: &str = "x-amqp-contract-error-code";
const RETRIES: &str = "queues: { asks: { retry: { mode: ttl-backoff, maxRetries: 2, initialDelayMs: 10 } } }";

#[test]
fn a_response_goes_to_the_caller() {
    let stage = Stage::new();
    let worker = stage.run();
    stage.ask(job("a", "answer forty-two"));
    let reply = stage.vhost.take("replies");
    stage.finish(&worker);

    assert_eq!(reply.json(), json!({ "text": "forty-two" }));
    assert_eq!(reply.properties.correlation_id(), &Some("call-1".into()));
    assert_eq!(reply.properties.content_type(), &Some("application/json".into()));
    assert!(reply.header(ERROR_CODE).is_null());
}

#[test]
fn a_declared_error_is_the_only_thing_sent_and_is_never_retried() {
    let stage = Stage::new().contract(RETRIES);
    let worker = stage.run();
    for (script, code, body) in [
        ("not-found otter", "NOT_FOUND", json!({ "message": "Nothing by that name.", "data": { "name": "otter" } })),
        ("busy come back later", "BUSY", json!({ "message": "come back later", "data": {} })),
        ("busy", "BUSY", json!({ "message": "RPC failed with error \"BUSY\"", "data": {} })),
    ] {
        stage.ask(job("a", &format!("publish unsent; {script}")));
        let reply = stage.vhost.take("replies");
        assert_eq!((reply.header(ERROR_CODE), reply.json()), (json!(code), body));
        assert_eq!(reply.properties.correlation_id(), &Some("call-1".into()));
    }
    stage.finish(&worker);
    assert_eq!(worker.runs("a"), [1, 1, 1]);
}

#[test]
fn a_response_or_error_data_that_breaks_its_schema_is_never_sent() {
    let stage = Stage::new().contract(RETRIES);
    let worker = stage.run();
    for (id, script, field) in [("response", "publish unsent; answer", "text"), ("data", "not-found", "name")] {
        stage.ask(job(id, script));
        assert_mentions(&stage.dead_letter().last_error(), &[id, field]);
    }
    stage.finish(&worker);
    assert_eq!([worker.runs("response"), worker.runs("data")], [[1], [1]]);
}

#[test]
fn a_component_that_could_return_an_undeclared_code_does_not_load() {
    let stage = Stage::new().contract("rpcs: { ask: { errors: { BUSY: null } } }");
    stage.project.leveret("run").fails_with(&["ask", "busy"]);
}

#[test]
fn a_request_that_cannot_be_answered_is_dead_lettered_unhandled() {
    let stage = Stage::new();
    let worker = stage.run();
    for (request, missing) in [
        (job("a", "").with(|request| request.with_correlation_id("call-1".into())), "replyTo"),
        (job("a", "").with(|request| request.with_reply_to("replies".into())), "correlationId"),
    ] {
        stage.vhost.publish("", "asks", request);
        assert_mentions(&stage.dead_letter().last_error(), &[missing]);
    }
    stage.finish(&worker);
    assert_eq!(worker.runs("a"), [0; 0]);
}

#[test]
fn a_caller_that_did_not_ask_for_it_gets_no_failure_reply() {
    let stage = Stage::new();
    let worker = stage.run();
    for (request, kind) in
        [(job("a", "refuse no"), "non-retryable"), (job("b", "panic"), "trap"), (job("", ""), "invalid")]
    {
        stage.ask(request);
        assert_eq!(stage.dead_letter().header("x-failure-kind"), kind);
    }
    stage.finish(&worker);
}

#[test]
fn a_reply_to_a_caller_that_has_gone_holds_nothing_up() {
    let stage = Stage::new();
    let worker = stage.run();
    let request =
        job("a", "").with(|request| request.with_reply_to("gone".into()).with_correlation_id("call-1".into()));
    stage.vhost.publish("", "asks", request);
    worker.wait_for_done("a");
    stage.finish(&worker);
}

#[test]
fn call_prints_a_response_that_comes_after_retries() {
    let stage = Stage::new().contract(RETRIES);
    let worker = stage.run();
    let output = stage.project.pipe("call ask", job_json("a", "fail-until 3; answer at last")).succeeds();
    assert_eq!(output.json(), [json!({ "text": "at last" })]);
    stage.finish(&worker);
    assert_eq!(worker.runs("a"), [1, 2, 3]);
}

#[test]
fn call_reports_a_declared_error() {
    let stage = Stage::new();
    let _worker = stage.run();
    stage.project.pipe("call ask", job_json("a", "not-found otter")).fails_with(&[
        "NOT_FOUND",
        "Nothing by that name.",
        "otter",
    ]);
}

#[test]
fn call_hears_of_a_dead_letter_without_waiting_for_its_timeout() {
    let stage = Stage::new().contract(RETRIES);
    let worker = stage.run();
    for (script, reason) in
        [("refuse card declined", "card declined"), ("fail gateway down", "gateway down (attempt 3)")]
    {
        stage.project.pipe("call ask --timeout 1h", job_json("a", script)).fails_with(&[reason]);
        assert_eq!(stage.dead_letter().last_error(), reason);
    }
    stage.finish(&worker);
}

#[test]
fn call_times_out_when_nobody_serves() {
    Stage::new().project.pipe("call ask --timeout 200ms", job_json("a", "")).fails_with(&["no reply"]);
}

/// What `call` makes of a reply from a server that is not Leveret.
fn call_answered_with(reply: Message) -> Output {
    let stage = Stage::new();
    let caller = stage.project.spawn("call ask --timeout 1h", job_json("a", ""));
    let request = caller.wait_for("the request", || stage.vhost.try_take("asks"));
    assert_eq!(request.json(), job_json("a", ""));
    stage.vhost.reply(&request, reply);
    caller.finish()
}

#[test]
fn call_refuses_an_undeclared_code() {
    let reply = Message::new(r#"{"message": "?", "data": {}}"#).with_headers(json!({ ERROR_CODE: "SURPRISE" }));
    call_answered_with(reply).fails_with(&["SURPRISE", "declare"]);
}

#[test]
fn call_refuses_error_data_that_breaks_its_schema() {
    let reply =
        Message::new(r#"{"message": "?", "data": {"name": 7}}"#).with_headers(json!({ ERROR_CODE: "NOT_FOUND" }));
    call_answered_with(reply).fails_with(&["data", "/name"]);
}

#[test]
fn call_refuses_a_response_that_breaks_its_schema() {
    call_answered_with(Message::new(r#"{"text": 7}"#)).fails_with(&["response", "/text"]);
}
