//! `leveret run`.

use std::process::ExitCode;

use leveret_worker::{Stopped, Worker};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::broker::BrokerArgs;
use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    broker: BrokerArgs,
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hangup = signal(SignalKind::hangup())?;
    let mut signalled = async move || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    // Handlers' HTTP connections soon pass the usual soft limit of 1024. If it cannot be raised, it stays.
    let most = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });

    let prepared = tokio::select! {
        prepared = Worker::prepare(project.launch(args.broker.urls()?)) => prepared?,
        () = signalled() => return Ok(ExitCode::SUCCESS),
    };
    // Not raced with a signal: from the first subscription on there is work to drain.
    let mut worker = prepared.start().await?;
    loop {
        tokio::select! {
            () = signalled() => break,
            _ = hangup.recv() => worker.reload(),
        }
    }
    Ok(super::status(worker.shut_down(signalled()).await == Stopped::Drained))
}
