//! Bindings, publishers and consumers, and the bindings that events, commands and bridges imply.

use std::collections::HashMap;
use std::sync::Arc;

use super::arguments::Owner;
use super::{Resolver, messages};
use crate::format::{BindingEntry, ConsumerEntry, Field, Key, PublisherEntry, RoutingKey};
use crate::model::{Arguments, Binding, Consumer, Destination, Exchange, ExchangeKind, Message, Publisher};
use crate::routing::pattern;

/// What an event's publisher or a command's consumer owns, and the other side takes from it.
struct Channel {
    exchange: Exchange,
    key: String,
    message: Arc<Message>,
}

/// By the owner's name. One whose entry has an error is left out.
type Channels<'a> = HashMap<&'a str, Channel>;

/// Whether a key is sent with messages or matched against them.
#[derive(Clone, Copy)]
enum Use {
    Send,
    Bind,
}

impl<'a> Resolver<'a> {
    pub(super) fn routes(&mut self) {
        let file = self.file;
        file.bindings.entries().for_each(|entry| self.binding(entry));

        let (mut events, mut commands) = (Channels::new(), Channels::new());
        for entry in file.publishers.entries().filter(|entry| !entry.command.is_written()) {
            events.extend(self.event_publisher(entry).map(|channel| (entry.key.name.as_str(), channel)));
        }
        file.consumers.entries().for_each(|entry| self.consumer(entry, &events, &mut commands));
        for entry in file.publishers.entries() {
            let name = entry.key.name.clone();
            let channel = if entry.command.is_written() {
                self.command_publisher(entry, &commands)
            } else {
                events.remove(&*name)
            };
            let Some(Channel { exchange, key, message }) = channel else { continue };
            if exchange.internal {
                let message = format!("`{name}` publishes to `{}`, which is internal", exchange.name);
                self.report.error(
                    entry.key.span,
                    message,
                    "publish to an exchange that is bound to it, or remove `internal`",
                );
            }
            let external_consumers = entry.external_consumers.or(false);
            let publisher = Publisher { name, exchange: exchange.name, routing_key: key, message, external_consumers };
            self.contract.publishers.insert(publisher.name.clone(), publisher);
        }
    }

    fn binding(&mut self, entry: &BindingEntry) {
        let help = "a binding has `queue` and `exchange`, or else `source` and `destination` for two exchanges";
        let joins_exchanges =
            !entry.queue.is_written() && (entry.source.is_written() || entry.destination.is_written());
        let (source, destination) = if joins_exchanges {
            self.require(&entry.key, &entry.source, "source", help);
            self.require(&entry.key, &entry.destination, "destination", help);
            self.forbid(&entry.exchange, "exchange", "to a binding of two exchanges", help);
            (self.exchange(&entry.source), self.exchange(&entry.destination).map(|to| Destination::Exchange(to.name)))
        } else {
            self.require(&entry.key, &entry.queue, "queue", help);
            self.require(&entry.key, &entry.exchange, "exchange", help);
            self.forbid(&entry.source, "source", "to a queue's binding", help);
            self.forbid(&entry.destination, "destination", "to a queue's binding", help);
            (self.exchange(&entry.exchange), self.queue_name(&entry.queue).map(Destination::Queue))
        };
        let arguments = self.arguments(&entry.arguments, Owner::Binding);
        let Some(source) = source else { return };
        if destination == Some(Destination::Exchange(source.name.clone())) {
            let message = format!("exchange `{}` is bound to itself", source.name);
            self.report.error(entry.destination.span, message, "name the exchange that should receive its messages");
        }
        let key = self.key(&entry.key, &entry.routing_key, &source, Use::Bind);
        self.bind(&source, destination, key.as_deref(), arguments);
    }

    /// Adds a binding. If an error has left part of it unknown, notes that the exchange's routes are unknown too.
    fn bind(&mut self, source: &Exchange, destination: Option<Destination>, key: Option<&str>, arguments: Arguments) {
        let (Some(destination), Some(key)) = (destination, key) else {
            self.unresolved.insert(source.name.clone());
            return;
        };
        let routing_key = if source.kind.uses_key() { key.to_owned() } else { String::new() };
        let binding = Binding { source: source.name.clone(), destination, routing_key, arguments };
        if self.bound.insert(binding.identity()) {
            self.contract.bindings.push(binding);
        }
    }

    /// An entry's checked key, which is empty if the exchange needs none and none is written.
    fn key(&mut self, entry: &Key, field: &Field<RoutingKey>, exchange: &Exchange, usage: Use) -> Option<String> {
        let key = field.text().unwrap_or_default();
        let may_be_empty = !exchange.kind.uses_key() || (exchange.external && field.is_written());
        if field.is_faulty()
            || (key.is_empty() && !may_be_empty && self.file.exchanges.get(&exchange.name)?.kind.is_faulty())
        {
            return None;
        }
        if key.is_empty() && !may_be_empty {
            let (name, kind) = (&exchange.name, exchange.kind.as_str());
            let message = format!("`{}` has no `routingKey`, which the {kind} exchange `{name}` needs", entry.name);
            let help = match (usage, exchange.kind) {
                (Use::Bind, ExchangeKind::Topic) => "add a key or a pattern; `routingKey: \"#\"` takes everything",
                _ => "add one, such as `routingKey: order.placed`",
            };
            self.report.error(field.span, message, help);
            return None;
        }
        let is_sound = match usage {
            Use::Send => self.check_key(key, field.span, exchange),
            Use::Bind => self.check_pattern(key, field.span, exchange),
        };
        is_sound.then(|| key.to_owned())
    }

    fn event_publisher(&mut self, entry: &PublisherEntry) -> Option<Channel> {
        let help = "a publisher has `exchange`, `routingKey` and `message`, or else `command`";
        self.require(&entry.key, &entry.exchange, "exchange", help);
        self.require(&entry.key, &entry.message, "message", help);
        let help = "an event is bridged by its consumer: move this there";
        self.forbid(&entry.bridge_exchange, "bridgeExchange", "to a publisher without `command`", help);
        self.arguments(&entry.arguments, Owner::Binding);
        let message = self.message(&entry.message);
        if entry.exchange.value.as_deref() == Some("") {
            self.require(
                &entry.key,
                &entry.routing_key,
                "routingKey",
                "for the default exchange, it is a queue's name",
            );
            let key = self.declared(entry.routing_key.text()?, entry.routing_key.span, "queue", &self.file.queues)?;
            return Some(Channel { exchange: default_exchange(), key, message });
        }
        let exchange = self.exchange(&entry.exchange)?;
        let key = self.key(&entry.key, &entry.routing_key, &exchange, Use::Send)?;
        Some(Channel { exchange, key, message })
    }

    fn consumer(&mut self, entry: &'a ConsumerEntry, events: &Channels<'_>, commands: &mut Channels<'a>) {
        let queue = self.queue_name(&entry.queue);
        let destination = queue.clone().map(Destination::Queue);
        let arguments = self.arguments(&entry.arguments, Owner::Binding);
        let (message, key) = if entry.event.is_written() {
            self.event_consumer(entry, events, destination, arguments).unwrap_or((messages::stand_in(), None))
        } else {
            let help = "name the message that it receives, or a publisher under `event`";
            self.require(&entry.key, &entry.message, "message", help);
            let help = "a command is bridged by its publisher: move this there";
            self.forbid(&entry.bridge_exchange, "bridgeExchange", "to a consumer without `event`", help);
            let message = self.message(&entry.message);
            let key = if let Some(exchange) = self.exchange(&entry.exchange) {
                let key = self.key(&entry.key, &entry.routing_key, &exchange, Use::Bind);
                self.bind(&exchange, destination, key.as_deref(), arguments);
                let channel = key.clone().map(|key| Channel { exchange, key, message: message.clone() });
                commands.extend(channel.map(|channel| (entry.key.name.as_str(), channel)));
                key
            } else {
                if !entry.exchange.is_written() {
                    let help = "add `exchange` or `event` to bind the queue, or move this to the queue's binding";
                    self.forbid(&entry.arguments, "arguments", "to a consumer that makes no binding", help);
                }
                let key = entry.routing_key.text();
                key.filter(|key| self.check_words(key, entry.routing_key.span, true)).map(str::to_owned)
            };
            (message, key)
        };
        if let Some(queue) = queue {
            let routing_key = key.filter(|key| !key.is_empty());
            let consumer = Consumer { name: entry.key.name.clone(), queue, message, routing_key };
            self.contract.consumers.insert(consumer.name.clone(), consumer);
        }
    }

    /// Binds an event's consumer, and returns its message and its pattern.
    fn event_consumer(
        &mut self,
        entry: &ConsumerEntry,
        events: &Channels<'_>,
        queue: Option<Destination>,
        arguments: Arguments,
    ) -> Option<(Arc<Message>, Option<String>)> {
        let help = "remove it: the event's publisher gives it";
        self.forbid(&entry.exchange, "exchange", "to a consumer with `event`", help);
        self.forbid(&entry.message, "message", "to a consumer with `event`", help);
        let name = self.reference(&entry.event, "publisher", &self.file.publishers)?;
        let publisher = self.file.publishers.get(&name)?;
        if publisher.command.is_written() || publisher.exchange.value.as_deref() == Some("") {
            let message = format!("`{name}` is not an event: it sends to one consumer's queue");
            self.report.error(entry.event.span, message, "name a publisher that has an exchange and a key of its own");
            return None;
        }
        let Channel { exchange, key: sent, message } = events.get(name.as_str())?;

        let mut key = Some(sent.clone());
        if entry.routing_key.is_written() {
            key = self.key(&entry.key, &entry.routing_key, exchange, Use::Bind);
            if let Some(own) = key.take_if(|own| exchange.kind.uses_key() && !pattern::matches(own, sent)) {
                let message = format!("`{own}` does not match `{sent}`, the key that `{name}` publishes with");
                self.report.error(
                    entry.routing_key.span,
                    message,
                    "widen it, or remove it to bind with the publisher's key",
                );
            }
        }
        let arguments = if entry.arguments.is_written() { arguments } else { publisher.arguments.to_arguments() };
        if !entry.bridge_exchange.is_written() {
            self.bind(exchange, queue, key.as_deref(), arguments);
        } else if let Some(bridge) = self.bridge(&entry.bridge_exchange, exchange) {
            key = key.filter(|key| {
                bridge.kind != ExchangeKind::Direct || self.check_pattern(key, entry.routing_key.span, &bridge)
            });
            self.bind(exchange, Some(Destination::Exchange(bridge.name.clone())), key.as_deref(), Arguments::new());
            self.bind(&bridge, queue, key.as_deref(), arguments);
        } else {
            self.bind(exchange, None, None, arguments);
        }
        Some((message.clone(), key))
    }

    fn command_publisher(&mut self, entry: &PublisherEntry, commands: &Channels<'_>) -> Option<Channel> {
        let (context, help) = ("to a publisher with `command`", "remove it: the command's consumer gives it");
        self.forbid(&entry.exchange, "exchange", context, help);
        self.forbid(&entry.message, "message", context, help);
        self.forbid(&entry.arguments, "arguments", context, help);
        let name = self.reference(&entry.command, "consumer", &self.file.consumers)?;
        if !self.file.consumers.get(&name)?.exchange.is_written() {
            let message = format!("consumer `{name}` takes no commands: it has no `exchange` of its own");
            self.report.error(entry.command.span, message, "give it `exchange`, `routingKey` and `message`");
            return None;
        }
        let Channel { exchange, key: bound, message } = commands.get(name.as_str())?;

        let key = if entry.routing_key.is_written() {
            let key = self.key(&entry.key, &entry.routing_key, exchange, Use::Send)?;
            if exchange.kind.uses_key() && !pattern::matches(bound, &key) {
                let message = format!("`{key}` does not match `{bound}`, the key that `{name}` is bound with");
                self.report.error(entry.routing_key.span, message, "write a key that matches it");
                return None;
            }
            key
        } else if pattern::has_wildcard(bound) {
            let message =
                format!("`{}` has no key to send with: `{name}` is bound with the pattern `{bound}`", entry.key.name);
            self.report.error(entry.key.span, message, "add a `routingKey` that matches the pattern");
            return None;
        } else {
            bound.clone()
        };
        let mut exchange = exchange.clone();
        if entry.bridge_exchange.is_written() {
            let bridge = self.bridge(&entry.bridge_exchange, &exchange)?;
            self.bind(&bridge, Some(Destination::Exchange(exchange.name)), Some(&key), Arguments::new());
            exchange = bridge;
        }
        Some(Channel { exchange, key, message: message.clone() })
    }

    /// The bridge that a field names, if it routes as the exchange on its other side does.
    fn bridge(&mut self, field: &Field<String>, other: &Exchange) -> Option<Exchange> {
        let bridge = self.exchange(field)?;
        if bridge.name == other.name {
            let message = format!("`{}` cannot be a bridge to itself", bridge.name);
            self.report.error(field.span, message, "name another exchange, or remove `bridgeExchange`");
        } else if bridge.kind != other.kind && !(bridge.kind.uses_key() && other.kind.uses_key()) {
            let (kind, wanted) = (bridge.kind.as_str(), other.kind.as_str());
            let message =
                format!("the {kind} exchange `{}` cannot bridge the {wanted} exchange `{}`", bridge.name, other.name);
            self.report.error(field.span, message, format!("give the bridge `type: {wanted}`"));
        } else {
            return Some(bridge);
        }
        None
    }
}

fn default_exchange() -> Exchange {
    Exchange {
        name: String::new(),
        kind: ExchangeKind::Direct,
        durable: true,
        auto_delete: false,
        internal: false,
        external: true,
        arguments: Arguments::new(),
    }
}
