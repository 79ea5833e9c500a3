//! An AsyncAPI 2 or 3 document as a contract.

mod bundle;
mod channels;
mod messages;
mod operations;
mod part;
mod repair;
mod roles;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use heck::ToKebabCase;
use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use self::channels::Channel;
use self::part::{Library, Part, Result};
use super::{EXTENSION, UniqueNames};
use crate::diagnostic::{Diagnostic, Diagnostics, Printable};
use crate::document::Content;
use crate::load;

/// What came of an import.
#[derive(Debug)]
pub struct Import {
    /// A contract that passes every check, as YAML.
    pub contract: String,
    /// What had to be assumed or left out.
    pub notes: Vec<String>,
}

/// Makes a contract from an AsyncAPI document, in YAML or JSON. The error names what the document lacks.
pub fn import(path: &Path) -> std::result::Result<Import, Diagnostics> {
    let library = Library::default();
    let mut importer = Importer::new(library.open(path)?)?;
    importer.exported_messages()?;
    let operations = importer.operations()?;
    importer.note_what_contracts_lack()?;
    let exported_bindings = extension(&importer.root).shift_remove("bindings").unwrap_or_default();
    exported_bindings
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| it.is_object())
        .for_each(|it| importer.bind(it.clone()));
    importer.assign_roles(operations)?;
    importer.declare_mentioned_exchanges();
    importer.finish()
}

struct Importer<'a> {
    root: Part<'a>,
    is_version_2: bool,
    /// The contract file so far. Every entry in a section is an object.
    contract: Value,
    notes: IndexSet<String>,
    channels: HashMap<*const Content, Channel>,
    /// The contract's name for each message that has been imported, and for each distinct entry.
    imported: HashMap<*const Content, String>,
    by_content: HashMap<String, String>,
    rpc_queues: HashSet<String>,
    message_names: UniqueNames,
    queue_names: UniqueNames,
    binding_labels: UniqueNames,
    publisher_names: UniqueNames,
    handler_names: UniqueNames,
}

impl<'a> Importer<'a> {
    fn new(root: Part<'a>) -> Result<Self> {
        let is_version_2 = match root.text("asyncapi").map(|version| (version, version.split('.').next())) {
            Some((_, Some(major @ ("2" | "3")))) => major == "2",
            Some((version, _)) => {
                return Err(
                    root.error(format!("AsyncAPI {version} cannot be imported"), "convert it to version 2 or 3")
                );
            }
            None => {
                let message = "this is not an AsyncAPI document: it has no `asyncapi` key";
                return Err(root.error(message, "give a file that begins with a version, such as `asyncapi: 3.0.0`"));
            }
        };
        let mut own = extension(&root);
        if own.is_empty() && root.entries(&["channels"])?.is_empty() && root.entries(&["operations"])?.is_empty() {
            return Err(root.error("the document has no `channels`", "describe at least one queue or routing key"));
        }
        let info = root.get(&["info"])?;
        let text = |key| info.as_ref().and_then(|info| info.text(key));
        let name = text("title").map(|title| title.to_kebab_case()).filter(|name| !name.is_empty());
        let mut contract = json!({
            "name": name.as_deref().unwrap_or("contract"),
            "version": text("version"),
            "description": text("description"),
            "compatibility": null,
            "messages": {}, "exchanges": {}, "queues": {}, "bindings": {}, "publishers": {}, "consumers": {}, "rpcs": {},
        });
        own.retain(|key, value| {
            key == "version" || (matches!(key.as_str(), "name" | "compatibility") && value.is_string())
        });
        overlay(&mut contract, own);
        Ok(Self {
            root,
            is_version_2,
            contract,
            notes: IndexSet::new(),
            channels: HashMap::new(),
            imported: HashMap::new(),
            by_content: HashMap::new(),
            rpc_queues: HashSet::new(),
            message_names: UniqueNames::default(),
            queue_names: UniqueNames::default(),
            binding_labels: UniqueNames::default(),
            publisher_names: UniqueNames::default(),
            handler_names: UniqueNames::default(),
        })
    }

    fn name(&self) -> String {
        self.contract["name"].as_str().unwrap_or_default().to_owned()
    }

    fn note(&mut self, note: String) {
        self.notes.insert(note);
    }

    fn note_what_contracts_lack(&mut self) -> Result<()> {
        for (name, server) in self.root.entries(&["servers"])? {
            self.note(match server.text("protocol") {
                Some("amqp" | "amqps") | None => {
                    "servers are left out: a broker's address goes in leveret.toml".to_owned()
                }
                Some(other) => format!("server `{name}` speaks {other}; its channels are read as if it were RabbitMQ"),
            });
        }
        Ok(())
    }

    /// Checks the contract, fills the gaps that the check finds, and checks it again.
    fn finish(mut self) -> Result<Import> {
        let path = Path::new("<imported contract>");
        let mut contract = self.to_yaml()?;
        let (mut outcome, gaps) = load::check_text(&contract, path);
        if !gaps.is_empty() {
            gaps.into_iter().for_each(|gap| self.repair(gap));
            contract = self.to_yaml()?;
            outcome = load::check_text(&contract, path).0;
        }
        let checked = outcome.map_err(|errors| {
            let headline = Diagnostic::error("the document describes a contract that would not pass `check`")
                .help("correct the following in the document, and import it again");
            std::iter::once(headline).chain(errors.iter().cloned()).collect::<Diagnostics>()
        })?;
        self.notes.extend(checked.warnings().iter().map(|warning| warning.message().to_owned()));
        Ok(Import { contract, notes: self.notes.iter().map(|note| Printable(note).to_string()).collect() })
    }

    fn to_yaml(&self) -> Result<String> {
        let is_idle = |key: &str, value: &Value| {
            value.is_null() || *value == json!({}) || (key, value) == ("compatibility", &json!("leveret"))
        };
        let sections = self.contract.as_object().into_iter().flatten().filter(|(key, value)| !is_idle(key, value));
        crate::document::to_yaml(&sections.map(|(key, value)| (key.clone(), value.clone())).collect())
    }
}

/// The contract keys that an export left on a part.
fn extension(part: &Part<'_>) -> Map<String, Value> {
    match part.json(EXTENSION) {
        Some(Value::Object(members)) => members,
        _ => Map::new(),
    }
}

fn overlay(entry: &mut Value, members: Map<String, Value>) {
    members.into_iter().for_each(|(key, value)| entry[key] = value);
}
