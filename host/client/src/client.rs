//! Publishing and calling by the names in a contract.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use leveret_contract::Contract;
use tokio_util::sync::CancellationToken;

use crate::{
    BrokerOptions, CallOptions, DeclareError, Declarer, Invalid, Link, Outgoing, PublishOptions, RpcError, SendError,
    Sender, reply,
};

/// Why a message was not published.
#[derive(Debug, thiserror::Error)]
pub enum PublishError {
    /// It breaks the contract, and nothing was sent.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The broker has not taken it.
    #[error("the broker has not taken the message: {0}")]
    Send(#[from] SendError),
}

/// Why a call gave no response.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The request or the reply breaks the contract.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The handler answered with a declared error.
    #[error(transparent)]
    Rpc(RpcError),
    /// The handler failed, and the request was dead-lettered.
    #[error("the handler failed ({kind}): {reason}")]
    HandlerFailed {
        /// The outcome's name.
        kind: String,
        /// Why.
        reason: String,
    },
    /// No reply came in time.
    #[error("no reply came in {0:?}")]
    Timeout(Duration),
    /// The client was closed first.
    #[error("the client was closed")]
    Cancelled,
    /// The broker or the reply misbehaved. The request may have been handled.
    #[error("{0}")]
    Technical(String),
}

/// Publishes and calls, and checks both against a contract. It reconnects by itself.
#[derive(Debug)]
pub struct Client {
    contract: Arc<Contract>,
    sender: Arc<Sender>,
    closed: CancellationToken,
}

impl Client {
    /// Connects and declares the contract's topology.
    pub async fn connect(contract: Arc<Contract>, options: BrokerOptions) -> Result<Self, DeclareError> {
        let link = Arc::new(Link::new(options, format!("leveret {} client", contract.name)));
        Declarer::new(link.clone(), contract.topology(), &HashSet::new()).declare().await?;
        Ok(Self::over(contract, Arc::new(Sender::new(link))))
    }

    /// A client on a sender whose owner looks after the topology.
    pub fn over(contract: Arc<Contract>, sender: Arc<Sender>) -> Self {
        Self { contract, sender, closed: CancellationToken::new() }
    }

    /// Checks a message, sends it and waits for the broker's confirm.
    pub async fn publish(&self, publisher: &str, body: Bytes, options: PublishOptions) -> Result<(), PublishError> {
        self.start_publish(publisher, body, options)?.await
    }

    /// Checks a message and queues it at once, behind those before it. The future waits for the confirm.
    pub fn start_publish(
        &self,
        publisher: &str,
        body: Bytes,
        options: PublishOptions,
    ) -> Result<impl Future<Output = Result<(), PublishError>> + use<>, Invalid> {
        let publisher = self.contract.publishers.get(publisher).ok_or_else(|| unknown("publisher", publisher))?;
        let confirm = self.sender.send(Outgoing::published(publisher, body, options)?.into());
        let patience = self.sender.link().options().confirm_timeout;
        Ok(async move {
            let late = |_| SendError::Unconfirmed(format!("no confirm came in {patience:?}; it may yet arrive"));
            Ok(tokio::time::timeout(patience, confirm).await.map_err(late)??)
        })
    }

    /// Checks a request, sends it and waits for the response, which is checked too.
    pub async fn call(&self, rpc: &str, request: Bytes, options: CallOptions) -> Result<Vec<u8>, CallError> {
        let rpc = self.contract.rpcs.get(rpc).ok_or_else(|| unknown("RPC", rpc))?;
        let timeout = options.timeout;
        let mut expected = self.sender.replies.expect();
        let request = Outgoing::request(rpc, request, &expected.correlation_id, options)?;
        let refused = async {
            match self.sender.send_request(request.into()).await {
                Ok(()) => std::future::pending().await,
                Err(error) => error,
            }
        };
        tokio::select! {
            biased;
            () = self.closed.cancelled() => Err(CallError::Cancelled),
            error = refused => Err(CallError::Technical(format!("the broker has not taken the request: {error}"))),
            reply = &mut expected.reply => match reply {
                Ok(reply) => reply::read(rpc, &reply.properties, reply.data),
                Err(_) => Err(CallError::Technical("the connection was lost before the reply came".into())),
            },
            () = tokio::time::sleep(timeout) => Err(CallError::Timeout(timeout)),
        }
    }

    /// How many replies came after their callers had given up.
    pub fn late_replies(&self) -> u64 {
        self.sender.replies.late()
    }

    /// Cancels the calls in flight and closes the connection.
    pub async fn close(&self) {
        self.closed.cancel();
        self.sender.link().close().await;
    }
}

fn unknown(kind: &str, name: &str) -> Invalid {
    Invalid(format!("the contract has no {kind} `{name}`"))
}
