//! Sends spans to a collector over OTLP, as the standard `OTEL_*` variables say.

mod encode;
mod exporter;
mod settings;

use std::time::Duration;

use opentelemetry::{KeyValue, global};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::SdkTracerProvider;

use self::exporter::Exporter;
use self::settings::Settings;

/// How long a collector may hold up the exit.
const FLUSH_TIME: Duration = Duration::from_secs(5);

/// Dropping it sends the spans that are left. The runtime that it was started in must still be running.
pub struct Traces(SdkTracerProvider);

/// Starts to export if the command `has_spans` and the environment asks for them. Contexts are passed on regardless.
pub fn start(has_spans: bool) -> anyhow::Result<Option<Traces>> {
    global::set_text_map_propagator(TraceContextPropagator::new());
    let settings = if has_spans { Settings::read(|name| std::env::var(name).ok())? } else { None };
    let Some(settings) = settings else {
        leveret_client::trace::disable();
        return Ok(None);
    };
    // Later ones win.
    let resource = Resource::builder_empty()
        .with_service_name("leveret")
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(settings.service_name.clone().map(|name| KeyValue::new("service.name", name)));
    // The SDK reads the sampler's and the batches' variables. Its queue drops spans when full, and never blocks.
    let provider = SdkTracerProvider::builder()
        .with_resource(resource.build())
        .with_batch_exporter(Exporter::new(settings)?)
        .build();
    global::set_tracer_provider(provider.clone());
    Ok(Some(Traces(provider)))
}

impl Drop for Traces {
    fn drop(&mut self) {
        // The SDK logs a timeout itself.
        let _ = self.0.shutdown_with_timeout(FLUSH_TIME);
    }
}
