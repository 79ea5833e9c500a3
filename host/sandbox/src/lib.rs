//! sandbox

pub mod convert;
