//! Reads a schema as a list of alternatives, each a list of plain schemas that all apply.

use std::collections::HashSet;

use jsonschema::{JsonType, JsonTypeSet};
use serde_json::Value;

use super::recursion::Recursion;
use crate::schema::graph::Graph;
use crate::schema::walk::elements;

/// The work that one schema may take. Past it, what remains is `json`.
const MAX_STEPS: usize = 400_000;
/// Unions that apply together multiply.
const MAX_ALTERNATIVES: usize = 1000;

const OBJECT_KEYWORDS: [&str; 3] = ["properties", "additionalProperties", "patternProperties"];
const ARRAY_KEYWORDS: [&str; 2] = ["items", "prefixItems"];
const VALUE_KEYWORDS: [&str; 2] = ["enum", "const"];
const UNION_KEYWORDS: [&str; 2] = ["oneOf", "anyOf"];

/// One schema object, and how it was reached.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub schema: &'a Value,
    definition: usize,
    /// Where the recursion that it belongs to was entered.
    entry: usize,
}

impl<'a> Part<'a> {
    /// A schema written inside this one.
    pub fn child(self, schema: &'a Value) -> Self {
        Self { schema, ..self }
    }

    pub fn identity(&self) -> (*const Value, usize) {
        (self.schema, self.entry)
    }

    fn has_any(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.schema.get(keyword).is_some())
    }

    fn defines_content(&self) -> bool {
        [&OBJECT_KEYWORDS[..], &ARRAY_KEYWORDS, &VALUE_KEYWORDS, &UNION_KEYWORDS].iter().any(|it| self.has_any(it))
    }
}

/// Schemas that all apply to a value, with `$ref` and `allOf` followed.
#[derive(Clone, Default)]
pub(super) struct Merged<'a> {
    pub parts: Vec<Part<'a>>,
    /// Why they cannot all be read.
    pub opaque: Option<&'static str>,
}

impl<'a> Merged<'a> {
    /// Each value of a keyword.
    pub fn all(&self, keyword: &'static str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.schema.get(keyword))
    }

    /// Each value of a keyword that holds one schema.
    pub fn children(&self, keyword: &'static str) -> impl Iterator<Item = Part<'a>> {
        self.parts.iter().filter_map(move |part| Some(part.child(part.schema.get(keyword)?)))
    }

    pub fn text(&self, keyword: &'static str) -> Option<&'a str> {
        self.all(keyword).find_map(Value::as_str)
    }

    /// The only values allowed, if they are listed.
    pub fn values(&self) -> Option<Vec<&'a Value>> {
        let enums = self.all("enum").filter_map(Value::as_array).map(Vec::as_slice);
        let mut lists = self.all("const").map(std::slice::from_ref).chain(enums);
        let mut values: Vec<_> = lists.next()?.iter().collect();
        for list in lists {
            // Numbers can be equal yet written differently. To keep too many only widens the type.
            let strings: HashSet<_> = list.iter().filter_map(Value::as_str).collect();
            values.retain(|value| value.as_str().map_or(!list.iter().all(Value::is_string), |it| strings.contains(it)));
        }
        Some(values)
    }

    /// The kinds of value allowed, or `None` if nothing says. `properties` and `items` are taken to say.
    pub fn kinds(&self) -> Option<JsonTypeSet> {
        if self.parts.iter().any(|part| part.schema == &Value::Bool(false)) {
            return Some(JsonTypeSet::empty());
        }
        let set = |kinds: &mut dyn Iterator<Item = JsonType>| {
            let kinds = kinds.fold(JsonTypeSet::empty(), JsonTypeSet::insert);
            if kinds.contains(JsonType::Number) { kinds.insert(JsonType::Integer) } else { kinds }
        };
        let declared =
            self.parts.iter().filter(|part| part.has_any(&["type"])).map(|part| {
                set(&mut elements(part.schema, "type").iter().filter_map(|name| name.as_str()?.parse().ok()))
            });
        let listed = self.values().map(|values| set(&mut values.into_iter().map(kind_of)));
        let both = |a: JsonTypeSet, b: JsonTypeSet| set(&mut a.iter().filter(|&kind| b.contains(kind)));
        declared.chain(listed).reduce(both).or_else(|| {
            let implied = [(JsonType::Object, &OBJECT_KEYWORDS[..]), (JsonType::Array, &ARRAY_KEYWORDS)];
            let present = implied.iter().filter(|(_, keywords)| self.parts.iter().any(|it| it.has_any(keywords)));
            Some(set(&mut present.map(|(kind, _)| *kind))).filter(|kinds| !kinds.is_empty())
        })
    }

    fn has_shape(&self) -> bool {
        self.opaque.is_some() || self.parts.iter().any(|part| part.defines_content() || part.has_any(&["type"]))
    }
}

fn kind_of(value: &Value) -> JsonType {
    match value.as_f64() {
        Some(number) if number.fract() == 0.0 && number.abs() <= u64::MAX as f64 => JsonType::Integer,
        Some(_) => JsonType::Number,
        None => JsonType::from(value),
    }
}

/// One way to satisfy a schema: a branch of each of its unions.
#[derive(Clone, Default)]
pub(super) struct Alternative<'a> {
    pub merged: Merged<'a>,
    pub branches: Vec<&'a Value>,
    /// What the innermost branch with a name is called.
    pub label: Option<&'a str>,
    pub docs: Option<&'a str>,
    /// Whether a value may satisfy another alternative too.
    pub overlaps: bool,
    /// How many of its unions are dealt with.
    unions_done: usize,
}

pub(super) struct Reader<'a> {
    graph: &'a Graph,
    recursion: Recursion,
    steps: usize,
}

impl<'a> Reader<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, recursion: Recursion::of(graph), steps: 0 }
    }

    pub fn root(&self) -> Part<'a> {
        Part { schema: self.graph.root(), definition: 0, entry: 0 }
    }

    /// Counts work, and tells whether there has been too much.
    pub fn spend(&mut self, steps: usize) -> bool {
        self.steps += steps;
        self.steps > MAX_STEPS
    }

    pub fn merge(&mut self, parts: &[Part<'a>]) -> Merged<'a> {
        let mut merged = Merged::default();
        self.merge_into(&mut merged, parts);
        merged
    }

    fn merge_into(&mut self, merged: &mut Merged<'a>, parts: &[Part<'a>]) {
        let mut seen: HashSet<_> = merged.parts.iter().map(Part::identity).collect();
        let mut pending: Vec<_> = parts.iter().rev().copied().collect();
        while let Some(part) = pending.pop() {
            if self.spend(1) {
                merged.opaque = Some(super::TOO_COMPLEX);
                return;
            } else if !seen.insert(part.identity()) {
                continue;
            }
            merged.parts.push(part);
            pending.extend(elements(part.schema, "allOf").iter().rev().map(|schema| part.child(schema)));
            match self.follow(part) {
                Ok(target) => pending.extend(target),
                Err(reason) => merged.opaque = Some(reason),
            }
        }
    }

    fn follow(&mut self, part: Part<'a>) -> Result<Option<Part<'a>>, &'static str> {
        if !part.has_any(&["$ref"]) {
            return Ok(None);
        }
        let definition = self.graph.target(part.schema).ok_or("it is itself a schema")?;
        let entry = self.recursion.follow(part.entry, part.definition, definition);
        let entry = entry.ok_or("it refers back to a schema that contains it, and WIT has no recursion")?;
        Ok(Some(Part { schema: &self.graph.definitions[definition].schema, definition, entry }))
    }

    /// The `title` or `$ref` name of a schema, looking through those that only wrap another.
    pub fn label(&self, schema: &'a Value) -> Option<&'a str> {
        let wraps = !Part { schema, ..self.root() }.defines_content();
        let target = self.graph.target(schema).map(|target| &self.graph.definitions[target]);
        let inner = match (target, elements(schema, "allOf")) {
            (Some(target), []) if wraps => self.label(&target.schema).or(target.name.as_deref()),
            (None, [only]) if wraps => self.label(only),
            _ => None,
        };
        // A title in another script would only be spelled as code points.
        inner.or(schema["title"].as_str()).filter(|label| label.contains(|it: char| it.is_ascii_alphanumeric()))
    }

    /// The alternatives of any of some merged schemas, in the order written. `None` if there are too many.
    pub fn alternatives(&mut self, choices: Vec<Merged<'a>>) -> Option<Vec<Alternative<'a>>> {
        let overlaps = choices.len() > 1;
        let start = |merged: Merged<'a>| {
            let branches: Vec<_> = merged.parts.iter().filter(|_| overlaps).map(|part| part.schema).collect();
            let label = branches.first().and_then(|branch| self.label(branch));
            Alternative { merged, branches, label, overlaps, ..Alternative::default() }
        };
        let mut pending: Vec<_> = choices.into_iter().rev().map(start).collect();
        let mut found = Vec::new();
        while let Some(mut base) = pending.pop() {
            let unions = base.merged.parts.iter().flat_map(|&part| UNION_KEYWORDS.map(|keyword| (part, keyword)));
            let next = unions.filter(|(part, keyword)| part.has_any(&[keyword])).nth(base.unions_done);
            let Some((part, keyword)) = next else {
                found.push(base);
                continue;
            };
            base.unions_done += 1;
            let branches: Vec<_> = elements(part.schema, keyword).iter().map(|it| part.child(it)).collect();
            let alone: Vec<_> = branches.iter().map(|&branch| self.merge(&[branch])).collect();
            // A union of mere conditions, such as `required`, changes no type.
            let shapes = alone.iter().any(Merged::has_shape);
            let work = base.merged.parts.len() * branches.len();
            if self.spend(work) || (shapes && found.len() + pending.len() + branches.len() > MAX_ALTERNATIVES) {
                return None;
            } else if !shapes {
                pending.push(base);
                continue;
            }
            for (&branch, alone) in branches.iter().zip(&alone).rev() {
                let mut alternative = base.clone();
                self.merge_into(&mut alternative.merged, &[branch]);
                alternative.branches.push(branch.schema);
                alternative.label = self.label(branch.schema).or(base.label);
                alternative.docs = alone.text("description").or(base.docs);
                alternative.overlaps |= keyword == "anyOf";
                pending.push(alternative);
            }
        }
        Some(found)
    }
}
