//! Rust values to JSON and back, beside the contract's type for them.
//!
//! The contract's type model leads, as it does in the host. So a service and a handler agree on every key, default and
//! variant case, which derived serde code cannot promise: it takes the first case that parses, and refuses `1.0` for 1.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use leveret_contract::json::{self, Array, Node, Object, Read};
use leveret_contract::types::{Field, Presence, Type, TypeModel};

/// A Rust type with a JSON form.
pub trait Wire: Sized {
    /// Appends its JSON.
    fn write(&self, shape: Shape<'_>, out: &mut Vec<u8>) -> Result<(), Unfit>;

    /// Reads a value. Members that the schema does not declare are left out.
    fn read(node: Node<'_>, shape: Shape<'_>) -> Result<Self, Unfit>;

    /// Whether, as an optional field, it is left out.
    fn is_absent(&self) -> bool {
        false
    }

    /// Reads an optional field.
    fn read_optional(_: Option<Node<'_>>, _: Shape<'_>) -> Result<Self, Unfit> {
        Err(Unfit::other_contract())
    }
}

/// The contract's type for a value.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub(super) model: &'a TypeModel,
    pub(super) ty: &'a Type,
    /// For the map of a record's other members: the record's fields.
    pub(super) siblings: &'a [Field],
}

impl<'a> Shape<'a> {
    pub(super) fn new(model: &'a TypeModel, ty: &'a Type) -> Self {
        Self { model, ty, siblings: &[] }
    }

    fn parameter(self, index: usize) -> Result<Self, Unfit> {
        Ok(Self::new(self.model, self.ty.parameters().get(index).ok_or_else(Unfit::other_contract)?))
    }

    fn taken_keys(self) -> HashSet<&'a str> {
        self.siblings.iter().filter(|field| field.presence != Presence::Rest).map(|field| &*field.key).collect()
    }
}

/// A value that the other side cannot hold.
#[derive(Debug)]
pub struct Unfit {
    pointer: String,
    problem: String,
}

impl Unfit {
    pub(super) fn new(problem: impl Into<String>) -> Self {
        Self { pointer: String::new(), problem: problem.into() }
    }

    pub(super) fn expected(what: &str) -> Self {
        Self::new(format!("expected {what}"))
    }

    /// The code was generated from another contract than the client's.
    pub fn other_contract() -> Self {
        Self::new("this type was generated from another contract")
    }

    pub(super) fn under(self, step: impl fmt::Display) -> Self {
        Self { pointer: format!("/{step}{}", self.pointer), ..self }
    }
}

impl fmt::Display for Unfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pointer.as_str() {
            "" => f.write_str(&self.problem),
            pointer => write!(f, "at {}: {}", pointer.escape_debug(), self.problem),
        }
    }
}

macro_rules! scalars {
    ($($ty:ty, $what:expr, $read:expr;)*) => {$(
        impl Wire for $ty {
            fn write(&self, _: Shape<'_>, out: &mut Vec<u8>) -> Result<(), Unfit> {
                json::write_scalar(self, out);
                Ok(())
            }

            fn read(node: Node<'_>, _: Shape<'_>) -> Result<Self, Unfit> {
                $read(node).ok_or_else(|| Unfit::expected($what))
            }
        }
    )*};
}

scalars! {
    bool, "a boolean", |node: Node<'_>| node.as_boolean();
    String, "a string", |node: Node<'_>| node.as_string().map(Into::into);
    u32, "an integer that fits a `u32`", whole;
    i32, "an integer that fits an `i32`", whole;
    u64, "an integer that fits a `u64`", whole;
    i64, "an integer that fits an `i64`", whole;
}

fn whole<T: TryFrom<i128>>(node: Node<'_>) -> Option<T> {
    json::integer(node)?.try_into().ok()
}

impl Wire for f64 {
    fn write(&self, _: Shape<'_>, out: &mut Vec<u8>) -> Result<(), Unfit> {
        // serde_json would write `null`, which a nullable field's schema lets through.
        if !self.is_finite() {
            return Err(Unfit::new(format!("a JSON number cannot hold {self}")));
        }
        json::write_scalar(self, out);
        if out.ends_with(b".0") && !out.ends_with(b"-0.0") {
            out.truncate(out.len() - 2);
        }
        Ok(())
    }

    fn read(node: Node<'_>, _: Shape<'_>) -> Result<Self, Unfit> {
        json::float(node).ok_or_else(|| Unfit::expected("a number that an `f64` holds exactly"))
    }
}

impl<T: Wire> Wire for Option<T> {
    fn write(&self, shape: Shape<'_>, out: &mut Vec<u8>) -> Result<(), Unfit> {
        match self {
            Some(value) => value.write(shape.parameter(0)?, out)?,
            None => out.extend_from_slice(b"null"),
        }
        Ok(())
    }

    fn read(node: Node<'_>, shape: Shape<'_>) -> Result<Self, Unfit> {
        Self::read_optional((!node.is_null()).then_some(node), shape)
    }

    fn is_absent(&self) -> bool {
        self.is_none()
    }

    fn read_optional(node: Option<Node<'_>>, shape: Shape<'_>) -> Result<Self, Unfit> {
        node.map(|node| T::read(node, shape.parameter(0)?)).transpose()
    }
}

fn write_element(value: &impl Wire, index: usize, shape: Shape<'_>, out: &mut Vec<u8>) -> Result<(), Unfit> {
    if index > 0 {
        out.push(b',');
    }
    value.write(shape, out).map_err(|unfit| unfit.under(index))
}

impl<T: Wire> Wire for Vec<T> {
    fn write(&self, shape: Shape<'_>, out: &mut Vec<u8>) -> Result<(), Unfit> {
        let element = shape.parameter(0)?;
        out.push(b'[');
        self.iter().enumerate().try_for_each(|(index, value)| write_element(value, index, element, out))?;
        out.push(b']');
        Ok(())
    }

    fn read(node: Node<'_>, shape: Shape<'_>) -> Result<Self, Unfit> {
        let (array, element) = (node.as_array().ok_or_else(|| Unfit::expected("an array"))?, shape.parameter(0)?);
        let read = |(index, node)| T::read(node, element).map_err(|unfit| unfit.under(index));
        array.elements().enumerate().map(read).collect()
    }
}

/// Implements every length up to that of the list.
macro_rules! tuples {
    ([$($done:ident $at:tt)*]) => {};
    ([$($done:ident $at:tt)*] $next:ident $next_at:tt $($rest:tt)*) => {
        tuples!(@one $($done $at)* $next $next_at);
        tuples!([$($done $at)* $next $next_at] $($rest)*);
    };
    (@one $($name:ident $at:tt)*) => {
        impl<$($name: Wire),*> Wire for ($($name,)*) {
            fn write(&self, shape: Shape<'_>, out: &mut Vec<u8>) -> Result<(), Unfit> {
                out.push(b'[');
                $(write_element(&self.$at, $at, shape.parameter($at)?, out)?;)*
                out.push(b']');
                Ok(())
            }

            fn read(node: Node<'_>, shape: Shape<'_>) -> Result<Self, Unfit> {
                let length = [$($at),*].len();
                let array = node.as_array().filter(|array| array.len() == length);
                let array = array.ok_or_else(|| Unfit::expected(&format!("an array of {length}")))?;
                let nodes: Vec<_> = array.elements().collect();
                Ok(($($name::read(nodes[$at], shape.parameter($at)?).map_err(|unfit| unfit.under($at))?,)*))
            }
        }
    };
}

tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);

impl<T: Wire> Wire for BTreeMap<String, T> {
    fn write(&self, shape: Shape<'_>, out: &mut Vec<u8>) -> Result<(), Unfit> {
        let (element, taken) = (shape.parameter(0)?, shape.taken_keys());
        out.push(b'{');
        for (key, value) in self {
            if taken.contains(key.as_str()) {
                return Err(Unfit::new("this key has a field of its own, so it is not additional").under(key));
            }
            json::write_key(key, out);
            value.write(element, out).map_err(|unfit| unfit.under(key))?;
        }
        out.push(b'}');
        Ok(())
    }

    fn read(node: Node<'_>, shape: Shape<'_>) -> Result<Self, Unfit> {
        let object = node.as_object().ok_or_else(|| Unfit::expected("an object"))?;
        let Type::Map(map) = shape.ty else { return Err(Unfit::other_contract()) };
        let (element, taken) = (shape.parameter(0)?, shape.taken_keys());
        let belongs = |key: &str| !taken.contains(key) && map.keys.as_ref().is_none_or(|keys| keys.accepts_key(key));
        let members = object.members().filter(|(key, _)| belongs(key));
        members.map(|(key, node)| Ok((key.to_string(), T::read(node, element).map_err(|it| it.under(&key))?))).collect()
    }
}
