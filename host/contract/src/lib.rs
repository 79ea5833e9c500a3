//! Leveret's contracts: the model, loading and checks, topology, schemas and their types.
//!
//! It owns what a contract means. It knows nothing of the network, WebAssembly or `leveret.toml`.

#![forbid(unsafe_code)]

pub mod asyncapi;
mod bundle;
mod check;
pub mod diagnostic;
pub mod diff;
mod document;
mod format;
pub mod graph;
pub mod json;
mod load;
mod model;
mod report;
mod resolve;
mod retry;
mod routing;
pub mod schema;
mod topology;
pub mod types;

pub use bundle::Bundle;
pub use diagnostic::Diagnostics;
pub use format::contract_schema;
pub use model::*;
pub use routing::Dispatch;
pub use topology::{QueueDeclaration, Topology};

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
