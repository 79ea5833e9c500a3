//! The one place where an outcome is acted on.
//!
//! Nothing here gives a verdict until the broker has confirmed whatever stands in for the delivery.

use futures_util::future::try_join_all;
use leveret_client::{Caller, Invalid, Reply};
use tokio::sync::OwnedSemaphorePermit;

use crate::consume::Verdict;
use crate::decide::{Action, decide, sign};
use crate::deployment::Route;
use crate::flow::Sign;
use crate::outbox::{Outbox, Unacceptable};
use crate::{Endpoint, Failure, Message, Outcome, Publication, copy};

/// A handler with more output than this keeps its turn until the confirms, so that a slow broker makes the
/// host hold `concurrency` such outputs and not a whole window of them.
const SMALL_OUTPUT: usize = 128 << 10;
const PUBLICATION_OVERHEAD: usize = 1024;

/// One delivery on its way to a verdict.
pub(crate) struct Settlement<'a> {
    pub(crate) outbox: &'a Outbox,
    pub(crate) route: &'a Route,
    /// Absent if the message matched no consumer.
    pub(crate) endpoint: Option<&'a Endpoint>,
    pub(crate) message: &'a Message,
}

impl Settlement<'_> {
    /// Sends what the outcome calls for. `turn` is the handler's, and is given up once its publishes are
    /// queued: confirms do not hold up the next message, and its publishes cannot overtake these.
    pub(crate) async fn settle(&self, outcome: Outcome, turn: Option<OwnedSemaphorePermit>) -> Verdict {
        let delivered = match outcome {
            Outcome::Handled { published, reply: None } if published.is_empty() => Ok(()),
            Outcome::Handled { published, reply } => Box::pin(self.deliver(published, reply, turn)).await,
            Outcome::Failed(failure) => return Box::pin(self.fail(failure, turn)).await,
        };
        if let Err(invalid) = delivered {
            return Box::pin(self.fail(Failure::invalid_output(invalid), None)).await;
        }
        self.tell_breaker(Sign::Handled);
        Verdict::Ack
    }

    fn tell_breaker(&self, sign: Sign) {
        self.endpoint.inspect(|endpoint| endpoint.service.flow.record(sign));
    }

    async fn deliver(
        &self,
        published: Vec<Publication>,
        reply: Option<Reply>,
        turn: Option<OwnedSemaphorePermit>,
    ) -> Result<(), Invalid> {
        let refused = |what: &str, Unacceptable(cause)| Invalid(format!("the broker will not take {what}: {cause}"));
        let reply_bytes = match &reply {
            Some(Reply::Response { body, .. }) => body.len(),
            Some(Reply::Error(error)) => error.message.len() + error.data.get().len(),
            _ => 0,
        };
        let bytes =
            reply_bytes + published.iter().map(|each| each.message.body.len() + PUBLICATION_OVERHEAD).sum::<usize>();
        let confirms = try_join_all(published.into_iter().map(|Publication { publisher, message }| {
            let (message, span) = self.message.trace_publish(&publisher, message);
            let sent = self.outbox.send(message);
            async move {
                let sent = sent.await;
                if let Some(span) = span {
                    span.end(sent.is_err().then_some("refused"));
                }
                sent.map_err(|cause| refused(&format!("a message for `{publisher}`"), cause))
            }
        }));
        let _kept = turn.filter(|_| bytes > SMALL_OUTPUT);
        confirms.await?;
        // Last, so that a caller never hears of a success whose publishes then fail.
        let Some(reply) = reply else { return Ok(()) };
        let reply = Caller::of(&self.message.properties)?.address(reply);
        self.outbox.send(reply.into()).await.map_err(|cause| refused("the reply", cause))
    }

    async fn fail(&self, mut failure: Failure, turn: Option<OwnedSemaphorePermit>) -> Verdict {
        let Self { route, message, .. } = *self;
        let handler = self.endpoint.map(Endpoint::name);
        let action = decide(failure.kind, message.retries, &route.queue);
        // In this order, so that no further message starts past a breaker that this one opens.
        self.tell_breaker(sign(failure.kind, action));
        drop(turn);
        let copy = match action {
            Action::Retry(backoff) => Some(copy::for_retry(message, &failure, route, backoff)),
            Action::DeadLetter(to) => Some(copy::for_dead_letter(message, &failure, &route.queue.name, handler, to)),
            Action::Requeue | Action::Reject => None,
        };
        let verdict = match copy {
            Some(copy) => match self.outbox.send(message.trace_copy(copy).into()).await {
                Ok(()) => Verdict::Ack,
                Err(Unacceptable(cause)) => {
                    failure.reason += &format!(" (rejected as it is, since the broker will not take a copy: {cause})");
                    Verdict::Reject
                }
            },
            None if action == Action::Requeue => Verdict::Requeue,
            None => Verdict::Reject,
        };

        let (queue, message_id, kind, reason) =
            (route.queue.name.as_str(), message.id(), failure.kind.name(), &failure.reason);
        let stats = self.endpoint.map_or(&route.unmatched, |endpoint| &endpoint.stats);
        let attempt = message.retries.saturating_add(1);
        if matches!((action, verdict), (Action::Requeue, _) | (Action::Retry(_), Verdict::Ack)) {
            stats.count_retry();
            message.trace_failure(failure.kind, "retried");
            tracing::info!(handler, queue, message_id, attempt, kind, reason, "retrying");
            return verdict;
        }
        stats.count_dead_letter(failure.kind);
        let fate = if route.queue.dead_letter.is_some() { "dead-lettered" } else { "dropped" };
        message.trace_failure(failure.kind, fate);
        tracing::warn!(handler, queue, message_id, attempt, kind, reason, "{fate}");
        self.tell_caller(failure).await;
        verdict
    }

    /// Spares a caller that asked for it the wait for a reply that will never come.
    async fn tell_caller(&self, Failure { kind, reason }: Failure) {
        let is_request = self.endpoint.is_some_and(|endpoint| endpoint.rpc.is_some());
        if let Some(caller) =
            Caller::of(&self.message.properties).ok().filter(|caller| is_request && caller.wants_failures)
        {
            // If the broker will never take it, the caller times out as any other does.
            let _ = self.outbox.send(caller.address(Reply::Failure { kind: kind.name(), reason }).into()).await;
        }
    }
}
