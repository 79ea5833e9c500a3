//! A worker's life: start, serve, drain.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use leveret_client::{Backoff, BrokerUrl, DeclareError, Declarer, Link, Sender};
use leveret_contract::Contract;
use leveret_contract::diagnostic::{Diagnostic, Diagnostics};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::Config;
use crate::consume::Shared;
use crate::health::{Health, Phase};
use crate::outbox::Outbox;
use crate::release::{StateError, Store};
use crate::supervisor::{Staged, Supervisor};
use crate::{DeployError, Loader, admin, control};

/// Why a worker did not start, or did not take a reload.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The config or the contract has mistakes, or a variable is missing.
    #[error(transparent)]
    Config(#[from] Diagnostics),
    /// A component cannot be used.
    #[error(transparent)]
    Deploy(#[from] DeployError),
    /// The config has no components.
    #[error("the config has no components, so there is nothing to run; add a [components.NAME] table")]
    NothingToRun,
    /// The state folder cannot be understood.
    #[error(transparent)]
    State(#[from] StateError),
    /// The versions to run cannot be written down.
    #[error("{0}")]
    Record(String),
    /// The admin port cannot be opened.
    #[error("cannot listen on {0}: {1}; change `listen` under [admin]")]
    Admin(SocketAddr, std::io::Error),
    /// The broker is out of reach, or refuses the topology.
    #[error(transparent)]
    Declare(#[from] DeclareError),
    /// The broker refuses a consumer.
    #[error("cannot consume queue `{0}`: {1}")]
    Consume(String, String),
    /// These changes cannot be made to a running worker.
    #[error("{}", .0.join("\n"))]
    Unreloadable(Vec<String>),
}

/// What a worker is started from, and reads again on a reload.
#[derive(Debug, Clone)]
pub struct Launch {
    /// The config's file.
    pub config: PathBuf,
    /// A contract in place of the config's.
    pub contract: Option<PathBuf>,
    /// Brokers in place of the config's.
    pub urls: Vec<BrokerUrl>,
    /// Set by `leveret dev`, to its own state folder.
    pub dev_state: Option<PathBuf>,
}

impl Launch {
    /// Loads the config and its contract.
    pub fn read(&self) -> Result<(Config, Arc<Contract>), Diagnostics> {
        let mut config = match &self.dev_state {
            Some(state) => Config::load_for_dev(&self.config, state)?,
            None => Config::load(&self.config)?,
        };
        if let Some(contract) = &self.contract {
            config.contract.clone_from(contract);
        }
        if self.contract.is_none() && config.contract.try_exists().is_ok_and(|exists| !exists) {
            let problem = Diagnostic::error(format!("the contract {} does not exist", config.contract.display()));
            return Err(problem
                .help(format!("name it with `contract = \"FILE\"` in {}", self.config.display()))
                .into());
        }
        let contract = Contract::load(&config.contract)?;
        Ok((config, contract.into()))
    }
}

/// A running worker. Once started it outlasts any trouble with the broker.
pub struct Worker {
    supervisor: Arc<Supervisor>,
    /// The admin port, the control socket and the file watcher, which end with the worker.
    chores: JoinSet<()>,
}

/// A worker that has all it needs, and has taken no message yet.
pub struct Prepared {
    worker: Worker,
    staged: Staged,
}

/// How a worker stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stopped {
    /// Every delivery that it had started is settled.
    Drained,
    /// It left some to the broker, which will deliver them again.
    CutShort,
}

impl Worker {
    /// Loads every component and then declares the topology, so that a mistake shows before any message is taken.
    pub async fn prepare(launch: Launch) -> Result<Prepared, StartError> {
        let (config, contract) = launch.read()?;
        let (broker, loader) = (config.broker.options(&launch.urls)?, Loader::new(&config, &contract)?);
        if config.components.is_empty() {
            return Err(StartError::NothingToRun);
        }
        let (health, mut chores) = (Arc::<Health>::default(), JoinSet::new());
        let observed = Arc::new(OnceLock::new());
        if let Some(address) = *config.admin.get()? {
            let listener = listen(address).await.map_err(|error| StartError::Admin(address, error))?;
            chores.spawn(admin::serve(listener, health.clone(), observed.clone()));
        }

        let link = |role| Arc::new(Link::new(broker.clone(), format!("leveret {} {role}", contract.name)));
        let (link, sender) = (link("consumer"), Arc::new(Sender::new(link("publisher"))));
        let store = Arc::new(Store::open(&config.state)?);
        let staged = Staged::load(loader, &store, &sender, None).await?;
        let consumed = staged.deployment.routes.keys().map(String::as_str).collect();
        let declarer = Arc::new(Declarer::new(link.clone(), contract.topology(), &consumed));
        declare_patiently(&declarer, broker.connect_timeout).await?;

        let outbox = Outbox::new(sender.clone(), declarer.clone());
        let shared =
            Shared { link, declarer, outbox, health, tasks: TaskTracker::new(), abandon: CancellationToken::new() };
        let supervisor = Arc::new(Supervisor::new(launch, shared.into(), sender, store, &staged));
        observed.get_or_init(|| supervisor.clone());
        Ok(Prepared { worker: Self { supervisor, chores }, staged })
    }

    /// Starts to apply the contract and the config as they are now. What comes of it is logged.
    pub fn reload(&mut self) {
        let supervisor = self.supervisor.clone();
        while self.chores.try_join_next().is_some() {}
        self.chores.spawn(async move { drop(supervisor.reload().await) });
    }

    /// Takes no more deliveries and finishes those under way, until the drain timeout or `impatience`.
    pub async fn shut_down(self, impatience: impl Future<Output = ()>) -> Stopped {
        let Supervisor { shared, sender, stop, .. } = &*self.supervisor;
        let Shared { health, tasks, abandon, link, .. } = &**shared;
        let drain_timeout = self.supervisor.deployment().loader.config.host.or_defaults().drain_timeout;
        tracing::info!("draining");
        health.enter(Phase::Draining);
        tasks.close();
        let drained = async {
            self.supervisor.stop_callers_first().await;
            tasks.wait().await;
        };
        let stopped = tokio::select! {
            () = drained => Stopped::Drained,
            () = tokio::time::sleep(drain_timeout) => Stopped::CutShort,
            () = impatience => Stopped::CutShort,
        };
        if stopped == Stopped::CutShort {
            tracing::warn!("not waiting any longer; the broker will deliver unfinished messages again");
            stop.cancel();
            abandon.cancel();
            // Acks for what did finish still go out.
            tasks.wait().await;
        }
        tokio::join!(link.close(), sender.link().close());
        tracing::info!("stopped");
        stopped
    }
}

impl Prepared {
    /// Subscribes to every queue.
    pub async fn start(self) -> Result<Worker, StartError> {
        let Self { mut worker, staged } = self;
        let supervisor = &worker.supervisor;
        let opened = supervisor.subscribe(&staged).await?;
        supervisor.install(staged, opened).await?;
        worker.chores.spawn(control::open(supervisor.clone()));
        worker.chores.spawn(supervisor.clone().watch_files());
        supervisor.shared.health.enter(Phase::Serving);
        Ok(worker)
    }
}

async fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let listener = TcpListener::bind(address).await?;
    tracing::info!(address = %listener.local_addr()?, "admin listening");
    Ok(listener)
}

/// Waits for a broker that is still starting, but not for one that says no.
async fn declare_patiently(declarer: &Declarer, patience: Duration) -> Result<(), DeclareError> {
    let (began, mut backoff, mut told) = (Instant::now(), Backoff::default(), false);
    loop {
        let error = match declarer.declare().await {
            Ok(()) => return Ok(()),
            Err(error) => error,
        };
        let time_left = patience.saturating_sub(began.elapsed());
        if !error.may_pass() || time_left.is_zero() {
            return Err(error);
        }
        if !std::mem::replace(&mut told, true) {
            tracing::info!(cause = %error, "waiting up to {} for the broker", humantime::format_duration(patience));
        }
        let _ = tokio::time::timeout(time_left, backoff.wait()).await;
    }
}
