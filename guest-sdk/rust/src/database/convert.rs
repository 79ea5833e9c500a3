//! Rust's types as parameters and columns. Numerics, UUIDs, dates and times go both ways as text.

use super::{Error, Scalar, Value};

/// What can be a parameter.
pub trait ToSql {
    /// Its value.
    fn to_sql(&self) -> Result<Value, Error>;
}

/// What a column can be read as.
pub trait FromSql: Sized {
    /// Nothing, if the value is of another type or out of range.
    fn from_sql(value: &Value) -> Option<Self>;
}

macro_rules! to_scalar {
    ($($($type:ty),+ => |$it:ident| $scalar:expr;)*) => {$($(
        impl ToSql for $type {
            fn to_sql(&self) -> Result<Value, Error> {
                let $it = self;
                Ok(Value::Scalar($scalar))
            }
        }
    )+)*};
}

macro_rules! from_scalar {
    ($($($type:ty),+ => $cases:tt)*) => {$($(
        impl FromSql for $type {
            fn from_sql(value: &Value) -> Option<Self> {
                let Value::Scalar(scalar) = value else { return None };
                match scalar $cases
            }
        }
    )+)*};
}

to_scalar! {
    Scalar => |it| it.clone();
    bool => |it| Scalar::Boolean(*it);
    i64 => |it| Scalar::Integer(*it);
    i16, i32, u16, u32 => |it| Scalar::Integer(i64::from(*it));
    u64, usize => |it| i64::try_from(*it).map_or_else(|_| Scalar::Numeric(it.to_string()), Scalar::Integer);
    f64 => |it| Scalar::Number(*it);
    f32 => |it| Scalar::Number(f64::from(*it));
    str, String => |it| Scalar::Text(it.into());
    [u8], Vec<u8> => |it| Scalar::Bytes(it.to_vec());
}

from_scalar! {
    bool => { Scalar::Boolean(flag) => Some(*flag), _ => None }
    i16, i32, i64, u16, u32, u64, usize => {
        Scalar::Integer(number) => i128::from(*number).try_into().ok(),
        // The type of a `sum` of bigints.
        Scalar::Numeric(digits) => digits.parse().ok(),
        _ => None,
    }
    f64 => { Scalar::Number(number) => Some(*number), _ => None }
    Vec<u8> => { Scalar::Bytes(bytes) => Some(bytes.clone()), _ => None }
    String => {
        Scalar::Text(text) | Scalar::Numeric(text) | Scalar::Uuid(text) | Scalar::Json(text) => Some(text.clone()),
        Scalar::Date(text) | Scalar::Time(text) | Scalar::Interval(text) => Some(text.clone()),
        Scalar::Timestamp(text) | Scalar::Timestamptz(text) => Some(text.clone()),
        _ => None,
    }
}

#[cfg(feature = "json")]
to_scalar! { serde_json::Value => |it| Scalar::Json(it.to_string()); }

#[cfg(feature = "json")]
from_scalar! { serde_json::Value => { Scalar::Json(text) => serde_json::from_str(text).ok(), _ => None } }

impl ToSql for Value {
    fn to_sql(&self) -> Result<Value, Error> {
        Ok(self.clone())
    }
}

impl<T: ToSql + ?Sized> ToSql for &T {
    fn to_sql(&self) -> Result<Value, Error> {
        T::to_sql(self)
    }
}

impl<T: ToSql> ToSql for Option<T> {
    fn to_sql(&self) -> Result<Value, Error> {
        self.as_ref().map_or(Ok(Value::Scalar(Scalar::Null)), T::to_sql)
    }
}

impl<T: ToSql> ToSql for [T] {
    fn to_sql(&self) -> Result<Value, Error> {
        let scalar = |item: &T| match item.to_sql()? {
            Value::Scalar(scalar) => Ok(scalar),
            Value::Array(_) => Err(Error::new("0A000", "an array may have only one dimension")),
        };
        self.iter().map(scalar).collect::<Result<_, _>>().map(Value::Array)
    }
}

impl<T: ToSql> ToSql for Vec<T> {
    fn to_sql(&self) -> Result<Value, Error> {
        self.as_slice().to_sql()
    }
}

impl<T: FromSql> FromSql for Option<T> {
    fn from_sql(value: &Value) -> Option<Self> {
        if *value == Value::Scalar(Scalar::Null) { Some(None) } else { T::from_sql(value).map(Some) }
    }
}

impl<T: FromSql> FromSql for Vec<T> {
    fn from_sql(value: &Value) -> Option<Self> {
        let Value::Array(items) = value else { return None };
        items.iter().map(|item| T::from_sql(&Value::Scalar(item.clone()))).collect()
    }
}
