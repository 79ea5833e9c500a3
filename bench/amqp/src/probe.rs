//! Times an RPC from outside.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::StreamExt;
use lapin::options::BasicConsumeOptions;
use lapin::{BasicProperties, Channel, Consumer};
use tokio::io::{AsyncBufReadExt, BufReader, stdin};

const REPLY_TO: &str = "amq.rabbitmq.reply-to";
const REQUEST: &[u8] = br#"{"sku":"latte"}"#;
const RESPONSE: &[u8] = br#"{"priceCents":400}"#;

/// For each line of input, prints the replies since the line before and the longest silence, in microseconds.
pub async fn probe(channel: &Channel, queue: &str, in_flight: usize) -> Result<()> {
    let mut replies = listen(channel).await?;
    let ask = || ask(channel, queue);
    for _ in 0..in_flight {
        ask().await?;
    }

    let mut lines = BufReader::new(stdin()).lines();
    let (mut count, mut longest, mut last) = (0_u64, Duration::ZERO, Instant::now());
    loop {
        tokio::select! {
            reply = replies.next() => {
                let now = Instant::now();
                ensure!(reply.context("the consumer was cancelled")??.data == RESPONSE, "a reply is wrong");
                (count, longest, last) = (count + 1, longest.max(now - last), now);
                ask().await?;
            }
            line = lines.next_line() => {
                let Some(_) = line? else { return Ok(()) };
                println!("{count} {}", longest.max(last.elapsed()).as_micros());
                (count, longest) = (0, Duration::ZERO);
            }
        }
    }
}

pub async fn ping(channel: &Channel, queue: &str, calls: usize) -> Result<()> {
    let mut replies = listen(channel).await?;
    let mut times = Vec::new();
    // As many again come first, so that a just-in-time compiler has done its work.
    for _ in 0..2 * calls {
        let asked = Instant::now();
        ask(channel, queue).await?;
        ensure!(replies.next().await.context("the consumer was cancelled")??.data == RESPONSE, "a reply is wrong");
        times.push(asked.elapsed().as_micros());
    }
    let times = &mut times[calls..];
    times.sort_unstable();
    println!("{} {}", times[calls / 2], times[calls * 99 / 100]);
    Ok(())
}

pub async fn echo(channel: &Channel, queue: &str) -> Result<()> {
    channel.basic_qos(250, Default::default()).await?;
    let mut requests = channel.basic_consume(queue.into(), "".into(), Default::default(), Default::default()).await?;
    println!("consuming");
    while let Some(request) = requests.next().await.transpose()? {
        let caller = request.properties.reply_to().clone().context("a request has no reply-to")?;
        channel.basic_publish("".into(), caller, Default::default(), RESPONSE, Default::default()).await?;
        request.ack(Default::default()).await?;
    }
    Ok(())
}

async fn listen(channel: &Channel) -> lapin::Result<Consumer> {
    let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
    channel.basic_consume(REPLY_TO.into(), "".into(), options, Default::default()).await
}

async fn ask(channel: &Channel, queue: &str) -> lapin::Result<()> {
    let properties = BasicProperties::default().with_reply_to(REPLY_TO.into()).with_correlation_id("probe".into());
    channel.basic_publish("".into(), queue.into(), Default::default(), REQUEST, properties).await.map(drop)
}
