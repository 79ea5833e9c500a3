//! Converts between JSON and a component's values, by plans made once when it loads.

mod lift;
mod lower;

use std::fmt;

use leveret_contract::schema::shortened;
pub use leveret_contract::types::Mismatch;
use leveret_contract::types::Width;
use leveret_contract::types::plan::Shape;
use wasmtime::component::Type;

pub use self::lift::Lifting;
pub use self::lower::{BLANK, Lowering, Room};

/// A value that the other side's type cannot hold. It names keys, but quotes no values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConvertError(Box<Fault>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Fault {
    /// Innermost first.
    steps: Vec<String>,
    cause: String,
}

impl ConvertError {
    #[cold]
    fn new(cause: impl Into<String>) -> Self {
        Self(Box::new(Fault { steps: Vec::new(), cause: cause.into() }))
    }

    /// The same error, as seen from the container that has the value under this key or index.
    #[cold]
    fn under(mut self, step: impl fmt::Display) -> Self {
        self.0.steps.push(shortened(step));
        self
    }
}

impl fmt::Display for ConvertError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fault { steps, cause } = &*self.0;
        let pointer: String = steps.iter().rev().flat_map(|step| ["/", step]).collect();
        write!(f, "at {}: {cause}", shortened(if steps.is_empty() { "the top level" } else { &pointer }))
    }
}

impl std::error::Error for ConvertError {}

fn shape(ty: &Type) -> Shape {
    match ty {
        Type::Bool => Shape::Bool,
        Type::U8 => Shape::Integer(Width::U8),
        Type::S8 => Shape::Integer(Width::S8),
        Type::U16 => Shape::Integer(Width::U16),
        Type::S16 => Shape::Integer(Width::S16),
        Type::U32 => Shape::Integer(Width::U32),
        Type::S32 => Shape::Integer(Width::S32),
        Type::U64 => Shape::Integer(Width::U64),
        Type::S64 => Shape::Integer(Width::S64),
        Type::Float64 => Shape::F64,
        Type::String => Shape::String,
        Type::List(list) => Shape::List(shape(&list.ty()).into()),
        Type::Tuple(tuple) => Shape::Tuple(tuple.types().map(|ty| shape(&ty)).collect()),
        Type::Option(option) => Shape::Option(shape(&option.ty()).into()),
        Type::Record(record) => Shape::Record(record.fields().map(|it| (it.name.to_owned(), shape(&it.ty))).collect()),
        Type::Enum(cases) => Shape::Enum(cases.names().map(str::to_owned).collect()),
        Type::Variant(variant) => {
            Shape::Variant(variant.cases().map(|it| (it.name.to_owned(), it.ty.as_ref().map(shape))).collect())
        }
        Type::Float32 => Shape::Other("f32"),
        Type::Char => Shape::Other("char"),
        Type::Map(_) => Shape::Other("map"),
        Type::FixedLengthList(_) => Shape::Other("list<_, N>"),
        Type::Result(_) => Shape::Other("result"),
        Type::Flags(_) => Shape::Other("flags"),
        Type::Own(_) | Type::Borrow(_) => Shape::Other("resource"),
        Type::Future(_) => Shape::Other("future"),
        Type::Stream(_) => Shape::Other("stream"),
        Type::ErrorContext => Shape::Other("error-context"),
    }
}
