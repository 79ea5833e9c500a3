//! End-to-end tests: the real binary, real components and a real RabbitMQ.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

mod harness;
mod support;
