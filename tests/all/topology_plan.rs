//! `leveret topology plan` and `apply`.

use crate::support::{Output, Stage, Value, assert_mentions, json};

fn plan(stage: &Stage, options: &str) -> Output {
    let port = stage.vhost.node.management_port;
    stage.project.leveret(&format!("topology plan --management-url http://127.0.0.1:{port} {options}"))
}

/// `STATE KIND NAME` for everything that is not as the contract says.
fn changes(plan: &Output) -> Vec<String> {
    let items = plan.json().remove(0)["items"].take();
    let changed = items.as_array().unwrap().iter().filter(|item| item["state"] != "same");
    changed.map(|item| ["state", "kind", "name"].map(|field| item[field].as_str().unwrap()).join(" ")).collect()
}

#[test]
fn plan_creates_nothing_and_apply_creates_what_it_listed() {
    let stage = Stage::new().contract("queues: { work: { retry: { mode: ttl-backoff, maxRetries: 1 } } }");
    let stage = stage.config("broker.topology = 'verify'");
    let planned = changes(&plan(&stage, "--json").succeeds());
    assert_eq!(changes(&stage.project.leveret("topology plan --json").succeeds()), planned);
    assert_mentions(&planned.join("\n"), &["create queue work-wait-1000ms", "create binding jobs -> work (job.new)"]);
    assert_eq!(stage.vhost.api("GET", "queues", "", Value::Null), json!([]));

    let applied = stage.project.leveret("topology apply").succeeds().stdout;
    let created: Vec<_> =
        applied.lines().filter_map(|line| Some(format!("create {}", line.strip_prefix("created ")?))).collect();
    assert_eq!(created, planned);
    assert_eq!(changes(&plan(&stage, "--json").succeeds()), [""; 0]);
    assert!(!stage.project.leveret("topology apply").succeeds().stdout.contains("created"));
    stage.project.leveret("topology plan").succeeds();
    stage.run().stop();
}

#[test]
fn a_queue_whose_arguments_differ_gets_steps_that_work() {
    let stage = Stage::new();
    stage.project.leveret("topology apply").succeeds();
    let stage = stage.contract("queues: { work: { arguments: { x-message-ttl: 60000 } } }");
    let output =
        plan(&stage, "").fails_with(&["conflict queue work", "x-message-ttl: the broker has none, the contract 60000"]);
    stage.project.leveret("topology apply").fails_with(&["`work`", "topology plan"]);

    for (_, command) in output.stdout.lines().filter_map(|line| line.split_once("rabbitmqctl ")) {
        crate::support::Broker::shared().ctl(0, command);
    }
    assert_mentions(&stage.project.leveret("topology apply").succeeds().stdout, &["created queue work"]);
    assert_eq!(stage.vhost.arguments("work")["x-message-ttl"], 60000);
}

#[test]
fn each_sort_of_difference_has_its_state() {
    let stage = Stage::new().contract("queues: { work: { retry: { mode: ttl-backoff, maxRetries: 2 } } }");
    stage.project.leveret("topology apply").succeeds();
    let stage = stage.contract(
        "exchanges: { notes: { type: direct }, theirs: { external: true } }
queues: { work: { retry: { maxRetries: 1 } }, replies: { arguments: { x-owner: me } }, dead: { type: quorum } }
consumers: { other: { routingKey: other.newer } }",
    );
    let expected = [
        "conflict exchange notes",
        "missing exchange theirs",
        "differs queue replies",
        "conflict queue dead",
        "extra queue work-wait-2000ms",
        "create binding jobs -> others (other.newer)",
        "extra binding jobs -> others (other.new)",
    ];
    assert_eq!(changes(&plan(&stage, "--json").fails_with(&[])), expected);
}

#[test]
fn without_the_management_api_it_says_what_it_could_not_check_and_never_shows_the_password() {
    let stage = Stage::new();
    stage.project.leveret("topology apply").succeeds();
    let output = stage.project.leveret("topology plan").succeeds();
    assert_mentions(&output.stdout, &["unchecked", "needs the management API", "--management-url"]);

    let port = stage.vhost.node.management_port;
    for (login, cause) in [("guest:hunter2", "refused the login"), ("guest:1/hunter2", "percent-encoded")] {
        let output = stage.project.leveret(&format!("topology plan --management-url http://{login}@127.0.0.1:{port}"));
        let text = output.stdout + &output.stderr;
        assert!(text.contains(cause) && !text.contains("hunter2"), "{text}");
    }
}
