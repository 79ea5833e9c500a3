//! One file for each command.

mod asyncapi;
mod build;
mod call;
mod check;
mod completions;
mod ddl;
mod deploy;
mod dev;
mod diff;
mod dlq;
mod invoke;
mod new;
mod precompile;
mod publish;
mod run;
mod status;
mod topology;
mod wit;

use std::process::ExitCode;

use leveret_worker::control::Request;

use crate::control;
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
    /// Run on a private RabbitMQ, and build and swap on every save
    Dev(dev::Args),
    /// Run the worker
    Run(run::Args),
    /// Validate messages and publish them
    Publish(publish::Args),
    /// Call an RPC and print its response
    Call(call::Args),
    /// Show what a running host serves, and how that goes
    Status(status::Args),
    /// Give a running host a component's next version, and wait for its verdict
    Deploy(deploy::Args),
    /// Return a component to its previous version, or end its canary
    Rollback {
        /// The component, as the config names it
        component: String,
    },
    /// Make a running host apply its contract and config as they are now
    Reload,
    /// Make a running host take no more messages for now
    Pause {
        /// The components to pause [default: all]
        components: Vec<String>,
    },
    /// Make a paused host take messages again
    Resume {
        /// The components to resume [default: all]
        components: Vec<String>,
    },
    /// Work with the contract's exchanges, queues and bindings
    Topology(topology::Args),
    /// List, show, replay or purge dead letters
    Dlq(dlq::Args),
    /// Turn the contract into an AsyncAPI document, or such a document into a contract
    Asyncapi(asyncapi::Args),
    /// List the changes between two contracts, and fail unless all are safe
    Diff(diff::Args),
    /// Compile the components into the cache, so that the worker starts at once
    Precompile(precompile::Args),
    /// Print the script that lets a shell complete these commands
    Completions(completions::Args),
    /// Print the SQL that makes the table of `deduplicate`, for your own migrations
    Ddl(ddl::Args),
}

impl Command {
    pub async fn run(self, project: &Project) -> anyhow::Result<ExitCode> {
        match self {
            Self::New(args) => new::run(args),
            Self::Build(args) => build::run(args, project).await,
            Self::Check(args) => check::run(args, project).await,
            Self::Wit(args) => wit::run(args, project),
            Self::Invoke(args) => invoke::run(args, project).await,
            Self::Dev(args) => dev::run(args, project).await,
            Self::Run(args) => run::run(args, project).await,
            Self::Publish(args) => publish::run(args, project).await,
            Self::Call(args) => call::run(args, project).await,
            Self::Status(args) => status::run(args, project).await,
            Self::Deploy(args) => deploy::run(args, project).await,
            Self::Rollback { component } => control::command(project, Request::Rollback { component }).await,
            Self::Reload => control::command(project, Request::Reload).await,
            Self::Pause { components } => {
                control::command(project, Request::SetPaused { components, paused: true }).await
            }
            Self::Resume { components } => {
                control::command(project, Request::SetPaused { components, paused: false }).await
            }
            Self::Topology(args) => topology::run(args, project).await,
            Self::Dlq(args) => dlq::run(args, project).await,
            Self::Asyncapi(args) => asyncapi::run(args, project),
            Self::Diff(args) => diff::run(&args),
            Self::Ddl(args) => ddl::run(args),
            Self::Precompile(args) => precompile::run(args, project).await,
            Self::Completions(args) => completions::run(&args),
        }
    }
}

fn status(success: bool) -> ExitCode {
    if success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
