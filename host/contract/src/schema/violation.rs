//! Says why a value is invalid, cheaply and without quoting it.

use std::fmt::{self, Write};

use jsonschema::error::ValidationErrorKind;
use serde_json::{Map, Value, json};

use super::Validator;
use super::graph::{self, Graph};
use super::walk;
use crate::json;

const MAX_TEXT_BYTES: usize = 240;
/// Holds the text for a failed union, in the `not` that stands for it.
const VERDICT: &str = "x-leveret-verdict";

/// The first place where a value breaks its schema. It is one short line, and holds keys but no values.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("at {}: {rule}", if pointer.is_empty() { "the top level" } else { pointer })]
pub struct Violation {
    /// A JSON pointer into the value.
    pub pointer: String,
    /// The rule that is broken there.
    pub rule: String,
}

impl Violation {
    pub(super) fn find(explainer: &Validator, node: json::Node<'_>) -> Self {
        let Err(error) = explainer.validate(node) else {
            return Self { pointer: String::new(), rule: "the value breaks its schema".to_owned() };
        };
        let rule = match error.kind() {
            ValidationErrorKind::Not { schema } => {
                shortened(schema[VERDICT].as_str().unwrap_or("the value matches the schema under `not`"))
            }
            ValidationErrorKind::FalseSchema => "no value is allowed here".to_owned(),
            _ => shortened(error.masked_with("the value")),
        };
        Self { pointer: shortened(error.instance_path()), rule }
    }
}

/// Text as one line of bounded length. Formatting stops at the bound.
pub fn shortened(text: impl fmt::Display) -> String {
    struct Line(String);
    impl Write for Line {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for character in text.chars() {
                if self.0.len() >= MAX_TEXT_BYTES {
                    return Err(fmt::Error);
                } else if character.is_control() {
                    self.0.extend(character.escape_default());
                } else {
                    self.0.push(character);
                }
            }
            Ok(())
        }
    }
    let mut line = Line(String::new());
    if write!(line, "{text}").is_err() {
        line.0.push_str("...");
    }
    line.0
}

/// A validator that accepts the same values as the graph's own, and stops at the first error.
///
/// For a failed `anyOf` or `oneOf` the library gathers every error of every branch, each with a copy of the value.
/// Here a union is only tested. If it fails and just one branch looks meant, that branch gives the error.
pub(super) fn explainer(graph: &Graph) -> Option<Validator> {
    let mut document = graph.document(graph.root());
    let mut branches = Map::new();
    walk::edit(&mut document, &mut |schema| rewrite(graph, schema, &mut branches));
    if branches.is_empty() {
        return None;
    }
    document.as_object_mut()?.entry("$defs").or_insert_with(|| json!({})).as_object_mut()?.extend(branches);
    graph.build(&document).ok()
}

fn rewrite(graph: &Graph, schema: &mut Value, hoisted: &mut Map<String, Value>) {
    let Value::Object(schema) = schema else { return };
    for (keyword, verdict) in [
        ("anyOf", "the value matches none of the schemas under `anyOf`"),
        ("oneOf", "the value does not match exactly one of the schemas under `oneOf`"),
    ] {
        let Some(Value::Array(branches)) = schema.shift_remove(keyword) else { continue };
        let outlines: Vec<_> = branches.iter().map(|branch| outline(graph, branch)).collect();
        let hoist = |branch| {
            // No key of the graph starts like this.
            let key = format!(".branch{}", hoisted.len());
            let reference = json!({ "$ref": graph::reference_to(&key) });
            hoisted.insert(key, branch);
            reference
        };
        let branches: Vec<_> = branches.into_iter().map(hoist).collect();
        let meant: Vec<_> = outlines.iter().zip(&branches).map(|(it, then)| json!({"if": it, "then": then})).collect();
        let blame = json!({ "if": { "oneOf": outlines }, "then": { "allOf": meant } });
        let otherwise = json!({ "allOf": [blame, { "not": { VERDICT: verdict } }] });
        walk::also_require(schema, json!({ "if": { keyword: branches }, "else": otherwise }));
    }
}

/// What shows at a glance that a value is meant for a branch: its type and its constant properties.
fn outline<'a>(graph: &'a Graph, mut branch: &'a Value) -> Value {
    while let Some(target) = graph.target(branch) {
        branch = &graph.definitions[target].schema;
    }
    let constants = walk::members(branch, "properties").filter_map(|(name, property)| {
        let keyword = ["const", "enum"].into_iter().find(|keyword| walk::elements(property, keyword).len() == 1)?;
        Some((name.to_owned(), json!({ keyword: property[keyword] })))
    });
    let mut outline = json!({ "properties": constants.collect::<Map<_, _>>() });
    if let Some(types) = branch.get("type") {
        outline["type"] = types.clone();
    }
    outline
}
