//! Sends dead letters back to the queues that failed them. Each is removed only once its copy is confirmed.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use leveret_client::{Link, Outgoing, SendError, Sender};
use tokio::time::Instant;

use super::{Census, DeadLetters, DlqError, Letter, Reader, Scan};

/// Copies that wait for their confirms at once. A kill may leave this many on both queues.
const WINDOW: usize = 256;

/// What a replay has done.
#[derive(Debug, Default)]
pub struct Replayed {
    /// How many went back to each queue.
    pub sent: BTreeMap<String, usize>,
    /// The chosen messages that are still on the dead-letter queue, with a [`Left`] for their kind.
    pub left: Census,
}

/// Why a chosen message stays where it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Left {
    /// It failed on another service's queue, and the filter does not name that queue.
    Foreign,
    /// It has nowhere to go, or its queue would not take it.
    Stuck,
}

impl Left {
    /// Its name as a group's kind.
    pub fn name(self) -> &'static str {
        match self {
            Self::Foreign => "foreign",
            Self::Stuck => "stuck",
        }
    }
}

impl DeadLetters {
    /// Replays the chosen messages, at most `rate` a second. `report` is kept up to date, so it holds after an error.
    pub async fn replay(
        &self,
        scan: &Scan<'_>,
        rate: Option<NonZeroU32>,
        report: &mut Replayed,
    ) -> Result<(), DlqError> {
        // A connection of its own, since a broker alarm blocks one that publishes, acks and all.
        let sender = Sender::new(Arc::new(Link::new(self.link.options().clone(), "leveret dlq replay")));
        let stamp = format!("{:016x}", fastrand::u64(..));
        let mut reader = Reader::open(self, scan).await?;
        reader.stamp = Some(&stamp);
        // A few seconds' worth, so that no message waits for its turn until the broker's consumer timeout.
        reader.most = rate.map_or(usize::MAX, |rate| (rate.get() as usize).saturating_mul(5).max(50));
        let pace = Pace {
            gap: rate.map_or(Duration::ZERO, |rate| Duration::from_secs(1) / rate.get()),
            next: Instant::now().into(),
        };
        let halt = scan.stop.child_token();

        let replaying = reader.each_batch(async |letters, held| {
            let routed = self.route(&letters, scan, &mut report.left);
            let paced = stream::iter(routed).then(|routed| pace.wait().map(move |()| routed));
            let moves = paced.take_until(halt.cancelled()).map(|(letter, queue)| {
                let confirmed = deliver(&sender, letter.fresh_copy(queue, &stamp));
                async move {
                    let verdict = confirmed.await;
                    let removed = if verdict.is_ok() { held.remove(letter).await } else { Ok(()) };
                    (letter, queue, verdict, removed)
                }
            });
            let (mut moves, mut result) = (std::pin::pin!(moves.buffer_unordered(WINDOW)), Ok(()));
            while let Some((letter, queue, verdict, removed)) = moves.next().await {
                let mut leave = |why: &str| report.left.add(Some(queue), Left::Stuck.name(), why, letter.failed_at);
                result = result.and(removed);
                match verdict {
                    Ok(()) => *report.sent.entry(queue.into()).or_default() += 1,
                    Err(SendError::Unroutable) => {
                        leave("that queue does not exist; `leveret topology apply` declares it")
                    }
                    Err(SendError::Unconfirmed(cause)) => {
                        leave("the copy is unconfirmed, and may have arrived");
                        result = result.and(Err(DlqError::Broker(cause)));
                    }
                    Err(refusal) => leave(&refusal.to_string()),
                }
                if result.is_err() {
                    halt.cancel();
                }
            }
            result
        });
        let result = replaying.await;
        sender.link().close().await;
        result
    }

    /// Each letter with the queue that it goes back to. Those that have none are counted in `left`.
    pub(super) fn route<'a>(
        &self,
        letters: &'a [Letter],
        scan: &Scan<'_>,
        left: &mut Census,
    ) -> Vec<(&'a Letter, &'a str)> {
        let route = |letter: &'a Letter| {
            let queue = letter.queue.as_deref().filter(|queue| lapin::types::is_sendable_short_string(queue));
            let (kind, why) = match queue.filter(|queue| *queue != self.name) {
                None => (Left::Stuck, "the message does not say which queue failed it"),
                Some(queue) if self.contract.queues.contains_key(queue) || scan.filter.queue.is_some() => {
                    return Some((letter, queue));
                }
                Some(_) => (Left::Foreign, "that queue is not in the contract; name it with --from to replay these"),
            };
            left.add(queue, kind.name(), why, letter.failed_at);
            None
        };
        letters.iter().filter_map(route).collect()
    }
}

/// Queues the copy at once, so that copies keep their order.
fn deliver(sender: &Sender, copy: Outgoing) -> impl Future<Output = Result<(), SendError>> {
    let copy = Arc::new(copy);
    let first = sender.send(copy.clone());
    let verdict = async move {
        match first.await {
            Err(SendError::Suspect(_)) => sender.send_alone(copy).await,
            verdict => verdict,
        }
    };
    let patience = sender.link().options().confirm_timeout;
    async move {
        let late = |_| SendError::Unconfirmed(format!("no confirm came in {patience:?}"));
        tokio::time::timeout(patience, verdict).await.map_err(late)?
    }
}

/// Spaces messages evenly. Time that was spent elsewhere is not made up in a burst.
struct Pace {
    gap: Duration,
    next: std::cell::Cell<Instant>,
}

impl Pace {
    /// When a message that is ready at `now` may go.
    fn turn(&self, now: Instant) -> Instant {
        /// Timers are coarser than a high rate's gap, so this much lateness is made up.
        const SLACK: Duration = Duration::from_millis(20);
        let turn = self.next.get().max(now.checked_sub(SLACK).unwrap_or(now));
        self.next.set(turn + self.gap);
        turn
    }

    async fn wait(&self) {
        let now = Instant::now();
        let turn = self.turn(now);
        if turn > now {
            tokio::time::sleep_until(turn).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_earns_no_burst() {
        let start = Instant::now();
        let pace = Pace { gap: Duration::from_millis(100), next: start.into() };
        let turns = [0, 0, 150, 5000, 5000].map(|ready| pace.turn(start + Duration::from_millis(ready)) - start);
        assert_eq!(turns.map(|turn| turn.as_millis()), [0, 100, 200, 4980, 5080]);
    }
}
