//! The parts of the benchmarks that speak AMQP.

mod fill;
mod orders;
mod payments;
mod probe;

use std::io::{BufWriter, Write, stdout};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use futures_util::StreamExt;
use lapin::options::{BasicAckOptions, QueueDeclareOptions};
use lapin::{Channel, Connection};
use orders::Flaw;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Args {
    #[arg(long, env = "AMQP_URL")]
    url: String,
    queue: String,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Publish the same varied orders every time, and then two that must be dead-lettered.
    Fill(fill::Backlog),
    /// Publish such orders through the typed client.
    Client { count: usize, size: usize },
    /// Print such orders as JSON Lines.
    Print {
        count: usize,
        size: usize,
        #[arg(long)]
        wrong_totals: bool,
    },
    /// Print how many messages are ready.
    Count,
    /// Remove the messages that are ready, and print how many there were.
    Purge,
    /// Print the count of ready messages every few milliseconds, until none is.
    Watch,
    /// Consume and ack in batches without reading anything: no worker can be faster.
    Floor,
    /// Keep this many calls in flight, and report the pauses between replies.
    Probe { in_flight: usize },
    /// Make this many calls, one at a time, and print the median and the 99th percentile in microseconds.
    Ping { calls: usize },
    /// Answer calls without reading them: no worker can be quicker.
    Echo,
    /// Stand in for a slow web service.
    Payments,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Args { url, queue, action } = Args::parse();
    let connection = Connection::connect(&url, Default::default()).await?;
    let channel = connection.create_channel().await?;
    match action {
        Action::Fill(backlog) => fill::with_lapin(&channel, &queue, &backlog).await?,
        Action::Client { count, size } => fill::with_client(&url, count, size).await?,
        Action::Print { count, size, wrong_totals } => {
            let mut out = BufWriter::new(stdout());
            let flaws = std::iter::repeat_n(wrong_totals.then_some(Flaw::WrongTotal), count);
            orders::orders(size, flaws).try_for_each(|order| writeln!(out, "{order}"))?;
            out.flush()?;
        }
        Action::Count => drop(print_ready(&channel, &queue).await?),
        Action::Watch => {
            while print_ready(&channel, &queue).await? > 0 {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
        Action::Purge => println!("{}", channel.queue_purge(queue.into(), Default::default()).await?),
        Action::Ping { calls } => probe::ping(&channel, &queue, calls).await?,
        Action::Echo => probe::echo(&channel, &queue).await?,
        Action::Payments => payments::serve().await?,
        Action::Floor => floor(&channel, &queue).await?,
        Action::Probe { in_flight } => probe::probe(&channel, &queue, in_flight).await?,
    }
    Ok(connection.close(200, "done".into()).await?)
}

async fn print_ready(channel: &Channel, queue: &str) -> Result<u32> {
    let options = QueueDeclareOptions { passive: true, ..Default::default() };
    let ready = channel.queue_declare(queue.into(), options, Default::default()).await?.message_count();
    println!("{ready}");
    Ok(ready)
}

async fn floor(channel: &Channel, queue: &str) -> Result<()> {
    const PREFETCH: u16 = 2000;
    const BATCH: u64 = 500;
    channel.basic_qos(PREFETCH, Default::default()).await?;
    let mut consumer = channel.basic_consume(queue.into(), "".into(), Default::default(), Default::default()).await?;
    let mut flush = tokio::time::interval(Duration::from_millis(50));
    let (mut received, mut acked) = (0, 0);
    loop {
        let due = tokio::select! {
            biased;
            delivery = consumer.next() => {
                received = delivery.context("the consumer was cancelled")??.delivery_tag;
                received - acked >= BATCH
            }
            _ = flush.tick() => received > acked,
        };
        if due {
            channel.basic_ack(received, BasicAckOptions { multiple: true }).await?;
            acked = received;
        }
    }
}
