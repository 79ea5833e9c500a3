//! Changes to publishers, consumers and RPCs, apart from their schemas.

use std::collections::HashMap;

use super::{Differ, Party, Verdict, Versions, versions};
use crate::model::{Consumer, Publisher, Rpc};
use crate::routing::{Headers, Router, Samples, pattern};

impl Differ<'_> {
    pub(super) fn roles(&mut self) {
        let (old, new) = (self.old, self.new);
        self.wit_name("the contract", old.types().package(), new.types().package());

        let routers = [old, new].map(Router::new);
        for (name, versions) in versions(&old.publishers, &new.publishers) {
            let subject = format!("publisher `{name}`");
            match versions {
                Versions::Added => self.safe(&subject, "added"),
                Versions::Removed(_) => self.breaks(Party::Producers, &subject, "removed"),
                Versions::Kept(before, after) => self.publisher(&subject, before, after, &routers),
            }
        }

        let samples = Samples::new(new.consumers.values().filter_map(|consumer| consumer.routing_key.as_deref()));
        let mut readers: HashMap<&str, usize> = HashMap::new();
        new.handlers().for_each(|handler| *readers.entry(handler.queue()).or_default() += 1);
        for (name, versions) in versions(&old.consumers, &new.consumers) {
            let subject = format!("consumer `{name}`");
            match versions {
                Versions::Added => self.safe(&subject, "added; it needs a component, or `served_elsewhere`"),
                Versions::Removed(_) => self.breaks(Party::Handlers, &subject, "removed, so nothing can handle it"),
                Versions::Kept(before, after) => {
                    self.consumer(&subject, before, after);
                    if readers[after.queue.as_str()] > 1 {
                        self.dispatch(&subject, before, after, &samples);
                    }
                }
            }
        }

        for (name, versions) in versions(&old.rpcs, &new.rpcs) {
            let subject = format!("RPC `{name}`");
            match versions {
                Versions::Added => self.safe(&subject, "added; it needs a component, or `served_elsewhere`"),
                Versions::Removed(_) => self.breaks(Party::Producers, &subject, "removed, so callers get no answer"),
                Versions::Kept(before, after) => self.rpc(&subject, before, after),
            }
        }
    }

    /// A WIT name can also change because a new sibling collides with it.
    fn wit_name(&mut self, subject: &str, old: &str, new: &str) {
        if old != new {
            self.breaks(Party::Handlers, subject, format!("its WIT name changes from `{old}` to `{new}`"));
        }
    }

    fn publisher(&mut self, subject: &str, old: &Publisher, new: &Publisher, routers: &[Router<'_>; 2]) {
        let name = &old.name;
        self.wit_name(subject, self.old.types().publisher_function(name), self.new.types().publisher_function(name));
        let [reached, still] =
            routers.each_ref().map(|it| it.route(&old.exchange, &old.routing_key, Headers::Matching).queues);
        let lost = reached.difference(&still).next();
        let address = |it: &Publisher| format!("`{}` with `{}`", it.exchange, it.routing_key);
        if let Some(queue) = &lost {
            self.breaks(
                Party::Producers,
                subject,
                format!("what is sent to {} no longer reaches `{queue}`", address(old)),
            );
        }
        if address(old) != address(new) {
            let detail = format!("moves from {} to {}", address(old), address(new));
            if old.external_consumers {
                self.add(
                    Verdict::Unknown(Party::ExternalConsumers),
                    subject,
                    format!("{detail}, past bindings that are not here"),
                );
            } else if lost.is_none() {
                self.safe(subject, detail);
            }
        }
        if old.external_consumers != new.external_consumers {
            self.safe(subject, format!("`externalConsumers` is now {}", new.external_consumers));
        }
    }

    fn consumer(&mut self, subject: &str, old: &Consumer, new: &Consumer) {
        let name = &old.name;
        self.wit_name(subject, self.old.types().handler_interface(name), self.new.types().handler_interface(name));
        if old.queue != new.queue {
            let detail =
                format!("moves from `{}` to `{}`, and leaves its waiting messages behind", old.queue, new.queue);
            self.breaks(Party::Broker, subject, detail);
        }
    }

    /// On a shared queue, a consumer's key decides which messages it gets.
    fn dispatch(&mut self, subject: &str, old: &Consumer, new: &Consumer, samples: &Samples) {
        let (was, is) = (old.routing_key.as_deref().unwrap_or("#"), new.routing_key.as_deref().unwrap_or("#"));
        if was == is {
            return;
        }
        let detail = format!("takes `{is}` from its shared queue, where it took `{was}`");
        if samples.keys(was).iter().all(|key| pattern::matches(is, key)) {
            self.safe(subject, detail);
        } else {
            self.breaks(Party::Producers, subject, detail);
        }
    }

    fn rpc(&mut self, subject: &str, old: &Rpc, new: &Rpc) {
        let (name, before, after) = (&old.name, self.old.types(), self.new.types());
        self.wit_name(subject, before.handler_interface(name), after.handler_interface(name));
        self.wit_name(subject, before.call_function(name), after.call_function(name));
        if old.queue != new.queue {
            let detail = format!("moves to `{}`, while callers still send to `{}`", new.queue, old.queue);
            self.breaks(Party::Producers, subject, detail);
        }
        for (code, versions) in versions(&old.errors, &new.errors) {
            let subject = format!("error `{code}` of {subject}");
            match versions {
                Versions::Added => {
                    self.breaks(Party::Producers, &subject, "added, and callers refuse a code that they do not know")
                }
                Versions::Removed(_) => {
                    self.breaks(Party::Handlers, &subject, "removed, though a handler can still return it")
                }
                Versions::Kept(old, new) => {
                    self.wit_name(&subject, before.error_case(name, code), after.error_case(name, code));
                    if old.message != new.message {
                        self.safe(&subject, "its default message changes");
                    }
                }
            }
        }
    }
}
