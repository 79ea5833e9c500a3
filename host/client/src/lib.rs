//! RabbitMQ, used as a contract says: connect, declare, publish with confirms, call RPCs.
//!
//! It owns connections, confirms, and the wire format of headers and replies. It knows nothing of WebAssembly.
//! A service uses [`Client`], and the worker builds on the parts under it.

#![forbid(unsafe_code)]

mod backoff;
mod broker;
mod builder;
mod client;
mod compose;
pub mod compression;
mod error;
pub mod headers;
mod intercept;
mod link;
mod options;
mod reply;
mod sender;
mod tls;
mod topology;
#[cfg(feature = "opentelemetry")]
pub mod trace;
pub mod typed;
mod upkeep;

pub use backoff::Backoff;
pub use broker::{BrokerOptions, BrokerUrl, ConnectError, describe};
pub use builder::Builder;
pub use bytes::Bytes;
pub use client::Client;
pub use compose::{Invalid, Outgoing, validated};
pub use compression::Compression;
pub use error::{CallError, PublishError};
pub use intercept::{Call, Next, Publish};
pub use lapin::types::AMQPValue as HeaderValue;
pub use leveret_contract::Contract;
pub use link::Link;
pub use options::{CallOptions, PublishOptions};
pub use reply::{Caller, Reply, RpcError};
pub use sender::{SendError, Sender};
pub use tls::Tls;
pub use topology::{DeclareError, Declarer, TopologyMode};
pub use typed::{Declared, Json};
