//! `[[middleware]]` and `[[components.NAME.middleware]]`.

use std::path::PathBuf;

use leveret_sandbox::{Section, Settings};

use super::Config;
use super::reader::{Deferred, Table};
use super::references::References;
use super::sandbox::read_settings;

/// One entry in a list of middleware.
#[derive(Debug, Clone)]
pub struct MiddlewareConfig {
    /// What logs and errors call it.
    pub name: String,
    /// Its built file.
    pub path: PathBuf,
    /// Its limits and grants.
    pub sandbox: Deferred<Settings>,
}

impl MiddlewareConfig {
    /// The list under `owner`, which is the whole file or one component.
    pub(super) fn read_all(owner: &Table<'_>, output: usize, references: &mut References) -> Vec<Self> {
        owner.items("middleware").into_iter().map(|entry| Self::read(&entry.table(), output, references)).collect()
    }

    fn read(table: &Table<'_>, output: usize, references: &mut References) -> Self {
        let path = table.require("path", "\"build/NAME.wasm\"").and_then(|path| path.path()).unwrap_or_default();
        let name = table.get("name").and_then(|name| name.text());
        let name = name.unwrap_or_else(|| path.file_stem().unwrap_or_default().display().to_string());
        let allow = table.table("allow");
        let sandbox =
            table.reader.deferred(|| read_settings(&name, Section::Middleware, table, &allow, output, references));
        Self { name, path, sandbox }
    }
}

impl Config {
    /// Every entry of every list of middleware.
    pub fn all_middleware(&self) -> impl Iterator<Item = &MiddlewareConfig> {
        self.middleware.iter().chain(self.components.values().flat_map(|component| &component.middleware))
    }
}
