//! `leveret call`.

use std::io::{Write, stdout};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use leveret_client::{CallError, CallOptions, Client};
use leveret_contract::Payload;

use crate::input::InputArgs;
use crate::project::{BrokerArgs, Project, named};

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
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (config, contract) = project.either()?;
    let rpc = named("the contract has no RPC", &args.name, contract.rpcs.iter().map(|(name, found)| (&**name, found)))?;
    let mut records = args.input.records(&rpc.request.payload)?;
    let client = Client::connect(contract.clone(), args.broker.options(config.as_ref())?).await?;
    let options = CallOptions { timeout: args.timeout, priority: args.priority, headers: args.input.headers };

    let calling = async {
        let mut all_answered = true;
        while let Some(record) = records.recv().await.transpose()? {
            match (client.call(&args.name, record.body, options.clone()).await, &rpc.response.payload) {
                (Ok(response), Payload::Bytes) => stdout().write_all(&response)?,
                (Ok(response), Payload::Json(_)) => {
                    writeln!(stdout(), "{}", String::from_utf8_lossy(&response).replace(['\r', '\n'], ""))?
                }
                (Err(CallError::Rpc(error)), _) => {
                    all_answered = false;
                    writeln!(stdout(), "{}", serde_json::to_value(error)?)?;
                }
                (Err(error), _) => return Err(error).with_context(|| format!("line {}", record.line)),
            }
        }
        Ok(super::status(all_answered))
    };
    let result = calling.await;
    client.close().await;
    result
}
