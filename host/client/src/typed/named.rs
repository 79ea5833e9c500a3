//! The JSON form of the types that a contract names: records, enums and variants.

use leveret_contract::Contract;
use leveret_contract::json::{self, Node, Object, Read};
use leveret_contract::types::{EnumCase, Field, Kind, Presence, Type, TypeModel};

use super::{Shape, Unfit, Wire};

/// Gives a generated type its JSON form, for the client and for serde. Members are in the contract's order.
#[doc(hidden)]
#[macro_export]
macro_rules! wire {
    (record $name:ident { $($field:ident),* }, $($rest:tt)*) => {
        $crate::wire!(@impl $name, |this, shape, out| {
            let mut record = $crate::typed::RecordWriter::open(shape, out)?;
            $(record.field(&this.$field)?;)*
            record.close()
        }, |node, shape| {
            let mut record = $crate::typed::RecordReader::open(node, shape)?;
            Ok(Self { $($field: record.field()?),* })
        }, $($rest)*);
    };
    (enum $name:ident { $($index:literal $case:ident),* }, $($rest:tt)*) => {
        $crate::wire!(@impl $name, |this, shape, out| shape.write_enum(*this as usize, out), |node, shape| {
            match shape.read_enum(node)? {
                $($index => Ok(Self::$case),)*
                _ => Err($crate::typed::Unfit::other_contract()),
            }
        }, $($rest)*);
    };
    (variant $name:ident { $($index:literal $case:ident),* }, $($rest:tt)*) => {
        $crate::wire!(@impl $name, |this, shape, out| match this {
            $(Self::$case(value) => $crate::typed::Wire::write(value, shape.case($index)?, out),)*
        }, |node, shape| match shape.choose(node)? {
            $($index => $crate::typed::Wire::read(node, shape.case($index)?).map(Self::$case),)*
            _ => Err($crate::typed::Unfit::other_contract()),
        }, $($rest)*);
    };
    (
        @impl $name:ident, |$this:ident, $to:ident, $out:ident| $write:expr, |$node:ident, $from:ident| $read:expr,
        $wit:literal, $contract:path
    ) => {
        impl $crate::typed::Wire for $name {
            fn write(&self, $to: $crate::typed::Shape<'_>, $out: &mut Vec<u8>) -> Result<(), $crate::typed::Unfit> {
                let $this = self;
                $write
            }

            fn read($node: $crate::typed::Node<'_>, $from: $crate::typed::Shape<'_>) -> Result<Self, $crate::typed::Unfit> {
                $read
            }
        }

        impl $crate::typed::serde::Serialize for $name {
            fn serialize<S: $crate::typed::serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                $crate::typed::serialize(self, $contract(), $wit, to)
            }
        }

        impl<'de> $crate::typed::serde::Deserialize<'de> for $name {
            fn deserialize<D: $crate::typed::serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                $crate::typed::deserialize($contract(), $wit, from)
            }
        }
    };
}

impl<'a> Shape<'a> {
    fn kind(self) -> Option<&'a Kind> {
        self.model.kind(self.ty)
    }

    fn fields(self) -> Result<Fields<'a>, Unfit> {
        let Some(Kind::Record(all)) = self.kind() else { return Err(Unfit::other_contract()) };
        Ok(Fields { model: self.model, all, next: 0 })
    }

    fn strings(self) -> &'a [EnumCase] {
        if let Some(Kind::Enum(cases)) = self.kind() { cases } else { &[] }
    }

    /// Appends an enum's case.
    pub fn write_enum(self, index: usize, out: &mut Vec<u8>) -> Result<(), Unfit> {
        json::write_scalar(&self.strings().get(index).ok_or_else(Unfit::other_contract)?.value, out);
        Ok(())
    }

    /// The position of an enum's case.
    pub fn read_enum(self, node: Node<'_>) -> Result<usize, Unfit> {
        let position = node.as_string().and_then(|text| self.strings().iter().position(|case| case.value == text));
        position.ok_or_else(|| Unfit::expected("one of the enum's strings"))
    }

    /// The position of the case of a variant that a value belongs to.
    pub fn choose(self, node: Node<'_>) -> Result<usize, Unfit> {
        let Type::Named(id) = self.ty else { return Err(Unfit::other_contract()) };
        self.model.chooser(*id).choose(node).ok_or_else(|| Unfit::expected("one of the variant's cases"))
    }

    /// What a case of a variant holds.
    pub fn case(self, index: usize) -> Result<Self, Unfit> {
        let Some(Kind::Variant(cases)) = self.kind() else { return Err(Unfit::other_contract()) };
        let payload = cases.get(index).and_then(|case| case.ty.as_ref());
        Ok(Self::new(self.model, payload.ok_or_else(Unfit::other_contract)?))
    }
}

struct Fields<'a> {
    model: &'a TypeModel,
    all: &'a [Field],
    next: usize,
}

impl<'a> Fields<'a> {
    fn advance(&mut self) -> Result<(&'a Field, Shape<'a>), Unfit> {
        let field = self.all.get(self.next).ok_or_else(Unfit::other_contract)?;
        self.next += 1;
        let siblings = if field.presence == Presence::Rest { self.all } else { &[] };
        Ok((field, Shape { model: self.model, ty: &field.ty, siblings }))
    }
}

/// Writes a record's fields, in the contract's order.
pub struct RecordWriter<'a> {
    fields: Fields<'a>,
    out: &'a mut Vec<u8>,
}

impl<'a> RecordWriter<'a> {
    /// Starts the object.
    pub fn open(shape: Shape<'a>, out: &'a mut Vec<u8>) -> Result<Self, Unfit> {
        out.push(b'{');
        Ok(Self { fields: shape.fields()?, out })
    }

    /// Appends the next field.
    pub fn field(&mut self, value: &impl Wire) -> Result<(), Unfit> {
        let (field, shape) = self.fields.advance()?;
        match field.presence {
            Presence::Optional if value.is_absent() => {}
            Presence::Rest => {
                let mut object = Vec::new();
                value.write(shape, &mut object)?;
                if let [b'{', members @ .., b'}'] = &object[..]
                    && !members.is_empty()
                {
                    self.out.extend((self.out.last() != Some(&b'{')).then_some(b','));
                    self.out.extend_from_slice(members);
                }
            }
            _ => {
                json::write_key(&field.key, self.out);
                value.write(shape, self.out).map_err(|unfit| unfit.under(&field.key))?;
            }
        }
        Ok(())
    }

    /// Ends the object.
    pub fn close(self) -> Result<(), Unfit> {
        self.out.push(b'}');
        Ok(())
    }
}

/// Reads a record's fields, in the contract's order.
pub struct RecordReader<'a, 'n> {
    fields: Fields<'a>,
    node: Node<'n>,
}

impl<'a, 'n> RecordReader<'a, 'n> {
    /// Starts on an object.
    pub fn open(node: Node<'n>, shape: Shape<'a>) -> Result<Self, Unfit> {
        Ok(Self { fields: shape.fields()?, node })
    }

    /// Reads the next field.
    pub fn field<T: Wire>(&mut self) -> Result<T, Unfit> {
        let (field, shape) = self.fields.advance()?;
        let object = self.node.as_object().ok_or_else(|| Unfit::expected("an object"))?;
        let value = match (&field.presence, object.get(&field.key)) {
            (Presence::Rest, _) => return T::read(self.node, shape),
            (Presence::Optional, member) => T::read_optional(member, shape),
            (_, Some(member)) => T::read(member, shape),
            (_, None) => missing(field, shape),
        };
        value.map_err(|unfit| unfit.under(&field.key))
    }
}

fn missing<T: Wire>(field: &Field, shape: Shape<'_>) -> Result<T, Unfit> {
    let Presence::Default(value) = &field.presence else { return Err(Unfit::new("this field is required")) };
    read_text(value.to_string().as_bytes(), shape)
}

pub(super) fn read_text<T: Wire>(text: &[u8], shape: Shape<'_>) -> Result<T, Unfit> {
    T::read(json::parse(text).map_err(|error| Unfit::new(error.to_string()))?.root(), shape)
}

pub(super) fn type_named(contract: &Contract, name: &str) -> Result<Type, Unfit> {
    contract.types().named(name).map(Type::Named).ok_or_else(Unfit::other_contract)
}

/// The default that the schema gives a record's field.
///
/// # Panics
/// If a number deep in the default is too large for its Rust type.
pub fn default_of<T: Wire>(contract: &Contract, record: &str, index: usize) -> T {
    let read = || {
        let ty = type_named(contract, record)?;
        let (field, shape) = Fields { next: index, ..Shape::new(contract.types(), &ty).fields()? }.advance()?;
        missing(field, shape).map_err(|unfit| unfit.under(&field.key))
    };
    read().unwrap_or_else(|unfit: Unfit| panic!("a default of `{record}` does not fit its type: {unfit}"))
}
