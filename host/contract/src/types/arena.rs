//! Collects a contract's named types, merges those that are the same in WIT, and settles their names.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value;

use super::names::{Claim, distinct, squash};
use super::{Definition, Kind, Type, TypeId};

/// Names that the generated interfaces use, or that break the bindings of Rust, Python or TypeScript.
const RESERVED: &str = "json handle handlererror handlererrorretryable handlererrornonretryable handlererrorrpcerror \
    publishoptions publisherror calloptions callfailure guest self string vec box option some none result ok err \
    list tuple optional union any enum flag generic protocol callable mapping true false \
    array promise uint8array int32array uint32array bigint64array biguint64array float64array";

/// Why a type wants its name. A better reason keeps a contested one.
#[derive(Debug, Clone, Copy)]
pub(super) enum Rank {
    /// It is a message's payload, or has a name that Leveret makes.
    Root,
    /// A `title` or a `$ref` calls it so.
    Labelled,
    /// It is named after the way to it.
    Nested,
}

/// The names that a type would like.
#[derive(Debug, Clone)]
pub(super) struct Wish {
    pub name: String,
    pub rank: Rank,
    /// The whole way to it from its message, for when `name` is contested.
    pub full: String,
}

struct Entry {
    definition: Definition,
    wish: Wish,
    /// The same for types that WIT cannot tell apart.
    twins: usize,
    size: usize,
}

#[derive(Default)]
pub(super) struct Arena {
    entries: Vec<Entry>,
    signatures: HashMap<String, usize>,
}

pub(super) struct Settled {
    pub definitions: Vec<Definition>,
    /// One for each name in use, dependencies first.
    pub listed: Vec<TypeId>,
    pub uses_json: bool,
}

impl Arena {
    pub fn add(&mut self, wish: Wish, docs: Option<String>, kind: Kind) -> TypeId {
        let members = kind.members();
        let mut signature = format!("{} {:?}", wish.name, std::mem::discriminant(&kind));
        for (name, ty) in &members {
            signature.extend([" ", name, ":", &ty.map(|ty| self.signature(ty)).unwrap_or_default()]);
        }
        let size = 1 + match kind {
            // An enum adds nothing to a component's type size, but its cases add to each plan.
            Kind::Enum(_) => members.len() / 16,
            _ => members.iter().filter_map(|(_, ty)| *ty).map(|ty| self.size(ty)).sum(),
        };
        let next = self.signatures.len();
        let twins = *self.signatures.entry(signature).or_insert(next);
        self.entries.push(Entry { definition: Definition { name: wish.name.clone(), docs, kind }, wish, twins, size });
        TypeId(self.entries.len() - 1)
    }

    pub fn definition(&mut self, id: TypeId) -> &mut Definition {
        &mut self.entries[id.0].definition
    }

    fn signature(&self, ty: &Type) -> String {
        match ty {
            Type::Named(id) => self.entries[id.0].twins.to_string(),
            Type::Integer(integer) => integer.width.name().to_owned(),
            _ => {
                let parameters: Vec<_> = ty.parameters().iter().map(|ty| self.signature(ty)).collect();
                format!("{:?}<{}>", std::mem::discriminant(ty), parameters.join(","))
            }
        }
    }

    /// How many types this one is made of with every name written out, as a component's validator counts.
    pub fn size(&self, ty: &Type) -> usize {
        match ty {
            Type::Named(id) => self.entries[id.0].size,
            Type::Json => 2,
            Type::Map(map) => 3 + self.size(&map.value),
            _ => 1 + ty.parameters().iter().map(|ty| self.size(ty)).sum::<usize>(),
        }
    }

    /// Whether a valid value is of a kind and a size that the type can hold, as far as its top level shows.
    pub fn holds(&self, ty: &Type, value: &Value) -> bool {
        match ty {
            Type::Option(inner) => value.is_null() || self.holds(inner, value),
            Type::Integer(integer) => {
                let whole = value.as_number().and_then(|it| it.as_i128().or(Some(it.as_f64()? as i128)));
                whole.is_some_and(|whole| integer.width.range().contains(&whole))
            }
            Type::List(_) => value.is_array(),
            Type::Tuple(elements) => value.as_array().is_some_and(|array| array.len() == elements.len()),
            Type::Map(_) => value.is_object(),
            Type::Named(id) => value.is_object() || !matches!(self.entries[id.0].definition.kind, Kind::Record(_)),
            _ => true,
        }
    }

    /// Names the types that `roots` lead to.
    pub fn settle<'a>(self, roots: impl Iterator<Item = &'a Type>) -> Settled {
        let mut usage = Usage::default();
        roots.for_each(|root| usage.visit(&self, root));
        let claims: Vec<_> = usage.twins.values().map(|ids| self.claim(ids)).collect();
        let mut taken: HashSet<_> = RESERVED.split_whitespace().map(str::to_owned).collect();
        let names = loop {
            let names = distinct(&claims, &taken);
            let clashes = self.clashes(&usage, &names);
            if clashes.is_empty() {
                break names;
            }
            taken.extend(clashes);
        };
        let mut definitions: Vec<_> = self.entries.into_iter().map(|entry| entry.definition).collect();
        for (ids, name) in usage.twins.values().zip(&names) {
            ids.iter().for_each(|id| definitions[id.0].name.clone_from(name));
        }
        Settled { definitions, listed: usage.twins.values().map(|ids| ids[0]).collect(), uses_json: usage.json }
    }

    fn claim(&self, twins: &[TypeId]) -> Claim {
        let wishes = || twins.iter().map(|id| &self.entries[id.0].wish);
        let full = wishes().map(|wish| &wish.full).min_by_key(|&full| (full.len(), full)).cloned().unwrap_or_default();
        let mut choices = vec![self.entries[twins[0].0].wish.name.clone(), super::wit_name(&full)];
        choices.dedup();
        Claim { choices, seed: full, rank: wishes().map(|wish| wish.rank as u8).min().unwrap_or_default() }
    }

    /// The names that clash with what bindings derive from others: TypeScript has a type for each case of a variant,
    /// and C has a macro for each case and a type for each `list<T>` and `option<T>`.
    fn clashes(&self, usage: &Usage, names: &[String]) -> Vec<String> {
        let names: Vec<_> = names.iter().map(|name| squash(name)).collect();
        let in_use: HashSet<_> = names.iter().collect();
        let (mut derived, mut clashes, mut case_owners) = (Vec::new(), Vec::new(), HashMap::new());
        for ((twins, ids), name) in usage.twins.iter().zip(&names) {
            let wrappers = ["list", "option"].into_iter().filter(|&it| usage.wrapped.contains(&(it, *twins)));
            derived.extend(wrappers.map(|wrapper| format!("{wrapper}{name}")));
            let kind = &self.entries[ids[0].0].definition.kind;
            if matches!(kind, Kind::Record(_)) {
                continue;
            }
            for (case, _) in kind.members() {
                let joined = format!("{name}{}", squash(case));
                derived.extend(matches!(kind, Kind::Variant(_)).then(|| joined.clone()));
                clashes.extend(case_owners.insert(joined, name).map(|other| other.max(name).clone()));
            }
        }
        clashes.extend(derived.into_iter().filter(|name| in_use.contains(name)));
        clashes
    }
}

/// What some roots lead to.
#[derive(Default)]
struct Usage {
    seen: HashSet<TypeId>,
    twins: IndexMap<usize, Vec<TypeId>>,
    wrapped: HashSet<(&'static str, usize)>,
    json: bool,
}

impl Usage {
    fn visit(&mut self, arena: &Arena, ty: &Type) {
        match ty {
            Type::Json => self.json = true,
            Type::Named(id) if self.seen.insert(*id) => {
                let entry = &arena.entries[id.0];
                entry.definition.kind.members().iter().filter_map(|(_, ty)| *ty).for_each(|ty| self.visit(arena, ty));
                self.twins.entry(entry.twins).or_default().push(*id);
            }
            Type::List(inner) | Type::Option(inner) if let Type::Named(id) = **inner => {
                let wrapper = if matches!(ty, Type::List(_)) { "list" } else { "option" };
                self.wrapped.insert((wrapper, arena.entries[id.0].twins));
            }
            _ => {}
        }
        ty.parameters().iter().for_each(|ty| self.visit(arena, ty));
    }
}
