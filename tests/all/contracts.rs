//! The commands that need only a contract: `check`, `asyncapi`, `diff` and `topology graph`.

use std::fs;
use std::process::Command;

use crate::support::{Project, Value, assert_mentions, checkout, json, succeed};

fn example() -> Project {
    let project = Project::empty();
    let text = fs::read(checkout().join("contracts/orders.yaml")).unwrap();
    project.write("old.yaml", &text).write("contract.yaml", &text);
    project
}

/// The errors that AsyncAPI's own parser finds in a document.
fn parser_errors(project: &Project, document: &str) -> Value {
    let script = "
        const { Parser } = require('@asyncapi/parser');
        new Parser().validate(require('fs').readFileSync(process.argv[1], 'utf8')).then((found) => {
            console.log(JSON.stringify(found.filter((it) => it.severity === 0).map((it) => [it.message, it.path])));
        });";
    let path = project.write("document", document).path("document");
    serde_json::from_str(&succeed(Command::new("node").args(["-e", script]).arg(path))).unwrap()
}

#[test]
fn check_reports_every_error_as_plain_text() {
    let project = example();
    let text = project
        .read("contract.yaml")
        .replace("ttl-backoff", "ttl-bakoff")
        .replace("event: orderPlaced", "event: placed");
    let line = text.lines().position(|line| line.contains("ttl-bakoff")).unwrap() + 1;
    let output = project.write("contract.yaml", text).leveret("check --contract contract.yaml");
    let output = output.fails_with(&[
        &format!("contract.yaml:{line}:"),
        "did you mean `ttl-backoff`?",
        "unknown publisher `placed`",
    ]);
    assert!(!output.stderr.contains('\u{1b}'));
}

#[test]
fn an_export_passes_the_asyncapi_parser_and_imports_unchanged() {
    let project = Project::empty();
    for (index, file) in ["contracts/orders.yaml", "host/contract/tests/fixtures/everything.yaml"].iter().enumerate() {
        let run = |command: &str| succeed(project.command(command).arg(checkout().join(file)));
        let document = run(["asyncapi export --contract", "asyncapi export --json --contract"][index]);
        assert_eq!(parser_errors(&project, &document), json!([]), "{file}");

        let imported = project.leveret("asyncapi import document").succeeds();
        assert_eq!(imported.stderr, "");
        project.write("imported.yaml", imported.stdout);
        assert_eq!(run("diff imported.yaml"), "no changes\n");
    }
    assert_ne!(parser_errors(&project, "asyncapi: 3.1.0\nchannels: []"), json!([]), "the parser can refuse");
}

#[test]
fn an_import_lists_its_assumptions_and_overwrites_nothing() {
    let project = Project::empty();
    project.write(
        "api.yaml",
        "asyncapi: 2.6.0\nchannels: { user/created: { publish: { message: { payload: { type: object } } } } }",
    );
    let output = project.leveret("asyncapi import api.yaml --out contract.yaml").succeeds();
    assert_mentions(&output.stderr, &["note: `onUserCreated` names no queue", "dead-letter exchange"]);
    project.leveret("check --contract contract.yaml").succeeds();

    project
        .write("contract.yaml", "name: edited")
        .leveret("asyncapi import api.yaml --out contract.yaml")
        .fails_with(&["exists"]);
    assert_eq!(project.read("contract.yaml"), "name: edited");
}

#[test]
fn diff_fails_only_when_a_change_is_not_safe() {
    let project = example();
    project.contract("messages: { order: { payload: { properties: { gift: { type: boolean } } } } }");
    assert_mentions(
        &project.leveret("diff old.yaml contract.yaml").succeeds().stdout,
        &["safe: message `order`", "gift"],
    );

    project.contract("queues: { orders-dlq: { type: classic } }");
    project.leveret("diff old.yaml contract.yaml").fails_with(&["breaking for existing queues: queue `orders-dlq`"]);
    let lines = project.leveret("diff old.yaml contract.yaml --json").fails_with(&[]).json();
    let verdicts: Vec<_> = lines.iter().map(|line| json!([line["verdict"], line["for"]])).collect();
    assert_eq!(verdicts, [json!(["breaking", "existing queues"]), json!(["safe", null])]);
}

#[test]
fn graph_draws_in_mermaid_or_dot() {
    let project = example();
    for (option, start) in [("", "flowchart LR"), ("--format dot", "digraph {")] {
        let picture = project.leveret(&format!("topology graph --contract contract.yaml {option}")).succeeds().stdout;
        assert!(picture.starts_with(start), "{picture}");
        assert_mentions(&picture, &["orderPlaced", "order-processing-wait-200ms", "dead letters", "getReceipt"]);
    }
}
