//! Changes to schemas. What one breaks depends on which way its values travel.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{Differ, Party, Verdict, Versions, versions};
use crate::model::{Message, Payload};
use crate::schema::{self, Containment, Formats, Schema};
use crate::types::{self, Type};

/// How a schema is used in both versions.
#[derive(Debug, Clone, Copy, Default)]
struct Uses {
    /// Handlers are given it.
    received: bool,
    /// Publishers or callers send it.
    sent: bool,
    /// Components that send it give it as a typed value, as they do a payload but not headers.
    sent_typed: bool,
    /// Services outside the contract read it.
    read_elsewhere: bool,
    /// Handlers answer with it, and callers read it.
    answered: bool,
}

/// One version of a schema, with its type.
#[derive(Clone, Copy)]
struct Version<'a> {
    schema: &'a Schema,
    /// `None` where components know nothing of it.
    shape: Option<&'a Type>,
}

impl<'a> Differ<'a> {
    pub(super) fn messages(&mut self) {
        let (old, new) = (self.old, self.new);
        // By old and new name, since a handler may change over to another message.
        let mut pairs: IndexMap<(&str, &str), Uses> = IndexMap::new();
        for (name, versions) in versions(&old.messages, &new.messages) {
            match versions {
                Versions::Added => self.safe(&format!("message `{name}`"), "added"),
                Versions::Removed(_) => self.safe(&format!("message `{name}`"), "removed"),
                Versions::Kept(..) => pairs.extend([((name, name), Uses::default())]),
            }
        }
        let mut mark = |old: &'a Message, new: &'a Message, mark: &dyn Fn(&mut Uses)| {
            mark(pairs.entry((&old.name, &new.name)).or_default());
        };
        for (before, after) in kept(&old.publishers, &new.publishers) {
            mark(&before.message, &after.message, &|uses| {
                (uses.sent, uses.sent_typed) = (true, true);
                uses.read_elsewhere |= before.external_consumers;
            });
        }
        for (before, after) in kept(&old.consumers, &new.consumers) {
            mark(&before.message, &after.message, &|uses| uses.received = true);
        }
        for (before, after) in kept(&old.rpcs, &new.rpcs) {
            mark(&before.request, &after.request, &|uses| {
                (uses.sent, uses.sent_typed, uses.received) = (true, true, true)
            });
            mark(&before.response, &after.response, &|uses| uses.answered = true);
            for (code, error) in before.errors.iter().filter(|(code, _)| after.errors.contains_key(*code)) {
                self.error_data(&before.name, code, error.data.as_ref(), after.errors[code].data.as_ref());
            }
        }
        for ((before, after), uses) in pairs {
            self.message(&old.messages[before], &new.messages[after], uses);
        }
    }

    fn message(&mut self, old: &Message, new: &Message, uses: Uses) {
        let (before, after) = (self.old.types(), self.new.types());
        let subject = match &new.name {
            name if *name == old.name => format!("message `{name}`"),
            name => format!("message `{name}`, in place of `{}`", old.name),
        };
        let shapes = (before.payload(&old.name), after.payload(&new.name));
        match (&old.payload, &new.payload) {
            (Payload::Bytes, Payload::Bytes) => {}
            (Payload::Json(old), Payload::Json(new)) => {
                let version = |schema, shape| Version { schema, shape: Some(shape) };
                self.schema(&subject, version(old, shapes.0), version(new, shapes.1), uses);
            }
            (Payload::Bytes, Payload::Json(_)) => {
                self.breaks(Party::Producers, &subject, "its payload must now be JSON");
                self.breaks(Party::Handlers, &subject, "its payload is no longer bytes");
            }
            (Payload::Json(_), Payload::Bytes) => self.breaks(Party::Handlers, &subject, "its payload is now bytes"),
        }

        let subject = format!("headers of {subject}");
        let uses = Uses { answered: false, sent_typed: false, ..uses };
        match (&old.headers, &new.headers) {
            (None, None) => {}
            (Some(_), None) if uses.received => {
                self.breaks(Party::Handlers, &subject, "their schema is removed, though components take them typed");
            }
            (Some(_), None) => self.safe(&subject, "their schema is removed"),
            (earlier, Some(schema)) => {
                let any = Schema::compile(
                    serde_json::json!({ "type": "object", "properties": {} }),
                    Path::new("any"),
                    Formats::Assert,
                );
                let Some(earlier) = earlier.as_ref().or(any.as_ref().ok()) else { return };
                let old = Version { schema: earlier, shape: before.headers(&old.name) };
                self.schema(&subject, old, Version { schema, shape: after.headers(&new.name) }, uses);
            }
        }
    }

    fn error_data(&mut self, rpc: &str, code: &str, old: Option<&Schema>, new: Option<&Schema>) {
        let subject = format!("data of error `{code}` of RPC `{rpc}`");
        match (old, new) {
            (None, None) => {}
            (None, Some(_)) => self.breaks(Party::Handlers, &subject, "added"),
            (Some(_), None) => self.breaks(Party::Handlers, &subject, "removed"),
            (Some(old), Some(new)) => {
                let old = Version { schema: old, shape: self.old.types().error_data(rpc, code) };
                let new = Version { schema: new, shape: self.new.types().error_data(rpc, code) };
                self.schema(&subject, old, new, Uses { answered: true, ..Uses::default() });
            }
        }
    }

    fn schema(&mut self, subject: &str, old: Version<'_>, new: Version<'_>, uses: Uses) {
        if old.schema.formats() == new.schema.formats() && content(old.schema) == content(new.schema) {
            return;
        }
        let listed = self.changes.len();
        let schema::Comparison { old_in_new, new_in_old } = schema::compare(old.schema, new.schema);
        let demands = [
            (uses.sent || uses.received, &old_in_new, Party::Producers, "refuses values that were valid"),
            (uses.answered, &old_in_new, Party::Handlers, "refuses answers that were valid"),
            (uses.answered, &new_in_old, Party::Producers, "allows answers that callers refuse"),
            (uses.read_elsewhere, &new_in_old, Party::ExternalConsumers, "allows values that were not valid"),
        ];
        for (_, containment, party, fault) in demands.into_iter().filter(|(applies, ..)| *applies) {
            let order = if std::ptr::eq(containment, &old_in_new) { "new against old" } else { "old against new" };
            match containment {
                Containment::Yes | Containment::ExceptUndeclared(_) => {}
                Containment::No(place) => self.breaks(party, subject, format!("it {fault}: {place} ({order})")),
                Containment::Unknown(why) => {
                    self.add(Verdict::Unknown(party), subject, format!("whether it {fault}: {why}"))
                }
            }
        }
        if let (Some(before), Some(after)) = (old.shape, new.shape) {
            let types::Comparison { input, output } = types::compare(self.old.types(), before, self.new.types(), after);
            let input = input.err().filter(|_| uses.received || uses.answered).map(|misfit| ("takes", misfit));
            let output = output.err().filter(|_| uses.sent_typed || uses.answered).map(|misfit| ("gives", misfit));
            if let Some((verb, misfit)) = input.or(output) {
                self.breaks(Party::Handlers, subject, format!("a component that {verb} it no longer loads: {misfit}"));
            }
        }
        if self.changes.len() == listed {
            self.safe(subject, harmless(&old_in_new, &new_in_old));
        }
    }
}

/// A schema's definitions, numbered as they are reached, so that their names and files count for nothing.
fn content(schema: &Schema) -> Vec<Value> {
    let graph = schema.graph();
    let meant = |index| std::iter::successors(Some(index), |index| graph.alias_of(*index)).last().unwrap_or(index);
    let mut reached = IndexSet::from([meant(0)]);
    let mut definitions = Vec::new();
    while let Some(&index) = reached.get_index(definitions.len()) {
        let mut definition = graph.definitions[index].schema.clone();
        schema::walk::edit(&mut definition, &mut |schema| {
            if let Some(target) = graph.target(schema) {
                schema["$ref"] = reached.insert_full(meant(target)).0.into();
            }
        });
        definitions.push(definition);
    }
    definitions
}

fn harmless(old_in_new: &Containment, new_in_old: &Containment) -> String {
    let list = |places: &[String]| places.join(", ");
    match (old_in_new, new_in_old) {
        (Containment::No(_) | Containment::Unknown(_), _) => {
            "it changes, but nothing uses it in both versions".to_owned()
        }
        (Containment::ExceptUndeclared(places), _) => {
            format!("it declares {}; only a sender that already uses such a key in another way can fail", list(places))
        }
        (Containment::Yes, Containment::Yes) => "it changes, but accepts the same values".to_owned(),
        (Containment::Yes, Containment::ExceptUndeclared(places)) => format!("it no longer declares {}", list(places)),
        (Containment::Yes, Containment::No(place) | Containment::Unknown(place)) => {
            format!("it accepts more, so update workers before senders: {place} (old against new)")
        }
    }
}

fn kept<'a, T>(old: &'a IndexMap<String, T>, new: &'a IndexMap<String, T>) -> impl Iterator<Item = (&'a T, &'a T)> {
    old.iter().filter_map(|(name, old)| Some((old, new.get(name)?)))
}
