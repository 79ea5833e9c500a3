//! `[broker]`.

use leveret_client::{BrokerOptions, BrokerUrl, Tls, TopologyMode};
use leveret_contract::diagnostic::Diagnostics;

use super::reader::{Deferred, Table};
use super::values::{duration, one_of};
use crate::management::ManagementUrl;

/// RabbitMQ as it is installed.
const DEFAULT_URL: &str = "amqp://guest:guest@127.0.0.1:5672";

/// How to reach the broker.
#[derive(Debug, Clone)]
pub struct BrokerConfig {
    /// Apart from the rest, since `--url` makes their variables needless.
    urls: Deferred<Vec<BrokerUrl>>,
    rest: Deferred<BrokerOptions>,
    /// Where the management API is, for `dlq` and `topology plan`.
    pub management: Deferred<Option<ManagementUrl>>,
}

impl BrokerConfig {
    pub(super) fn read(table: &Table<'_>) -> Self {
        let urls =
            table.reader.deferred(|| table.items("urls").iter().filter_map(|url| url.parse(str::parse)).collect());
        let rest = table.reader.deferred(|| {
            let defaults = BrokerOptions::new([]);
            let modes = [("declare", TopologyMode::Declare), ("verify", TopologyMode::Verify)];
            BrokerOptions {
                heartbeat: table.parse("heartbeat", duration).unwrap_or(defaults.heartbeat),
                connect_timeout: table.parse("connect_timeout", duration).unwrap_or(defaults.connect_timeout),
                confirm_timeout: table.parse("confirm_timeout", duration).unwrap_or(defaults.confirm_timeout),
                topology: table.parse("topology", one_of(&modes)).unwrap_or_default(),
                tls: read_tls(&table.table("tls")),
                ..defaults
            }
        });
        let management = table.reader.deferred(|| table.parse("management", str::parse));
        Self { urls, rest, management }
    }

    /// The options, with `urls` in place of the file's if there are any.
    pub fn options(&self, urls: &[BrokerUrl]) -> Result<BrokerOptions, Diagnostics> {
        let urls = if urls.is_empty() { self.urls.get()? } else { urls };
        Ok(BrokerOptions { urls: or_local(urls), ..self.rest.get()?.clone() })
    }

    /// The options where there is no config.
    pub fn default_options(urls: &[BrokerUrl]) -> BrokerOptions {
        BrokerOptions::new(or_local(urls))
    }
}

fn or_local(urls: &[BrokerUrl]) -> Vec<BrokerUrl> {
    if urls.is_empty() { DEFAULT_URL.parse().into_iter().collect() } else { urls.to_vec() }
}

fn read_tls(table: &Table<'_>) -> Tls {
    let identity = match (table.get("cert"), table.get("key")) {
        (Some(cert), Some(key)) => cert.file().zip(key.file()),
        (Some(half), None) | (None, Some(half)) => {
            half.refuse("a client certificate needs both `cert` and `key`");
            None
        }
        (None, None) => None,
    };
    Tls { ca: table.get("ca").and_then(|ca| ca.file()), identity }
}
