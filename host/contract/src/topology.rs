//! What a contract needs on the broker, with each queue's final arguments.

use serde_json::Value;

use crate::model::{Arguments, Binding, Compatibility, Contract, Exchange, Queue, QueueKind};

/// The names of the arguments that Leveret reads or writes.
pub(crate) mod argument {
    pub const ALTERNATE_EXCHANGE: &str = "alternate-exchange";
    pub const DEAD_LETTER_EXCHANGE: &str = "x-dead-letter-exchange";
    pub const DEAD_LETTER_KEY: &str = "x-dead-letter-routing-key";
    pub const DEAD_LETTER_STRATEGY: &str = "x-dead-letter-strategy";
    pub const DELIVERY_LIMIT: &str = "x-delivery-limit";
    pub const MATCH: &str = "x-match";
    pub const MAX_LENGTH: &str = "x-max-length";
    pub const MAX_LENGTH_BYTES: &str = "x-max-length-bytes";
    pub const MAX_PRIORITY: &str = "x-max-priority";
    pub const MESSAGE_TTL: &str = "x-message-ttl";
    pub const OVERFLOW: &str = "x-overflow";
    pub const QUEUE_TYPE: &str = "x-queue-type";
}

/// Stops a message that crashes its consumers, well above any sensible number of retries.
const DELIVERY_LIMIT: i32 = 100;
/// With nowhere to dead-letter to, the broker deletes a message at the limit. `-1` is not "none" on RabbitMQ 3.13.
const NO_DELIVERY_LIMIT: i32 = i32::MAX;

/// Everything to declare, in the order to declare it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Topology {
    /// The exchanges, external ones included.
    pub exchanges: Vec<Exchange>,
    /// The queues, each followed by its wait queues.
    pub queues: Vec<QueueDeclaration>,
    /// The bindings.
    pub bindings: Vec<Binding>,
}

/// A queue as the broker is told of it.
#[derive(Debug, Clone, PartialEq)]
pub struct QueueDeclaration {
    /// Its name on the broker.
    pub name: String,
    /// Whether it survives a broker restart.
    pub durable: bool,
    /// Whether it belongs to the connection that declares it.
    pub exclusive: bool,
    /// Whether it goes with its last consumer.
    pub auto_delete: bool,
    /// Whether it belongs to someone else, and so is only checked to exist.
    pub external: bool,
    /// Every argument, raw and derived.
    pub arguments: Arguments,
}

impl Contract {
    /// The exchanges, queues, wait queues and bindings that the contract needs.
    pub fn topology(&self) -> Topology {
        let queues = self.queues.values().flat_map(|queue| {
            let tiers = queue.retry.tiers().map(|base_delay_ms| self.wait_declaration(queue, base_delay_ms));
            std::iter::once(self.declaration(queue)).chain(tiers)
        });
        Topology {
            exchanges: self.exchanges.values().cloned().collect(),
            queues: queues.collect(),
            bindings: self.bindings.clone(),
        }
    }

    /// The name of the queue in which a retry with this base delay waits.
    pub fn wait_queue(&self, queue: &Queue, base_delay_ms: u32) -> String {
        // Another client may declare the usual name with other arguments, and the broker would refuse one of us.
        let owner = if self.is_shared(queue) { "-leveret" } else { "" };
        format!("{}{owner}-wait-{base_delay_ms}ms", queue.name)
    }

    /// Whether something other than Leveret declares the queue too.
    fn is_shared(&self, queue: &Queue) -> bool {
        queue.external || self.compatibility == Compatibility::AmqpContract
    }

    pub(crate) fn declaration(&self, queue: &Queue) -> QueueDeclaration {
        let mut arguments = queue.arguments.clone();
        let mut set = |name: &str, value: Value| arguments.insert(name.to_owned(), value);
        set(argument::QUEUE_TYPE, queue.kind.as_str().into());
        if let Some(dead_letter) = &queue.dead_letter {
            set(argument::DEAD_LETTER_EXCHANGE, dead_letter.exchange.as_str().into());
            if let Some(key) = &dead_letter.routing_key {
                set(argument::DEAD_LETTER_KEY, key.as_str().into());
            }
        }
        if let Some(priority) = queue.max_priority {
            set(argument::MAX_PRIORITY, priority.into());
        }
        if queue.kind == QueueKind::Quorum && !self.is_shared(queue) {
            add_quorum_safety(&mut arguments);
        }
        let Queue { durable, exclusive, auto_delete, external, .. } = *queue;
        QueueDeclaration { name: queue.name.clone(), durable, exclusive, auto_delete, external, arguments }
    }

    fn wait_declaration(&self, queue: &Queue, base_delay_ms: u32) -> QueueDeclaration {
        let kind = if queue.durable { QueueKind::Quorum } else { QueueKind::Classic };
        // The ceiling of jitter, whether or not jitter is on: an argument may follow only from the queue's name.
        let ttl = (u64::from(base_delay_ms) * 3).div_ceil(2);
        let mut arguments = Arguments::from_iter([
            (argument::QUEUE_TYPE.to_owned(), kind.as_str().into()),
            (argument::MESSAGE_TTL.to_owned(), ttl.into()),
            (argument::DEAD_LETTER_EXCHANGE.to_owned(), "".into()),
            (argument::DEAD_LETTER_KEY.to_owned(), queue.name.as_str().into()),
        ]);
        if kind == QueueKind::Quorum {
            add_quorum_safety(&mut arguments);
        }
        QueueDeclaration {
            name: self.wait_queue(queue, base_delay_ms),
            durable: queue.durable,
            exclusive: false,
            auto_delete: false,
            external: false,
            arguments,
        }
    }
}

/// Adds what keeps a quorum queue from losing messages, wherever the contract has not chosen otherwise.
fn add_quorum_safety(arguments: &mut Arguments) {
    let dead_letters = arguments.contains_key(argument::DEAD_LETTER_EXCHANGE);
    // At-least-once needs `reject-publish`, which would change what a length limit does.
    let overflow_is_chosen = [argument::MAX_LENGTH, argument::MAX_LENGTH_BYTES, argument::OVERFLOW]
        .iter()
        .any(|name| arguments.contains_key(*name));
    if dead_letters
        && !overflow_is_chosen
        && arguments.entry(argument::DEAD_LETTER_STRATEGY).or_insert("at-least-once".into()) == "at-least-once"
    {
        arguments.insert(argument::OVERFLOW.to_owned(), "reject-publish".into());
    }
    let limit = if dead_letters { DELIVERY_LIMIT } else { NO_DELIVERY_LIMIT };
    arguments.entry(argument::DELIVERY_LIMIT).or_insert(limit.into());
}
