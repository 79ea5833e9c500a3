//! The parts of the benchmarks that speak AMQP.

mod orders;
mod payments;
mod probe;

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};
use futures_util::StreamExt;
use lapin::options::{BasicAckOptions, BasicPublishOptions, QueueDeclareOptions};
use lapin::{BasicProperties, Channel, Confirmation, Connection, PublisherConfirm};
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
    Fill { count: usize, size: usize },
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
        Action::Fill { count, size } => fill(&channel, &queue, count, size).await?,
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

async fn fill(channel: &Channel, queue: &str, count: usize, size: usize) -> Result<()> {
    const UNCONFIRMED: usize = 1000;
    const UNCONFIRMED_BYTES: usize = 16 << 20;
    async fn confirmed(confirm: PublisherConfirm) -> Result<()> {
        ensure!(matches!(confirm.await?, Confirmation::Ack(None)), "the broker did not take an order");
        Ok(())
    }

    channel.confirm_select(Default::default()).await?;
    let options = BasicPublishOptions { mandatory: true, ..Default::default() };
    let properties = BasicProperties::default().with_delivery_mode(2).with_content_type("application/json".into());
    let (mut rng, mut confirms) = (fastrand::Rng::with_seed(7), VecDeque::new());
    for flaw in std::iter::repeat_n(None, count).chain([Some(Flaw::BreaksSchema), Some(Flaw::WrongTotal)]) {
        let order = orders::order(&mut rng, size, flaw);
        confirms.push_back(
            channel.basic_publish("".into(), queue.into(), options, order.as_bytes(), properties.clone()).await?,
        );
        if confirms.len() > UNCONFIRMED.min(UNCONFIRMED_BYTES / size)
            && let Some(oldest) = confirms.pop_front()
        {
            confirmed(oldest).await?;
        }
    }
    for confirm in confirms {
        confirmed(confirm).await?;
    }
    Ok(())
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
