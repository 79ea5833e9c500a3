//! `leveret topology apply`.

use std::collections::HashSet;
use std::io::{Write, stdout};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::bail;
use leveret_client::{BrokerOptions, DeclareError, Declarer, Link, TopologyMode};
use leveret_worker::plan::{Plan, State};

use crate::broker::BrokerArgs;
use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    broker: BrokerArgs,
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (config, contract) = project.either()?;
    // This is how the topology gets there for workers that only verify it.
    let broker = BrokerOptions { topology: TopologyMode::Declare, ..args.broker.options(config.as_ref())? };
    let link = Arc::new(Link::new(broker, "leveret topology apply"));
    let before = Plan::existence(&contract, &link).await?;
    let declared = Declarer::new(link.clone(), contract.topology(), &HashSet::new()).declare().await;
    let after = Plan::existence(&contract, &link).await?;
    link.close().await;

    for (was, is) in before.iter().zip(&after).filter(|(_, is)| is.kind != "binding" || declared.is_ok()) {
        if was.state == State::Create && is.state != State::Create {
            writeln!(stdout(), "created {} {}", is.kind, is.name)?;
        }
    }
    if let Err(error @ DeclareError::Refused { .. }) = &declared {
        bail!("{error}\n`leveret topology plan` lists every difference, with the steps to migrate");
    }
    declared?;
    let counts = ["exchange", "queue", "binding"];
    let [exchanges, queues, bindings] =
        counts.map(|kind| crate::commands::counted(after.iter().filter(|it| it.kind == kind).count(), kind));
    writeln!(stdout(), "{exchanges}, {queues} and {bindings} are in place")?;
    Ok(ExitCode::SUCCESS)
}
