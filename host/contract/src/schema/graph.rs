//! A resolved schema: 2020-12 definitions that refer to each other only as `#/$defs/KEY`.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use jsonschema::json::JsonText;
use jsonschema::{PatternOptions, ValidationError};
use serde_json::Value;

use super::walk::{NAMED_SUBSCHEMAS, SUBSCHEMAS, children, edit, in_place, members, required};
use super::{Formats, SchemaError, Validator, violation};

/// How many schemas may apply to one value, each inside the last. It bounds the validator's stack.
const MAX_NESTING: usize = 64;
/// Only a pattern with look-around or back-references backtracks at all. The others take linear time.
const MAX_BACKTRACKS: usize = 1_000_000;

#[derive(Debug, Clone)]
pub(crate) struct Graph {
    /// The root comes first.
    pub definitions: Vec<Definition>,
    pub formats: Formats,
    indices: HashMap<String, usize>,
    top_level_names: OnceLock<HashSet<String>>,
}

/// The root, or something that a `$ref` leads to.
#[derive(Debug, Clone)]
pub(crate) struct Definition {
    pub key: String,
    /// What references call it.
    pub name: Option<String>,
    pub origin: Origin,
    pub schema: Value,
}

/// Where a schema was written.
#[derive(Debug, Clone)]
pub(crate) struct Origin {
    /// `None` in the contract itself.
    pub file: Option<String>,
    pub pointer: String,
    /// The pointer to the `$ref` in the contract that leads here.
    pub lead: String,
}

impl Origin {
    /// The nearest that the contract comes to a place below this one.
    pub(super) fn in_contract(&self, below: &str) -> String {
        if self.file.is_some() { self.lead.clone() } else { format!("{}{below}", self.pointer) }
    }

    pub(super) fn error(&self, below: &str, message: &str, help: Option<&str>) -> SchemaError {
        let message = match &self.file {
            Some(file) => format!("{message} (in {file}#{}{below})", self.pointer),
            None => message.to_owned(),
        };
        SchemaError { pointer: self.in_contract(below), message, help: help.map(str::to_owned) }
    }
}

/// How far the search for loops has come with a definition.
#[derive(Clone, Copy)]
enum Visit {
    Not,
    Open,
    Nests(usize),
}

impl Graph {
    pub(super) fn new(definitions: Vec<Definition>, formats: Formats) -> Result<Self, SchemaError> {
        let indices = definitions.iter().enumerate().map(|(index, it)| (reference_to(&it.key), index)).collect();
        let graph = Self { definitions, formats, indices, top_level_names: OnceLock::new() };
        let mut visits = vec![Visit::Not; graph.definitions.len()];
        for index in 0..visits.len() {
            graph.nesting_of(index, 0, &mut visits)?;
        }
        Ok(graph)
    }

    /// How deep schemas nest on one value in a definition. Refuses a loop, which would nest for ever.
    fn nesting_of(&self, index: usize, above: usize, visits: &mut [Visit]) -> Result<usize, SchemaError> {
        let Definition { origin, schema, .. } = &self.definitions[index];
        let help = "a schema may refer to itself only for a part of the value, as under `properties` or `items`";
        let mut nesting = 0;
        match visits[index] {
            Visit::Open => return Err(origin.error("", "this schema is in a `$ref` loop", Some(help))),
            Visit::Nests(known) => nesting = known,
            Visit::Not if above > MAX_NESTING => {}
            Visit::Not => {
                visits[index] = Visit::Open;
                let mut pending = vec![(schema, 1)];
                while let Some((schema, depth)) = pending.pop() {
                    let below = self.target(schema).map(|target| self.nesting_of(target, above + depth, visits));
                    nesting = nesting.max(depth + below.transpose()?.unwrap_or(0));
                    pending.extend(in_place(schema).map(|child| (child, depth + 1)));
                }
                visits[index] = Visit::Nests(nesting);
            }
        }
        if above + nesting > MAX_NESTING {
            let message = format!("`$ref`, `allOf` and the like nest more than {MAX_NESTING} deep here");
            return Err(origin.error("", &message, Some("refer to the last schema of the chain directly")));
        }
        Ok(nesting)
    }

    /// Applies [`edit`] to each definition.
    pub(super) fn edit(&mut self, change: &mut impl FnMut(&mut Value)) {
        self.definitions.iter_mut().for_each(|definition| edit(&mut definition.schema, change));
    }

    pub fn root(&self) -> &Value {
        &self.definitions[0].schema
    }

    /// The definition that a schema's own `$ref` leads to. A meta-schema has none.
    pub fn target(&self, schema: &Value) -> Option<usize> {
        self.indices.get(schema.get("$ref")?.as_str()?).copied()
    }

    /// The definition that another one refers to, if that `$ref` is all that it holds.
    pub fn alias_of(&self, index: usize) -> Option<usize> {
        let schema = &self.definitions[index].schema;
        self.target(schema).filter(|_| schema.as_object().is_some_and(|keywords| keywords.len() == 1))
    }

    /// The definitions that a schema refers to, at any depth.
    pub fn targets_in(&self, schema: &Value) -> Vec<usize> {
        let (mut targets, mut pending) = (Vec::new(), vec![schema]);
        while let Some(schema) = pending.pop() {
            targets.extend(self.target(schema));
            pending.extend(children(schema, &SUBSCHEMAS, &NAMED_SUBSCHEMAS));
        }
        targets
    }

    /// A schema from this graph as a document of its own, with the definitions that it needs.
    pub fn document(&self, schema: &Value) -> Value {
        let mut needed = std::collections::BTreeSet::new();
        let mut pending = self.targets_in(schema);
        while let Some(index) = pending.pop() {
            if needed.insert(index) {
                pending.extend(self.targets_in(&self.definitions[index].schema));
            }
        }
        let mut document = schema.clone();
        if !needed.is_empty() {
            let needed = needed.iter().map(|&index| &self.definitions[index]);
            document["$defs"] = needed.map(|it| (it.key.clone(), it.schema.clone())).collect();
        }
        document
    }

    /// A validator for a schema from this graph.
    pub fn validator(&self, schema: &Value) -> Result<Validator, ValidationError<'static>> {
        self.build(&self.document(schema))
    }

    pub(super) fn build(&self, document: &Value) -> Result<Validator, ValidationError<'static>> {
        jsonschema::options_for::<JsonText>()
            .offline()
            .should_validate_formats(self.formats == Formats::Assert)
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS))
            .build(document)
    }

    /// Traces an error from building the root's validator back to where its cause was written.
    pub(super) fn locate(&self, error: &ValidationError<'_>) -> SchemaError {
        let pointer = error.instance_path().as_str();
        let key = pointer.strip_prefix("/$defs/").and_then(|rest| rest.split('/').next());
        let (index, below) = match key.and_then(|key| Some((*self.indices.get(&reference_to(key))?, key))) {
            Some((index, key)) => (index, &pointer["/$defs/".len() + key.len()..]),
            None => (0, pointer),
        };
        let message = format!("invalid JSON Schema: {}", violation::shortened(error));
        self.definitions[index].origin.error(below, &message, None)
    }

    /// Every schema that may apply to the same value as this one, itself included.
    pub fn on_same_value<'a>(&'a self, schema: &'a Value) -> Vec<&'a Value> {
        let (mut found, mut seen, mut next) = (vec![schema], HashSet::new(), 0);
        while let Some(&schema) = found.get(next) {
            next += 1;
            let target = self.target(schema).filter(|&target| seen.insert(target));
            found.extend(target.map(|target| &self.definitions[target].schema).into_iter().chain(in_place(schema)));
        }
        found
    }

    pub(super) fn top_level_names(&self) -> &HashSet<String> {
        self.top_level_names.get_or_init(|| {
            let names = |schema| members(schema, "properties").map(|(name, _)| name).chain(required(schema));
            self.on_same_value(self.root()).into_iter().flat_map(names).map(str::to_owned).collect()
        })
    }
}

pub(super) fn reference_to(key: &str) -> String {
    format!("#/$defs/{key}")
}
