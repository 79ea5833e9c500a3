//! The whole fault suite: the quick part that `make test` runs too, and the faults that take minutes.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

#[macro_use]
#[path = "../all/faults/mod.rs"]
mod faults;
#[path = "../all/support/mod.rs"]
mod support;

mod broker;
mod database;
mod endurance;
mod outage;
