//! A guest that answers each request with itself, built from the bare WIT.

wit_bindgen::generate!({ world: "echo-world", generate_all });

use exports::contract::mirror::echo::{Awkward, Guest, HandlerError};

struct Echo;

export!(Echo);

impl Guest for Echo {
    fn handle(payload: Awkward) -> Result<Awkward, HandlerError> {
        Ok(payload)
    }
}
