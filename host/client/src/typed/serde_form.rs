//! Generated types as serde sees them, and the type for any JSON value.

use std::str::FromStr;

use leveret_contract::Contract;
use leveret_contract::json::{self, Array, Node, Object, Read};
use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::named::{read_text, type_named};
use super::{Shape, Unfit, Wire};

/// Any JSON value, kept as compact text so that a number keeps every digit.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Json(String);

impl Json {
    /// Its text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Reads it as a type of the service's own, or as a `serde_json::Value`.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&self.0)
    }

    fn of(node: Node<'_>) -> Self {
        let mut text = Vec::new();
        json::write(node, &mut text);
        Self(String::from_utf8_lossy(&text).into_owned())
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self(value.to_string())
    }
}

impl FromStr for Json {
    type Err = json::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self::of(json::parse(text.as_bytes())?.root()))
    }
}

impl Wire for Json {
    fn write(&self, _: Shape<'_>, out: &mut Vec<u8>) -> Result<(), Unfit> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(())
    }

    fn read(node: Node<'_>, _: Shape<'_>) -> Result<Self, Unfit> {
        Ok(Self::of(node))
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_text(self.0.as_bytes(), serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer)?.get().parse().map_err(D::Error::custom)
    }
}

/// Serialises a value of the contract's type `name` as the JSON that the client would send.
pub fn serialize<S: Serializer>(value: &impl Wire, contract: &Contract, name: &str, to: S) -> Result<S::Ok, S::Error> {
    let (ty, mut text) = (type_named(contract, name).map_err(S::Error::custom)?, Vec::new());
    value.write(Shape::new(contract.types(), &ty), &mut text).map_err(S::Error::custom)?;
    serialize_text(&text, to)
}

/// Reads a value of the contract's type `name`. It takes the text itself, which only serde_json can give.
pub fn deserialize<'de, T: Wire, D: Deserializer<'de>>(
    contract: &Contract,
    name: &str,
    from: D,
) -> Result<T, D::Error> {
    let (ty, text) = (type_named(contract, name).map_err(D::Error::custom)?, Box::<RawValue>::deserialize(from)?);
    read_text(text.get().as_bytes(), Shape::new(contract.types(), &ty)).map_err(D::Error::custom)
}

fn serialize_text<S: Serializer>(text: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    Walk(json::parse(text).map_err(S::Error::custom)?.root()).serialize(serializer)
}

/// Hands parsed JSON to any serializer.
struct Walk<'a>(Node<'a>);

impl Serialize for Walk<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(object) = self.0.as_object() {
            return serializer.collect_map(object.members().map(|(key, node)| (key, Walk(node))));
        } else if let Some(array) = self.0.as_array() {
            return serializer.collect_seq(array.elements().map(Walk));
        }
        let Json(text) = Json::of(self.0);
        match serde_json::from_str::<Value>(&text) {
            Ok(value) if !value.is_f64() || value.to_string().as_str() == text => value.serialize(serializer),
            // A float would lose some of its digits.
            _ => RawValue::from_string(text).map_err(S::Error::custom)?.serialize(serializer),
        }
    }
}
