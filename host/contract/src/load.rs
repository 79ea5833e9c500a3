//! From a file to a [`Contract`]: parse, read, resolve, check.

use std::path::Path;

use crate::check::{self, Gap};
use crate::diagnostic::Diagnostics;
use crate::document::{self, Node};
use crate::format::{ContractFile, Form, Key};
use crate::model::Contract;
use crate::report::Report;
use crate::resolve;

impl Contract {
    /// Loads and checks a YAML or JSON file. The error lists everything that is wrong with it.
    pub fn load(path: &Path) -> Result<Self, Diagnostics> {
        Self::parse(&document::read_file(path)?, path)
    }

    /// Checks a contract's text. The path labels messages, and is what `$ref` is relative to.
    pub fn parse(text: &str, path: &Path) -> Result<Self, Diagnostics> {
        check_text(text, path).0
    }

    /// What is allowed but probably not meant.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }
}

/// Also returns the errors that an import can repair.
pub(crate) fn check_text(text: &str, path: &Path) -> (Result<Contract, Diagnostics>, Vec<Gap>) {
    let (root, mut report) = match document::parse(text, path) {
        Ok(parsed) => parsed,
        Err(errors) => return (Err(errors), Vec::new()),
    };
    let Some(file) = read(&root, path, &mut report) else { return (Err(report.into_errors()), Vec::new()) };
    let resolved = resolve::resolve(&file, path, &mut report);
    let gaps = check::check(&resolved, &file, &mut report);
    (report.finish().map(|warnings| Contract { warnings, ..resolved.contract }), gaps)
}

fn read(root: &Node, path: &Path, report: &mut Report) -> Option<ContractFile> {
    if let Some(version) = root.member("asyncapi") {
        let help = "`leveret asyncapi import FILE` makes a contract from it";
        report.error(version.key_span, "this is an AsyncAPI document, not a contract", help);
        return None;
    }
    ContractFile::read(root, &Key { name: path.display().to_string(), span: root.span }, report)
}
