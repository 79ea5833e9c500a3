//! The generated side of `leveret:host`.

#![allow(missing_docs, reason = "generated code")]

wasmtime::component::bindgen!({
    path: "wit",
    inline: "
        package leveret:sandbox;
        world imports {
            include leveret:host/host@0.1.0;
            import leveret:host/chain@0.1.0;
        }
    ",
    imports: { "leveret:host/database": async | trappable, default: trappable },
    additional_derives: [PartialEq],
});

pub use leveret::host::calling::{CallFailure, CallOptions};
pub use leveret::host::database::{DatabaseError, Scalar, Table, Value as SqlValue};
pub use leveret::host::errors::HandlerError;
pub use leveret::host::publishing::{Compression, HeaderValue, PublishError, PublishOptions};
pub use leveret::host::{chain, database, delivery, logging};
