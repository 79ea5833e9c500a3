//! Dead letters: reading them, sending them back and deleting them.
//!
//! A message is read by holding it unacknowledged. It is acknowledged only to delete it, or once a copy is confirmed,
//! so the broker keeps everything else however the process ends.

mod census;
mod dry_run;
mod letter;
mod reader;
mod replay;
mod safety;

use std::collections::HashSet;
use std::sync::Arc;

use leveret_client::{BrokerOptions, ConnectError, Link, TopologyMode, describe};
use leveret_contract::diagnostic::suggest;
use leveret_contract::{Contract, Destination, Queue};
use tokio_util::sync::CancellationToken;

pub use self::census::{Census, Group};
pub use self::dry_run::Prediction;
pub use self::letter::{Filter, Letter};
use self::reader::Reader;
pub use self::replay::{Left, Replayed};
use crate::management::Management;
use crate::{DeployError, inspect};

/// Why a command on a dead-letter queue did not start, or did not finish. No message is lost either way.
#[derive(Debug, thiserror::Error)]
pub enum DlqError {
    /// There is no connection.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// It is not the right queue, or reading it could lose messages.
    #[error("{0}")]
    Refused(String),
    /// The broker went away, or said no.
    #[error("{0}; whatever was not replayed or deleted is still on the queue")]
    Broker(String),
    /// A dry run's component cannot be loaded.
    #[error(transparent)]
    Deploy(#[from] Box<DeployError>),
    /// A message cannot be shown.
    #[error(transparent)]
    Output(#[from] std::io::Error),
    /// It was asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl From<lapin::Error> for DlqError {
    fn from(error: lapin::Error) -> Self {
        Self::Broker(describe(&error))
    }
}

/// Which messages a command works on, and how it is watched and stopped.
pub struct Scan<'a> {
    /// Others are left as they are.
    pub filter: &'a Filter,
    /// The most messages to take, of those that the filter lets through.
    pub limit: Option<usize>,
    /// Stops it once what is in flight is settled.
    pub stop: &'a CancellationToken,
    /// Is told how many messages have been dealt with or passed over.
    pub progress: &'a dyn Fn(u64),
}

/// A dead-letter queue, and the messages that were on it when it was opened. Later ones are not touched.
pub struct DeadLetters {
    contract: Arc<Contract>,
    name: String,
    link: Arc<Link>,
    messages: u32,
    consumers: u32,
}

impl DeadLetters {
    /// Connects, and counts the queue's messages. It reads none of them.
    pub async fn open(contract: Arc<Contract>, name: &str, broker: BrokerOptions) -> Result<Self, DlqError> {
        check_role(&contract, name)?;
        let link = Arc::new(Link::new(BrokerOptions { topology: TopologyMode::Declare, ..broker }, "leveret dlq"));
        let channel = link.connection().await?.create_channel().await?;
        let Some(queue) = inspect::queue(&channel, name).await? else {
            let help = match suggest(name, contract.queues.keys().map(String::as_str)) {
                _ if contract.queues.contains_key(name) => "; `leveret topology apply` declares it".into(),
                Some(close) => format!("; did you mean `{close}`?"),
                None => String::new(),
            };
            return Err(DlqError::Refused(format!("the broker has no queue `{name}`{help}")));
        };
        Ok(Self {
            contract,
            name: name.into(),
            link,
            messages: queue.message_count(),
            consumers: queue.consumer_count(),
        })
    }

    /// How many messages were ready.
    pub fn messages(&self) -> u32 {
        self.messages
    }

    /// How many others were consuming. What they hold cannot be seen.
    pub fn consumers(&self) -> u32 {
        self.consumers
    }

    /// Refuses if reading could cost a message. Every method below reads. It may give a remark for the operator.
    pub async fn check_reading(&self, management: &Management, ignore_limit: bool) -> Result<Option<String>, DlqError> {
        safety::check(self, management, ignore_limit).await
    }

    /// Hands each chosen message to `visit`, and leaves it on the queue.
    pub async fn read(
        &self,
        scan: &Scan<'_>,
        mut visit: impl FnMut(&Letter) -> std::io::Result<()>,
    ) -> Result<(), DlqError> {
        let reader = Reader::open(self, scan).await?;
        reader.each_batch(async |letters, _| Ok(letters.iter().try_for_each(&mut visit)?)).await
    }

    /// Deletes the chosen messages, and adds their number to `deleted` as it goes.
    pub async fn purge(&self, scan: &Scan<'_>, deleted: &mut usize) -> Result<(), DlqError> {
        let reader = Reader::open(self, scan).await?;
        let deleting = reader.each_batch(async |letters, held| {
            futures_util::future::try_join_all(letters.iter().map(|letter| held.remove(letter))).await?;
            *deleted += letters.len();
            Ok(())
        });
        deleting.await
    }

    /// Closes the connection.
    pub async fn close(self) {
        self.link.close().await;
    }
}

/// Keeps a slip of the hand from purging or replaying a queue of live messages.
fn check_role(contract: &Contract, name: &str) -> Result<(), DlqError> {
    if name.is_empty() || !lapin::types::is_sendable_short_string(name) {
        return Err(DlqError::Refused("a queue's name is 1 to 255 bytes".into()));
    }
    let is_dead_letter_queue = contract.queues.values().any(|queue| destinations(contract, queue).contains(&name));
    let problem = match contract.queues.get(name) {
        Some(queue) if !is_dead_letter_queue && is_handled(contract, name) => {
            let onward = match &destinations(contract, queue)[..] {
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

fn is_handled(contract: &Contract, queue: &str) -> bool {
    contract.handlers().any(|handler| handler.queue() == queue)
}

/// The queues that bindings lead to from a queue's dead-letter exchange, under any key.
fn destinations<'a>(contract: &'a Contract, queue: &'a Queue) -> Vec<&'a str> {
    let Some(dead_letter) = &queue.dead_letter else { return Vec::new() };
    if dead_letter.exchange.is_empty() {
        return dead_letter.routing_key.as_deref().into_iter().collect();
    }
    let (mut pending, mut seen, mut queues) = (vec![dead_letter.exchange.as_str()], HashSet::new(), Vec::new());
    while let Some(exchange) = pending.pop() {
        if !seen.insert(exchange) {
            continue;
        }
        pending.extend(contract.exchanges.get(exchange).and_then(|exchange| exchange.alternate()));
        for binding in contract.bindings.iter().filter(|binding| binding.source == exchange) {
            match &binding.destination {
                Destination::Exchange(next) => pending.push(next),
                Destination::Queue(name) => queues.push(name.as_str()),
            }
        }
    }
    queues.sort_unstable();
    queues.dedup();
    queues
}

/// The contract's queues that only keep dead letters. A message that expired from one did not fail there.
fn holding_queues(contract: &Contract) -> HashSet<&str> {
    let all = contract.queues.values().flat_map(|queue| destinations(contract, queue));
    all.filter(|queue| !is_handled(contract, queue)).collect()
}
