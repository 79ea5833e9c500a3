//! What a Leveret handler written in Rust uses. It knows no particular contract, and nothing of AMQP.
//!
//! A handler is a plain function at the root of its crate, named after a consumer or an RPC of the contract.
//! `leveret build` writes this crate, and the `contract` module that [`contract!`] declares, into `.leveret/`.
//!
//! ```text
//! leveret::contract!();
//!
//! fn process_order(order: contract::Order) -> leveret::Result<()> {
//!     leveret::log::info!("got {}", order.order_id);
//!     Ok(())
//! }
//! ```
//!
//! Built for anything but Wasm, as by `cargo test`, the same code talks to the stand-in host of `testing`.

mod call;
pub mod database;
pub mod delivery;
mod error;
#[doc(hidden)]
pub mod glue;
#[cfg(feature = "http")]
pub mod http;
mod logging;
mod publish;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

pub use call::{CallError, CallFailure, CallOptions};
pub use error::{Error, Result, ResultExt};
pub use log;
pub use publish::{Compression, HeaderValue, PublishError, PublishOptions};
#[cfg(feature = "json")]
pub use serde_json::{self, json};

#[doc(hidden)]
#[allow(missing_docs, unsafe_code, clippy::all)]
pub mod bindings {
    wit_bindgen::generate!({ world: "host", generate_unused_types: true, additional_derives: [PartialEq] });
}

/// Declares the module `contract`, with the contract's types, publishers and calls, and exports the handlers.
///
/// Write it once, at the root of the crate.
#[macro_export]
macro_rules! contract {
    () => {
        /// The contract's types, publishers and calls.
        #[allow(dead_code, missing_docs, unsafe_code, unused_imports, clippy::all, clippy::pedantic)]
        pub mod contract {
            include!(concat!(env!("CARGO_MANIFEST_DIR"), "/.leveret/contract.rs"));
        }
    };
}

/// A variable of the component's `env` in `leveret.toml`.
///
/// # Errors
/// A non-retryable error, which names the line to add, if the component has no such variable.
pub fn env(name: &str) -> Result<String> {
    #[cfg(target_arch = "wasm32")]
    let value = std::env::var(name).ok();
    #[cfg(not(target_arch = "wasm32"))]
    let value = testing::with(|host| host.env.get(name).cloned());

    value.ok_or_else(|| {
        Error::non_retryable(format!("{name} is not set: add `env.{name} = \"...\"` to the component in leveret.toml"))
    })
}
