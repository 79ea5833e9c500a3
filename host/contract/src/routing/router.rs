//! Follows a message through the contract's exchanges, as the broker would.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::pattern::PatternSet;
use crate::model::{Binding, Contract, Destination, ExchangeKind};
use crate::topology::argument;

/// What to assume of a message's headers, which a contract does not fix.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Headers {
    /// They match every binding of a headers exchange.
    Matching,
    /// There are none.
    Absent,
}

/// Where a message goes.
#[derive(Debug, Default)]
pub(crate) struct Route<'a> {
    pub queues: IndexSet<&'a str>,
    /// Every exchange that it passes, the first included.
    pub exchanges: IndexSet<&'a str>,
    /// The first alternate exchange that it falls to.
    pub alternate: Option<&'a str>,
}

/// A contract's bindings, indexed by exchange and key.
pub(crate) struct Router<'a> {
    contract: &'a Contract,
    bindings: HashMap<&'a str, PatternSet<&'a Binding>>,
}

impl<'a> Router<'a> {
    pub fn new(contract: &'a Contract) -> Self {
        let mut bindings: HashMap<&str, PatternSet<&Binding>> = HashMap::new();
        for binding in &contract.bindings {
            let set = bindings.entry(&binding.source).or_default();
            match contract.exchanges.get(&binding.source).map(|exchange| exchange.kind) {
                Some(ExchangeKind::Topic) => set.insert(&binding.routing_key, binding),
                Some(ExchangeKind::Direct) => set.insert_exact(&binding.routing_key, binding),
                Some(ExchangeKind::Fanout | ExchangeKind::Headers) | None => set.insert("#", binding),
            }
        }
        Self { contract, bindings }
    }

    pub fn route(&self, exchange: &str, key: &str, headers: Headers) -> Route<'a> {
        let mut route = Route::default();
        if exchange.is_empty() {
            route.queues.extend(self.contract.queues.get(key).map(|queue| queue.name.as_str()));
        }
        let mut pending: Vec<_> = self.contract.exchanges.get(exchange).into_iter().collect();
        while let Some(exchange) = pending.pop() {
            if !route.exchanges.insert(&exchange.name) {
                continue;
            }
            let needs_headers = exchange.kind == ExchangeKind::Headers && headers == Headers::Absent;
            let candidates = self.bindings.get(exchange.name.as_str()).into_iter().flat_map(|set| set.matching(key));
            let mut matched = candidates.filter(|binding| !needs_headers || matches_no_headers(binding)).peekable();
            // The broker turns to the alternate only if no binding matched, even one that leads nowhere.
            if matched.peek().is_none()
                && let Some(alternate) = exchange.alternate()
            {
                route.alternate.get_or_insert(alternate);
                pending.extend(self.contract.exchanges.get(alternate));
            }
            for &binding in matched {
                match &binding.destination {
                    Destination::Queue(queue) => route.queues.extend([queue.as_str()]),
                    Destination::Exchange(next) => pending.extend(self.contract.exchanges.get(next)),
                }
            }
        }
        route
    }

    /// Whether a route passes an exchange that may have bindings of which the contract knows nothing.
    pub fn leaves_sight(&self, route: &Route<'_>, unresolved: &HashSet<String>) -> bool {
        route.exchanges.iter().any(|name| self.contract.exchanges[*name].external || unresolved.contains(*name))
    }
}

fn matches_no_headers(binding: &Binding) -> bool {
    let mode = binding.arguments.get(argument::MATCH).and_then(|mode| mode.as_str()).unwrap_or("all");
    let is_ignored = |name: &String| name == argument::MATCH || (name.starts_with("x-") && !mode.ends_with("-with-x"));
    mode.starts_with("all") && binding.arguments.keys().all(is_ignored)
}
