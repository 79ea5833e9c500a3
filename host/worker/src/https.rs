//! The HTTP client for the host's own requests: to the management API, a registry or a collector of traces.

use std::error::Error;

use bytes::Bytes;
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};

/// Speaks HTTP/1, with or without TLS, and keeps its connections.
pub type Client = hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

/// A client that trusts the system's authorities, and those in the PEM text `extra_ca`.
pub fn client(extra_ca: Option<&str>) -> Result<Client, String> {
    let tls = leveret_sandbox::client_tls(extra_ca).map_err(|cause| cause.to_string())?;
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().build();
    Ok(hyper_util::client::legacy::Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector))
}

/// The innermost cause, since hyper's own errors say little.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
