//! The contracts and configs that pages show.

use std::path::Path;

use leveret_contract::Contract;
use leveret_worker::config::Config;

use super::page::{Block, Page, assert_none};
use crate::support::{Project, Value, json};

/// Top-level keys that mark a block as another program's file. Any other YAML is a contract, and TOML a config.
const FOREIGN: &[&str] = &["package", "dependencies", "build-dependencies", "project", "scrape_configs", "groups"];

fn is_foreign(document: &Value) -> bool {
    FOREIGN.iter().any(|key| document.get(key).is_some())
}

fn contract(block: &Block) -> Result<Option<Contract>, String> {
    if serde_saphyr::from_str(&block.text).is_ok_and(|document| is_foreign(&document)) {
        return Ok(None);
    }
    let contract = Contract::parse(&block.text, Path::new("contract.yaml")).map_err(|error| error.to_string())?;
    if contract.warnings().is_empty() { Ok(Some(contract)) } else { Err(contract.warnings().to_string()) }
}

/// A config that names its handlers must also agree with the contract above it on the page, if there is one.
fn check_config(block: &Block, contract: Option<&Contract>) -> Result<(), String> {
    let mut document: Value = toml::from_str(&block.text).map_err(|error| error.to_string())?;
    if is_foreign(&document) {
        return Ok(());
    }
    // An excerpt leaves out the keys that it is not about.
    for component in document.get_mut("components").and_then(Value::as_object_mut).into_iter().flatten() {
        let component = component.1.as_object_mut().ok_or("a component is a table")?;
        component.entry("handles").or_insert(json!(["handler"]));
        if !component.contains_key("oci") {
            component.entry("path").or_insert(json!("component.wasm"));
        }
    }
    let project = Project::empty();
    project.write("leveret.toml", toml::to_string(&document).unwrap());
    let config = Config::load(&project.path("leveret.toml")).map_err(|error| error.to_string())?;
    match contract {
        Some(contract) if block.text.contains("handles") => config.check(contract).map_err(|error| error.to_string()),
        _ => Ok(()),
    }
}

#[test]
fn every_contract_and_config_in_the_manual_loads() {
    let (mut faults, mut contracts, mut configs) = (Vec::new(), 0, 0);
    for page in Page::all() {
        let mut latest = None;
        for block in &page.blocks {
            let verdict = match block.language.as_str() {
                "yaml" => {
                    contracts += 1;
                    contract(block).map(|contract| latest = contract)
                }
                "toml" => {
                    configs += 1;
                    check_config(block, latest.as_ref())
                }
                _ => Ok(()),
            };
            faults.extend(verdict.err().map(|fault| format!("{}: {fault}", block.place)));
        }
    }
    assert!(contracts > 0 && configs > 0);
    assert_none(&faults);
}
