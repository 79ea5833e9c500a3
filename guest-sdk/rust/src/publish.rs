//! The options and the error of the contract's publishers.

use std::fmt;

use crate::bindings::leveret::host::publishing;
pub use crate::bindings::leveret::host::publishing::{Compression, HeaderValue, PublishOptions};

#[allow(clippy::derivable_impls, reason = "the struct is generated")]
impl Default for PublishOptions {
    fn default() -> Self {
        Self {
            message_id: None,
            correlation_id: None,
            priority: None,
            expiration_ms: None,
            headers: Vec::new(),
            message_type: None,
            app_id: None,
            timestamp: None,
            content_type: None,
            compression: None,
        }
    }
}

impl PublishOptions {
    /// Sets the message id, which is otherwise a new UUID.
    #[must_use]
    pub fn message_id(self, id: impl Into<String>) -> Self {
        Self { message_id: Some(id.into()), ..self }
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<HeaderValue>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

macro_rules! header_values {
    ($($type:ty => $case:ident,)*) => {$(
        impl From<$type> for HeaderValue {
            fn from(value: $type) -> Self {
                Self::$case(value.into())
            }
        }
    )*};
}

header_values! {
    &str => Text,
    String => Text,
    i32 => Integer,
    u32 => Integer,
    i64 => Integer,
    f64 => Number,
    bool => Boolean,
    Vec<u8> => Bytes,
}

/// The host refused a message. Passed up by `?`, it is non-retryable.
#[derive(Debug, Clone, PartialEq)]
pub struct PublishError {
    pub(crate) publisher: &'static str,
    pub(crate) cause: publishing::PublishError,
}

impl PublishError {
    /// Whether the component lacks the grant. If not, the payload breaks its schema or an option cannot be sent.
    pub fn is_denied(&self) -> bool {
        self.cause == publishing::PublishError::Denied
    }
}

impl fmt::Display for PublishError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.publisher;
        match &self.cause {
            publishing::PublishError::Invalid(reason) => write!(f, "cannot publish {name}: {reason}"),
            publishing::PublishError::Denied => write!(f, "cannot publish {name}: denied"),
        }
    }
}

impl std::error::Error for PublishError {}
