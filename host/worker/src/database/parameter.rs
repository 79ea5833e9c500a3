//! A guest's values as the parameters of a statement. Each has the type that it would have as a literal.

use std::borrow::Cow;

use bytes::{BufMut, BytesMut};
use leveret_sandbox::{Scalar, SqlValue};
use postgres_protocol::Oid;
use tokio_postgres::types::Type;

const TEXT: i16 = 0;
pub(super) const BINARY: i16 = 1;
/// Lets the server work the type out from the statement.
const INFERRED: Oid = 0;

pub(super) fn type_of(value: &SqlValue) -> Oid {
    let SqlValue::Scalar(scalar) = value else { return INFERRED };
    let known = match scalar {
        Scalar::Null | Scalar::Text(_) => return INFERRED,
        Scalar::Boolean(_) => Type::BOOL,
        // Many functions take no `bigint`, and everything that does takes an `integer`.
        Scalar::Integer(number) if i32::try_from(*number).is_ok() => Type::INT4,
        Scalar::Integer(_) => Type::INT8,
        Scalar::Number(_) => Type::FLOAT8,
        Scalar::Numeric(_) => Type::NUMERIC,
        Scalar::Bytes(_) => Type::BYTEA,
        Scalar::Uuid(_) => Type::UUID,
        Scalar::Date(_) => Type::DATE,
        Scalar::Time(text) if text.contains(['+', '-', 'Z']) => Type::TIMETZ,
        Scalar::Time(_) => Type::TIME,
        Scalar::Timestamp(_) => Type::TIMESTAMP,
        Scalar::Timestamptz(_) => Type::TIMESTAMPTZ,
        Scalar::Interval(_) => Type::INTERVAL,
        Scalar::Json(_) => Type::JSONB,
    };
    known.oid()
}

pub(super) fn format_of(value: &SqlValue) -> i16 {
    if matches!(value, SqlValue::Scalar(Scalar::Bytes(_))) { BINARY } else { TEXT }
}

/// Writes a value in its format, unless it is null.
pub(super) fn write(value: &SqlValue, out: &mut BytesMut) -> bool {
    match value {
        SqlValue::Scalar(Scalar::Bytes(bytes)) => out.put_slice(bytes),
        SqlValue::Scalar(scalar) => return text_of(scalar).map(|text| out.put_slice(text.as_bytes())).is_some(),
        SqlValue::Array(items) => {
            out.put_u8(b'{');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.put_u8(b',');
                }
                match text_of(item) {
                    Some(text) => write_quoted(&text, out),
                    None => out.put_slice(b"NULL"),
                }
            }
            out.put_u8(b'}');
        }
    }
    true
}

fn write_quoted(text: &str, out: &mut BytesMut) {
    out.put_u8(b'"');
    for byte in text.bytes() {
        if matches!(byte, b'"' | b'\\') {
            out.put_u8(b'\\');
        }
        out.put_u8(byte);
    }
    out.put_u8(b'"');
}

fn text_of(scalar: &Scalar) -> Option<Cow<'_, str>> {
    Some(match scalar {
        Scalar::Null => return None,
        Scalar::Boolean(flag) => flag.to_string().into(),
        Scalar::Integer(number) => number.to_string().into(),
        Scalar::Number(number) => number.to_string().into(),
        Scalar::Bytes(bytes) => format!("\\x{}", hex::encode(bytes)).into(),
        Scalar::Numeric(text)
        | Scalar::Text(text)
        | Scalar::Uuid(text)
        | Scalar::Date(text)
        | Scalar::Time(text)
        | Scalar::Timestamp(text)
        | Scalar::Timestamptz(text)
        | Scalar::Interval(text)
        | Scalar::Json(text) => text.into(),
    })
}
