//! A type as a built component knows it: structure and member names, and nothing of JSON.

use std::fmt;

use crate::types::{JSON_FIELD, Kind, Type, TypeModel, Width};

/// A component's type.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are WIT's")]
pub enum Shape {
    Bool,
    Integer(Width),
    F64,
    String,
    List(Box<Shape>),
    Tuple(Vec<Shape>),
    Option(Box<Shape>),
    Record(Vec<(String, Shape)>),
    Enum(Vec<String>),
    Variant(Vec<(String, Option<Shape>)>),
    /// One that no schema gives, by its WIT keyword.
    Other(&'static str),
}

impl Shape {
    pub(super) fn is_json(&self) -> bool {
        matches!(self, Self::Record(fields) if matches!(&fields[..], [(name, Self::String)] if name == JSON_FIELD))
    }

    /// The `T` of `list<tuple<string, T>>`.
    pub(super) fn map_value(&self) -> Option<&Self> {
        let Self::List(entry) = self else { return None };
        let Self::Tuple(entry) = &**entry else { return None };
        if let [Self::String, value] = &entry[..] { Some(value) } else { None }
    }
}

impl TypeModel {
    /// What a component built from this model has for a type.
    pub fn shape(&self, ty: &Type) -> Shape {
        match ty {
            Type::Bool => Shape::Bool,
            Type::Integer(integer) => Shape::Integer(integer.width),
            Type::F64 => Shape::F64,
            Type::String => Shape::String,
            Type::Bytes => Shape::List(Shape::Integer(Width::U8).into()),
            Type::Json => Shape::Record(vec![(JSON_FIELD.to_owned(), Shape::String)]),
            Type::List(element) => Shape::List(self.shape(element).into()),
            Type::Tuple(elements) => Shape::Tuple(elements.iter().map(|ty| self.shape(ty)).collect()),
            Type::Map(map) => Shape::List(Shape::Tuple(vec![Shape::String, self.shape(&map.value)]).into()),
            Type::Option(inner) => Shape::Option(self.shape(inner).into()),
            Type::Named(id) => match &self.definition(*id).kind {
                Kind::Record(all) => {
                    Shape::Record(all.iter().map(|it| (it.name.clone(), self.shape(&it.ty))).collect())
                }
                Kind::Enum(all) => Shape::Enum(all.iter().map(|it| it.name.clone()).collect()),
                Kind::Variant(all) => Shape::Variant(
                    all.iter().map(|it| (it.name.clone(), it.ty.as_ref().map(|ty| self.shape(ty)))).collect(),
                ),
            },
        }
    }
}

/// Short, for a message: of a named type it gives just the first few members' names.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn few<T: ToString>(all: impl ExactSizeIterator<Item = T>) -> String {
            let more = if all.len() > 4 { ", ..." } else { "" };
            all.take(4).map(|it| it.to_string()).collect::<Vec<_>>().join(", ") + more
        }
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Integer(width) => f.write_str(width.name()),
            Self::F64 => f.write_str("f64"),
            Self::String => f.write_str("string"),
            Self::List(element) => write!(f, "list<{element}>"),
            Self::Tuple(elements) => write!(f, "tuple<{}>", few(elements.iter())),
            Self::Option(inner) => write!(f, "option<{inner}>"),
            Self::Record(_) if self.is_json() => f.write_str("json"),
            Self::Record(fields) => write!(f, "record {{ {} }}", few(fields.iter().map(|(name, _)| name))),
            Self::Enum(cases) => write!(f, "enum {{ {} }}", few(cases.iter())),
            Self::Variant(cases) => write!(f, "variant {{ {} }}", few(cases.iter().map(|(name, _)| name))),
            Self::Other(keyword) => f.write_str(keyword),
        }
    }
}
