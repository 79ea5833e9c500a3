//! The worker: consume, decode, call, decide, settle.
//!
//! A message moves forward only:
//!
//! ```text
//! consume/  ->  handle (decode, call)  ->  Outcome  ->  decide  ->  settle  ->  consume/acks
//! ```
//!
//! This crate also owns the config and the admin port. It knows nothing of the command line.

#![forbid(unsafe_code)]

mod admin;
pub mod config;
mod consume;
pub mod control;
mod copy;
mod database;
mod decide;
mod decode;
mod deduplicate;
mod deployment;
pub mod dlq;
mod extensions;
mod flow;
mod handle;
mod health;
pub mod https;
mod inspect;
mod loader;
pub mod management;
mod message;
mod metrics;
mod middleware;
mod oci;
mod outbox;
mod outcome;
pub mod plan;
mod release;
mod reload;
mod run;
mod service;
mod settle;
mod stats;
pub mod status;
mod supervisor;
mod tidy;
mod trace;
mod worker;

pub use database::{DEDUPLICATION_DDL, DatabaseUrl};
pub use deployment::Endpoint;
pub use extensions::Effects;
pub use loader::{DeployError, Loader};
pub use message::Message;
pub use outcome::{Failure, FailureKind, Outcome, Publication};
pub use release::StateError;
pub use trace::current_trace;
pub use worker::{Launch, Prepared, StartError, Stopped, Worker};
