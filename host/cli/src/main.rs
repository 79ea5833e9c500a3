//! The `leveret` command.
//!
//! It owns arguments, output, logs, the export of traces, and running compilers and `dev`'s broker. It knows nothing
//! of wasmtime, nor of how a message is decided or settled.

#![forbid(unsafe_code)]

mod broker;
mod build;
mod commands;
mod control;
mod dev;
mod input;
mod logging;
mod output;
mod project;
mod signals;
mod table;
mod traces;

use std::process::ExitCode;

use clap::Parser;
use leveret_contract::diagnostic::Diagnostics;

use crate::commands::Command;
use crate::project::Project;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A RabbitMQ worker host for sandboxed WebAssembly handlers.
#[derive(Parser)]
#[command(name = "leveret", version)]
struct Cli {
    #[command(flatten)]
    project: Project,
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let Cli { project, command } = Cli::parse();
    let serves = matches!(command, Command::Run(_));
    let has_spans = serves || matches!(command, Command::Dev(_) | Command::Publish(_) | Command::Call(_));
    logging::start(serves);
    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(async {
            let _traces = traces::start(has_spans)?;
            command.run(&project).await
        });
        // A compile or a read of stdin may still be blocking a thread.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|error| {
        if serves && logging::is_json() {
            logging::fatal(format!("{error:#}").trim_end());
        } else {
            report(&error);
        }
        ExitCode::FAILURE
    })
}

fn report(error: &anyhow::Error) {
    use leveret_worker::{DeployError, StartError};

    // Whoever closed the pipe has seen enough.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
        return;
    }
    let labels_itself = error.is::<Diagnostics>()
        || matches!(error.downcast_ref(), Some(DeployError::Config(_)))
        || matches!(error.downcast_ref(), Some(StartError::Config(_) | StartError::Deploy(DeployError::Config(_))));
    let text = format!("{}{error:#}", if labels_itself { "" } else { "error: " });
    eprintln!("{}", text.trim_end());
}
