//! A worker's life: start, serve, drain.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use leveret_client::{Backoff, BrokerOptions, Client, DeclareError, Declarer, Link, Sender};
use leveret_contract::Contract;
use leveret_contract::diagnostic::Diagnostics;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::config::Config;
use crate::consume::{QueueConsumer, Shared};
use crate::deployment::Deployment;
use crate::health::{Health, Phase};
use crate::outbox::Outbox;
use crate::{DeployError, Loader, admin};

/// Why a worker did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The config lacks a variable.
    #[error(transparent)]
    Config(#[from] Diagnostics),
    /// A component cannot be used.
    #[error(transparent)]
    Deploy(#[from] DeployError),
    /// The config has no components.
    #[error("the config has no components, so there is nothing to run; add a [components.NAME] table")]
    NothingToRun,
    /// The admin port cannot be opened.
    #[error("cannot listen on {0}: {1}; change `listen` under [admin]")]
    Admin(SocketAddr, std::io::Error),
    /// The broker is out of reach, or refuses the topology.
    #[error(transparent)]
    Declare(#[from] DeclareError),
    /// The broker refuses a consumer.
    #[error("cannot consume queue `{0}`: {1}")]
    Consume(String, String),
}

/// A running worker. Once started it outlasts any trouble with the broker.
pub struct Worker {
    shared: Arc<Shared>,
    sender: Arc<Sender>,
    stop: CancellationToken,
    drain_timeout: Duration,
    _admin: Option<AbortOnDropHandle<()>>,
}

/// A worker that has all it needs, and has taken no message yet.
pub struct Prepared {
    worker: Worker,
    deployment: Deployment,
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
    pub async fn prepare(
        config: &Config,
        contract: &Arc<Contract>,
        broker: BrokerOptions,
    ) -> Result<Prepared, StartError> {
        let loader = Loader::new(config, contract)?;
        if config.components.is_empty() {
            return Err(StartError::NothingToRun);
        }
        let health = Arc::<Health>::default();
        let admin = match *config.admin.get()? {
            Some(address) => {
                Some(open_admin(address, &health).await.map_err(|error| StartError::Admin(address, error))?)
            }
            None => None,
        };

        let link = |role| Arc::new(Link::new(broker.clone(), format!("leveret {} {role}", contract.name)));
        let (link, sender) = (link("consumer"), Arc::new(Sender::new(link("publisher"))));
        let deployment = loader.deployment(&Arc::new(Client::over(contract.clone(), sender.clone()))).await?;
        let consumed = deployment.routes.keys().map(String::as_str).collect();
        let declarer = Arc::new(Declarer::new(link.clone(), contract.topology(), &consumed));
        declare_patiently(&declarer, broker.connect_timeout).await?;

        let outbox = Outbox::new(sender.clone(), declarer.clone());
        let shared = Arc::new(Shared {
            link,
            declarer,
            outbox,
            health,
            tasks: TaskTracker::new(),
            abandon: CancellationToken::new(),
        });
        let drain_timeout = config.host.get()?.drain_timeout;
        let worker = Self { shared, sender, stop: CancellationToken::new(), drain_timeout, _admin: admin };
        Ok(Prepared { worker, deployment })
    }

    /// Takes no more deliveries and finishes those under way, until the drain timeout or `impatience`.
    pub async fn shut_down(self, impatience: impl Future<Output = ()>) -> Stopped {
        let Shared { health, tasks, abandon, link, .. } = &*self.shared;
        tracing::info!("draining");
        health.enter(Phase::Draining);
        self.stop.cancel();
        tasks.close();
        let stopped = tokio::select! {
            () = tasks.wait() => Stopped::Drained,
            () = tokio::time::sleep(self.drain_timeout) => Stopped::CutShort,
            () = impatience => Stopped::CutShort,
        };
        if stopped == Stopped::CutShort {
            tracing::warn!("not waiting any longer; the broker will deliver unfinished messages again");
            abandon.cancel();
            // Acks for what did finish still go out.
            tasks.wait().await;
        }
        tokio::join!(link.close(), self.sender.link().close());
        tracing::info!("stopped");
        stopped
    }
}

impl Prepared {
    /// Subscribes to every queue.
    pub async fn start(self) -> Result<Worker, StartError> {
        let Self { worker, deployment } = self;
        for (queue, route) in deployment.routes {
            let (_, routes) = watch::channel(route);
            if let Err(cause) = QueueConsumer::start(worker.shared.clone(), routes, worker.stop.child_token()).await {
                worker.shut_down(std::future::pending()).await;
                return Err(StartError::Consume(queue, cause));
            }
        }
        worker.shared.health.enter(Phase::Serving);
        Ok(worker)
    }
}

async fn open_admin(address: SocketAddr, health: &Arc<Health>) -> std::io::Result<AbortOnDropHandle<()>> {
    let listener = TcpListener::bind(address).await?;
    tracing::info!(address = %listener.local_addr()?, "admin listening");
    Ok(AbortOnDropHandle::new(tokio::spawn(admin::serve(listener, health.clone()))))
}

/// Waits for a broker that is still starting, but not for one that says no.
async fn declare_patiently(declarer: &Declarer, patience: Duration) -> Result<(), DeclareError> {
    let (began, mut backoff, mut told) = (Instant::now(), Backoff::default(), false);
    loop {
        let error = match declarer.declare().await {
            Ok(()) => return Ok(()),
            Err(error) => error,
        };
        let may_pass = match &error {
            DeclareError::Connect(error) => !error.is_refusal(),
            DeclareError::Interrupted(_) => true,
            DeclareError::Refused { .. } => false,
        };
        let time_left = patience.saturating_sub(began.elapsed());
        if !may_pass || time_left.is_zero() {
            return Err(error);
        }
        if !std::mem::replace(&mut told, true) {
            tracing::info!(cause = %error, "waiting up to {} for the broker", humantime::format_duration(patience));
        }
        let _ = tokio::time::timeout(time_left, backoff.wait()).await;
    }
}
