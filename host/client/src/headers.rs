//! The names of the headers that Leveret reads and writes, and headers as JSON.

use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use leveret_contract::schema::Schema;
use serde_json::{Map, Value};

/// Retries made so far.
pub const RETRY_COUNT: &str = "x-retry-count";
/// A quorum queue's own count of earlier deliveries.
pub const DELIVERY_COUNT: &str = "x-delivery-count";
/// Why the latest run failed.
pub const LAST_ERROR: &str = "x-last-error";
/// Milliseconds since the Unix epoch.
pub const FIRST_FAILURE: &str = "x-first-failure-timestamp";
/// The key that the message was first published with.
pub const ORIGINAL_ROUTING_KEY: &str = "x-original-routing-key";
/// The exchange that the message was first published to.
pub const ORIGINAL_EXCHANGE: &str = "x-original-exchange";
/// The queue on which a dead letter failed.
pub const ORIGINAL_QUEUE: &str = "x-original-queue";
/// The `user_id` property, which the broker accepts only from that user.
pub const ORIGINAL_USER_ID: &str = "x-original-user-id";
/// The `expiration` property, which would make a dead letter vanish.
pub const ORIGINAL_EXPIRATION: &str = "x-original-expiration";
/// The outcome that made a dead letter.
pub const FAILURE_KIND: &str = "x-failure-kind";
/// The consumer or RPC that a dead letter was for.
pub const HANDLER: &str = "x-handler";
/// Marks a reply as a declared error, and holds its code.
pub const RPC_ERROR_CODE: &str = "x-amqp-contract-error-code";
/// Marks a request whose caller wants to hear of a dead letter.
pub const REPLY_ON_FAILURE: &str = "x-leveret-reply-on-failure";
/// Marks a reply as news of a dead letter, and holds the outcome.
pub const RPC_FAILURE: &str = "x-leveret-failure";
/// Names the run of `dlq replay` that last sent a message back, so that the run knows it if it fails again.
pub const REPLAY: &str = "x-leveret-replay";

/// Whether the broker writes this header or routes by it, so that a copy of a message must not carry it.
pub fn steers_broker(name: &str) -> bool {
    matches!(name, "CC" | "BCC" | "x-death" | DELIVERY_COUNT | "x-acquired-count")
        || name.starts_with("x-first-death-")
        || name.starts_with("x-last-death-")
}

/// Whether the broker, Leveret or tracing owns this header.
pub fn is_reserved(name: &str) -> bool {
    const LEVERET: [&str; 14] = [
        RETRY_COUNT,
        LAST_ERROR,
        FIRST_FAILURE,
        ORIGINAL_ROUTING_KEY,
        ORIGINAL_EXCHANGE,
        ORIGINAL_QUEUE,
        ORIGINAL_USER_ID,
        ORIGINAL_EXPIRATION,
        FAILURE_KIND,
        HANDLER,
        RPC_ERROR_CODE,
        REPLY_ON_FAILURE,
        RPC_FAILURE,
        REPLAY,
    ];
    const TRACING: [&str; 3] = ["traceparent", "tracestate", "baggage"];
    const BROKER_PLUGINS: [&str; 5] =
        ["x-received-from", "x-shovelled", "x-shovelled-timestamp", "x-routed-by", "timestamp_in_ms"];
    steers_broker(name) || LEVERET.contains(&name) || TRACING.contains(&name) || BROKER_PLUGINS.contains(&name)
}

/// One header of a message.
pub fn get<'a>(properties: &'a BasicProperties, name: &str) -> Option<&'a AMQPValue> {
    properties.headers().as_ref()?.inner().get(name)
}

/// A header's text, if it is text.
pub fn text(value: &AMQPValue) -> Option<&str> {
    match value {
        AMQPValue::LongString(text) => str::from_utf8(text.as_bytes()).ok(),
        AMQPValue::ShortString(text) => Some(text.as_str()),
        _ => None,
    }
}

/// A header's value, if it is an integer of any width.
pub fn integer(value: &AMQPValue) -> Option<i64> {
    match *value {
        AMQPValue::ShortShortInt(n) => Some(n.into()),
        AMQPValue::ShortShortUInt(n) => Some(n.into()),
        AMQPValue::ShortInt(n) => Some(n.into()),
        AMQPValue::ShortUInt(n) => Some(n.into()),
        AMQPValue::LongInt(n) => Some(n.into()),
        AMQPValue::LongUInt(n) => Some(n.into()),
        AMQPValue::LongLongInt(n) => Some(n),
        _ => None,
    }
}

/// The JSON text that a headers schema is applied to: reserved headers are left out unless it names them.
pub fn as_seen_by(schema: &Schema, headers: Option<&FieldTable>) -> Vec<u8> {
    let seen = headers
        .into_iter()
        .flatten()
        .filter(|(name, _)| !is_reserved(name.as_str()) || schema.names_property(name.as_str()));
    Value::Object(seen.map(|(name, value)| (name.to_string(), to_json(value))).collect()).to_string().into_bytes()
}

/// A header as JSON. Bytes that are not UTF-8 become an array of numbers.
pub fn to_json(value: &AMQPValue) -> Value {
    let bytes = |bytes: &[u8]| str::from_utf8(bytes).map_or_else(|_| bytes.into(), Value::from);
    match value {
        AMQPValue::Boolean(flag) => (*flag).into(),
        AMQPValue::Float(number) => (*number).into(),
        AMQPValue::Double(number) => (*number).into(),
        AMQPValue::DecimalValue(decimal) => (f64::from(decimal.value) / 10_f64.powi(decimal.scale.into())).into(),
        AMQPValue::Timestamp(seconds) => (*seconds).into(),
        AMQPValue::ShortString(text) => text.as_str().into(),
        AMQPValue::LongString(text) => bytes(text.as_bytes()),
        AMQPValue::ByteArray(array) => bytes(array.as_slice()),
        AMQPValue::FieldArray(array) => array.into_iter().map(to_json).collect(),
        AMQPValue::FieldTable(table) => {
            table.into_iter().map(|(name, value)| (name.as_str(), to_json(value))).collect()
        }
        other => integer(other).into(),
    }
}

/// A table of headers or arguments from JSON. Names are cut to AMQP's 255 bytes.
pub fn from_json(object: &Map<String, Value>) -> FieldTable {
    let mut table = FieldTable::default();
    for (name, value) in object {
        table.insert(ShortString::truncated(name), value_from_json(value));
    }
    table
}

/// One header from JSON.
pub fn value_from_json(value: &Value) -> AMQPValue {
    match value {
        Value::Null => AMQPValue::Void,
        Value::Bool(flag) => AMQPValue::Boolean(*flag),
        Value::Number(number) => number
            .as_i64()
            .map(AMQPValue::LongLongInt)
            .or(number.as_f64().map(AMQPValue::Double))
            .unwrap_or(AMQPValue::Void),
        Value::String(text) => AMQPValue::LongString(text.as_str().into()),
        Value::Array(items) => AMQPValue::FieldArray(items.iter().map(value_from_json).collect::<Vec<_>>().into()),
        Value::Object(object) => AMQPValue::FieldTable(from_json(object)),
    }
}
