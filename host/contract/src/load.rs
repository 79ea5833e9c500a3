//! From a file to a [`Contract`]: parse, read, resolve, check.

use std::path::Path;

use crate::diagnostic::Diagnostics;
use crate::format::{ContractFile, Form, Key};
use crate::model::Contract;
use crate::{check, document, resolve};

impl Contract {
    /// Loads and checks a YAML or JSON file. The error lists everything that is wrong with it.
    pub fn load(path: &Path) -> Result<Self, Diagnostics> {
        Self::parse(&document::read_file(path)?, path)
    }

    /// Checks a contract's text. The path labels messages, and is what `$ref` is relative to.
    pub fn parse(text: &str, path: &Path) -> Result<Self, Diagnostics> {
        let (root, mut report) = document::parse(text, path)?;
        let foreign = ["asyncapi", "openapi"].into_iter().find_map(|key| Some((key, root.member(key)?)));
        let file = match foreign {
            Some((key, member)) => {
                let help = "`leveret asyncapi import FILE` makes a contract from an AsyncAPI document";
                report.error(member.key_span, format!("this is an `{key}` document, not a contract"), help);
                None
            }
            None => ContractFile::read(&root, &Key { name: path.display().to_string(), span: root.span }, &mut report),
        };
        let contract = file.map(|file| {
            let resolved = resolve::resolve(&file, path, &mut report);
            check::check(&resolved, &file, &mut report);
            resolved.contract
        });
        let warnings = report.finish()?;
        match contract {
            Some(contract) => Ok(Self { warnings, ..contract }),
            None => Err(warnings),
        }
    }

    /// What is allowed but probably not meant.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }
}
