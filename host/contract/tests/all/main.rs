//! Tests of the crate's public interface, from a contract's text.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

mod asyncapi;
mod diagnostics;
mod diff;
mod files;
mod graph;
mod language;
mod topology;

use std::path::{Path, PathBuf};

use leveret_contract::Contract;

fn parse(text: &str) -> Contract {
    Contract::parse(text, Path::new("contract.yaml")).unwrap_or_else(|errors| panic!("{errors}"))
}

fn refusal(text: &str) -> String {
    Contract::parse(text, Path::new("contract.yaml")).expect_err("the contract is faulty").to_string()
}

fn shipped(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../contracts").join(name)
}
