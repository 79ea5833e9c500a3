//! The admin port. It only reports: nothing can be changed through it.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::health::Health;
use crate::metrics;
use crate::supervisor::Supervisor;

/// With these two, idle clients cannot use up the process's files.
const MAX_CONNECTIONS: usize = 128;
const CONNECTION_TIME: Duration = Duration::from_secs(10);

/// It answers from the first moment, and `supervisor` is set once the components are loaded.
pub(crate) async fn serve(listener: TcpListener, health: Arc<Health>, supervisor: Arc<OnceLock<Arc<Supervisor>>>) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of files, most likely, which does not pass at once.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (health, supervisor) = (health.clone(), supervisor.clone());
        tokio::spawn(async move {
            let service = service_fn(|request| {
                std::future::ready(Ok::<_, Infallible>(answer(
                    request.method(),
                    request.uri().path(),
                    &health,
                    supervisor.get(),
                )))
            });
            let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
            // A client that hangs up or dawdles is its own concern.
            let _ = tokio::time::timeout(CONNECTION_TIME, connection).await;
            drop(slot);
        });
    }
}

fn answer(method: &Method, path: &str, health: &Health, supervisor: Option<&Arc<Supervisor>>) -> Response<Full<Bytes>> {
    let (status, text) = match path {
        _ if ![Method::GET, Method::HEAD].contains(method) => {
            (StatusCode::METHOD_NOT_ALLOWED, "this port is read-only".into())
        }
        "/healthz" => (StatusCode::OK, "ok".into()),
        "/readyz" => match health.readiness() {
            Ok(()) => (StatusCode::OK, "ready".into()),
            Err(why) => (StatusCode::SERVICE_UNAVAILABLE, why),
        },
        "/metrics" => match metrics::render(supervisor.map(|supervisor| supervisor.status()).as_ref()) {
            Ok(page) => return respond(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", page),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        },
        _ => (StatusCode::NOT_FOUND, "the paths here are /healthz, /readyz and /metrics".to_owned()),
    };
    respond(status, "text/plain; charset=utf-8", text + "\n")
}

fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
