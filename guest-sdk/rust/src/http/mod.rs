//! HTTP requests to the hosts in the component's `allow.http`. Redirects are returned, not followed.
//!
//! ```no_run
//! # fn charge() -> leveret::Result<()> {
//! let response = leveret::http::post("https://payments.example/charges")
//!     .header("idempotency-key", "order-1")
//!     .json(&leveret::json!({ "amountCents": 1250 }))?
//!     .send()?
//!     .error_for_status()?;
//! # Ok(()) }
//! ```

#[cfg(target_arch = "wasm32")]
mod wasi;

use std::fmt;
use std::time::Duration;

use serde_core::Serialize;
use serde_core::de::DeserializeOwned;

use crate::error::Cause;

macro_rules! methods {
    ($($name:ident $method:literal,)*) => {$(
        #[doc = concat!("Starts a `", $method, "` request.")]
        pub fn $name(url: impl Into<String>) -> Request {
            Request::new($method, url)
        }
    )*};
}

methods! {
    get "GET",
    post "POST",
    put "PUT",
    patch "PATCH",
    delete "DELETE",
}

/// A request, which does nothing until it is sent.
#[derive(Debug, Clone, PartialEq)]
#[must_use = "a request does nothing until `send` is called"]
#[non_exhaustive]
pub struct Request {
    /// Such as `POST`.
    pub method: String,
    /// With its scheme.
    pub url: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    /// Empty for none.
    pub body: Vec<u8>,
    /// For the whole exchange. Without one, only the handler's own time limit applies.
    pub timeout: Option<Duration>,
}

impl Request {
    /// Starts a request with any method.
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self { method: method.to_uppercase(), url: url.into(), headers: Vec::new(), body: Vec::new(), timeout: None }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_lowercase(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets a JSON body, and its content type unless one is set.
    pub fn json(self, value: &impl Serialize) -> serde_json::Result<Self> {
        let request = self.body(serde_json::to_vec(value)?);
        let has_type = find(&request.headers, "content-type").is_some();
        Ok(if has_type { request } else { request.header("content-type", "application/json") })
    }

    /// Limits the whole exchange, the response's body included.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sends the request and reads the whole response, whatever its status.
    pub fn send(&self) -> Result<Response, Error> {
        let target = Target::parse(&self.url)?;
        #[cfg(target_arch = "wasm32")]
        let response = wasi::send(self, &target);
        #[cfg(not(target_arch = "wasm32"))]
        let response = crate::testing::send(self);

        // Only the origin is named: the rest of a URL may hold a secret, and this text ends up in a header.
        let subject = format!("{} {}", self.method, target.origin);
        match response {
            Ok(response) => Ok(Response { subject, ..response }),
            Err(error) => Err(Error { subject, ..error }),
        }
    }
}

/// A URL that can be requested.
struct Target {
    #[cfg_attr(not(target_arch = "wasm32"), expect(dead_code))]
    uri: ::http::Uri,
    origin: String,
}

impl Target {
    fn parse(url: &str) -> Result<Self, Error> {
        let invalid = |reason: &dyn fmt::Display| Error::lasting(format!("the URL is not valid: {reason}"));
        let uri: ::http::Uri = url.parse().map_err(|error| invalid(&error))?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
            return Err(invalid(&"it must start with http:// or https://"));
        };
        if authority.as_str().contains('@') {
            return Err(invalid(&"send the user and password in an `authorization` header"));
        }
        Ok(Self { origin: format!("{scheme}://{authority}"), uri })
    }
}

/// A whole response.
#[derive(Debug, Clone, PartialEq)]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    /// As it was sent.
    pub body: Vec<u8>,
    subject: String,
}

impl Response {
    /// A response, for a test to answer with.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), subject: String::new() }
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        find(&self.headers, name)
    }

    /// The body as UTF-8.
    pub fn text(&self) -> Result<&str, std::str::Utf8Error> {
        std::str::from_utf8(&self.body)
    }

    /// The body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.body)
    }

    /// Fails unless the status is 2xx. The error is retryable for 408, 429 and 5xx.
    pub fn error_for_status(self) -> Result<Self, Error> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let retryable = matches!(self.status, 408 | 429 | 500..);
        Err(Error { subject: self.subject, cause: Cause { text: format!("status {}", self.status), retryable } })
    }
}

fn find<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

/// A request failed. Passed up by `?`, it is retryable if [`Error::is_retryable`] says so.
#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    subject: String,
    cause: Cause,
}

impl Error {
    /// A connection that failed, broke or timed out. A test can answer with one.
    pub fn connection(reason: impl Into<String>) -> Self {
        Self { subject: "an HTTP request".into(), cause: Cause { text: reason.into(), retryable: true } }
    }

    fn lasting(reason: impl Into<String>) -> Self {
        let mut error = Self::connection(reason);
        error.cause.retryable = false;
        error
    }

    /// True for a failed connection and a passing status; false for a denied or malformed request.
    pub fn is_retryable(&self) -> bool {
        self.cause.retryable
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed", self.subject)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.cause)
    }
}

#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests {
    use super::*;
    use crate::testing::Host;

    fn outcome(url: &str, answer: Result<Response, Error>) -> crate::Result<u16> {
        Host::new().on_http(move |_| answer.clone());
        Ok(get(url).send()?.error_for_status()?.status)
    }

    #[test]
    fn only_passing_failures_are_retryable() {
        let status = |status| outcome("https://a.example/x?key=secret", Ok(Response::new(status, "")));
        assert_eq!(status(204), Ok(204));
        assert_eq!(status(503), Err(crate::Error::retryable("GET https://a.example failed: status 503")));
        assert!(status(429).is_err_and(|error| error.is_retryable()));
        assert!(status(402).is_err_and(|error| !error.is_retryable()));
        assert!(status(302).is_err_and(|error| !error.is_retryable()));
        assert!(outcome("http://a.example", Err(Error::connection("refused"))).is_err_and(|e| e.is_retryable()));
    }

    #[test]
    fn a_malformed_url_is_refused_without_being_quoted() {
        for url in ["a.example/secret", "ftp://a.example/secret", "https://me:secret@a.example", "http://a b/secret"] {
            let error = outcome(url, Ok(Response::new(200, ""))).unwrap_err();
            assert!(!error.is_retryable() && !error.to_string().contains("secret"), "{url}: {error}");
        }
    }
}
