//! Loads, links, limits and calls WebAssembly handlers.
//!
//! It owns everything that a guest can touch, one module for each capability. It knows nothing of AMQP:
//! what a handler asks of the outside world goes through [`Invocation`].

mod bindings;
mod budget;
mod cache;
mod capabilities;
mod component;
pub mod convert;
mod epoch;
mod handler;
mod instance;
mod invocation;
mod limiter;
mod middleware;
mod outcome;
mod pool;
mod runtime;
mod settings;
mod signature;
mod tls;

pub use bindings::{
    CallFailure, CallOptions, Compression, DatabaseError, HeaderValue, PublishOptions, Scalar, SqlValue, Table,
};
pub use cache::private_folder;
pub use capabilities::http::HttpRule;
pub use component::{Component, LoadError};
pub use handler::{Body, Input};
pub use invocation::{
    Answer, DeclaredError, Executed, Invocation, NumberProperty, OnResponse, Statement, TextProperty,
};
pub use middleware::Middleware;
pub use outcome::{Outcome, Worn};
pub use runtime::{Compiled, Digest, Runtime, RuntimeOptions};
pub use settings::{Grants, Isolation, Limits, Mount, Section, Settings};
pub use tls::client_tls;
