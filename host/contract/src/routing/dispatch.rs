//! Which of a queue's handlers a message is for.

use std::collections::HashMap;

use super::pattern::{self, PatternSet};
use crate::model::{Contract, Handler};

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
        Dispatch::new(&self.handlers().filter(|handler| handler.queue() == queue).collect::<Vec<_>>())
    }
}

impl Dispatch {
    pub(crate) fn new(handlers: &[Handler<'_>]) -> Self {
        if let [sole] = handlers {
            return Self(Rule::Sole(sole.name().to_owned()));
        }
        let (mut exact, mut patterns) = (HashMap::new(), PatternSet::default());
        for handler in handlers {
            let Handler::Consumer(consumer) = handler else { continue };
            match &consumer.routing_key {
                Some(key) if pattern::has_wildcard(key) => patterns.insert(key, consumer.name.clone()),
                Some(key) => exact.extend([(key.clone(), consumer.name.clone())]),
                None => {}
            }
        }
        Self(Rule::ByKey { exact, patterns })
    }

    /// The name of the handler for a message, by its original routing key. A sole handler takes everything.
    pub fn select(&self, routing_key: &str) -> Option<&str> {
        match &self.0 {
            Rule::Sole(handler) => Some(handler),
            Rule::ByKey { exact, patterns } => {
                exact.get(routing_key).or_else(|| patterns.matching(routing_key).next()).map(String::as_str)
            }
        }
    }
}
