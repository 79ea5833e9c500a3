//! Leveret's contracts: the model, loading and checks, topology, schemas and their types. No network, no Wasm.

pub mod json;
mod model;
pub mod schema;
pub mod types;

pub use model::*;
