//! What `leveret dev` does: build, run, and again after each save.

mod broker;
mod session;
mod sources;

use std::sync::Arc;

use leveret_contract::Contract;
use leveret_worker::config::Config;
use leveret_worker::control::{Request, Response, ask};
use leveret_worker::{Launch, StartError, Worker};

pub use self::broker::PrivateBroker;
pub use self::session::{Found, Session};
use self::sources::{Snapshot, Sources};
use crate::build::build;

/// A worker, kept up to date with its project's files.
pub struct Workshop {
    launch: Launch,
    /// There is none until the components first load.
    worker: Option<Worker>,
    /// The worker has an older contract or config than the files.
    reload_due: bool,
}

impl Workshop {
    pub fn new(launch: Launch) -> Self {
        Self { launch, worker: None, reload_due: false }
    }

    pub fn into_worker(self) -> Option<Worker> {
        self.worker
    }

    /// Outlasts any mistake in the project, and ends only if its own broker does.
    pub async fn run(&mut self, broker: Option<&mut PrivateBroker>) -> anyhow::Error {
        let Some(broker) = broker else { return self.follow_saves(async {}).await };
        let up = broker.until_up();
        tokio::select! {
            error = broker.failure() => error,
            error = self.follow_saves(up) => error,
        }
    }

    async fn follow_saves(&mut self, broker_up: impl Future<Output = ()>) -> anyhow::Error {
        let (mut sources, mut built_from, mut broker_up) = (Sources::default(), None::<Snapshot>, Some(broker_up));
        loop {
            // Before anything is read, so that no save is missed.
            let snapshot = sources.snapshot().await;
            let project = self.launch.read();
            let wanted = match &project {
                Ok((config, contract)) => Sources::of(config, contract),
                Err(_) => sources.around(&self.launch.config),
            };
            if std::mem::replace(&mut sources, wanted) != sources {
                continue;
            }

            match project {
                Ok((config, contract)) => {
                    let earlier = built_from.replace(snapshot.clone());
                    self.reload_due |= earlier.as_ref().is_none_or(|earlier| !earlier.has_definitions_of(&snapshot));
                    let is_stale =
                        |name: &str| earlier.as_ref().is_none_or(|earlier| !earlier.builds_as(&snapshot, name));
                    if build_all(&config, &contract, is_stale).await {
                        if let Some(up) = broker_up.take() {
                            up.await;
                        }
                        self.put_to_work(&config).await;
                    }
                }
                Err(mistakes) => crate::report(&mistakes.into()),
            }
            tracing::info!("waiting for changes");
            sources.settle_after(&snapshot).await;
        }
    }

    /// A running worker notices new builds by itself.
    async fn put_to_work(&mut self, config: &Config) {
        if self.worker.is_none() {
            let started: Result<_, StartError> =
                async { Worker::prepare(self.launch.clone()).await?.start().await }.await;
            (self.worker, self.reload_due) = (started.map_err(|error| crate::report(&error.into())).ok(), false);
        } else if self.reload_due {
            match ask(&config.state, &Request::Reload, &[], drop).await {
                Ok(Response::Failed(reason)) if reason.contains("needs a migration") => {
                    eprintln!("Start `leveret dev` again: its own broker then has no queues to migrate.");
                }
                // The worker has logged why.
                Ok(Response::Failed(_)) => {}
                Ok(_) => self.reload_due = false,
                Err(error) => crate::report(&error.into()),
            }
        }
    }
}

/// Gives whether the config is fit to run. A component that does not compile keeps its last build.
async fn build_all(config: &Config, contract: &Arc<Contract>, is_stale: impl Fn(&str) -> bool) -> bool {
    if let Err(mistakes) = config.check(contract) {
        crate::report(&mistakes.into());
        return false;
    }
    for (name, component) in
        config.components.iter().filter(|(name, component)| component.source.is_some() && is_stale(name))
    {
        match build(contract, name, component).await {
            Ok(()) => tracing::info!(component = name, "built"),
            Err(error) => {
                crate::report(&error);
                tracing::warn!(component = name, "not built; any earlier build stays");
            }
        }
    }
    config.components.values().all(|component| component.source.is_none() || component.path.exists())
}
