//! `leveret publish`.

mod account;

use std::io::{Write, stdout};
use std::process::ExitCode;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::{Either, ready};
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt, poll};
use indicatif::HumanCount;
use leveret_client::{Client, Compression, PublishError, PublishOptions};

use self::account::Account;
use crate::broker::BrokerArgs;
use crate::input::{InputArgs, Record, explain};
use crate::output::progress;
use crate::project::{Project, named};
use crate::signals::interruption;

/// Messages, and bytes, that wait for their confirms at once.
const WINDOW: usize = 1024;
const WINDOW_BYTES: usize = 32 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The publisher
    name: String,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    broker: BrokerArgs,
    /// The id of every message [default: a new UUID for each]
    #[arg(long, value_name = "ID")]
    message_id: Option<String>,
    /// The correlation id
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,
    /// The AMQP `type` property
    #[arg(long = "type", value_name = "NAME")]
    message_type: Option<String>,
    /// The content type [default: application/json, or application/octet-stream for bytes]
    #[arg(long, value_name = "TYPE")]
    content_type: Option<String>,
    /// The sending application's name
    #[arg(long, value_name = "ID")]
    app_id: Option<String>,
    /// The priority
    #[arg(long, value_name = "N")]
    priority: Option<u8>,
    /// How long a message may wait in a queue, such as 5m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    expiration: Option<Duration>,
    /// Compress each body
    #[arg(long, value_name = "gzip|deflate", value_parser = |name: &str| Compression::named(name).ok_or("expected gzip or deflate"))]
    compress: Option<Compression>,
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (config, contract) = project.either()?;
    let publisher = named(
        "the contract has no publisher",
        &args.name,
        contract.publishers.iter().map(|(name, found)| (&**name, found)),
    )?;
    let mut records = args.input.records(&publisher.message.payload)?;
    let size = args.input.size();
    let defaults = PublishOptions {
        message_id: args.message_id,
        correlation_id: args.correlation_id,
        message_type: args.message_type,
        content_type: args.content_type,
        app_id: args.app_id,
        priority: args.priority,
        expiration: args.expiration,
        compression: args.compress,
        headers: args.input.headers,
        ..PublishOptions::default()
    };
    let broker = args.broker.options(config.as_ref())?;
    let client = Client::builder(contract.clone()).defaults(defaults).fail_fast().connect(broker).await?;

    let (interrupted, progress) = (interruption()?, progress(size));
    let (mut confirms, mut bytes_in_flight, mut account) = (FuturesOrdered::new(), 0, Account::default());
    let (mut reading, mut is_whole, mut problem) = (true, false, None);
    // It stops reading at the first problem, and still hears out what is in flight, so that it can say what was sent.
    while reading || !confirms.is_empty() {
        let has_room = reading && confirms.len() < WINDOW && bytes_in_flight < WINDOW_BYTES;
        tokio::select! {
            biased;
            () = interrupted.cancelled(), if reading => (reading, problem) = (false, Some("interrupted".to_owned())),
            Some((line, size, end, verdict)) = confirms.next() => {
                bytes_in_flight -= size;
                account.record(line, verdict);
                reading &= !account.has_failures();
                if !progress.is_hidden() && (confirms.is_empty() || account.published() % 64 == 0) {
                    let count = account.published() as u64;
                    let rate = HumanCount((count as f64 / progress.elapsed().as_secs_f64()) as u64);
                    progress.set_position(end);
                    progress.set_message(format!("{} published, {rate}/s", HumanCount(count)));
                }
            }
            record = records.recv(), if has_room => match record {
                None => (reading, is_whole) = (false, true),
                Some(Err(error)) => (reading, problem) = (false, Some(format!("{error:#}"))),
                Some(Ok(Record { line, body, end })) => {
                    let size = body.len();
                    bytes_in_flight += size;
                    let mut publishing = Box::pin(client.publish(&args.name, body.clone(), PublishOptions::default()));
                    // The first poll checks the message, so no line after a bad one is sent.
                    let verdict = match poll!(&mut publishing) {
                        Poll::Pending => Either::Left(publishing),
                        Poll::Ready(verdict) => {
                            reading = verdict.is_ok();
                            Either::Right(ready(verdict.map_err(|error| match error {
                                PublishError::Invalid(invalid) => explain(invalid, &body).into(),
                                error => error,
                            })))
                        }
                    };
                    confirms.push_back(verdict.map(move |verdict| (line, size, end, verdict)));
                }
            },
        }
    }
    progress.finish_and_clear();
    client.close().await;

    account.failures().chain(problem).for_each(|problem| eprintln!("error: {problem}"));
    writeln!(stdout(), "{}", account.summary(is_whole))?;
    Ok(super::status(is_whole && !account.has_failures()))
}
