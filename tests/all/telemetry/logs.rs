use super::{TRACE, traceparent};
use crate::support::{Message, Process, Project, Stage, Value, assert_mentions, job, json};

fn json_lines(stderr: &str) -> Vec<Value> {
    stderr.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

#[test]
fn the_host_logs_nothing_for_a_success_and_no_payload_for_a_failure() {
    let stage = Stage::probe("concurrency = 1");
    let worker = Process::spawn(stage.project.command("run").env("RUST_LOG", "guest=off"), "");
    worker.wait_until_ready(1);
    stage.send(job("good", "say s3cret"));
    stage.send(job("refused", "say s3cret\nrefuse no"));
    for body in [r#"{"id": "s3cret", "script": ["s3cret"]}"#, "s3cret"] {
        stage.send(Message::new(body));
    }
    stage.vhost.take_many("dead", 3);
    stage.finish(&worker);

    let stderr = worker.finish().stderr;
    assert!(!stderr.contains("s3cret") && !stderr.contains("good"), "{stderr}");
    let lines = json_lines(&stderr);
    let served = lines.iter().map(|line| line["message"].as_str().unwrap()).skip_while(|message| *message != "ready");
    let (dead, others): (Vec<_>, Vec<_>) = served.partition(|message| *message == "dead-lettered");
    assert_eq!((dead.len(), others), (3, vec!["ready", "draining", "stopped"]));
}

#[test]
fn each_line_about_a_message_carries_its_trace_id_and_no_other_line_does() {
    let stage = Stage::new();
    let worker = stage.run();
    stage.send(job("traced", "sleep 5; log careful; refuse no").with_headers(json!({ "traceparent": traceparent() })));
    stage.send(job("plain", "refuse no"));
    stage.vhost.take_many("dead", 2);
    stage.finish(&worker);
    let (traced, others): (Vec<_>, Vec<_>) = worker.logs().into_iter().partition(|line| line["message_id"] == "traced");
    assert_eq!(Vec::from_iter(traced.iter().map(|line| &line["trace_id"])), [TRACE; 3]);
    assert!(others.iter().all(|line| line.get("trace_id").is_none()), "{others:?}");
}

#[test]
fn the_error_that_ends_run_is_one_json_line_whatever_the_filter() {
    let project = Project::empty();
    project.write("leveret.toml", "contrat = 'contract.yaml'\n");
    let output = Process::spawn(project.command("run").env("RUST_LOG", "off"), "").finish();
    let lines = json_lines(&output.stderr);
    assert_eq!((output.code, lines.len(), &lines[0]["level"]), (Some(1), 1, &json!("ERROR")));
    assert_mentions(lines[0]["message"].as_str().unwrap(), &["leveret.toml:1:1", "contrat"]);
}
