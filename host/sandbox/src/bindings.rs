//! The generated side of `leveret:host`.

#![allow(missing_docs, reason = "generated code")]

wasmtime::component::bindgen!({ path: "wit", world: "host", imports: { default: trappable } });

pub use leveret::host::calling::{CallFailure, CallOptions};
pub use leveret::host::errors::HandlerError;
pub use leveret::host::publishing::{Compression, HeaderValue, PublishError, PublishOptions};
pub use leveret::host::{delivery, logging};
