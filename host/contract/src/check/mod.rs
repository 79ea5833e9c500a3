//! The checks that look at more than one entry.

mod dead_letters;
mod publishers;
mod queues;

use std::collections::{HashMap, HashSet};

use crate::format::ContractFile;
use crate::model::{Contract, Handler};
use crate::report::Report;
use crate::resolve::Resolved;
use crate::routing::Router;

pub(crate) fn check(resolved: &Resolved, file: &ContractFile, report: &mut Report) {
    let Resolved { contract, unresolved } = resolved;
    let mut handlers: HashMap<&str, Vec<Handler<'_>>> = HashMap::new();
    contract.handlers().for_each(|handler| handlers.entry(handler.queue()).or_default().push(handler));
    let checker = Checker { contract, file, unresolved, handlers, router: Router::new(contract) };
    checker.queues(report);
    checker.publishers(report);
    checker.dead_letters(report);
}

struct Checker<'a> {
    contract: &'a Contract,
    /// Says where each part of the contract was written.
    file: &'a ContractFile,
    unresolved: &'a HashSet<String>,
    /// By queue. A queue that nothing consumes is absent.
    handlers: HashMap<&'a str, Vec<Handler<'a>>>,
    router: Router<'a>,
}
