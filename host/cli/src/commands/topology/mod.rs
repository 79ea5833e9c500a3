//! `leveret topology`.

mod apply;
mod graph;
mod plan;

use std::process::ExitCode;

use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Compare the contract with the broker, and change nothing
    Plan(plan::Args),
    /// Declare the contract's exchanges, queues and bindings
    Apply(apply::Args),
    /// Draw publishers, exchanges, queues, wait tiers, dead letters and handlers
    Graph(graph::Args),
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::Plan(args) => plan::run(args, project).await,
        Action::Apply(args) => apply::run(args, project).await,
        Action::Graph(args) => graph::run(args, project),
    }
}
