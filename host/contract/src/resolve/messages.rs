//! Messages and RPCs: the entries that hold schemas.

use std::sync::Arc;

use super::Resolver;
use crate::format::{FormatsEntry, PayloadEntry, SchemaEntry};
use crate::model::{Message, Payload, Rpc, RpcErrorDefinition};
use crate::schema::{Formats, Schema};

/// Takes the place of a message that an error has left unknown.
pub(super) fn stand_in() -> Arc<Message> {
    Arc::new(Message { name: String::new(), summary: None, description: None, payload: Payload::Bytes, headers: None })
}

impl Resolver<'_> {
    pub(super) fn messages(&mut self) {
        for entry in self.file.messages.entries() {
            let formats = match entry.formats.or(FormatsEntry::Assert) {
                FormatsEntry::Assert => Formats::Assert,
                FormatsEntry::Annotate => Formats::Annotate,
            };
            let payload = match &entry.payload.value {
                Some(PayloadEntry::Json(schema)) => self.compile(schema, formats).map_or(Payload::Bytes, Payload::Json),
                Some(PayloadEntry::Bytes) | None => Payload::Bytes,
            };
            let headers = entry.headers.value.as_ref().and_then(|schema| self.compile(schema, formats));
            let headers_type = headers.as_ref().and_then(|schema| schema.document().get("type")?.as_str());
            if let Some(kind) = headers_type.filter(|kind| *kind != "object") {
                let message =
                    format!("headers are always an object, so a schema of type `{kind}` refuses every message");
                self.report.error(
                    entry.headers.span,
                    message,
                    "write `type: object`, with each header under `properties`",
                );
            }
            let message = Message {
                name: entry.key.name.clone(),
                summary: entry.summary.value.clone(),
                description: entry.description.value.clone(),
                payload,
                headers,
            };
            self.contract.messages.insert(message.name.clone(), Arc::new(message));
        }
    }

    pub(super) fn rpcs(&mut self) {
        for entry in self.file.rpcs.entries() {
            let name = entry.key.name.clone();
            if let Some(consumer) = self.file.consumers.get(&name) {
                let line = self.report.line(consumer.key.span);
                let message = format!("`{name}` names both an RPC and the consumer on line {line}");
                self.report.error(entry.key.span, message, "rename one: components pick their handlers by name");
            }
            let errors = entry.errors.entries().map(|error| {
                let data = error.data.value.as_ref().and_then(|schema| self.compile(schema, Formats::Assert));
                (error.key.name.clone(), Arc::new(RpcErrorDefinition { message: error.message.value.clone(), data }))
            });
            let errors = errors.collect();
            let (request, response) = (self.message(&entry.request), self.message(&entry.response));
            if let Some(queue) = self.queue_name(&entry.queue) {
                self.contract.rpcs.insert(name.clone(), Rpc { name, queue, request, response, errors });
            }
        }
    }

    fn compile(&mut self, SchemaEntry(node): &SchemaEntry, formats: Formats) -> Option<Schema> {
        self.schemas
            .compile(node.to_json(), formats)
            .map_err(|error| {
                let help = error.help.unwrap_or_else(|| "correct the JSON Schema here".to_owned());
                self.report.error(node.span_at(&error.pointer), error.message, help);
            })
            .ok()
    }
}
