//! Puts a contract's exchanges, queues and bindings on the broker.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use lapin::Channel;
use lapin::options::{ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::protocol::AMQPSoftError;
use lapin::types::ShortString;
use leveret_contract::{Binding, Destination, Exchange, ExchangeKind, QueueDeclaration, Topology};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::broker::{channel_error, describe};
use crate::{ConnectError, Link, headers};

/// How long work that may not need the missing part waits for a repair.
const REPAIR_PATIENCE: Duration = Duration::from_secs(5);

/// What to do about the contract's topology.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum TopologyMode {
    /// Create what is missing.
    #[default]
    Declare,
    /// Only check that exchanges and queues exist, for accounts without configure rights.
    Verify,
}

/// The topology could not be put in place.
#[derive(Debug, Clone, thiserror::Error)]
pub enum DeclareError {
    /// There is no connection.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// The broker said no.
    #[error("{subject}: {cause}")]
    Refused {
        /// What was being declared.
        subject: String,
        /// The broker's reason, and the fix.
        cause: String,
    },
    /// The broker went away, or did not answer.
    #[error("declaring the topology failed: {0}")]
    Interrupted(String),
}

impl DeclareError {
    /// Whether waiting may help.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Connect(error) => !error.is_refusal(),
            Self::Interrupted(_) => true,
            Self::Refused { .. } => false,
        }
    }
}

/// Declares a topology, and again whenever something turns out to be missing.
#[derive(Debug)]
pub struct Declarer {
    link: Arc<Link>,
    topology: parking_lot::Mutex<Arc<Topology>>,
    /// When the last run began, and how it ended.
    last: Mutex<Option<(Instant, Result<(), DeclareError>)>>,
}

impl Declarer {
    /// Exclusive queues belong to the connection that declares them, so only those in `consumed` are kept.
    pub fn new(link: Arc<Link>, mut topology: Topology, consumed: &HashSet<&str>) -> Self {
        let foreign: HashSet<String> = topology
            .queues
            .extract_if(.., |queue| queue.exclusive && !consumed.contains(queue.name.as_str()))
            .map(|queue| queue.name)
            .collect();
        topology
            .bindings
            .retain(|binding| !matches!(&binding.destination, Destination::Queue(name) if foreign.contains(name)));
        Self { link, topology: Arc::new(topology).into(), last: Mutex::default() }
    }

    /// From now on declares what `newer` does.
    pub fn adopt(&self, newer: Self) {
        *self.topology.lock() = newer.topology.into_inner();
    }

    /// Declares everything. Callers that ask together share one run.
    pub async fn declare(&self) -> Result<(), DeclareError> {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        if let Some((_, result)) = last.as_ref().filter(|(began, _)| *began > asked) {
            return result.clone();
        }
        let began = Instant::now();
        // Boxed, since lapin's futures nest so deeply that a caller's own would pass the compiler's recursion limit.
        let result = self.run().boxed().await;
        last.insert((began, result)).1.clone()
    }

    /// As [`Self::declare`], but a slow run goes on in the background and counts as a refusal. The broker
    /// leaves a classic queue's declare unanswered while its node is down, which must not stop the other queues.
    pub async fn repair(self: &Arc<Self>) -> Result<(), DeclareError> {
        self.link.connection().await?;
        let declarer = self.clone();
        let declaring = tokio::spawn(async move { declarer.declare().await });
        match tokio::time::timeout(REPAIR_PATIENCE.min(self.link.options().confirm_timeout / 2), declaring).await {
            Ok(ended) => ended.unwrap_or_else(|error| Err(DeclareError::Interrupted(error.to_string()))),
            Err(_) => Err(DeclareError::Refused {
                subject: "the topology".into(),
                cause: "the broker has not answered yet, as when a classic queue's node is down".into(),
            }),
        }
    }

    /// Goes on past a refusal, so that one broken queue does not keep the others from being repaired.
    async fn run(&self) -> Result<(), DeclareError> {
        let connection = self.link.connection().await?;
        let options = self.link.options();
        let verify = options.topology == TopologyMode::Verify;
        let topology = self.topology.lock().clone();
        let exchanges = topology.exchanges.iter().map(Step::Exchange);
        let queues = topology.queues.iter().map(Step::Queue);
        let bindings = topology.bindings.iter().filter(|_| !verify).map(Step::Binding);

        let mut first_refusal = None;
        let mut open: Option<Channel> = None;
        for step in exchanges.chain(queues).chain(bindings) {
            let passive = verify || step.is_external();
            let declaring = async {
                let channel = match open.take() {
                    Some(channel) => channel,
                    None => connection.create_channel().await?,
                };
                step.run(&channel, passive).await.map(|()| channel)
            };
            match tokio::time::timeout(options.confirm_timeout, declaring).await {
                Ok(Ok(channel)) => open = Some(channel),
                Ok(Err(error)) => {
                    let Some(code) = channel_error(&error) else {
                        return Err(DeclareError::Interrupted(describe(&error)));
                    };
                    let cause = format!("{}{}", describe(&error), advice(code, &step, passive));
                    first_refusal.get_or_insert(DeclareError::Refused { subject: step.subject(), cause });
                }
                Err(_) => return Err(DeclareError::Interrupted(format!("no answer about {}", step.subject()))),
            }
        }
        first_refusal.map_or(Ok(()), Err)
    }
}

fn advice(code: &AMQPSoftError, step: &Step<'_>, passive: bool) -> &'static str {
    match code {
        AMQPSoftError::NOTFOUND if step.is_external() => ". It is `external`, so its owner must create it first",
        AMQPSoftError::NOTFOUND if passive => ". With `topology = \"verify\"` it must be created beforehand",
        AMQPSoftError::PRECONDITIONFAILED => {
            ". It exists with other settings (`received` is the contract's value, `current` the broker's): \
             change the contract to match, mark it `external: true`, or empty and delete it"
        }
        AMQPSoftError::ACCESSREFUSED if !passive => {
            ". For an account without configure rights, set `topology = \"verify\"` under [broker]"
        }
        _ => "",
    }
}

enum Step<'a> {
    Exchange(&'a Exchange),
    Queue(&'a QueueDeclaration),
    Binding(&'a Binding),
}

impl Step<'_> {
    fn is_external(&self) -> bool {
        match self {
            Self::Exchange(exchange) => exchange.external,
            Self::Queue(queue) => queue.external,
            Self::Binding(_) => false,
        }
    }

    fn subject(&self) -> String {
        match self {
            Self::Exchange(exchange) => format!("exchange `{}`", exchange.name),
            Self::Queue(queue) => format!("queue `{}`", queue.name),
            Self::Binding(Binding {
                source,
                destination: Destination::Queue(name) | Destination::Exchange(name),
                ..
            }) => {
                format!("the binding from `{source}` to `{name}`")
            }
        }
    }

    async fn run(&self, channel: &Channel, passive: bool) -> lapin::Result<()> {
        // The contract's checks have refused every name that is too long.
        let short = |name: &str| ShortString::truncated(name);
        match self {
            Self::Exchange(exchange) => {
                let Exchange { durable, auto_delete, internal, .. } = **exchange;
                let options = ExchangeDeclareOptions { passive, durable, auto_delete, internal, nowait: false };
                let kind = match exchange.kind {
                    ExchangeKind::Topic => lapin::ExchangeKind::Topic,
                    ExchangeKind::Direct => lapin::ExchangeKind::Direct,
                    ExchangeKind::Fanout => lapin::ExchangeKind::Fanout,
                    ExchangeKind::Headers => lapin::ExchangeKind::Headers,
                };
                channel
                    .exchange_declare(short(&exchange.name), kind, options, headers::from_json(&exchange.arguments))
                    .await
            }
            Self::Queue(queue) => {
                let QueueDeclaration { durable, exclusive, auto_delete, .. } = **queue;
                let options = QueueDeclareOptions { passive, durable, exclusive, auto_delete, nowait: false };
                channel.queue_declare(short(&queue.name), options, headers::from_json(&queue.arguments)).await.map(drop)
            }
            Self::Binding(binding) => {
                let (source, key) = (short(&binding.source), short(&binding.routing_key));
                let arguments = headers::from_json(&binding.arguments);
                match &binding.destination {
                    Destination::Queue(name) => {
                        channel.queue_bind(short(name), source, key, Default::default(), arguments).await
                    }
                    Destination::Exchange(name) => {
                        channel.exchange_bind(short(name), source, key, Default::default(), arguments).await
                    }
                }
            }
        }
    }
}
