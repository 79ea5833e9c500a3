//! Spans as OTLP's `ExportTraceServiceRequest`. The field numbers are those of opentelemetry-proto, where they are frozen.
//!
//! Leveret's spans share one scope and have no events or arrays, so this is all of protobuf that they need.

use std::time::{SystemTime, UNIX_EPOCH};

use opentelemetry::trace::{SpanContext, SpanId, SpanKind, Status};
use opentelemetry::{Key, Value};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SpanData;

/// Among a span's flags: it is known whether its parent is remote, and it is.
const KNOWS_PARENT: u32 = 0x100;
const REMOTE_PARENT: u32 = 0x200;

pub(super) fn request(resource: &Resource, spans: &[SpanData]) -> Vec<u8> {
    let resource = resource.iter().fold(Fields::default(), |all, (key, value)| all.bytes(1, attribute(key, value)));
    let scope = spans.first().map(|span| &span.instrumentation_scope).map_or_else(Fields::default, |scope| {
        Fields::default().bytes(1, scope.name()).bytes(2, scope.version().unwrap_or_default())
    });
    let scope_spans = spans.iter().fold(Fields::default().bytes(1, scope), |all, each| all.bytes(2, span(each)));
    Fields::default().bytes(1, Fields::default().bytes(1, resource).bytes(2, scope_spans)).0
}

fn span(span: &SpanData) -> Fields {
    let nanos =
        |time: SystemTime| (time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64).to_le_bytes();
    let kind = match span.span_kind {
        SpanKind::Internal => 1,
        SpanKind::Server => 2,
        SpanKind::Client => 3,
        SpanKind::Producer => 4,
        SpanKind::Consumer => 5,
    };
    let remote = if span.parent_span_is_remote { REMOTE_PARENT } else { 0 };
    let flags = u32::from(span.span_context.trace_flags().to_u8()) | KNOWS_PARENT | remote;
    let mut fields = identity(&span.span_context)
        .bytes(5, &*span.name)
        .number(6, kind)
        .fixed(7, nanos(span.start_time))
        .fixed(8, nanos(span.end_time))
        .number(10, span.dropped_attributes_count.into())
        .fixed(16, flags.to_le_bytes());
    if span.parent_span_id != SpanId::INVALID {
        fields = fields.bytes(4, span.parent_span_id.to_bytes());
    }
    if let Status::Error { .. } = span.status {
        fields = fields.bytes(15, Fields::default().number(3, 2));
    }
    fields = span.attributes.iter().fold(fields, |all, each| all.bytes(9, attribute(&each.key, &each.value)));
    span.links.iter().fold(fields, |all, link| all.bytes(13, identity(&link.span_context)))
}

/// The fields that a span and a link both start with.
fn identity(context: &SpanContext) -> Fields {
    let ids = Fields::default().bytes(1, context.trace_id().to_bytes()).bytes(2, context.span_id().to_bytes());
    ids.bytes(3, context.trace_state().header())
}

fn attribute(key: &Key, value: &Value) -> Fields {
    let value = match value {
        Value::I64(number) => Fields::default().number(3, number.cast_unsigned()),
        text => Fields::default().bytes(1, &*text.as_str()),
    };
    Fields::default().bytes(1, key.as_str()).bytes(2, value)
}

/// One protobuf message.
#[derive(Default)]
struct Fields(Vec<u8>);

impl Fields {
    fn number(self, field: u64, value: u64) -> Self {
        self.varint(field << 3).varint(value)
    }

    /// Text, bytes or a message.
    fn bytes(self, field: u64, value: impl AsRef<[u8]>) -> Self {
        self.varint(field << 3 | 2).varint(value.as_ref().len() as u64).raw(value.as_ref())
    }

    /// A number of four bytes or eight.
    fn fixed<const N: usize>(self, field: u64, value: [u8; N]) -> Self {
        self.varint(field << 3 | if N == 8 { 1 } else { 5 }).raw(&value)
    }

    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.raw(&[value as u8])
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }
}

impl AsRef<[u8]> for Fields {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
