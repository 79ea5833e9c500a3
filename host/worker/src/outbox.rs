//! Gets a message to the broker however long that takes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lapin::types::ShortString;
use leveret_client::{Backoff, Declarer, Outgoing, SendError, Sender};
use parking_lot::Mutex;

/// Hundreds of messages may wait for one cause, so they share a line.
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(5);
/// A caller chooses its reply queue, so a full one must not hold a delivery for ever. These take about 3 to 6 s.
const REPLY_TRIES: u32 = 8;

type Line = tokio::sync::Mutex<()>;

pub(crate) struct Outbox {
    sender: Arc<Sender>,
    declarer: Arc<Declarer>,
    /// Messages that a queue has refused, by exchange and routing key.
    lines: Mutex<HashMap<(ShortString, ShortString), Arc<Line>>>,
    last_complaint: Mutex<Option<Instant>>,
}

/// The broker will never take a message, for this reason.
#[derive(Debug)]
pub(crate) struct Unacceptable(pub(crate) String);

impl Outbox {
    pub(crate) fn new(sender: Arc<Sender>, declarer: Arc<Declarer>) -> Self {
        Self { sender, declarer, lines: Mutex::default(), last_complaint: Mutex::default() }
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
        let is_reply = message.exchange.is_empty() && !message.mandatory;
        let (mut backoff, mut nacks, mut turn) = (Backoff::default(), 0, None);
        loop {
            nacks = u32::from(error == SendError::Nacked).saturating_add(nacks);
            let sent = match &error {
                SendError::Unacceptable(cause) => return Err(Unacceptable(cause.clone())),
                SendError::Suspect(_) => self.sender.send_alone(message.clone()).await,
                SendError::Nacked if is_reply && nacks >= REPLY_TRIES => {
                    tracing::warn!(
                        reply_to = message.routing_key.as_str(),
                        "dropped a reply: the caller's queue is full"
                    );
                    return Ok(());
                }
                SendError::Nacked if !is_reply && turn.is_none() => {
                    turn = Some(self.line_for(&message).lock_owned().await);
                    self.sender.send(message.clone()).await
                }
                SendError::Unroutable | SendError::Missing(_) | SendError::Nacked | SendError::Unconfirmed(_) => {
                    let missing = matches!(error, SendError::Unroutable | SendError::Missing(_));
                    let repair = if missing { self.declarer.repair().await.err() } else { None };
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

    /// Every try at a full queue puts a duplicate in the queues bound beside it, so one message tries at a time.
    fn line_for(&self, message: &Outgoing) -> Arc<Line> {
        let mut lines = self.lines.lock();
        lines.retain(|_, line| Arc::strong_count(line) > 1);
        lines.entry((message.exchange.clone(), message.routing_key.clone())).or_default().clone()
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
