//! The test harness. Everything here blocks, and fails the test by panicking.
//!
//! Most tests need only [`Stage`]: the puppet guest, a project around it and a virtual host.
#![allow(dead_code, unused_imports, reason = "no one test binary uses all of the harness")]

mod authority;
mod broker;
mod build;
mod echo;
mod http;
mod message;
mod postgres;
mod probe;
mod process;
mod project;
mod release;
mod sdk;
mod stage;
mod vhost;
mod wait;
mod website;

pub use authority::Authority;
pub use broker::{Broker, Node, path_with_rabbitmq};
pub use build::{checkout, leveret_binary, python_guest, rust_component, rust_guest, succeed};
pub use echo::{Echo, batch_contract, parsed_wit, same_json};
pub use http::{Response, http};
pub use message::Message;
pub use postgres::{Database, Postgres};
pub use process::{Output, Process};
pub use project::Project;
pub use release::Release;
pub use sdk::{Language, SdkProject};
pub use serde_json::{Value, json};
pub use stage::{Stage, job, job_json};
pub use vhost::Vhost;
pub use wait::{block_on, wait_for, wait_until};
pub use website::Website;

/// Asserts that the text holds each of the parts, and shows the text if not.
#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
