//! Between JSON Schema 2020-12 and AsyncAPI's dialect, which is draft 7 with a few words from OpenAPI.

use serde_json::{Map, Value, json};

use crate::schema::upgrade;
use crate::schema::walk::{self, rename};

type Object = Map<String, Value>;

/// Keywords that AsyncAPI's tools would misread, and where they travel instead.
const SET_ASIDE: [(&str, &str); 2] = [("discriminator", "x-leveret-discriminator"), ("$ref", "x-leveret-ref")];

/// Marks an object that stands for the schema `true` or `false`.
const BOOLEAN: &str = "x-leveret-boolean";

/// A payload must be an object for AsyncAPI's parser, though `true` and `false` are schemas too.
pub(super) fn as_object(schema: &Value) -> Value {
    match schema {
        Value::Bool(true) => json!({ BOOLEAN: true }),
        Value::Bool(false) => json!({ "not": {}, BOOLEAN: false }),
        object => object.clone(),
    }
}

/// Undoes [`as_object`], unless someone has since written more in the object.
pub(super) fn from_object(schema: Value) -> Value {
    [true, false].map(Value::Bool).into_iter().find(|boolean| as_object(boolean) == schema).unwrap_or(schema)
}

/// Calls `change` on a schema and on each one inside it, innermost first.
pub(super) fn each_schema(schema: &mut Value, change: &mut impl FnMut(&mut Object)) {
    walk::edit(schema, &mut |schema| schema.as_object_mut().into_iter().for_each(&mut *change));
}

/// Respells one schema object whose local references already point into the AsyncAPI document.
pub(super) fn to_asyncapi(schema: &mut Object) {
    if schema.contains_key("prefixItems") {
        rename(schema, "items", "additionalItems");
        rename(schema, "prefixItems", "items");
    }
    for (keyword, aside) in SET_ASIDE {
        let is_understood = |text: &str| keyword != "$ref" || text.starts_with('#');
        if !schema.get(keyword).and_then(Value::as_str).is_some_and(is_understood) {
            rename(schema, keyword, aside);
        }
    }
}

/// Respells one schema object whose references are already resolved.
pub(super) fn from_asyncapi(schema: &mut Object) {
    upgrade::respell(schema);
    SET_ASIDE.into_iter().for_each(|(keyword, aside)| rename(schema, aside, keyword));
    if schema.get("nullable") == Some(&Value::Bool(true))
        && let Some(kind @ Value::String(_)) = schema.get_mut("type")
    {
        *kind = Value::Array(vec![kind.take(), "null".into()]);
        schema.shift_remove("nullable");
    }
}
