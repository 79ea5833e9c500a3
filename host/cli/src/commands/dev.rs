//! `leveret dev`.

use std::io::{Write, stdout};
use std::process::ExitCode;

use leveret_worker::Launch;
use tokio::signal::unix::{SignalKind, signal};

use crate::broker::parse_urls;
use crate::dev::{PrivateBroker, Session, Workshop};
use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    /// Use this broker, and start none. AMQP_URL and the config's [broker] are never used
    #[arg(long, value_name = "URL")]
    url: Option<String>,
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hangup = signal(SignalKind::hangup())?;
    let mut signalled = async move || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {}
        }
    };
    let launch = Launch { dev_state: Some(Session::state_folder(project.config_path())), ..project.launch(Vec::new()) };
    launch.read()?;

    let mut session = Session::begin(project.config_path())?;
    let (url, mut broker) = match args.url {
        Some(url) => (url, None),
        None => PrivateBroker::start().await.map(|broker| (broker.url(), Some(broker)))?,
    };
    let urls = parse_urls([url.as_str()])?;
    anyhow::ensure!(!urls.is_empty(), "--url is empty; name a broker, or leave it out for a private one");
    let management = broker.as_ref().map(PrivateBroker::management_url);
    session.share(&url, management.as_deref())?;
    if let Some(management) = management {
        writeln!(stdout(), "Broker:      {url}\nManagement:  {management} (user guest, password guest)")?;
    }
    writeln!(stdout(), "In another terminal, `leveret publish`, `call` and `status` now come here. Ctrl-C stops it.")?;

    let mut workshop = Workshop::new(Launch { urls, ..launch });
    let ended = tokio::select! {
        error = workshop.run(broker.as_mut()) => Err(error),
        () = signalled() => Ok(ExitCode::SUCCESS),
    };
    if let Some(worker) = workshop.into_worker().filter(|_| ended.is_ok()) {
        worker.shut_down(signalled()).await;
    }
    if let Some(broker) = broker {
        broker.stop().await;
    }
    ended
}
