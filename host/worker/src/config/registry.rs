//! `[registry]`, and a component's `oci`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use leveret_sandbox::Digest;

use super::reader::Table;
use super::values::{duration, size};
use crate::oci::Reference;

/// How components are pulled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RegistryConfig {
    /// How often a tag is looked at.
    pub poll: Duration,
    /// Bytes of one component.
    pub max_size: usize,
    /// Authorities to trust beside the system's, as PEM text.
    pub ca: Option<String>,
}

impl RegistryConfig {
    pub(super) fn read(table: &Table<'_>) -> Self {
        Self {
            poll: table.parse("poll", duration).unwrap_or(Duration::from_secs(30)),
            max_size: table.parse("max_size", size).unwrap_or(256 << 20),
            ca: table.get("ca").and_then(|ca| ca.file()),
        }
    }
}

/// A component's own file, and the reference that it is pulled from into the folder `cache`, if it has one.
pub(super) fn read_origin(name: &str, table: &Table<'_>, cache: &Path) -> (PathBuf, Option<Reference>) {
    let Some(oci) = table.get("oci") else {
        let path = table.require("path", &format!("\"build/{name}.wasm\"")).and_then(|path| path.path());
        return (path.unwrap_or_default(), None);
    };
    for local in ["path", "source"].into_iter().filter_map(|key| table.get(key)) {
        local.refuse("a component that has `oci` is pulled, so leave out one of the two");
    }
    let Some(reference) = oci.parse(str::parse::<Reference>) else { return Default::default() };
    let key = Digest::of(reference.to_string().as_bytes()).to_string();
    (cache.join("oci").join(key.trim_start_matches("sha256:")).with_extension("wasm"), Some(reference))
}
