//! From a message to its outcome: decode, call, and check what comes back. No broker is involved.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use leveret_client::{Caller, Invalid, Reply, RpcError, headers};
use leveret_sandbox::{self as sandbox, Component, DeclaredError, Invocation};
use parking_lot::Mutex;

use crate::run::Run;
use crate::{Endpoint, Failure, FailureKind, Message, Outcome, decode};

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
        let run = Arc::new(Run { endpoint: self.clone(), message: message.clone(), body, published: Mutex::default() });
        let input = decode::input(payload, &run.body, headers.as_ref()).map_err(Failure::invalid_message)?;

        let returned = component.call(&input, &(run.clone() as Arc<dyn Invocation>)).await;
        self.conclude(returned, &run)
    }

    fn conclude(&self, returned: sandbox::Outcome, run: &Run) -> Result<Outcome, Failure> {
        let rpc = || self.rpc.as_ref().ok_or_else(|| Invalid("a consumer has nobody to answer".into()));
        let (kind, reason) = match returned {
            sandbox::Outcome::Ok(response) => {
                let reply = response
                    .map(|body| Reply::response(rpc()?, body.into()))
                    .transpose()
                    .map_err(Failure::invalid_output)?;
                return Ok(Outcome::Handled { published: std::mem::take(&mut run.published.lock()), reply });
            }
            sandbox::Outcome::RpcError(DeclaredError { code, message, data }) => {
                let error = rpc()
                    .and_then(|rpc| RpcError::new(rpc, &code, message, data.as_deref()))
                    .map_err(Failure::invalid_output)?;
                return Ok(Outcome::Handled { published: Vec::new(), reply: Some(Reply::Error(error)) });
            }
            sandbox::Outcome::Retryable(reason) => (FailureKind::Retryable, reason),
            sandbox::Outcome::NonRetryable(reason) => (FailureKind::NonRetryable, reason),
            sandbox::Outcome::InvalidInput(reason) => (FailureKind::InvalidMessage, reason),
            sandbox::Outcome::InvalidOutput(reason) => (FailureKind::InvalidOutput, reason),
            sandbox::Outcome::Trap(reason) => (FailureKind::Trap, reason),
            sandbox::Outcome::Timeout(reason) => (FailureKind::Timeout, reason),
        };
        Err(Failure::new(kind, reason))
    }
}
