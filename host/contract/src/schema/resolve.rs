//! Copies a schema, and just what it refers to, into a [`Graph`].

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jsonschema::{Draft, ValidationError};
use serde_json::{Map, Value, json};

use super::files::{Files, Place};
use super::graph::{self, Definition, Graph, Origin};
use super::walk::{self, escape};
use super::{Formats, SchemaError, upgrade, violation};

/// Dynamic references can multiply a small document.
const MAX_SUBSCHEMAS: usize = 1_000_000;

/// For each dynamic anchor, the outermost schema so far that has it.
type Scope = BTreeMap<String, Place>;

/// A definition that is referred to, and still to be copied.
#[derive(Clone)]
struct Target {
    place: Place,
    scope: Scope,
    key: String,
    origin: Origin,
}

struct Resolver<'a> {
    files: &'a mut Files,
    targets: Vec<Target>,
    /// The index of the target for a place, followed by the places in its scope.
    known: HashMap<Vec<(usize, String)>, usize>,
    key_uses: HashMap<String, usize>,
    current: usize,
    copied: usize,
}

pub(super) fn resolve(files: &mut Files, document: &Value, formats: Formats) -> Result<Graph, SchemaError> {
    let root = files.inline(document).map_err(|message| SchemaError { pointer: String::new(), message, help: None })?;
    let mut resolver =
        Resolver { files, targets: Vec::new(), known: HashMap::new(), key_uses: HashMap::new(), current: 0, copied: 0 };
    resolver.refer(root, &Scope::new(), String::new());
    let mut definitions = Vec::new();
    while let Some(Target { place, scope, key, origin }) = resolver.targets.get(definitions.len()).cloned() {
        resolver.current = definitions.len();
        let written = place.value().unwrap_or(&Value::Null);
        let draft = place.resource().1.draft.detect(written);
        check_syntax(written, draft, &origin)?;
        let schema = resolver.copy(written, &place, draft, &scope)?;
        definitions.push(Definition { key, name: name_of(&place), origin, schema });
    }
    Graph::new(definitions, formats)
}

impl Resolver<'_> {
    /// The key of the definition for a place. `lead` is the `$ref` in the contract that leads there.
    fn refer(&mut self, place: Place, scope: &Scope, lead: String) -> &str {
        let scope = entering(&place, scope);
        let identify = |place: &Place| (Arc::as_ptr(&place.document) as usize, place.pointer.clone());
        let identity = std::iter::once(&place).chain(scope.values()).map(identify).collect();
        let index = *self.known.entry(identity).or_insert(self.targets.len());
        if index == self.targets.len() {
            let name = name_of(&place).unwrap_or_else(|| "root".to_owned());
            let mut key = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            let uses = self.key_uses.entry(key.clone()).and_modify(|uses| *uses += 1).or_insert(1);
            if *uses > 1 {
                key = format!("{key}.{uses}");
            }
            let origin = Origin { file: place.document.name.clone(), pointer: place.pointer.clone(), lead };
            self.targets.push(Target { place, scope, key, origin });
        }
        &self.targets[index].key
    }

    fn copy(&mut self, written: &Value, place: &Place, draft: Draft, scope: &Scope) -> Result<Value, SchemaError> {
        let Value::Object(members) = written else { return Ok(written.clone()) };
        self.copied += 1 + scope.len();
        if self.copied > MAX_SUBSCHEMAS {
            let message = format!("the schema has more than {MAX_SUBSCHEMAS} parts once its references are resolved");
            return Err(self.origin_of(place).error("", &message, None));
        }
        let draft = draft.detect(written);
        let scope = &if draft.id_of(written).is_some() { entering(place, scope) } else { scope.clone() };
        let mut schema = Map::new();
        let mut references = Vec::new();
        for (keyword, value) in members.iter().filter(|(keyword, _)| upgrade::applies(draft, members, keyword)) {
            if let ("$ref" | "$dynamicRef" | "$recursiveRef", Some(reference)) = (keyword.as_str(), value.as_str()) {
                references.push(self.reference(keyword, reference, place, scope)?);
                continue;
            }
            let mut copy = |child: &Value, step: String| {
                self.copy(child, &place.at(format!("{}/{keyword}{step}", place.pointer)), draft, scope)
            };
            let value = match value {
                Value::Object(children) if walk::NAMED_SUBSCHEMAS.contains(&keyword.as_str()) => children
                    .iter()
                    .map(|(name, child)| Ok((name.clone(), copy(child, format!("/{}", escape(name)))?)))
                    .collect::<Result<_, SchemaError>>()?,
                _ if !walk::SUBSCHEMAS.contains(&keyword.as_str()) => value.clone(),
                Value::Array(children) => children
                    .iter()
                    .enumerate()
                    .map(|(index, child)| copy(child, format!("/{index}")))
                    .collect::<Result<_, _>>()?,
                child => copy(child, String::new())?,
            };
            schema.insert(keyword.clone(), value);
        }
        upgrade::respell(&mut schema);
        for reference in references {
            if schema.contains_key("$ref") {
                walk::also_require(&mut schema, json!({ "$ref": reference }));
            } else {
                schema.insert("$ref".to_owned(), reference.into());
            }
        }
        Ok(schema.into())
    }

    /// What a reference becomes in the graph.
    fn reference(&mut self, keyword: &str, written: &str, from: &Place, scope: &Scope) -> Result<String, SchemaError> {
        let (address, fragment) = written.split_once('#').unwrap_or((written, ""));
        let origin = self.origin_of(from);
        let step = format!("/{keyword}");
        let mut place = match self.files.follow(from, written) {
            Ok(place) => place,
            // The validator has the meta-schemas built in.
            Err(_) if Draft::from_schema_uri(address) != Draft::Unknown => return Ok(written.to_owned()),
            Err(cause) => {
                let help = "a `$ref` is a path from the file that holds it, a `#/pointer` into that schema, or both";
                return Err(origin.error(&step, &format!("cannot resolve `{written}`: {cause}"), Some(help)));
            }
        };
        let anchors = &place.resource().1.dynamic_anchors;
        if keyword != "$ref"
            && anchors.iter().any(|(name, pointer)| name == fragment && *pointer == place.pointer)
            && let Some(outermost) = scope.get(fragment)
        {
            place = outermost.clone();
        }
        Ok(graph::reference_to(self.refer(place, scope, origin.in_contract(&step))))
    }

    fn origin_of(&self, place: &Place) -> Origin {
        Origin { pointer: place.pointer.clone(), ..self.targets[self.current].origin.clone() }
    }
}

/// The scope inside the resource that holds a place.
fn entering(place: &Place, outer: &Scope) -> Scope {
    let mut scope = outer.clone();
    for (name, pointer) in &place.resource().1.dynamic_anchors {
        scope.entry(name.clone()).or_insert_with(|| place.at(pointer.clone()));
    }
    scope
}

/// What a `$ref` calls a place: the last step of its pointer, or else its file's name if that says anything.
fn name_of(place: &Place) -> Option<String> {
    let mut steps = place.pointer.rsplit('/').filter(|step| !step.is_empty());
    // An index is a position, which no name may depend on.
    if let Some(step) = steps.find(|step| step.parse::<usize>().is_err()) {
        return Some(walk::unescape(step));
    }
    let file = place.document.name.as_ref()?.rsplit('/').next()?;
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem).trim_end_matches(".schema");
    (!matches!(stem, "" | "schema" | "index")).then(|| stem.to_owned())
}

fn check_syntax(schema: &Value, draft: Draft, origin: &Origin) -> Result<(), SchemaError> {
    let checked = match draft {
        Draft::Draft4 => jsonschema::draft4::meta::validate(schema),
        Draft::Draft6 => jsonschema::draft6::meta::validate(schema),
        Draft::Draft7 => jsonschema::draft7::meta::validate(schema),
        Draft::Draft201909 => jsonschema::draft201909::meta::validate(schema),
        Draft::Draft202012 => jsonschema::draft202012::meta::validate(schema),
        _ => {
            let help = "name one of drafts 4, 6, 7, 2019-09 and 2020-12, or leave `$schema` out for 2020-12";
            return Err(origin.error("/$schema", "`$schema` names no known draft of JSON Schema", Some(help)));
        }
    };
    checked.map_err(|error| syntax_error(&error, origin))
}

fn syntax_error(error: &ValidationError<'_>, origin: &Origin) -> SchemaError {
    let pointer = error.instance_path().as_str();
    let value = error.instance();
    let help = match pointer.rsplit('/').next() {
        Some("type") => Some("the types are object, array, string, integer, number, boolean and \"null\", in quotes"),
        Some("required") => Some("`required` belongs to the object, and lists the names of its required properties"),
        Some("items") if value.is_array() => Some("write `prefixItems`, or name an older draft in `$schema`"),
        Some("exclusiveMinimum" | "exclusiveMaximum") if value.is_boolean() => {
            Some("write the bound itself here, or name draft 4 in `$schema`")
        }
        _ => None,
    };
    let cause = match error.kind().keyword() {
        "anyOf" | "oneOf" => violation::shortened(format_args!("{value} is not allowed here")),
        _ => violation::shortened(error),
    };
    origin.error(pointer, &format!("invalid JSON Schema: {cause}"), help)
}
