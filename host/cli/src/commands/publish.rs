//! `leveret publish`.

use std::io::{Write, stdout};
use std::process::ExitCode;
use std::time::Duration;

use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use indicatif::{ProgressBar, ProgressStyle};
use leveret_client::compression::Compression;
use leveret_client::{Client, PublishOptions};

use crate::input::InputArgs;
use crate::project::{BrokerArgs, Project, named};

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
    let client = Client::connect(contract.clone(), args.broker.options(config.as_ref())?).await?;
    let options = PublishOptions {
        message_id: args.message_id,
        correlation_id: args.correlation_id,
        priority: args.priority,
        expiration: args.expiration,
        compression: args.compress,
        headers: args.input.headers,
        ..PublishOptions::default()
    };

    let progress = ProgressBar::new_spinner()
        .with_style(ProgressStyle::with_template("{spinner} {human_pos} published, {per_sec:0}")?);
    let (mut confirms, mut bytes_in_flight) = (FuturesOrdered::new(), 0);
    let (mut published, mut last_line, mut reading, mut problems) = (0, 0, true, Vec::new());
    // It stops reading at the first problem, and still hears out what is in flight, so that it can say what was sent.
    while (reading && problems.is_empty()) || !confirms.is_empty() {
        let has_room = reading && problems.is_empty() && confirms.len() < WINDOW && bytes_in_flight < WINDOW_BYTES;
        tokio::select! {
            biased;
            record = records.recv(), if has_room => match record {
                None => reading = false,
                Some(Err(error)) => problems.push(format!("{error:#}")),
                Some(Ok(record)) => {
                    let (line, size) = (record.line, record.body.len());
                    match client.start_publish(&args.name, record.body, options.clone()) {
                        Err(invalid) => problems.push(format!("line {line}: {invalid}")),
                        Ok(confirm) => {
                            bytes_in_flight += size;
                            confirms.push_back(confirm.map(move |verdict| (line, size, verdict)));
                        }
                    }
                }
            },
            Some((line, size, verdict)) = confirms.next() => {
                bytes_in_flight -= size;
                match verdict {
                    Ok(()) => {
                        (published, last_line) = (published + 1, line);
                        progress.inc(1);
                    }
                    Err(error) => problems.push(format!("line {line}: {error}")),
                }
            }
        }
    }
    progress.finish_and_clear();
    client.close().await;

    problems.iter().for_each(|problem| eprintln!("error: {problem}"));
    let extent = if problems.is_empty() || published == 0 {
        String::new()
    } else {
        format!(": those up to line {last_line} that no error names")
    };
    writeln!(stdout(), "published {}{extent}", super::counted(published, "message"))?;
    Ok(super::status(problems.is_empty()))
}
