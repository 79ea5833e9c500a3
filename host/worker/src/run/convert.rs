//! Between a guest's options and headers, and AMQP's.

use std::time::Duration;

use lapin::types::AMQPValue;
use leveret_client::{CallOptions, Compression, Invalid, PublishOptions, headers};
use leveret_sandbox::{self as sandbox, HeaderValue};

pub(super) fn publish_options(options: sandbox::PublishOptions) -> Result<PublishOptions, Invalid> {
    Ok(PublishOptions {
        message_id: options.message_id,
        correlation_id: options.correlation_id,
        content_type: options.content_type,
        message_type: options.message_type,
        app_id: options.app_id,
        priority: options.priority,
        expiration: options.expiration_ms.map(|ms| Duration::from_millis(ms.into())),
        timestamp: options.timestamp,
        compression: options.compression.map(|compression| match compression {
            sandbox::Compression::Gzip => Compression::Gzip,
            sandbox::Compression::Deflate => Compression::Deflate,
        }),
        headers: from_guest(options.headers)?,
        ..PublishOptions::default()
    })
}

pub(super) fn call_options(options: Option<sandbox::CallOptions>, time_left: Duration) -> Result<CallOptions, Invalid> {
    let Some(options) = options else { return Ok(CallOptions::within(time_left)) };
    let timeout = options.timeout_ms.map_or(time_left, |ms| Duration::from_millis(ms.into()).min(time_left));
    let (priority, headers) = (options.priority, from_guest(options.headers)?);
    Ok(CallOptions { timeout: Some(timeout), properties: PublishOptions { priority, headers, ..Default::default() } })
}

fn from_guest(given: Vec<(String, HeaderValue)>) -> Result<Vec<(String, AMQPValue)>, Invalid> {
    let convert = |(name, value): (String, HeaderValue)| {
        if headers::is_reserved(&name) {
            return Err(Invalid(format!("the header `{name}` belongs to the broker, Leveret or tracing")));
        }
        let value = match value {
            HeaderValue::Text(text) => AMQPValue::LongString(text.into()),
            HeaderValue::Integer(number) => AMQPValue::LongLongInt(number),
            HeaderValue::Number(number) if number.is_finite() => AMQPValue::Double(number),
            // Older brokers drop the connection over these.
            HeaderValue::Number(_) => return Err(Invalid(format!("the header `{name}` is not a finite number"))),
            HeaderValue::Boolean(flag) => AMQPValue::Boolean(flag),
            HeaderValue::Bytes(bytes) => AMQPValue::ByteArray(bytes.into()),
        };
        Ok((name, value))
    };
    given.into_iter().map(convert).collect()
}

pub(super) fn for_guest(value: &AMQPValue) -> Option<HeaderValue> {
    if let Some(text) = headers::text(value) {
        return Some(HeaderValue::Text(text.into()));
    }
    match (value, headers::to_json(value)) {
        (AMQPValue::LongString(bytes), _) => Some(HeaderValue::Bytes(bytes.as_bytes().into())),
        (AMQPValue::ByteArray(bytes), _) => Some(HeaderValue::Bytes(bytes.as_slice().into())),
        (_, serde_json::Value::Null) => None,
        (_, serde_json::Value::Bool(flag)) => Some(HeaderValue::Boolean(flag)),
        (_, serde_json::Value::Number(number)) => {
            number.as_i64().map(HeaderValue::Integer).or(number.as_f64().map(HeaderValue::Number))
        }
        (_, nested) => Some(HeaderValue::Text(nested.to_string())),
    }
}
