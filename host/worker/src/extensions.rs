//! What a deployment loads beside its components.

use std::sync::Arc;

use leveret_sandbox::{Compiled, Middleware, Runtime, Settings};
use tokio::sync::OnceCell;

use crate::config::{ComponentConfig, Config, MiddlewareConfig};
use crate::loader::File;
use crate::{DeployError, Loader};

/// What handlers may do to the world, of all that the config grants them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Effects {
    /// Everything.
    #[default]
    All,
    /// Everything, but what they write to a database is rolled back.
    Uncommitted,
    /// They reach no network and no database, and change no file.
    None,
}

/// Loads each thing when a component first needs it, so that a command needs only the variables that it uses.
pub(crate) struct Extensions {
    config: Arc<Config>,
    runtime: Arc<Runtime>,
    effects: Effects,
    common_middleware: OnceCell<Vec<Arc<Middleware>>>,
}

/// What goes with one component, whichever version of it runs.
pub(crate) struct Attached {
    /// Outermost first.
    pub(crate) middleware: Vec<Arc<Middleware>>,
}

impl Extensions {
    pub(crate) fn new(config: Arc<Config>, runtime: &Arc<Runtime>) -> Self {
        Self { config, runtime: runtime.clone(), effects: Effects::All, common_middleware: OnceCell::new() }
    }

    /// The settings to load a component with.
    pub(crate) fn settings(&self, configured: &Settings) -> Settings {
        let mut settings = configured.clone();
        if self.effects == Effects::None {
            settings.grants.withhold();
        }
        settings
    }

    pub(crate) async fn attach(&self, component: &ComponentConfig) -> Result<Arc<Attached>, DeployError> {
        let common = self.common_middleware.get_or_try_init(|| self.start(&self.config.middleware)).await?;
        let middleware = common.iter().cloned().chain(self.start(&component.middleware).await?).collect();
        Ok(Arc::new(Attached { middleware }))
    }

    async fn start(&self, list: &[MiddlewareConfig]) -> Result<Vec<Arc<Middleware>>, DeployError> {
        let mut started = Vec::new();
        for config in list {
            let middleware = self.load(config, config.sandbox.get()?).await?;
            middleware.warm().await.map_err(|cause| file_of(config).refusal(cause))?;
            started.push(middleware.into());
        }
        Ok(started)
    }

    async fn compile(&self, config: &MiddlewareConfig) -> Result<Compiled, DeployError> {
        let file = file_of(config);
        file.compile(&self.runtime, file.read().await?).await
    }

    async fn load(&self, config: &MiddlewareConfig, settings: &Settings) -> Result<Middleware, DeployError> {
        Middleware::load(&self.runtime, &self.compile(config).await?, self.settings(settings))
            .map_err(|cause| file_of(config).refusal(cause))
    }
}

fn file_of(config: &MiddlewareConfig) -> File<'_> {
    File { name: &config.name, path: &config.path, has_source: false }
}

impl Loader {
    /// Limits what the handlers and middleware that it loads from now on may do.
    pub fn with_effects(mut self, effects: Effects) -> Self {
        self.extensions.effects = effects;
        self
    }

    /// Compiles the file of some middleware.
    pub async fn compile_middleware(&self, config: &MiddlewareConfig) -> Result<Compiled, DeployError> {
        self.extensions.compile(config).await
    }

    /// Checks that a file is middleware. It needs no variables, and runs no guest code.
    pub async fn check_middleware(&self, config: &MiddlewareConfig) -> Result<(), DeployError> {
        self.extensions.load(config, config.sandbox.or_defaults()).await.map(drop)
    }
}
