//! Operations as publishers, consumers and RPCs.

use std::collections::HashSet;

use heck::ToUpperCamelCase;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::operations::Operation;
use super::part::Result;
use super::{Importer, overlay};
use crate::routing::pattern;

/// The exchange of an operation, and the keys that it sends or is bound with.
struct Route {
    exchange: String,
    keys: Vec<String>,
}

impl<'a> Importer<'a> {
    pub(super) fn assign_roles(&mut self, operations: Vec<Operation<'a>>) -> Result<()> {
        let mut receivers = Vec::new();
        for mut operation in operations {
            let route = self.route(&operation);
            let keys = route.as_ref().map_or(&[][..], |route| &route.keys);
            if let Some(key) = operation.keys.iter().find(|key| operation.sends && pattern::has_wildcard(key)) {
                self.note(format!("`{}` is taken to receive, since nothing can be sent with `{key}`", operation.name));
                operation.sends = false;
            }
            let calls_a_queue = !operation.replies.is_empty() && route.is_none();
            if operation.sends && !calls_a_queue {
                self.publishers(&operation, route)?;
                continue;
            }
            if let [key] = keys {
                operation.keys = vec![key.clone()];
            }
            let Some(queue) = self.bound_queue(&operation, route) else { continue };
            if operation.replies.is_empty() {
                receivers.push((queue, operation));
            } else {
                self.rpc(&operation, &queue)?;
            }
        }
        self.consumers(receivers)
    }

    /// `None` for an operation that goes straight to a queue.
    fn route(&mut self, operation: &Operation<'a>) -> Option<Route> {
        let channel = &operation.channel;
        if channel.is_queue && (channel.exchange.is_none() || operation.own.is_some()) {
            return None;
        }
        let mut address = channel.address.clone().filter(|_| !channel.is_queue);
        let named = address.clone().filter(|name| self.contract["exchanges"].get(name).is_some());
        let exchange = channel.exchange.clone().or(named).unwrap_or_else(|| {
            address = Some(address.as_deref().unwrap_or(&channel.id).trim_matches('/').replace('/', "."));
            let exchange = self.name();
            self.note(format!(
                "channels that name no exchange use the topic exchange `{exchange}`, with `.` for `/` in keys"
            ));
            if self.contract["exchanges"].get(&exchange).is_none() {
                self.contract["exchanges"][&exchange] = json!({});
            }
            exchange
        });

        // An address may be the exchange's own name, or, from Springwolf, EXCHANGE_KEY.
        let address = address.filter(|address| *address != exchange);
        let key = address.map(|it| it.strip_prefix(&format!("{exchange}_")).map_or_else(|| it.clone(), str::to_owned));
        let keys = if operation.keys.is_empty() { Vec::from_iter(key) } else { operation.keys.clone() };
        let as_pattern = |key: String| {
            key.split('.').map(|it| if it.contains('{') { "*" } else { it }).collect::<Vec<_>>().join(".")
        };
        let keys: Vec<String> = if operation.own.is_some() { keys } else { keys.into_iter().map(as_pattern).collect() };

        let is_odd = |key: &&String| key.contains(|c: char| !c.is_alphanumeric() && !"-_.*#".contains(c));
        if let Some(key) = keys.iter().find(is_odd).filter(|_| operation.own.is_none()) {
            self.note(format!(
                "exchange `{exchange}` is marked external, since only such a one may have a key like `{key}`"
            ));
            self.contract["exchanges"][&exchange]["external"] = true.into();
        }
        Some(Route { exchange, keys })
    }

    fn publishers(&mut self, operation: &Operation<'a>, route: Option<Route>) -> Result<()> {
        let name = &operation.name;
        let (exchange, key) = match route {
            Some(Route { exchange, keys }) => {
                if keys.len() > 1 {
                    self.note(format!("`{name}` sends with the first of its {} routing keys only", keys.len()));
                }
                let mut key = keys.into_iter().next();
                if key.is_none() && operation.own.is_none() && self.uses_key(&exchange) {
                    self.note(format!("`{name}` gives no routing key, so it is taken to be `{name}`"));
                    key = Some(name.clone());
                }
                (exchange, key)
            }
            None => (String::new(), operation.channel.queue.clone()),
        };
        if key.as_deref().map_or(exchange.is_empty(), |key| !exchange.is_empty() && pattern::has_wildcard(key)) {
            self.note(format!(
                "`{name}` is left out: its address is chosen at run time, and a publisher's key is fixed"
            ));
            return Ok(());
        }
        if !operation.replies.is_empty() {
            self.note(format!("the reply to `{name}` is left out: an RPC's request goes straight to a queue"));
        }

        let mut messages = operation.messages.iter().map(|it| self.message(it, name)).collect::<Result<Vec<_>>>()?;
        if messages.is_empty() {
            messages.push(self.any_message(&[], name)?);
        }
        for message in &messages {
            let mut entry = json!({ "exchange": exchange });
            if let Some(key) = &key {
                entry["routingKey"] = key.as_str().into();
            }
            entry["message"] = message.as_str().into();
            overlay(&mut entry, operation.own.clone().unwrap_or_default());
            let suffix = if messages.len() > 1 { message.to_upper_camel_case() } else { String::new() };
            let name = self.publisher_names.claim(&format!("{name}{suffix}"));
            self.contract["publishers"][name] = entry;
        }
        Ok(())
    }

    /// The queue that an operation receives from, made and bound if the document gives only an exchange.
    fn bound_queue(&mut self, operation: &Operation<'a>, route: Option<Route>) -> Option<String> {
        let (name, named) = (&operation.name, operation.channel.queue.clone());
        let Some(Route { exchange, mut keys }) = route else {
            if named.is_none() {
                self.note(format!("`{name}` is left out: its queue is named at run time"));
            }
            return named;
        };
        let queue = named.unwrap_or_else(|| {
            let queue = self.queue_names.claim(&format!("{}.{name}", self.name()));
            self.note(format!("`{name}` names no queue, so it gets `{queue}`"));
            self.contract["queues"][&queue] = json!({});
            queue
        });
        if keys.is_empty() {
            let is_direct = self.contract["exchanges"][&exchange]["type"] == "direct";
            keys.push(if is_direct { queue.clone() } else { "#".to_owned() });
            if self.uses_key(&exchange) {
                self.note(format!("`{name}` gives no routing key, so its queue is bound with `{}`", keys[0]));
            }
        }
        for key in keys {
            self.bind(json!({ "queue": queue, "exchange": exchange, "routingKey": key }));
        }
        Some(queue)
    }

    fn rpc(&mut self, operation: &Operation<'a>, queue: &str) -> Result<()> {
        let name = &operation.name;
        if !self.rpc_queues.insert(queue.to_owned()) {
            self.note(format!("`{name}` is left out: queue `{queue}` already has an RPC, and can have only one"));
            return Ok(());
        }
        let (mut responses, mut errors) = (Vec::new(), serde_json::Map::new());
        for reply in &operation.replies {
            match Self::rpc_error(reply)? {
                Some(error) => errors.extend([error]),
                None => responses.push(reply.clone()),
            }
        }
        let request = self.any_message(&operation.messages, name)?;
        let response = self.any_message(&responses, &format!("{name}Reply"))?;
        let mut entry = json!({ "queue": queue, "request": request, "response": response });
        if !errors.is_empty() {
            entry["errors"] = errors.into();
        }
        self.contract["rpcs"][self.handler_names.claim(name)] = entry;
        Ok(())
    }

    fn consumers(&mut self, receivers: Vec<(String, Operation<'a>)>) -> Result<()> {
        let mut by_queue: IndexMap<&str, Vec<&Operation<'a>>> = IndexMap::new();
        receivers.iter().for_each(|(queue, operation)| by_queue.entry(queue).or_default().push(operation));
        let has_own_keys = |sharers: &[&Operation<'_>]| {
            let mut keys = HashSet::new();
            sharers.iter().all(|it| it.own.is_some() || matches!(it.keys.as_slice(), [key] if keys.insert(key)))
        };
        let merged: HashSet<&str> =
            by_queue.iter().filter(|(_, it)| it.len() > 1 && !has_own_keys(it)).map(|(queue, _)| *queue).collect();

        for (queue, operation) in &receivers {
            let (name, sharers) = (&operation.name, &by_queue[queue.as_str()]);
            let mut messages = operation.messages.clone();
            let mut key = operation.keys.first().filter(|_| sharers.len() > 1);
            if merged.contains(queue.as_str()) {
                if !std::ptr::eq(operation, sharers[0]) {
                    self.note(format!(
                        "`{name}` is merged into `{}`: no key tells their messages apart",
                        sharers[0].name
                    ));
                    continue;
                }
                let mut seen = HashSet::new();
                messages = sharers
                    .iter()
                    .flat_map(|it| &it.messages)
                    .filter(|it| seen.insert(it.identity()))
                    .cloned()
                    .collect();
                key = None;
            }
            let mut entry = json!({ "queue": queue, "message": self.any_message(&messages, name)? });
            if let Some(key) = key {
                entry["routingKey"] = Value::from(key.as_str());
            }
            overlay(&mut entry, operation.own.clone().unwrap_or_default());
            self.contract["consumers"][self.handler_names.claim(name)] = entry;
        }
        Ok(())
    }
}
