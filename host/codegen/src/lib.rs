//! Generates WIT, guest bindings and typed clients from a contract.
//!
//! It owns all generated text, and the embedded SDKs. It knows nothing of the network or wasmtime, and only
//! [`client::build`] touches a file.

#![forbid(unsafe_code)]

pub mod client;
pub mod guest;
pub mod wit;

use std::collections::HashSet;
use std::path::PathBuf;

use leveret_contract::Contract;
use leveret_contract::types::{claim_free, squash, wit_name};

/// What one component exports.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct World {
    /// The component's name in the config.
    pub name: String,
    /// The consumers and RPCs that it handles.
    pub handlers: Vec<String>,
}

impl World {
    /// Its name in WIT, without any `%` escape. It ends in `-world` if an interface has the component's name.
    pub fn wit_name(&self, contract: &Contract) -> String {
        let handlers = contract.handlers().map(|handler| contract.types().handler_interface(handler.name()));
        let mut taken: HashSet<_> = handlers.chain(["types", "publishers", "calls"]).map(squash).collect();
        claim_free(wit_name(&self.name), "-world", &mut taken)
    }
}

/// A file to write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GeneratedFile {
    /// Relative to the output folder.
    pub path: PathBuf,
    /// Its whole content.
    pub text: String,
}
