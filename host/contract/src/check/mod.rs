//! The checks that look at more than one entry.

mod dead_letters;
mod publishers;
mod queues;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use crate::format::ContractFile;
use crate::model::{Contract, Handler};
use crate::report::Report;
use crate::resolve::Resolved;
use crate::routing::Router;

/// An error that is something left unsaid, in a form that an import can act on.
#[derive(Debug)]
pub(crate) enum Gap {
    Unroutable { publisher: String },
    NoFailurePolicy { queue: String },
    LostDeadLetters { exchange: String, keys: Vec<String> },
}

pub(crate) fn check(resolved: &Resolved, file: &ContractFile, report: &mut Report) -> Vec<Gap> {
    let Resolved { contract, unresolved } = resolved;
    let mut handlers: HashMap<&str, Vec<Handler<'_>>> = HashMap::new();
    contract.handlers().for_each(|handler| handlers.entry(handler.queue()).or_default().push(handler));
    let checker =
        Checker { contract, file, unresolved, handlers, router: Router::new(contract), gaps: RefCell::default() };
    checker.queues(report);
    checker.publishers(report);
    checker.dead_letters(report);
    checker.gaps.into_inner()
}

struct Checker<'a> {
    contract: &'a Contract,
    /// Says where each part of the contract was written.
    file: &'a ContractFile,
    unresolved: &'a HashSet<String>,
    /// By queue. A queue that nothing consumes is absent.
    handlers: HashMap<&'a str, Vec<Handler<'a>>>,
    router: Router<'a>,
    gaps: RefCell<Vec<Gap>>,
}
