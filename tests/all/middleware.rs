//! Middleware, with `tests/guests/meddler` around the probe.

use std::path::PathBuf;

use crate::support::{
    Process, Project, Stage, Value, assert_mentions, checkout, job, job_json, json, rust_component, rust_guest,
};

/// An entry of `[[list]]` that runs the meddler. `rest` is more of its TOML.
pub fn meddler(list: &str, name: &str, rest: &str) -> String {
    format!("[[{list}]]\nname = {name:?}\npath = {:?}\n{rest}\n", rust_guest("meddler"))
}

fn tenant_check() -> PathBuf {
    rust_component(&checkout().join("examples/middleware/tenant-check"))
}

/// The probe inside two layers, `outer` and `inner`.
fn layered(outer: &str, inner: &str) -> Project {
    let project = Project::probe("allow.publish = ['sendNote']");
    project.config(&(meddler("middleware", "outer", outer) + &meddler("middleware", "inner", inner)));
    project
}

/// What `invoke` prints, and who said what on the way.
fn trace(project: &Project, handler: &str, payload: Value) -> (Value, Vec<String>) {
    let process = project.spawn(&format!("invoke {handler}"), payload);
    let outcome = process.finish().json().remove(0);
    let said = |line: Value| {
        let message = line["message"].as_str()?;
        let text = message.strip_prefix("> ").or(message.strip_prefix("= "))?;
        Some(format!("{} {text}", line["component"].as_str()?))
    };
    (outcome, process.logs().into_iter().filter_map(said).collect())
}

#[track_caller]
fn assert_fails(outcome: &Value, kind: &str, parts: &[&str]) {
    assert_eq!(outcome["outcome"], kind, "{outcome}");
    assert_mentions(outcome["error"].as_str().unwrap(), parts);
}

#[test]
fn the_first_is_outermost_and_a_components_own_come_last() {
    let project = layered("env.BEFORE = 'set trail o; set user ann'", "env.BEFORE = 'append trail i'");
    project.config(&meddler("components.probe.middleware", "own", "env.BEFORE = 'append trail w'"));
    let (_, said) = trace(&project, "work", job_json("a", "context trail\ncontext user\ncontext other"));
    let expected = r#"outer before|inner before|own before|probe Some("oiw")|probe Some("ann")|probe None|own after Handled(None)|inner after Handled(None)|outer after Handled(None)"#;
    assert_eq!(said.join("|"), expected);
}

#[test]
fn a_components_middleware_is_its_alone_and_context_lasts_one_message() {
    let project = Project::probe("handles = ['work']");
    project.config("components.second = { path = 'probe.wasm', handles = ['ask'] }");
    project.config(&meddler("components.probe.middleware", "own", "env.BEFORE = 'append trail w'"));
    assert_eq!(project.results_of("context trail"), ["None"]);

    let process = project.spawn("invoke work", format!("{}\n", job_json("a", "context trail")).repeat(2));
    process.finish().succeeds();
    assert_eq!(process.messages("= "), [r#"Some("w")"#; 2]);
}

#[test]
fn an_invalid_message_never_reaches_it() {
    let (outcome, said) = trace(&layered("", ""), "work", json!({ "id": "" }));
    assert_eq!((outcome["outcome"].as_str(), said), (Some("invalid"), vec![]));
}

#[test]
fn a_replaced_payload_is_what_later_layers_and_the_handler_get() {
    let replacement = job_json("b", "say replaced");
    let project = layered(&format!("env.BEFORE = 'replace {replacement}'"), "env.BEFORE = 'look'");
    let (outcome, said) = trace(&project, "ask", job_json("a", "say original"));
    assert_eq!(outcome["response"]["text"], "replaced");
    assert_eq!(said[2], format!("inner ask true {replacement}"));
}

#[test]
fn a_replacement_that_breaks_the_schema_goes_no_further() {
    let project = layered(&format!("env.BEFORE = 'replace {}'", job_json("", "say x")), "");
    let (outcome, said) = trace(&project, "work", job_json("a", "say original"));
    assert_fails(&outcome, "invalid", &["middleware `outer`", "replacement", "breaks its schema"]);
    assert!(matches!(&said[..], [_, after] if after.starts_with("outer after Invalid")), "{said:?}");
}

#[test]
fn it_can_answer_in_the_handlers_place() {
    let answer = |step: &str, handler| {
        let (outcome, said) = trace(&layered("", &format!("env.BEFORE = '{step}'")), handler, job_json("a", "say ran"));
        assert!(matches!(&said[..], [_, _, after] if after.starts_with("outer after")), "{said:?}");
        outcome
    };
    assert_eq!(answer("answer", "work"), json!({ "outcome": "ok" }));
    assert_eq!(answer(r#"answer {"text":"cached"}"#, "ask")["response"], json!({ "text": "cached" }));
    let declared = json!({ "code": "NOT_FOUND", "message": "Nothing by that name.", "data": { "name": "x" } });
    assert_eq!(answer(r#"error NOT_FOUND {"name":"x"}"#, "ask")["error"], declared);
    assert_fails(&answer("fail later", "work"), "retryable", &["middleware `inner`: later"]);
    assert_fails(&answer("refuse never", "ask"), "non-retryable", &["middleware `inner`: never"]);

    for (step, handler, cause) in [
        ("answer", "ask", "needs a response"),
        (r#"answer {"text":""}"#, "ask", "breaks its schema"),
        ("error UNHEARD_OF", "ask", "declares no error"),
        ("error NOT_FOUND {}", "ask", "breaks its schema"),
        ("error BUSY", "work", "nobody to answer"),
    ] {
        assert_fails(&answer(step, handler), "invalid", &["middleware `inner`", cause]);
    }
}

#[test]
fn it_sees_every_outcome() {
    let project = layered("", "");
    project.config("components.probe.timeout = '2s'");
    for (script, seen) in [
        ("say fine", r#"{"text":"fine"}"#),
        ("busy", r#"RpcError(DeclaredError { code: "BUSY""#),
        ("fail later", r#"Retryable("later")"#),
        ("refuse never", r#"NonRetryable("never")"#),
        ("say", "Invalid("),
        ("panic", "Trap("),
        ("sleep 60000", "Timeout("),
    ] {
        let (_, said) = trace(&project, "ask", job_json("a", script));
        assert_mentions(said.last().unwrap(), &[&format!("outer after {seen}")]);
    }
}

#[test]
fn publishes_are_sent_only_if_the_handler_and_every_layer_succeeded() {
    let after = |outer: &str, inner: &str, script: &str| {
        layered(&format!("env.AFTER = '{outer}'"), &format!("env.AFTER = '{inner}'")).outcome_of(script)
    };
    let (replace, replaced) = (r#"answer {"text":"new"}"#, json!({ "outcome": "ok", "response": { "text": "new" } }));
    let kept = after(replace, "look", "publish x");
    assert_eq!((&kept["response"], kept["published"].as_array().unwrap().len()), (&replaced["response"], 1));
    assert_eq!(after(replace, "look", "publish x\nfail later"), replaced);
    assert_eq!(after(replace, "refuse no", "publish x"), replaced);
    assert_fails(&after("look", "refuse no", "publish x"), "non-retryable", &["middleware `inner`: no"]);
}

#[test]
fn each_has_its_own_limits_and_its_failure_names_it() {
    for (config, kind, cause) in [
        ("env.BEFORE = 'panic oops'", "trap", "oops"),
        ("env.AFTER = 'panic oops'", "trap", "oops"),
        ("env.BEFORE = 'spin'\ntimeout = '1s'", "timeout", "1s"),
        ("env.BEFORE = 'allocate 16'\nmemory = '8MiB'", "trap", "8 MiB"),
    ] {
        assert_fails(&layered("", config).outcome_of("say fine"), kind, &["middleware `inner`", cause]);
    }
    assert_eq!(layered("timeout = '2s'", "").results_of("sleep 2100"), ["slept"]);
}

#[test]
fn each_has_its_own_grants() {
    let project = layered(
        "env.BEFORE = 'write out/outer'\nallow.files = [{ path = 'out', writable = true }]",
        "env.BEFORE = 'write out/inner'\nallow.files = ['out']",
    );
    project.write("out/keep", "");
    let output = project.pipe("invoke ask", job_json("a", "env\nread out/outer")).succeeds();
    assert_mentions(&output.stdout, &["[]\\nerror: "]);
    assert_mentions(&output.stderr, &["to the middleware `inner`"]);
    assert_eq!((project.read("out/outer").as_str(), project.path("out/inner").exists()), ("meddled", false));
}

#[test]
fn check_and_precompile_cover_it() {
    let project = layered("env.KEY = '${LEVERET_TEST_UNSET}'", "");
    assert_mentions(&project.leveret("check").succeeds().stdout, &["3 components"]);
    assert_mentions(&project.leveret("precompile").succeeds().stdout, &["outer sha256:", "inner sha256:"]);
    project.pipe("invoke ask", "{}").fails_with(&["LEVERET_TEST_UNSET"]);

    project.config("middleware = [{ path = 'probe.wasm' }]");
    project.leveret("check").fails_with(&["`probe`", "it is not middleware", "leveret wit --middleware"]);
    project.config("middleware = [{ path = 'absent.wasm' }]");
    project.leveret("check --strict").fails_with(&["absent.wasm does not exist"]);
    project.config("middleware = [{ allow.publish = ['sendNote'] }]");
    project.leveret("check").fails_with(&["`middleware.path` is missing", "unknown key `middleware.allow.publish`"]);
}

#[test]
fn its_wit_needs_no_project() {
    let project = Project::empty();
    project.leveret("wit --middleware").succeeds();
    assert_eq!(project.read("wit/host.wit"), std::fs::read_to_string(checkout().join("wit/host.wit")).unwrap());
}

#[test]
fn the_tenant_check_serves_any_contract() {
    let entry = format!("[[middleware]]\npath = {:?}\nenv.TENANTS = 'acme, globex'", tenant_check());
    let stage = Stage::probe("").config(&entry);
    let worker: Process = stage.run();
    for (id, headers) in
        [("a", json!({ "x-tenant": "globex" })), ("b", json!({ "x-tenant": "initech" })), ("c", json!({}))]
    {
        stage.send(job(id, "context tenant").with_headers(headers));
    }
    let reasons = [stage.dead_letter().last_error(), stage.dead_letter().last_error()].concat();
    assert_mentions(&reasons, &["middleware `tenant-check`: the tenant \"initech\"", "no text in its x-tenant header"]);
    worker.wait_for_log("globex");
    stage.finish(&worker);
    assert_eq!(worker.messages("= "), [r#"Some("globex")"#]);

    let bytes = Project::of_guest("puppet");
    bytes.config(&entry).pipe("invoke raw --header x-tenant=acme", "not JSON").succeeds();
    bytes.pipe("invoke raw --expect non-retryable", "not JSON").succeeds();
}
