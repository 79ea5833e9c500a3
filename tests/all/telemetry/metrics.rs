use std::fs::File;

use super::program;
use crate::support::{Message, Process, Project, Stage, Value, assert_mentions, checkout, job, json, succeed};

const WORK: &str = r#"component="puppet",handler="work",queue="work""#;
const PUPPET: &str = r#"{component="puppet"}"#;

/// Waits until one scrape holds all of these lines.
#[track_caller]
fn wait_for_samples(worker: &Process, samples: &[String]) {
    worker.wait_for(&format!("{samples:#?}"), || {
        let page = worker.get("/metrics").body;
        samples.iter().all(|sample| page.lines().any(|line| line == sample)).then_some(())
    });
}

fn monitoring(file: &str) -> String {
    std::fs::read_to_string(checkout().join("deploy/monitoring").join(file)).unwrap()
}

#[test]
fn outcomes_retries_dead_letters_and_times_are_counted() {
    let stage = Stage::new().contract("queues: { work: { retry: { mode: immediate-requeue, maxRetries: 1 } } }");
    let worker = stage.run();
    for script in ["", "sleep 3", "fail", "refuse", "panic"] {
        stage.send(job("a", script));
    }
    stage.send(job("", "an empty id breaks the schema"));
    let counts = [("ok", 2), ("retryable", 2), ("non-retryable", 1), ("trap", 1), ("invalid", 1), ("timeout", 0)];
    let runs = counts.map(|(outcome, count)| format!("leveret_messages_total{{{WORK},outcome={outcome:?}}} {count}"));
    let dead = ["retryable", "non-retryable", "trap", "invalid"]
        .map(|kind| format!("leveret_dead_letters_total{{{WORK},kind={kind:?}}} 1"));
    let others = [
        format!("leveret_retries_total{{{WORK}}} 1"),
        format!("leveret_handler_duration_seconds_count{{{WORK}}} 7"),
        format!("leveret_handler_duration_seconds_bucket{{{WORK},le=\"50\"}} 7"),
        format!("leveret_in_flight_messages{{{WORK}}} 0"),
        "leveret_ready 1".into(),
    ];
    wait_for_samples(&worker, &[&runs[..], &dead, &others].concat());
}

#[test]
fn gauges_follow_instances_versions_and_pauses() {
    let stage = Stage::new().config("components.puppet.timeout = '10m'");
    let worker = stage.run();
    let status = stage.project.leveret("status --json").succeeds().json().remove(0);
    let digest = &status["components"][0]["digest"];
    let info = format!(r#"leveret_component_info{{component="puppet",role="stable",digest={digest}}} 1"#);
    wait_for_samples(&worker, &[info, format!("leveret_instances{PUPPET} 1"), format!("leveret_paused{PUPPET} 0")]);

    stage.send(job("a", "panic"));
    stage.dead_letter();
    wait_for_samples(&worker, &[format!("leveret_instances{PUPPET} 0")]);

    stage.project.leveret("pause").succeeds();
    wait_for_samples(&worker, &[format!("leveret_paused{PUPPET} 1"), format!("leveret_breaker_open{PUPPET} 0")]);
    stage.project.leveret("resume").succeeds();

    (0..3).for_each(|_| stage.send(job("slow", "sleep 600000")));
    let busy = [format!("leveret_instances{PUPPET} 3"), format!("leveret_in_flight_messages{{{WORK}}} 3")];
    wait_for_samples(&worker, &busy);
}

#[test]
fn swaps_and_reconnects_are_counted() {
    let stage = Stage::new();
    let worker = stage.run();
    stage.project.write("junk.wasm", "junk").leveret("deploy puppet junk.wasm").fails_with(&["not a WebAssembly"]);
    stage.vhost.delete_queue("work");
    let swaps = |result: &str, count| format!(r#"leveret_swaps_total{{component="puppet",result={result:?}}} {count}"#);
    wait_for_samples(&worker, &[swaps("refused", 1), swaps("accepted", 0), "leveret_reconnects_total 1".into()]);
}

#[test]
fn an_open_breaker_and_a_late_reply_show() {
    let stage = Stage::probe("handles = ['work']\nallow.call = ['ask']").config("admin.listen = '127.0.0.1:0'");
    let worker = stage.run();
    stage.send(job("a", "call-within 5000 anything"));
    let request = stage.vhost.take("asks");
    let handled = r#"leveret_messages_total{component="probe",handler="work",queue="work",outcome="ok"} 1"#;
    wait_for_samples(&worker, &[handled.into()]);
    stage.vhost.reply(&request, Message::new(r#"{"text": "late"}"#));
    stage.vhost.publish_all("jobs", "job.new", (0..60).map(|_| job("a", "fail")));
    let open = r#"leveret_breaker_open{component="probe"} 1"#;
    wait_for_samples(&worker, &["leveret_late_replies_total 1".into(), open.into()]);
}

#[test]
fn promtool_accepts_the_page_whatever_a_queue_is_called() {
    const NAME: &str = r#"a"} 1 \é"#;
    let stage = Stage::new().contract(&format!("queues: {{ {NAME:?}: {{ type: classic }} }}"));
    let page = stage.run().get("/metrics").body;
    assert_mentions(&page, &[&format!("leveret_unmatched_messages_total{{queue={NAME:?}}} 0")]);
    let file = File::open(stage.project.write("page", page).path("page")).unwrap();
    succeed(program("promtool", "promtool").args(["check", "metrics"]).stdin(file));
}

#[test]
fn the_alert_rules_pass_their_tests() {
    let mut promtool = program("promtool", "promtool");
    succeed(promtool.args(["test", "rules", "alerts.test.yaml"]).current_dir(checkout().join("deploy/monitoring")));
}

#[test]
fn the_dashboards_queries_are_valid() {
    let dashboard: Value = serde_json::from_str(&monitoring("dashboard.json")).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let rules = Vec::from_iter(targets.enumerate().map(|(number, target)| {
        let query = target["expr"].as_str().unwrap().replace("$__rate_interval", "5m").replace("$__range", "1h");
        json!({ "record": format!("query:{number}"), "expr": query })
    }));
    let folder = Project::empty();
    folder.write("rules.yaml", json!({ "groups": [{ "name": "dashboard", "rules": rules }] }).to_string());
    let said = succeed(program("promtool", "promtool").args(["check", "rules"]).arg(folder.path("rules.yaml")));
    assert_mentions(&said, &[&format!("{} rules found", rules.len())]);
}

#[test]
fn the_dashboard_and_the_rules_use_only_real_metrics_and_the_manual_lists_them_all() {
    let page = Stage::new().run().get("/metrics").body;
    let exported = Vec::from_iter(page.lines().filter_map(|line| line.split(['{', ' ']).next()));
    for text in ["dashboard.json", "alerts.yaml"].map(monitoring) {
        let words = text.split(|character: char| !character.is_alphanumeric() && character != '_');
        let used = Vec::from_iter(words.filter(|word| word.starts_with("leveret_")));
        assert!(used.len() > 5, "{used:?}");
        used.iter().for_each(|name| assert!(exported.contains(name), "{name} is not exported"));
    }
    let families = page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    assert_mentions(&monitoring("../../docs/telemetry.md"), &Vec::from_iter(families));
}
