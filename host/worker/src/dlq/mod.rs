//! Dead letters: reading them, sending them back and deleting them.
//!
//! A message is read by holding it unacknowledged. It is acknowledged only to delete it, or once a copy is confirmed,
//! so the broker keeps everything else however the process ends.

mod census;
mod dry_run;
mod letter;
mod reader;
mod replay;
mod roles;
mod safety;

use std::sync::Arc;

use leveret_client::{BrokerOptions, ConnectError, Link, TopologyMode, describe};
use leveret_contract::Contract;
use leveret_contract::diagnostic::suggest;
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
        roles::check(&contract, name)?;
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
