//! Schemas far past what a component can hold still give one that loads, with every value intact.

use serde_json::Map;

use super::*;

fn with_definitions(count: usize, definition: impl Fn(usize) -> Value) -> Value {
    let mut definitions: Map<_, _> = (0..count).map(|index| (format!("d{index}"), definition(index))).collect();
    definitions.insert(format!("d{count}"), json!({"type": "string"}));
    json!({"$ref": "#/$defs/d0", "$defs": definitions})
}

fn reference(index: usize) -> Value {
    json!({"$ref": format!("#/$defs/d{index}")})
}

#[track_caller]
fn assert_survives(schema: Value, value: Value, reason: &str) {
    let mut echo = Echo::new(&schema);
    assert_echoes(&mut echo, &[&value.to_string()]);
    assert_mentions(&format!("{:?}", echo.contract.types().fallbacks()), &[reason]);
}

fn nested(key: &str, depth: usize) -> Value {
    (0..depth).fold(json!({}), |inner, _| json!({key: inner}))
}

#[test]
fn shared_references_do_not_multiply() {
    let doubling = |at| json!({"properties": {"left": reference(at + 1), "right": reference(at + 1)}});
    assert_survives(with_definitions(60, doubling), nested("right", 50), "too large");
}

#[test]
fn a_long_chain_is_cut() {
    let link = |at| json!({"type": ["object", "null"], "properties": {"next": reference(at + 1)}});
    assert_survives(with_definitions(2000, link), nested("next", 120), "too deep");
}

#[test]
fn definitions_that_all_refer_to_each_other_do_not_multiply() {
    let all = |_| json!({"properties": (0..40).map(|at| (format!("p{at}"), reference(at))).collect::<Map<_, _>>()});
    assert_survives(with_definitions(40, all), json!({"p1": {"p2": {"p3": {}}}}), "no recursion");
}

#[test]
fn unions_that_apply_together_do_not_multiply() {
    let union = |at| json!({"anyOf": [{"properties": {format!("a{at}"): true}}, {"properties": {"b": true}}]});
    assert_survives(json!({"allOf": (0..40).map(union).collect::<Vec<_>>()}), json!({"a7": 1}), "combinations");
}

#[test]
fn a_record_or_enum_with_too_many_members_is_still_carried() {
    let names = || (0..10_001).map(|at| format!("n{at}"));
    let properties: Map<_, _> = names().map(|name| (name, json!(true))).collect();
    assert_survives(json!({"properties": properties}), json!({"n9": 1}), "too large");
    assert_eq!(seen(&mut Echo::new(&json!({"enum": names().collect::<Vec<_>>()})), r#""n9""#), "'n9'");
}

#[test]
fn a_small_text_cannot_become_a_huge_value_on_the_host() {
    let optional = serde_json::Map::from_iter(('a'..='t').map(|name| (name.into(), json!({ "type": "string" }))));
    let lowering = Echo::new(&json!({ "type": "object", "properties": optional })).plans().0.unwrap();
    let lower = |count| {
        let text = format!("[{}]", vec!["{}"; count].join(","));
        let room = leveret_sandbox::convert::Room::new(1 << 20);
        lowering.lower(leveret_contract::json::parse(text.as_bytes()).unwrap().root(), &room, &mut Val::Bool(false))
    };
    assert_eq!(lower(100), Ok(()));
    assert!(lower(1000).unwrap_err().to_string().contains("over 1 MiB"));
}
