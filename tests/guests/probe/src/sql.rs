//! Statements, written as `SQL | PARAMETER | PARAMETER`. A value is `KIND:TEXT`, or `[VALUE;VALUE]` for an array.
#![allow(clippy::result_large_err, reason = "the record is generated")]

use crate::exports::contract::jobs::ask::HandlerError;
use crate::leveret::host::database::{self, DatabaseError, Scalar, Value};

/// The values of all rows, with ` | ` between them.
pub fn query(name: &str, statement: &str) -> Result<String, DatabaseError> {
    let (sql, parameters) = split(statement);
    let rows = database::query(name, sql, &parameters)?.rows.into_iter().flatten();
    let written = |value| match value {
        Value::Scalar(scalar) => write(scalar),
        Value::Array(items) => format!("[{}]", items.into_iter().map(write).collect::<Vec<_>>().join(";")),
    };
    Ok(rows.map(written).collect::<Vec<_>>().join(" | "))
}

pub fn execute(statement: &str) -> Result<u64, DatabaseError> {
    let (sql, parameters) = split(statement);
    database::execute("main", sql, &parameters)
}

pub fn failure(DatabaseError { sqlstate, message, retryable, .. }: DatabaseError) -> HandlerError {
    let reason = format!("{sqlstate} {message}");
    if retryable { HandlerError::Retryable(reason) } else { HandlerError::NonRetryable(reason) }
}

fn split(statement: &str) -> (&str, Vec<Value>) {
    let mut parts = statement.split(" | ");
    let value = |text: &str| match text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
        Some(items) => Value::Array(items.split_terminator(';').map(read).collect()),
        None => Value::Scalar(read(text)),
    };
    (parts.next().unwrap_or_default(), parts.map(value).collect())
}

macro_rules! notation {
    ($($case:ident),*) => {
        fn read(written: &str) -> Scalar {
            match written.split_once(':') {
                None => Scalar::Null,
                Some(("Bytes", list)) => Scalar::Bytes(list.split_terminator(',').map(|byte| byte.parse().expect("a byte")).collect()),
                $(Some((stringify!($case), text)) => Scalar::$case(text.parse().expect("a value of its kind")),)*
                Some((kind, _)) => panic!("no kind is named {kind}"),
            }
        }

        fn write(scalar: Scalar) -> String {
            match scalar {
                Scalar::Null => "Null".into(),
                Scalar::Bytes(bytes) => format!("Bytes:{}", bytes.iter().map(u8::to_string).collect::<Vec<_>>().join(",")),
                $(Scalar::$case(value) => format!("{}:{value}", stringify!($case)),)*
            }
        }
    };
}

notation!(Boolean, Integer, Number, Numeric, Text, Uuid, Date, Time, Timestamp, Timestamptz, Interval, Json);
