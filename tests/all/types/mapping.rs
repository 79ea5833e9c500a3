//! Each row of the mapping table, in both directions.

use super::*;

#[test]
fn each_schema_has_its_type() {
    let pair = json!([{"type": "string"}, {"type": "number"}]);
    for (schema, wit, values) in [
        (json!({"type": "boolean"}), "bool", &["true"][..]),
        (json!({"type": "string"}), "string", &[r#""a\"\n\u0000é😀""#]),
        (json!({"type": "number"}), "f64", &["3", "0.1", "-0.0", "1e+300", "9007199254740992"]),
        (json!({"type": "integer"}), "s64", &["9007199254740993", "-9223372036854775808"]),
        (json!({"type": "integer", "minimum": 0}), "s64", &["0"]),
        (json!({"type": "integer", "minimum": 0, "exclusiveMaximum": 4294967296_u64}), "u32", &["4294967295"]),
        (json!({"type": "integer", "minimum": -1.5, "maximum": 5}), "s32", &["-1"]),
        (json!({"type": "integer", "minimum": 0, "maximum": 4294967296_u64}), "s64", &["4294967296"]),
        (json!({"type": "integer", "minimum": 0, "maximum": u64::MAX}), "u64", &["18446744073709551615"]),
        (json!({"enum": [1, 2]}), "u32", &["2"]),
        (json!({"type": ["integer", "number"]}), "f64", &["1.5"]),
        (json!({"type": ["string", "null"]}), "option<string>", &["null", r#""""#]),
        (json!({"anyOf": [{"type": "string", "format": "date"}, {"const": "now"}]}), "string", &[r#""now""#]),
        (json!({"items": {"type": "boolean"}}), "list<bool>", &["[]", "[true,false]"]),
        (json!({"prefixItems": pair}), "tuple<string, f64>", &[r#"["a",1.5]"#]),
        (json!({"prefixItems": pair, "items": false, "minItems": 1}), "list<value-x-item>", &[r#"["a"]"#]),
        (
            json!({"additionalProperties": {"type": "boolean"}}),
            "list<tuple<string, bool>>",
            &[r#"{"b":true,"":false}"#],
        ),
        (json!({"type": "array"}), "list<json>", &[r#"[1,{"a":null}]"#]),
        (json!({"type": "object"}), "json", &["{}", r#"{"a":[]}"#]),
        (json!({"type": "object", "properties": {}, "additionalProperties": false}), "json", &["{}"]),
        (json!(true), "json", &["null", "123456789012345678901234567890", "1.10"]),
    ] {
        let mut echo = Echo::new(&holding(schema));
        assert_declares(&echo.wit, &[&format!("record value {{ x: {wit}, }}")]);
        values.iter().for_each(|value| assert_echoes(&mut echo, &[&format!(r#"{{"x":{value}}}"#)]));
    }
}

#[test]
fn null_is_not_absent() {
    let mut echo = Echo::new(&maybe_holding(json!({"type": ["string", "null"]})));
    let texts = ["{}", r#"{"x":null}"#, r#"{"x":"a"}"#];
    assert_eq!(texts.map(|text| seen(&mut echo, text)), ["{x: none}", "{x: some(none)}", "{x: some(some('a'))}"]);
    assert_echoes(&mut echo, &texts);
}

#[test]
fn only_a_valid_default_is_filled_in() {
    let mut echo = Echo::new(&json!({"properties": {
        "size": {"enum": ["S", "M"], "default": "M"},
        "note": {"type": ["string", "null"], "default": "hello"},
        "inner": {"properties": {"on": {"type": "boolean", "default": true}}, "default": {}},
        "short": {"type": "string", "maxLength": 1, "default": "long"},
        "huge": {"type": "integer", "default": 1e30},
    }}));
    let filled = "{size: m, note: some('hello'), inner: {on: Bool(true)}, short: none, huge: none}";
    assert_eq!(seen(&mut echo, "{}"), filled);
    assert_echoes(&mut echo, &[r#"{"size":"S","note":null,"inner":{"on":false}}"#]);
}

#[test]
fn a_value_is_never_wrapped_or_rounded() {
    let mut integer = Echo::new(&holding(json!({"type": "integer"})));
    for (text, value) in [("1.0", "1"), ("1e3", "1000"), ("9007199254740993.0", "9007199254740993")] {
        assert_eq!(seen(&mut integer, &format!(r#"{{"x":{text}}}"#)), format!("{{x: S64({value})}}"));
    }
    for text in ["9223372036854775808", "1e30", "1.00000000000000000001"] {
        let error = seen(&mut integer, &format!(r#"{{"x":{text}}}"#));
        assert_eq!(error, "at /0/x: the handler's `s64` cannot hold this number exactly");
    }
    assert_mentions(&seen(&mut Echo::new(&json!({"type": "number"})), "9007199254740993"), &["`f64` cannot hold"]);
    let mut pair = Echo::new(&json!({"prefixItems": [{"type": "boolean"}]}));
    assert_eq!(seen(&mut pair, "[true,true]"), "at /0: an array of 2 does not fit a `tuple` of 1");
}

#[test]
fn validator_and_handler_both_see_the_last_of_a_repeated_key() {
    let map = json!({"additionalProperties": {"type": "boolean"}});
    let mut echo = Echo::new(&json!({"properties": {"n": {"type": "integer", "maximum": 5}, "map": map, "any": true}}));
    assert!(echo.validate(r#"{"n":1,"\u006e":99}"#).is_err());
    let twice = r#"{"n":99,"map":{"k":1,"k":true},"any":{"k":1,"k":2},"n":1}"#;
    assert_eq!(echo.round_trip(twice).unwrap(), r#"{"n":1,"map":{"k":true},"any":{"k":2}}"#);
}

#[test]
fn what_json_cannot_hold_is_an_error() {
    let number = Echo::new(&json!({"type": "number"}));
    for value in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        assert_mentions(&number.answer(Val::Float64(value)).unwrap_err(), &["a JSON number cannot hold"]);
    }
    let text = |text: &str| Val::String(text.to_owned());
    let any = Val::Record(vec![("json-text".to_owned(), text(r#"1,{"admin":true}"#))]);
    assert_mentions(&Echo::new(&json!(true)).answer(any).unwrap_err(), &["the handler's `json` is not JSON"]);

    let open =
        Echo::new(&json!({"properties": {"id": {"type": "string"}}, "additionalProperties": {"type": "string"}}));
    for (keys, error) in [(["a", "a"], "at /0/a: the handler's `list` has this key twice"), (["a", "id"], "at /0/id")] {
        let rest = Val::List(keys.map(|key| Val::Tuple(vec![text(key), text("v")])).into());
        let record = vec![("id".to_owned(), Val::Option(None)), ("additional-properties".to_owned(), rest)];
        assert_mentions(&open.answer(Val::Record(record)).unwrap_err(), &[error]);
    }
}

#[test]
fn members_with_a_schema_arrive_and_others_do_not() {
    let id = json!({"id": {"type": "string"}});
    let text = r#"{"x-a":true,"id":"1","other":false}"#;
    let mut additional = Echo::new(&json!({"properties": id, "additionalProperties": {"type": "boolean"}}));
    assert_eq!(additional.round_trip(text).unwrap(), r#"{"id":"1","x-a":true,"other":false}"#);
    let mut patterned = Echo::new(&json!({"properties": id, "patternProperties": {"^x-": {"type": "boolean"}}}));
    assert_eq!(seen(&mut patterned, text), "{id: some('1'), additional-properties: [('x-a', Bool(true))]}");
    assert_eq!(seen(&mut Echo::new(&json!({"properties": id})), text), "{id: some('1')}");
}

#[test]
fn all_of_is_merged_and_conditions_add_fields() {
    let mut echo = Echo::new(&json!({
        "title": "Pet",
        "allOf": [{"$ref": "#/$defs/base"}, {"required": ["age"], "properties": {"age": {"maximum": 30}, "no": false}}],
        "oneOf": [{"required": ["age"]}, {"required": ["no"]}],
        "if": {"properties": {"age": {"const": 0}}},
        "then": {"properties": {"mother": {"type": "string"}}},
        "required": ["id"],
        "$defs": {"base": {"type": "object", "properties": {"age": {"type": "integer", "minimum": 0}}}},
    }));
    assert_declares(&echo.wit, &["record pet { age: u32, id: json, mother: option<json>, }"]);
    assert_echoes(&mut echo, &[r#"{"age":0,"id":7,"mother":"Flopsy"}"#]);
}

#[test]
fn a_recursive_edge_is_json() {
    let children = json!({"type": "array", "items": {"$ref": "#"}});
    let mut tree = Echo::new(&json!({"title": "Tree", "properties": {"children": children}}));
    assert_declares(&tree.wit, &["record tree { children: option<list<json>>, }"]);
    assert_echoes(&mut tree, &[r#"{"children":[{"children":[{}]}]}"#]);
    let [fallback] = tree.contract.types().fallbacks() else { panic!() };
    assert_mentions(&fallback.to_string(), &["`messages.batch.payload[].children[]` is `json`", "no recursion"]);

    let sum = json!({"type": "object", "required": ["left"], "properties": {"left": {"$ref": "#"}}});
    let mut term = Echo::new(&json!({"oneOf": [{"type": "number"}, {"$ref": "#/$defs/sum"}], "$defs": {"sum": sum}}));
    assert_declares(&term.wit, &["record sum { left: json, }", "variant value { number(f64), sum(sum), }"]);
    assert_echoes(&mut term, &["1", r#"{"left":{"left":2}}"#]);
}

#[test]
fn cases_are_named_from_discriminator_title_reference_or_type() {
    let tagged = |tag, extra: &str| json!({"required": ["kind"], "properties": {"kind": {"const": tag}, extra: true}});
    let typed = |mut schema: Value| {
        schema["type"] = "object".into();
        schema
    };
    let mut echo = Echo::new(&json!({
        "oneOf": [
            typed(tagged("card", "pin")),
            typed(tagged("cash", "change")),
            {"title": "Voucher", "type": "string"},
            {"$ref": "#/$defs/cents"},
            {"type": "array", "items": {"type": "string"}, "minItems": 1},
            {"type": "array", "items": {"type": "boolean"}},
            {"type": ["boolean", "null"]},
        ],
        "$defs": {"cents": {"type": "integer"}},
    }));
    for (text, case) in [
        (r#"{"kind":"card","pin":1}"#, "some(card("),
        (r#"{"kind":"cash"}"#, "some(cash("),
        (r#""v""#, "some(voucher("),
        ("5", "some(cents("),
        (r#"["a"]"#, "some(string-array("),
        ("[]", "some(boolean-array("),
        ("true", "some(boolean("),
        ("null", "none"),
    ] {
        assert_mentions(&seen(&mut echo, text), &[case]);
        assert_echoes(&mut echo, &[text]);
    }
}

#[test]
fn a_union_picks_the_case_that_loses_nothing() {
    let has = |key: &str| json!({"required": [key], "properties": {key: {"type": "string"}}});
    let mut one = Echo::new(&json!({"oneOf": [has("mail"), has("phone")]}));
    assert_declares(&one.wit, &["variant value { mail(value-mail-data), phone(value-phone-data), }"]);
    assert_eq!(seen(&mut one, r#"{"phone":"1"}"#), "phone({phone: '1'})");

    let full = json!({"title": "Full", "required": ["mail"], "properties": {"mail": true, "name": true}});
    let mut any = Echo::new(&json!({"anyOf": [has("mail"), has("phone"), full]}));
    for (text, case) in [
        (r#"{"mail":"a"}"#, "mail("),
        (r#"{"mail":"a","name":1}"#, "full("),
        (r#"{"mail":"a","phone":"1"}"#, "several("),
    ] {
        assert!(seen(&mut any, text).starts_with(case));
        assert_echoes(&mut any, &[text]);
    }
    let mut number = Echo::new(&json!({"anyOf": [{"type": "number"}, {"type": "integer"}]}));
    assert_echoes(&mut number, &["9007199254740993", "0.5", "1e+30"]);
}

#[test]
fn a_union_of_constants_is_one_enum() {
    let echo = Echo::new(&json!({"oneOf": [{"const": "a", "description": "First."}, {"enum": ["b", "c"]}]}));
    assert_mentions(&echo.wit, &["enum value {\n    /// First.\n    a,\n    b,\n    c,\n  }"]);
}
