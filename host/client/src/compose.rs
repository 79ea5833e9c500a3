//! Turns a payload into a message that the contract allows and the broker can carry.

use std::time::Duration;

use bytes::Bytes;
use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable, ShortString, is_sendable_short_string};
use leveret_contract::schema::Schema;
use leveret_contract::{Message, Payload, Publisher, Rpc, json};

use crate::{PublishOptions, headers};

/// The broker closes the channel over an expiration above ten years.
pub(crate) const LONGEST_EXPIRATION: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
pub(crate) const DIRECT_REPLY_TO: &str = "amq.rabbitmq.reply-to";

/// A message that breaks its contract, or an option that AMQP cannot carry.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// A message that is ready for the broker.
#[derive(Debug, Clone)]
pub struct Outgoing {
    /// Empty for the default exchange.
    pub exchange: ShortString,
    /// What the exchange routes by.
    pub routing_key: ShortString,
    /// Its properties and headers.
    pub properties: BasicProperties,
    /// Its body, as sent.
    pub body: Bytes,
    /// Whether reaching no queue is a failure.
    pub mandatory: bool,
}

impl Outgoing {
    /// What `publisher` sends for this body, once the body and headers have passed its schemas.
    pub fn published(publisher: &Publisher, body: Bytes, options: PublishOptions) -> Result<Self, Invalid> {
        let (properties, body) = compose(&publisher.message, body, options)?;
        Self::composed(publisher, properties, body)
    }

    /// What `publisher` sends for a message that has been checked and composed before.
    pub fn composed(publisher: &Publisher, properties: BasicProperties, body: Bytes) -> Result<Self, Invalid> {
        Ok(Self {
            exchange: short("exchange", &publisher.exchange)?,
            routing_key: short("routing key", &publisher.routing_key)?,
            properties,
            body,
            mandatory: !publisher.external_consumers,
        })
    }

    /// A request to `rpc` whose reply comes straight back to the channel that sends it.
    pub(crate) fn request(rpc: &Rpc, body: Bytes, mut options: PublishOptions) -> Result<Self, Invalid> {
        if options.reply_to.is_some() || options.correlation_id.is_some() || options.expiration.is_some() {
            return Err(Invalid("a call sets `reply_to`, `correlation_id` and `expiration` itself".into()));
        }
        options.reply_to = Some(DIRECT_REPLY_TO.into());
        options.headers.push((headers::REPLY_ON_FAILURE.into(), AMQPValue::Boolean(true)));
        let (properties, body) = compose(&rpc.request, body, options)?;
        let routing_key = short("queue", &rpc.queue)?;
        Ok(Self { exchange: ShortString::default(), routing_key, properties, body, mandatory: true })
    }

    /// A request whose caller waits this much longer for a reply with this id.
    pub(crate) fn awaited(self, correlation_id: &str, left: Duration) -> Self {
        let properties = self.properties.with_correlation_id(ShortString::truncated(correlation_id));
        Self { properties: properties.with_expiration(left.as_millis().to_string().into()), ..self }
    }

    /// The bytes that its properties and headers take on the wire, where they must fit one frame.
    pub fn header_frame_size(&self) -> Result<usize, Invalid> {
        /// Frame type, channel, length and end marker; class, weight and body size.
        const OVERHEAD: usize = 8 + 12;
        Ok(self.encoded_properties()?.len() + OVERHEAD)
    }

    /// Its properties and headers as they are on the wire.
    pub fn encoded_properties(&self) -> Result<Vec<u8>, Invalid> {
        match lapin::protocol::basic::gen_properties(&self.properties)(Vec::new().into()) {
            Ok(written) => Ok(written.write),
            Err(_) => Err(Invalid("a property or header cannot be written in AMQP; it may hold a NUL".into())),
        }
    }
}

fn compose(message: &Message, body: Bytes, options: PublishOptions) -> Result<(BasicProperties, Bytes), Invalid> {
    check_payload("payload", &message.payload, &body)?;
    let mut table = FieldTable::default();
    for (name, value) in options.headers {
        table.insert(short("header name", name)?, value);
    }
    if let Some(schema) = &message.headers {
        check("header table", schema, &headers::as_seen_by(schema, Some(&table)))?;
    }

    let content_type = options.content_type.unwrap_or_else(|| content_type(&message.payload).into());
    let mut properties = BasicProperties::default()
        .with_delivery_mode(if options.persistent == Some(false) { 1 } else { 2 })
        .with_content_type(short("content type", content_type)?)
        .with_message_id(short("message id", options.message_id.unwrap_or_else(new_id))?);
    if !table.inner().is_empty() {
        properties = properties.with_headers(table);
    }
    if options.compression.is_some() && options.content_encoding.is_some() {
        return Err(Invalid("compression sets the content encoding; choose one of the two".into()));
    }
    type Setter = fn(BasicProperties, ShortString) -> BasicProperties;
    let texts: [(_, _, Setter); 7] = [
        ("correlation id", options.correlation_id, BasicProperties::with_correlation_id),
        ("reply-to address", options.reply_to, BasicProperties::with_reply_to),
        ("content encoding", options.content_encoding, BasicProperties::with_content_encoding),
        ("message type", options.message_type, BasicProperties::with_type),
        ("app id", options.app_id, BasicProperties::with_app_id),
        ("user id", options.user_id, BasicProperties::with_user_id),
        ("cluster id", options.cluster_id, BasicProperties::with_cluster_id),
    ];
    for (what, text, set) in texts {
        if let Some(text) = text {
            properties = set(properties, short(what, text)?);
        }
    }
    if let Some(priority) = options.priority {
        properties = properties.with_priority(priority);
    }
    if let Some(seconds) = options.timestamp {
        properties = properties.with_timestamp(seconds);
    }
    if let Some(expiration) = options.expiration {
        if expiration > LONGEST_EXPIRATION {
            return Err(Invalid("the expiration is over the broker's limit of ten years".into()));
        }
        properties = properties.with_expiration(expiration.as_millis().to_string().into());
    }
    let Some(compression) = options.compression else { return Ok((properties, body)) };
    let body =
        compression.compress(&body).map_err(|error| Invalid(format!("the body cannot be compressed: {error}")))?;
    Ok((properties.with_content_encoding(compression.name().into()), body.into()))
}

pub(crate) fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

pub(crate) fn content_type(payload: &Payload) -> &'static str {
    match payload {
        Payload::Json(_) => "application/json",
        Payload::Bytes => "application/octet-stream",
    }
}

pub(crate) fn check_payload(what: &str, payload: &Payload, body: &[u8]) -> Result<(), Invalid> {
    match payload {
        Payload::Json(schema) => check(what, schema, body),
        Payload::Bytes => Ok(()),
    }
}

pub(crate) fn check(what: &str, schema: &Schema, text: &[u8]) -> Result<(), Invalid> {
    validated(what, schema, text).map(drop)
}

/// Parses `text` and checks it against `schema`. An error calls it `what`.
pub fn validated<'a>(what: &str, schema: &Schema, text: &'a [u8]) -> Result<json::Document<'a>, Invalid> {
    let document = json::parse(text).map_err(|error| Invalid(format!("the {what} is not JSON: {error}")))?;
    schema
        .validate(document.root())
        .map_err(|violation| Invalid(format!("the {what} breaks its schema: {violation}")))?;
    Ok(document)
}

fn short(what: &str, text: impl Into<String>) -> Result<ShortString, Invalid> {
    let text = text.into();
    if is_sendable_short_string(&text) {
        Ok(text.into())
    } else {
        Err(Invalid(format!("the {what} must be at most 255 bytes, without NUL")))
    }
}
