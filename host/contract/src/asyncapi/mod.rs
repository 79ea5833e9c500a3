//! Contracts to and from AsyncAPI documents.
//!
//! An export says in standard fields all that AsyncAPI has words for. The rest goes under `x-leveret` keys, in the
//! contract's own vocabulary, and an import lays those over what it reads from the standard fields.

mod dialect;
mod export;
mod import;

use std::collections::HashMap;

pub use self::export::{export, export_yaml};
pub use self::import::{Import, import};

const EXTENSION: &str = "x-leveret";
/// On a schema: the name that `$ref`s knew it by, which names its type.
const DEFINITION_NAME: &str = "x-leveret-name";

/// Hands out names that are distinct, by numbering the repeats.
#[derive(Default)]
struct UniqueNames {
    uses: HashMap<String, usize>,
}

impl UniqueNames {
    fn claim(&mut self, wanted: &str) -> String {
        loop {
            let uses = *self.uses.entry(wanted.to_owned()).and_modify(|uses| *uses += 1).or_insert(1);
            if uses == 1 {
                return wanted.to_owned();
            }
            let numbered = format!("{wanted}-{uses}");
            if !self.uses.contains_key(&numbered) {
                self.uses.insert(numbered.clone(), 1);
                return numbered;
            }
        }
    }

    /// A name that needs no escaping in a `$ref`, as AsyncAPI asks of a component's key.
    fn claim_id(&mut self, wanted: &str) -> String {
        self.claim(&wanted.replace(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '.' | '-'), "_"))
    }
}
