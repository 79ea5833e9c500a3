//! Checks that what a publisher sends reaches a queue, and a handler that expects it.

use std::collections::HashMap;

use super::{Checker, Gap};
use crate::model::{Handler, Message, Payload, Publisher};
use crate::report::{Report, Span};
use crate::routing::{Dispatch, Headers};
use crate::schema::{self, Containment};

/// Whether one message's schema accepts all of another's payloads, by their names: sent, then expected.
type Fits<'a> = HashMap<(&'a str, &'a str), bool>;

impl<'a> Checker<'a> {
    pub(super) fn publishers(&self, report: &mut Report) {
        // A consumer without a key on a shared queue is already an error, and says nothing of what it takes.
        let is_settled = |handlers: &[Handler<'_>]| {
            let has_key = |handler: &Handler<'_>| matches!(handler, Handler::Consumer(it) if it.routing_key.is_some());
            handlers.len() == 1 || handlers.iter().all(has_key)
        };
        let settled = self.handlers.iter().filter(|(_, handlers)| is_settled(handlers));
        let dispatches = settled.map(|(queue, handlers)| (*queue, Dispatch::new(handlers))).collect();
        let mut known_fits = Fits::new();
        for publisher in self.contract.publishers.values() {
            let Some(entry) = self.file.publishers.get(&publisher.name) else { continue };
            if !publisher.external_consumers {
                self.reaches_a_queue(publisher, entry.routing_key.span, report);
            }
            self.reaches_handlers(publisher, &dispatches, &mut known_fits, entry.key.span, report);
        }
    }

    fn reaches_a_queue(&self, publisher: &Publisher, at: Span, report: &mut Report) {
        let Publisher { name, exchange, routing_key: key, .. } = publisher;
        let route = self.router.route(exchange, key, Headers::Matching);
        if !route.queues.is_empty() || self.router.leaves_sight(&route, self.unresolved) {
            return;
        }
        let help = |first: &str| format!("{first}, or add `externalConsumers: true` if another service binds one");
        if let Some(alternate) = route.alternate {
            let message = format!(
                "what `{name}` sends falls to the alternate exchange `{alternate}`, and from there to no queue"
            );
            report.warning(at, message, help(&format!("bind a queue to `{alternate}`")));
        } else {
            self.gaps.borrow_mut().push(Gap::Unroutable { publisher: name.clone() });
            let with_key = if key.is_empty() { String::new() } else { format!(" with the key `{key}`") };
            let message = format!("what `{name}` sends to `{exchange}`{with_key} reaches no queue");
            report.error(at, message, help(&format!("add a consumer with `event: {name}`, bind a queue")));
        }
    }

    /// Reports the first handler that is wrong for the message; one mistake would otherwise be listed for each queue.
    fn reaches_handlers(
        &self,
        publisher: &'a Publisher,
        dispatches: &HashMap<&str, Dispatch>,
        known_fits: &mut Fits<'a>,
        at: Span,
        report: &mut Report,
    ) {
        let Publisher { name, exchange, routing_key: key, message: sent, .. } = publisher;
        let mut doubt = None;
        for queue in self.router.route(exchange, key, Headers::Absent).queues {
            let Some(dispatch) = dispatches.get(queue) else { continue };
            match dispatch.select(key).and_then(|handler| self.contract.handler(handler)) {
                None => {
                    let message =
                        format!("what `{name}` sends reaches queue `{queue}`, where no consumer takes the key `{key}`");
                    return report.error(at, message, "add a consumer for that key, or narrow the queue's bindings");
                }
                Some(handler) if doubt.is_none() => doubt = doubt_about(name, sent, handler, known_fits),
                Some(_) => {}
            }
        }
        if let Some((message, help)) = doubt {
            report.warning(at, message, help);
        }
    }
}

fn doubt_about<'a>(
    publisher: &str,
    sent: &'a Message,
    handler: Handler<'a>,
    known_fits: &mut Fits<'a>,
) -> Option<(String, &'static str)> {
    let (name, expected) = (handler.name(), handler.message());
    if let Handler::Rpc(_) = handler {
        let message =
            format!("what `{publisher}` sends reaches RPC `{name}`, which refuses a request with no reply address");
        return Some((message, "call the RPC instead, or narrow the bindings of its queue"));
    }
    let fits = sent.name == expected.name
        || *known_fits.entry((&sent.name, &expected.name)).or_insert_with(|| always_fits(sent, expected));
    (!fits).then(|| {
        let message = format!("`{publisher}` sends `{}` to `{name}`, which expects `{}`", sent.name, expected.name);
        (message, "narrow the consumer's key or use one message for both; a payload that breaks its schema is refused")
    })
}

fn always_fits(sent: &Message, expected: &Message) -> bool {
    match (&sent.payload, &expected.payload) {
        (_, Payload::Bytes) => true,
        (Payload::Bytes, Payload::Json(_)) => false,
        (Payload::Json(sent), Payload::Json(expected)) => {
            matches!(schema::compare(sent, expected).old_in_new, Containment::Yes | Containment::ExceptUndeclared(_))
        }
    }
}
