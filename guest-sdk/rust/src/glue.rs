//! What the generated `contract` module calls. Not for handlers.

pub use wit_bindgen;

use crate::bindings::leveret::host::{calling, publishing};
pub use crate::logging::install as start;
#[cfg(not(target_arch = "wasm32"))]
pub use crate::testing::{answer, published};
use crate::{CallError, CallFailure, PublishError, PublishOptions};

/// Publishes through `import`, or records the message in a test.
#[cfg_attr(target_arch = "wasm32", expect(unused_variables))]
pub fn publish<T: ToOwned<Owned: 'static> + ?Sized>(
    publisher: &'static str,
    payload: &T,
    options: Option<&PublishOptions>,
    import: impl FnOnce() -> Result<(), publishing::PublishError>,
) -> Result<(), PublishError> {
    #[cfg(not(target_arch = "wasm32"))]
    let import = {
        drop(import);
        || {
            crate::testing::record(publisher, payload.to_owned(), options.cloned().unwrap_or_default());
            Ok(())
        }
    };
    import().map_err(|cause| PublishError { publisher, cause })
}

/// Calls through `import`, or takes the test's answer.
#[cfg_attr(target_arch = "wasm32", expect(unused_variables))]
pub fn call<Q: ToOwned<Owned: 'static> + ?Sized, R: 'static, D: 'static>(
    rpc: &'static str,
    request: &Q,
    import: impl FnOnce() -> Result<R, CallError<D>>,
) -> Result<R, CallError<D>> {
    #[cfg(not(target_arch = "wasm32"))]
    let import = {
        drop(import);
        || crate::testing::call(rpc, request.to_owned())
    };
    import()
}

/// The error of a call that got no answer.
pub fn call_failed<D>(rpc: &str, failure: calling::CallFailure) -> CallError<D> {
    CallError::Failed(CallFailure::new(rpc, failure))
}

/// Gives the contract's `json` record its conversions, if this crate has `serde_json`.
#[cfg(feature = "json")]
#[doc(hidden)]
#[macro_export]
macro_rules! json_conversions {
    ($json:ty) => {
        impl $json {
            /// Writes a value as JSON.
            pub fn new(value: &impl $crate::glue::Serialize) -> $crate::serde_json::Result<Self> {
                $crate::serde_json::to_string(value).map(|json_text| Self { json_text })
            }

            /// Reads the JSON as a `T`, such as `serde_json::Value`.
            pub fn parse<T: $crate::glue::DeserializeOwned>(&self) -> $crate::serde_json::Result<T> {
                $crate::serde_json::from_str(&self.json_text)
            }
        }
    };
}

#[cfg(not(feature = "json"))]
#[doc(hidden)]
#[macro_export]
macro_rules! json_conversions {
    ($json:ty) => {};
}

#[cfg(feature = "json")]
pub use serde_core::{Serialize, de::DeserializeOwned};

// Cargo can take one project's build for another's of the same name, when they share a target folder.
// `leveret build` sets this to the project's path, and cargo builds again when it changes.
const _: Option<&str> = option_env!("LEVERET_SOURCE");
