//! What changed between two versions of a contract, and whom each change breaks.

mod broker;
mod messages;
mod roles;

use std::fmt;

use indexmap::{IndexMap, IndexSet};

use crate::diagnostic::Printable;
use crate::model::Contract;

/// One difference, and one consequence of it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Change {
    /// Whether it can be rolled out by itself.
    pub verdict: Verdict,
    /// What changed, such as "queue `orders`".
    pub subject: String,
    /// How, and what follows from it.
    pub detail: String,
}

/// Whether a change can be rolled out while everything else stays as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Verdict {
    /// It cannot.
    Breaking(Party),
    /// It could not be decided.
    Unknown(Party),
    /// It can.
    Safe,
}

/// Something that still follows the old contract.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Party {
    /// Services that publish and call, and what they have already sent.
    Producers,
    /// Components that are already built.
    Handlers,
    /// The exchanges, queues and bindings that exist on a broker.
    Broker,
    /// The services behind `externalConsumers`.
    ExternalConsumers,
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Producers => "producers",
            Self::Handlers => "built handlers",
            Self::Broker => "existing queues",
            Self::ExternalConsumers => "external consumers",
        })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.verdict {
            Verdict::Breaking(party) => write!(f, "breaking for {party}"),
            Verdict::Unknown(party) => write!(f, "cannot tell for {party}"),
            Verdict::Safe => write!(f, "safe"),
        }?;
        write!(f, ": {}: {}", Printable(&self.subject), Printable(&self.detail))
    }
}

/// Lists the changes from `old` to `new`, the gravest first.
pub fn diff(old: &Contract, new: &Contract) -> Vec<Change> {
    let mut differ = Differ { old, new, changes: IndexSet::new() };
    differ.roles();
    differ.messages();
    differ.broker();
    let mut changes = Vec::from_iter(differ.changes);
    changes.sort_by_key(|change| change.verdict);
    changes
}

struct Differ<'a> {
    old: &'a Contract,
    new: &'a Contract,
    changes: IndexSet<Change>,
}

impl Differ<'_> {
    fn add(&mut self, verdict: Verdict, subject: &str, detail: impl Into<String>) {
        self.changes.insert(Change { verdict, subject: subject.to_owned(), detail: detail.into() });
    }

    fn safe(&mut self, subject: &str, detail: impl Into<String>) {
        self.add(Verdict::Safe, subject, detail);
    }

    fn breaks(&mut self, party: Party, subject: &str, detail: impl Into<String>) {
        self.add(Verdict::Breaking(party), subject, detail);
    }
}

enum Versions<'a, T> {
    Removed(&'a T),
    Kept(&'a T, &'a T),
    Added,
}

/// Pairs the entries of two maps by name.
fn versions<'a, T>(
    old: &'a IndexMap<String, T>,
    new: &'a IndexMap<String, T>,
) -> impl Iterator<Item = (&'a str, Versions<'a, T>)> {
    let earlier = old.iter().map(|(name, old)| {
        (name.as_str(), new.get(name).map_or(Versions::Removed(old), |new| Versions::Kept(old, new)))
    });
    let added = new.iter().filter(|(name, _)| !old.contains_key(*name));
    earlier.chain(added.map(|(name, _)| (name.as_str(), Versions::Added)))
}
