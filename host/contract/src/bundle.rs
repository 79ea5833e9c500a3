//! A contract as one text that needs no other file, for a program to carry with it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::{Contract, Diagnostics, Payload, document};

/// A contract with the files that its schemas refer to folded in.
#[derive(Debug, Clone)]
pub struct Bundle {
    /// For [`Contract::parse`].
    pub text: String,
    /// The files that it was made from.
    pub sources: BTreeSet<PathBuf>,
}

impl Bundle {
    /// Loads and checks a contract, and folds it into one text.
    pub fn load(path: &Path) -> Result<Self, Diagnostics> {
        let text = document::read_file(path)?;
        let contract = Contract::parse(&text, path)?;
        let mut root = document::parse(&text, path)?.0.to_json();
        for (name, message) in &contract.messages {
            if let Payload::Json(schema) = &message.payload {
                root["messages"][name]["payload"] = schema.standalone();
            }
            if let Some(schema) = &message.headers {
                root["messages"][name]["headers"] = schema.standalone();
            }
        }
        for (name, rpc) in &contract.rpcs {
            for (code, error) in &rpc.errors {
                if let Some(schema) = &error.data {
                    root["rpcs"][name]["errors"][code]["data"] = schema.standalone();
                }
            }
        }
        let files = contract.schema_files().into_iter().map(|file| path.with_file_name(file));
        let sources: BTreeSet<_> = files.chain([path.to_owned()]).collect();
        Ok(Self { text: if sources.len() > 1 { root.to_string() } else { text }, sources })
    }
}
