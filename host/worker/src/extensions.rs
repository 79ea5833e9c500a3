//! What a deployment loads beside its components.

use std::collections::HashMap;
use std::sync::Arc;

use leveret_sandbox::{Compiled, Middleware, Runtime, Settings};
use tokio::sync::{Mutex, OnceCell};

use crate::config::{ComponentConfig, Config, DeduplicateConfig, MiddlewareConfig, Transactions};
use crate::database::{Database, Session};
use crate::deduplicate::Deduplicator;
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
    databases: Mutex<HashMap<String, Arc<Database>>>,
}

/// What goes with one component, whichever version of it runs.
pub(crate) struct Attached {
    /// Outermost first.
    pub(crate) middleware: Vec<Arc<Middleware>>,
    /// Those that it or its middleware is granted, by name.
    pub(crate) databases: HashMap<String, Arc<Database>>,
    pub(crate) deduplicator: Option<Deduplicator>,
    transactions: Transactions,
    commits: bool,
}

impl Attached {
    pub(crate) fn session(&self) -> Session {
        Session::new(self.transactions, self.commits)
    }

    pub(crate) fn uses_databases(&self) -> bool {
        !self.databases.is_empty() || self.deduplicator.is_some()
    }
}

impl Extensions {
    pub(crate) fn new(config: Arc<Config>, runtime: &Arc<Runtime>) -> Self {
        Self {
            config,
            runtime: runtime.clone(),
            effects: Effects::All,
            common_middleware: OnceCell::new(),
            databases: Mutex::default(),
        }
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

        let running = component.running.get()?;
        let layers =
            self.config.middleware.iter().chain(&component.middleware).map(|layer| layer.sandbox.or_defaults());
        let mut databases = HashMap::new();
        for name in layers.chain([&running.sandbox]).flat_map(|settings| self.settings(settings).grants.database) {
            databases.insert(name.clone(), self.database(&name).await?);
        }
        let mut deduplicator = None;
        if let Some(config) = &running.storage.deduplicate {
            let (database, patience) = (self.keys(config).await?, running.sandbox.limits.timeout);
            deduplicator = Some(Deduplicator { config: config.clone(), database, patience });
        }
        let (transactions, commits) = (running.storage.transactions, self.effects == Effects::All);
        Ok(Arc::new(Attached { middleware, databases, deduplicator, transactions, commits }))
    }

    async fn database(&self, name: &str) -> Result<Arc<Database>, DeployError> {
        let mut open = self.databases.lock().await;
        if let Some(database) = open.get(name) {
            return Ok(database.clone());
        }
        let config = self.config.databases.get(name).ok_or_else(|| unusable(name, "it is not in the config".into()))?;
        let database = Database::open(name, config.get()?, self.effects == Effects::All).await;
        let database = database.map_err(|cause| unusable(name, format!("cannot connect: {cause}")))?;
        Ok(open.entry(name.into()).or_insert(database).clone())
    }

    /// The database that holds a component's keys, unless it has no table and none may be made.
    async fn keys(&self, config: &DeduplicateConfig) -> Result<Option<Arc<Database>>, DeployError> {
        if self.effects == Effects::None {
            return Ok(None);
        }
        let (database, commits) = (self.database(&config.database).await?, self.effects == Effects::All);
        let has_keys = database.has_keys(commits).await.map_err(|cause| unusable(&config.database, cause))?;
        if commits {
            database.keep_sweeping(config.keep);
        }
        Ok(has_keys.then_some(database))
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

fn unusable(name: &str, cause: String) -> DeployError {
    DeployError::Database { name: name.into(), cause }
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
