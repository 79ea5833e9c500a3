//! Gets a message to the broker however long that takes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use leveret_client::{Backoff, Declarer, Outgoing, SendError, Sender};
use parking_lot::Mutex;

/// Hundreds of messages may wait for one cause, so they share a line.
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) struct Outbox {
    sender: Arc<Sender>,
    declarer: Arc<Declarer>,
    last_complaint: Mutex<Option<Instant>>,
}

/// The broker will never take a message, for this reason.
#[derive(Debug)]
pub(crate) struct Unacceptable(pub(crate) String);

impl Outbox {
    pub(crate) fn new(sender: Arc<Sender>, declarer: Arc<Declarer>) -> Self {
        Self { sender, declarer, last_complaint: Mutex::default() }
    }

    /// Queues a message at once, behind those before it. The future resends it until it is confirmed and routed.
    pub(crate) fn send(&self, message: Arc<Outgoing>) -> impl Future<Output = Result<(), Unacceptable>> + use<'_> {
        let first = self.sender.send(message.clone());
        async move {
            match first.await {
                Ok(()) => Ok(()),
                // Boxed to keep every message's future small.
                Err(error) => Box::pin(self.resend(message, error)).await,
            }
        }
    }

    async fn resend(&self, message: Arc<Outgoing>, mut error: SendError) -> Result<(), Unacceptable> {
        let mut backoff = Backoff::default();
        loop {
            let sent = match &error {
                SendError::Unacceptable(cause) => return Err(Unacceptable(cause.clone())),
                SendError::Suspect(_) => self.sender.send_alone(message.clone()).await,
                SendError::Unroutable | SendError::Missing(_) | SendError::Nacked | SendError::Unconfirmed(_) => {
                    let missing = matches!(error, SendError::Unroutable | SendError::Missing(_));
                    let repair = if missing { self.declarer.declare().await.err() } else { None };
                    self.complain(&message, &error, repair.map(|error| error.to_string()));
                    backoff.wait().await;
                    self.sender.send(message.clone()).await
                }
            };
            match sent {
                Ok(()) => return Ok(()),
                Err(next) => error = next,
            }
        }
    }

    fn complain(&self, message: &Outgoing, cause: &SendError, repair: Option<String>) {
        let mut last = self.last_complaint.lock();
        if last.is_none_or(|last| last.elapsed() >= COMPLAINT_INTERVAL) {
            *last = Some(Instant::now());
            let (exchange, routing_key) = (message.exchange.as_str(), message.routing_key.as_str());
            tracing::warn!(exchange, routing_key, %cause, repair, "the broker has not taken a message; holding its delivery and trying again");
        }
    }
}
