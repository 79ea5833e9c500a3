//! A message's way in and out through the middleware.

use std::sync::Arc;

use leveret_client::{Invalid, Reply};
use leveret_sandbox::{self as sandbox, DeclaredError, Input, Middleware, Worn};

use crate::handle::Passage;
use crate::{Failure, FailureKind, Outcome, Publication, decode};

impl Passage<'_> {
    /// Runs `layers`, outermost first, around the handler.
    pub(crate) async fn through(&self, layers: &[Arc<Middleware>], input: &Input<'_>) -> Result<Outcome, Worn> {
        match layers.split_first() {
            None => self.handle(input).await,
            // Boxed, which also keeps all of this out of the future of a message without middleware.
            Some((layer, inner)) => Box::pin(self.around(layer, inner, input)).await,
        }
    }

    async fn around(&self, layer: &Middleware, inner: &[Arc<Middleware>], input: &Input<'_>) -> Result<Outcome, Worn> {
        if let Some(answer) = layer.before(self.invocation).await? {
            return Ok(self.answered(layer, answer, Vec::new()));
        }
        let outcome = match self.run.take_replacement() {
            None => self.through(inner, input).await?,
            Some(body) => match decode::input(&self.run.endpoint.message.payload, &body, self.headers) {
                Ok(input) => {
                    self.run.accept_replacement(body.clone());
                    self.through(inner, &input).await?
                }
                Err(Invalid(cause)) => {
                    let reason = format!("its replacement is not valid: {cause}");
                    self.answered(layer, sandbox::Outcome::InvalidOutput(reason), Vec::new())
                }
            },
        };
        // Now, since `after` may turn the failure into a success.
        if !outcome.is_ok() {
            self.run.session.roll_back().await;
        }
        Ok(match (layer.after(as_seen(&outcome), self.invocation).await?, outcome) {
            (None, outcome) => outcome,
            (Some(answer), Outcome::Handled { published, .. }) => self.answered(layer, answer, published),
            (Some(answer), Outcome::Failed(_)) => self.answered(layer, answer, Vec::new()),
        })
    }

    fn answered(&self, layer: &Middleware, answer: sandbox::Outcome, published: Vec<Publication>) -> Outcome {
        match self.run.endpoint.conclude(answer, published) {
            Outcome::Failed(Failure { kind, reason }) => {
                Outcome::Failed(Failure::new(kind, format!("middleware `{}`: {reason}", layer.name())))
            }
            handled => handled,
        }
    }
}

fn as_seen(outcome: &Outcome) -> sandbox::Outcome {
    let (kind, reason) = match outcome {
        Outcome::Handled { reply: Some(Reply::Response { body, .. }), .. } => {
            return sandbox::Outcome::Ok(Some(body.to_vec()));
        }
        Outcome::Handled { reply: Some(Reply::Error(error)), .. } => {
            let (message, data) = (Some(error.message.clone()), Some(error.data.get().into()));
            return sandbox::Outcome::RpcError(DeclaredError { code: error.code.clone(), message, data });
        }
        Outcome::Handled { .. } => return sandbox::Outcome::Ok(None),
        Outcome::Failed(Failure { kind, reason }) => (kind, reason.clone()),
    };
    match kind {
        FailureKind::Retryable => sandbox::Outcome::Retryable(reason),
        FailureKind::NonRetryable => sandbox::Outcome::NonRetryable(reason),
        FailureKind::InvalidMessage => sandbox::Outcome::InvalidInput(reason),
        FailureKind::InvalidOutput => sandbox::Outcome::InvalidOutput(reason),
        FailureKind::Trap => sandbox::Outcome::Trap(reason),
        FailureKind::Timeout => sandbox::Outcome::Timeout(reason),
    }
}
