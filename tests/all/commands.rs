//! `check`, `wit`, `invoke` and `publish`.

use crate::support::{Project, Stage, Value, assert_mentions, job_json, json};

fn puppet() -> Project {
    Project::of_guest("puppet")
}

fn lines(values: &[Value]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}

#[test]
fn wrong_usage_exits_with_2() {
    for arguments in ["", "frobnicate", "publish", "check --frobnicate"] {
        assert_eq!(Project::empty().leveret(arguments).code, Some(2), "leveret {arguments}");
    }
}

#[test]
fn check_passes_a_sound_project_and_warns_of_a_queue_without_retries() {
    assert_mentions(&puppet().leveret("check").succeeds().stderr, &["warning", "work", "retry"]);
}

#[test]
fn check_reports_every_contract_error_with_its_place_and_its_fix() {
    let project = Project::empty();
    project.write(
        "shop.yaml",
        "name: shop
messages: { order: { payload: true } }
exchanges: { orders: {} }
queues:
  inbox: {}
publishers:
  lost: { exchange: orders, routingKey: nowhere, message: order }
consumers:
  take: { queue: inbox, message: order }
  typo: { queue: inbux, message: order }
",
    );
    project.leveret("check --contract shop.yaml").fails_with(&[
        "shop.yaml:5",
        "onPoison",
        "shop.yaml:7",
        "externalConsumers",
        "shop.yaml:10",
        "inbux",
    ]);
}

#[test]
fn check_reports_config_errors() {
    Project::empty().leveret("check").fails_with(&["leveret.toml"]);
    puppet().config("components.puppet.timout = '1s'").leveret("check").fails_with(&[
        "leveret.toml:",
        "timout",
        "timeout",
    ]);
    puppet().config("components.puppet.allow.publish = ['sendNot']").leveret("check").fails_with(&["sendNote"]);
}

#[test]
fn check_refuses_a_component_that_does_not_fit_the_contract() {
    let retyped = "messages: { job: { payload: { properties: { script: { type: boolean } } } } }";
    puppet().contract(retyped).leveret("check").fails_with(&["work", "script", "bool", "string"]);
    puppet().write("puppet.wasm", "not a component").leveret("check").fails_with(&["puppet.wasm"]);
}

#[test]
fn a_variable_is_needed_only_by_the_commands_that_use_it() {
    let project = puppet();
    project.connect_to("${UNSET_BROKER_URL}");
    project.leveret("check").succeeds();
    project.pipe("invoke work", job_json("a", "")).succeeds();
    project.leveret("run").fails_with(&["UNSET_BROKER_URL"]);
}

#[test]
fn wit_writes_a_world_for_each_component() {
    let project = puppet();
    project.config("components.puppet.handles = ['work', 'other', 'stamped', 'raw']");
    project.config("components.oracle = { path = 'unbuilt.wasm', handles = ['ask'] }");
    project.leveret("wit --out generated").succeeds();

    let wit = project.read("generated/world.wit");
    let (puppet, oracle) = wit.split_once("world puppet").unwrap().1.split_once("world oracle").unwrap();
    assert!(puppet.contains("export work;") && !puppet.contains("export ask;"), "{wit}");
    assert!(oracle.contains("export ask;") && !oracle.contains("export work;"), "{wit}");
    assert_mentions(&project.read("generated/deps/leveret-host/host.wit"), &["package leveret:host"]);
}

#[test]
fn invoke_prints_an_outcome_for_each_line() {
    let project = puppet();
    project.config("components.puppet.timeout = '1s'");
    let cases = [
        ("answer hello", "ok"),
        ("fail gateway down", "retryable"),
        ("refuse card declined", "non-retryable"),
        ("not-found otter", "rpc-error"),
        ("panic out of stock", "trap"),
        ("spin", "timeout"),
        ("publish aside", "ok"),
    ];
    let input = lines(&cases.map(|(script, _)| job_json("a", script))) + "{\"id\": 7}\n";
    let output = project.pipe("invoke ask", input);
    assert_eq!(output.code, Some(1));

    let results = output.json();
    let outcomes: Vec<_> = results.iter().map(|result| result["outcome"].as_str().unwrap()).collect();
    assert_eq!(outcomes, [&cases.map(|(_, outcome)| outcome)[..], &["invalid"]].concat());
    assert_eq!(results[0]["response"], json!({ "text": "hello" }));
    assert_eq!(results[2]["error"], "card declined");
    assert_mentions(&results[3]["error"].to_string(), &["NOT_FOUND", "otter"]);
    assert_mentions(&results[4]["error"].to_string(), &["out of stock"]);
    assert_mentions(&results[6]["published"].to_string(), &["sendNote", r#"{"text":"aside"}"#]);
}

#[test]
fn invoke_reads_one_message_over_several_lines_as_editors_save_it() {
    let project = puppet();
    project.write("job.json", format!("\u{feff}{:#}\n", job_json("a", "say hello")).replace('\n', "\r\n"));
    let output = project.leveret("invoke work job.json").succeeds();
    assert_eq!(output.json().iter().map(|result| &result["outcome"]).collect::<Vec<_>>(), ["ok"]);
    assert_mentions(&output.stderr, &["hello"]);
}

#[test]
fn an_unknown_name_gets_a_suggestion() {
    let stage = Stage::new();
    for (arguments, meant) in [("invoke stampd", "stamped"), ("publish sendJb", "sendJob"), ("call assk", "`ask`")] {
        stage.project.pipe(arguments, job_json("a", "")).fails_with(&[meant]);
    }
}

#[test]
fn publish_declares_the_topology_and_sends_each_line_in_order() {
    let stage = Stage::new();
    let jobs = Vec::from_iter((0..50).map(|n| job_json(&n.to_string(), "")));
    stage.project.write("jobs.jsonl", lines(&jobs)).leveret("publish sendJob jobs.jsonl").succeeds();

    assert_eq!(stage.vhost.count("work"), 50);
    let sent = stage.vhost.take_many("work", 50);
    assert_eq!(sent.iter().map(|message| message.json()).collect::<Vec<_>>(), jobs);
    assert_eq!((sent[0].routing_key.as_str(), sent[0].properties.delivery_mode()), ("job.new", &Some(2)));
}

#[test]
fn publish_needs_only_a_contract_and_a_url() {
    let stage = Stage::new();
    std::fs::remove_file(stage.project.path("leveret.toml")).unwrap();
    let arguments = format!("publish sendNote --contract contract.yaml --url {}", stage.vhost.url());
    stage.project.pipe(&arguments, json!({ "text": "hello" })).succeeds();
    assert_eq!(stage.vhost.take("notes").json()["text"], "hello");
}

#[test]
fn publish_and_call_send_nothing_that_breaks_the_schema() {
    let stage = Stage::new();
    stage.run().stop();
    for arguments in ["publish sendJob", "call ask"] {
        stage.project.pipe(arguments, json!({ "id": "a" })).fails_with(&["script"]);
    }
    assert_eq!([stage.vhost.count("work"), stage.vhost.count("asks")], [0, 0]);
}
