//! `leveret dlq`.

mod list;
mod purge;
mod replay;
mod show;
mod table;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use clap::builder::PossibleValuesParser;
use leveret_contract::Contract;
use leveret_worker::config::Config;
use leveret_worker::dlq::{DeadLetters, Filter, Letter, Scan};
use leveret_worker::management::Management;
use tokio_util::sync::CancellationToken;

use crate::broker::ManagedBrokerArgs;
use crate::output::progress;
use crate::project::Project;
use crate::signals::interruption;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Count dead letters by queue, failure kind and reason
    List(list::Args),
    /// Print dead letters
    Show(show::Args),
    /// Send dead letters back to the queues that failed them
    Replay(replay::Args),
    /// Delete dead letters, after asking
    Purge(purge::Args),
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::List(args) => list::run(args, project).await,
        Action::Show(args) => show::run(args, project).await,
        Action::Replay(args) => replay::run(args, project).await,
        Action::Purge(args) => purge::run(args, project).await,
    }
}

/// What all four take.
#[derive(clap::Args)]
struct Source {
    /// The dead-letter queue
    queue: String,
    #[command(flatten)]
    broker: ManagedBrokerArgs,
    /// Read a quorum queue even if its delivery limit may be low. The broker deletes a message that passes it
    #[arg(long)]
    ignore_delivery_limit: bool,
    /// Only messages that failed on this queue
    #[arg(long, value_name = "QUEUE", help_heading = "Filters")]
    from: Option<String>,
    /// Only this kind of failure. Repeat it for several
    #[arg(long, value_name = "KIND", help_heading = "Filters", value_parser = PossibleValuesParser::new(Letter::KINDS))]
    kind: Vec<String>,
    /// Only messages whose reason contains this text
    #[arg(long, value_name = "TEXT", help_heading = "Filters")]
    reason: Option<String>,
    /// Only messages first published with this key
    #[arg(long, value_name = "KEY", help_heading = "Filters")]
    routing_key: Option<String>,
    /// Only the message with this id. Repeat it for several
    #[arg(long, value_name = "ID", help_heading = "Filters")]
    message_id: Vec<String>,
    /// Only messages that first failed longer ago than this, such as 7d
    #[arg(long, value_name = "TIME", help_heading = "Filters", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// Only messages that first failed within this time, such as 2h
    #[arg(long, value_name = "TIME", help_heading = "Filters", value_parser = humantime::parse_duration)]
    newer_than: Option<Duration>,
}

/// An open dead-letter queue, and what the user chose of it.
struct Session {
    queue: DeadLetters,
    filter: Filter,
    management: Management,
    ignore_delivery_limit: bool,
    stop: CancellationToken,
}

impl Source {
    async fn open(&self, config: Option<&Config>, contract: Arc<Contract>) -> anyhow::Result<Session> {
        let (broker, management) = self.broker.options(config)?;
        let queue = DeadLetters::open(contract, &self.queue, broker).await?;
        if queue.consumers() > 0 {
            eprintln!("warning: `{}` has other consumers, and the messages that they hold are left out", self.queue);
        }
        let ago = |time: Duration| SystemTime::now().checked_sub(time).unwrap_or(UNIX_EPOCH);
        let filter = Filter {
            queue: self.from.clone(),
            kinds: self.kind.clone(),
            reason: self.reason.clone(),
            routing_key: self.routing_key.clone(),
            ids: self.message_id.clone(),
            before: self.older_than.map(ago),
            after: self.newer_than.map(ago),
        };
        Ok(Session {
            queue,
            filter,
            management,
            ignore_delivery_limit: self.ignore_delivery_limit,
            stop: interruption()?,
        })
    }
}

impl Session {
    fn is_filtered(&self) -> bool {
        self.filter != Filter::default()
    }

    async fn check_reading(&self) -> anyhow::Result<()> {
        if self.queue.messages() > 0
            && let Some(remark) = self.queue.check_reading(&self.management, self.ignore_delivery_limit).await?
        {
            eprintln!("note: {remark}");
        }
        Ok(())
    }

    /// Goes through the queue with a progress bar.
    async fn scan<T>(&self, limit: Option<usize>, work: impl AsyncFnOnce(&Scan<'_>) -> T) -> T {
        let (total, stop) = (self.queue.messages().into(), &self.stop);
        let bar = progress(Some(total));
        let advance = |done| {
            bar.set_message(format!("{done} of {total}"));
            bar.set_position(done);
        };
        let result = work(&Scan { filter: &self.filter, limit, stop, progress: &advance }).await;
        bar.finish_and_clear();
        result
    }
}
