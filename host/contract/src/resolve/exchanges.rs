//! Exchanges.

use super::Resolver;
use super::arguments::Owner;
use crate::format::ExchangeEntry;
use crate::model::Exchange;
use crate::topology::argument;

impl Resolver<'_> {
    pub(super) fn exchanges(&mut self) {
        for entry in self.file.exchanges.entries() {
            let name = entry.key.name.clone();
            let external = entry.external.or(false);
            self.check_broker_name(&entry.key, "exchange", external);
            if entry.kind.is_faulty() {
                self.unresolved.insert(name.clone());
            }
            let mut arguments = self.arguments(&entry.arguments, Owner::Exchange);
            if let Some(alternate) = self.alternate(entry) {
                arguments.insert(argument::ALTERNATE_EXCHANGE.to_owned(), alternate.into());
            }
            let exchange = Exchange {
                name: name.clone(),
                kind: entry.kind.value.unwrap_or_default(),
                durable: entry.durable.or(true),
                auto_delete: entry.auto_delete.or(false),
                internal: entry.internal.or(false),
                external,
                arguments,
            };
            self.contract.exchanges.insert(name, exchange);
        }
    }

    fn alternate(&mut self, entry: &ExchangeEntry) -> Option<String> {
        let typed = entry.alternate_exchange.value.as_deref().map(|name| (name, entry.alternate_exchange.span));
        let (name, at) = self.either(typed, "alternateExchange", &entry.arguments, argument::ALTERNATE_EXCHANGE)?;
        if name == entry.key.name {
            let message = format!("exchange `{name}` is its own alternate");
            self.report.error(at, message, "name another exchange, such as a fanout with a queue bound to it");
            return None;
        }
        let alternate = self.declared(name, at, "exchange", &self.file.exchanges);
        if alternate.is_none() {
            self.unresolved.insert(entry.key.name.clone());
        }
        alternate
    }
}
