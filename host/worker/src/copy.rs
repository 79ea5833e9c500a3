//! Copies of a failed message that are safe to publish: the same body, and headers that say what happened.

use std::time::{SystemTime, UNIX_EPOCH};

use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use leveret_client::{Outgoing, headers};
use leveret_contract::{Backoff, DeadLetter};

use crate::deployment::Route;
use crate::{Failure, Message};

/// A copy for the message's own queue, or for the wait queue that leads back to it.
pub(crate) fn for_retry(message: &Message, failure: &Failure, route: &Route, backoff: Option<&Backoff>) -> Outgoing {
    let table = history(message, failure, message.retries.saturating_add(1));
    let (queue, expiration) = match backoff {
        Some(backoff) => {
            let queue = route.contract.wait_queue(&route.queue, backoff.base_delay_ms(message.retries));
            (queue, Some(backoff.delay_ms(message.retries, fastrand::f64()).to_string().into()))
        }
        None => (route.queue.name.clone(), message.properties.expiration().clone()),
    };
    assemble(message, "", &queue, table, expiration)
}

/// A copy for the dead-letter exchange. It never expires.
pub(crate) fn for_dead_letter(
    message: &Message,
    failure: &Failure,
    queue: &str,
    handler: Option<&str>,
    to: &DeadLetter,
) -> Outgoing {
    let mut table = history(message, failure, message.retries);
    put_text(&mut table, headers::FAILURE_KIND, Some(failure.kind.name()));
    put_text(&mut table, headers::ORIGINAL_QUEUE, Some(queue));
    put_text(&mut table, headers::HANDLER, handler);
    put_text(
        &mut table,
        headers::ORIGINAL_EXPIRATION,
        message.properties.expiration().as_ref().map(ShortString::as_str),
    );
    assemble(message, &to.exchange, to.routing_key.as_deref().unwrap_or(message.routing_key()), table, None)
}

/// The message's own headers, less those that would steer the copy or describe an older failure, plus its story so far.
fn history(message: &Message, failure: &Failure, retries: u32) -> FieldTable {
    const STALE: [&str; 5] = [
        headers::FAILURE_KIND,
        headers::ORIGINAL_QUEUE,
        headers::HANDLER,
        headers::ORIGINAL_EXPIRATION,
        headers::ORIGINAL_USER_ID,
    ];
    let mut table = FieldTable::default();
    for (name, value) in message.properties.headers().iter().flatten() {
        if !headers::steers_broker(name.as_str()) && !STALE.contains(&name.as_str()) {
            table.insert(name.clone(), value.clone());
        }
    }
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64);
    let first_failure = message.remembered(headers::FIRST_FAILURE).and_then(headers::integer).unwrap_or_else(now);
    table.insert(headers::FIRST_FAILURE.into(), AMQPValue::LongLongInt(first_failure));
    table.insert(headers::RETRY_COUNT.into(), AMQPValue::LongLongInt(retries.into()));
    put_text(&mut table, headers::LAST_ERROR, Some(&failure.reason));
    put_text(&mut table, headers::ORIGINAL_EXCHANGE, Some(message.exchange()));
    put_text(&mut table, headers::ORIGINAL_ROUTING_KEY, Some(message.routing_key()));
    put_text(&mut table, headers::ORIGINAL_USER_ID, message.user_id());
    table
}

pub(crate) fn put_text(table: &mut FieldTable, name: &'static str, text: Option<&str>) {
    if let Some(text) = text {
        table.insert(name.into(), AMQPValue::LongString(text.into()));
    }
}

/// Built up from nothing, since `user_id` and `expiration` cannot be taken out of lapin's properties.
pub(crate) fn assemble(
    message: &Message,
    exchange: &str,
    routing_key: &str,
    table: FieldTable,
    expiration: Option<ShortString>,
) -> Outgoing {
    fn keep<T: Clone>(
        copy: BasicProperties,
        value: &Option<T>,
        set: fn(BasicProperties, T) -> BasicProperties,
    ) -> BasicProperties {
        match value {
            Some(value) => set(copy, value.clone()),
            None => copy,
        }
    }
    let original = &message.properties;
    // Persistent whatever the original was: a transient dead letter does not survive a broker restart.
    let mut copy = BasicProperties::default().with_delivery_mode(2).with_headers(table);
    copy = keep(copy, &expiration, BasicProperties::with_expiration);
    copy = keep(copy, original.content_type(), BasicProperties::with_content_type);
    copy = keep(copy, original.content_encoding(), BasicProperties::with_content_encoding);
    copy = keep(copy, original.priority(), BasicProperties::with_priority);
    copy = keep(copy, original.correlation_id(), BasicProperties::with_correlation_id);
    copy = keep(copy, original.reply_to(), BasicProperties::with_reply_to);
    copy = keep(copy, original.message_id(), BasicProperties::with_message_id);
    copy = keep(copy, original.timestamp(), BasicProperties::with_timestamp);
    copy = keep(copy, original.kind(), BasicProperties::with_type);
    copy = keep(copy, original.app_id(), BasicProperties::with_app_id);
    copy = keep(copy, original.cluster_id(), BasicProperties::with_cluster_id);
    Outgoing {
        exchange: ShortString::truncated(exchange),
        routing_key: ShortString::truncated(routing_key),
        properties: copy,
        body: message.body.clone(),
        mandatory: true,
    }
}
