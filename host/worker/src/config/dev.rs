//! The config as `leveret dev` takes it.

use std::path::Path;

use leveret_contract::diagnostic::Diagnostics;
use toml::de::{DeTable, DeValue};

use super::{Config, read};

const ROLLOUT: [&str; 2] = ["swap", "canary"];

impl Config {
    /// Leaves out the broker and the state folder, which may be production's, and whatever would hold a new build back.
    pub(crate) fn load_for_dev(path: &Path, state: &Path) -> Result<Self, Diagnostics> {
        let config = Self::parse_edited(&read(path)?, path, |root| {
            remove(root, &["broker", "state"]);
            remove(root, &ROLLOUT);
            if let Some(DeValue::Table(components)) = root.get_mut("components").map(|entry| entry.get_mut()) {
                for (_, component) in components.iter_mut() {
                    if let DeValue::Table(component) = component.get_mut() {
                        remove(component, &ROLLOUT);
                    }
                }
            }
        })?;
        Ok(Self { state: state.into(), ..config })
    }
}

fn remove(table: &mut DeTable<'_>, keys: &[&str]) {
    for key in keys {
        table.remove(*key);
    }
}
