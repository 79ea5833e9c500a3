//! AsyncAPI's channels as exchanges, queues and bindings.

use serde_json::{Value, json};

use super::part::{Part, Result};
use super::{Importer, extension, overlay};

/// What a channel is on the broker. With neither an exchange nor a queue, the document does not say.
#[derive(Debug, Clone, Default)]
pub(super) struct Channel {
    pub id: String,
    pub exchange: Option<String>,
    pub queue: Option<String>,
    /// The routing key, or for a queue its name. It may hold `{parameters}`.
    pub address: Option<String>,
    /// Whether it is a queue, though perhaps one that is named only at run time.
    pub is_queue: bool,
}

impl<'a> Importer<'a> {
    pub(super) fn channel(&mut self, id: &str, part: &Part<'a>) -> Result<Channel> {
        if let Some(channel) = self.channels.get(&part.identity()) {
            return Ok(channel.clone());
        }
        let address = if self.is_version_2 { Some(id) } else { part.text("address") };
        let mut channel = Channel { id: id.to_owned(), address: address.map(str::to_owned), ..Channel::default() };
        let exchange = part.get(&["bindings", "amqp", "exchange"])?;
        let queue = part.get(&["bindings", "amqp", "queue"])?;
        let is_default = |it: &Part<'_>| it.text("type") == Some("default") || it.text("name") == Some("");
        channel.is_queue = exchange.as_ref().map_or(queue.is_some(), is_default)
            || part.get(&["bindings", "amqp"])?.is_some_and(|amqp| amqp.text("is") == Some("queue"));

        if let Some(exchange) = exchange.filter(|exchange| !is_default(exchange)) {
            channel.exchange = exchange.text("name").map(str::to_owned);
            channel.exchange.iter().for_each(|name| self.exchange(name, &exchange, part));
        }
        let fixed_address = address.filter(|address| channel.is_queue && !address.contains('{'));
        if let Some(name) =
            queue.as_ref().and_then(|queue| queue.text("name")).filter(|it| !it.is_empty()).or(fixed_address)
        {
            self.queue(name, queue.as_ref(), part);
            channel.queue = Some(name.to_owned());
        }
        self.channels.insert(part.identity(), channel.clone());
        Ok(channel)
    }

    fn exchange(&mut self, name: &str, declaration: &Part<'a>, channel: &Part<'a>) {
        if self.contract["exchanges"].get(name).is_some() {
            return;
        }
        let defaults =
            json!({ "type": "topic", "durable": true, "autoDelete": false, "internal": false, "arguments": {} });
        let mut entry = differences(Some(declaration), &defaults);
        if name.starts_with("amq.") {
            entry["external"] = true.into();
        }
        overlay(&mut entry, extension(channel));
        self.contract["exchanges"][name] = entry;

        // amqp-contract lists each of these at both of its ends.
        let forwards = channel.json("x-amqp-exchange-bindings").unwrap_or_default();
        for forward in forwards["forwardsTo"].as_array().into_iter().flatten().filter_map(Value::as_object) {
            let mut binding = json!({ "source": name });
            overlay(&mut binding, forward.clone());
            self.bind(binding);
        }
    }

    fn queue(&mut self, name: &str, declaration: Option<&Part<'a>>, channel: &Part<'a>) {
        if self.contract["queues"].get(name).is_some() {
            return;
        }
        let defaults =
            json!({ "durable": true, "exclusive": false, "autoDelete": false, "maxPriority": null, "arguments": {} });
        let mut entry = differences(declaration, &defaults);
        let needs_classic =
            ["durable", "exclusive", "autoDelete", "maxPriority"].iter().any(|it| entry.get(it).is_some());
        let own = extension(channel);
        match declaration.and_then(|queue| queue.text("type")) {
            Some("quorum") => {}
            Some(kind) => entry["type"] = kind.into(),
            None if own.contains_key("type") || entry["arguments"].get("x-queue-type").is_some() => {}
            None if needs_classic => entry["type"] = "classic".into(),
            None => self.note(format!("queue `{name}` is taken to be a quorum queue")),
        }
        if let Some(arguments) = entry.get_mut("arguments").and_then(Value::as_object_mut)
            && let Some(exchange) = arguments.shift_remove("x-dead-letter-exchange")
        {
            let mut dead_letter = json!({ "exchange": exchange });
            if let Some(key) = arguments.shift_remove("x-dead-letter-routing-key") {
                dead_letter["routingKey"] = key;
            }
            entry["deadLetter"] = dead_letter;
        }
        if let Some(retry) = channel.json("x-amqp-retry") {
            entry["retry"] = retry;
        }
        overlay(&mut entry, own);
        if let Value::Object(entry) = &mut entry {
            entry.retain(|key, value| *value != json!({}) && !(key == "type" && value == "quorum"));
        }
        self.contract["queues"][name] = entry;
        if let Some(prose) = channel.text("description").and_then(|text| text.strip_prefix("AMQP Queue: ")) {
            self.amqp_contract_queue(name, prose);
        }
    }

    /// amqp-contract's generator gives a queue's bindings only in its description.
    fn amqp_contract_queue(&mut self, queue: &str, prose: &str) {
        self.contract["compatibility"] = "amqp-contract".into();
        self.note("amqp-contract wrote this document, and leaves out RPCs and binding arguments: add yours".to_owned());
        for clause in prose.split("bound to exchange '").skip(1) {
            let Some((exchange, rest)) = clause.split_once('\'') else { continue };
            let mut binding = json!({ "queue": queue, "exchange": exchange });
            if let Some((key, _)) = rest.strip_prefix(" with routing key '").and_then(|rest| rest.split_once('\'')) {
                binding["routingKey"] = key.into();
            }
            self.bind(binding);
        }
    }

    pub(super) fn bind(&mut self, mut binding: Value) {
        let text = |keys: [&str; 2]| keys.into_iter().find_map(|key| binding.get(key)?.as_str()).unwrap_or_default();
        let source = text(["exchange", "source"]);
        let label = self.binding_labels.claim(text(["queue", "destination"]));
        if !self.uses_key(source)
            && let Value::Object(binding) = &mut binding
        {
            binding.shift_remove("routingKey");
        }
        self.contract["bindings"][label] = binding;
    }

    pub(super) fn uses_key(&self, exchange: &str) -> bool {
        !matches!(self.contract["exchanges"][exchange]["type"].as_str(), Some("fanout" | "headers"))
    }
}

/// The members of a declaration that a contract has too, where they are not its defaults.
fn differences(declaration: Option<&Part<'_>>, defaults: &Value) -> Value {
    let defaults = defaults.as_object().into_iter().flatten();
    let written = defaults.filter_map(|(key, default)| {
        declaration?.json(key).filter(|value| value != default).map(|value| (key.clone(), value))
    });
    Value::Object(written.collect())
}
