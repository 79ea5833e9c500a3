//! A message's place in a trace: its span, the spans of what its handler sends, and the headers that link them.
//!
//! With tracing off there are no spans, and what the handler sends carries the context that the message came with.
//! Its headers are read only then, so a message that sends and logs nothing pays nothing.

use std::sync::Arc;

use hyper::StatusCode;
use hyper::header::{HeaderName, HeaderValue};
use hyper::http::request::Parts;
use lapin::types::{AMQPValue, ShortString};
use leveret_client::trace::{self, Carrier, Operation, Pending};
use leveret_client::{Outgoing, headers};
use leveret_sandbox::OnResponse;
use opentelemetry::trace::{Link, SpanBuilder, SpanKind, TraceContextExt, TraceId};
use opentelemetry::{Context, KeyValue};

use crate::{Endpoint, FailureKind, Message, Outcome};

/// W3C's limit for baggage. A longer header is not passed on, since all of a message's must fit one frame.
const MAX_HEADER_BYTES: usize = 8192;
const HTTP_METHODS: [&str; 8] = ["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "TRACE", "PATCH"];

tokio::task_local! {
    static IN_HAND: Arc<Message>;
}

/// The trace of the message that this task is working on, for its log lines.
pub fn current_trace() -> Option<TraceId> {
    IN_HAND.try_with(|message| Some(message.context()?.span().span_context().trace_id())).ok()?
}

/// Makes `message` the one that [`current_trace`] speaks of, while `work` runs.
pub(crate) fn about<F: Future>(message: Arc<Message>, work: F) -> impl Future<Output = F::Output> {
    IN_HAND.scope(message, work)
}

impl Message {
    /// Starts its span, which lasts until it is settled.
    pub(crate) fn traced(mut self, queue: &str, endpoint: Option<&Endpoint>, tag: u64) -> Self {
        if !trace::is_enabled() {
            return self;
        }
        let operation = Operation {
            name: "process",
            exchange: self.exchange(),
            routing_key: self.routing_key(),
            queue: Some(queue),
            message_id: self.id(),
            correlation_id: self.properties.correlation_id().as_ref().map(ShortString::as_str),
            size: self.body.len(),
        };
        let mut more = vec![
            KeyValue::new("messaging.rabbitmq.message.delivery_tag", tag as i64),
            KeyValue::new("leveret.attempt", i64::from(self.retries) + 1),
        ];
        if let Some(Endpoint { name, service, .. }) = endpoint {
            more.push(KeyValue::new("leveret.handler", name.clone()));
            more.push(KeyValue::new("leveret.component", service.name.clone()));
        }
        let parent = self.context();
        let links = parent.iter().map(|parent| Link::with_context(parent.span().span_context().clone())).collect();
        self.span = Some(trace::start(operation.span(more).with_links(links), &parent.unwrap_or_default()));
        self
    }

    pub(crate) fn trace_outcome(&self, outcome: &Outcome) {
        if let Some(span) = &self.span {
            span.span().set_attribute(KeyValue::new("leveret.outcome", outcome.name()));
        }
    }

    /// The reason stays out of the span: a handler may have quoted the payload in it.
    pub(crate) fn trace_failure(&self, kind: FailureKind, fate: &'static str) {
        if let Some(span) = &self.span {
            trace::fail(span, kind.name());
            span.span().set_attribute(KeyValue::new("leveret.fate", fate));
        }
    }

    /// Makes a retry or a dead letter the child of this run, so that even a message that came without a trace has one.
    pub(crate) fn trace_copy(&self, copy: Outgoing) -> Outgoing {
        match &self.span {
            Some(span) => with_headers(copy, self.headers_naming(Some(span))),
            None => copy,
        }
    }

    /// Puts what the handler published into the trace. Its span is to be ended by the confirm.
    pub(crate) fn trace_publish(&self, publisher: &str, sent: Arc<Outgoing>) -> (Arc<Outgoing>, Option<Pending>) {
        let span = self.span.as_ref().map(|parent| {
            let operation = Operation {
                name: "publish",
                exchange: sent.exchange.as_str(),
                routing_key: sent.routing_key.as_str(),
                queue: None,
                message_id: sent.properties.message_id().as_ref().map(ShortString::as_str),
                correlation_id: sent.properties.correlation_id().as_ref().map(ShortString::as_str),
                size: sent.body.len(),
            };
            Pending::start(operation.span([KeyValue::new("leveret.publisher", publisher.to_owned())]), parent)
        });
        let headers =
            span.as_ref().map_or_else(|| self.trace_headers(), |span| self.headers_naming(Some(span.context())));
        if headers.is_empty() {
            return (sent, span);
        }
        (with_headers(Arc::unwrap_or_clone(sent), headers).into(), span)
    }

    /// Puts one of the handler's HTTP requests into the trace. Baggage is not for other people's servers.
    pub(crate) fn trace_request(&self, request: &mut Parts) -> Option<OnResponse> {
        let parent = self.context()?;
        let span = self.span.is_some().then(|| Pending::start(request_span(request), &parent));
        // A handler that sets its own knows better, and may have signed it.
        if !request.headers.contains_key("traceparent") {
            let mut carrier = Carrier::default();
            carrier.inject(span.as_ref().map_or(&parent, Pending::context));
            request.headers.extend(carrier.0.iter().filter_map(|(name, value)| {
                Some((HeaderName::try_from(name).ok()?, HeaderValue::from_str(headers::text(value)?).ok()?))
            }));
        }
        span.map(|span| Box::new(move |response: Result<StatusCode, &str>| end_request(span, response)) as OnResponse)
    }

    /// The span of one of the handler's statements. Its text stays out, since a handler may have put values in it.
    pub(crate) fn trace_statement(&self, database: &str) -> Option<Pending> {
        let parent = self.span.as_ref()?;
        let about =
            [KeyValue::new("db.system.name", "postgresql"), KeyValue::new("leveret.database", database.to_owned())];
        let span = SpanBuilder::from_name(format!("statement {database}")).with_kind(SpanKind::Client);
        Some(Pending::start(span.with_attributes(about), parent))
    }

    /// The headers that put another message into this one's trace.
    pub(crate) fn trace_headers(&self) -> Vec<(String, AMQPValue)> {
        self.headers_naming(self.context().as_ref())
    }

    fn headers_naming(&self, parent: Option<&Context>) -> Vec<(String, AMQPValue)> {
        let mut carrier = Carrier(self.carried("baggage").into_iter().collect());
        if let Some(parent) = parent {
            carrier.inject(parent);
        }
        carrier.0
    }

    /// Its own span, or else its sender's.
    fn context(&self) -> Option<Context> {
        self.span.clone().or_else(|| {
            let carrier =
                Carrier([self.carried("traceparent")?].into_iter().chain(self.carried("tracestate")).collect());
            Some(carrier.extract(&Context::new())).filter(|sender| sender.span().span_context().is_valid())
        })
    }

    fn carried(&self, name: &str) -> Option<(String, AMQPValue)> {
        let value = headers::get(&self.properties, name)?;
        (headers::text(value)?.len() <= MAX_HEADER_BYTES).then(|| (name.into(), value.clone()))
    }
}

fn with_headers(message: Outgoing, headers: Vec<(String, AMQPValue)>) -> Outgoing {
    let mut table = message.properties.headers().clone().unwrap_or_default();
    for (name, value) in headers {
        table.insert(ShortString::truncated(&name), value);
    }
    Outgoing { properties: message.properties.with_headers(table), ..message }
}

fn request_span(Parts { method, uri, .. }: &Parts) -> SpanBuilder {
    let method = HTTP_METHODS.into_iter().find(|known| *known == method.as_str());
    let (scheme, host) = (uri.scheme_str().unwrap_or("https"), uri.host().unwrap_or_default());
    let port = uri.port_u16().unwrap_or(if scheme == "https" { 443 } else { 80 });
    // Paths and queries are made from payloads, and a webhook's path is its secret.
    let path = if uri.path_and_query().is_none_or(|path| path == "/") { "" } else { "REDACTED" };
    SpanBuilder::from_name(method.unwrap_or("HTTP")).with_kind(SpanKind::Client).with_attributes([
        KeyValue::new("http.request.method", method.unwrap_or("_OTHER")),
        KeyValue::new("server.address", host.trim_matches(['[', ']']).to_owned()),
        KeyValue::new("server.port", i64::from(port)),
        KeyValue::new("url.full", format!("{scheme}://{host}:{port}/{path}")),
    ])
}

fn end_request(span: Pending, response: Result<StatusCode, &str>) {
    match response {
        Ok(status) => {
            span.context().span().set_attribute(KeyValue::new("http.response.status_code", i64::from(status.as_u16())));
            span.end((status.as_u16() >= 400).then_some(status.as_str()));
        }
        Err(error) => span.end(Some(error)),
    }
}
