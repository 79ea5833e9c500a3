//! Makes one self-contained JSON Schema of a schema in an AsyncAPI document and all that it refers to.

use std::collections::{HashMap, VecDeque};

use serde_json::{Map, Value};

use super::part::{Part, Result};
use crate::asyncapi::{DEFINITION_NAME, UniqueNames, dialect};
use crate::document::Content;

/// Keywords that served references, all of which now lead to the new root's `$defs`.
const ADDRESSING: [&str; 5] = ["$id", "$schema", "$defs", "definitions", DEFINITION_NAME];

/// A schema that accepts what any of `schemas` does.
pub(super) fn bundle(schemas: &[Part<'_>]) -> Result<Value> {
    let mut bundler = Bundler::default();
    let mut root = if let [schema] = schemas {
        let schema = unwrapped(schema)?;
        bundler.references.insert(schema.identity(), "#".to_owned());
        bundler.copy(&schema, &schema)?
    } else {
        let branches = schemas.iter().map(|schema| bundler.copy(schema, schema)).collect::<Result<Vec<_>>>()?;
        serde_json::json!({ "anyOf": branches })
    };
    let mut definitions = Map::new();
    while let Some((key, schema, scope)) = bundler.pending.pop_front() {
        definitions.insert(key, bundler.copy(&schema, &scope)?);
    }
    if let Some(root) = root.as_object_mut().filter(|_| !definitions.is_empty()) {
        root.insert("$defs".to_owned(), definitions.into());
    }
    Ok(root)
}

/// What a bare `$ref` leads to, which reads better in its place, unless that would rename an exported type.
fn unwrapped<'a>(schema: &Part<'a>) -> Result<Part<'a>> {
    let is_bare = schema.to_json().as_object().is_some_and(|members| members.len() == 1);
    let Some(reference) = schema.text("$ref").filter(|_| is_bare) else { return Ok(schema.clone()) };
    let target = schema.follow(reference)?;
    Ok(if target.text(DEFINITION_NAME).is_some() { schema.clone() } else { target })
}

#[derive(Default)]
struct Bundler<'a> {
    keys: UniqueNames,
    references: HashMap<*const Content, String>,
    /// Definitions still to copy: the key, the schema, and the schema that its `#` may mean.
    pending: VecDeque<(String, Part<'a>, Part<'a>)>,
}

impl<'a> Bundler<'a> {
    fn copy(&mut self, schema: &Part<'a>, scope: &Part<'a>) -> Result<Value> {
        let mut copy = schema.to_json();
        let mut outcome = Ok(());
        dialect::each_schema(&mut copy, &mut |object| {
            object.retain(|keyword, _| !ADDRESSING.contains(&keyword.as_str()));
            if let Some(Value::String(reference)) = object.get_mut("$ref") {
                match self.reference(reference, schema, scope) {
                    Ok(local) => *reference = local,
                    Err(error) => outcome = Err(error),
                }
            }
            dialect::from_asyncapi(object);
        });
        outcome.map(|()| dialect::from_object(copy))
    }

    fn reference(&mut self, written: &str, from: &Part<'a>, scope: &Part<'a>) -> Result<String> {
        // Generators paste in whole schemas, in which `#` means that schema and not the document.
        let (target, scope) = match written.strip_prefix('#').and_then(|pointer| scope.descend(pointer)) {
            Some(target) => (target, scope.clone()),
            None => {
                let target = from.follow(written)?;
                let is_in_schema_file =
                    !written.contains("#/components/") && target.follow("#")?.text("asyncapi").is_none();
                let scope = if is_in_schema_file { target.follow("#")? } else { target.clone() };
                (target, scope)
            }
        };
        let reference = self.references.entry(target.identity()).or_insert_with(|| {
            let name = target.text(DEFINITION_NAME).unwrap_or(&target.name);
            let key = self.keys.claim(&name.replace(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '-'), "_"));
            let reference = format!("#/$defs/{key}");
            self.pending.push_back((key, target.clone(), scope));
            reference
        });
        Ok(reference.clone())
    }
}
