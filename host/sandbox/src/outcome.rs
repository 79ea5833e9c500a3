//! How a call ends.

use crate::DeclaredError;

/// How a call ended. What the guest returned has its contract's types, but has not passed its schemas yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// It succeeded, with a response if it is an RPC.
    Ok(Option<Vec<u8>>),
    /// It answered with a declared error.
    RpcError(DeclaredError),
    /// It failed in a way that may not recur.
    Retryable(String),
    /// It failed for good.
    NonRetryable(String),
    /// The message holds a value that the guest's type cannot, so it never ran.
    InvalidInput(String),
    /// It returned something that is not JSON, or too much of it.
    InvalidOutput(String),
    /// It crashed, or broke a limit.
    Trap(String),
    /// It ran out of time.
    Timeout(String),
}

/// The call ran out of memory or handles that earlier messages may have used up, so it does not count.
/// The caller undoes what it did, and starts again with [`crate::Invocation::is_rerun`] set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Worn;
