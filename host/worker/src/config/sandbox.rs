//! The limits and grants that components and middleware both have.

use std::time::Duration;

use leveret_sandbox::{Grants, Isolation, Limits, Mount, Section, Settings};

use super::reader::{Entry, Table};
use super::references::{References, Role};
use super::values::{duration, flag, one_of, size};

/// Leaves out the grants that name things in the contract.
pub(super) fn read_settings(
    name: &str,
    section: Section,
    table: &Table<'_>,
    allow: &Table<'_>,
    output: usize,
    references: &mut References,
) -> Settings {
    let isolations = [("instance", Isolation::Instance), ("message", Isolation::Message)];
    let limits = Limits {
        timeout: table.parse("timeout", duration).unwrap_or(Duration::from_secs(30)),
        memory: table.parse("memory", size).unwrap_or(256 << 20),
        isolation: table.parse("isolation", one_of(&isolations)).unwrap_or_default(),
        output,
    };
    let grants = Grants {
        database: references.note(Role::Database, allow.items("database")),
        http: allow.items("http").iter().filter_map(|rule| rule.parse(str::parse)).collect(),
        http_ca: table.get("http_ca").and_then(|ca| ca.file()),
        env: table
            .table("env")
            .into_entries()
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.text()?)))
            .collect(),
        files: allow.items("files").into_iter().filter_map(read_mount).collect(),
        ..Grants::default()
    };
    Settings { name: name.into(), section, limits, grants }
}

/// A folder alone is read-only, and the guest finds it under the path as written.
fn read_mount(entry: Entry<'_>) -> Option<Mount> {
    if !entry.raw().is_table() {
        return Some(Mount { path: entry.path()?, at: entry.text()?, writable: false });
    }
    let table = entry.table();
    let (path, at, writable) = (table.require("path", "\"data\""), table.get("at"), table.parse("writable", flag));
    let path = path?;
    Some(Mount { path: path.path()?, at: at.as_ref().unwrap_or(&path).text()?, writable: writable.unwrap_or(false) })
}
