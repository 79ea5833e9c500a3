//! `leveret invoke`.

use std::io::{Write, stdout};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::anyhow;
use clap::builder::PossibleValuesParser;
use lapin::BasicProperties;
use lapin::types::{FieldTable, ShortString};
use leveret_client::compression::Compression;
use leveret_client::{Client, Reply, headers};
use leveret_contract::{Contract, Destination, Handler, Payload};
use leveret_worker::{Effects, Loader, Message, Outcome, Publication};
use serde_json::{Value, json};

use crate::input::InputArgs;
use crate::output::json_line;
use crate::project::{Project, named};

#[derive(clap::Args)]
pub struct Args {
    /// The consumer or RPC
    name: String,
    #[command(flatten)]
    input: InputArgs,
    /// The routing key that the handler sees [default: one that reaches its queue]
    #[arg(long, value_name = "KEY")]
    routing_key: Option<String>,
    /// The message id that the handler sees [default: invoke-LINE, or with --commit a new one]
    #[arg(long, value_name = "ID")]
    message_id: Option<String>,
    /// The attempt that the handler sees
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    attempt: u32,
    /// A broker for the handler's own RPC calls. Neither the config's nor AMQP_URL is used, and nothing is published
    // Not parsed by clap, whose errors would quote the password.
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// Keep what the handler writes to databases, which is otherwise rolled back
    #[arg(long)]
    commit: bool,
    /// Succeed only if every message has this outcome
    #[arg(long, value_name = "OUTCOME", default_value = "ok", value_parser = PossibleValuesParser::new(Outcome::NAMES))]
    expect: String,
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (config, contract) = project.both()?;
    let loader =
        Loader::new(&config, &contract)?.with_effects(if args.commit { Effects::All } else { Effects::Uncommitted });
    let handler = named(
        "the contract has no consumer or RPC",
        &args.name,
        contract.handlers().map(|handler| (handler.name(), handler)),
    )?;
    let mut records = args.input.records(&handler.message().payload)?;
    let mut client = None;
    if let Some(url) = &args.url {
        let url = url.parse().map_err(|cause| anyhow!("--url is {cause}"))?;
        client = Some(Arc::new(Client::connect(contract.clone(), config.broker.options(&[url])?).await?));
    }
    let endpoint = loader.endpoint(&args.name, client.as_ref()).await?;

    let (exchange, routing_key) = usual_route(&contract, handler);
    let routing_key = args.routing_key.as_deref().unwrap_or(routing_key);
    let mut table = FieldTable::default();
    for (name, value) in &args.input.headers {
        table.insert(ShortString::truncated(name), value.clone());
    }
    let mut properties = BasicProperties::default().with_headers(table);
    if let Handler::Rpc(_) = handler {
        properties = properties.with_reply_to("invoke".into()).with_correlation_id("invoke".into());
    }

    // With the same ids each time, `deduplicate` would take a second run's messages for repeats.
    let run = if args.commit { format!("{}-", UNIX_EPOCH.elapsed()?.as_nanos()) } else { String::new() };
    let mut as_expected = true;
    while let Some(record) = records.recv().await.transpose()? {
        let id = args.message_id.clone().unwrap_or_else(|| format!("invoke-{run}{}", record.line));
        let properties = properties.clone().with_message_id(ShortString::truncated(id));
        let message = Message::made_up(exchange, routing_key, properties, record.body, args.attempt);
        let outcome = endpoint.handle(&Arc::new(message)).await;
        as_expected &= outcome.name() == args.expect;
        writeln!(stdout(), "{}", json_line(&describe(&outcome, handler, &contract)?.to_string()))?;
    }
    if let Some(client) = client {
        client.close().await;
    }
    Ok(super::status(as_expected))
}

/// How the handler's messages usually arrive: from a publisher of its message, or straight to its queue.
fn usual_route<'a>(contract: &'a Contract, handler: Handler<'a>) -> (&'a str, &'a str) {
    let (queue, dispatch) = (Destination::Queue(handler.queue().into()), contract.dispatch(handler.queue()));
    let feeds_queue = |exchange: &str| {
        contract.bindings.iter().any(|binding| binding.source == exchange && binding.destination == queue)
    };
    let publisher = contract.publishers.values().find(|publisher| {
        publisher.message.name == handler.message().name
            && feeds_queue(&publisher.exchange)
            && dispatch.select(&publisher.routing_key) == Some(handler.name())
    });
    publisher.map_or(("", handler.queue()), |publisher| (&publisher.exchange, &publisher.routing_key))
}

fn describe(outcome: &Outcome, handler: Handler<'_>, contract: &Contract) -> anyhow::Result<Value> {
    let mut line = json!({ "outcome": outcome.name() });
    match outcome {
        Outcome::Failed(failure) => line["error"] = failure.reason.as_str().into(),
        Outcome::Handled { published, reply } => {
            match (reply, handler) {
                (Some(Reply::Response { body, .. }), Handler::Rpc(rpc)) => {
                    line["response"] = shown(&rpc.response.payload, body)?
                }
                (Some(Reply::Error(error)), _) => line["error"] = serde_json::to_value(error)?,
                _ => {}
            }
            if !published.is_empty() {
                line["published"] =
                    published.iter().map(|each| describe_publication(each, contract)).collect::<Result<_, _>>()?;
            }
        }
    }
    Ok(line)
}

fn describe_publication(
    Publication { publisher, message }: &Publication,
    contract: &Contract,
) -> anyhow::Result<Value> {
    let compression =
        message.properties.content_encoding().as_ref().and_then(|encoding| Compression::named(encoding.as_str()));
    let plain = compression.map(|compression| compression.decompress(&message.body, u32::MAX as usize)).transpose()?;
    let payload = shown(&contract.publishers[publisher].message.payload, plain.as_deref().unwrap_or(&message.body))?;
    let mut entry = json!({ "publisher": publisher, "payload": payload });
    if let Some(table) = message.properties.headers() {
        entry["headers"] = table.into_iter().map(|(name, value)| (name.as_str(), headers::to_json(value))).collect();
    }
    Ok(entry)
}

/// Bytes are shown as text if they are UTF-8, and otherwise as numbers.
fn shown(payload: &Payload, body: &[u8]) -> serde_json::Result<Value> {
    match payload {
        Payload::Json(_) => serde_json::from_slice(body),
        Payload::Bytes => Ok(str::from_utf8(body).map_or_else(|_| body.into(), Value::from)),
    }
}
