//! JSON Schemas of any draft from 4 to 2020-12, with `$ref` across local files.
//!
//! Each is first resolved into one self-contained 2020-12 form, a [`Graph`]. Validation, the type model and
//! comparison all read that form, so they agree on what a schema means.

mod compare;
mod files;
pub(crate) mod graph;
mod resolve;
mod sources;
#[cfg(test)]
mod tests;
pub(crate) mod upgrade;
mod violation;
pub(crate) mod walk;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use jsonschema::json::JsonText;
use serde_json::Value;

pub use self::compare::{Comparison, Containment, compare};
use self::files::Files;
use self::graph::Graph;
pub(crate) use self::upgrade::is_annotation;
pub use self::violation::{Violation, shortened};
use crate::json;

pub(crate) type Validator = jsonschema::Validator<JsonText>;

/// What `format` means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Formats {
    /// A value must have its format.
    #[default]
    Assert,
    /// It only informs.
    Annotate,
}

/// Why a schema cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SchemaError {
    /// A JSON pointer into the document. For a fault in another file, the `$ref` that leads there.
    pub pointer: String,
    /// What is wrong.
    pub message: String,
    /// How to fix it.
    pub help: Option<String>,
}

/// Compiles the schemas of one contract, reading each file that they refer to once.
pub struct Compiler {
    files: Files,
}

impl Compiler {
    /// A compiler whose `$ref`s are relative to the contract at this path.
    pub fn new(contract_path: &Path) -> Self {
        Self { files: Files::new(contract_path) }
    }

    /// Checks a schema and resolves its references.
    pub fn compile(&mut self, document: Value, formats: Formats) -> Result<Schema, SchemaError> {
        let graph = resolve::resolve(&mut self.files, &document, formats)?;
        let validator = graph.validator(graph.root()).map_err(|error| graph.locate(&error))?;
        Ok(Schema { document, graph: Arc::new(graph), validator, explainer: OnceLock::new() })
    }
}

/// A checked schema, ready to validate.
pub struct Schema {
    document: Value,
    graph: Arc<Graph>,
    validator: Validator,
    explainer: OnceLock<Option<Box<Validator>>>,
}

impl Schema {
    /// Compiles a single schema. A [`Compiler`] does several with less work.
    pub fn compile(document: Value, contract_path: &Path, formats: Formats) -> Result<Self, SchemaError> {
        Compiler::new(contract_path).compile(document, formats)
    }

    /// The schema as written.
    pub fn document(&self) -> &Value {
        &self.document
    }

    /// What `format` means in it.
    pub fn formats(&self) -> Formats {
        self.graph.formats
    }

    /// The schema as written if it refers to no file, or else as [`Schema::resolved`].
    pub fn standalone(&self) -> Value {
        if self.graph.definitions.iter().all(|definition| definition.origin.file.is_none()) {
            return self.document.clone();
        }
        self.resolved()
    }

    /// The schema as one 2020-12 document with no `$id`, whose references are all `#/$defs/KEY`.
    pub fn resolved(&self) -> Value {
        self.graph.document(self.graph.root())
    }

    /// Checks a value against the whole schema.
    pub fn validate(&self, node: json::Node<'_>) -> Result<(), Violation> {
        if self.validator.is_valid(node) {
            return Ok(());
        }
        let explainer = self.explainer.get_or_init(|| violation::explainer(&self.graph).map(Box::new));
        Err(Violation::find(explainer.as_deref().unwrap_or(&self.validator), node))
    }

    /// Whether the top-level object declares or requires a property of this name.
    pub fn names_property(&self, name: &str) -> bool {
        self.graph.top_level_names().contains(name)
    }

    pub(crate) fn graph(&self) -> &Arc<Graph> {
        &self.graph
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schema({})", self.document)
    }
}
