//! Sets the management API's lists against a topology, as the broker would on a declare.

use std::collections::{HashMap, HashSet};

use leveret_contract::{Arguments, Binding, Contract, Destination, Exchange, QueueDeclaration, Topology};
use serde_json::{Value, json};

use super::{Item, State, migration};

/// The arguments that the broker compares. It ignores a difference in any other.
const OF_AN_EXCHANGE: &str = "alternate-exchange";
const OF_ANY_QUEUE: &str = "x-dead-letter-exchange x-dead-letter-routing-key x-message-ttl x-expires x-max-length \
    x-max-length-bytes x-overflow x-single-active-consumer x-queue-leader-locator";
const OF_A_QUORUM_QUEUE: &str = "x-dead-letter-strategy x-delivery-limit x-quorum-initial-group-size \
    x-max-in-memory-length x-max-in-memory-bytes";
const OF_A_CLASSIC_QUEUE: &str = "x-max-priority x-queue-mode x-queue-version x-queue-master-locator";
/// Compared as the queue's `type`, since a queue may have been declared without it.
const QUEUE_TYPE: &str = "x-queue-type";

/// A virtual host as the management API lists it.
pub(super) struct Live<'a> {
    pub(super) exchanges: Vec<Value>,
    pub(super) queues: Vec<Value>,
    pub(super) bindings: Vec<Value>,
    pub(super) vhost: &'a str,
}

impl Live<'_> {
    pub(super) fn compare(&self, contract: &Contract, topology: &Topology) -> Vec<Item> {
        let (exchanges, queues) = (by_name(&self.exchanges), by_name(&self.queues));
        let mut items: Vec<_> =
            topology.exchanges.iter().map(|it| self.exchange(it, exchanges.get(&*it.name))).collect();
        items.extend(topology.queues.iter().map(|it| self.queue(contract, it, queues.get(&*it.name))));

        let declared: HashSet<_> = topology.queues.iter().map(|queue| queue.name.as_str()).collect();
        let leftovers = self.queues.iter().map(|queue| text(&queue["name"])).filter(|name| !declared.contains(name));
        items.extend(leftovers.filter(|name| is_wait_queue(contract, name)).map(|name| Item {
            steps: vec!["No retry waits here any more. Delete it once it is empty.".into()],
            ..Item::new("queue", name, State::Extra)
        }));
        items.extend(self.bindings(topology));
        items
    }

    fn exchange(&self, wanted: &Exchange, live: Option<&&Value>) -> Item {
        let Exchange { name, kind, durable, auto_delete, internal, external, arguments } = wanted;
        let Some(live) = live else { return Item::new("exchange", name, State::absent(*external)) };
        let kind = kind.as_str();
        let flags = json!({ "type": kind, "durable": durable, "auto_delete": auto_delete, "internal": internal });
        let mut item =
            judge(Item::new("exchange", name, State::Same), &flags, arguments, live, OF_AN_EXCHANGE, *external);
        if item.state == State::Conflict {
            item.steps = migration::of_exchange(self.vhost);
        }
        item
    }

    fn queue(&self, contract: &Contract, wanted: &QueueDeclaration, live: Option<&&Value>) -> Item {
        let QueueDeclaration { name, durable, auto_delete, external, arguments, .. } = wanted;
        let Some(live) = live else { return Item::new("queue", name, State::absent(*external)) };
        let flags = json!({ "type": arguments.get(QUEUE_TYPE), "durable": durable, "auto_delete": auto_delete });
        let own = if live["type"] == "quorum" { OF_A_QUORUM_QUEUE } else { OF_A_CLASSIC_QUEUE };
        let compared = format!("{OF_ANY_QUEUE} {own}");
        let mut item = judge(Item::new("queue", name, State::Same), &flags, arguments, live, &compared, *external);
        if item.state == State::Conflict {
            item.steps = migration::of_queue(contract, name, self.vhost);
        }
        item
    }

    fn bindings(&self, topology: &Topology) -> Vec<Item> {
        let live: Vec<_> = self.bindings.iter().map(binding).filter(|binding| !binding.source.is_empty()).collect();
        let present: HashSet<_> = live.iter().map(Binding::identity).collect();
        let wanted: HashSet<_> = topology.bindings.iter().map(Binding::identity).collect();
        let state = |binding: &Binding| if present.contains(&binding.identity()) { State::Same } else { State::Create };
        // Other services bind their own queues to our exchanges, so only what leads to our queues is ours to judge.
        let ours = topology.queues.iter().filter(|queue| !queue.external);
        let ours: HashSet<_> = ours.map(|queue| Destination::Queue(queue.name.clone())).collect();
        let extra = live.iter().filter(|it| ours.contains(&it.destination) && !wanted.contains(&it.identity()));
        let extra = extra.map(|binding| Item {
            steps: vec!["It still brings messages to the queue. Unbind it if that is not meant.".into()],
            ..Item::binding(binding, State::Extra)
        });
        topology.bindings.iter().map(|binding| Item::binding(binding, state(binding))).chain(extra).collect()
    }
}

/// Notes how `live` differs from the wanted flags and arguments.
fn judge(
    mut item: Item,
    flags: &Value,
    arguments: &Arguments,
    live: &Value,
    compared: &str,
    is_external: bool,
) -> Item {
    let flags = flags.as_object().into_iter().flatten().map(|(name, wanted)| (name, wanted, &live[name], true));
    let only_live = live["arguments"].as_object().into_iter().flatten().map(|(name, _)| name);
    // The contract need not describe all of a queue that is someone else's.
    let only_live = only_live.filter(|name| !arguments.contains_key(*name) && !is_external);
    let arguments = arguments.keys().chain(only_live).filter(|name| *name != QUEUE_TYPE).map(|name| {
        let is_compared = compared.split_whitespace().any(|it| it == name);
        (name, arguments.get(name).unwrap_or(&Value::Null), &live["arguments"][name], is_compared)
    });
    for (name, wanted, found, is_compared) in flags.chain(arguments).filter(|(_, wanted, found, _)| wanted != found) {
        let shown = |value: &Value| if value.is_null() { "none".into() } else { value.to_string() };
        item.differences.push(format!("{name}: the broker has {}, the contract {}", shown(found), shown(wanted)));
        let is_refused = item.state == State::Conflict || (is_compared && !is_external);
        item.state = if is_refused { State::Conflict } else { State::Differs };
    }
    item
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn by_name(all: &[Value]) -> HashMap<&str, &Value> {
    all.iter().map(|it| (text(&it["name"]), it)).collect()
}

fn binding(live: &Value) -> Binding {
    let to = text(&live["destination"]).into();
    Binding {
        source: text(&live["source"]).into(),
        destination: if live["destination_type"] == "queue" {
            Destination::Queue(to)
        } else {
            Destination::Exchange(to)
        },
        routing_key: text(&live["routing_key"]).into(),
        arguments: live["arguments"].as_object().cloned().unwrap_or_default(),
    }
}

/// Whether one of the contract's queues would call a wait queue this, for some delay.
fn is_wait_queue(contract: &Contract, name: &str) -> bool {
    let Some((owner, delay)) = name.strip_suffix("ms").and_then(|rest| rest.rsplit_once("-wait-")) else {
        return false;
    };
    let owners = [Some(owner), owner.strip_suffix("-leveret")].into_iter().flatten();
    let mut owners = owners.filter_map(|owner| contract.queues.get(owner));
    delay.parse().is_ok_and(|delay| owners.any(|queue| contract.wait_queue(queue, delay) == name))
}
