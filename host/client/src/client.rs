//! Publishing and calling by the names in a contract.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use leveret_contract::Contract;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::compose::{LONGEST_EXPIRATION, new_id};
use crate::intercept::Interceptors;
use crate::upkeep::{Turn, Upkeep};
use crate::{
    BrokerOptions, Builder, Call, CallError, CallOptions, DeclareError, Invalid, Next, Outgoing, Publish, PublishError,
    PublishOptions, SendError, Sender, reply,
};

/// Publishes and calls, and checks both against a contract. It reconnects by itself. Clones share one connection.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    contract: Arc<Contract>,
    defaults: PublishOptions,
    call_timeout: Duration,
    interceptors: Interceptors,
    sender: Arc<Sender>,
    /// Absent where the sender's owner looks after the topology.
    upkeep: Option<Upkeep>,
    closed: CancellationToken,
    publishing: TaskTracker,
}

impl Client {
    /// Connects with the default settings, and declares the contract's topology.
    pub async fn connect(contract: Arc<Contract>, broker: BrokerOptions) -> Result<Self, DeclareError> {
        Self::builder(contract).connect(broker).await
    }

    /// Starts on a client with default options or interceptors.
    pub fn builder(contract: Arc<Contract>) -> Builder {
        Builder::new(contract)
    }

    /// A client with the default settings, on a sender whose owner looks after the topology.
    pub fn over(contract: Arc<Contract>, sender: Arc<Sender>) -> Self {
        Self::builder(contract).over(sender)
    }

    pub(crate) fn assemble<C>(builder: Builder<C>, sender: Arc<Sender>, upkeep: Option<Upkeep>) -> Self {
        let Builder { contract, defaults, call_timeout, interceptors, .. } = builder;
        let (closed, publishing) = Default::default();
        Self(Arc::new(Shared { contract, defaults, call_timeout, interceptors, sender, upkeep, closed, publishing }))
    }

    /// The contract that it follows.
    pub fn contract(&self) -> &Arc<Contract> {
        &self.0.contract
    }

    pub(crate) fn interceptors(&self) -> &Interceptors {
        &self.0.interceptors
    }

    /// Checks a message, sends it and waits for the broker's confirm.
    ///
    /// The first poll checks and queues it, unless an interceptor waits. So one publisher's messages arrive in the
    /// order of their first polls, however many wait for their confirms at once.
    pub async fn publish(&self, publisher: &str, body: Bytes, options: PublishOptions) -> Result<(), PublishError> {
        let _in_flight = self.0.publishing.token();
        let options = with_id(options.or(self.0.defaults.clone()));
        Next::first(self).publish(Publish { publisher: publisher.into(), body, options }).await
    }

    /// Checks a request, sends it and waits for the response, which is checked too.
    pub async fn call(&self, rpc: &str, request: Bytes, options: CallOptions) -> Result<Vec<u8>, CallError> {
        let defaults =
            PublishOptions { reply_to: None, correlation_id: None, expiration: None, ..self.0.defaults.clone() };
        let options = CallOptions {
            timeout: options.timeout.or(Some(self.0.call_timeout)),
            properties: with_id(options.properties.or(defaults)),
        };
        Next::first(self).call(Call { rpc: rpc.into(), body: request, options }).await
    }

    pub(crate) async fn send_publish(&self, Publish { publisher, body, options }: Publish) -> Result<(), PublishError> {
        let publisher = self.0.contract.publishers.get(&publisher).ok_or_else(|| unknown("publisher", &publisher))?;
        let message = Arc::new(Outgoing::published(publisher, body, options)?);
        let (sender, patience) = (&self.0.sender, self.patience());

        let turn = self.ready(Instant::now() + patience).await?;
        let first = sender.send(message.clone());
        drop(turn);
        let confirmed = async {
            match first.await {
                Err(SendError::Suspect(_)) => sender.send_alone(message).await,
                Err(error) if self.repair(&error).await => sender.send(message).await,
                verdict => verdict,
            }
        };
        let late = |_| PublishError::Unconfirmed(format!("no confirm came in {patience:?}"));
        Ok(tokio::time::timeout(patience, confirmed).await.map_err(late)??)
    }

    pub(crate) async fn send_call(&self, Call { rpc, body, options }: Call) -> Result<Vec<u8>, CallError> {
        let rpc = self.0.contract.rpcs.get(&rpc).ok_or_else(|| unknown("RPC", &rpc))?;
        let request = Outgoing::request(rpc, body, options.properties)?;
        let timeout = options.timeout.unwrap_or(self.0.call_timeout);
        let deadline = Instant::now() + timeout.min(LONGEST_EXPIRATION);

        drop(self.ready(deadline).await?);
        let sender = &self.0.sender;
        let mut expected = sender.replies.expect();
        let send = || {
            let left = deadline.saturating_duration_since(Instant::now());
            sender.send_request(request.clone().awaited(&expected.correlation_id, left).into())
        };
        let refused = async {
            let verdict = match send().await {
                Err(error) if self.repair(&error).await => send().await,
                verdict => verdict,
            };
            match verdict {
                Ok(()) => std::future::pending().await,
                Err(error) => PublishError::from(error),
            }
        };
        tokio::select! {
            biased;
            () = self.0.closed.cancelled() => Err(CallError::Cancelled),
            error = refused => Err(error.into()),
            reply = &mut expected.reply => match reply {
                Ok(reply) => reply::read(rpc, &reply.properties, reply.data),
                Err(_) => Err(CallError::Technical("the connection was lost before the reply came".into())),
            },
            () = tokio::time::sleep_until(deadline) => Err(CallError::Timeout(timeout)),
        }
    }

    fn patience(&self) -> Duration {
        self.0.sender.link().options().confirm_timeout.min(LONGEST_EXPIRATION)
    }

    async fn ready(&self, deadline: Instant) -> Result<Option<Turn<'_>>, PublishError> {
        match &self.0.upkeep {
            _ if self.0.closed.is_cancelled() => Err(PublishError::Closed),
            None => Ok(None),
            Some(upkeep) => match self.0.closed.run_until_cancelled(upkeep.ready(deadline)).await {
                Some(turn) => turn.map_err(PublishError::Unavailable),
                None => Err(PublishError::Closed),
            },
        }
    }

    /// Declares again if a message found its way gone, and says whether sending it once more may help.
    async fn repair(&self, error: &SendError) -> bool {
        let (Some(upkeep), SendError::Missing(_) | SendError::Unroutable) = (&self.0.upkeep, error) else {
            return false;
        };
        // A refusal may be about another queue altogether. Boxed to keep every message's future small.
        matches!(Box::pin(upkeep.declare()).await, Ok(()) | Err(DeclareError::Refused { .. }))
    }

    /// How many replies came after their callers had given up.
    pub fn late_replies(&self) -> u64 {
        self.0.sender.replies.late()
    }

    /// Takes no more messages, cancels the calls in flight, waits for the confirms of the publishes in flight, and
    /// closes the connection. That holds for every clone.
    pub async fn close(&self) {
        self.0.closed.cancel();
        self.0.publishing.close();
        // A publish that its owner has stopped polling never ends.
        let _ = tokio::time::timeout(self.patience(), self.0.publishing.wait()).await;
        self.0.sender.link().close().await;
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("contract", &self.0.contract.name).finish_non_exhaustive()
    }
}

/// Before the interceptors, so that they can log the id, and a message that they send again keeps it.
fn with_id(mut options: PublishOptions) -> PublishOptions {
    options.message_id.get_or_insert_with(new_id);
    options
}

pub(crate) fn unknown(kind: &str, name: &str) -> Invalid {
    Invalid(format!("the contract has no {kind} `{name}`"))
}
