//! The contract file as it is written: every key, before names are resolved and defaults filled in.

mod form;

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use self::form::{Factor, Positive, choice, inline_schema, record};
pub(crate) use self::form::{Field, Form, Key, Named};
use crate::document::{Content, Member, Node};
use crate::model::{Arguments, Compatibility, ExchangeKind, QueueKind};
use crate::report::Report;

/// The JSON Schema of a contract file, for editors.
pub fn contract_schema() -> serde_json::Value {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<ContractFile>();
    schema.insert("title".into(), "Leveret contract".into());
    schema.insert("type".into(), "object".into());
    schema.insert("patternProperties".into(), serde_json::json!({ "^(x-|\\$schema$)": true }));
    schema.into()
}

record! {
    ContractFile is "a contract", requires [] {
        /// Names the WIT package. Default: contract.
        "name" name: String,
        /// The contract's own version, for people and AsyncAPI.
        "version" version: String,
        /// What the contract is for.
        "description" description: String,
        /// With amqp-contract, queues are declared exactly as that library declares them.
        "compatibility" compatibility: Compatibility,
        /// The shapes of messages, by name.
        "messages" messages: Named<MessageEntry>,
        /// Exchanges, by their names on the broker.
        "exchanges" exchanges: Named<ExchangeEntry>,
        /// Queues, by their names on the broker.
        "queues" queues: Named<QueueEntry>,
        /// Bindings that no consumer or publisher implies, each under a label.
        "bindings" bindings: Named<BindingEntry>,
        /// Named ways to send a message.
        "publishers" publishers: Named<PublisherEntry>,
        /// Handlers of messages.
        "consumers" consumers: Named<ConsumerEntry>,
        /// Handlers that answer their callers.
        "rpcs" rpcs: Named<RpcEntry>,
    }
}

record! {
    MessageEntry is "a message", requires [payload] {
        /// It is the body's JSON Schema, or `bytes` for a body that is not JSON.
        "payload" payload: PayloadEntry,
        /// The JSON Schema of the headers.
        "headers" headers: SchemaEntry,
        /// With annotate, `format` in this message's schemas is not checked. Default: assert.
        "formats" formats: FormatsEntry,
        /// One line for people.
        "summary" summary: String,
        /// More for people.
        "description" description: String,
    }
}

record! {
    ExchangeEntry is "an exchange", requires [] {
        /// How it routes. Default: topic.
        "type" kind: ExchangeKind,
        /// Whether it survives a broker restart. Default: true.
        "durable" durable: bool,
        /// Whether it goes with its last binding. Default: false.
        "autoDelete" auto_delete: bool,
        /// Whether only other exchanges may send to it. Default: false.
        "internal" internal: bool,
        /// The exchange that takes what no binding matches.
        "alternateExchange" alternate_exchange: String,
        /// Whether it belongs to someone else, and so is never declared. Default: false.
        "external" external: bool,
        /// Raw AMQP arguments.
        "arguments" arguments: RawArguments,
    }
}

record! {
    QueueEntry is "a queue", requires [] {
        /// Its storage. Default: quorum.
        "type" kind: QueueKind,
        /// Whether it survives a broker restart. Default: true; false needs a classic queue.
        "durable" durable: bool,
        /// Whether it goes with its last consumer. Classic queues only.
        "autoDelete" auto_delete: bool,
        /// Whether it belongs to the connection that declares it. Classic queues only.
        "exclusive" exclusive: bool,
        /// The highest priority of a priority queue. Classic queues only.
        "maxPriority" max_priority: Positive<255>,
        /// Where failed messages go.
        "deadLetter" dead_letter: DeadLetterEntry,
        /// Says that losing failed messages is meant, in place of `deadLetter`.
        "onPoison" on_poison: OnPoison,
        /// What a retryable failure leads to.
        "retry" retry: RetryEntry,
        /// Whether it belongs to someone else, and so is never declared. Default: false.
        "external" external: bool,
        /// Raw AMQP arguments, such as x-message-ttl.
        "arguments" arguments: RawArguments,
    }
}

record! {
    DeadLetterEntry is "`deadLetter`", requires [exchange] {
        /// It names the exchange that dead letters go to, or is "" for the default exchange.
        "exchange" exchange: String,
        /// Replaces the message's own routing key.
        "routingKey" routing_key: RoutingKey,
        /// Whether another service binds the queue that receives them. Default: false.
        "externalConsumers" external_consumers: bool,
        /// Whether a dead letter is a copy whose headers say why, or a plain reject. Default: true.
        "annotate" annotate: bool,
    }
}

record! {
    RetryEntry is "`retry`", requires [mode] {
        /// It is `none`, `immediate-requeue` or `ttl-backoff`.
        "mode" mode: RetryMode,
        /// Runs after the first. Default: 3.
        "maxRetries" max_retries: Positive,
        /// The first delay of ttl-backoff. Default: 1000.
        "initialDelayMs" initial_delay_ms: Positive,
        /// No delay is longer. Default: 30000.
        "maxDelayMs" max_delay_ms: Positive,
        /// Each delay over the one before. Default: 2.
        "backoffMultiplier" multiplier: Factor,
        /// Whether delays vary by up to a half. Default: true.
        "jitter" jitter: bool,
    }
}

record! {
    BindingEntry is "a binding", requires [] {
        /// The queue that is bound to `exchange`.
        "queue" queue: String,
        /// The exchange that feeds `queue`.
        "exchange" exchange: String,
        /// The exchange that feeds `destination`.
        "source" source: String,
        /// The exchange that is bound to `source`.
        "destination" destination: String,
        /// The key or pattern. Direct and topic exchanges need one.
        "routingKey" routing_key: RoutingKey,
        /// What a headers exchange matches.
        "arguments" arguments: RawArguments,
    }
}

record! {
    PublisherEntry is "a publisher", requires [] {
        /// The exchange that it publishes to, or "" for the default exchange.
        "exchange" exchange: String,
        /// Its routing key. Direct and topic exchanges need one.
        "routingKey" routing_key: RoutingKey,
        /// The message that it sends.
        "message" message: String,
        /// The command consumer that gives it its exchange, key and message.
        "command" command: String,
        /// For a command: publish to this exchange, which forwards to the consumer's.
        "bridgeExchange" bridge_exchange: String,
        /// Whether another service binds the queues, so that an unroutable message is no error. Default: false.
        "externalConsumers" external_consumers: bool,
        /// The binding arguments of event consumers that have none of their own.
        "arguments" arguments: RawArguments,
    }
}

record! {
    ConsumerEntry is "a consumer", requires [queue] {
        /// It names the queue to read.
        "queue" queue: String,
        /// The publisher that gives it its exchange, key and message.
        "event" event: String,
        /// For a command consumer: the exchange that its queue is bound to.
        "exchange" exchange: String,
        /// The key or pattern of its binding, which also picks its messages from a shared queue.
        "routingKey" routing_key: RoutingKey,
        /// The message that it receives.
        "message" message: String,
        /// For an event: bind the queue to this exchange, and this exchange to the publisher's.
        "bridgeExchange" bridge_exchange: String,
        /// The arguments of its binding: what a headers exchange matches.
        "arguments" arguments: RawArguments,
    }
}

record! {
    RpcEntry is "an RPC", requires [queue, request, response] {
        /// It names the queue that requests go to.
        "queue" queue: String,
        /// It names the message that callers send.
        "request" request: String,
        /// It names the message that callers get back.
        "response" response: String,
        /// The business errors that it may answer with, by code.
        "errors" errors: Named<RpcErrorEntry>,
    }
}

record! {
    RpcErrorEntry is "an RPC error", requires [] {
        /// The text used when the handler gives none.
        "message" message: String,
        /// The JSON Schema of what the error carries.
        "data" data: SchemaEntry,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RetryMode {
    None,
    ImmediateRequeue,
    TtlBackoff,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum OnPoison {
    Drop,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum FormatsEntry {
    Assert,
    Annotate,
}

choice!(Compatibility { "leveret" => Leveret, "amqp-contract" => AmqpContract });
choice!(ExchangeKind { "topic" => Topic, "direct" => Direct, "fanout" => Fanout, "headers" => Headers });
choice!(QueueKind { "quorum" => Quorum, "classic" => Classic });
choice!(RetryMode { "none" => None, "immediate-requeue" => ImmediateRequeue, "ttl-backoff" => TtlBackoff });
choice!(OnPoison { "drop" => Drop });
choice!(FormatsEntry { "assert" => Assert, "annotate" => Annotate });

/// A routing key or a pattern.
#[derive(Debug)]
pub(crate) struct RoutingKey(pub String);

impl Form for RoutingKey {
    // `routingKey: #` is an empty value and a comment, and must not pass for a key left out.
    const EMPTY_IS_ABSENT: bool = false;

    fn read(node: &Node, key: &Key, report: &mut Report) -> Option<Self> {
        let help = "`#` begins a comment in YAML, so quote a pattern that begins with it: `routingKey: \"#\"`";
        node.text().map(|text| Self(text.to_owned())).or_else(|| form::mismatch(node, key, "text", help, report))
    }
}

inline_schema!(for RoutingKey, |_| { "type": "string", "maxLength": 255 });

impl Field<RoutingKey> {
    pub fn text(&self) -> Option<&str> {
        self.value.as_ref().map(|key| key.0.as_str())
    }
}

/// A JSON Schema, not yet compiled.
#[derive(Debug)]
pub(crate) struct SchemaEntry(pub Node);

impl Form for SchemaEntry {
    fn read(node: &Node, key: &Key, report: &mut Report) -> Option<Self> {
        if matches!(*node.content, Content::Map(_)) || node.to_json().is_boolean() {
            return Some(Self(node.clone()));
        }
        let help = "write a schema such as `{ type: object }`, or `{ $ref: schemas/order.json }` for one in a file";
        form::mismatch(node, key, "a JSON Schema", help, report)
    }
}

inline_schema!(for SchemaEntry, |_| { "type": ["object", "boolean"] });

#[derive(Debug)]
pub(crate) enum PayloadEntry {
    Json(SchemaEntry),
    Bytes,
}

impl Form for PayloadEntry {
    fn read(node: &Node, key: &Key, report: &mut Report) -> Option<Self> {
        if node.text() == Some("bytes") {
            Some(Self::Bytes)
        } else {
            SchemaEntry::read(node, key, report).map(Self::Json)
        }
    }
}

inline_schema!(for PayloadEntry, |generator| { "anyOf": [generator.subschema_for::<SchemaEntry>(), { "const": "bytes" }] });

/// AMQP arguments, each with its place.
#[derive(Debug)]
pub(crate) struct RawArguments(indexmap::IndexMap<String, Member>);

impl Form for RawArguments {
    fn read(node: &Node, key: &Key, report: &mut Report) -> Option<Self> {
        let members = form::members(node, key, report)?;
        Some(Self(members.into_iter().map(|(name, member)| (name.to_owned(), member.clone())).collect()))
    }
}

inline_schema!(for RawArguments, |_| { "type": ["object", "null"] });

impl Field<RawArguments> {
    pub fn members(&self) -> impl Iterator<Item = (&str, &Member)> {
        self.value.iter().flat_map(|raw| &raw.0).map(|(name, member)| (name.as_str(), member))
    }

    pub fn get(&self, name: &str) -> Option<&Node> {
        Some(&self.value.as_ref()?.0.get(name)?.value)
    }

    pub fn to_arguments(&self) -> Arguments {
        self.members().map(|(name, member)| (name.to_owned(), member.value.to_json())).collect()
    }
}
