//! Publishes a backlog, with confirms.

use std::iter::repeat_n;

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use lapin::options::BasicPublishOptions;
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Confirmation};
use leveret_client::Compression;

use crate::orders::{Flaw, orders};

#[allow(dead_code, reason = "the benchmark uses one publisher of the contract")]
mod contract {
    include!(concat!(env!("OUT_DIR"), "/contract.rs"));
}

#[derive(clap::Args)]
pub struct Backlog {
    count: usize,
    size: usize,
    #[arg(long)]
    gzip: bool,
    #[arg(long, default_value = "")]
    exchange: String,
    /// For the header `x-tenant`.
    #[arg(long)]
    tenant: Option<String>,
}

pub async fn with_lapin(channel: &Channel, queue: &str, backlog: &Backlog) -> Result<()> {
    let Backlog { count, size, gzip, ref exchange, ref tenant } = *backlog;
    channel.confirm_select(Default::default()).await?;
    let options = BasicPublishOptions { mandatory: true, ..Default::default() };
    let mut properties = BasicProperties::default().with_delivery_mode(2).with_content_type("application/json".into());
    if gzip {
        properties = properties.with_content_encoding("gzip".into());
    }
    if let Some(tenant) = tenant {
        let mut headers = FieldTable::default();
        headers.insert("x-tenant".into(), AMQPValue::LongString(tenant.as_str().into()));
        properties = properties.with_headers(headers);
    }
    let publish = async |order: String| {
        let body = if gzip { Compression::Gzip.compress(order.as_bytes())? } else { order.into_bytes() };
        let confirm =
            channel.basic_publish(exchange.as_str().into(), queue.into(), options, &body, properties.clone()).await?;
        ensure!(matches!(confirm.await?, Confirmation::Ack(None)), "the broker did not take an order");
        Ok(())
    };
    let flaws = repeat_n(None, count).chain([Some(Flaw::BreaksSchema), Some(Flaw::WrongTotal)]);
    stream::iter(orders(size, flaws)).map(publish).buffered(unconfirmed(size)).try_collect().await
}

pub async fn with_client(url: &str, count: usize, size: usize) -> Result<()> {
    let client = contract::Client::connect(url.parse().map_err(anyhow::Error::msg)?).await?;
    let publish = async |order: String| anyhow::Ok(client.publish_order_placed(&serde_json::from_str(&order)?).await?);
    let confirms = stream::iter(orders(size, repeat_n(None, count))).map(publish).buffered(unconfirmed(size));
    confirms.try_collect::<()>().await?;
    client.close().await;
    Ok(())
}

/// How many messages of this size wait for their confirms at once.
fn unconfirmed(size: usize) -> usize {
    ((16 << 20) / size).clamp(1, 1000)
}
