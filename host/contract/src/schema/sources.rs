//! The files that a contract's schemas are spread over.

use std::collections::BTreeSet;

use crate::{Contract, Payload};

impl Contract {
    /// Every file that a `$ref` leads to, as a path from the contract's folder.
    pub fn schema_files(&self) -> BTreeSet<&str> {
        let payloads = self.messages.values().filter_map(|message| match &message.payload {
            Payload::Json(schema) => Some(schema),
            Payload::Bytes => None,
        });
        let headers = self.messages.values().filter_map(|message| message.headers.as_ref());
        let errors = self.rpcs.values().flat_map(|rpc| rpc.errors.values()).filter_map(|error| error.data.as_ref());
        let definitions = payloads.chain(headers).chain(errors).flat_map(|schema| &schema.graph().definitions);
        definitions.filter_map(|definition| definition.origin.file.as_deref()).collect()
    }
}
