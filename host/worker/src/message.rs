//! A delivered message, and what its headers say of its past.

use bytes::Bytes;
use lapin::BasicProperties;
use lapin::message::Delivery;
use lapin::types::{AMQPValue, ShortString};
use leveret_client::headers;
use leveret_contract::{Queue, QueueKind, Retry};

/// A message as it was delivered.
#[derive(Debug, Clone, Default)]
pub struct Message {
    exchange: ShortString,
    routing_key: ShortString,
    pub(crate) redelivered: bool,
    pub(crate) properties: BasicProperties,
    pub(crate) body: Bytes,
    /// Whether it came the way that retries do. Only then are its retry headers believed: on any
    /// other message they are left over from another queue, or forged.
    is_retry: bool,
    pub(crate) retries: u32,
    /// Its span, if tracing is on.
    pub(crate) span: Option<opentelemetry::Context>,
}

impl Message {
    pub(crate) fn delivered(delivery: Delivery, queue: &Queue) -> Self {
        let Delivery { exchange, routing_key, redelivered, properties, data, .. } = delivery;
        let is_retry = exchange.is_empty() && routing_key.as_str() == queue.name;
        let count = |name| {
            headers::get(&properties, name).and_then(headers::integer).map_or(0, |n| n.clamp(0, u32::MAX.into()) as u32)
        };
        let retries = match (queue.retry, queue.kind) {
            // The broker sets this header on a redelivery, and leaves a publisher's own on the first.
            (Retry::ImmediateRequeue { .. }, QueueKind::Quorum) if redelivered => count(headers::DELIVERY_COUNT),
            (Retry::ImmediateRequeue { .. }, QueueKind::Quorum) => 0,
            _ if is_retry => count(headers::RETRY_COUNT),
            _ => 0,
        };
        Self { exchange, routing_key, redelivered, properties, body: data.into(), is_retry, retries, span: None }
    }

    /// A message that no broker delivered, as if it were on its `attempt`th run.
    pub fn made_up(exchange: &str, routing_key: &str, properties: BasicProperties, body: Bytes, attempt: u32) -> Self {
        let (exchange, routing_key) = (ShortString::truncated(exchange), ShortString::truncated(routing_key));
        Self { exchange, routing_key, properties, body, retries: attempt.saturating_sub(1), ..Self::default() }
    }

    /// The exchange that it was first published to.
    pub(crate) fn exchange(&self) -> &str {
        self.remembered(headers::ORIGINAL_EXCHANGE).and_then(headers::text).unwrap_or(self.exchange.as_str())
    }

    /// The key that it was first published with.
    pub(crate) fn routing_key(&self) -> &str {
        let remembered = self.remembered(headers::ORIGINAL_ROUTING_KEY).and_then(headers::text);
        remembered.filter(|key| lapin::types::is_sendable_short_string(key)).unwrap_or(self.routing_key.as_str())
    }

    /// The user that first published it.
    pub(crate) fn user_id(&self) -> Option<&str> {
        let remembered =
            || self.remembered(headers::ORIGINAL_USER_ID).filter(|_| self.retries > 0).and_then(headers::text);
        self.properties.user_id().as_ref().map(ShortString::as_str).or_else(remembered)
    }

    pub(crate) fn id(&self) -> Option<&str> {
        self.properties.message_id().as_ref().map(ShortString::as_str)
    }

    /// A header that an earlier retry wrote.
    pub(crate) fn remembered(&self, name: &str) -> Option<&AMQPValue> {
        headers::get(&self.properties, name).filter(|_| self.is_retry)
    }
}
