//! The worker: consume, decode, call, decide, settle.
//!
//! A message moves forward only:
//!
//! ```text
//! consume/  ->  handle (decode, call)  ->  Outcome  ->  decide  ->  settle  ->  consume/acks
//! ```
//!
//! This crate also owns the config and the admin port. It knows nothing of the command line.

mod admin;
pub mod config;
mod consume;
mod copy;
mod decide;
mod decode;
mod deployment;
mod extensions;
mod handle;
mod health;
mod message;
mod middleware;
mod outbox;
mod outcome;
mod run;
mod service;
mod settle;
mod worker;

pub use deployment::{DeployError, Endpoint, Loader};
pub use extensions::Effects;
pub use message::Message;
pub use outcome::{Failure, FailureKind, Outcome, Publication};
pub use worker::{Prepared, StartError, Stopped, Worker};
