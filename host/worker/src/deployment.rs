//! A contract and a config put together: which component gets which of a queue's messages.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use leveret_client::Client;
use leveret_contract::diagnostic::Diagnostics;
use leveret_contract::{Contract, Dispatch, Queue, Rpc};
use leveret_sandbox::{Compiled, Component, Isolation, LoadError, Runtime, RuntimeOptions};

use crate::config::{ComponentConfig, Config, ConsumerOptions, Running};
use crate::extensions::{Attached, Extensions};
use crate::service::Service;

pub(crate) const BUILD_IT: &str = "build it, or correct its `path`";

/// Why a config cannot be put to work.
#[derive(Debug, thiserror::Error)]
pub enum DeployError {
    /// The config lacks a variable, or disagrees with the contract.
    #[error(transparent)]
    Config(#[from] Diagnostics),
    /// The WebAssembly engine did not start.
    #[error("the WebAssembly engine cannot start: {0}")]
    Runtime(LoadError),
    /// The config leaves this handler to another process.
    #[error("no component handles `{0}`; add it to one's `handles`")]
    Unserved(String),
    /// A component's file is not there.
    #[error("component `{name}`: {} does not exist; {fix}", path.display())]
    NotBuilt {
        /// The component.
        name: String,
        /// Its file.
        path: PathBuf,
        /// What to do.
        fix: &'static str,
    },
    /// A component's file cannot be used.
    #[error("component `{name}` ({}): {cause}", path.display())]
    Component {
        /// The component.
        name: String,
        /// Its file.
        path: PathBuf,
        /// Why.
        cause: LoadError,
    },
}

/// One consumer or RPC, and the component that serves it.
pub struct Endpoint {
    pub(crate) name: String,
    pub(crate) queue: String,
    pub(crate) message: Arc<leveret_contract::Message>,
    pub(crate) rpc: Option<Rpc>,
    pub(crate) contract: Arc<Contract>,
    pub(crate) service: Arc<Service>,
    pub(crate) attached: Arc<Attached>,
    pub(crate) body_limit: usize,
    /// For the handler's own calls. There is none without a broker.
    pub(crate) client: Option<Arc<Client>>,
}

/// One queue, and who gets its messages.
pub(crate) struct Route {
    pub(crate) queue: Queue,
    pub(crate) contract: Arc<Contract>,
    pub(crate) consumer: ConsumerOptions,
    dispatch: Dispatch,
    endpoints: Vec<Arc<Endpoint>>,
}

impl Route {
    pub(crate) fn select(&self, routing_key: &str) -> Option<&Arc<Endpoint>> {
        let name = self.dispatch.select(routing_key)?;
        self.endpoints.iter().find(|endpoint| endpoint.name == name)
    }

    /// The most calls that its messages can keep busy.
    pub(crate) fn concurrency(&self) -> u16 {
        self.endpoints.iter().map(|endpoint| endpoint.service.running.concurrency).max().unwrap_or(1)
    }
}

/// Everything that a config serves, loaded and warm.
pub(crate) struct Deployment {
    pub(crate) routes: IndexMap<String, Arc<Route>>,
}

/// Loads the components of one config.
pub struct Loader<'a> {
    config: &'a Config,
    contract: &'a Arc<Contract>,
    runtime: Arc<Runtime>,
    pub(crate) extensions: Extensions<'a>,
}

impl<'a> Loader<'a> {
    /// Checks the config against the contract, and starts the engine.
    pub fn new(config: &'a Config, contract: &'a Arc<Contract>) -> Result<Self, DeployError> {
        config.check(contract)?;
        let host = config.host.get()?;
        let running = || config.components.values().map(|component| component.running.or_defaults());
        let middleware = || config.all_middleware().map(|middleware| middleware.sandbox.or_defaults());
        let mut sandboxes = running().map(|running| &running.sandbox).chain(middleware());
        let fresh_each_time = sandboxes.any(|sandbox| sandbox.limits.isolation == Isolation::Message);
        let versions = 4 + middleware().count() as u32;
        let concurrency: u32 = running().map(|running| u32::from(running.concurrency)).sum();
        let options = RuntimeOptions {
            cache: host.cache.clone(),
            guest_memory: host.guest_memory,
            // Room for several versions of every component at once, and for middleware.
            instance_slots: fresh_each_time.then_some(concurrency.saturating_mul(versions).max(256)),
        };
        let runtime = Runtime::new(&options).map_err(DeployError::Runtime)?;
        Ok(Self { config, contract, extensions: Extensions::new(config, &runtime), runtime })
    }

    /// Compiles a component's file, away from the threads that serve messages.
    pub async fn compile(&self, name: &str, config: &ComponentConfig) -> Result<Compiled, DeployError> {
        let fix = if config.source.is_some() { "run `leveret build`" } else { BUILD_IT };
        compile_file(&self.runtime, name, &config.path, fix).await
    }

    /// Checks a component's types against the contract. It needs no variables, and runs no guest code.
    pub async fn check(&self, name: &str, config: &ComponentConfig) -> Result<(), DeployError> {
        self.load(name, config, config.running.or_defaults()).await.map(drop)
    }

    async fn load(&self, name: &str, config: &ComponentConfig, running: &Running) -> Result<Component, DeployError> {
        let compiled = self.compile(name, config).await?;
        Component::load(
            &self.runtime,
            &compiled,
            self.contract,
            &config.handles,
            self.extensions.settings(&running.sandbox),
        )
        .map_err(|cause| refusal(name, config, cause))
    }

    /// Loads and warms only the component that serves `handler`. Its own calls go through `client`.
    pub async fn endpoint(&self, handler: &str, client: Option<&Arc<Client>>) -> Result<Arc<Endpoint>, DeployError> {
        let unserved = || DeployError::Unserved(handler.into());
        let serves = |config: &ComponentConfig| config.handles.iter().any(|name| name == handler);
        let (name, config) = self.config.components.iter().find(|(_, config)| serves(config)).ok_or_else(unserved)?;
        self.endpoints(name, config, client)
            .await?
            .into_iter()
            .find(|endpoint| endpoint.name == handler)
            .ok_or_else(unserved)
    }

    /// Loads and warms a component, and gives an endpoint for each handler that it serves.
    async fn endpoints(
        &self,
        name: &str,
        config: &ComponentConfig,
        client: Option<&Arc<Client>>,
    ) -> Result<Vec<Arc<Endpoint>>, DeployError> {
        let running = config.running.get()?;
        let component = self.load(name, config, running).await?;
        component.warm().await.map_err(|cause| refusal(name, config, cause))?;
        tracing::debug!(component = name, digest = %component.digest(), "loaded");
        let service = Arc::new(Service::new(running.clone(), component));
        let attached = self.extensions.attach(config).await?;
        let endpoints = config.handles.iter().filter_map(|name| self.contract.handler(name)).map(|handler| Endpoint {
            name: handler.name().into(),
            queue: handler.queue().into(),
            message: handler.message().clone(),
            rpc: self.contract.rpcs.get(handler.name()).cloned(),
            contract: self.contract.clone(),
            service: service.clone(),
            attached: attached.clone(),
            body_limit: self.config.host.or_defaults().body,
            client: client.cloned(),
        });
        Ok(endpoints.map(Arc::new).collect())
    }

    /// Loads and warms every component.
    pub(crate) async fn deployment(&self, client: &Arc<Client>) -> Result<Deployment, DeployError> {
        let mut by_queue: HashMap<String, Vec<Arc<Endpoint>>> = HashMap::new();
        for (name, config) in &self.config.components {
            for endpoint in self.endpoints(name, config, Some(client)).await? {
                by_queue.entry(endpoint.queue.clone()).or_default().push(endpoint);
            }
        }
        let routes = self.contract.queues.iter().filter_map(|(name, queue)| {
            let endpoints = by_queue.remove(name)?;
            let consumer = endpoints.first()?.service.running.consumer.clone();
            let dispatch = self.contract.dispatch(name);
            Some((
                name.clone(),
                Arc::new(Route {
                    queue: queue.clone(),
                    contract: self.contract.clone(),
                    consumer,
                    dispatch,
                    endpoints,
                }),
            ))
        });
        Ok(Deployment { routes: routes.collect() })
    }
}

/// Compiles a file, away from the threads that serve messages. `fix` is what to do if it is not there.
pub(crate) async fn compile_file(
    runtime: &Arc<Runtime>,
    name: &str,
    path: &Path,
    fix: &'static str,
) -> Result<Compiled, DeployError> {
    let (runtime, file) = (runtime.clone(), path.to_owned());
    let compiled = tokio::task::spawn_blocking(move || std::fs::read(file).map(|wasm| runtime.compile(&wasm))).await;
    let (name, path) = (name.to_owned(), path.to_owned());
    let cause = match compiled.unwrap_or_else(|panic| Err(std::io::Error::other(panic))) {
        Ok(Ok(compiled)) => return Ok(compiled),
        Ok(Err(cause)) => cause,
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            return Err(DeployError::NotBuilt { name, path, fix });
        }
        Err(error) => LoadError::Host(format!("it cannot be read: {error}")),
    };
    Err(DeployError::Component { name, path, cause })
}

fn refusal(name: &str, config: &ComponentConfig, cause: LoadError) -> DeployError {
    DeployError::Component { name: name.into(), path: config.path.clone(), cause }
}

impl Endpoint {
    /// The consumer or RPC, as the contract names it.
    pub fn name(&self) -> &str {
        &self.name
    }
}
