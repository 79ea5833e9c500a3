//! Ways through any JSON Schema, resolved or not.

use serde_json::{Map, Value, json};

/// Keywords that hold a schema or a list of them. The first seven apply to the same value as their parent.
pub(super) const SUBSCHEMAS: [&str; 16] = [
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "contentSchema",
];
/// Keywords that hold schemas by name. The first applies to the same value as its parent.
pub(super) const NAMED_SUBSCHEMAS: [&str; 4] = ["dependentSchemas", "dependencies", "properties", "patternProperties"];

/// A name as a step of a JSON pointer.
pub(crate) fn escape(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

pub(crate) fn unescape(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

/// Changes every schema in a document, inner ones first.
pub(crate) fn edit(schema: &mut Value, change: &mut impl FnMut(&mut Value)) {
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match value {
            Value::Object(named) if keyword == "$defs" || NAMED_SUBSCHEMAS.contains(&keyword.as_str()) => {
                named.values_mut().for_each(|child| edit(child, change));
            }
            _ if !SUBSCHEMAS.contains(&keyword.as_str()) => {}
            Value::Array(children) => children.iter_mut().for_each(|child| edit(child, change)),
            child => edit(child, change),
        }
    }
    change(schema);
}

pub(crate) fn rename(schema: &mut Map<String, Value>, from: &str, to: &str) {
    if let Some(value) = schema.shift_remove(from) {
        schema.insert(to.to_owned(), value);
    }
}

/// Adds a condition to a schema.
pub(super) fn also_require(schema: &mut Map<String, Value>, condition: Value) {
    if let Value::Array(all) = schema.entry("allOf").or_insert_with(|| json!([])) {
        all.push(condition);
    }
}

/// The members of a keyword that holds an object.
pub(crate) fn members<'a>(schema: &'a Value, keyword: &str) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
    schema.get(keyword).and_then(Value::as_object).into_iter().flatten().map(|(name, value)| (name.as_str(), value))
}

/// The elements of a keyword that holds a list, or else its one value.
pub(crate) fn elements<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    match schema.get(keyword) {
        Some(Value::Array(elements)) => elements,
        Some(single) => std::slice::from_ref(single),
        None => &[],
    }
}

pub(crate) fn required(schema: &Value) -> impl Iterator<Item = &str> {
    elements(schema, "required").iter().filter_map(Value::as_str)
}

pub(super) fn children<'a>(schema: &'a Value, plain: &'a [&str], named: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    let keywords = || schema.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    let plain = keywords().filter(|it| plain.contains(it)).flat_map(|keyword| elements(schema, keyword));
    let named = keywords().filter(|it| named.contains(it)).flat_map(|keyword| members(schema, keyword));
    plain.chain(named.map(|(_, child)| child))
}

pub(super) fn in_place(schema: &Value) -> impl Iterator<Item = &Value> {
    children(schema, &SUBSCHEMAS[..7], &NAMED_SUBSCHEMAS[..1])
}
