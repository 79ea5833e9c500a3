//! What came of a message.

use std::sync::Arc;

use leveret_client::{Invalid, Outgoing, Reply};

/// A reason goes into a header, and all of a message's headers must fit one frame.
const MAX_REASON_BYTES: usize = 1024;

/// What came of a message. Everything in it has passed its schema.
#[derive(Debug)]
pub enum Outcome {
    /// The handler is done with the message.
    Handled {
        /// What it published, in order. Nothing, if it answered with a declared error.
        published: Vec<Publication>,
        /// An RPC's response or declared error.
        reply: Option<Reply>,
    },
    /// It is not.
    Failed(Failure),
}

/// A message that a handler published.
#[derive(Debug, Clone)]
pub struct Publication {
    /// The publisher's name in the contract.
    pub publisher: String,
    /// What goes to the broker.
    pub message: Arc<Outgoing>,
}

/// Why a message was not handled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    /// What sort of failure it is.
    pub kind: FailureKind,
    /// For people. At most 1 KiB.
    pub reason: String,
}

/// The sorts of failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    /// The handler says that it may not recur.
    Retryable,
    /// The handler says that it will.
    NonRetryable,
    /// The message is at fault, and the handler never ran.
    InvalidMessage,
    /// What the handler returned or published cannot be sent.
    InvalidOutput,
    /// The handler crashed or broke a limit.
    Trap,
    /// The handler ran out of time.
    Timeout,
}

impl Outcome {
    /// Every name that [`Outcome::name`] gives.
    pub const NAMES: [&str; 7] = ["ok", "retryable", "non-retryable", "rpc-error", "invalid", "trap", "timeout"];

    /// Whether it is `ok`, the one outcome whose effects stand.
    pub(crate) fn is_ok(&self) -> bool {
        matches!(self, Self::Handled { reply: None | Some(Reply::Response { .. }), .. })
    }

    /// What users call it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Handled { reply: Some(Reply::Error(_)), .. } => "rpc-error",
            Self::Handled { .. } => "ok",
            Self::Failed(failure) => failure.kind.name(),
        }
    }
}

impl FailureKind {
    /// What users call it, as in `x-failure-kind`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Retryable => "retryable",
            Self::NonRetryable => "non-retryable",
            Self::InvalidMessage | Self::InvalidOutput => "invalid",
            Self::Trap => "trap",
            Self::Timeout => "timeout",
        }
    }
}

impl Failure {
    pub(crate) fn new(kind: FailureKind, reason: impl AsRef<str>) -> Self {
        let reason = reason.as_ref();
        Self { kind, reason: reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned() }
    }

    pub(crate) fn invalid_message(Invalid(reason): Invalid) -> Self {
        Self::new(FailureKind::InvalidMessage, reason)
    }

    pub(crate) fn invalid_output(Invalid(reason): Invalid) -> Self {
        Self::new(FailureKind::InvalidOutput, reason)
    }
}
