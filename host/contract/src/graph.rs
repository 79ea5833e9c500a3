//! A picture of a contract: publishers, exchanges, queues, wait tiers, dead letters and handlers.

use std::fmt::Write;

use indexmap::IndexMap;

use crate::model::{Binding, Contract, Destination, Handler, Queue, Retry};

/// A language that a picture can be written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    /// A Mermaid flowchart, which GitHub and GitLab draw in Markdown.
    Mermaid,
    /// Graphviz's DOT.
    Dot,
}

/// Draws a contract. Names appear only as escaped labels, so none can change the picture's structure.
pub fn draw(contract: &Contract, notation: Notation) -> String {
    let picture = Picture::of(contract);
    match notation {
        Notation::Mermaid => picture.mermaid(),
        Notation::Dot => picture.dot(),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Shape {
    Publisher,
    Exchange,
    Queue,
    WaitQueue,
    Handler,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Path {
    Usual,
    /// Taken only by a message that failed or matched nothing.
    Fallback,
}

struct Edge {
    from: usize,
    to: usize,
    label: String,
    path: Path,
}

#[derive(Default)]
struct Picture {
    /// A line of detail for each shape and name.
    nodes: IndexMap<(Shape, String), String>,
    edges: Vec<Edge>,
}

impl Picture {
    fn of(contract: &Contract) -> Self {
        let mut picture = Self::default();
        let owner = |external| if external { ", external" } else { "" };
        for publisher in contract.publishers.values() {
            let from = picture.describe(Shape::Publisher, &publisher.name, format!("sends {}", publisher.message.name));
            let to = picture.entrance(&publisher.exchange, &publisher.routing_key);
            picture.link(
                from,
                to,
                if publisher.exchange.is_empty() { "" } else { &publisher.routing_key },
                Path::Usual,
            );
        }
        for exchange in contract.exchanges.values() {
            let detail = format!("{}{}", exchange.kind.as_str(), owner(exchange.external));
            let from = picture.describe(Shape::Exchange, &exchange.name, detail);
            if let Some(alternate) = exchange.alternate() {
                let to = picture.node(Shape::Exchange, alternate);
                picture.link(from, to, "unmatched", Path::Fallback);
            }
        }
        contract.bindings.iter().for_each(|binding| picture.binding(binding));
        for queue in contract.queues.values() {
            let poison = if queue.drops_poison { ", drops failures" } else { "" };
            picture.describe(
                Shape::Queue,
                &queue.name,
                format!("{}{}{poison}", queue.kind.as_str(), owner(queue.external)),
            );
            picture.failure_paths(contract, queue);
        }
        for handler in contract.handlers() {
            let (detail, key) = match handler {
                Handler::Consumer(it) => (format!("handles {}", it.message.name), it.routing_key.as_deref()),
                Handler::Rpc(it) => (format!("answers {} with {}", it.request.name, it.response.name), None),
            };
            let from = picture.node(Shape::Queue, handler.queue());
            let to = picture.describe(Shape::Handler, handler.name(), detail);
            picture.link(from, to, key.unwrap_or_default(), Path::Usual);
        }
        picture
    }

    fn node(&mut self, shape: Shape, name: &str) -> usize {
        let entry = self.nodes.entry((shape, name.to_owned()));
        let index = entry.index();
        entry.or_default();
        index
    }

    fn describe(&mut self, shape: Shape, name: &str, detail: String) -> usize {
        self.nodes.insert_full((shape, name.to_owned()), detail).0
    }

    /// Where a message that is sent to an exchange first shows: the default exchange is not drawn.
    fn entrance(&mut self, exchange: &str, key: &str) -> usize {
        if exchange.is_empty() { self.node(Shape::Queue, key) } else { self.node(Shape::Exchange, exchange) }
    }

    fn link(&mut self, from: usize, to: usize, label: &str, path: Path) {
        self.edges.push(Edge { from, to, label: label.to_owned(), path });
    }

    fn binding(&mut self, binding: &Binding) {
        let from = self.node(Shape::Exchange, &binding.source);
        let to = match &binding.destination {
            Destination::Queue(queue) => self.node(Shape::Queue, queue),
            Destination::Exchange(exchange) => self.node(Shape::Exchange, exchange),
        };
        let arguments = binding.arguments.iter().map(|(name, value)| format!("{name} = {value}"));
        let parts = std::iter::once(binding.routing_key.clone()).filter(|key| !key.is_empty()).chain(arguments);
        self.link(from, to, &parts.collect::<Vec<_>>().join(", "), Path::Usual);
    }

    fn failure_paths(&mut self, contract: &Contract, queue: &Queue) {
        let node = self.node(Shape::Queue, &queue.name);
        if let Retry::ImmediateRequeue { max_retries } = queue.retry {
            self.link(node, node, &format!("retry, up to {max_retries}"), Path::Fallback);
        }
        for delay in queue.retry.tiers() {
            let tier = self.describe(Shape::WaitQueue, &contract.wait_queue(queue, delay), format!("waits {delay} ms"));
            self.link(node, tier, "retry", Path::Fallback);
            self.link(tier, node, "", Path::Fallback);
        }
        if let Some(dead_letter) = &queue.dead_letter {
            let key = dead_letter.routing_key.as_deref();
            let to = self.entrance(&dead_letter.exchange, key.unwrap_or_default());
            let label = key.map_or("dead letters".to_owned(), |key| format!("dead letters as {key}"));
            self.link(node, to, &label, Path::Fallback);
        }
    }

    fn mermaid(&self) -> String {
        let mut text = "flowchart LR\n".to_owned();
        for (index, ((shape, name), detail)) in self.nodes.iter().enumerate() {
            let (open, close) = match shape {
                Shape::Publisher => ("([", "])"),
                Shape::Exchange => ("{{", "}}"),
                Shape::Queue => ("[(", ")]"),
                Shape::WaitQueue => ("(", ")"),
                Shape::Handler => ("[[", "]]"),
            };
            let _ = writeln!(text, "  n{index}{open}\"{}<br>{}\"{close}", mermaid_text(name), mermaid_text(detail));
        }
        for Edge { from, to, label, path } in &self.edges {
            let arrow = if *path == Path::Usual { "-->" } else { "-.->" };
            let label = if label.is_empty() { String::new() } else { format!("|\"{}\"|", mermaid_text(label)) };
            let _ = writeln!(text, "  n{from} {arrow}{label} n{to}");
        }
        text
    }

    fn dot(&self) -> String {
        let mut text = "digraph {\n  rankdir=LR\n".to_owned();
        for (index, ((shape, name), detail)) in self.nodes.iter().enumerate() {
            let look = match shape {
                Shape::Publisher => "shape=box, style=rounded",
                Shape::Exchange => "shape=hexagon",
                Shape::Queue => "shape=cylinder",
                Shape::WaitQueue => "shape=cylinder, style=dashed",
                Shape::Handler => "shape=component",
            };
            let _ = writeln!(text, "  n{index} [label=\"{}\\n{}\", {look}]", dot_text(name), dot_text(detail));
        }
        for Edge { from, to, label, path } in &self.edges {
            let style = if *path == Path::Usual { "" } else { ", style=dashed" };
            let _ = writeln!(text, "  n{from} -> n{to} [label=\"{}\"{style}]", dot_text(label));
        }
        text + "}\n"
    }
}

/// Mermaid reads HTML, Markdown, icons and its own directives in a label, so all but plain characters become entities.
fn mermaid_text(text: &str) -> String {
    let escape = |c: char| {
        if c.is_alphanumeric() || " .,-=".contains(c) { c.to_string() } else { format!("#{};", u32::from(c)) }
    };
    text.chars().map(escape).collect()
}

/// Graphviz reads backslash escapes and HTML entities in a label.
fn dot_text(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
}
