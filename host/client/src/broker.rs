//! Where the broker is, and one try at reaching it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use lapin::protocol::{AMQPErrorKind, AMQPHardError, AMQPSoftError};
use lapin::tcp::{AMQPUriTcpExt, RustlsConnector};
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{Connection, ConnectionProperties, ErrorKind};

use crate::{Invalid, Tls, TopologyMode, tls};

/// However patient the caller is, a node that is silent for this long is tried afresh.
const LONGEST_TRY: Duration = Duration::from_secs(30);

/// How to reach a broker, or the nodes of a cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BrokerOptions {
    /// Tried in turn.
    pub urls: Vec<BrokerUrl>,
    /// A connection that is silent for two of these is dead. A URL's own `heartbeat` wins.
    pub heartbeat: Duration,
    /// The time for one try at all of the URLs.
    pub connect_timeout: Duration,
    /// The time for the broker to confirm a message.
    pub confirm_timeout: Duration,
    /// Whether the contract's topology is declared or only looked for.
    pub topology: TopologyMode,
    /// For `amqps` URLs.
    pub tls: Tls,
}

impl BrokerOptions {
    /// The defaults for these URLs.
    pub fn new(urls: impl IntoIterator<Item = BrokerUrl>) -> Self {
        Self {
            urls: urls.into_iter().collect(),
            heartbeat: Duration::from_secs(10),
            connect_timeout: Duration::from_secs(30),
            confirm_timeout: Duration::from_secs(30),
            topology: TopologyMode::default(),
            tls: Tls::default(),
        }
    }

    pub(crate) async fn connect(&self, url: &BrokerUrl, name: &str) -> Result<Connection, Attempt> {
        let mut uri = url.0.clone();
        uri.query.heartbeat.get_or_insert(u16::try_from(self.heartbeat.as_secs().max(1)).unwrap_or(u16::MAX));
        let properties = ConnectionProperties::default().with_connection_name(name.into());
        let tls = (uri.scheme == AMQPScheme::AMQPS).then(|| self.tls.connector()).transpose().map_err(|cause| {
            Attempt { url: url.to_string(), cause: format!("TLS is not set up right: {cause}"), refused: true }
        })?;
        let connecting = dial(uri, tls, properties);
        // A share each, so that a silent node leaves time for the others.
        let patience =
            (self.connect_timeout / u32::try_from(self.urls.len()).unwrap_or(u32::MAX).max(1)).min(LONGEST_TRY);
        match tokio::time::timeout(patience, connecting).await {
            Ok(Ok(connection)) => Ok(connection),
            Ok(Err(error)) => Err(Attempt::explain(url, &error)),
            Err(_) => {
                Err(Attempt { url: url.to_string(), cause: format!("no answer in {patience:?}"), refused: false })
            }
        }
    }
}

/// The defaults for one URL, or for those of a cluster with white space between them.
impl FromStr for BrokerOptions {
    type Err = Invalid;

    fn from_str(urls: &str) -> Result<Self, Invalid> {
        let urls: Result<Vec<_>, String> = urls.split_whitespace().map(str::parse).collect();
        urls.map(Self::new).map_err(|cause| Invalid(format!("the broker's address is {cause}")))
    }
}

async fn dial(
    uri: AMQPUri,
    tls: Option<RustlsConnector>,
    properties: ConnectionProperties,
) -> lapin::Result<Connection> {
    let runtime = lapin::runtime::default_runtime()?;
    Connection::connector(
        uri,
        runtime,
        async move |uri, runtime| {
            let plain = AMQPUri { scheme: AMQPScheme::AMQP, ..uri };
            let stream = plain.connect_async(&runtime).await?;
            Ok(match &tls {
                Some(tls) => stream.into_rustls(tls, &plain.authority.host).await?,
                None => stream,
            })
        },
        properties,
    )
    .await
}

/// An `amqp` or `amqps` URL. It is always shown without its password.
#[derive(Clone, PartialEq, Eq)]
pub struct BrokerUrl(AMQPUri);

impl BrokerUrl {
    /// Its parts, the password among them.
    pub fn uri(&self) -> &AMQPUri {
        &self.0
    }
}

impl FromStr for BrokerUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const EXPECTED: &str =
            "not a URL like amqp://user:password@host:5672/vhost, with `/`, `#` and `?` in a password percent-encoded";
        // Part of such a password would be taken for the port or the virtual host, and be shown as one.
        let tail = text.split_once("://").and_then(|(_, rest)| rest.split_once(['/', '?', '#']));
        if tail.is_some_and(|(_, tail)| tail.contains('@')) {
            return Err(format!("{EXPECTED}, as is an `@` in a virtual host"));
        }
        let mut uri: AMQPUri = text.parse().map_err(|cause| format!("{EXPECTED} ({cause})"))?;
        // People end a URL with a slash and mean the default virtual host, as most other clients take it.
        if uri.vhost.is_empty() {
            uri.vhost = "/".into();
        }
        Ok(Self(uri))
    }
}

impl fmt::Display for BrokerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let AMQPUri { scheme, authority, vhost, .. } = &self.0;
        write!(f, "{scheme}://{}@{}:{}", authority.userinfo.username, authority.host, authority.port)?;
        if vhost != "/" {
            write!(f, "/{vhost}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for BrokerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Why one URL gave no connection.
#[derive(Debug, Clone)]
pub(crate) struct Attempt {
    url: String,
    cause: String,
    refused: bool,
}

impl Attempt {
    fn explain(url: &BrokerUrl, error: &lapin::Error) -> Self {
        let (cause, refused) = match error.kind() {
            ErrorKind::ProtocolError(error) => match error.kind() {
                AMQPErrorKind::Soft(AMQPSoftError::ACCESSREFUSED) => {
                    ("the broker refused the login; check the user name and password".to_owned(), true)
                }
                AMQPErrorKind::Hard(AMQPHardError::NOTALLOWED) => {
                    (format!("{}; check the virtual host and the user's permissions", error.get_message()), true)
                }
                _ => (error.get_message().to_string(), false),
            },
            ErrorKind::IOError(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(failure) => (format!("TLS failed: {}", tls::explain(failure)), true),
                None => (error.to_string(), false),
            },
            _ => (error.to_string(), false),
        };
        Self { url: url.to_string(), cause, refused }
    }
}

/// No URL gave a connection.
#[derive(Debug, Clone)]
pub struct ConnectError(pub(crate) Vec<Attempt>);

impl ConnectError {
    /// Whether every node answered and said no, so that waiting will not help.
    pub fn is_refusal(&self) -> bool {
        self.0.iter().all(|attempt| attempt.refused)
    }
}

impl fmt::Display for ConnectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("no broker URL is set");
        }
        let attempts: Vec<_> = self.0.iter().map(|attempt| format!("{}: {}", attempt.url, attempt.cause)).collect();
        write!(f, "cannot connect to {}", attempts.join("; nor to "))?;
        if !self.is_refusal() {
            f.write_str(". Is RabbitMQ running there? Start it, or correct the URL; AMQP's usual port is 5672")?;
        }
        Ok(())
    }
}

impl std::error::Error for ConnectError {}

/// The broker's own words for a protocol error, or else lapin's.
pub fn describe(error: &lapin::Error) -> String {
    match error.kind() {
        ErrorKind::ProtocolError(error) => error.get_message().to_string(),
        _ => error.to_string(),
    }
}

/// The code with which the broker closed a channel.
pub(crate) fn channel_error(error: &lapin::Error) -> Option<&AMQPSoftError> {
    match error.kind() {
        ErrorKind::ProtocolError(error) => match error.kind() {
            AMQPErrorKind::Soft(code) => Some(code),
            AMQPErrorKind::Hard(_) => None,
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_never_shows_its_password() {
        let url: BrokerUrl = "amqp://shop:hunter2@rabbit:5673/orders".parse().unwrap();
        assert_eq!(format!("{url} {url:?}"), "amqp://shop@rabbit:5673/orders amqp://shop@rabbit:5673/orders");
        let passwords = ["hunter2/x", "hunter2#", "/hunter2", "12/hunter2", "12?hunter2", "12#hunter2"];
        for broken in passwords.map(|password| format!("amqp://shop:{password}@rabbit")) {
            assert!(!broken.parse::<BrokerUrl>().unwrap_err().contains("hunter2"));
        }
        assert!(!"shop:hunter2@rabbit".parse::<BrokerUrl>().unwrap_err().contains("hunter2"));
    }

    #[test]
    fn a_trailing_slash_is_the_default_virtual_host() {
        assert_eq!("amqp://rabbit/".parse::<BrokerUrl>(), "amqp://rabbit".parse());
    }
}
