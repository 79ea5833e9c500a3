//! The static records of `leveret:host`, read from the dynamic values in which a contract's imports get them.

use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{Type as GuestType, Val};

use crate::signature::{Misfit, bytes_of};
use crate::{CallOptions, Compression, HeaderValue, PublishOptions};

/// The type of the payload of a `func(payload, option<options>)`.
pub(super) fn payload_of(function: &ComponentFunc) -> Result<GuestType, Misfit> {
    match &function.params().collect::<Vec<_>>()[..] {
        [(_, payload), (_, GuestType::Option(options))] if matches!(options.ty(), GuestType::Record(_)) => {
            Ok(payload.clone())
        }
        _ => Err("it does not take a payload and options".into()),
    }
}

/// The payload and options that such a function was called with.
pub(super) fn split<O: FromVal>(arguments: &[Val]) -> wasmtime::Result<(&Val, Option<O>)> {
    if let [payload, options] = arguments
        && let Some(options) = FromVal::from_val(options)
    {
        return Ok((payload, options));
    }
    wasmtime::bail!("the component was built with another `leveret:host` than this host's")
}

pub(super) trait FromVal: Sized {
    fn from_val(value: &Val) -> Option<Self>;
}

macro_rules! scalars {
    ($($case:ident: $type:ty),*) => {$(
        impl FromVal for $type {
            fn from_val(value: &Val) -> Option<Self> {
                if let Val::$case(inner) = value { Some(inner.to_owned()) } else { None }
            }
        }
    )*};
}
scalars!(Bool: bool, U8: u8, U32: u32, U64: u64, S64: i64, Float64: f64, String: String);

impl<T: FromVal> FromVal for Option<T> {
    fn from_val(value: &Val) -> Option<Self> {
        match value {
            Val::Option(None) => Some(None),
            Val::Option(Some(inner)) => T::from_val(inner).map(Some),
            _ => None,
        }
    }
}

impl FromVal for Vec<(String, HeaderValue)> {
    fn from_val(value: &Val) -> Option<Self> {
        let Val::List(headers) = value else { return None };
        let header = |header: &Val| {
            let Val::Tuple(pair) = header else { return None };
            Some((String::from_val(pair.first()?)?, HeaderValue::from_val(pair.get(1)?)?))
        };
        headers.iter().map(header).collect()
    }
}

impl FromVal for HeaderValue {
    fn from_val(value: &Val) -> Option<Self> {
        let Val::Variant(case, Some(inner)) = value else { return None };
        match case.as_str() {
            "text" => FromVal::from_val(inner).map(Self::Text),
            "integer" => FromVal::from_val(inner).map(Self::Integer),
            "number" => FromVal::from_val(inner).map(Self::Number),
            "boolean" => FromVal::from_val(inner).map(Self::Boolean),
            "bytes" => bytes_of(inner).map(Self::Bytes),
            _ => None,
        }
    }
}

impl FromVal for Compression {
    fn from_val(value: &Val) -> Option<Self> {
        match value {
            Val::Enum(case) if case == "gzip" => Some(Self::Gzip),
            Val::Enum(case) if case == "deflate" => Some(Self::Deflate),
            _ => None,
        }
    }
}

fn field<T: FromVal>(record: &Val, name: &str) -> Option<T> {
    let Val::Record(fields) = record else { return None };
    T::from_val(&fields.iter().find(|(field, _)| field == name)?.1)
}

impl FromVal for PublishOptions {
    fn from_val(record: &Val) -> Option<Self> {
        Some(Self {
            message_id: field(record, "message-id")?,
            correlation_id: field(record, "correlation-id")?,
            priority: field(record, "priority")?,
            expiration_ms: field(record, "expiration-ms")?,
            headers: field(record, "headers")?,
            message_type: field(record, "message-type")?,
            app_id: field(record, "app-id")?,
            timestamp: field(record, "timestamp")?,
            content_type: field(record, "content-type")?,
            compression: field(record, "compression")?,
        })
    }
}

impl FromVal for CallOptions {
    fn from_val(record: &Val) -> Option<Self> {
        Some(Self {
            timeout_ms: field(record, "timeout-ms")?,
            priority: field(record, "priority")?,
            headers: field(record, "headers")?,
        })
    }
}

/// A case of a variant that carries text or nothing.
pub(super) fn case(name: &str, text: Option<String>) -> Val {
    Val::Variant(name.into(), text.map(|text| Box::new(Val::String(text))))
}

pub(super) fn failed(error: Val) -> Val {
    Val::Result(Err(Some(Box::new(error))))
}
