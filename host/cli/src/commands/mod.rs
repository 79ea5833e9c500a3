//! One file for each command.

mod build;
mod call;
mod check;
mod invoke;
mod new;
mod precompile;
mod publish;
mod run;
mod wit;

use std::process::ExitCode;

use crate::project::Project;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a project that builds and runs as it is
    New(new::Args),
    /// Write the bindings and compile the handlers
    Build(build::Args),
    /// Check the contract, the config and the built components, without a broker
    Check(check::Args),
    /// Write the contract's WIT, with one world for each component
    Wit(wit::Args),
    /// Run a handler on messages from a file, without a broker
    Invoke(invoke::Args),
    /// Run the worker
    Run(run::Args),
    /// Validate messages and publish them
    Publish(publish::Args),
    /// Call an RPC and print its response
    Call(call::Args),
    /// Compile the components into the cache, so that the worker starts at once
    Precompile(precompile::Args),
}

impl Command {
    pub async fn run(self, project: &Project) -> anyhow::Result<ExitCode> {
        match self {
            Self::New(args) => new::run(args),
            Self::Build(args) => build::run(args, project).await,
            Self::Check(args) => check::run(args, project).await,
            Self::Wit(args) => wit::run(args, project),
            Self::Invoke(args) => invoke::run(args, project).await,
            Self::Run(args) => run::run(args, project).await,
            Self::Publish(args) => publish::run(args, project).await,
            Self::Call(args) => call::run(args, project).await,
            Self::Precompile(args) => precompile::run(args, project).await,
        }
    }
}

fn status(success: bool) -> ExitCode {
    if success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
