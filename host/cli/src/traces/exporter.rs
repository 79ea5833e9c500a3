//! Posts batches of spans to the collector. The SDK calls it from a thread of its own, one batch at a time.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::anyhow;
use bytes::Bytes;
use flate2::write::GzEncoder;
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, RETRY_AFTER, USER_AGENT};
use hyper::{Method, Request};
use leveret_worker::https;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};
use tokio::runtime::Handle;

use super::encode;
use super::settings::Settings;

/// Short, so that a command's exit does not wait long for a collector that is not there.
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];
const MAX_RESPONSE_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(super) struct Exporter {
    collector: Arc<Collector>,
    runtime: Handle,
    resource: Resource,
    is_failing: AtomicBool,
}

#[derive(Debug)]
struct Collector {
    client: https::Client,
    settings: Settings,
}

struct Failure {
    cause: String,
    /// The least time to wait before another try, if one may help.
    retry_after: Option<Duration>,
}

impl Exporter {
    pub(super) fn new(mut settings: Settings) -> anyhow::Result<Self> {
        let client = https::client(settings.authority.as_deref())
            .map_err(|cause| anyhow!("OTEL_EXPORTER_OTLP_CERTIFICATE cannot be used: {cause}"))?;

        let headers = &mut settings.headers;
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(concat!("leveret/", env!("CARGO_PKG_VERSION"))));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-protobuf"));
        if settings.gzip {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        Ok(Self {
            collector: Collector { client, settings }.into(),
            runtime: Handle::current(),
            resource: Resource::builder_empty().build(),
            is_failing: false.into(),
        })
    }

    async fn send(&self, spans: &[SpanData]) -> anyhow::Result<()> {
        let mut body = encode::request(&self.resource, spans);
        if self.collector.settings.gzip {
            let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(&body)?;
            body = encoder.finish()?;
        }
        let collector = self.collector.clone();
        self.runtime
            .spawn(async move {
                let timeout = collector.settings.timeout;
                match tokio::time::timeout(timeout, collector.deliver(body.into())).await {
                    Ok(result) => result.map_err(|failure| anyhow!(failure.cause)),
                    Err(_) => Err(anyhow!("it did not take them in {timeout:?}")),
                }
            })
            .await?
    }
}

impl SpanExporter for Exporter {
    /// Logs once for each outage. The SDK would log an error for each batch.
    async fn export(&self, spans: Vec<SpanData>) -> OTelSdkResult {
        let result = self.send(&spans).await;
        let collector = self.collector.settings.endpoint.authority().map(|authority| authority.as_str());
        match (self.is_failing.swap(result.is_err(), Relaxed), result) {
            (false, Err(cause)) => tracing::warn!(collector, %cause, "cannot export spans; dropping them meanwhile"),
            (true, Ok(())) => tracing::info!(collector, "exporting spans again"),
            _ => {}
        }
        Ok(())
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.resource = resource.clone();
    }
}

impl Collector {
    async fn deliver(&self, body: Bytes) -> Result<(), Failure> {
        for delay in RETRY_DELAYS {
            match self.post(body.clone()).await {
                Err(Failure { retry_after: Some(least), .. }) => tokio::time::sleep(delay.max(least)).await,
                result => return result,
            }
        }
        self.post(body).await
    }

    async fn post(&self, body: Bytes) -> Result<(), Failure> {
        let mut request = Request::new(Full::from(body));
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.settings.endpoint.clone();
        *request.headers_mut() = self.settings.headers.clone();
        let response = self.client.request(request).await.map_err(|error| {
            let root = https::root_cause(&error);
            let hint =
                if self.settings.endpoint.port_u16() == Some(4317) { "; 4317 is gRPC's port, so try 4318" } else { "" };
            Failure { cause: format!("{root}{hint}"), retry_after: Some(Duration::ZERO) }
        })?;
        let (head, body) = response.into_parts();
        // Read only so that the connection can be used again.
        let _ = Limited::new(body, MAX_RESPONSE_BYTES).collect().await;
        if head.status.is_success() {
            return Ok(());
        }
        let seconds = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u32>().ok());
        let may_pass = matches!(head.status.as_u16(), 429 | 502..=504);
        Err(Failure {
            cause: format!("it answered {}", head.status),
            retry_after: may_pass.then(|| Duration::from_secs(seconds.unwrap_or(0).into())),
        })
    }
}
