//! From a URL to an authenticated connection.

use std::error::Error;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio_postgres::NoTls;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_rustls::TlsConnector;

use super::connection::Connection;
use super::{DatabaseUrl, error};
use crate::config::DatabaseConfig;

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Sync + Unpin> Socket for S {}

/// Where a database's servers are, and whom to trust.
pub(super) struct Target {
    url: DatabaseUrl,
    tls: TlsConnector,
}

pub(super) struct ConnectError {
    pub(super) cause: String,
    /// Whether waiting may help.
    pub(super) is_passing: bool,
}

/// The very server that a connection is to, whatever its name resolves to later.
#[derive(Clone)]
pub(super) enum Address {
    Tcp { address: SocketAddr, name: String },
    Unix(PathBuf),
}

impl Target {
    pub(super) fn new(config: &DatabaseConfig) -> Result<Self, String> {
        let tls = leveret_sandbox::client_tls(config.ca.as_deref());
        let tls = tls.map_err(|cause| format!("`ca` cannot be used: {cause}"))?;
        Ok(Self { url: config.url.clone(), tls: std::sync::Arc::new(tls).into() })
    }

    /// Tries each host of the URL in turn.
    pub(super) async fn connect(&self) -> Result<Connection, ConnectError> {
        let config = &self.url.config;
        let patience = config.get_connect_timeout().copied().unwrap_or(DEFAULT_CONNECT_TIMEOUT);
        let mut failure = ConnectError::lasting("the URL has no host");
        for (index, host) in config.get_hosts().iter().enumerate() {
            let port = config.get_ports().get(index).or(config.get_ports().first()).copied().unwrap_or(5432);
            match tokio::time::timeout(patience, self.connect_to(host, port)).await {
                Ok(Ok(connection)) => return Ok(connection),
                Ok(Err(error)) => failure = error,
                Err(_) => failure = io::Error::from(io::ErrorKind::TimedOut).into(),
            }
        }
        Err(failure)
    }

    async fn connect_to(&self, host: &Host, port: u16) -> Result<Connection, ConnectError> {
        let (address, mut socket) = match host {
            Host::Tcp(name) => {
                let tcp = TcpStream::connect((name.as_str(), port)).await?;
                (Address::Tcp { address: tcp.peer_addr()?, name: name.clone() }, self.secure(tcp, name).await?)
            }
            Host::Unix(folder) => {
                let address = Address::Unix(folder.join(format!(".s.PGSQL.{port}")));
                (address.clone(), self.dial(&address).await?)
            }
        };
        let (client, startup) = self.url.config.connect_raw(&mut socket, NoTls).await?;
        let is_read_only = ["in_hot_standby", "default_transaction_read_only"]
            .map(|name| startup.parameter(name))
            .contains(&Some("on"));
        if let (TargetSessionAttrs::ReadWrite, true) | (TargetSessionAttrs::ReadOnly, false) =
            (self.url.config.get_target_session_attrs(), is_read_only)
        {
            return Err(io::Error::other("no server is what `target_session_attrs` asks for").into());
        }
        drop(startup);
        let mut cancel_request = Vec::new();
        client.cancel_token().cancel_query_raw(tokio::io::join(tokio::io::empty(), &mut cancel_request), NoTls).await?;
        Ok(Connection::new(socket, address, cancel_request))
    }

    /// A second socket to a server, for a request to cancel.
    pub(super) async fn dial(&self, address: &Address) -> Result<Box<dyn Socket>, ConnectError> {
        match address {
            Address::Tcp { address, name } => self.secure(TcpStream::connect(address).await?, name).await,
            Address::Unix(path) => Ok(Box::new(UnixStream::connect(path).await?)),
        }
    }

    async fn secure(&self, mut tcp: TcpStream, name: &str) -> Result<Box<dyn Socket>, ConnectError> {
        tcp.set_nodelay(true)?;
        let mode = self.url.tls.unwrap_or_else(|| default_tls(name));
        if mode == SslMode::Disable {
            return Ok(Box::new(tcp));
        }
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        tcp.write_all(&request).await?;
        match tcp.read_u8().await? {
            b'S' => {}
            b'N' if mode == SslMode::Prefer => return Ok(Box::new(tcp)),
            b'N' => {
                return Err(ConnectError::lasting(
                    "the server has no TLS; to do without, add `sslmode=disable` to the URL",
                ));
            }
            _ => return Err(io::Error::other("the server did not answer the request for TLS").into()),
        }
        let name = name.to_owned().try_into().map_err(ConnectError::lasting)?;
        match self.tls.connect(name, tcp).await {
            Ok(secured) => Ok(Box::new(secured)),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Err(ConnectError::lasting(format!("TLS failed: {error}; a private authority goes in `ca`")))
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// A password crosses a network in the clear only if the URL says that it may.
fn default_tls(host: &str) -> SslMode {
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    if is_local { SslMode::Disable } else { SslMode::Require }
}

impl ConnectError {
    fn lasting(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), is_passing: false }
    }
}

impl From<io::Error> for ConnectError {
    fn from(error: io::Error) -> Self {
        Self { cause: error.to_string(), is_passing: true }
    }
}

impl From<tokio_postgres::Error> for ConnectError {
    fn from(failure: tokio_postgres::Error) -> Self {
        if let Some(refusal) = failure.as_db_error() {
            return Self { cause: refusal.message().into(), is_passing: error::is_passing(refusal.code().code()) };
        }
        let is_passing = failure.is_closed() || failure.source().is_some_and(|source| source.is::<io::Error>());
        Self {
            cause: failure.source().map_or_else(|| failure.to_string(), |cause| format!("{failure}: {cause}")),
            is_passing,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_unless_the_host_is_this_machine() {
        assert_eq!(["localhost", "127.0.0.1", "::1"].map(default_tls), [SslMode::Disable; 3]);
        assert_eq!(["db", "10.0.0.5", "localhost.example"].map(default_tls), [SslMode::Require; 3]);
    }
}
