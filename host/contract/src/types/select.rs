//! Decides which case of a variant a valid value belongs to.

use std::sync::{Arc, OnceLock};

use jsonschema::json::{Json, JsonText};
use serde_json::Value;

use super::{Case, Definition, Kind, Presence, Type, TypeId};
use crate::json::{self, Array, Node, Object, Read};
use crate::schema::Validator;
use crate::schema::graph::Graph;

/// Tests values against a part of a schema. Few are ever asked, so each is compiled on first use.
#[derive(Debug, Clone)]
pub struct Matcher(Arc<(Arc<Graph>, Value, OnceLock<Option<Validator>>)>);

impl Matcher {
    pub(super) fn new(graph: &Arc<Graph>, schema: Value) -> Self {
        Self(Arc::new((graph.clone(), schema, OnceLock::new())))
    }

    pub(super) fn accepts(&self, node: Node<'_>) -> bool {
        let (graph, schema, validator) = &*self.0;
        validator.get_or_init(|| graph.validator(schema).ok()).as_ref().is_some_and(|it| it.is_valid(node))
    }

    /// Whether it accepts this string.
    pub fn accepts_key(&self, key: &str) -> bool {
        JsonText::with_string_node(&mut Default::default(), key, |node| self.accepts(node))
    }
}

/// What a case takes, beyond what its type shows.
#[derive(Debug, Clone, Default)]
pub(super) struct Selector {
    /// The variant's discriminator, and the values that it has in this case.
    pub tag: Option<(String, Vec<Value>)>,
    /// The branches that the case stands for. Without it, the case takes what no single other one can hold.
    pub matcher: Option<Matcher>,
}

/// Picks the case of one variant for a value.
#[derive(Debug, Clone)]
pub struct Chooser {
    pub(super) definitions: Arc<[Definition]>,
    pub(super) variant: TypeId,
}

impl Chooser {
    /// The index of the case for a valid value, unless each would lose something that the schema declares.
    pub fn choose(&self, node: Node<'_>) -> Option<usize> {
        match self.kind(self.variant) {
            Kind::Variant(cases) => self.choose_among(cases, node),
            _ => None,
        }
    }

    fn kind(&self, id: TypeId) -> &Kind {
        &self.definitions[id.0].kind
    }

    fn choose_among(&self, cases: &[Case], node: Node<'_>) -> Option<usize> {
        let key = cases.iter().find_map(|case| case.selector.tag.as_ref()).map(|(key, _)| key);
        let tag = key.and_then(|key| node.as_object()?.get(key));
        let candidates = cases.iter().enumerate().filter_map(|(index, case)| {
            let (ty, matcher) = (case.ty.as_ref()?, case.selector.matcher.as_ref()?);
            let tagged = tag.zip(case.selector.tag.as_ref());
            let tag_agrees = tagged.is_none_or(|(tag, (_, values))| values.iter().any(|it| tag.equals_value(it)));
            (tag_agrees && self.admits(ty, node)).then_some((index, ty, matcher))
        });
        let mut glance = candidates.clone();
        if let (Some((only, ..)), None) = (glance.next(), glance.next()) {
            return Some(only);
        }
        let matching = candidates.filter(|(.., matcher)| matcher.accepts(node));
        let (untyped, typed): (Vec<_>, Vec<_>) = matching.partition(|(_, ty, _)| matches!(ty, Type::Json));
        let lossless = typed.iter().find(|(index, ty, _)| {
            typed.iter().all(|(other, other_ty, _)| index == other || self.covers(ty, other_ty, node))
        });
        let several = || cases.iter().position(|case| case.selector.matcher.is_none());
        lossless.or(untyped.first()).map(|(index, ..)| *index).or_else(several)
    }

    /// Whether a value is of the right kind for a case's payload.
    fn admits(&self, ty: &Type, node: Node<'_>) -> bool {
        match ty {
            Type::Bool => node.as_boolean().is_some(),
            Type::Integer(integer) => json::integer(node).is_some_and(|it| integer.width.range().contains(&it)),
            Type::F64 => json::float(node).is_some(),
            Type::String => node.is_string(),
            Type::List(_) => node.as_array().is_some(),
            Type::Tuple(elements) => node.as_array().is_some_and(|array| array.len() == elements.len()),
            Type::Named(id) if matches!(self.kind(*id), Kind::Enum(_)) => node.is_string(),
            Type::Map(_) | Type::Named(_) => node.as_object().is_some(),
            Type::Json | Type::Bytes | Type::Option(_) => true,
        }
    }

    /// Whether `ty` keeps every part of a value that `other` keeps.
    fn covers(&self, ty: &Type, other: &Type, node: Node<'_>) -> bool {
        let (ty, other) = (self.narrow(ty, node), self.narrow(other, node));
        let keeps = |ty: Option<&Type>, other: Option<&Type>, node| {
            other.is_none_or(|other| ty.is_some_and(|ty| self.covers(ty, other, node)))
        };
        if matches!(ty, Type::Json) {
            true
        } else if let Some(object) = node.as_object() {
            object.members().all(|(key, value)| keeps(self.member(ty, &key), self.member(other, &key), value))
        } else if let Some(array) = node.as_array() {
            array.elements().enumerate().all(|(at, value)| keeps(element(ty, at), element(other, at), value))
        } else {
            !node.is_number() || self.admits(ty, node) || !self.admits(other, node)
        }
    }

    /// The type that holds a value, past any option or variant.
    fn narrow<'a>(&'a self, ty: &'a Type, node: Node<'_>) -> &'a Type {
        match ty {
            Type::Option(inner) => self.narrow(inner, node),
            Type::Named(id) if let Kind::Variant(cases) = self.kind(*id) => {
                self.choose_among(cases, node).and_then(|index| cases[index].ty.as_ref()).unwrap_or(ty)
            }
            _ => ty,
        }
    }

    fn member<'a>(&'a self, ty: &'a Type, key: &str) -> Option<&'a Type> {
        match ty {
            Type::Json => Some(ty),
            Type::Map(map) => map.keys.as_ref().is_none_or(|keys| keys.accepts_key(key)).then_some(&map.value),
            // The rest comes last.
            Type::Named(id) if let Kind::Record(fields) = self.kind(*id) => {
                fields.iter().find_map(|field| match field.presence {
                    Presence::Rest => self.member(&field.ty, key),
                    _ => (field.key == key).then_some(&field.ty),
                })
            }
            _ => None,
        }
    }
}

fn element(ty: &Type, index: usize) -> Option<&Type> {
    match ty {
        Type::Json => Some(ty),
        Type::List(element) => Some(element),
        Type::Tuple(elements) => elements.get(index),
        _ => None,
    }
}
