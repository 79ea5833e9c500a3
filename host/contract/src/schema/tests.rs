use super::*;
use serde_json::json;

fn compile_among(files: &[(&str, &str)], document: Value) -> Result<Schema, SchemaError> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    Schema::compile(document, &folder.path().join("contract.yaml"), Formats::Assert)
}

pub(super) fn compile(document: Value) -> Schema {
    Schema::compile(document, Path::new("contract.yaml"), Formats::Assert).unwrap()
}

fn verdict(schema: &Schema, value: Value) -> String {
    let text = value.to_string();
    let checked = schema.validate(json::parse(text.as_bytes()).unwrap().root());
    checked.map_or_else(|violation| violation.to_string(), |()| "valid".to_owned())
}

#[test]
fn a_violation_names_the_place_and_rule_but_no_value() {
    let card = json!({"type": "object", "properties": {"kind": {"const": "card"}, "pin": {"maxLength": 4}}});
    let cash = json!({"type": "object", "properties": {"kind": {"const": "cash"}}});
    let schema = compile(json!({
        "properties": {"mail": {"format": "email"}, "pay": {"oneOf": [card, cash, {"type": "null"}]}},
        "additionalProperties": false,
    }));
    assert_eq!(verdict(&schema, json!({"mail": "secret"})), r#"at /mail: the value is not a "email""#);
    assert_eq!(
        verdict(&schema, json!({"pay": {"kind": "card", "pin": "secret"}})),
        "at /pay/pin: the value is longer than 4 characters"
    );
    assert_eq!(
        verdict(&schema, json!({"pay": "secret"})),
        "at /pay: the value does not match exactly one of the schemas under `oneOf`"
    );
    let long = verdict(&schema, json!({"line\nbreak".repeat(1000): 1}));
    assert!(long.len() < 300 && !long.contains('\n'), "{long}");
}

#[test]
fn explaining_a_recursive_union_does_not_multiply() {
    let branch = |least: u8| json!({"type": "array", "minItems": least, "items": {"$ref": "#"}});
    let schema = compile(json!({"anyOf": [branch(0), branch(1)]}));
    let deep = (0..100).fold(json!(1), |inner, _| json!([inner]));
    assert_eq!(verdict(&schema, deep), "at the top level: the value matches none of the schemas under `anyOf`");
}

#[test]
fn formats_can_be_mere_annotations() {
    let schema = Schema::compile(json!({"format": "email"}), Path::new("c.yaml"), Formats::Annotate).unwrap();
    assert_eq!(verdict(&schema, json!("nobody")), "valid");
}

#[test]
fn older_drafts_keep_their_meaning() {
    let schema = compile(json!({
        "$schema": "http://json-schema.org/draft-04/schema#",
        "definitions": {"any": {"id": "#any"}},
        "properties": {
            "above": {"minimum": 1, "exclusiveMinimum": true},
            "pair": {"items": [{"type": "string"}], "additionalItems": false},
            "beside": {"$ref": "#any", "type": "string"},
            "later": {"const": 1},
        },
        "dependencies": {"card": ["pin"]},
    }));
    assert_eq!(verdict(&schema, json!({"above": 2, "pair": ["a"], "beside": 1, "later": 2})), "valid");
    for invalid in [json!({"above": 1}), json!({"pair": [1]}), json!({"pair": ["a", 1]}), json!({"card": 1})] {
        assert_ne!(verdict(&schema, invalid), "valid");
    }
}

#[test]
fn a_recursive_reference_leads_to_the_outermost_anchor() {
    let draft = r#""$schema": "https://json-schema.org/draft/2019-09/schema", "$recursiveAnchor": true"#;
    let tree = format!(r##"{{{draft}, "properties": {{"next": {{"$recursiveRef": "#"}}}}}}"##);
    let strict = format!(r#"{{{draft}, "$ref": "tree.json", "required": ["id"]}}"#);
    let schema = compile_among(&[("tree.json", &tree), ("strict.json", &strict)], json!({"$ref": "strict.json"}));
    assert_eq!(verdict(&schema.unwrap(), json!({"id": 1, "next": {}})), r#"at /next: "id" is a required property"#);
}

#[test]
fn files_are_found_beside_each_other_whatever_their_ids() {
    let files = [
        ("my schemas/a.json", "\u{feff}{\"$id\": \"common/a.json\", \"items\": {\"$ref\": \"b.json\"}}"),
        ("my schemas/b.json", r#"{"$id": "https://example.com/b", "$ref": "https://example.com/c.yaml#/land"}"#),
        ("my schemas/c.yaml", "land:\r\n  enum: [NO, SE]\r\n"),
    ];
    let schema = compile_among(&files, json!({"$ref": "my schemas/a.json"})).unwrap();
    for schema in [&compile(schema.standalone()), &schema] {
        assert_eq!(verdict(schema, json!(["NO"])), "valid");
        assert!(verdict(schema, json!(["DK"])).starts_with("at /0: "));
    }
}

#[test]
fn a_fault_is_traced_to_where_it_was_written() {
    let files = [("bad.json", r#"{"properties": {"a": {"pattern": "("}}}"#), ("loop.json", r#"{"$ref": "loop.json"}"#)];
    for (document, pointer, message) in [
        (json!({"items": {"type": "text"}}), "/items/type", "\"text\" is not allowed here"),
        (json!({"items": {"pattern": "("}}), "/items/pattern", "regex"),
        (json!({"items": {"$ref": "bad.json"}}), "/items/$ref", "(in bad.json#/properties/a/pattern)"),
        (json!({"$ref": "gone.json"}), "/$ref", "cannot read gone.json"),
        (json!({"$ref": "#/$defs/gone"}), "/$ref", "there is no `#/$defs/gone` in this schema"),
        (json!({"$ref": "https://example.com/a.json"}), "/$ref", "never fetched"),
        (json!({"$ref": "loop.json"}), "/$ref", "`$ref` loop"),
        (json!({"anyOf": [{"$ref": "#"}]}), "", "`$ref` loop"),
        (json!({"$schema": "https://example.com/mine"}), "/$schema", "no known draft"),
    ] {
        let error = compile_among(&files, document).unwrap_err();
        assert!(error.pointer == pointer && error.message.contains(message), "{error:?}");
    }
}

#[test]
fn a_catastrophic_pattern_ends() {
    for pattern in ["^(a+)+$", "^(a|aa)+(?=b)\\1$"] {
        let schema = compile(json!({"pattern": pattern}));
        assert_ne!(verdict(&schema, json!("a".repeat(100) + "!")), "valid");
    }
}

#[test]
fn top_level_names_are_found_through_references() {
    let schema = compile(json!({
        "allOf": [{"$ref": "#/$defs/traced"}],
        "required": ["tenant"],
        "$defs": {"traced": {"properties": {"traceparent": {"properties": {"inner": {}}}}}},
    }));
    assert!(schema.names_property("traceparent") && schema.names_property("tenant"));
    assert!(!schema.names_property("inner"));
}
