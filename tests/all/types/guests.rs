//! Awkward names and shapes through a real toolchain's bindings and the real binary.

use super::*;
use crate::support::{Project, checkout};

#[test]
fn awkward_values_come_back_from_a_rust_guest() {
    let lines = std::fs::read_to_string(checkout().join("tests/guests/echo/awkward.jsonl")).unwrap();
    let answers = Project::of_guest("echo").pipe("invoke echo", &lines).succeeds().json();
    let sent: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(answers.iter().map(|answer| answer["response"].clone()).collect::<Vec<_>>(), sent);
}

#[test]
fn a_valid_value_that_the_type_cannot_hold_is_invalid() {
    let output = Project::of_guest("echo").pipe("invoke echo --expect invalid", r#"{"+1": 9223372036854775808}"#);
    assert_mentions(&output.succeeds().json()[0].to_string(), &["/+1", "`s64`"]);
}

#[test]
fn an_old_component_serves_a_newer_contract_or_is_refused_by_name() {
    let project = Project::of_guest("echo");
    project.contract("messages: {awkward: {payload: {properties: {added: {type: string}}}, headers: {type: object}}}");
    let answers = project.pipe("invoke echo", r#"{"added": "unseen", "+1": 1}"#).succeeds().json();
    assert_eq!(answers[0]["response"], json!({"+1": 1}));

    project.contract("messages: {awkward: {payload: {properties: {'+1': {type: string}}}}}");
    project.leveret("check").fails_with(&["echo", "`+1`", "`option<string>`", "`option<s64>`"]);
}
