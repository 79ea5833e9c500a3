//! The types themselves. Every `name` is a WIT name without any `%` escape; every `key` is a JSON name.

use std::fmt;

use serde_json::Value;

use super::select::{Matcher, Selector};

/// A WIT type, with what it means in JSON.
#[derive(Debug, Clone)]
pub enum Type {
    /// `bool`.
    Bool,
    /// `u32`, `s32`, `u64` or `s64`.
    Integer(Integer),
    /// `f64`.
    F64,
    /// `string`.
    String,
    /// `list<u8>`: a whole body that is not JSON.
    Bytes,
    /// `record json { json-text: string }`: any value, as text.
    Json,
    /// `list<T>`: an array.
    List(Box<Type>),
    /// `tuple<...>`: an array of fixed length.
    Tuple(Vec<Type>),
    /// `list<tuple<string, T>>`: an object's members.
    Map(Box<Map>),
    /// `option<T>`, whose `none` is `null`; but see [`Presence::Optional`].
    Option(Box<Type>),
    /// A record, an enum or a variant: see [`TypeModel::definition`](super::TypeModel::definition).
    Named(TypeId),
}

impl Type {
    /// The types in its angle brackets, without a map's `string`.
    pub fn parameters(&self) -> &[Type] {
        match self {
            Self::List(inner) | Self::Option(inner) => std::slice::from_ref(inner),
            Self::Map(map) => std::slice::from_ref(&map.value),
            Self::Tuple(elements) => elements,
            _ => &[],
        }
    }
}

/// An integer type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Integer {
    /// Its WIT type.
    pub width: Width,
    /// The least value that the schema allows, or `i128::MIN`.
    pub min: i128,
    /// The greatest, or `i128::MAX`.
    pub max: i128,
}

/// WIT's integer types. A schema gives only the last four.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are WIT's")]
pub enum Width {
    U8,
    S8,
    U16,
    S16,
    U32,
    S32,
    U64,
    S64,
}

impl Width {
    /// Its name in WIT.
    pub fn name(self) -> &'static str {
        ["u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64"][self as usize]
    }

    /// The values that it holds.
    pub fn range(self) -> std::ops::RangeInclusive<i128> {
        let bits = 8 << (self as u32 / 2);
        match self {
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => 0..=(1 << bits) - 1,
            Self::S8 | Self::S16 | Self::S32 | Self::S64 => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
        }
    }
}

impl Integer {
    pub(super) fn between(min: i128, max: i128) -> Self {
        let holds = |width: &Width| width.range().contains(&min) && width.range().contains(&max);
        let beyond_signed = min > i64::MAX.into() || (min >= 0 && max > i64::MAX.into() && max < i128::MAX);
        let wide = if beyond_signed { Width::U64 } else { Width::S64 };
        Self { width: [Width::U32, Width::S32].into_iter().find(holds).unwrap_or(wide), min, max }
    }
}

/// The members of an object whose keys are data.
#[derive(Debug, Clone)]
pub struct Map {
    /// The type of each value.
    pub value: Type,
    /// Which keys the schema declares, if not all.
    pub keys: Option<Matcher>,
}

/// Stands for a [`Definition`]. Two ids may have the same name, and then they are one type in WIT.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TypeId(pub(super) usize);

/// A type with a name, in the `types` interface.
#[derive(Debug, Clone)]
pub struct Definition {
    /// Its name.
    pub name: String,
    /// The schema's description: any text at all.
    pub docs: Option<String>,
    /// What it holds.
    pub kind: Kind,
}

/// What a named type holds. None of these is ever empty.
#[derive(Debug, Clone)]
pub enum Kind {
    /// An object, with fields in the schema's order.
    Record(Vec<Field>),
    /// One of some strings.
    Enum(Vec<EnumCase>),
    /// One of several types.
    Variant(Vec<Case>),
}

impl Kind {
    /// The name of each field or case, and its type if it has one.
    pub fn members(&self) -> Vec<(&str, Option<&Type>)> {
        match self {
            Self::Record(fields) => fields.iter().map(|field| (&*field.name, Some(&field.ty))).collect(),
            Self::Enum(cases) => cases.iter().map(|case| (&*case.name, None)).collect(),
            Self::Variant(cases) => cases.iter().map(|case| (&*case.name, case.ty.as_ref())).collect(),
        }
    }
}

/// A field of a record.
#[derive(Debug, Clone)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its property. Empty for [`Presence::Rest`].
    pub key: String,
    /// The schema's description.
    pub docs: Option<String>,
    /// Its whole WIT type, with the `option` of an optional field.
    pub ty: Type,
    /// Whether the property has to be there.
    pub presence: Presence,
}

/// Whether a property has to be there.
#[derive(Debug, Clone, PartialEq)]
pub enum Presence {
    /// It does.
    Required,
    /// No: the field's type is an `option`, whose `none` means absent.
    Optional,
    /// No: the host fills in this value.
    Default(Value),
    /// The field is a [`Type::Map`] of the members that no other field holds.
    Rest,
}

/// A case of an enum.
#[derive(Debug, Clone)]
pub struct EnumCase {
    /// Its name.
    pub name: String,
    /// The string that it stands for.
    pub value: String,
    /// The schema's description.
    pub docs: Option<String>,
}

/// A case of a variant. In JSON it is just its payload.
#[derive(Debug, Clone)]
pub struct Case {
    /// Its name.
    pub name: String,
    /// The schema's description.
    pub docs: Option<String>,
    /// Its payload. Only an RPC error without `data` has none.
    pub ty: Option<Type>,
    pub(super) selector: Selector,
}

/// A place where a schema has no better type than `json`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fallback {
    /// The schema, such as `messages.order.payload`.
    pub schema: String,
    /// The way down to the place, such as `.items[].extra`.
    pub path: String,
    /// Why.
    pub reason: &'static str,
}

impl fmt::Display for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}{}` is `json`: {}", self.schema, self.path.escape_debug(), self.reason)
    }
}
