//! The syntax of routing keys and patterns.

use super::{MAX_NAME_BYTES, Resolver};
use crate::model::{Exchange, ExchangeKind};
use crate::report::Span;
use crate::routing::pattern::{self, Word};

impl Resolver<'_> {
    /// Checks a key that messages are sent with, and returns whether it is sound.
    pub(super) fn check_key(&mut self, key: &str, at: Span, exchange: &Exchange) -> bool {
        if pattern::has_wildcard(key) {
            let message = format!("a message cannot be sent with the key `{key}`: wildcards work only in bindings");
            self.report.error(at, message, "write a whole key, such as `order.placed`");
            return false;
        }
        self.check_words(key, at, exchange.external)
    }

    /// Checks the key of a binding, and returns whether it is sound.
    pub(super) fn check_pattern(&mut self, key: &str, at: Span, exchange: &Exchange) -> bool {
        if exchange.kind == ExchangeKind::Direct && pattern::has_wildcard(key) {
            let message = format!("`{}` is a direct exchange, which takes `{key}` literally", exchange.name);
            self.report.error(at, message, "write an exact key, or make the exchange `type: topic`");
            return false;
        }
        if pattern::words(key).filter(|word| *word == Word::Any).count() > 2 {
            let message = format!("the pattern `{key}` has more than two `#`, which newer brokers refuse");
            self.report.error(at, message, "write `*` where one word is meant, or use several bindings");
            return false;
        }
        self.check_words(key, at, exchange.external)
    }

    /// Someone else's exchange and a queue's name may use any characters: the user cannot choose them here.
    pub(super) fn check_words(&mut self, key: &str, at: Span, is_foreign: bool) -> bool {
        let is_free = is_foreign || self.file.queues.get(key).is_some();
        let is_allowed = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_') || (is_free && !c.is_control());
        let fault = pattern::words(key).find_map(|word| match word {
            Word::Literal(word) if word.contains(['*', '#']) => Some((
                format!("has a wildcard inside the word `{word}`"),
                "`*` (one word) and `#` (any number of words) stand alone between dots, as in `order.*`",
            )),
            Word::Literal("") if !is_free => Some(("has an empty word".to_owned(), "remove the extra dot")),
            Word::Literal(word) => word
                .chars()
                .find(|c| !is_allowed(*c))
                .map(|c| (format!("holds {c:?}"), "a key is words of letters, digits, `-` and `_`, joined by dots")),
            Word::One | Word::Any => None,
        });
        if key.len() > MAX_NAME_BYTES {
            let message = format!("this routing key is {} bytes long", key.len());
            self.report.error(at, message, format!("shorten it to the broker's limit of {MAX_NAME_BYTES}"));
        } else if let Some((fault, help)) = fault {
            self.report.error(at, format!("the routing key `{key}` {fault}"), help);
        } else {
            return true;
        }
        false
    }
}
