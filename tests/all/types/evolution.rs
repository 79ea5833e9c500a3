//! A component built on one schema, loaded against another.

use leveret_contract::types;

use super::*;

fn evolved(old: &Value, new: &Value) -> Echo {
    let mut echo = Echo::new(old);
    let old = echo.evolve(new);
    // `diff` must foretell just what loading does.
    let (old, new) = (old.types(), echo.contract.types());
    let foretold = types::compare(old, old.payload("batch"), new, new.payload("batch"));
    let (input, output) = echo.plans();
    assert_eq!((input.map(drop), output.map(drop)), (foretold.input, foretold.output));
    echo
}

fn integer(min: i64, max: i64) -> Value {
    json!({"type": "integer", "minimum": min, "maximum": max})
}

fn of(types: Value) -> Value {
    json!({"type": types})
}

#[test]
fn a_component_loads_exactly_where_its_types_fit() {
    let string = || of(json!("string"));
    let nullable = || of(json!(["string", "null"]));
    let defaulted = maybe_holding(json!({"type": "string", "default": "a"}));
    let other = |required: &[&str]| json!({"required": required, "properties": {"x": string(), "y": string()}});
    // The narrower, the wider; then whether a component built on the narrower can receive and can give the wider,
    // and the same for one built on the wider.
    for (narrow, wide, expected) in [
        (integer(0, 9), integer(0, 99), "receive give, receive give"),
        (integer(0, 9), of(json!("integer")), "give, receive"),
        (integer(0, 9), integer(-9, 9), ", receive"),
        (integer(0, 9), of(json!("number")), "give, receive"),
        (of(json!("integer")), of(json!("number")), "give, "),
        (json!({"enum": ["a"]}), json!({"enum": ["b", "a"]}), "give, receive"),
        (json!({"enum": ["a"]}), string(), ", receive"),
        (string(), nullable(), "give, receive"),
        (string(), of(json!(["string", "boolean"])), "give, receive"),
        (of(json!(["string", "boolean"])), of(json!(["string", "boolean", "number"])), "give, receive"),
        (string(), json!(true), "give, receive"),
        (holding(string()), json!(true), ", receive"),
        (string(), of(json!("boolean")), ", "),
        (holding(string()), maybe_holding(string()), "give, receive"),
        (holding(string()), defaulted.clone(), "receive give, receive give"),
        (maybe_holding(string()), defaulted, "receive give, give"),
        (maybe_holding(string()), maybe_holding(nullable()), "give, receive"),
        (holding(nullable()), maybe_holding(nullable()), "give, receive"),
        (holding(string()), other(&["x"]), "receive give, receive"),
        (holding(string()), other(&["x", "y"]), "receive, "),
    ] {
        let verdicts = [evolved(&narrow, &wide), evolved(&wide, &narrow)].map(|echo| {
            let (input, output) = echo.plans();
            [input.map(|_| "receive"), output.map(|_| "give")].into_iter().flatten().collect::<Vec<_>>().join(" ")
        });
        assert_eq!(verdicts.join(", "), expected, "{narrow} and {wide}");
    }
}

#[test]
fn fields_are_bound_by_name() {
    let string = of(json!("string"));
    let old = json!({"properties": {"a": string, "b": string, "gone": string, "later": string}});
    let new =
        json!({"properties": {"new": string, "later": {"type": "string", "default": "d"}, "b": string, "a": string}});
    let seen = seen(&mut evolved(&old, &new), r#"{"new":"n","b":"2","a":"1"}"#);
    assert_eq!(seen, "{a: some('1'), b: some('2'), gone: none, later: some('d')}");
}

#[test]
fn a_refusal_names_the_field_and_both_types() {
    let order = |quantity| json!({"properties": {"lineItems": {"items": holding(quantity)}}});
    let refusal = |old, new| evolved(&order(old), &order(new)).plans().0.unwrap_err().to_string();
    assert_eq!(
        refusal(integer(1, 9), of(json!("integer"))),
        "`[].lineItems[].x` is `s64` in the contract, but `u32` in the component"
    );
    assert_eq!(
        refusal(json!({"enum": ["a"]}), json!({"enum": ["a", "b"]})),
        "`[].lineItems[].x` is an enum with the case `b` in the contract, but an enum without it in the component"
    );
}

#[test]
fn a_name_that_comes_to_collide_is_refused_and_never_bound_wrongly() {
    let string = of(json!("string"));
    let [alone, both] =
        [json!({"userId": string}), json!({"user_id": string, "userId": string})].map(|it| json!({"properties": it}));
    let (input, output) = evolved(&alone, &both).plans();
    assert_mentions(&input.unwrap_err().to_string(), &["the field `user-id` in the component"]);
    assert!(output.is_err());

    let mut once_both = evolved(&both, &alone);
    let Val::Record(fields) = once_both.receive(r#"{"userId":"a"}"#).unwrap() else { panic!() };
    assert_eq!(fields.iter().map(|(_, value)| show(value)).collect::<Vec<_>>(), ["none", "some('a')"]);
}

#[test]
fn a_union_that_narrows_never_feeds_another_branchs_case() {
    let other = json!({"title": "Other", "properties": {"y": true}, "additionalProperties": false});
    let old = json!({"oneOf": [holding(of(json!("string"))), other]});
    assert_eq!(seen(&mut evolved(&old, &holding(of(json!("string")))), r#"{"x":"a"}"#), "x({x: 'a'})");
    assert!(evolved(&old, &holding(of(json!("boolean")))).plans().0.is_err());
}

#[test]
fn reordering_branches_changes_no_case() {
    let branch = |min: u8| json!({"properties": {"n": integer(min.into(), min.into())}, "required": ["n"]});
    let mut before = Echo::new(&json!({"oneOf": [branch(1), branch(2)]}));
    let mut after = evolved(&json!({"oneOf": [branch(1), branch(2)]}), &json!({"oneOf": [branch(2), branch(1)]}));
    let [one, two] = [r#"{"n":1}"#, r#"{"n":2}"#];
    assert_eq!([seen(&mut before, one), seen(&mut before, two)], [seen(&mut after, one), seen(&mut after, two)]);
    assert_ne!(seen(&mut after, one)[..10], seen(&mut after, two)[..10]);
}

#[test]
fn an_optional_field_in_a_branch_renames_no_case() {
    let branch = |size: u8, extra: &[&str]| {
        let mut branch = json!({"properties": {"n": integer(size.into(), size.into())}, "required": ["n"]});
        extra.iter().for_each(|key| branch["properties"][key] = of(json!("string")));
        branch["description"] = format!("With {extra:?}.").into();
        branch
    };
    let (old, new) = ([branch(1, &[]), branch(2, &[])], [branch(1, &["note"]), branch(2, &[])]);
    assert_echoes(&mut evolved(&json!({"oneOf": old}), &json!({"oneOf": new})), &[r#"{"n":1}"#]);
}
