//! `swap` and `canary`, for the whole host or for one component.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::reader::Table;
use super::values::{one_of, whole};

/// How new versions of a component take over.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rollout {
    /// Whether they do at all, short of a restart or a reload.
    pub swap: bool,
    /// The trial that each must pass first.
    pub canary: Option<CanaryPolicy>,
}

/// How a new version is tried beside the stable one.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CanaryPolicy {
    /// Its part of the messages, in percent.
    pub percent: f64,
    /// How many it must handle to be promoted.
    pub successes: u32,
}

impl Default for Rollout {
    fn default() -> Self {
        Self { swap: true, canary: None }
    }
}

impl Rollout {
    pub(super) fn read(table: &Table<'_>, inherited: Self) -> Self {
        let swap = table.parse("swap", one_of(&[("on", true), ("off", false)]));
        let canary = table.get("canary").map(|entry| {
            if !entry.raw().is_table() {
                return entry.parse(|text| if text == "off" { Ok(None) } else { text.parse().map(Some) })?;
            }
            let table = entry.table();
            let successes = table.parse("successes", whole(1..=u32::MAX));
            let policy: CanaryPolicy = table.require("share", "\"10%\"")?.parse(str::parse)?;
            Some(CanaryPolicy { successes: successes.unwrap_or(policy.successes), ..policy })
        });
        Self { swap: swap.unwrap_or(inherited.swap), canary: canary.unwrap_or(inherited.canary) }
    }
}

impl FromStr for CanaryPolicy {
    type Err = String;

    fn from_str(share: &str) -> Result<Self, String> {
        // The stable version keeps some messages, so that there is something to compare with.
        let percent = share
            .strip_suffix('%')
            .and_then(|number| number.trim().parse().ok())
            .filter(|percent| (0.01..=90.0).contains(percent));
        Ok(Self { percent: percent.ok_or("expected a share from \"0.01%\" to \"90%\"")?, successes: 200 })
    }
}
