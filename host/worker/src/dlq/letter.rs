//! A dead letter, and what its headers say of where it failed and why.

use std::collections::HashSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use lapin::BasicProperties;
use lapin::message::Delivery;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use leveret_client::{Outgoing, headers};

use crate::{Message, copy};

/// A message on a dead-letter queue. All of its text is the sender's, and may be anything.
#[derive(Debug, Clone)]
pub struct Letter {
    /// The queue on which it failed.
    pub queue: Option<String>,
    /// The consumer or RPC that it was for.
    pub handler: Option<String>,
    /// One of [`Letter::KINDS`], unless another program wrote it.
    pub kind: String,
    /// Why it failed.
    pub reason: String,
    /// When it first failed.
    pub failed_at: Option<SystemTime>,
    /// The exchange that it was first published to.
    pub exchange: String,
    /// The key that it was first published with.
    pub routing_key: String,
    /// Its properties and headers, as they are on the dead-letter queue.
    pub properties: BasicProperties,
    /// Its body, which may be compressed.
    pub body: Bytes,
    pub(super) tag: u64,
}

/// An entry of the broker's `x-death`.
#[derive(Clone, Copy)]
struct Death<'a>(&'a FieldTable);

impl<'a> Death<'a> {
    /// The latest that was not the mere overflow of one dead-letter queue into another.
    fn of(properties: &'a BasicProperties, holding_queues: &HashSet<&str>) -> Option<Self> {
        let deaths = headers::get(properties, "x-death")?.as_array()?.as_slice().iter();
        let mut deaths = deaths.filter_map(AMQPValue::as_field_table).map(Self);
        deaths.find(|death| death.text("queue").is_some_and(|queue| !holding_queues.contains(queue)))
    }

    fn text(self, name: &str) -> Option<&'a str> {
        headers::text(self.0.inner().get(name)?)
    }

    fn routing_key(self) -> Option<&'a str> {
        headers::text(self.0.inner().get("routing-keys")?.as_array()?.as_slice().first()?)
    }

    fn time(self) -> Option<SystemTime> {
        after_epoch(Duration::from_secs(self.0.inner().get("time")?.as_timestamp()?))
    }
}

/// `None` for a time that no calendar shows.
fn after_epoch(since: Duration) -> Option<SystemTime> {
    const YEAR_9999: Duration = Duration::from_secs(253_370_764_800);
    (since < YEAR_9999).then(|| UNIX_EPOCH + since)
}

impl Letter {
    /// The worker's outcomes, then the broker's reasons, then the kind of a message that does not say.
    pub const KINDS: [&str; 10] = [
        "retryable",
        "non-retryable",
        "invalid",
        "trap",
        "timeout",
        "rejected",
        "expired",
        "maxlen",
        "delivery-limit",
        "unknown",
    ];

    pub(super) fn new(delivery: Delivery, holding_queues: &HashSet<&str>) -> Self {
        let Delivery { exchange, routing_key, properties, data, delivery_tag: tag, .. } = delivery;
        // The worker's copies carry no `x-death`. So beside one, the worker's headers are from before, or forged,
        // and they are believed only as the worker would have: on a message that came the way that retries do.
        let death = Death::of(&properties, holding_queues);
        let is_believed =
            death.is_none_or(|death| death.text("exchange") == Some("") && death.routing_key() == death.text("queue"));
        let header = |name| headers::get(&properties, name).filter(|_| is_believed);
        let text = |name| header(name).and_then(headers::text);
        let first_failure = header(headers::FIRST_FAILURE).and_then(headers::integer).and_then(|ms| ms.try_into().ok());

        let (queue, handler, kind, reason) = match death {
            None => (
                text(headers::ORIGINAL_QUEUE),
                text(headers::HANDLER),
                text(headers::FAILURE_KIND).unwrap_or("unknown").into(),
                text(headers::LAST_ERROR).unwrap_or("the message does not say why it is here").into(),
            ),
            Some(death) => {
                let kind = death.text("reason").unwrap_or("unknown").replace('_', "-");
                let earlier = text(headers::LAST_ERROR).map(|error| format!("; an earlier run failed with: {error}"));
                let reason = format!("{}{}", explain(&kind), earlier.unwrap_or_default());
                (death.text("queue"), None, kind, reason)
            }
        };
        let exchange =
            text(headers::ORIGINAL_EXCHANGE).or(death.and_then(|it| it.text("exchange"))).unwrap_or(exchange.as_str());
        let routing_key =
            text(headers::ORIGINAL_ROUTING_KEY).or(death.and_then(Death::routing_key)).unwrap_or(routing_key.as_str());
        Self {
            queue: queue.map(Into::into),
            handler: handler.map(Into::into),
            kind,
            reason,
            failed_at: first_failure.map(Duration::from_millis).and_then(after_epoch).or(death.and_then(Death::time)),
            exchange: exchange.into(),
            routing_key: routing_key.into(),
            body: data.into(),
            properties,
            tag,
        }
    }

    /// Its message id.
    pub fn id(&self) -> Option<&str> {
        self.properties.message_id().as_ref().map(ShortString::as_str)
    }

    /// A copy for `queue` alone, as if it had never failed. It says where it was first published, as a retry does.
    pub(super) fn fresh_copy(&self, queue: &str, stamp: &str) -> Outgoing {
        const OF_THE_FAILURE: [&str; 7] = [
            headers::RETRY_COUNT,
            headers::LAST_ERROR,
            headers::FIRST_FAILURE,
            headers::FAILURE_KIND,
            headers::ORIGINAL_QUEUE,
            headers::ORIGINAL_EXPIRATION,
            headers::HANDLER,
        ];
        let is_kept = |name: &str| !headers::steers_broker(name) && !OF_THE_FAILURE.contains(&name);
        let mut table = FieldTable::default();
        for (name, value) in self.properties.headers().iter().flatten().filter(|(name, _)| is_kept(name.as_str())) {
            table.insert(name.clone(), value.clone());
        }
        copy::put_text(&mut table, headers::ORIGINAL_EXCHANGE, Some(&self.exchange));
        copy::put_text(&mut table, headers::ORIGINAL_ROUTING_KEY, Some(&self.routing_key));
        copy::put_text(
            &mut table,
            headers::ORIGINAL_USER_ID,
            self.properties.user_id().as_ref().map(ShortString::as_str),
        );
        copy::put_text(&mut table, headers::REPLAY, Some(stamp));
        let original = Message::made_up("", "", self.properties.clone(), self.body.clone(), 1);
        copy::assemble(&original, "", queue, table, None)
    }
}

fn explain(kind: &str) -> &'static str {
    match kind {
        "rejected" => "a consumer rejected it",
        "expired" => "it expired on the queue",
        "maxlen" => "the queue was over its length limit",
        "delivery-limit" => "it was delivered more often than the queue's limit",
        _ => "the broker dead-lettered it",
    }
}

/// Chooses dead letters. A message must meet every condition that is set.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    /// The queue on which it failed.
    pub queue: Option<String>,
    /// Any of these kinds.
    pub kinds: Vec<String>,
    /// Text in its reason.
    pub reason: Option<String>,
    /// The key that it was first published with.
    pub routing_key: Option<String>,
    /// Any of these message ids.
    pub ids: Vec<String>,
    /// It first failed before this.
    pub before: Option<SystemTime>,
    /// It first failed after this.
    pub after: Option<SystemTime>,
}

impl Filter {
    pub(super) fn admits(&self, letter: &Letter) -> bool {
        let among = |all: &[String], own: Option<&str>| all.is_empty() || all.iter().any(|it| Some(&**it) == own);
        among(self.queue.as_slice(), letter.queue.as_deref())
            && among(&self.kinds, Some(&letter.kind))
            && among(self.routing_key.as_slice(), Some(&letter.routing_key))
            && among(&self.ids, letter.id())
            && self.reason.as_ref().is_none_or(|text| letter.reason.contains(text))
            && self.before.is_none_or(|time| letter.failed_at.is_some_and(|failed| failed < time))
            && self.after.is_none_or(|time| letter.failed_at.is_some_and(|failed| failed > time))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn letter(table: Value) -> Letter {
        let mut delivery = Delivery::mock(1, "dlx".into(), "dead".into(), false, Vec::new());
        delivery.properties = BasicProperties::default().with_headers(headers::from_json(table.as_object().unwrap()));
        Letter::new(delivery, &HashSet::from(["dlq"]))
    }

    fn origin(letter: &Letter) -> [&str; 4] {
        [letter.queue.as_deref().unwrap_or("?"), &letter.kind, &letter.exchange, &letter.routing_key]
    }

    fn death(queue: &str, reason: &str, exchange: &str, key: &str) -> Value {
        json!({ "queue": queue, "reason": reason, "exchange": exchange, "routing-keys": [key] })
    }

    #[test]
    fn the_broker_is_believed_over_headers_that_a_publisher_sent() {
        let forged = letter(json!({
            "x-original-queue": "payouts", "x-failure-kind": "trap", "x-original-routing-key": "forged",
            "x-death": [death("work", "delivery_limit", "jobs", "job.new")],
        }));
        assert_eq!(origin(&forged), ["work", "delivery-limit", "jobs", "job.new"]);
    }

    #[test]
    fn a_rejected_retry_keeps_its_first_routing_key() {
        let retried = letter(json!({
            "x-original-routing-key": "job.new", "x-original-exchange": "jobs",
            "x-death": [death("work", "rejected", "", "work"), death("work-wait-5ms", "expired", "", "work-wait-5ms")],
        }));
        assert_eq!(origin(&retried), ["work", "rejected", "jobs", "job.new"]);
    }

    #[test]
    fn a_message_did_not_fail_on_the_dead_letter_queue_that_it_expired_from() {
        let parked = letter(json!({
            "x-original-queue": "work", "x-failure-kind": "trap", "x-original-routing-key": "job.new",
            "x-original-exchange": "jobs", "x-death": [death("dlq", "expired", "dlx", "dead")],
        }));
        assert_eq!(origin(&parked), ["work", "trap", "jobs", "job.new"]);
    }

    #[test]
    fn headers_of_the_wrong_type_say_nothing() {
        let odd = letter(json!({ "x-death": [1, {}], "x-original-queue": 2, "x-first-failure-timestamp": i64::MAX }));
        assert_eq!((origin(&odd), odd.failed_at), (["?", "unknown", "dlx", "dead"], None));
    }
}
