//! HTTP to a registry, its token server and wherever they redirect to.

use std::error::Error;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION, USER_AGENT};
use hyper::{Method, Request, Response, StatusCode};
use tokio::time::timeout;
use url::Url;

use crate::https;

/// For an answer, and then for each next piece of it. A host that has a cached copy starts after this long.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;

pub(super) struct Transport {
    client: https::Client,
    /// Only if the registry itself is reached that way.
    plain_allowed: bool,
}

pub(super) struct Call {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) authorization: Option<HeaderValue>,
    /// The body of a POST.
    pub(super) form: String,
}

pub(super) struct Reply {
    response: Response<Incoming>,
    /// Whether it comes from the server that was asked, and not from one that a redirect led to.
    pub(super) first_hand: bool,
}

impl Transport {
    pub(super) fn new(registry: &Url, ca: Option<&str>) -> Result<Self, String> {
        let client = https::client(ca).map_err(|cause| format!("`registry.ca` cannot be used: {cause}"))?;
        Ok(Self { client, plain_allowed: registry.scheme() == "http" })
    }

    /// Follows redirects, except of a POST. Credentials go only to the server that they were meant for.
    pub(super) async fn send(&self, Call { method, mut url, authorization, form }: Call) -> Result<Reply, String> {
        let meant_for = url.origin();
        for _ in 0..=MAX_REDIRECTS {
            // Errors name no more than this, since a redirect's query is often a signed pass.
            let (server, first_hand) = (url.origin().ascii_serialization(), url.origin() == meant_for);
            if url.scheme() != "https" && !self.plain_allowed {
                return Err(format!("it leads to {server}, which is not HTTPS"));
            }
            let mut request = Request::builder().method(&method).uri(url.as_str());
            request = request.header(USER_AGENT, concat!("leveret/", env!("CARGO_PKG_VERSION")));
            request = match method {
                Method::POST => request.header(CONTENT_TYPE, "application/x-www-form-urlencoded"),
                _ => request.header(ACCEPT, [super::manifest::MEDIA_TYPES, "*/*"].join(", ")),
            };
            if let Some(authorization) = authorization.as_ref().filter(|_| first_hand) {
                request = request.header(AUTHORIZATION, authorization);
            }
            let request = request.body(form.clone().into()).map_err(|error| error.to_string())?;
            let response = timeout(PATIENCE, self.client.request(request))
                .await
                .map_err(|_| format!("{server} gives no answer in {PATIENCE:?}"))?
                .map_err(|error| format!("{server} cannot be reached: {}", explain(&error)))?;

            let onward = response.status().is_redirection() && method != Method::POST;
            match response.headers().get(LOCATION).filter(|_| onward).and_then(|to| url.join(to.to_str().ok()?).ok()) {
                Some(next) => url = next,
                None => return Ok(Reply { response, first_hand }),
            }
        }
        Err(format!("it redirects more than {MAX_REDIRECTS} times"))
    }
}

impl Reply {
    pub(super) fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub(super) fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    pub(super) async fn body(mut self, limit: usize) -> Result<Vec<u8>, String> {
        let mut body = Vec::new();
        while let Some(frame) = timeout(PATIENCE, self.response.frame()).await.map_err(|_| "the download stalled")? {
            let frame = frame.map_err(|error| format!("the download broke off: {}", explain(&error)))?;
            let piece = frame.into_data().unwrap_or_default();
            if body.len() + piece.len() > limit {
                return Err(format!("it sends more than the {limit} bytes expected"));
            }
            body.extend_from_slice(&piece);
        }
        Ok(body)
    }
}

fn explain(error: &(dyn Error + 'static)) -> String {
    let cause = https::root_cause(error);
    if cause.contains("UnknownIssuer") {
        cause + "; for a private authority, set `ca` under [registry]"
    } else if cause.contains("corrupt message") {
        cause + "; for a registry without TLS, write `http://` before its name"
    } else {
        cause
    }
}
