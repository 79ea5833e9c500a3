//! How a handler fails.

use std::error::Error as StdError;
use std::fmt::{self, Display};

/// What a handler returns.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a handler failed, and so what becomes of the message.
///
/// `?` turns any other error into a **non-retryable** one: the message is dead-lettered with the error's text, so
/// it is kept and nothing runs twice. The exceptions are this crate's own passing failures (an HTTP connection, a
/// status such as 503, a call's timeout), which stay retryable however they are wrapped.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Error {
    /// May not recur: the queue's retry mode decides.
    Retryable(String),
    /// Will recur: dead-letter without retrying.
    NonRetryable(String),
}

impl Error {
    /// A failure that another run may not meet.
    pub fn retryable(reason: impl Display) -> Self {
        Self::Retryable(reason.to_string())
    }

    /// A failure that every run would meet.
    pub fn non_retryable(reason: impl Display) -> Self {
        Self::NonRetryable(reason.to_string())
    }

    /// Whether the queue's retry mode applies.
    pub fn is_retryable(&self) -> bool {
        matches!(self, Self::Retryable(_))
    }

    /// The text that a dead letter carries.
    pub fn into_reason(self) -> String {
        match self {
            Self::Retryable(reason) | Self::NonRetryable(reason) => reason,
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Retryable(reason) | Self::NonRetryable(reason) => f.write_str(reason),
        }
    }
}

// `Error` is no `std::error::Error`, since this impl would then overlap with `From<T> for T`.
impl<E: Into<Box<dyn StdError>>> From<E> for Error {
    fn from(error: E) -> Self {
        let error = error.into();
        let chain = || std::iter::successors(Some(&*error), |&error| error.source());
        let reason = chain().map(ToString::to_string).collect::<Vec<_>>().join(": ");
        let passing = chain().any(|error| error.downcast_ref::<Cause>().is_some_and(|cause| cause.retryable));
        if passing { Self::Retryable(reason) } else { Self::NonRetryable(reason) }
    }
}

/// The `source` of this crate's errors. A wrapper such as `anyhow::Error` hides an error's type, but not its source.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Cause {
    pub text: String,
    pub retryable: bool,
}

impl Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl StdError for Cause {}

/// Says whether a failure is worth another run: `lookup(id).retryable()?`.
pub trait ResultExt<T> {
    /// Makes the error retryable.
    fn retryable(self) -> Result<T>;
    /// Makes the error non-retryable.
    fn non_retryable(self) -> Result<T>;
}

impl<T, E: Into<Error>> ResultExt<T> for Result<T, E> {
    fn retryable(self) -> Result<T> {
        self.map_err(|error| Error::Retryable(error.into().into_reason()))
    }

    fn non_retryable(self) -> Result<T> {
        self.map_err(|error| Error::NonRetryable(error.into().into_reason()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_foreign_error_is_not_retried_unless_marked() {
        let parsed = "x".parse::<u8>();
        assert_eq!(parsed.clone().map_err(Error::from), Err(Error::non_retryable("invalid digit found in string")));
        assert_eq!(parsed.retryable(), Err(Error::retryable("invalid digit found in string")));
    }

    #[test]
    fn a_passing_failure_stays_retryable_inside_another_error() {
        #[derive(Debug)]
        struct Wrapper(Cause);
        impl Display for Wrapper {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("charging")
            }
        }
        impl StdError for Wrapper {
            fn source(&self) -> Option<&(dyn StdError + 'static)> {
                Some(&self.0)
            }
        }

        let wrapped: Box<dyn StdError> = Box::new(Wrapper(Cause { text: "refused".into(), retryable: true }));
        assert_eq!(Error::from(wrapped), Error::retryable("charging: refused"));
    }
}
