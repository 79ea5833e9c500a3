//! YAML, and so JSON, as a tree that remembers where each value was written.

mod parse;

use std::rc::Rc;

use indexmap::IndexMap;
use serde_json::{Number, Value};

pub(crate) use self::parse::{parse, read_file};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::report::Span;
use crate::schema::walk::unescape;

const TEXT_BYTES_PER_WEIGHT: usize = 64;

/// A value and its place. Aliases share their anchor's content.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub span: Span,
    pub content: Rc<Content>,
    /// Roughly how many values it holds once aliases are expanded.
    weight: usize,
    depth: usize,
}

#[derive(Debug)]
pub(crate) enum Content {
    /// The text is kept so that a name such as `1.10` is not read through a number.
    Scalar {
        text: String,
        value: Scalar,
    },
    List(Vec<Node>),
    Map(IndexMap<String, Member>),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Scalar {
    Null,
    Bool(bool),
    Number(Number),
    Text,
}

#[derive(Debug, Clone)]
pub(crate) struct Member {
    pub key_span: Span,
    pub value: Node,
}

impl Node {
    fn new(span: Span, content: Content) -> Self {
        let add = |(weight, depth): (usize, usize), node: &Node| (weight + node.weight, depth.max(node.depth + 1));
        let (weight, depth) = match &content {
            Content::Scalar { text, .. } => (1 + text.len() / TEXT_BYTES_PER_WEIGHT, 0),
            Content::List(items) => items.iter().fold((1, 1), add),
            Content::Map(members) => {
                let keys = members.keys().map(String::len).sum::<usize>() / TEXT_BYTES_PER_WEIGHT;
                members.values().map(|member| &member.value).fold((1 + keys, 1), add)
            }
        };
        Self { span, content: Rc::new(content), weight, depth }
    }

    pub fn is_null(&self) -> bool {
        matches!(*self.content, Content::Scalar { value: Scalar::Null, .. })
    }

    /// A scalar other than null, as it was written.
    pub fn text(&self) -> Option<&str> {
        match &*self.content {
            Content::Scalar { text, value } if *value != Scalar::Null => Some(text),
            _ => None,
        }
    }

    pub fn member(&self, key: &str) -> Option<&Member> {
        match &*self.content {
            Content::Map(members) => members.get(key),
            _ => None,
        }
    }

    pub fn to_json(&self) -> Value {
        match &*self.content {
            Content::Scalar { value: Scalar::Null, .. } => Value::Null,
            Content::Scalar { value: Scalar::Bool(value), .. } => Value::Bool(*value),
            Content::Scalar { value: Scalar::Number(value), .. } => Value::Number(value.clone()),
            Content::Scalar { value: Scalar::Text, text } => Value::String(text.clone()),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(members) => {
                members.iter().map(|(key, member)| (key.clone(), member.value.to_json())).collect()
            }
        }
    }

    /// The member or item that one token of a JSON pointer names.
    pub fn step(&self, token: &str) -> Option<&Self> {
        match &*self.content {
            Content::List(items) => items.get(token.parse::<usize>().ok()?),
            _ => self.member(token).map(|member| &member.value),
        }
    }

    /// Where a JSON pointer leads, or as near to it as exists.
    pub fn span_at(&self, pointer: &str) -> Span {
        let mut node = self;
        for token in tokens(pointer) {
            let Some(child) = node.step(&token) else { break };
            node = child;
        }
        node.span
    }

    /// What it is, for a message that expected something else.
    pub fn describe(&self) -> String {
        match &*self.content {
            Content::Scalar { value: Scalar::Null, .. } => "empty".to_owned(),
            Content::Scalar { value: Scalar::Text, text } => format!("the text \"{text:.60}\""),
            Content::Scalar { text, .. } => format!("`{text:.60}`"),
            Content::List(_) => "a list".to_owned(),
            Content::Map(_) => "a map".to_owned(),
        }
    }
}

/// The unescaped steps of a JSON pointer.
pub(crate) fn tokens(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(unescape)
}

/// Writes a value as YAML.
pub(crate) fn to_yaml(value: &Value) -> Result<String, Diagnostics> {
    serde_saphyr::to_string(value).map_err(|error| Diagnostic::error(format!("cannot write YAML: {error}")).into())
}
