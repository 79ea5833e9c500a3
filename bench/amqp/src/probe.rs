//! Keeps an RPC busy, and times the silences between its replies.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::StreamExt;
use lapin::options::BasicConsumeOptions;
use lapin::{BasicProperties, Channel};
use tokio::io::{AsyncBufReadExt, BufReader, stdin};

const REPLY_TO: &str = "amq.rabbitmq.reply-to";
const REQUEST: &[u8] = br#"{"sku":"latte"}"#;
const RESPONSE: &[u8] = br#"{"priceCents":400}"#;

/// For each line of input, prints the replies since the line before and the longest silence, in microseconds.
pub async fn probe(channel: &Channel, queue: &str, in_flight: usize) -> Result<()> {
    let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
    let mut replies = channel.basic_consume(REPLY_TO.into(), "".into(), options, Default::default()).await?;
    let properties = BasicProperties::default().with_reply_to(REPLY_TO.into()).with_correlation_id("probe".into());
    let ask = || channel.basic_publish("".into(), queue.into(), Default::default(), REQUEST, properties.clone());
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
