//! Which broker a command talks to: the one that is typed, `dev`'s, the environment's or the config's.

use std::env;

use anyhow::{Result, anyhow};
use leveret_client::{BrokerOptions, BrokerUrl};
use leveret_worker::config::{BrokerConfig, Config};
use leveret_worker::management::Management;

use crate::dev::{Found, Session};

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
