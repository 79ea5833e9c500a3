//! Checks that every dead letter reaches a queue, and not the one that it left.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::{Checker, Gap};
use crate::model::{DeadLetter, Destination, ExchangeKind, Handler, Queue, QueueKind, Retry};
use crate::report::{Report, Span};
use crate::routing::{Headers, Samples, pattern};

/// A set of keys that dead letters may have, and why they may.
struct Arrival<'a> {
    pattern: &'a str,
    reason: Reason<'a>,
}

#[derive(Clone, Copy)]
enum Reason<'a> {
    Configured,
    Binding(&'a str),
    AnyKey(&'a str),
    Retry,
    ByName,
}

impl Reason<'_> {
    fn explain(self) -> String {
        match self {
            Self::Configured => "which `deadLetter` gives them".to_owned(),
            Self::Binding(exchange) => format!("which can arrive from `{exchange}`"),
            Self::AnyKey(exchange) => format!("since `{exchange}` delivers messages with any key"),
            Self::Retry => "which a message has after a retry".to_owned(),
            Self::ByName => "which a message has when it is sent straight to the queue".to_owned(),
        }
    }
}

impl<'a> Checker<'a> {
    pub(super) fn dead_letters(&self, report: &mut Report) {
        let samples = Samples::new(self.contract.bindings.iter().map(|binding| binding.routing_key.as_str()));
        let mut arrivals = self.arrivals();
        let mut onward = IndexMap::new();
        for queue in self.contract.queues.values() {
            let Some(dead_letter) = &queue.dead_letter else { continue };
            let arrivals = self.dead_letter_keys(queue, arrivals.remove(queue.name.as_str()).unwrap_or_default());
            onward.insert(queue.name.as_str(), self.follow(queue, dead_letter, &arrivals, &samples, report));
        }
        if let Some(cycle) = find_cycle(&onward) {
            let message =
                format!("dead letters can go round in a circle: `{}` -> `{}`", cycle.join("` -> `"), cycle[0]);
            let help = "end the chain at a queue that keeps them; for delayed retries, use `mode: ttl-backoff`";
            report.warning(self.dead_letter_span(cycle[0]), message, help);
        }
    }

    fn dead_letter_span(&self, queue: &str) -> Span {
        self.file.queues.get(queue).map_or(Span::default(), |entry| entry.dead_letter.span)
    }

    /// How messages get into each queue from outside it.
    fn arrivals(&self) -> HashMap<&'a str, Vec<Arrival<'a>>> {
        let contract = self.contract;
        let mut arrivals: HashMap<&str, Vec<Arrival<'_>>> = HashMap::new();
        for binding in &contract.bindings {
            let Destination::Queue(queue) = &binding.destination else { continue };
            let source = binding.source.as_str();
            let arrival = if contract.exchanges.get(source).is_some_and(|exchange| exchange.kind.uses_key()) {
                Arrival { pattern: &binding.routing_key, reason: Reason::Binding(source) }
            } else {
                Arrival { pattern: "#", reason: Reason::AnyKey(source) }
            };
            arrivals.entry(queue).or_default().push(arrival);
        }
        let published = contract.publishers.values().map(|it| (&it.exchange, Some(&it.routing_key)));
        let dead_letters = contract.queues.values().flat_map(|queue| &queue.dead_letter);
        let sent = published.chain(dead_letters.map(|it| (&it.exchange, it.routing_key.as_ref())));
        for queue in sent.filter(|(exchange, _)| exchange.is_empty()).filter_map(|(_, key)| key) {
            arrivals.entry(queue).or_default().push(Arrival { pattern: queue, reason: Reason::ByName });
        }
        arrivals
    }

    fn dead_letter_keys(&self, queue: &'a Queue, mut arrivals: Vec<Arrival<'a>>) -> Vec<Arrival<'a>> {
        if let Some(key) = queue.dead_letter.as_ref().and_then(|dead_letter| dead_letter.routing_key.as_deref()) {
            return vec![Arrival { pattern: key, reason: Reason::Configured }];
        }
        let handlers = self.handlers.get(queue.name.as_str()).map_or(&[][..], Vec::as_slice);
        // With no binding, the default exchange is the only way in. An error may have hidden a binding, though.
        let is_unbound = arrivals.is_empty() && self.unresolved.is_empty();
        if is_unbound || handlers.iter().any(|handler| matches!(handler, Handler::Rpc(_))) {
            arrivals.push(Arrival { pattern: &queue.name, reason: Reason::ByName });
        }
        // A copy returns through the default exchange, and the broker dead-letters it under that key.
        if let (Retry::TtlBackoff(_), _) | (Retry::ImmediateRequeue { .. }, QueueKind::Classic) =
            (queue.retry, queue.kind)
        {
            arrivals.push(Arrival { pattern: &queue.name, reason: Reason::Retry });
        }
        arrivals
    }

    /// Routes a queue's dead letters, reports what goes wrong, and returns the other queues that they reach.
    fn follow(
        &self,
        queue: &Queue,
        dead_letter: &DeadLetter,
        arrivals: &[Arrival<'_>],
        samples: &Samples,
        report: &mut Report,
    ) -> IndexSet<&'a str> {
        let (name, exchange, at) = (&queue.name, &dead_letter.exchange, self.dead_letter_span(&queue.name));
        let mut reached = IndexSet::new();
        let mut lost = Vec::new();
        let mut needs_headers = false;
        for arrival in arrivals {
            let mut lost_key = None;
            for key in samples.keys(arrival.pattern) {
                let is_lost = |headers| {
                    let route = self.router.route(exchange, &key, headers);
                    let is_seen = !dead_letter.external_consumers && !self.router.leaves_sight(&route, self.unresolved);
                    (is_seen && route.queues.is_empty(), route.queues)
                };
                let (is_lost_without_headers, queues) = is_lost(Headers::Absent);
                reached.extend(queues);
                if is_lost_without_headers && is_lost(Headers::Matching).0 {
                    lost_key.get_or_insert(key);
                } else {
                    needs_headers |= is_lost_without_headers;
                }
            }
            lost.extend(lost_key.map(|key| (key, arrival)));
        }

        if reached.swap_remove(name.as_str()) {
            let message =
                format!("the dead letters of `{name}` are routed back into `{name}`, where they would fail for ever");
            let help = "dead-letter to another exchange, or under a `routingKey` that this queue is not bound with; \
                        for a dead-letter queue that you consume, write `onPoison: drop`";
            report.error(at, message, help);
        } else if let Some((key, arrival)) = lost.first() {
            let through = if exchange.is_empty() { "the default exchange".to_owned() } else { format!("`{exchange}`") };
            let key = if key.is_empty() { "an empty key".to_owned() } else { format!("the key `{key}`") };
            let message = format!(
                "dead letters of `{name}` would be lost: {through} routes nothing with {key}, {}",
                arrival.reason.explain()
            );
            let patterns: IndexSet<&str> = lost.iter().map(|(_, arrival)| arrival.pattern).collect();
            let keys = patterns.iter().copied().map(str::to_owned).collect();
            self.gaps.borrow_mut().push(Gap::LostDeadLetters { exchange: exchange.clone(), keys });
            report.error(at, message, self.fix_for_lost(dead_letter, &patterns));
        } else if needs_headers {
            let message = format!("dead letters of `{name}` reach a queue only if their headers match a binding");
            report.warning(
                at,
                message,
                "add a binding without `arguments`, or an `alternateExchange`, to catch the rest",
            );
        }
        reached
    }

    fn fix_for_lost(&self, dead_letter: &DeadLetter, patterns: &IndexSet<&str>) -> String {
        let Some(exchange) = self.contract.exchanges.get(&dead_letter.exchange) else {
            return "declare the queue that `routingKey` names".to_owned();
        };
        let name = &exchange.name;
        let bind = match exchange.kind {
            ExchangeKind::Topic => format!("bind a queue to `{name}` with `routingKey: \"#\"`"),
            ExchangeKind::Direct if patterns.iter().any(|key| pattern::has_wildcard(key)) => {
                format!("make `{name}` a fanout exchange with a queue bound to it")
            }
            ExchangeKind::Direct => {
                format!(
                    "bind a queue to `{name}` with `{}`",
                    Vec::from_iter(patterns.iter().copied()).join("` and with `")
                )
            }
            ExchangeKind::Fanout | ExchangeKind::Headers => format!("bind a queue to `{name}`"),
        };
        let rekey = if exchange.kind.uses_key() { ", set `deadLetter.routingKey` to a key that is bound" } else { "" };
        format!("{bind}{rekey}, or add `externalConsumers: true` to `deadLetter` if another service binds one")
    }
}

/// Some cycle of a graph, found without recursion: a chain may be thousands of queues long.
fn find_cycle<'a>(graph: &IndexMap<&'a str, IndexSet<&'a str>>) -> Option<Vec<&'a str>> {
    let mut finished = HashSet::new();
    for &start in graph.keys() {
        // Each queue on the path, with the number of its edges that have been tried.
        let mut path = IndexMap::from([(start, 0)]);
        while let Some((&queue, tried)) = path.last_mut() {
            let next = graph.get(queue).and_then(|edges| edges.get_index(*tried)).copied();
            *tried += 1;
            match next {
                None => finished.extend(path.pop().map(|(queue, _)| queue)),
                Some(next) if finished.contains(next) => {}
                Some(next) => {
                    if let (index, Some(_)) = path.insert_full(next, 0) {
                        return Some(path.into_keys().skip(index).collect());
                    }
                }
            }
        }
    }
    None
}
