//! The two files that commands work from.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use leveret_client::BrokerUrl;
use leveret_contract::Contract;
use leveret_worker::Launch;
use leveret_worker::config::Config;

use crate::dev::Session;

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
