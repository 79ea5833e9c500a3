//! Turns a file's entries into the model: resolves names, fills in defaults and checks each entry by itself.
//!
//! An entry with a mistake is kept as far as it makes sense, so that later checks still run and add no false errors.

mod arguments;
mod exchanges;
mod keys;
mod messages;
mod queues;
mod retry;
mod routes;

use std::collections::HashSet;
use std::path::Path;

use crate::format::{ContractFile, Field, Key, Named};
use crate::model::{Contract, Exchange, Message};
use crate::report::{Report, Span};
use crate::schema::Compiler;

/// The most that AMQP allows in a name or a routing key.
pub(crate) const MAX_NAME_BYTES: usize = 255;

pub(crate) struct Resolved {
    pub contract: Contract,
    /// Exchanges whose routing is not known, because of an error that is already reported.
    pub unresolved: HashSet<String>,
}

pub(crate) fn resolve(file: &ContractFile, path: &Path, report: &mut Report) -> Resolved {
    if file.name.value.as_deref().is_some_and(|name| name.trim().is_empty()) {
        report.error(file.name.span, "the contract's name is empty", "write a name such as `orders`");
    }
    let contract = Contract {
        name: file.name.value.clone().unwrap_or_else(|| "contract".to_owned()),
        version: file.version.value.clone(),
        description: file.description.value.clone(),
        compatibility: file.compatibility.value.unwrap_or_default(),
        ..Contract::default()
    };
    let schemas = Compiler::new(path);
    let mut resolver = Resolver { file, schemas, report, contract, unresolved: HashSet::new(), bound: HashSet::new() };
    resolver.messages();
    resolver.exchanges();
    resolver.queues();
    resolver.routes();
    resolver.rpcs();
    Resolved { contract: resolver.contract, unresolved: resolver.unresolved }
}

struct Resolver<'a> {
    file: &'a ContractFile,
    schemas: Compiler,
    report: &'a mut Report,
    contract: Contract,
    unresolved: HashSet<String>,
    /// The identities of the bindings so far, since two consumers may imply the same one.
    bound: HashSet<String>,
}

impl Resolver<'_> {
    /// The declared name that `name` is, or was meant to be.
    fn declared<T>(&mut self, name: &str, at: Span, what: &str, section: &Field<Named<T>>) -> Option<String> {
        if section.get(name).is_some() {
            return Some(name.to_owned());
        }
        if section.is_faulty() {
            return None;
        }
        let hint =
            if matches!(what, "exchange" | "queue") { ", with `external: true` if it is someone else's" } else { "" };
        let otherwise = format!("declare it under `{what}s`{hint}");
        self.report.unknown(at, format!("unknown {what} `{name}`"), name, section.names(), otherwise).map(str::to_owned)
    }

    fn reference<T>(&mut self, field: &Field<String>, what: &str, section: &Field<Named<T>>) -> Option<String> {
        self.declared(field.value.as_ref()?, field.span, what, section)
    }

    fn queue_name(&mut self, field: &Field<String>) -> Option<String> {
        self.reference(field, "queue", &self.file.queues)
    }

    fn exchange(&mut self, field: &Field<String>) -> Option<Exchange> {
        if field.value.as_deref() == Some("") {
            let help = "name another exchange; the default one already reaches each queue by the queue's name";
            self.report.error(field.span, "the default exchange cannot be bound", help);
            return None;
        }
        let name = self.reference(field, "exchange", &self.file.exchanges)?;
        self.contract.exchanges.get(&name).cloned()
    }

    /// The message that a field names, or a nameless stand-in after an error.
    fn message(&mut self, field: &Field<String>) -> std::sync::Arc<Message> {
        let name = self.reference(field, "message", &self.file.messages);
        name.and_then(|name| self.contract.messages.get(&name).cloned()).unwrap_or_else(messages::stand_in)
    }

    /// Reports a key that this form of an entry needs.
    fn require<T>(&mut self, entry: &Key, field: &Field<T>, key: &str, help: &str) {
        if !field.is_written() {
            self.report.error(entry.span, format!("`{}` has no `{key}`", entry.name), help);
        }
    }

    /// Reports a key that means nothing in this form of an entry.
    fn forbid<T>(&mut self, field: &Field<T>, key: &str, context: &str, help: &str) {
        if let Some(at) = field.key_span {
            self.report.error(at, format!("`{key}` does not apply {context}"), help);
        }
    }

    fn check_broker_name(&mut self, key: &Key, what: &str, external: bool) {
        if key.name.len() > MAX_NAME_BYTES {
            let message = format!("this {what}'s name is {} bytes long", key.name.len());
            self.report.error(key.span, message, format!("shorten it to the broker's limit of {MAX_NAME_BYTES}"));
        } else if key.name.starts_with("amq.") && !external {
            let message =
                format!("{what} `{}` cannot be declared: names that begin with `amq.` are the broker's", key.name);
            self.report.error(key.span, message, "rename it, or add `external: true` to use the broker's own");
        }
    }
}
