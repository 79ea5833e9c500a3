//! Queues and their dead-letter settings.

use super::Resolver;
use super::arguments::Owner;
use crate::format::QueueEntry;
use crate::model::{DeadLetter, Queue, QueueKind};
use crate::topology::argument;

impl Resolver<'_> {
    pub(super) fn queues(&mut self) {
        for entry in self.file.queues.entries() {
            let external = entry.external.or(false);
            self.check_broker_name(&entry.key, "queue", external);
            let typed = entry.kind.value.map(|kind| (kind.as_str(), entry.kind.span));
            let kind = match self.either(typed, "type", &entry.arguments, argument::QUEUE_TYPE) {
                Some(("classic", _)) => QueueKind::Classic,
                _ => QueueKind::Quorum,
            };
            if kind == QueueKind::Quorum && !entry.kind.is_faulty() {
                self.refuse_classic_options(entry);
            }
            let queue = Queue {
                name: entry.key.name.clone(),
                kind,
                durable: entry.durable.or(true),
                auto_delete: entry.auto_delete.or(false),
                exclusive: entry.exclusive.or(false),
                external,
                max_priority: self.max_priority(entry),
                dead_letter: self.dead_letter(entry),
                drops_poison: entry.on_poison.value.is_some(),
                retry: entry.retry.value.as_ref().map(|retry| self.retry(retry)).unwrap_or_default(),
                arguments: self.arguments(&entry.arguments, Owner::Queue(kind)),
            };
            self.contract.queues.insert(queue.name.clone(), queue);
        }
    }

    fn refuse_classic_options(&mut self, entry: &QueueEntry) {
        let options = [
            (!entry.durable.or(true), entry.durable.span, "is always durable"),
            (entry.auto_delete.or(false), entry.auto_delete.span, "cannot have `autoDelete`"),
            (entry.exclusive.or(false), entry.exclusive.span, "cannot be `exclusive`"),
            (entry.max_priority.is_written(), entry.max_priority.span, "cannot have `maxPriority`"),
        ];
        for (_, at, rule) in options.into_iter().filter(|(is_set, ..)| *is_set) {
            let message = format!("`{}` is a quorum queue, which {rule}", entry.key.name);
            self.report.error(at, message, "remove this, or add `type: classic`");
        }
        if let Some(overflow) = entry.arguments.get(argument::OVERFLOW)
            && overflow.text() == Some("reject-publish-dlx")
        {
            let message = "a quorum queue takes `reject-publish-dlx` for `drop-head`, and loses its oldest messages";
            self.report.error(overflow.span, message, "write `reject-publish`, or add `type: classic`");
        }
    }

    fn max_priority(&mut self, entry: &QueueEntry) -> Option<u8> {
        let typed = entry.max_priority.value.map(|priority| priority.0.to_string());
        let typed = typed.as_deref().map(|priority| (priority, entry.max_priority.span));
        self.either(typed, "maxPriority", &entry.arguments, argument::MAX_PRIORITY)?.0.parse().ok()
    }

    fn dead_letter(&mut self, queue: &QueueEntry) -> Option<DeadLetter> {
        let typed = queue.dead_letter.value.as_ref();
        let exchange = typed.and_then(|entry| Some((entry.exchange.value.as_deref()?, entry.exchange.span)));
        let exchange = self.either(exchange, "deadLetter.exchange", &queue.arguments, argument::DEAD_LETTER_EXCHANGE);
        let key = typed.and_then(|entry| Some((entry.routing_key.text()?, entry.routing_key.span)));
        let key = self.either(key, "deadLetter.routingKey", &queue.arguments, argument::DEAD_LETTER_KEY);
        let Some((name, at)) = exchange else {
            if let Some((_, at)) = key.filter(|_| !queue.dead_letter.is_written()) {
                let message = "the broker refuses a dead-letter routing key without a dead-letter exchange";
                self.report.error(at, message, "write `deadLetter: { exchange: NAME, routingKey: KEY }`");
            }
            return None;
        };
        if let Some(at) = queue.on_poison.key_span {
            let message = format!("queue `{}` both drops failed messages and dead-letters them", queue.key.name);
            self.report.error(at, message, "remove `onPoison` to keep them, or the dead-letter exchange to lose them");
        }

        let annotate = typed.is_none_or(|entry| entry.annotate.or(true));
        let key = key.filter(|(key, _)| !key.is_empty());
        let exchange = if name.is_empty() {
            if key.is_none() {
                let message = "through the default exchange, a dead letter needs the name of a queue as its key";
                self.report.error(at, message, "add `routingKey`, with the name of the dead-letter queue");
                return None;
            }
            String::new()
        } else {
            let name = self.declared(name, at, "exchange", &self.file.exchanges)?;
            let exchange = self.contract.exchanges.get(&name)?.clone();
            if exchange.internal && annotate {
                let message =
                    format!("exchange `{name}` is internal, so the broker would refuse dead letters that say why");
                self.report.error(at, message, "remove `internal` from it, or add `annotate: false` to `deadLetter`");
            }
            if let Some((key, at)) = key {
                self.check_key(key, at, &exchange).then_some(())?;
            }
            name
        };
        Some(DeadLetter {
            exchange,
            routing_key: key.map(|(key, _)| key.to_owned()),
            external_consumers: typed.is_some_and(|entry| entry.external_consumers.or(false)),
            annotate,
        })
        .filter(|_| !typed.is_some_and(|entry| entry.routing_key.is_faulty()))
    }
}
