//! Changing what a running host serves.

mod canary;
mod control;
mod fleet;
mod registry;
mod reload;
mod restart;
mod swap;
