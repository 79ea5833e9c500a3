//! Says in the words of draft 2020-12 what one schema object of any draft says.

use jsonschema::Draft;
use serde_json::{Map, Value};

use super::walk::rename;

/// Keywords that only serve references, which are resolved by now.
const ADDRESSING: [&str; 9] = [
    "$schema",
    "$id",
    "$anchor",
    "$dynamicAnchor",
    "$recursiveAnchor",
    "$vocabulary",
    "$defs",
    "definitions",
    "$comment",
];

/// Whether a keyword describes values and never rejects one.
pub(crate) fn is_annotation(keyword: &str) -> bool {
    matches!(keyword, "title" | "description" | "default" | "examples" | "deprecated" | "readOnly" | "writeOnly")
}

/// Whether a keyword of this schema still means something once references are resolved.
pub(super) fn applies(draft: Draft, schema: &Map<String, Value>, keyword: &str) -> bool {
    if is_annotation(keyword) || keyword == "$ref" {
        return true;
    }
    let hidden_by_ref = matches!(draft, Draft::Draft4 | Draft::Draft6 | Draft::Draft7) && schema.contains_key("$ref");
    let of_another_draft = !draft.is_known_keyword(keyword)
        && keyword != "dependencies"
        && [Draft::Draft201909, Draft::Draft202012].iter().any(|later| later.is_known_keyword(keyword));
    !(hidden_by_ref || of_another_draft || ADDRESSING.contains(&keyword) || keyword == draft.id_keyword())
}

/// Respells the keywords that changed between drafts.
pub(crate) fn respell(schema: &mut Map<String, Value>) {
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(&Value::Bool(is_exclusive)) = schema.get(exclusive) {
            schema.shift_remove(exclusive);
            if is_exclusive {
                rename(schema, inclusive, exclusive);
            }
        }
    }
    if schema.get("items").is_some_and(Value::is_array) {
        rename(schema, "items", "prefixItems");
        rename(schema, "additionalItems", "items");
    }
    schema.shift_remove("additionalItems");
    if let Some(Value::Object(dependencies)) = schema.shift_remove("dependencies") {
        for (name, dependency) in dependencies {
            let keyword = if dependency.is_array() { "dependentRequired" } else { "dependentSchemas" };
            if let Value::Object(group) = schema.entry(keyword).or_insert_with(|| Map::new().into()) {
                group.entry(name).or_insert(dependency);
            }
        }
    }
}
