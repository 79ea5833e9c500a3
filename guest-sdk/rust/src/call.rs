//! The options and the errors of calls to the contract's RPCs.

use std::convert::Infallible;
use std::error::Error as StdError;
use std::fmt::{self, Debug, Display};

use crate::HeaderValue;
use crate::bindings::leveret::host::calling;
pub use crate::bindings::leveret::host::calling::CallOptions;
use crate::error::Cause;

#[allow(clippy::derivable_impls, reason = "the struct is generated")]
impl Default for CallOptions {
    fn default() -> Self {
        Self { timeout_ms: None, priority: None, headers: Vec::new() }
    }
}

impl CallOptions {
    /// Sets how long to wait for the reply, which is otherwise what is left of the handler's own time.
    #[must_use]
    pub fn timeout_ms(self, timeout_ms: u32) -> Self {
        Self { timeout_ms: Some(timeout_ms), ..self }
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<HeaderValue>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

/// Why a call gave no response. `D` is the RPC's declared error, if it has any.
#[derive(Debug, Clone, PartialEq)]
pub enum CallError<D = Infallible> {
    /// The RPC answered with one of its declared errors. Passed up by `?`, it is non-retryable.
    Declared(D),
    /// The RPC did not answer.
    Failed(CallFailure),
}

/// Why a call got no answer. Passed up by `?`, a timeout and an unavailable broker are retryable.
#[derive(Debug, Clone, PartialEq)]
pub struct CallFailure(Cause);

impl CallFailure {
    /// No reply came in time: for a test to answer with.
    pub fn timeout() -> Self {
        Self(Cause { text: "no reply came in time".into(), retryable: true })
    }

    /// Whether another call may succeed.
    pub fn is_retryable(&self) -> bool {
        self.0.retryable
    }

    pub(crate) fn new(rpc: &str, failure: calling::CallFailure) -> Self {
        let (reason, retryable) = match failure {
            calling::CallFailure::Invalid(reason) => (reason, false),
            calling::CallFailure::Denied => ("denied".to_owned(), false),
            calling::CallFailure::Timeout => (Self::timeout().0.text, true),
            calling::CallFailure::HandlerFailed(reason) => (format!("its handler failed: {reason}"), false),
            calling::CallFailure::Unavailable(reason) => (reason, true),
        };
        Self(Cause { text: format!("{rpc}: {reason}"), retryable })
    }
}

impl Display for CallFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.0, f)
    }
}

impl<D: Debug> Display for CallError<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Declared(error) => write!(f, "a call was answered with {error:?}"),
            Self::Failed(_) => f.write_str("a call failed"),
        }
    }
}

impl<D: Debug> StdError for CallError<D> {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        match self {
            Self::Declared(_) => None,
            Self::Failed(failure) => Some(&failure.0),
        }
    }
}
