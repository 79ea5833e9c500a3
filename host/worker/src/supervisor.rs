//! Holds the deployment that is at work, and puts a new one in its place.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use leveret_client::{Client, Sender};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;
use tokio::task::JoinHandle;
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
    task: JoinHandle<()>,
}

/// A deployment that is loaded and warm, and has had no effect on anything yet.
pub(crate) struct Staged {
    pub(crate) deployment: Arc<Deployment>,
    changes: Vec<Change>,
    watches: HashMap<String, Watch>,
    /// Why some components' own files are not the versions that they will run.
    pub(crate) refusals: Vec<(String, DeployError)>,
}

/// Subscriptions to the queues that a deployment adds. Dropped, they give back what they were sent.
pub(crate) struct Opened(Vec<(String, watch::Sender<Arc<Route>>, QueueConsumer)>);

impl Staged {
    pub(crate) async fn load(
        loader: Loader,
        store: &Arc<Store>,
        sender: &Arc<Sender>,
        earlier: Option<&Deployment>,
    ) -> Result<Self, DeployError> {
        let (mut versions, mut changes, mut watches) = (Vec::new(), Vec::new(), HashMap::new());
        let mut refusals = Vec::new();
        for (name, config) in &loader.config.components {
            let serving = earlier.and_then(|earlier| earlier.services.get(name)).map(|service| service.lineup().stable);
            let Choice { version, change, watch, refusal } =
                release::choose(&loader, store, name, serving.as_deref()).await?;
            // A reload that names another file asks for that file, and the old version is no answer.
            let repointed = earlier.is_some_and(|earlier| {
                earlier.loader.config.components.get(name).is_none_or(|before| before.path != config.path)
            });
            match refusal {
                Some(refusal) if repointed => return Err(refusal),
                refusal => refusals.extend(refusal.map(|refusal| (name.clone(), refusal))),
            }
            versions.push((name.clone(), version));
            changes.extend(change);
            watches.insert(name.clone(), watch);
        }
        let client = Arc::new(Client::over(loader.contract.clone(), sender.clone()));
        Ok(Self {
            deployment: Deployment::new(loader.into(), versions, &client, earlier).await?.into(),
            changes,
            watches,
            refusals,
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

    /// Subscribes to the queues that are not consumed already. Nothing is handled until [`Supervisor::install`].
    pub(crate) async fn subscribe(&self, staged: &Staged) -> Result<Opened, StartError> {
        let mut opened = Vec::new();
        for (queue, route) in &staged.deployment.routes {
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
        Ok(Opened(opened))
    }

    /// Puts a deployment to work, whole or not at all. Queues that are consumed already keep their consumers.
    pub(crate) async fn install(&self, staged: Staged, Opened(opened): Opened) -> Result<(), StartError> {
        let Staged { deployment, changes, watches, refusals } = staged;
        let earlier = self.deployment();
        let is_reload = !Arc::ptr_eq(&earlier, &deployment);
        let version_before = |name: &String| match earlier.services.get(name).filter(|_| is_reload) {
            Some(service) => Some(service.lineup().stable.digest().to_string()),
            None => self.store.record(name).active().map(str::to_owned),
        };
        let before: Vec<_> = deployment.services.keys().map(version_before).collect();
        release::write(&self.store, changes).await.map_err(StartError::Record)?;

        // Nothing fails from here on.
        *self.deployment.write() = deployment.clone();
        earlier.services.values().filter(|_| is_reload).for_each(|service| service.retire());
        for (service, before) in deployment.services.values().zip(before) {
            let refusal = refusals.iter().find(|(name, _)| *name == service.name);
            announce(service, before, refusal.map(|(_, refusal)| refusal));
        }
        deployment.services.values().for_each(|service| service.flow.set_limits(service.running.flow));
        *self.watches.lock() = watches;
        let mut consumers = self.consumers.lock();
        consumers.retain(|queue, consuming| {
            deployment.routes.get(queue).map(|route| consuming.route.send_replace(route.clone())).is_some()
        });
        for (queue, route, consumer) in opened {
            let stop = self.stop.child_token();
            let task = consumer.start(stop.clone());
            consumers.insert(queue, Consuming { route, _stop: stop.drop_guard(), task });
        }
        Ok(())
    }

    /// Stops the consumers, each once no handler that is still running may call its RPC.
    pub(crate) async fn stop_callers_first(&self) {
        loop {
            let stopping: Vec<_> = {
                let mut consumers = self.consumers.lock();
                let routes: Vec<_> = consumers.values().map(|consuming| consuming.route.borrow().clone()).collect();
                let called: HashSet<_> = routes.iter().flat_map(|route| route.called_queues()).collect();
                consumers
                    .extract_if(|queue, _| !called.contains(queue.as_str()))
                    .map(|(_, consuming)| consuming.task)
                    .collect()
            };
            if stopping.is_empty() {
                // Whatever is left calls in a circle.
                return self.stop.cancel();
            }
            futures_util::future::join_all(stopping).await;
        }
    }

    /// Offers each component its own file whenever that changes.
    pub(crate) async fn watch_files(self: Arc<Self>) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            let config = self.deployment().loader.config.clone();
            let stamping = tokio::task::spawn_blocking(move || {
                let swapped = config.components.iter().filter(|(_, config)| config.running.or_defaults().rollout.swap);
                swapped.map(|(name, config)| (name.clone(), Stamp::of(&config.path))).collect::<Vec<_>>()
            });
            for (component, stamp) in stamping.await.unwrap_or_default() {
                let loader = self.deployment().loader.clone();
                loader.poll(&component);
                if !self.watches.lock().get_mut(&component).is_some_and(|watch| watch.is_due(stamp)) {
                    continue;
                }
                match loader.read(&component).await {
                    // Whatever comes of it is logged.
                    Ok(wasm) => drop(
                        self.offer(Offer { component, wasm, read_by: Some(Arc::downgrade(&loader)), canary: None })
                            .await,
                    ),
                    Err(error) => tracing::error!(component, reason = %error, "refused"),
                }
            }
        }
    }
}

fn announce(service: &Service, before: Option<String>, refusal: Option<&DeployError>) {
    let (component, digest) = (&service.name, service.lineup().stable.digest());
    tracing::info!(component, %digest, "loaded");
    if let Some(from) = before.filter(|before| *before != digest.to_string()) {
        service.swaps.lock().accepted += 1;
        tracing::info!(component, from, to = %digest, "swapped");
    }
    if let Some(refusal) = refusal {
        tracing::error!(component, serving = %digest, reason = %refusal, "refused");
    }
}
