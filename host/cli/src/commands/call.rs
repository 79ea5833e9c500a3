//! `leveret call`.

use std::io::{IsTerminal, Write, stdout};
use std::process::ExitCode;
use std::time::Duration;

use futures_util::StreamExt;
use leveret_client::{CallError, CallOptions, Client, PublishOptions};
use leveret_contract::Payload;

use crate::broker::BrokerArgs;
use crate::input::{InputArgs, explain};
use crate::output::{json_line, printable};
use crate::project::{Project, named};
use crate::signals::interruption;

#[derive(clap::Args)]
pub struct Args {
    /// The RPC
    name: String,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    broker: BrokerArgs,
    /// How long to wait for each reply
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// The priority
    #[arg(long, value_name = "N")]
    priority: Option<u8>,
    /// How many calls wait for their replies at once. Responses are printed in the input's order
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    concurrency: u16,
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (config, contract) = project.either()?;
    let rpc = named("the contract has no RPC", &args.name, contract.rpcs.iter().map(|(name, found)| (&**name, found)))?;
    let mut records = args.input.records(&rpc.request.payload)?;
    let defaults = PublishOptions { priority: args.priority, headers: args.input.headers, ..Default::default() };
    let builder = Client::builder(contract.clone()).defaults(defaults).call_timeout(args.timeout).fail_fast();
    let client = builder.connect(args.broker.options(config.as_ref())?).await?;

    // After a failure no new call is made, and those in flight are heard out.
    let stopped = interruption()?.child_token();
    let requests = futures_util::stream::poll_fn(|context| records.poll_recv(context)).take_until(stopped.cancelled());
    let calls = requests.map(async |record| {
        if stopped.is_cancelled() {
            return Ok(None);
        }
        let record = record.inspect_err(|_| stopped.cancel())?;
        let reply = match client.call(&args.name, record.body.clone(), CallOptions::default()).await {
            Err(CallError::Invalid(invalid)) => Err(explain(invalid, &record.body).into()),
            reply => reply,
        };
        if !matches!(reply, Ok(_) | Err(CallError::Rpc(_))) {
            stopped.cancel();
        }
        anyhow::Ok(Some((record.line, reply)))
    });
    let mut replies = std::pin::pin!(calls.buffered(args.concurrency.into()));

    let (mut all_answered, mut last_line) = (true, None);
    while let Some((line, reply)) = replies.next().await.transpose()?.flatten() {
        all_answered &= reply.is_ok();
        last_line = Some(line);
        match reply {
            Ok(response) => print(&response, &rpc.response.payload)?,
            Err(CallError::Rpc(error)) => writeln!(stdout(), "{}", json_line(&serde_json::to_string(&error)?))?,
            Err(error) => eprintln!("error: line {line}: {}", printable(&error.to_string())),
        }
    }
    client.close().await;
    if stopped.is_cancelled() {
        let after = last_line.map(|line| format!(" after the one on line {line}")).unwrap_or_default();
        eprintln!("stopped: no request{after} was sent");
    }
    Ok(super::status(all_answered && !stopped.is_cancelled()))
}

fn print(response: &[u8], payload: &Payload) -> std::io::Result<()> {
    match payload {
        Payload::Json(_) => writeln!(stdout(), "{}", json_line(&String::from_utf8_lossy(response))),
        Payload::Bytes if stdout().is_terminal() => writeln!(stdout(), "{}", response.escape_ascii()),
        Payload::Bytes => stdout().write_all(response).and_then(|()| stdout().flush()),
    }
}
