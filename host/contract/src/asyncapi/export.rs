//! A contract as an AsyncAPI 3 document.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{DEFINITION_NAME, EXTENSION, UniqueNames, dialect};
use crate::diagnostic::Diagnostics;
use crate::model::{
    Arguments, Binding, Contract, Destination, Exchange, Message, Payload, Publisher, Queue, Retry, Rpc,
};
use crate::schema::{Formats, Schema};

const AMQP_BINDING_VERSION: &str = "0.3.0";
const ERROR_CODE_HEADER: &str = "x-amqp-contract-error-code";

/// Describes a contract as an AsyncAPI 3.1 document, from which [`import`](super::import) gives it back.
pub fn export(contract: &Contract) -> Value {
    let mut exporter = Exporter::default();
    contract.messages.values().for_each(|message| exporter.message(message));
    exporter.channels(contract);
    contract.publishers.values().for_each(|publisher| exporter.publisher(publisher));
    for consumer in contract.consumers.values() {
        let channel = exporter.channel_ids[&Place::Queue(&consumer.queue)].clone();
        let operation = exporter.operation("receive", &channel, &consumer.message);
        exporter.add_operation(&consumer.name, operation, json!({ "routingKey": consumer.routing_key }));
    }
    contract.rpcs.values().for_each(|rpc| exporter.rpc(rpc));

    let bindings: Vec<Value> = contract.bindings.iter().map(binding).collect();
    let version = contract.version.as_deref().unwrap_or("1.0.0");
    json!({
        "asyncapi": "3.1.0",
        "info": present(json!({ "title": contract.name, "version": version, "description": contract.description })),
        "defaultContentType": "application/json",
        "channels": exporter.channels,
        "operations": exporter.operations.entries,
        "components": { "messages": exporter.messages.entries, "schemas": exporter.schemas.entries },
        EXTENSION: {
            "name": contract.name,
            "version": contract.version,
            "compatibility": contract.compatibility.as_str(),
            "bindings": bindings,
        },
    })
}

/// As [`export`], written as YAML.
pub fn export_yaml(contract: &Contract) -> Result<String, Diagnostics> {
    crate::document::to_yaml(&export(contract))
}

/// What a channel stands for.
#[derive(PartialEq, Eq, Hash)]
enum Place<'a> {
    Queue(&'a str),
    /// An exchange and a routing key.
    Key(&'a str, &'a str),
}

#[derive(Default)]
struct Section {
    ids: UniqueNames,
    entries: Map<String, Value>,
}

impl Section {
    fn add(&mut self, name: &str, entry: Value) -> String {
        let id = self.ids.claim_id(name);
        self.entries.insert(id.clone(), entry);
        id
    }
}

#[derive(Default)]
struct Exporter<'a> {
    schemas: Section,
    messages: Section,
    operations: Section,
    channel_names: UniqueNames,
    channels: IndexMap<String, Value>,
    message_ids: HashMap<&'a str, String>,
    channel_ids: HashMap<Place<'a>, String>,
}

impl<'a> Exporter<'a> {
    /// Adds a schema and each of its definitions as components, and returns a reference to it.
    fn schema(&mut self, name: &str, schema: &Schema) -> Value {
        let graph = schema.graph();
        // A file such as `schema.json` lends its content no name, so that content takes the place of the `$ref` to it.
        let root = graph.alias_of(0).filter(|target| graph.definitions[*target].name.is_none()).unwrap_or(0);
        let id_of = |(index, key): (usize, &String)| {
            self.schemas.ids.claim_id(&if index == root { name.to_owned() } else { format!("{name}.{key}") })
        };
        let ids: Vec<String> = graph.definitions.iter().map(|it| &it.key).enumerate().map(id_of).collect();
        let address = |index: usize| format!("#/components/schemas/{}", ids[index]);
        for (index, definition) in graph.definitions.iter().enumerate().skip(root.min(1)) {
            let mut schema = dialect::as_object(&definition.schema);
            dialect::each_schema(&mut schema, &mut |schema| {
                if let Some(target) = schema.get("$ref").and_then(|to| graph.target(&json!({ "$ref": to }))) {
                    schema.insert("$ref".to_owned(), address(target).into());
                }
                dialect::to_asyncapi(schema);
            });
            if let Some(object) = schema.as_object_mut().filter(|_| index != root) {
                let name = definition.name.as_deref().unwrap_or(&definition.key);
                object.insert(DEFINITION_NAME.to_owned(), name.into());
            }
            self.schemas.entries.insert(ids[index].clone(), schema);
        }
        json!({ "$ref": address(root) })
    }

    fn message(&mut self, message: &'a Message) {
        let Message { name, summary, description, .. } = message;
        let (content_type, payload, json_schema) = match &message.payload {
            Payload::Json(schema) => ("application/json", self.schema(name, schema), Some(schema)),
            Payload::Bytes => ("application/octet-stream", json!({ "type": "string", "format": "binary" }), None),
        };
        let annotates = json_schema.into_iter().chain(&message.headers).any(|it| it.formats() == Formats::Annotate);
        let entry = json!({
            "name": name,
            "summary": summary,
            "description": description,
            "contentType": content_type,
            "headers": message.headers.as_ref().map(|schema| self.schema(&format!("{name}.headers"), schema)),
            "payload": payload,
            EXTENSION: present(json!({ "name": name, "formats": annotates.then_some("annotate") })),
        });
        self.message_ids.insert(name, self.messages.add(name, present(entry)));
    }

    /// A channel for each key that an exchange is sent, or one with no address if it is sent none; and for each queue.
    fn channels(&mut self, contract: &'a Contract) {
        let mut keys: HashMap<&str, Vec<&str>> = HashMap::new();
        for publisher in contract.publishers.values() {
            keys.entry(&publisher.exchange).or_default().push(&publisher.routing_key);
        }
        for exchange in contract.exchanges.values() {
            for key in keys.remove(exchange.name.as_str()).unwrap_or_else(|| vec![""]) {
                let name = format!("exchange.{}.{key}", exchange.name);
                self.channel(
                    Place::Key(&exchange.name, key),
                    name.trim_end_matches('.'),
                    exchange_channel(exchange, key),
                );
            }
        }
        let mut feeds: HashMap<&Destination, Vec<&Binding>> = HashMap::new();
        contract.bindings.iter().for_each(|binding| feeds.entry(&binding.destination).or_default().push(binding));
        for queue in contract.queues.values() {
            let feeds = feeds.remove(&Destination::Queue(queue.name.clone())).unwrap_or_default();
            self.channel(Place::Queue(&queue.name), &format!("queue.{}", queue.name), queue_channel(queue, &feeds));
        }
    }

    fn channel(&mut self, place: Place<'a>, name: &str, channel: Value) {
        self.channel_ids.entry(place).or_insert_with(|| {
            let id = self.channel_names.claim_id(name);
            self.channels.insert(id.clone(), channel);
            id
        });
    }

    /// Lists a message in a channel, and returns a reference to it there.
    fn carry(&mut self, channel: &str, message_id: &str) -> Value {
        self.channels[channel]["messages"][message_id] =
            json!({ "$ref": format!("#/components/messages/{message_id}") });
        json!({ "$ref": format!("#/channels/{channel}/messages/{message_id}") })
    }

    fn operation(&mut self, action: &str, channel: &str, message: &Message) -> Value {
        let message = self.carry(channel, &self.message_ids[message.name.as_str()].clone());
        json!({ "action": action, "channel": { "$ref": format!("#/channels/{channel}") }, "messages": [message] })
    }

    fn add_operation(&mut self, name: &str, mut operation: Value, mut extension: Value) {
        extension["name"] = name.into();
        operation[EXTENSION] = present(extension);
        self.operations.add(name, operation);
    }

    fn publisher(&mut self, publisher: &'a Publisher) {
        let Publisher { name, exchange, routing_key, message, external_consumers } = publisher;
        let place = if exchange.is_empty() { Place::Queue(routing_key) } else { Place::Key(exchange, routing_key) };
        let mut operation = self.operation("send", &self.channel_ids[&place].clone(), message);
        operation["bindings"] = json!({ "amqp": { "deliveryMode": 2, "mandatory": !external_consumers, "bindingVersion": AMQP_BINDING_VERSION } });
        let extension = json!({ "routingKey": routing_key, "externalConsumers": if_set(*external_consumers) });
        self.add_operation(name, operation, extension);
    }

    fn rpc(&mut self, rpc: &'a Rpc) {
        let mut operation =
            self.operation("receive", &self.channel_ids[&Place::Queue(&rpc.queue)].clone(), &rpc.request);
        let channel = self.channel_names.claim_id(&format!("reply.{}", rpc.name));
        let description = "The queue that the request names in its `reply_to` property.";
        self.channels.insert(channel.clone(), json!({ "address": null, "description": description }));

        let mut replies = vec![self.carry(&channel, &self.message_ids[rpc.response.name.as_str()].clone())];
        for (code, error) in &rpc.errors {
            let name = format!("{}.{code}", rpc.name);
            let data = error.data.as_ref().map_or_else(|| json!({ "type": "object" }), |data| self.schema(&name, data));
            let message = json!({
                "name": code,
                "summary": error.message,
                "headers": {
                    "type": "object",
                    "required": [ERROR_CODE_HEADER],
                    "properties": { ERROR_CODE_HEADER: { "const": code } },
                },
                "payload": {
                    "type": "object",
                    "required": ["message", "data"],
                    "properties": { "message": { "type": "string" }, "data": data },
                },
                EXTENSION: { "error": code, "hasData": error.data.is_some() },
            });
            let id = self.messages.add(&name, present(message));
            replies.push(self.carry(&channel, &id));
        }
        operation["reply"] = json!({
            "address": { "location": "$message.header#/reply_to" },
            "channel": { "$ref": format!("#/channels/{channel}") },
            "messages": replies,
        });
        self.add_operation(&rpc.name, operation, json!({}));
    }
}

/// An address is a template and part of a URL, so a name that would read as either is left to the bindings.
fn address(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty() && !text.contains(['{', '}', '?', '#']))
}

fn exchange_channel(exchange: &Exchange, key: &str) -> Value {
    let Exchange { name, durable, auto_delete, .. } = exchange;
    let declaration =
        json!({ "name": name, "type": exchange.kind.as_str(), "durable": durable, "autoDelete": auto_delete });
    json!({
        "address": address(key),
        "bindings": { "amqp": { "is": "routingKey", "exchange": declaration, "bindingVersion": AMQP_BINDING_VERSION } },
        EXTENSION: present(json!({
            "internal": if_set(exchange.internal),
            "external": if_set(exchange.external),
            "arguments": if_any(&exchange.arguments),
        })),
    })
}

fn queue_channel(queue: &Queue, feeds: &[&Binding]) -> Value {
    let Queue { name, durable, exclusive, auto_delete, .. } = queue;
    let feeds = feeds.iter().map(|binding| match binding.routing_key.as_str() {
        "" => format!(" Bound to `{}`.", binding.source),
        key => format!(" Bound to `{}` with `{key}`.", binding.source),
    });
    let dead_letter = queue.dead_letter.as_ref().map(|dead_letter| {
        present(json!({
            "exchange": dead_letter.exchange,
            "routingKey": dead_letter.routing_key,
            "externalConsumers": if_set(dead_letter.external_consumers),
            "annotate": (!dead_letter.annotate).then_some(false),
        }))
    });
    let declaration = json!({ "name": name, "durable": durable, "exclusive": exclusive, "autoDelete": auto_delete });
    json!({
        "address": address(name),
        "description": format!("A {} queue.{}", queue.kind.as_str(), feeds.collect::<String>()),
        "bindings": { "amqp": { "is": "queue", "queue": declaration, "bindingVersion": AMQP_BINDING_VERSION } },
        EXTENSION: present(json!({
            "type": queue.kind.as_str(),
            "maxPriority": queue.max_priority,
            "deadLetter": dead_letter,
            "onPoison": queue.drops_poison.then_some("drop"),
            "retry": retry(queue.retry),
            "external": if_set(queue.external),
            "arguments": if_any(&queue.arguments),
        })),
    })
}

fn retry(retry: Retry) -> Value {
    match retry {
        Retry::None => json!({ "mode": "none" }),
        Retry::ImmediateRequeue { max_retries } => json!({ "mode": "immediate-requeue", "maxRetries": max_retries }),
        Retry::TtlBackoff(backoff) => json!({
            "mode": "ttl-backoff",
            "maxRetries": backoff.max_retries,
            "initialDelayMs": backoff.initial_delay_ms,
            "maxDelayMs": backoff.max_delay_ms,
            "backoffMultiplier": backoff.multiplier,
            "jitter": backoff.jitter,
        }),
    }
}

fn binding(binding: &Binding) -> Value {
    let mut entry = match &binding.destination {
        Destination::Queue(queue) => json!({ "queue": queue, "exchange": binding.source }),
        Destination::Exchange(exchange) => json!({ "source": binding.source, "destination": exchange }),
    };
    entry["routingKey"] = binding.routing_key.as_str().into();
    entry["arguments"] = json!(if_any(&binding.arguments));
    present(entry)
}

fn if_set(flag: bool) -> Option<bool> {
    flag.then_some(true)
}

fn if_any(arguments: &Arguments) -> Option<&Arguments> {
    Some(arguments).filter(|arguments| !arguments.is_empty())
}

/// An object without its null members.
fn present(mut object: Value) -> Value {
    if let Value::Object(members) = &mut object {
        members.retain(|_, value| !value.is_null());
    }
    object
}
