//! From a component's file to a version that is checked against the contract and warm.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use leveret_contract::Contract;
use leveret_contract::diagnostic::Diagnostics;
use leveret_sandbox::{Compiled, Component, Isolation, LoadError, Runtime, RuntimeOptions};

use crate::config::{ComponentConfig, Config, Running};
use crate::extensions::Extensions;
use crate::oci::Puller;
use crate::service::Version;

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
    /// A component cannot be pulled, and the cache has no copy.
    #[error("component `{name}`: {cause}")]
    Pull {
        /// The component.
        name: String,
        /// Why.
        cause: String,
    },
    /// A database cannot be reached, or its table of keys cannot be used.
    #[error("database `{name}`: {cause}")]
    Database {
        /// Its name in the config.
        name: String,
        /// Why.
        cause: String,
    },
    /// The version that was last accepted, which is not the component's own file, cannot be used.
    #[error(
        "component `{name}`: {digest}, the version last accepted, cannot be used, and its file is not new: {cause}"
    )]
    Accepted {
        /// The component.
        name: String,
        /// The version.
        digest: String,
        /// Why.
        cause: String,
    },
}

impl DeployError {
    /// The reason alone, for a version that did not come from the component's own file.
    pub(crate) fn cause(&self) -> String {
        match self {
            Self::Component { cause, .. } => cause.to_string(),
            Self::Accepted { cause, .. } => cause.clone(),
            other => other.to_string(),
        }
    }
}

/// Loads the components of one config.
pub struct Loader {
    pub(crate) config: Arc<Config>,
    pub(crate) contract: Arc<Contract>,
    pub(crate) extensions: Extensions,
    runtime: Arc<Runtime>,
    instance_slots: Option<u32>,
    pullers: HashMap<String, Arc<Puller>>,
}

impl Loader {
    /// Checks the config against the contract, and starts the engine.
    pub fn new(config: &Config, contract: &Arc<Contract>) -> Result<Self, DeployError> {
        let host = config.host.get()?;
        let running = || config.components.values().map(|component| component.running.or_defaults());
        let middleware = || config.all_middleware().map(|middleware| middleware.sandbox.or_defaults());
        let mut sandboxes = running().map(|running| &running.sandbox).chain(middleware());
        let fresh_each_time = sandboxes.any(|sandbox| sandbox.limits.isolation == Isolation::Message);
        let instance_slots = fresh_each_time.then_some(instances(config, 4).max(256));
        let options = RuntimeOptions { cache: host.cache.clone(), guest_memory: host.guest_memory, instance_slots };
        Self::on(Runtime::new(&options).map_err(DeployError::Runtime)?, instance_slots, config, contract)
    }

    /// A loader for another config and contract, on the same engine.
    pub(crate) fn reconfigured(&self, config: &Config, contract: &Arc<Contract>) -> Result<Self, DeployError> {
        Self::on(self.runtime.clone(), self.instance_slots, config, contract)
    }

    /// Whether the engine has the slots for another config's instances, and for a swap.
    pub(crate) fn has_room_for(&self, config: &Config) -> bool {
        self.instance_slots.is_none_or(|slots| instances(config, 2) <= slots)
    }

    fn on(
        runtime: Arc<Runtime>,
        instance_slots: Option<u32>,
        config: &Config,
        contract: &Arc<Contract>,
    ) -> Result<Self, DeployError> {
        config.check(contract)?;
        config.host.get()?;
        let config = Arc::new(config.clone());
        let mut pullers = HashMap::new();
        for (name, component) in &config.components {
            if let Some(reference) = &component.oci {
                pullers.insert(name.clone(), Puller::new(reference, &component.path, config.registry.get()?));
            }
        }
        let extensions = Extensions::new(config.clone(), &runtime);
        Ok(Self { extensions, config, contract: contract.clone(), runtime, instance_slots, pullers })
    }

    /// Compiles a component's own file.
    pub async fn compile(&self, name: &str) -> Result<Compiled, DeployError> {
        self.fetch(name).await?;
        self.compile_bytes(name, self.read(name).await?).await
    }

    /// Checks a component's types against the contract. It needs no variables, and runs no guest code.
    pub async fn check(&self, name: &str) -> Result<(), DeployError> {
        self.link(name, self.compile(name).await?, self.component(name)?.running.or_defaults()).await.map(drop)
    }

    pub(crate) fn component(&self, name: &str) -> Result<&ComponentConfig, Diagnostics> {
        self.config.components.get(name).ok_or_else(|| {
            let known: Vec<_> = self.config.components.keys().map(String::as_str).collect();
            crate::config::no_such("the config has no component", name, &known).into()
        })
    }

    /// Brings a component's own file up to date, if it comes from a registry.
    pub(crate) async fn fetch(&self, name: &str) -> Result<(), DeployError> {
        let Some(puller) = self.pullers.get(name) else { return Ok(()) };
        puller.fetch().await.map_err(|cause| DeployError::Pull { name: name.into(), cause })
    }

    /// Does so in the background, if it is time to.
    pub(crate) fn poll(&self, name: &str) {
        self.pullers.get(name).inspect(|puller| puller.poll());
    }

    pub(crate) async fn read(&self, name: &str) -> Result<Bytes, DeployError> {
        self.file(name)?.read().await
    }

    pub(crate) async fn compile_bytes(&self, name: &str, wasm: Bytes) -> Result<Compiled, DeployError> {
        self.file(name)?.compile(&self.runtime, wasm).await
    }

    /// Checks compiled code against the contract and the component's grants, and starts one instance of it.
    pub(crate) async fn version(&self, name: &str, compiled: Compiled) -> Result<Version, DeployError> {
        let (file, version) =
            (self.file(name)?, self.link(name, compiled, self.component(name)?.running.get()?).await?);
        version.component.warm().await.map_err(|cause| file.refusal(cause))?;
        Ok(version)
    }

    async fn link(&self, name: &str, compiled: Compiled, running: &Running) -> Result<Version, DeployError> {
        let (runtime, contract) = (self.runtime.clone(), self.contract.clone());
        let (handles, settings) = (self.component(name)?.handles.clone(), self.extensions.settings(&running.sandbox));
        let link = move || {
            Ok(Version { component: Component::load(&runtime, &compiled, &contract, &handles, settings)?, compiled })
        };
        self.file(name)?.off_the_message_path(link).await
    }

    fn file<'a>(&'a self, name: &'a str) -> Result<File<'a>, Diagnostics> {
        let config = self.component(name)?;
        Ok(File { name, path: &config.path, has_source: config.source.is_some() })
    }
}

/// How many instances there can be, with this many versions of every component at work beside the middleware.
fn instances(config: &Config, versions: u32) -> u32 {
    let calls = config.components.values().map(|component| u32::from(component.running.or_defaults().flow.concurrency));
    calls.sum::<u32>().saturating_mul(versions + config.all_middleware().count() as u32)
}

/// The file of a component or of middleware, which errors name.
#[derive(Clone, Copy)]
pub(crate) struct File<'a> {
    pub(crate) name: &'a str,
    pub(crate) path: &'a Path,
    /// Whether `leveret build` makes it.
    pub(crate) has_source: bool,
}

impl File<'_> {
    pub(crate) async fn read(self) -> Result<Bytes, DeployError> {
        match tokio::fs::read(self.path).await {
            Ok(wasm) => Ok(wasm.into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let fix = if self.has_source { "run `leveret build`" } else { "build it, or correct its `path`" };
                Err(DeployError::NotBuilt { name: self.name.into(), path: self.path.into(), fix })
            }
            Err(error) => Err(self.refusal(LoadError::Host(format!("it cannot be read: {error}; check its `path`")))),
        }
    }

    pub(crate) async fn compile(self, runtime: &Arc<Runtime>, wasm: Bytes) -> Result<Compiled, DeployError> {
        let runtime = runtime.clone();
        let compile = move || crate::tidy::on_passing_threads(move || runtime.compile(&wasm));
        self.off_the_message_path(|| compile().map_err(|error| LoadError::Host(error.to_string()))?).await
    }

    pub(crate) fn refusal(self, cause: LoadError) -> DeployError {
        DeployError::Component { name: self.name.into(), path: self.path.into(), cause }
    }

    async fn off_the_message_path<T: Send + 'static>(
        self,
        work: impl FnOnce() -> Result<T, LoadError> + Send + 'static,
    ) -> Result<T, DeployError> {
        let done =
            tokio::task::spawn_blocking(work).await.unwrap_or_else(|panic| Err(LoadError::Host(panic.to_string())));
        done.map_err(|cause| self.refusal(cause))
    }
}
