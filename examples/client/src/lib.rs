#![doc = include_str!("../README.md")]

/// The contract's types and client.
pub mod orders {
    include!(concat!(env!("OUT_DIR"), "/orders.rs"));
}
