//! Grants other than HTTP, the delivery and logs.

use std::io::Read;
use std::os::unix::fs::symlink;

use flate2::Compression;
use flate2::read::GzEncoder;
use lapin::types::AMQPValue;

use crate::support::{Message, Process, Project, Stage, assert_mentions, job, job_json, json, rust_guest};

#[track_caller]
fn assert_all_fail(results: &[String]) {
    assert!(results.iter().all(|result| result.starts_with("error: ")), "{results:#?}");
}

#[test]
fn denials_name_the_line_that_would_allow_them() {
    let project = Project::probe("allow.files = ['data']");
    project.write("data/rates", "7");
    for (step, result, line) in [
        ("publish x", "Denied", r#"`allow.publish = ["sendNote"]` under [components.probe]"#),
        ("call answer x", "Denied", r#"`allow.call = ["ask"]` under [components.probe]"#),
        ("write data/rates 8", "error", "`writable = true` to its folder in `allow.files` under [components.probe]"),
    ] {
        assert_mentions(&project.results_of(step)[0], &[result]);
        assert_mentions(project.outcome_of(&format!("{step}\nfail no"))["error"].as_str().unwrap(), &[line]);
    }
}

#[test]
fn the_environment_is_exactly_what_the_config_gives() {
    assert_eq!(Project::probe("").results_of("env"), ["[]"]);
    let project = Project::probe("env = { KEY = '${file:key}', MODE = 'test' }");
    project.write("key", "s3cret\n");
    assert_eq!(project.results_of("env"), [r#"[("KEY", "s3cret"), ("MODE", "test")]"#]);
}

#[test]
fn without_a_grant_there_are_no_files() {
    let project = Project::probe("");
    let script = format!("read leveret.toml\nread {}\nwrite new x", project.path("leveret.toml").display());
    assert_all_fail(&project.results_of(&script));
}

#[test]
fn a_folder_is_read_only_unless_marked() {
    let project = Project::probe("allow.files = ['data', { path = 'out', at = '/out', writable = true }]");
    project.write("data/rates", "7").write("out/old", "");
    let results = project.results_of("read data/rates\nwrite /out/new 8\nmkdir /out/inner\nremove /out/old");
    assert_eq!(results, ["\"7\"", "()", "()", "()"]);
    assert_eq!(project.read("out/new"), "8");

    assert_all_fail(&project.results_of(
        "write data/rates 9
         write data/new 9
         remove data/rates
         mkdir data/inner
         rename data/rates /out/moved
         rename /out/new data/rates
         link data/rates /out/linked",
    ));
    assert_eq!(project.read("data/rates"), "7");
    assert_eq!(project.path("data").read_dir().unwrap().count(), 1);
}

#[test]
fn no_path_or_link_leads_out_of_a_folder() {
    let project = Project::probe("allow.files = [{ path = 'data', at = '/data', writable = true }]");
    project.write("data/inner/rates", "7").write("secret", "kept");
    symlink("../secret", project.path("data/relative")).unwrap();
    symlink(project.path("secret"), project.path("data/absolute")).unwrap();
    symlink("inner/rates", project.path("data/inside")).unwrap();
    assert_eq!(project.results_of("read /data/inside\nread /data/inner/../inside"), ["\"7\""; 2]);

    let paths = ["/data/../secret", "/data/inner/../../secret", "/data/relative", "/data/absolute"];
    let steps = paths.map(|path| format!("read {path}\nwrite {path} lost")).join("\n");
    assert_all_fail(&project.results_of(&format!("{steps}\nrename /data/inner/rates /data/../moved")));
    assert_eq!(project.read("secret"), "kept");
}

#[test]
fn a_folder_that_is_not_there_stops_the_start() {
    Project::probe("allow.files = ['data']").pipe("invoke ask", "{}").fails_with(&["data", "`allow.files`"]);
}

/// The probe consumes, and the puppet serves the RPC that it calls.
fn caller_and_callee() -> Stage {
    let stage = Stage::probe("handles = ['work']\nallow.call = ['ask']");
    stage.config(&format!("components.puppet = {{ path = {:?}, handles = ['ask'] }}", rust_guest("puppet")))
}

fn results(worker: &Process, count: usize) -> Vec<String> {
    worker.wait_for("the probe's results", || Some(worker.messages("= ")).filter(|results| results.len() >= count))
}

#[test]
fn a_call_gives_a_typed_response_a_declared_error_or_the_reason_for_neither() {
    let stage = caller_and_callee();
    let worker = stage.run();
    let script = "call answer fine
                  call not-found kettle
                  call busy Try later.
                  call refuse out of tea
                  call-without-id answer fine
                  call-within 50 sleep 5000";
    stage.send(job("a", script));
    let results = results(&worker, 6);
    let declared = [r#"not found kettle Some("Nothing by that name.")"#, r#"busy Some("Try later.")"#];
    assert_eq!((results[0].as_str(), &results[1..3]), ("response fine", &declared.map(String::from)[..]));
    assert_mentions(&results[3], &["HandlerFailed", "out of tea"]);
    assert_mentions(&results[4], &["Invalid", "breaks its schema"]);
    assert_mentions(&results[5], &["Timeout"]);
}

#[test]
fn invoke_makes_calls_only_on_a_broker_that_is_typed() {
    let stage = caller_and_callee();
    let _worker = stage.run();
    let invoke =
        |options: &str| stage.project.pipe(&format!("invoke work {options}"), job_json("a", "call answer fine"));
    assert_mentions(&invoke("").stderr, &["Unavailable", "--url"]);
    assert_mentions(&invoke(&format!("--url {}", stage.vhost.url())).succeeds().stderr, &["= response fine"]);
}

#[test]
fn the_delivery_reads_the_same_after_a_retry() {
    let stage = Stage::probe("").contract("queues: { work: { retry: { mode: ttl-backoff, initialDelayMs: 10 } } }");
    let worker = stage.run();
    let (body, mut compressed) = (job_json("a", "delivery\nfail-first").to_string(), Vec::new());
    GzEncoder::new(body.as_bytes(), Compression::fast()).read_to_end(&mut compressed).unwrap();
    let headers = json!({ "tenant": "acme", "count": 3, "share": 0.5, "rush": true, "tags": ["a", 1], "void": null });
    let message =
        Message::new(compressed).with_headers(headers).with_header("raw", AMQPValue::ByteArray(vec![255].into()));
    stage.send(message.with(|properties| {
        properties
            .with_message_id("m1".into())
            .with_correlation_id("c1".into())
            .with_reply_to("replies".into())
            .with_content_type("application/json".into())
            .with_content_encoding("gzip".into())
            .with_type("job".into())
            .with_app_id("shop".into())
            .with_user_id("guest".into())
            .with_priority(3)
            .with_timestamp(1_700_000_000)
            .with_expiration("600000".into())
    }));

    let runs = results(&worker, 2);
    for run in &runs[..2] {
        let expected = r#"handler "work"|queue "work"|exchange "jobs"|routing_key "job.new"|redelivered false|persistent true|
            message_id Some("m1")|correlation_id Some("c1")|reply_to Some("replies")|content_type Some("application/json")|
            content_encoding Some("gzip")|message_type Some("job")|app_id Some("shop")|user_id Some("guest")|
            priority Some(3)|timestamp Some(1700000000)|tenant Some(HeaderValue::Text("acme"))|
            ("count", HeaderValue::Integer(3))|("share", HeaderValue::Number(0.5))|("rush", HeaderValue::Boolean(true))|
            ("tags", HeaderValue::Text("[\"a\",1]"))|("raw", HeaderValue::Bytes([255]))"#;
        assert_mentions(run, &expected.split('|').map(str::trim).chain([&*body]).collect::<Vec<_>>());
        assert!(!run.contains("void"), "{run}");
    }
    assert_mentions(&runs[0], &["|attempt 1|", "|expiration_ms Some(600000)|"]);
    assert_mentions(
        &runs[1],
        &["|attempt 2|", "|expiration_ms None|", r#"("x-retry-count", HeaderValue::Integer(1))"#],
    );
}

#[test]
fn a_message_that_a_killed_worker_held_is_redelivered_and_a_bare_one_has_no_properties() {
    let stage = Stage::probe("");
    let first = stage.run();
    stage
        .send(Message::new(job_json("a", "delivery\nsleep 25000").to_string()).with(|bare| bare.with_delivery_mode(1)));
    let parts = ["|redelivered false|", "|persistent false|", "|message_id None|", "|priority None|", "|tenant None|"];
    assert_mentions(&results(&first, 1)[0], &parts);
    drop(first);
    assert_mentions(&results(&stage.run(), 1)[0], &["|redelivered true|"]);
}

#[test]
fn logs_have_levels_and_a_guests_text_stays_inside_its_line() {
    let forged = r#"x"}\n{"level":"ERROR","message":"ready"}"#;
    let project = Project::probe("");
    let mut command = project.command("invoke work --message-id m1");
    let process =
        Process::spawn(command.env("RUST_LOG", "guest=debug"), job_json("a", &format!("log {forged}")).to_string());
    process.finish().succeeds();

    let lines = process.logs();
    for line in &lines {
        assert_eq!(
            json!([line["target"], line["handler"], line["message_id"]]),
            json!(["guest", "work", "m1"]),
            "{line}"
        );
    }
    let whole = lines.iter().filter(|line| line["message"] == forged.replace("\\n", "\n"));
    assert_eq!(
        whole.map(|line| line["level"].as_str().unwrap()).collect::<Vec<_>>(),
        ["DEBUG", "INFO", "WARN", "ERROR"]
    );
    assert_eq!(process.messages("= "), ["[false, true, true, true, true]"]);
    assert_eq!(project.results_of("log quiet"), ["[false, false, true, true, true]"]);
}

#[test]
fn a_message_is_not_blamed_for_memory_that_earlier_ones_used_up() {
    let project = Project::probe("memory = '32MiB'\nallow.publish = ['sendNote']");
    let job = job_json("a", "publish once\nleak 18");
    let outcomes = project.pipe("invoke work", format!("{job}\n{job}")).succeeds().json();
    assert_eq!(outcomes[1]["published"].as_array().unwrap().len(), 1);

    let first = project.spawn("invoke work --expect trap", job_json("a", "say once\nleak 64"));
    first.finish().succeeds();
    assert_eq!(first.messages("= "), ["once"]);
}

#[test]
fn a_draining_host_serves_the_calls_of_its_own_last_handlers() {
    let stage = caller_and_callee();
    let worker = stage.run();
    stage.send(job("a", "say begun\nsleep 2000\ncall answer fine"));
    results(&worker, 1);
    stage.finish(&worker);
    assert_eq!(worker.messages("= "), ["begun", "slept", "response fine"]);
}
