//! OpenTelemetry spans for publishes and calls, and their context in a message's headers.
//!
//! It uses the process's global tracer provider and propagator. A span's parent is the `traceparent` header in the
//! message's options, or else the current context. Spans hold names, ids and sizes, and never an error's text.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use opentelemetry::propagation::{Extractor, Injector};
use opentelemetry::trace::{SpanBuilder, SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, InstrumentationScope, KeyValue, global};

use crate::{Call, CallError, Client, HeaderValue, Publish, PublishError, PublishOptions, headers};

static ENABLED: AtomicBool = AtomicBool::new(true);

/// Makes no spans from now on, which spares a process without a tracer provider their cost.
pub fn disable() {
    ENABLED.store(false, Relaxed);
}

/// Whether spans are made.
pub fn is_enabled() -> bool {
    ENABLED.load(Relaxed)
}

/// Starts a span. It ends when the last clone of its context goes.
pub fn start(span: SpanBuilder, parent: &Context) -> Context {
    let scope = InstrumentationScope::builder("leveret").with_version(env!("CARGO_PKG_VERSION")).build();
    parent.with_span(global::tracer_with_scope(scope).build_with_context(span, parent))
}

/// Marks a span as failed.
pub fn fail(span: &Context, error_type: &str) {
    span.span().set_attribute(KeyValue::new("error.type", error_type.to_owned()));
    span.span().set_status(Status::error(""));
}

/// The span of something that waits for an answer. If it is dropped first, it has failed as `cancelled`.
#[derive(Debug)]
pub struct Pending {
    span: Context,
    is_answered: bool,
}

impl Pending {
    /// Starts it.
    pub fn start(span: SpanBuilder, parent: &Context) -> Self {
        Self { span: start(span, parent), is_answered: false }
    }

    /// What its children take as their parent.
    pub fn context(&self) -> &Context {
        &self.span
    }

    /// Ends it.
    pub fn end(mut self, error_type: Option<&str>) {
        self.is_answered = true;
        if let Some(error_type) = error_type {
            fail(&self.span, error_type);
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if !self.is_answered {
            fail(&self.span, "cancelled");
        }
    }
}

/// One operation on one message, in the terms of OpenTelemetry's conventions for RabbitMQ.
#[derive(Debug, Clone, Copy)]
pub struct Operation<'a> {
    /// `publish`, `call` or `process`.
    pub name: &'static str,
    /// Empty for the default exchange.
    pub exchange: &'a str,
    /// What the exchange routes by.
    pub routing_key: &'a str,
    /// The queue that it was taken from. Absent for a message that is being sent.
    pub queue: Option<&'a str>,
    /// The message's id.
    pub message_id: Option<&'a str>,
    /// Its correlation id.
    pub correlation_id: Option<&'a str>,
    /// The bytes in its body.
    pub size: usize,
}

impl Operation<'_> {
    /// Its span, with `more` attributes after the conventions' own.
    pub fn span(self, more: impl IntoIterator<Item = KeyValue>) -> SpanBuilder {
        let Self { name, exchange, routing_key, queue, .. } = self;
        let parts = [exchange, routing_key, queue.filter(|queue| *queue != routing_key).unwrap_or_default()];
        let destination = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(":");
        let (kind, operation_type) = match queue {
            Some(_) => (SpanKind::Consumer, "process"),
            None => (SpanKind::Producer, "send"),
        };
        // A delivery's routing key may hold an id, and span names must be few.
        let span = SpanBuilder::from_name(format!("{name} {}", queue.unwrap_or(&destination))).with_kind(kind);
        let constant = [
            KeyValue::new("messaging.system", "rabbitmq"),
            KeyValue::new("messaging.operation.name", name),
            KeyValue::new("messaging.operation.type", operation_type),
            KeyValue::new("messaging.destination.name", destination),
            KeyValue::new("messaging.message.body.size", self.size as i64),
        ];
        let optional = [
            ("messaging.rabbitmq.destination.routing_key", Some(routing_key).filter(|key| !key.is_empty())),
            ("messaging.message.id", self.message_id),
            ("messaging.message.conversation_id", self.correlation_id),
        ];
        let optional = optional.into_iter().filter_map(|(key, text)| Some(KeyValue::new(key, text?.to_owned())));
        span.with_attributes(constant.into_iter().chain(optional).chain(more))
    }
}

/// A message's headers, for a propagator to read or add to. Of two with one name, the later counts.
#[derive(Debug, Default)]
pub struct Carrier(pub Vec<(String, HeaderValue)>);

impl Carrier {
    /// The context that the headers name, or else `base`.
    pub fn extract(&self, base: &Context) -> Context {
        global::get_text_map_propagator(|propagator| propagator.extract_with_context(base, self))
    }

    /// Adds the headers that name `context`.
    pub fn inject(&mut self, context: &Context) {
        global::get_text_map_propagator(|propagator| propagator.inject_context(context, self));
    }
}

impl Extractor for Carrier {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(name, _)| name == key).and_then(|(_, value)| headers::text(value))
    }

    fn keys(&self) -> Vec<&str> {
        self.0.iter().map(|(name, _)| name.as_str()).collect()
    }
}

impl Injector for Carrier {
    fn set(&mut self, key: &str, value: String) {
        if !value.is_empty() {
            self.0.push((key.into(), HeaderValue::LongString(value.into())));
        }
    }
}

pub(crate) async fn publish(client: &Client, mut publish: Publish) -> Result<(), PublishError> {
    let Some(to) = client.contract().publishers.get(&publish.publisher) else {
        return client.send_publish(publish).await;
    };
    let named = KeyValue::new("leveret.publisher", publish.publisher.clone());
    let span = begin("publish", (&to.exchange, &to.routing_key), named, publish.body.len(), &mut publish.options);
    let result = client.send_publish(publish).await;
    span.end(result.as_ref().err().map(|error| match error {
        PublishError::Invalid(_) => "invalid",
        PublishError::Unroutable => "unroutable",
        PublishError::Refused(_) => "refused",
        PublishError::Unavailable(_) => "unavailable",
        PublishError::Unconfirmed(_) => "unconfirmed",
        PublishError::Closed => "cancelled",
    }));
    result
}

pub(crate) async fn call(client: &Client, mut call: Call) -> Result<Vec<u8>, CallError> {
    let Some(rpc) = client.contract().rpcs.get(&call.rpc) else { return client.send_call(call).await };
    let named = KeyValue::new("leveret.rpc", call.rpc.clone());
    let span = begin("call", ("", &rpc.queue), named, call.body.len(), &mut call.options.properties);
    let result = client.send_call(call).await;
    span.end(result.as_ref().err().map(|error| match error {
        CallError::Invalid(_) => "invalid",
        CallError::InvalidReply(_) => "invalid-reply",
        CallError::Rpc(error) => error.code.as_str(),
        CallError::HandlerFailed { .. } => "handler-failed",
        CallError::Timeout(_) => "timeout",
        CallError::Cancelled => "cancelled",
        CallError::Technical(_) => "technical",
    }));
    result
}

fn begin(
    name: &'static str,
    (exchange, routing_key): (&str, &str),
    named: KeyValue,
    size: usize,
    options: &mut PublishOptions,
) -> Pending {
    let mut carrier = Carrier(std::mem::take(&mut options.headers));
    let (message_id, correlation_id) = (options.message_id.as_deref(), options.correlation_id.as_deref());
    let operation = Operation { name, exchange, routing_key, queue: None, message_id, correlation_id, size };
    let span = Pending::start(operation.span([named]), &carrier.extract(&Context::current()));
    carrier.inject(span.context());
    options.headers = carrier.0;
    span
}
