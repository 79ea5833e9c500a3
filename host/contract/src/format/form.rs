//! Reads typed values from a document without stopping at a mistake.
//!
//! Serde gives up at the first error and forgets positions. [`record!`] lists each key once, and yields both its reader
//! and its JSON Schema.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::document::{Content, Member, Node, Scalar};
use crate::report::{Report, Span, one_of};

/// The key that a value was written under.
#[derive(Debug, Clone, Default)]
pub(crate) struct Key {
    pub name: String,
    pub span: Span,
}

/// Something that a key can hold.
pub(crate) trait Form: Sized {
    /// Whether `key:` with nothing after it is the same as no key.
    const EMPTY_IS_ABSENT: bool = true;

    /// Returns `None` after reporting why.
    fn read(node: &Node, key: &Key, report: &mut Report) -> Option<Self>;
}

/// One key of a record: absent, written wrongly, or read.
#[derive(Debug)]
pub(crate) struct Field<T> {
    pub value: Option<T>,
    /// Where its key is, if it is written.
    pub key_span: Option<Span>,
    /// Where its value is, or else the record's own name.
    pub span: Span,
}

impl<T> Field<T> {
    pub fn absent(record: Span) -> Self {
        Self { value: None, key_span: None, span: record }
    }

    pub fn is_written(&self) -> bool {
        self.key_span.is_some()
    }

    /// Whether it is written, and an error already says what is wrong with it.
    pub fn is_faulty(&self) -> bool {
        self.is_written() && self.value.is_none()
    }

    pub fn or(&self, default: T) -> T
    where
        T: Copy,
    {
        self.value.unwrap_or(default)
    }

    pub fn fill(&mut self, name: &str, member: &Member, report: &mut Report)
    where
        T: Form,
    {
        if T::EMPTY_IS_ABSENT && member.value.is_null() {
            return;
        }
        let key = Key { name: name.to_owned(), span: member.key_span };
        let span = if member.value.text().is_some() { member.value.span } else { key.span };
        *self = Self { value: T::read(&member.value, &key, report), key_span: Some(key.span), span };
    }
}

impl<T> Field<Named<T>> {
    pub fn entries(&self) -> impl Iterator<Item = &T> {
        self.value.iter().flat_map(|named| named.0.values())
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        self.value.as_ref()?.0.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.value.iter().flat_map(|named| named.0.keys()).map(String::as_str)
    }
}

pub(crate) fn mismatch<T>(node: &Node, key: &Key, expected: &str, help: &str, report: &mut Report) -> Option<T> {
    let at = if node.text().is_some() { node.span } else { key.span };
    report.error(at, format!("`{}` must be {expected}, but it is {}", key.name, node.describe()), help);
    None
}

/// The members of a map. An empty entry, such as `orders:`, has none.
pub(crate) fn members<'a>(node: &'a Node, key: &Key, report: &mut Report) -> Option<Vec<(&'a str, &'a Member)>> {
    match &*node.content {
        Content::Map(members) => Some(members.iter().map(|(name, member)| (name.as_str(), member)).collect()),
        _ if node.is_null() => Some(Vec::new()),
        _ => mismatch(node, key, "a map", "write `name: value` pairs under it, with no `-` before them", report),
    }
}

/// Which of a record's keys `name` is, or was meant to be.
pub(crate) fn known_key(
    name: &str,
    member: &Member,
    what: &str,
    keys: &[&'static str],
    report: &mut Report,
) -> Option<&'static str> {
    // As in OpenAPI and Compose files, `x-` keys are the user's own: a place for anchors. `$schema` is the editor's.
    if (name.starts_with("x-") || name == "$schema") && what == super::ContractFile::WHAT {
        return None;
    }
    keys.iter().copied().find(|key| *key == name).or_else(|| {
        let otherwise = if name.starts_with("x-") && keys.contains(&"arguments") {
            "raw AMQP arguments go under `arguments`".to_owned()
        } else {
            format!("{what} may have {}", one_of(keys.iter().copied()))
        };
        let message = format!("unknown key `{name}` in {what}");
        report.unknown(member.key_span, message, name, keys.iter().copied(), otherwise)
    })
}

pub(crate) fn described<T: JsonSchema>(generator: &mut SchemaGenerator, doc: &str) -> Schema {
    let mut schema = generator.subschema_for::<T>();
    schema.insert("description".to_owned(), doc.trim().into());
    schema
}

/// Defines a map with fixed keys. Doc comments become the descriptions that editors show.
macro_rules! record {
    (
        $record:ident is $what:literal, requires [$($required:ident),*] {
            $( $(#[doc = $doc:literal])+ $key:literal $field:ident: $form:ty, )+
        }
    ) => {
        #[derive(Debug)]
        pub(crate) struct $record {
            pub key: Key,
            $( $(#[doc = $doc])+ pub $field: Field<$form>, )+
        }

        impl $record {
            pub const WHAT: &str = $what;
            const REQUIRED: &[&str] = &[$(stringify!($required)),*];
        }

        impl Form for $record {
            fn read(node: &Node, key: &Key, report: &mut Report) -> Option<Self> {
                let mut record = Self { key: key.clone(), $($field: Field::absent(key.span),)+ };
                for (name, member) in form::members(node, key, report)? {
                    match form::known_key(name, member, Self::WHAT, &[$($key),+], report) {
                        $( Some($key) => record.$field.fill($key, member, report), )+
                        _ => {}
                    }
                }
                $(
                    if Self::REQUIRED.contains(&$key) && !record.$field.is_written() {
                        let help = format!("add `{}`.{}", $key, concat!($($doc),+));
                        report.error(record.key.span, format!("`{}` has no `{}`", key.name, $key), help);
                    }
                )+
                Some(record)
            }
        }

        impl JsonSchema for $record {
            fn schema_name() -> Cow<'static, str> {
                stringify!($record).trim_end_matches("Entry").into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                let mut properties = serde_json::Map::new();
                $( properties.insert($key.into(), form::described::<$form>(generator, concat!($($doc),+)).into()); )+
                let mut schema = json_schema!({ "type": "object", "properties": properties, "additionalProperties": false });
                match Self::REQUIRED {
                    [] => schema.insert("type".into(), serde_json::json!(["object", "null"])),
                    required => schema.insert("required".into(), required.into()),
                };
                schema
            }
        }
    };
}

/// Gives a type an unnamed JSON Schema.
macro_rules! inline_schema {
    ($([$($generics:tt)*])? for $form:ty, |$generator:pat_param| $schema:tt) => {
        impl<$($($generics)*)?> JsonSchema for $form {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

/// Gives an enum its words in the file.
macro_rules! choice {
    ($choice:ty { $($word:literal => $variant:ident),+ }) => {
        impl $choice {
            /// The word for it in a contract.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }

        impl Form for $choice {
            fn read(node: &Node, key: &Key, report: &mut Report) -> Option<Self> {
                form::choose(node, key, &[$(Self::$variant),+], Self::as_str, report)
            }
        }

        inline_schema!(for $choice, |_| { "enum": [$($word),+] });
    };
}

pub(crate) use {choice, inline_schema, record};

pub(crate) fn choose<T: Copy>(
    node: &Node,
    key: &Key,
    options: &[T],
    word: fn(T) -> &'static str,
    report: &mut Report,
) -> Option<T> {
    let words = || options.iter().copied().map(word);
    let find = |text: &str| options.iter().copied().find(|option| word(*option) == text);
    let help = || format!("write {}", one_of(words()));
    let Some(text) = node.text() else { return mismatch(node, key, "one word", &help(), report) };
    find(text)
        .or_else(|| find(report.unknown(node.span, format!("unknown {} `{text}`", key.name), text, words(), help())?))
}

/// A map from the user's names to entries.
#[derive(Debug)]
pub(crate) struct Named<T>(IndexMap<String, T>);

impl<T: Form> Form for Named<T> {
    fn read(node: &Node, key: &Key, report: &mut Report) -> Option<Self> {
        let mut entries = IndexMap::new();
        for (name, member) in members(node, key, report)? {
            let key = Key { name: name.to_owned(), span: member.key_span };
            if name.is_empty() {
                report.error(key.span, "a name cannot be empty", "write a name");
            } else if name.chars().any(char::is_control) {
                report.error(key.span, format!("the name {name:?} holds a control character"), "remove it");
            } else if let Some(entry) = T::read(&member.value, &key, report) {
                entries.insert(key.name, entry);
            }
        }
        Some(Self(entries))
    }
}

inline_schema!([T: JsonSchema] for Named<T>, |generator| {
    "type": ["object", "null"],
    "additionalProperties": generator.subschema_for::<T>(),
});

impl Form for String {
    fn read(node: &Node, key: &Key, report: &mut Report) -> Option<Self> {
        let help = "write it on the same line, in quotes if it holds `:` or brackets";
        node.text().map(str::to_owned).or_else(|| mismatch(node, key, "text", help, report))
    }
}

impl Form for bool {
    fn read(node: &Node, key: &Key, report: &mut Report) -> Option<Self> {
        match *node.content {
            Content::Scalar { value: Scalar::Bool(value), .. } => Some(value),
            _ => mismatch(node, key, "true or false", "write `true` or `false`, without quotes", report),
        }
    }
}

fn number(node: &Node) -> Option<f64> {
    match &*node.content {
        Content::Scalar { value: Scalar::Number(number), .. } => number.as_f64(),
        _ => None,
    }
}

/// A whole number from 1 to `MAX`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Positive<const MAX: u32 = { u32::MAX }>(pub u32);

impl<const MAX: u32> Form for Positive<MAX> {
    fn read(node: &Node, key: &Key, report: &mut Report) -> Option<Self> {
        match number(node) {
            Some(number) if number.fract() == 0.0 && (1.0..=f64::from(MAX)).contains(&number) => {
                Some(Self(number as u32))
            }
            _ => {
                let help = "write digits only, with no quotes or unit, or leave the key out";
                mismatch(node, key, &format!("a whole number from 1 to {MAX}"), help, report)
            }
        }
    }
}

inline_schema!([const MAX: u32] for Positive<MAX>, |_| { "type": "integer", "minimum": 1, "maximum": MAX });

/// A number that makes nothing smaller.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Factor(pub f64);

impl Form for Factor {
    fn read(node: &Node, key: &Key, report: &mut Report) -> Option<Self> {
        let help = "write 2 to double each delay, or 1 to keep them all the same";
        let factor = number(node).filter(|number| *number >= 1.0).map(Self);
        factor.or_else(|| mismatch(node, key, "a number of 1 or more", help, report))
    }
}

inline_schema!(for Factor, |_| { "type": "number", "minimum": 1 });
