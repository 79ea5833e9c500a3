//! Checks that a queue's policy can be carried out, and that its handlers can share it.

use super::{Checker, Gap};
use crate::format::QueueEntry;
use crate::model::{Handler, Queue, QueueKind, Retry};
use crate::report::{Report, Span};
use crate::resolve::MAX_NAME_BYTES;
use crate::routing::pattern::PatternSet;
use crate::topology::argument;

/// What RabbitMQ 4 gives a quorum queue that is declared without a limit.
const BROKER_DELIVERY_LIMIT: i64 = 20;

impl Checker<'_> {
    pub(super) fn queues(&self, report: &mut Report) {
        for queue in self.contract.queues.values() {
            let Some(entry) = self.file.queues.get(&queue.name) else { continue };
            self.wait_queues(queue, entry, report);
            if queue.kind == QueueKind::Quorum {
                self.quorum_arguments(queue, entry, report);
            }
            if let Some(handlers) = self.handlers.get(queue.name.as_str()) {
                self.failure_policy(entry, report);
                if handlers.len() > 1 {
                    self.sharing(queue, handlers, report);
                }
            }
        }
    }

    fn wait_queues(&self, queue: &Queue, entry: &QueueEntry, report: &mut Report) {
        let names: Vec<String> = queue.retry.tiers().map(|delay| self.contract.wait_queue(queue, delay)).collect();
        for taken in names.iter().filter_map(|name| self.file.queues.get(name)) {
            let message = format!("`{}` is the name of a wait queue of `{}`", taken.key.name, queue.name);
            report.error(taken.key.span, message, "remove or rename it: wait queues are declared for you");
        }
        if let Some(longest) =
            names.last().filter(|name| name.len() > MAX_NAME_BYTES && queue.name.len() <= MAX_NAME_BYTES)
        {
            let suffix = &longest[queue.name.len()..];
            let message =
                format!("with `{suffix}` added for its wait queue, this name is {} bytes long", longest.len());
            let help = format!(
                "shorten it to {} bytes; the broker's limit is {MAX_NAME_BYTES}",
                MAX_NAME_BYTES - suffix.len()
            );
            report.error(entry.key.span, message, help);
        }
    }

    fn quorum_arguments(&self, queue: &Queue, entry: &QueueEntry, report: &mut Report) {
        let declared = self.contract.declaration(queue).arguments;
        if let Some(strategy) = entry.arguments.get(argument::DEAD_LETTER_STRATEGY)
            && strategy.text() == Some("at-least-once")
            && queue.dead_letter.is_some()
            && declared.get(argument::OVERFLOW).is_none_or(|overflow| overflow != "reject-publish")
        {
            let message = "without `x-overflow: reject-publish`, the broker accepts `at-least-once` and ignores it";
            report.error(strategy.span, message, "add `x-overflow: reject-publish`");
        }

        let limit = declared.get(argument::DELIVERY_LIMIT).map_or(Some(BROKER_DELIVERY_LIMIT), |limit| limit.as_i64());
        match (limit, queue.retry) {
            (Some(-1), _) => {
                let at = entry.arguments.get(argument::DELIVERY_LIMIT).map_or(entry.key.span, |limit| limit.span);
                let message = "-1 means no limit on RabbitMQ 4, but on 3.13 the first redelivery is over it";
                report.warning(at, message, format!("write {}, which both take for no limit", i32::MAX));
            }
            (Some(limit @ 0..), Retry::ImmediateRequeue { max_retries }) if i64::from(max_retries) >= limit => {
                let at = entry.retry.value.as_ref().map_or(entry.key.span, |retry| retry.max_retries.span);
                let message = format!(
                    "`maxRetries` is {max_retries}, which reaches the delivery limit of {limit} at which the broker gives up"
                );
                let help = "lower it, raise `x-delivery-limit` under `arguments`, or use `mode: ttl-backoff`";
                report.error(at, message, help);
            }
            _ => {}
        }
    }

    /// Handlers of one queue are told apart by routing key alone.
    fn sharing(&self, queue: &Queue, handlers: &[Handler<'_>], report: &mut Report) {
        let mut taken = PatternSet::default();
        for (index, handler) in handlers.iter().enumerate() {
            let (name, queue) = (handler.name(), &queue.name);
            let neighbour = handlers[usize::from(index == 0)].name();
            let Handler::Consumer(consumer) = handler else {
                // Of several RPCs, the first may keep the queue.
                if index > 0 {
                    let at = self.file.rpcs.get(name).map_or(Span::default(), |entry| entry.queue.span);
                    let message = format!("RPC `{name}` shares queue `{queue}` with `{neighbour}`");
                    report.error(at, message, "give it a queue of its own: a request says only which queue it is for");
                }
                continue;
            };
            let Some(entry) = self.file.consumers.get(name) else { continue };
            let Some(key) = &consumer.routing_key else {
                let has_other_error = entry.routing_key.is_written() || consumer.message.name.is_empty();
                let shares_with_consumers = matches!(handlers[1], Handler::Consumer(_));
                if shares_with_consumers && (!has_other_error || entry.routing_key.text() == Some("")) {
                    let message = format!(
                        "`{name}` shares queue `{queue}` with `{neighbour}`, but has no key to pick its messages by"
                    );
                    report.error(entry.key.span, message, "add a `routingKey`, or give it a queue of its own");
                }
                continue;
            };
            if let Some((other, other_key)) = taken.overlapping(key).next() {
                let message = format!(
                    "`{name}` and `{other}` share queue `{queue}`, and their keys `{key}` and `{other_key}` overlap"
                );
                let help =
                    "a message goes to one handler: make the keys distinct, or give each a queue so that both get it";
                report.error(entry.routing_key.span, message, help);
            } else {
                taken.insert(key, (name, key));
            }
        }
    }

    /// A consumed queue must say what becomes of a message that fails.
    fn failure_policy(&self, entry: &QueueEntry, report: &mut Report) {
        let name = &entry.key.name;
        let dead_letters =
            entry.dead_letter.is_written() || entry.arguments.get(argument::DEAD_LETTER_EXCHANGE).is_some();
        if !dead_letters && !entry.on_poison.is_written() {
            self.gaps.borrow_mut().push(Gap::NoFailurePolicy { queue: name.clone() });
            let message = format!("queue `{name}` is consumed, and would lose every message that fails");
            let help = "add `deadLetter: { exchange: NAME }` to keep them, or `onPoison: drop` if losing them is meant";
            report.error(entry.key.span, message, help);
        }
        if !entry.retry.is_written() {
            let fate = if dead_letters { "dead-letters" } else { "drops" };
            let message = format!("queue `{name}` has no retry mode, so a retryable error {fate} the message at once");
            let help = "add `retry: { mode: ttl-backoff }`, or `retry: { mode: none }` if that is meant";
            report.warning(entry.key.span, message, help);
        }
    }
}
