//! From a message to its outcome: decode, call, and check what comes back. No broker is involved.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use leveret_client::{Caller, Invalid, Reply, RpcError, headers};
use leveret_contract::schema::Schema;
use leveret_sandbox::{self as sandbox, Component, DeclaredError, Input, Invocation, Worn};

use crate::run::Run;
use crate::{Endpoint, Failure, FailureKind, Message, Outcome, Publication, decode};

/// One run of a valid message, through the middleware to one version of the handler.
pub(crate) struct Passage<'a> {
    pub(crate) run: &'a Run,
    /// The same run, as guests see it.
    pub(crate) invocation: &'a Arc<dyn Invocation>,
    /// The JSON form of the headers, if they have a schema.
    pub(crate) headers: Option<&'a (&'a Schema, Vec<u8>)>,
    component: &'a Component,
}

impl Endpoint {
    /// Runs one version of the handler on a message, if the message is valid.
    pub(crate) async fn run(self: &Arc<Self>, component: &Component, message: &Arc<Message>) -> Outcome {
        // A fault of ours or of a library's must cost one dead letter, not a delivery that is never settled.
        let handled = AssertUnwindSafe(self.try_run(component, message)).catch_unwind().await;
        let internal = |_| {
            Err(Failure::new(FailureKind::Trap, "the host itself failed on this message; its stderr has the panic"))
        };
        handled.unwrap_or_else(internal).unwrap_or_else(Outcome::Failed)
    }

    async fn try_run(self: &Arc<Self>, component: &Component, message: &Arc<Message>) -> Result<Outcome, Failure> {
        if self.rpc.is_some() {
            Caller::of(&message.properties).map_err(Failure::invalid_message)?;
        }
        let payload = &self.message.payload;
        let body = decode::expand(message, payload, self.body_limit).map_err(Failure::invalid_message)?;
        let table = message.properties.headers().as_ref();
        let headers = self.message.headers.as_ref().map(|schema| (schema, headers::as_seen_by(schema, table)));
        let input = decode::input(payload, &body, headers.as_ref()).map_err(Failure::invalid_message)?;

        let mut is_rerun = false;
        loop {
            let run = Arc::new(Run::new(self.clone(), message.clone(), body.clone(), is_rerun));
            let invocation: Arc<dyn Invocation> = run.clone();
            let passage = Passage { run: &run, invocation: &invocation, headers: headers.as_ref(), component };
            let mut ended = passage.through(&self.attached.middleware, &input).await;
            if self.attached.uses_databases() {
                ended = Box::pin(passage.end_transactions(ended)).await;
            }
            match ended {
                Ok(outcome) => return Ok(outcome),
                // At most once, since a rerun has only fresh instances.
                Err(Worn) => is_rerun = true,
            }
        }
    }

    /// Checks what a guest returned against the contract. What it `published` counts only if it succeeded.
    pub(crate) fn conclude(&self, returned: sandbox::Outcome, published: Vec<Publication>) -> Outcome {
        let handled = |published, reply: Result<_, Invalid>| match reply {
            Ok(reply) => Outcome::Handled { published, reply },
            Err(invalid) => Outcome::Failed(Failure::invalid_output(invalid)),
        };
        let (kind, reason) = match (returned, &self.rpc) {
            (sandbox::Outcome::Ok(_), None) => return handled(published, Ok(None)),
            (sandbox::Outcome::Ok(Some(body)), Some(rpc)) => {
                return handled(published, Reply::response(rpc, body.into()).map(Some));
            }
            (sandbox::Outcome::RpcError(DeclaredError { code, message, data }), Some(rpc)) => {
                let error = RpcError::new(rpc, &code, message, data.as_deref());
                return handled(Vec::new(), error.map(|error| Some(Reply::Error(error))));
            }
            (sandbox::Outcome::Ok(None), Some(_)) => (FailureKind::InvalidOutput, "an RPC needs a response".into()),
            (sandbox::Outcome::RpcError(_), None) => {
                (FailureKind::InvalidOutput, "a consumer has nobody to answer".into())
            }
            (sandbox::Outcome::Retryable(reason), _) => (FailureKind::Retryable, reason),
            (sandbox::Outcome::NonRetryable(reason), _) => (FailureKind::NonRetryable, reason),
            (sandbox::Outcome::InvalidInput(reason), _) => (FailureKind::InvalidMessage, reason),
            (sandbox::Outcome::InvalidOutput(reason), _) => (FailureKind::InvalidOutput, reason),
            (sandbox::Outcome::Trap(reason), _) => (FailureKind::Trap, reason),
            (sandbox::Outcome::Timeout(reason), _) => (FailureKind::Timeout, reason),
        };
        Outcome::Failed(Failure::new(kind, reason))
    }
}

impl Passage<'_> {
    /// What is inside all middleware.
    pub(crate) async fn handle(&self, input: &Input<'_>) -> Result<Outcome, Worn> {
        match &self.run.endpoint.attached.deduplicator {
            Some(once) => Box::pin(self.handle_once(once, input)).await,
            None => self.call(input).await,
        }
    }

    /// Commits after a success, and rolls back after anything else.
    async fn end_transactions(&self, ended: Result<Outcome, Worn>) -> Result<Outcome, Worn> {
        let session = &self.run.session;
        // Whatever middleware wrote for a repeat, it wrote the first time too.
        if self.run.is_repeat() || !ended.as_ref().is_ok_and(Outcome::is_ok) {
            session.roll_back().await;
            return ended;
        }
        // If the key were committed and another database then failed, the retry would be taken for a repeat.
        let keys = self.run.endpoint.attached.deduplicator.as_ref().and_then(|once| once.database.as_ref());
        match session.commit(keys).await {
            Ok(()) => ended,
            Err(reason) => Ok(Outcome::Failed(Failure::new(FailureKind::Retryable, reason))),
        }
    }

    /// Calls the handler itself.
    pub(crate) async fn call(&self, input: &Input<'_>) -> Result<Outcome, Worn> {
        let returned = self.component.call(input, self.invocation).await?;
        Ok(self.run.endpoint.conclude(returned, self.run.take_published()))
    }
}
