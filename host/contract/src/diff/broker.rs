//! Changes to what is declared. A broker changes no queue or exchange in place, and Leveret deletes nothing.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value;

use super::{Differ, Party, Verdict, Versions, versions};
use crate::model::{Arguments, Binding, Contract, Destination, Exchange, Queue};
use crate::routing::Samples;
use crate::routing::pattern::PatternSet;
use crate::topology::QueueDeclaration;

/// What a declaration says: its flags and its arguments together.
struct Declared {
    external: bool,
    options: Arguments,
}

impl Declared {
    fn new<const N: usize>(external: bool, flags: [(&str, Value); N], arguments: &Arguments) -> Self {
        let flags = flags.into_iter().map(|(name, value)| (name.to_owned(), value));
        Self { external, options: flags.chain(arguments.clone()).collect() }
    }

    fn exchange(exchange: &Exchange) -> Self {
        let Exchange { durable, auto_delete, internal, .. } = *exchange;
        let kind = exchange.kind.as_str().into();
        let flags = [
            ("type", kind),
            ("durable", durable.into()),
            ("autoDelete", auto_delete.into()),
            ("internal", internal.into()),
        ];
        Self::new(exchange.external, flags, &exchange.arguments)
    }

    fn queue(queue: &QueueDeclaration) -> Self {
        let QueueDeclaration { durable, auto_delete, exclusive, .. } = *queue;
        let flags = [("durable", durable.into()), ("autoDelete", auto_delete.into()), ("exclusive", exclusive.into())];
        Self::new(queue.external, flags, &queue.arguments)
    }

    fn differences(&self, new: &Self) -> Vec<String> {
        let show = |value: Option<&Value>| value.map_or("unset".to_owned(), Value::to_string);
        let names = self.options.keys().chain(new.options.keys().filter(|name| !self.options.contains_key(*name)));
        let values = names.map(|name| (name, self.options.get(name), new.options.get(name)));
        values
            .filter(|(_, old, new)| old != new)
            .map(|(name, old, new)| format!("`{name}` from {} to {}", show(old), show(new)))
            .collect()
    }
}

impl Differ<'_> {
    pub(super) fn broker(&mut self) {
        let (old, new) = (self.old, self.new);
        for (name, versions) in versions(&old.exchanges, &new.exchanges) {
            let subject = format!("exchange `{name}`");
            match versions {
                Versions::Added => self.safe(&subject, "added"),
                Versions::Removed(_) => self.safe(&subject, "removed; it stays on a broker until it is deleted"),
                Versions::Kept(old, new) => {
                    self.redeclared(&subject, &Declared::exchange(old), &Declared::exchange(new))
                }
            }
        }

        for (name, versions) in versions(&declared_queues(old), &declared_queues(new)) {
            let is_wait_queue = !old.queues.contains_key(name) && !new.queues.contains_key(name);
            let subject = format!("{}queue `{name}`", if is_wait_queue { "wait " } else { "" });
            match versions {
                Versions::Added => self.safe(&subject, "added"),
                Versions::Removed(_) if is_wait_queue => self.safe(&subject, "no longer used; it empties by itself"),
                Versions::Removed(queue) if queue.external => self.safe(&subject, "removed; it is someone else's"),
                Versions::Removed(_) => {
                    self.breaks(
                        Party::Broker,
                        &subject,
                        "removed, but a broker keeps it and its messages: drain and delete it",
                    );
                }
                Versions::Kept(before, after) => self.redeclared(&subject, before, after),
            }
            if let (Some(before), Some(after)) = (old.queues.get(name), new.queues.get(name)) {
                self.policy(&subject, before, after);
            }
        }
        self.bindings();
    }

    fn redeclared(&mut self, subject: &str, old: &Declared, new: &Declared) {
        let differences = old.differences(new).join(", ");
        match (old.external, new.external) {
            (true, false) => {
                let detail = "no longer external, and the broker will refuse it unless its owner declared it just so";
                self.add(Verdict::Unknown(Party::Broker), subject, detail);
            }
            (false, true) => self.safe(subject, "now external, and no longer declared"),
            _ if differences.is_empty() => {}
            (true, true) => self.safe(subject, format!("it is external, and its description changes {differences}")),
            (false, false) => {
                self.breaks(
                    Party::Broker,
                    subject,
                    format!("changes {differences}, which needs a new name or a delete"),
                );
            }
        }
    }

    /// What the worker does, which the broker is not told.
    fn policy(&mut self, subject: &str, old: &Queue, new: &Queue) {
        if old.retry != new.retry {
            self.safe(subject, "its retry policy changes");
        }
        let handling = |queue: &Queue| queue.dead_letter.as_ref().map(|it| (it.annotate, it.external_consumers));
        if handling(old).zip(handling(new)).is_some_and(|(old, new)| old != new) {
            self.safe(subject, "`annotate` or `externalConsumers` changes for its dead letters");
        }
    }

    fn bindings(&mut self) {
        let (old, new) = (self.old, self.new);
        let identities = |contract: &Contract| contract.bindings.iter().map(Binding::identity).collect::<HashSet<_>>();
        let (before, after) = (identities(old), identities(new));
        let link = |binding: &Binding| Binding { routing_key: String::new(), ..binding.clone() }.identity();
        let mut patterns: HashMap<String, PatternSet<()>> = HashMap::new();
        new.bindings.iter().for_each(|it| patterns.entry(link(it)).or_default().insert(&it.routing_key, ()));
        let samples = Samples::new(new.bindings.iter().map(|binding| binding.routing_key.as_str()));

        for binding in old.bindings.iter().filter(|binding| !after.contains(&binding.identity())) {
            let takes_all = |set: &PatternSet<()>| {
                samples.keys(&binding.routing_key).iter().all(|key| set.matching(key).next().is_some())
            };
            if patterns.get(&link(binding)).is_some_and(takes_all) {
                self.safe(&describe(binding), "removed, but a wider binding takes its messages");
            } else {
                self.breaks(
                    Party::Broker,
                    &describe(binding),
                    "removed, but a broker goes on routing by it: unbind it",
                );
            }
        }
        for binding in new.bindings.iter().filter(|binding| !before.contains(&binding.identity())) {
            self.safe(&describe(binding), "added");
        }
    }
}

fn declared_queues(contract: &Contract) -> IndexMap<String, Declared> {
    contract.topology().queues.iter().map(|queue| (queue.name.clone(), Declared::queue(queue))).collect()
}

fn describe(binding: &Binding) -> String {
    let (Destination::Queue(destination) | Destination::Exchange(destination)) = &binding.destination;
    let mut text = format!("binding from `{}` to `{destination}`", binding.source);
    if !binding.routing_key.is_empty() {
        text += &format!(" with `{}`", binding.routing_key);
    }
    if !binding.arguments.is_empty() {
        text += &format!(" on {}", Value::from(binding.arguments.clone()));
    }
    text
}
