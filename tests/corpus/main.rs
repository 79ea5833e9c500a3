//! Tests on public schemas and AsyncAPI documents, in the folder that `LEVERET_CORPUS` names.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

mod asyncapi;
mod schemas;
mod sdks;
#[path = "../all/support/mod.rs"]
mod support;

use std::path::PathBuf;

/// A path in the corpus.
fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("LEVERET_CORPUS").expect("LEVERET_CORPUS names no folder")).join(path)
}
