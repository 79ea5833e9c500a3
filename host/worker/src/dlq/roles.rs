//! What the contract says that each queue is for. Pure.

use std::collections::{HashMap, HashSet};

use leveret_contract::{Contract, Destination, Handler, Queue};

use super::DlqError;

/// Keeps a slip of the hand from purging or replaying a queue of live messages.
pub(super) fn check(contract: &Contract, name: &str) -> Result<(), DlqError> {
    if name.is_empty() || !lapin::types::is_sendable_short_string(name) {
        return Err(DlqError::Refused("a queue's name is 1 to 255 bytes".into()));
    }
    let is_dead_letter_queue = destinations(contract, contract.queues.values()).contains(name);
    let problem = match contract.queues.get(name) {
        Some(queue) if !is_dead_letter_queue && handled_queues(contract).contains(name) => {
            let mut queues = Vec::from_iter(destinations(contract, [queue]));
            queues.sort_unstable();
            let onward = match &queues[..] {
                [] => "the contract has no queue for its dead letters".into(),
                queues => format!("its dead letters go to `{}`", queues.join("` or `")),
            };
            format!("`{name}` is not a dead-letter queue; {onward}")
        }
        None if contract.topology().queues.iter().any(|queue| queue.name == name) => {
            format!("`{name}` is not a dead-letter queue; it holds retries that are waiting for their turn")
        }
        _ => return Ok(()),
    };
    Err(DlqError::Refused(problem))
}

pub(super) fn handled_queues(contract: &Contract) -> HashSet<&str> {
    contract.handlers().map(Handler::queue).collect()
}

/// The contract's queues that only keep dead letters. A message that expired from one did not fail there.
pub(super) fn holding_queues(contract: &Contract) -> HashSet<&str> {
    &destinations(contract, contract.queues.values()) - &handled_queues(contract)
}

/// The queues that bindings lead to from the dead-letter exchanges of `sources`, under any key.
fn destinations<'a>(contract: &'a Contract, sources: impl IntoIterator<Item = &'a Queue>) -> HashSet<&'a str> {
    let mut unvisited: HashMap<&str, Vec<&Destination>> = HashMap::new();
    for binding in &contract.bindings {
        unvisited.entry(&binding.source).or_default().push(&binding.destination);
    }
    let (mut pending, mut seen, mut queues) = (Vec::new(), HashSet::new(), HashSet::new());
    for dead_letter in sources.into_iter().filter_map(|queue| queue.dead_letter.as_ref()) {
        match dead_letter.exchange.as_str() {
            "" => queues.extend(dead_letter.routing_key.as_deref()),
            exchange => pending.push(exchange),
        }
    }
    while let Some(exchange) = pending.pop() {
        if seen.insert(exchange) {
            pending.extend(contract.exchanges.get(exchange).and_then(|exchange| exchange.alternate()));
        }
        for destination in unvisited.remove(exchange).unwrap_or_default() {
            match destination {
                Destination::Exchange(next) => pending.push(next),
                Destination::Queue(name) => drop(queues.insert(name)),
            }
        }
    }
    queues
}
