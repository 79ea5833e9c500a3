//! RabbitMQ, used as a contract says: connect, declare, publish with confirms, call RPCs.
//!
//! A service uses [`Client`]. The worker builds on the parts under it. Nothing here knows of WebAssembly.

mod backoff;
mod broker;
mod client;
mod compose;
pub mod compression;
pub mod headers;
mod link;
mod reply;
mod sender;
mod topology;

pub use backoff::Backoff;
pub use broker::{BrokerOptions, BrokerUrl, ConnectError, Tls, describe};
pub use client::{CallError, Client, PublishError};
pub use compose::{CallOptions, Invalid, Outgoing, PublishOptions, validated};
pub use link::Link;
pub use reply::{Caller, Reply, RpcError};
pub use sender::{SendError, Sender};
pub use topology::{DeclareError, Declarer, TopologyMode};
