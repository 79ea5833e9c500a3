//! `wasi:http`: outgoing requests to the origins in `allow.http`.

mod gateway;
mod patience;
mod rule;

use std::sync::Arc;

use tokio::sync::Semaphore;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

pub(crate) use self::gateway::Gateway;
pub use self::rule::HttpRule;
use self::rule::Origin;
use super::console::Console;

/// Requests of one instance that wait for a response. More queue up, so that one guest cannot take every socket.
const MAX_PENDING_REQUESTS: usize = 32;

type Done = Box<dyn Future<Output = Result<(), Error>> + Send>;

pub(crate) struct Hooks {
    gateway: Arc<Gateway>,
    console: Console,
    pending: Arc<Semaphore>,
}

impl Hooks {
    pub(crate) fn new(gateway: Arc<Gateway>, console: Console) -> Self {
        Self { gateway, console, pending: Arc::new(Semaphore::new(MAX_PENDING_REQUESTS)) }
    }
}

impl WasiHttpHooks for Hooks {
    // The client derives it from the URL that was checked. Guests may not set it.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Done), Error>> + Send> {
        let denied = || Box::new(async { Err(Error::HttpRequestDenied) });
        let Some(origin) = Origin::of(request.uri()).filter(|_| request.method() != http::Method::CONNECT) else {
            self.console.refuse(
                "an HTTP request was denied: CONNECT, user info in the URL and bad ports are never allowed".into(),
            );
            return denied();
        };
        let Some(client) = self.gateway.client_for(&origin) else {
            deny(&self.console, "an HTTP request", &origin);
            return denied();
        };

        let (mut head, body) = request.into_parts();
        let on_response = self.console.invocation().and_then(|invocation| invocation.on_request(&mut head));
        let request = http::Request::from_parts(head, body);

        let (console, pending) = (self.console.clone(), self.pending.clone());
        let RequestOptions { connect_timeout, first_byte_timeout, between_bytes_timeout } = options.unwrap_or_default();
        Box::new(async move {
            let _turn = pending.acquire().await;
            let sending = gateway::send(client, request);
            let response = match first_byte_timeout {
                Some(patience) => {
                    tokio::time::timeout(patience.saturating_add(connect_timeout.unwrap_or_default()), sending)
                        .await
                        .unwrap_or(Err(Error::ConnectionReadTimeout))
                }
                None => sending.await,
            };
            if let Some(on_response) = on_response {
                let result = response.as_ref().map(http::Response::status).map_err(case_of);
                on_response(result.as_ref().copied().map_err(String::as_str));
            }
            if let Err(Error::DestinationIpProhibited) = response {
                deny(
                    &console,
                    "an HTTP request through a wildcard to a loopback, private or link-local address",
                    &origin,
                );
            }
            Ok((response?.map(|body| patience::limit(body, between_bytes_timeout)), Box::new(async { Ok(()) }) as Done))
        })
    }
}

/// The name of an error's case, without what it carries.
fn case_of(error: &Error) -> String {
    format!("{error:?}").chars().take_while(char::is_ascii_alphanumeric).collect()
}

fn deny(console: &Console, what: &str, origin: &Origin) {
    console.deny(what, &format!("`allow.http = [\"{origin}\"]`"));
}
