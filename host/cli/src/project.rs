//! The two files that commands work from, and the broker that they name.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use leveret_client::{BrokerOptions, BrokerUrl};
use leveret_contract::Contract;
use leveret_worker::Launch;
use leveret_worker::config::{BrokerConfig, Config};
use leveret_worker::management::Management;

use crate::dev::{Found, Session};

const DEFAULT_CONFIG: &str = "leveret.toml";

#[derive(clap::Args)]
pub struct Project {
    /// The deployment's config [default: ./leveret.toml]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Files")]
    config: Option<PathBuf>,
    /// The contract, in place of the config's. With this alone, no config is read unless components are needed
    #[arg(long, global = true, value_name = "FILE", help_heading = "Files")]
    contract: Option<PathBuf>,
}

impl Project {
    pub fn config_path(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(DEFAULT_CONFIG))
    }

    /// What a worker starts from.
    pub fn launch(&self, urls: Vec<BrokerUrl>) -> Launch {
        Launch { config: self.config_path().into(), contract: self.contract.clone(), urls, dev_state: None }
    }

    /// The config and its contract.
    pub fn both(&self) -> Result<(Config, Arc<Contract>)> {
        Ok(self.launch(Vec::new()).read()?)
    }

    /// Where a running host's control socket is.
    pub fn state_folder(&self) -> Result<PathBuf> {
        let (config, named) =
            (self.config_path(), env::var_os("LEVERET_STATE_DIR").is_some_and(|name| !name.is_empty()));
        if !named && Session::find(config)?.is_some() {
            return Ok(Session::state_folder(config));
        }
        Ok(Config::state_folder(config)?)
    }

    /// The contract, and the config unless `--contract` stands in for it.
    pub fn either(&self) -> Result<(Option<Config>, Arc<Contract>)> {
        match (&self.config, &self.contract) {
            (None, Some(contract)) => Ok((None, Contract::load(contract)?.into())),
            _ => self.both().map(|(config, contract)| (Some(config), contract)),
        }
    }
}

#[derive(clap::Args)]
pub struct BrokerArgs {
    /// The broker, in place of the config's. Repeat it for the nodes of a cluster [env: AMQP_URL]
    // Not parsed by clap, whose errors would quote the password.
    #[arg(long = "url", value_name = "URL")]
    urls: Vec<String>,
}

impl BrokerArgs {
    pub fn urls(&self) -> Result<Vec<BrokerUrl>> {
        let from_env = env::var_os("AMQP_URL").filter(|_| self.urls.is_empty()).unwrap_or_default();
        parse_urls(self.urls.iter().map(String::as_str).chain([&*from_env.to_string_lossy()]))
    }

    pub fn options(&self, config: Option<&Config>) -> Result<BrokerOptions> {
        match self.under_dev(config)? {
            Some(found) => found.options(),
            None => self.configured(config),
        }
    }

    fn under_dev(&self, config: Option<&Config>) -> Result<Option<Found>> {
        config.filter(|_| self.urls.is_empty()).map_or(Ok(None), |config| Session::find(&config.file))
    }

    fn configured(&self, config: Option<&Config>) -> Result<BrokerOptions> {
        let urls = self.urls()?;
        match config {
            Some(config) => Ok(config.broker.options(&urls)?),
            None => Ok(BrokerConfig::default_options(&urls)),
        }
    }
}

#[derive(clap::Args)]
pub struct ManagedBrokerArgs {
    #[command(flatten)]
    broker: BrokerArgs,
    /// The broker's management API [default: `management` under [broker], or port 15672 beside a broker on 5672]
    #[arg(long, value_name = "URL", env = "LEVERET_MANAGEMENT_URL", hide_env_values = true)]
    management_url: Option<String>,
}

impl ManagedBrokerArgs {
    pub fn options(&self, config: Option<&Config>) -> Result<(BrokerOptions, Management)> {
        let dev = self.broker.under_dev(config)?;
        let broker = dev.as_ref().map_or_else(|| self.broker.configured(config), Found::options)?;
        let named = dev.as_ref().and_then(|dev| dev.management_url.as_ref()).or(self.management_url.as_ref());
        let url = match (named.filter(|url| !url.is_empty()), config.filter(|_| dev.is_none())) {
            (Some(url), _) => Some(url.parse().map_err(|cause| anyhow!("the management URL is {cause}"))?),
            // The config's is that of the config's broker.
            (None, Some(config)) if self.broker.urls()?.is_empty() => config.broker.management.get()?.clone(),
            (None, _) => None,
        };
        let management = Management::new(url, &broker);
        Ok((broker, management))
    }
}

/// An empty one counts as none.
pub fn parse_urls<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Vec<BrokerUrl>> {
    let urls = texts.into_iter().filter(|url| !url.is_empty()).map(str::parse);
    urls.collect::<Result<_, String>>().map_err(|cause| anyhow!("--url or AMQP_URL is {cause}"))
}

/// Looks up what the user named, and suggests the closest name if there is no such thing.
pub fn named<'a, T>(lack: &str, name: &str, known: impl IntoIterator<Item = (&'a str, T)>) -> Result<T> {
    let mut names = Vec::new();
    for (candidate, found) in known {
        if candidate == name {
            return Ok(found);
        }
        names.push(candidate);
    }
    Err(leveret_contract::diagnostic::Diagnostics::from(leveret_worker::config::no_such(lack, name, &names)).into())
}
