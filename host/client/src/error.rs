//! Why a publish or a call failed. Each case says whether the message may have reached a queue.

use std::time::Duration;

use crate::{Invalid, RpcError, SendError};

/// Why a message was not published.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PublishError {
    /// It breaks the contract. Nothing was sent.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// It reached no queue, even after the topology was declared again.
    #[error("no queue is bound to receive the message; bind one, or give the publisher `externalConsumers: true`")]
    Unroutable,
    /// The broker would not take it. Where one of several queues is full, the others have it.
    #[error("the broker refused the message: {0}")]
    Refused(String),
    /// There was no connection within the confirm timeout. Nothing was sent.
    #[error("the message was not sent: {0}")]
    Unavailable(String),
    /// No confirm came. It may have arrived, so sending it again may duplicate it.
    #[error("the message is unconfirmed, and may have arrived: {0}")]
    Unconfirmed(String),
    /// The client was closed. Nothing was sent.
    #[error("the client was closed")]
    Closed,
}

impl From<SendError> for PublishError {
    fn from(error: SendError) -> Self {
        match error {
            SendError::Unroutable => Self::Unroutable,
            SendError::Missing(_) | SendError::Nacked | SendError::Unacceptable(_) => Self::Refused(error.to_string()),
            _ => Self::Unconfirmed(error.to_string()),
        }
    }
}

/// Why a call gave no response. `E` is a declared error: JSON, or a type generated from the contract.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum CallError<E = RpcError> {
    /// The request breaks the contract. Nothing was sent.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The handler ran, and its response or its error's data breaks the contract.
    #[error("the reply cannot be used: {0}")]
    InvalidReply(Invalid),
    /// The handler answered with a declared error.
    #[error("{0}")]
    Rpc(E),
    /// The handler failed, and the request was dead-lettered.
    #[error("the handler failed ({kind}): {reason}")]
    HandlerFailed {
        /// The outcome's name.
        kind: String,
        /// Why.
        reason: String,
    },
    /// No reply came in time. The request may have been handled.
    #[error("no reply came in {0:?}; check that a worker serves this RPC, or allow a longer timeout")]
    Timeout(Duration),
    /// The client was closed first. The request may have been handled.
    #[error("the client was closed")]
    Cancelled,
    /// The broker or the reply misbehaved. The request may have been handled.
    #[error("{0}")]
    Technical(String),
}

impl From<PublishError> for CallError {
    fn from(error: PublishError) -> Self {
        match error {
            PublishError::Invalid(invalid) => Self::Invalid(invalid),
            PublishError::Closed => Self::Cancelled,
            PublishError::Unroutable => Self::Technical("the RPC's queue does not exist".into()),
            _ => Self::Technical(error.to_string()),
        }
    }
}
