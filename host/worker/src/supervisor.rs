//! Holds the deployment that is at work, and puts a new one in its place.

use std::collections::HashMap;
use std::sync::Arc;

use leveret_client::{Client, Sender};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::consume::{QueueConsumer, Shared};
use crate::deployment::{Deployment, Route};
use crate::release::watch::{INTERVAL, Stamp, Watch};
use crate::release::{self, Change, Choice, Offer, Store};
use crate::service::Service;
use crate::{DeployError, Launch, Loader, StartError};

pub(crate) struct Supervisor {
    pub(crate) launch: Launch,
    pub(crate) shared: Arc<Shared>,
    pub(crate) sender: Arc<Sender>,
    pub(crate) store: Arc<Store>,
    /// Held through a swap, a rollback or a reload, so that they happen one at a time.
    pub(crate) changing: tokio::sync::Mutex<()>,
    /// Ends every consumer.
    pub(crate) stop: CancellationToken,
    deployment: RwLock<Arc<Deployment>>,
    consumers: Mutex<HashMap<String, Consuming>>,
    watches: Mutex<HashMap<String, Watch>>,
}

/// A queue's consumer, which stops when this is dropped.
struct Consuming {
    route: watch::Sender<Arc<Route>>,
    _stop: DropGuard,
}

/// A deployment that is loaded and warm, and has had no effect on anything yet.
pub(crate) struct Staged {
    pub(crate) deployment: Arc<Deployment>,
    changes: Vec<Change>,
    watches: HashMap<String, Watch>,
}

impl Staged {
    pub(crate) async fn load(
        loader: Loader,
        store: &Arc<Store>,
        sender: &Arc<Sender>,
        earlier: Option<&Deployment>,
    ) -> Result<Self, DeployError> {
        let (mut versions, mut changes, mut watches) = (Vec::new(), Vec::new(), HashMap::new());
        for name in loader.config.components.keys() {
            let serving = earlier.and_then(|earlier| earlier.services.get(name)).map(|service| service.lineup().stable);
            let Choice { version, change, watch } = release::choose(&loader, store, name, serving.as_deref()).await?;
            tracing::info!(component = name, digest = %version.digest(), "loaded");
            versions.push((name.clone(), version));
            changes.extend(change);
            watches.insert(name.clone(), watch);
        }
        let client = Arc::new(Client::over(loader.contract.clone(), sender.clone()));
        Ok(Self {
            deployment: Deployment::new(loader.into(), versions, &client, earlier).await?.into(),
            changes,
            watches,
        })
    }
}

impl Supervisor {
    /// It consumes nothing until [`Supervisor::install`].
    pub(crate) fn new(
        launch: Launch,
        shared: Arc<Shared>,
        sender: Arc<Sender>,
        store: Arc<Store>,
        first: &Staged,
    ) -> Self {
        Self {
            launch,
            shared,
            sender,
            store,
            changing: Default::default(),
            stop: CancellationToken::new(),
            deployment: first.deployment.clone().into(),
            consumers: Mutex::default(),
            watches: Mutex::default(),
        }
    }

    pub(crate) fn deployment(&self) -> Arc<Deployment> {
        self.deployment.read().clone()
    }

    pub(crate) fn service(&self, name: &str) -> Result<Arc<Service>, String> {
        let services = &self.deployment().services;
        services.get(name).cloned().ok_or_else(|| {
            format!(
                "the host runs no component `{name}`; it runs {}",
                services.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
            )
        })
    }

    /// Puts a deployment to work, whole or not at all. Queues that are consumed already keep their consumers.
    pub(crate) async fn install(&self, Staged { deployment, changes, watches }: Staged) -> Result<(), StartError> {
        let mut opened = Vec::new();
        for (queue, route) in &deployment.routes {
            if !self.consumers.lock().contains_key(queue) {
                let (route, routes) = watch::channel(route.clone());
                let consumer = QueueConsumer::open(self.shared.clone(), routes).await;
                opened.push((
                    queue.clone(),
                    route,
                    consumer.map_err(|cause| StartError::Consume(queue.clone(), cause))?,
                ));
            }
        }
        release::write(&self.store, changes).await.map_err(StartError::Record)?;

        // Nothing fails from here on.
        let earlier = std::mem::replace(&mut *self.deployment.write(), deployment.clone());
        earlier.services.values().for_each(|service| service.set_canary(None));
        deployment.services.values().for_each(|service| service.flow.set_limits(service.running.flow));
        *self.watches.lock() = watches;
        let mut consumers = self.consumers.lock();
        consumers.retain(|queue, consuming| {
            deployment.routes.get(queue).map(|route| consuming.route.send_replace(route.clone())).is_some()
        });
        for (queue, route, consumer) in opened {
            let stop = self.stop.child_token();
            consumer.start(stop.clone());
            consumers.insert(queue, Consuming { route, _stop: stop.drop_guard() });
        }
        Ok(())
    }

    /// Offers each component its own file whenever that changes.
    pub(crate) async fn watch_files(self: Arc<Self>) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            let loader = self.deployment().loader.clone();
            let stamping = tokio::task::spawn_blocking(move || {
                let swapped =
                    loader.config.components.iter().filter(|(_, config)| config.running.or_defaults().rollout.swap);
                swapped.map(|(name, config)| (name.clone(), Stamp::of(&config.path))).collect::<Vec<_>>()
            });
            for (component, stamp) in stamping.await.unwrap_or_default() {
                if !self.watches.lock().get_mut(&component).is_some_and(|watch| watch.is_due(stamp)) {
                    continue;
                }
                match self.deployment().loader.read(&component).await {
                    // Whatever comes of it is logged.
                    Ok(wasm) => drop(self.offer(Offer { component, wasm, own_file: true, canary: None }).await),
                    Err(error) => tracing::error!(component, reason = %error, "refused"),
                }
            }
        }
    }
}
