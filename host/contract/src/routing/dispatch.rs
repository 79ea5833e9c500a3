//! Which of a queue's handlers a message is for.

use std::collections::HashMap;

use super::pattern::{self, PatternSet};
use crate::model::{Contract, Destination, Handler};

/// Picks the handler of each message on one queue.
#[derive(Debug, Clone)]
pub struct Dispatch(Rule);

#[derive(Debug, Clone)]
enum Rule {
    Sole(String),
    ByKey { exact: HashMap<String, String>, patterns: PatternSet<String> },
}

impl Contract {
    /// How the messages of a queue are shared among its handlers.
    pub fn dispatch(&self, queue: &str) -> Dispatch {
        let handlers: Vec<_> = self.handlers().filter(|handler| handler.queue() == queue).collect();
        match (&handlers[..], self.keys_into(queue)) {
            // The broker keeps a binding that the contract has dropped, and its messages are not for this handler.
            ([Handler::Consumer(sole)], Some(keys)) if sole.routing_key.is_some() => Dispatch::by_key(
                keys.into_iter().chain(sole.routing_key.as_deref()).map(|key| (key, sole.name.as_str())),
            ),
            _ => Dispatch::new(&handlers),
        }
    }

    /// The keys and patterns by which the contract lets messages into a queue. `None` if any key can come.
    fn keys_into<'a>(&'a self, queue: &'a str) -> Option<Vec<&'a str>> {
        if self.queues.get(queue)?.external {
            return None;
        }
        let bindings = self
            .bindings
            .iter()
            .filter(|binding| matches!(&binding.destination, Destination::Queue(name) if name == queue));
        let keys = bindings.map(|binding| {
            self.exchanges.get(&binding.source)?.kind.uses_key().then_some(binding.routing_key.as_str())
        });
        keys.chain([Some(queue)]).collect()
    }
}

impl Dispatch {
    pub(crate) fn new(handlers: &[Handler<'_>]) -> Self {
        if let [sole] = handlers {
            return Self(Rule::Sole(sole.name().to_owned()));
        }
        Self::by_key(handlers.iter().filter_map(|handler| match handler {
            Handler::Consumer(consumer) => Some((consumer.routing_key.as_deref()?, consumer.name.as_str())),
            Handler::Rpc(_) => None,
        }))
    }

    fn by_key<'a>(keys: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let (mut exact, mut patterns) = (HashMap::new(), PatternSet::default());
        for (key, handler) in keys {
            if pattern::has_wildcard(key) {
                patterns.insert(key, handler.to_owned());
            } else {
                exact.insert(key.to_owned(), handler.to_owned());
            }
        }
        Self(Rule::ByKey { exact, patterns })
    }

    /// The name of the handler for a message, by its original routing key.
    pub fn select(&self, routing_key: &str) -> Option<&str> {
        match &self.0 {
            Rule::Sole(handler) => Some(handler),
            Rule::ByKey { exact, patterns } => {
                exact.get(routing_key).or_else(|| patterns.matching(routing_key).next()).map(String::as_str)
            }
        }
    }
}
