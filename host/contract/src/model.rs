//! A loaded contract: every name resolved, every default filled in, every check passed.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

use crate::diagnostic::Diagnostics;
use crate::schema::Schema;
use crate::topology::argument;
use crate::types::TypeModel;

/// Raw AMQP arguments of an exchange, a queue or a binding.
pub type Arguments = serde_json::Map<String, serde_json::Value>;

/// What a set of services agree on. Maps keep the file's order.
#[derive(Debug, Default)]
pub struct Contract {
    /// Names the WIT package.
    pub name: String,
    /// Its own version, for people.
    pub version: Option<String>,
    /// What it is for.
    pub description: Option<String>,
    /// How queues are declared.
    pub compatibility: Compatibility,
    /// Messages by name.
    pub messages: IndexMap<String, Arc<Message>>,
    /// Exchanges by name.
    pub exchanges: IndexMap<String, Exchange>,
    /// Queues by name, without wait queues.
    pub queues: IndexMap<String, Queue>,
    /// Every binding: those written, and those that consumers and bridges imply.
    pub bindings: Vec<Binding>,
    /// Publishers by name.
    pub publishers: IndexMap<String, Publisher>,
    /// Consumers by name.
    pub consumers: IndexMap<String, Consumer>,
    /// RPCs by name.
    pub rpcs: IndexMap<String, Rpc>,
    pub(crate) warnings: Diagnostics,
    pub(crate) types: OnceLock<TypeModel>,
}

/// Whose queue arguments the contract's queues are declared with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Compatibility {
    /// With the arguments that make dead-lettering safe.
    #[default]
    Leveret,
    /// Exactly as amqp-contract does, so that both can declare them.
    AmqpContract,
}

/// The shape of a message.
#[derive(Debug)]
pub struct Message {
    /// Its key under `messages`.
    pub name: String,
    /// One line for people.
    pub summary: Option<String>,
    /// More for people.
    pub description: Option<String>,
    /// What the body holds.
    pub payload: Payload,
    /// What the headers must satisfy.
    pub headers: Option<Schema>,
}

/// What a message's body holds.
#[derive(Debug)]
pub enum Payload {
    /// JSON that satisfies a schema.
    Json(Schema),
    /// Anything: the handler gets the bytes.
    Bytes,
}

/// An exchange.
#[derive(Debug, Clone, PartialEq)]
pub struct Exchange {
    /// Its name on the broker.
    pub name: String,
    /// How it routes.
    pub kind: ExchangeKind,
    /// Whether it survives a broker restart.
    pub durable: bool,
    /// Whether it goes with its last binding.
    pub auto_delete: bool,
    /// Whether only other exchanges may send to it.
    pub internal: bool,
    /// Whether it belongs to someone else, and so is never declared.
    pub external: bool,
    /// Its arguments, `alternate-exchange` included.
    pub arguments: Arguments,
}

impl Exchange {
    /// The exchange that takes what no binding of this one matches.
    pub fn alternate(&self) -> Option<&str> {
        self.arguments.get(argument::ALTERNATE_EXCHANGE)?.as_str()
    }
}

/// How an exchange routes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ExchangeKind {
    /// By a pattern over the routing key.
    #[default]
    Topic,
    /// By the exact routing key.
    Direct,
    /// To everything bound.
    Fanout,
    /// By the message's headers.
    Headers,
}

impl ExchangeKind {
    /// Whether the routing key decides where a message goes.
    pub fn uses_key(self) -> bool {
        matches!(self, Self::Topic | Self::Direct)
    }
}

/// A queue, and what happens to the messages that fail on it.
#[derive(Debug, Clone, PartialEq)]
pub struct Queue {
    /// Its name on the broker.
    pub name: String,
    /// Its storage.
    pub kind: QueueKind,
    /// Whether it survives a broker restart.
    pub durable: bool,
    /// Whether it goes with its last consumer.
    pub auto_delete: bool,
    /// Whether it belongs to the connection that declares it.
    pub exclusive: bool,
    /// Whether it belongs to someone else, and so is never declared.
    pub external: bool,
    /// The highest priority of a priority queue.
    pub max_priority: Option<u8>,
    /// Where failed messages go, from `deadLetter` or the raw arguments. Without it they are dropped.
    pub dead_letter: Option<DeadLetter>,
    /// Whether the contract says `onPoison: drop`.
    pub drops_poison: bool,
    /// What a retryable failure leads to.
    pub retry: Retry,
    /// The raw arguments as written.
    pub arguments: Arguments,
}

/// A queue's storage.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum QueueKind {
    /// Replicated.
    #[default]
    Quorum,
    /// On one node.
    Classic,
}

/// Where a queue's failed messages go.
#[derive(Debug, Clone, PartialEq)]
pub struct DeadLetter {
    /// The dead-letter exchange. Empty for the default exchange.
    pub exchange: String,
    /// Replaces the message's own routing key.
    pub routing_key: Option<String>,
    /// Whether another service binds the queue that receives them.
    pub external_consumers: bool,
    /// Whether a dead letter is a copy that says why, or a plain reject.
    pub annotate: bool,
}

/// What a retryable failure leads to.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Retry {
    /// A dead letter.
    #[default]
    None,
    /// Another run at once.
    ImmediateRequeue {
        /// Runs after the first.
        max_retries: u32,
    },
    /// Another run after a stay in a wait queue.
    TtlBackoff(Backoff),
}

/// The delays of `ttl-backoff`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Backoff {
    /// Runs after the first.
    pub max_retries: u32,
    /// The first delay.
    pub initial_delay_ms: u32,
    /// No delay is longer.
    pub max_delay_ms: u32,
    /// Each delay over the one before.
    pub multiplier: f64,
    /// Whether delays vary by up to a half.
    pub jitter: bool,
}

/// A route from an exchange to a queue or another exchange.
#[derive(Debug, Clone, PartialEq)]
pub struct Binding {
    /// The exchange that messages leave.
    pub source: String,
    /// Where they go.
    pub destination: Destination,
    /// The key or pattern. Empty for fanout and headers exchanges.
    pub routing_key: String,
    /// What a headers exchange matches.
    pub arguments: Arguments,
}

impl Binding {
    /// Equal for two bindings that the broker takes for one.
    pub fn identity(&self) -> String {
        let mut arguments = self.arguments.clone();
        arguments.sort_keys();
        format!("{:?}", (&self.source, &self.destination, &self.routing_key, arguments))
    }
}

/// The far end of a binding.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Destination {
    /// A queue, by name.
    Queue(String),
    /// An exchange, by name.
    Exchange(String),
}

/// A named way to send one kind of message.
#[derive(Debug, Clone)]
pub struct Publisher {
    /// Its key under `publishers`.
    pub name: String,
    /// The exchange that it publishes to: the bridge, if it has one.
    pub exchange: String,
    /// Its routing key. Empty if the exchange ignores keys and none is written.
    pub routing_key: String,
    /// What it sends.
    pub message: Arc<Message>,
    /// Whether another service binds the queues, so that an unroutable message is no error.
    pub external_consumers: bool,
}

/// A handler of one kind of message.
#[derive(Debug, Clone)]
pub struct Consumer {
    /// Its key under `consumers`.
    pub name: String,
    /// The queue that it reads.
    pub queue: String,
    /// What it receives.
    pub message: Arc<Message>,
    /// The key or pattern that picks its messages from a queue that it shares.
    pub routing_key: Option<String>,
}

/// A handler that answers its caller.
#[derive(Debug, Clone)]
pub struct Rpc {
    /// Its key under `rpcs`.
    pub name: String,
    /// The queue that it reads.
    pub queue: String,
    /// What it receives.
    pub request: Arc<Message>,
    /// What it answers.
    pub response: Arc<Message>,
    /// Its declared errors, by code.
    pub errors: IndexMap<String, Arc<RpcErrorDefinition>>,
}

/// A business error that an RPC may answer with.
#[derive(Debug)]
pub struct RpcErrorDefinition {
    /// The text used when the handler gives none.
    pub message: Option<String>,
    /// What the error carries. Without a schema it carries nothing, and its `data` is `{}` on the wire.
    pub data: Option<Schema>,
}

/// A consumer or an RPC: something that a component handles.
#[derive(Debug, Clone, Copy)]
pub enum Handler<'a> {
    /// Answers nobody.
    Consumer(&'a Consumer),
    /// Answers its caller.
    Rpc(&'a Rpc),
}

impl<'a> Handler<'a> {
    /// Its name in the contract.
    pub fn name(self) -> &'a str {
        match self {
            Self::Consumer(consumer) => &consumer.name,
            Self::Rpc(rpc) => &rpc.name,
        }
    }

    /// The name of the queue that it reads.
    pub fn queue(self) -> &'a str {
        match self {
            Self::Consumer(consumer) => &consumer.queue,
            Self::Rpc(rpc) => &rpc.queue,
        }
    }

    /// What it receives.
    pub fn message(self) -> &'a Arc<Message> {
        match self {
            Self::Consumer(consumer) => &consumer.message,
            Self::Rpc(rpc) => &rpc.request,
        }
    }
}

impl Contract {
    /// Its WIT types and names, worked out on first use.
    pub fn types(&self) -> &TypeModel {
        self.types.get_or_init(|| TypeModel::of(self))
    }

    /// Every consumer, then every RPC.
    pub fn handlers(&self) -> impl Iterator<Item = Handler<'_>> {
        self.consumers.values().map(Handler::Consumer).chain(self.rpcs.values().map(Handler::Rpc))
    }

    /// The consumer or RPC of this name.
    pub fn handler(&self, name: &str) -> Option<Handler<'_>> {
        self.consumers.get(name).map(Handler::Consumer).or_else(|| self.rpcs.get(name).map(Handler::Rpc))
    }
}
