//! Fills the gaps for which `check` would refuse an imported contract, always in the way that keeps messages.

use serde_json::json;

use super::Importer;
use crate::check::Gap;

impl Importer<'_> {
    /// Declares, as someone else's, the exchanges that the document mentions and does not describe.
    pub(super) fn declare_mentioned_exchanges(&mut self) {
        let mentions = [
            ("queues", "/deadLetter/exchange"),
            ("exchanges", "/arguments/alternate-exchange"),
            ("bindings", "/exchange"),
            ("bindings", "/destination"),
        ];
        let names = mentions.into_iter().flat_map(|(section, pointer)| {
            let entries = self.contract[section].as_object().into_iter().flatten();
            entries.filter_map(move |(_, entry)| Some(entry.pointer(pointer)?.as_str()?.to_owned()))
        });
        for name in names.collect::<Vec<_>>() {
            if !name.is_empty() && self.contract["exchanges"].get(&name).is_none() {
                self.note(format!("exchange `{name}` is mentioned but not described, so it is marked external"));
                self.contract["exchanges"][name] = json!({ "external": true });
            }
        }
    }

    pub(super) fn repair(&mut self, gap: Gap) {
        match gap {
            Gap::Unroutable { publisher } => {
                self.note(format!("no queue here takes what `{publisher}` sends, so it gets `externalConsumers`"));
                self.contract["publishers"][publisher]["externalConsumers"] = true.into();
            }
            Gap::NoFailurePolicy { queue } => {
                let exchange = self.dead_letter_exchange();
                self.note(format!(
                    "queue `{queue}` gets the dead-letter exchange `{exchange}`; if it already exists, mark it external"
                ));
                self.contract["queues"][queue]["deadLetter"] = json!({ "exchange": exchange });
            }
            Gap::LostDeadLetters { exchange, keys } if !exchange.is_empty() => {
                let queue = self.dead_letter_queue();
                for key in keys {
                    self.note(format!(
                        "`{exchange}` would lose dead letters with the key `{key}`, so `{queue}` takes them"
                    ));
                    self.bind(json!({ "queue": queue, "exchange": exchange, "routingKey": key }));
                }
            }
            Gap::LostDeadLetters { keys, .. } => {
                for queue in keys {
                    self.note(format!("queue `{queue}` is mentioned but not described, so it is marked external"));
                    self.contract["queues"][queue] = json!({ "external": true });
                }
            }
        }
    }

    fn dead_letter_queue(&mut self) -> String {
        let name = format!("{}.dead-letters", self.name());
        if self.contract["queues"].get(&name).is_none() {
            self.contract["queues"][&name] = json!({});
        }
        name
    }

    fn dead_letter_exchange(&mut self) -> String {
        let name = self.dead_letter_queue();
        if self.contract["exchanges"].get(&name).is_none() {
            self.contract["exchanges"][&name] = json!({ "type": "fanout" });
            self.bind(json!({ "queue": name, "exchange": name }));
        }
        name
    }
}
