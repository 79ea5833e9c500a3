//! Compares a contract's topology with a live broker. It changes nothing there, and so never declares.

mod compare;
mod migration;

use lapin::Channel;
use leveret_client::{ConnectError, Link, describe};
use leveret_contract::{Binding, Contract, Destination, Topology};

use crate::inspect;
use crate::management::{Management, Unanswered};

/// The broker could not be asked.
#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    /// There is no connection.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// The broker went away, or said no.
    #[error("{}", describe(.0))]
    Broker(lapin::Error),
}

/// How a broker stands to a contract.
#[derive(Debug)]
pub struct Plan {
    /// Exchanges, then queues, then bindings.
    pub items: Vec<Item>,
    /// Why the management API was not heard. Without it, only whether a queue or an exchange exists is known.
    pub unanswered: Option<Unanswered>,
}

/// An exchange, a queue or a binding.
#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    /// `exchange`, `queue` or `binding`.
    pub kind: &'static str,
    /// Its name, or a binding's two ends and key.
    pub name: String,
    /// How it stands.
    pub state: State,
    /// Each setting that is not the contract's.
    pub differences: Vec<String>,
    /// What the operator has to do about it, in order.
    pub steps: Vec<String>,
}

/// How one thing on the broker stands to the contract.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// It is as the contract says.
    Same,
    /// Declaring would create it.
    Create,
    /// It differs, so the broker would refuse to declare it.
    Conflict,
    /// It is `external`, and its owner has not created it.
    Missing,
    /// It differs in a way that the broker lets pass, and that declaring does not change.
    Differs,
    /// The contract no longer has it. Declaring leaves it.
    Extra,
    /// Only the management API can tell.
    Unchecked,
}

impl State {
    /// What users call it.
    pub fn name(self) -> &'static str {
        ["same", "create", "conflict", "missing", "differs", "extra", "unchecked"][self as usize]
    }

    /// Whether declaring would fail over it.
    pub fn blocks(self) -> bool {
        matches!(self, Self::Conflict | Self::Missing)
    }

    fn absent(is_external: bool) -> Self {
        if is_external { Self::Missing } else { Self::Create }
    }
}

impl Item {
    fn new(kind: &'static str, name: &str, state: State) -> Self {
        let step = (state == State::Missing).then(|| "It is `external`, so its owner must create it.".to_owned());
        Self { kind, name: name.into(), state, differences: Vec::new(), steps: step.into_iter().collect() }
    }

    fn binding(Binding { source, destination, routing_key, arguments }: &Binding, state: State) -> Self {
        let (Destination::Queue(to) | Destination::Exchange(to)) = destination;
        let mut name = format!("{source} -> {to}");
        name.extend((!routing_key.is_empty()).then(|| format!(" ({routing_key})")));
        name.extend((!arguments.is_empty()).then(|| format!(" {}", serde_json::Value::from(arguments.clone()))));
        Self::new("binding", &name, state)
    }
}

impl Plan {
    /// Compares by the management API, or as far as AMQP goes if that does not answer.
    pub async fn make(contract: &Contract, link: &Link, management: &Management) -> Result<Self, PlanError> {
        // First, so that a wrong URL or login is reported as it is by every other command.
        link.connection().await?;
        match tokio::try_join!(management.list("exchanges"), management.list("queues"), management.list("bindings")) {
            Ok((exchanges, queues, bindings)) => {
                let live = compare::Live { exchanges, queues, bindings, vhost: management.vhost() };
                Ok(Self { items: live.compare(contract, &lasting(contract)), unanswered: None })
            }
            Err(unanswered) => Ok(Self { items: Self::existence(contract, link).await?, unanswered: Some(unanswered) }),
        }
    }

    /// What AMQP alone can tell: which exchanges and queues exist, and that a binding needs both of its ends.
    pub async fn existence(contract: &Contract, link: &Link) -> Result<Vec<Item>, PlanError> {
        let (connection, topology) = (link.connection().await?, lasting(contract));
        let exchanges = topology.exchanges.iter().map(|it| ("exchange", &it.name, it.external));
        let queues = topology.queues.iter().map(|it| ("queue", &it.name, it.external));
        let (mut items, mut absent, mut open) = (Vec::new(), std::collections::HashSet::new(), None::<Channel>);
        for (kind, name, is_external) in exchanges.chain(queues) {
            let asking = async {
                let channel = match open.take() {
                    Some(channel) => channel,
                    None => connection.create_channel().await?,
                };
                let exists = match kind {
                    "queue" => inspect::queue(&channel, name).await?.is_some(),
                    _ => inspect::has_exchange(&channel, name).await?,
                };
                Ok(exists.then_some(channel))
            };
            open = asking.await.map_err(PlanError::Broker)?;
            let state = match open {
                Some(_) if is_external => State::Same,
                Some(_) => State::Unchecked,
                None => State::absent(is_external),
            };
            absent.extend(open.is_none().then_some((kind, name)));
            items.push(Item::new(kind, name, state));
        }
        items.extend(topology.bindings.iter().map(|binding| {
            let far_end = match &binding.destination {
                Destination::Queue(name) => ("queue", name),
                Destination::Exchange(name) => ("exchange", name),
            };
            let is_absent = absent.contains(&("exchange", &binding.source)) || absent.contains(&far_end);
            Item::binding(binding, if is_absent { State::Create } else { State::Unchecked })
        }));
        Ok(items)
    }
}

/// The topology without exclusive queues, which come and go with the worker that consumes them.
fn lasting(contract: &Contract) -> Topology {
    let mut topology = contract.topology();
    let is_exclusive = |name: &String| contract.queues.get(name).is_some_and(|queue| queue.exclusive);
    topology.queues.retain(|queue| !queue.exclusive);
    topology.bindings.retain(|binding| !matches!(&binding.destination, Destination::Queue(name) if is_exclusive(name)));
    topology
}
