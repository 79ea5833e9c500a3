//! Builds the type of one schema. This never fails: what has no better type is `json`.
//!
//! A type may allow more than its schema, since validation always uses the whole schema.

mod containers;
mod reader;
mod recursion;
mod scalars;
mod unions;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use self::reader::{Part, Reader};
use super::arena::{Arena, Rank, Wish};
use super::{Fallback, Type, wit_name};
use crate::schema::Schema;
use crate::schema::graph::Graph;

/// A component may nest types 100 deep, and some compilers give up sooner.
const MAX_DEPTH: usize = 48;
/// A component's types may have a million parts in all, and a record or an enum 10,000 members.
const MAX_SIZE: usize = 10_000;

const TOO_COMPLEX: &str = "its schema has too many combinations";
const TOO_LARGE: &str = "the type would be too large for a component";

/// Where a type is wanted.
#[derive(Clone)]
struct Site {
    wish: Wish,
    /// For a [`Fallback`].
    path: String,
    /// How many WIT types are around it.
    depth: usize,
}

impl Site {
    /// A site `depth` types further in, with `word` added to its names and `step` to its path.
    fn inner(&self, word: &str, step: &str, depth: usize) -> Self {
        let name = wit_name(&format!("{}-{}", self.wish.name, wit_name(word)));
        let wish = Wish { name, rank: Rank::Nested, full: format!("{} {word}", self.wish.full) };
        Self { wish, path: format!("{}{step}", self.path), depth: self.depth + depth }
    }

    fn labelled(&self, label: Option<&str>) -> Self {
        let mut site = self.clone();
        if let Some(name) = label.map(wit_name).filter(|name| *name != self.wish.name) {
            (site.wish.name, site.wish.rank) = (name, Rank::Labelled);
        }
        site
    }
}

/// The schemas of each choice, then the name and the depth of the site.
type MemoKey = (Vec<Vec<(*const Value, usize)>>, String, usize);

struct Builder<'a> {
    graph: &'a Arc<Graph>,
    reader: Reader<'a>,
    arena: &'a mut Arena,
    location: &'a str,
    fallbacks: &'a mut Vec<Fallback>,
    /// Keeps shared `$ref`s from multiplying the work.
    built: HashMap<MemoKey, Option<Type>>,
}

/// The type of the schema at `location` in a contract.
pub(super) fn build(
    schema: &Schema,
    wish: Wish,
    location: &str,
    arena: &mut Arena,
    fallbacks: &mut Vec<Fallback>,
) -> Type {
    let graph = schema.graph();
    let mut builder = Builder { graph, reader: Reader::new(graph), arena, location, fallbacks, built: HashMap::new() };
    let root = builder.reader.root();
    builder.type_of(&[vec![root]], &Site { wish, path: String::new(), depth: 0 })
}

impl<'a> Builder<'a> {
    fn json(&mut self, site: &Site, reason: &'static str) -> Type {
        self.fallbacks.push(Fallback { schema: self.location.to_owned(), path: site.path.clone(), reason });
        Type::Json
    }

    /// The type of a value that satisfies all the schemas of any one choice.
    fn type_of(&mut self, choices: &[Vec<Part<'a>>], site: &Site) -> Type {
        self.type_if_any(choices, site).unwrap_or_else(|| self.json(site, "its schema accepts no value"))
    }

    /// As [`Self::type_of`], or `None` if no value can.
    fn type_if_any(&mut self, choices: &[Vec<Part<'a>>], site: &Site) -> Option<Type> {
        if site.depth > MAX_DEPTH {
            return Some(self.json(site, "it is nested too deep for a component"));
        }
        let label = match choices {
            [only] => only.iter().find_map(|part| self.reader.label(part.schema)),
            _ => None,
        };
        let site = &site.labelled(label);
        let choices: Vec<_> = choices.iter().map(|parts| self.reader.merge(parts)).collect();
        let identities = choices.iter().map(|merged| {
            let says_more = |part: &&Part<'_>| merged.opaque.is_some() || !only_refers(part.schema);
            merged.parts.iter().filter(says_more).map(Part::identity).collect()
        });
        let key = (identities.collect(), site.wish.name.clone(), site.depth);
        if let Some(built) = self.built.get(&key) {
            return built.clone();
        }
        let ty = match self.reader.alternatives(choices) {
            Some(alternatives) => self.union(&alternatives, site),
            None => Some(self.json(site, TOO_COMPLEX)),
        };
        let ty = ty.map(|ty| if self.arena.size(&ty) > MAX_SIZE { self.json(site, TOO_LARGE) } else { ty });
        self.built.insert(key, ty.clone());
        ty
    }
}

fn only_refers(schema: &Value) -> bool {
    let refers = |keyword: &String| keyword == "$ref" || keyword == "allOf" || crate::schema::is_annotation(keyword);
    schema.as_object().is_some_and(|schema| schema.keys().all(refers))
}
