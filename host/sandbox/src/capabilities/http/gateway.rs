//! A component's pooled connections.

use std::error::Error as _;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use http_body_util::BodyExt;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::ClientConfig;
use wasmtime_wasi_http::{Error, WasiBody};

use super::rule::{HttpRule, Origin, Reach, is_public};
use crate::{Grants, LoadError, client_tls};

/// Well under a handler's default time, so that it sees the failure and can say what failed.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) type Pooled = Client<HttpsConnector<HttpConnector<Resolver>>, WasiBody>;

pub(crate) struct Gateway {
    rules: Vec<HttpRule>,
    /// One for each [`Reach`], and none if there are no rules.
    clients: Vec<(Reach, Pooled)>,
}

impl Gateway {
    pub(crate) fn new(grants: &Grants) -> Result<Self, LoadError> {
        let mut clients = Vec::new();
        if !grants.http.is_empty() {
            let tls = client_tls(grants.http_ca.as_deref())
                .map_err(|cause| LoadError::Host(format!("`http_ca` cannot be used: {cause}")))?;
            clients.extend([Reach::Public, Reach::Any].map(|reach| (reach, client(tls.clone(), reach))));
        }
        Ok(Self { rules: grants.http.clone(), clients })
    }

    /// The client for requests to `origin`, if a rule covers it.
    pub(super) fn client_for(&self, origin: &Origin) -> Option<Pooled> {
        let wanted = origin.reach(&self.rules)?;
        self.clients.iter().find(|(reach, _)| *reach == wanted).map(|(_, client)| client.clone())
    }
}

fn client(tls: ClientConfig, reach: Reach) -> Pooled {
    let mut tcp = HttpConnector::new_with_resolver(Resolver(reach));
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let connector =
        HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().wrap_connector(tcp);
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(Duration::from_secs(30))
        .build(connector)
}

/// Sends one request. Redirects are the guest's to follow, and so are checked like any other request.
pub(super) async fn send(client: Pooled, request: http::Request<WasiBody>) -> Result<http::Response<WasiBody>, Error> {
    match client.request(request).await {
        Ok(response) => Ok(response.map(|body| body.map_err(Error::Hyper).boxed_unsync())),
        Err(error) => {
            tracing::debug!(?error, "an HTTP request failed");
            let known = std::iter::successors(error.source(), |&cause| inner(cause)).find_map(classify);
            Err(known.unwrap_or(if error.is_connect() {
                Error::DestinationUnavailable
            } else {
                Error::ConnectionTerminated
            }))
        }
    }
}

/// `io::Error::source` skips the error that it wraps.
fn inner<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a (dyn std::error::Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    }
}

fn classify(cause: &(dyn std::error::Error + 'static)) -> Option<Error> {
    if let Some(error) = cause.downcast_ref::<rustls::Error>() {
        let certificate = matches!(error, rustls::Error::InvalidCertificate(_));
        return Some(if certificate { Error::TlsCertificateError } else { Error::TlsProtocolError });
    }
    match cause.downcast_ref() {
        Some(ResolveError::Inside) => return Some(Error::DestinationIpProhibited),
        Some(ResolveError::Lookup(_)) => return Some(Error::DnsError { rcode: None, info_code: None }),
        None => {}
    }
    match cause.downcast_ref::<io::Error>()?.kind() {
        io::ErrorKind::ConnectionRefused => Some(Error::ConnectionRefused),
        io::ErrorKind::TimedOut => Some(Error::ConnectionTimeout),
        _ => None,
    }
}

/// Judges the very addresses that are then connected to, so a name cannot change its answer in between.
#[derive(Clone)]
pub(super) struct Resolver(Reach);

#[derive(Debug, thiserror::Error)]
pub(super) enum ResolveError {
    #[error("the name has only loopback, private or link-local addresses")]
    Inside,
    #[error("{0}")]
    Lookup(io::Error),
}

impl tower_service::Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = ResolveError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, ResolveError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), ResolveError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let reach = self.0;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await.map_err(ResolveError::Lookup)?;
            let allowed: Vec<_> = found.filter(|address| reach == Reach::Any || is_public(address.ip())).collect();
            if allowed.is_empty() { Err(ResolveError::Inside) } else { Ok(allowed.into_iter()) }
        })
    }
}
