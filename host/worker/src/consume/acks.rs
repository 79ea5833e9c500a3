//! Tells the broker the verdicts of one channel, in batches.

use std::time::Duration;

use futures_util::future::try_join_all;
use lapin::Channel;
use lapin::options::{BasicAckOptions, BasicNackOptions, BasicRejectOptions};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::ledger::{Ack, Ledger, Tag};

/// How long a finished delivery waits for others to share its ack. A large window waits a few times as long: it
/// has plenty left to work on, and each ack costs the broker far more than the host.
const LINGER: Duration = Duration::from_millis(1);
/// A quorum queue holds back settlements when some 32 are outstanding, and closing the channel discards
/// those. Cancelling the consumer flushes them, so after that they are sent this far apart.
const WIND_DOWN_INTERVAL: Duration = Duration::from_millis(200);

/// What the broker is told about a delivery.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// Forget it.
    Ack,
    /// Deliver it again. This is `basic.reject`, since RabbitMQ 4.3 does not count a `basic.nack`.
    Requeue,
    /// Dead-letter it.
    Reject,
    /// Deliver it again, since it was never started.
    GiveBack,
}

/// Belongs to one channel for good, so an old delivery can never be settled on a new one.
pub(super) struct Acks {
    channel: Channel,
    book: Mutex<Book>,
    changed: Notify,
}

#[derive(Default)]
struct Book {
    ledger: Ledger,
    rejects: Vec<(Tag, Verdict)>,
    window: u16,
    /// Deliveries up to this one went to earlier consumers, and take no room in the window.
    boundary: Tag,
    /// Whether the window is being filled for a resize.
    held: bool,
    pace: Pace,
}

impl Book {
    /// This many owed acks go out without lingering, so that the broker keeps the window full.
    fn batch(&self) -> usize {
        usize::from(self.window).div_ceil(2)
    }

    fn is_held(&self) -> bool {
        self.pace == Pace::Never || (self.held && self.pace == Pace::Prompt)
    }

    fn is_winding_down(&self) -> bool {
        matches!(self.pace, Pace::Sparing | Pace::Last)
    }

    fn is_due(&self, acks: usize) -> bool {
        self.is_winding_down() || (!self.is_held() && (self.ledger.owed() >= acks || !self.rejects.is_empty()))
    }
}

/// When verdicts are sent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Pace {
    /// As they come.
    #[default]
    Prompt,
    /// Not for now, so that the window fills before the consumer is cancelled.
    Never,
    /// Now and then, since the consumer is cancelled.
    Sparing,
    /// Once more, since the channel is about to close.
    Last,
}

impl Acks {
    pub(super) fn new(channel: Channel, window: u16) -> Self {
        Self { channel, book: Book { window, ..Book::default() }.into(), changed: Notify::new() }
    }

    /// How many deliveries the broker lets the channel's consumer hold.
    pub(super) fn window(&self) -> u16 {
        self.book.lock().window
    }

    /// How many more deliveries the broker may send, if `latest` was the last and nothing more is settled.
    pub(super) fn room(&self, latest: Tag) -> u64 {
        let book = self.book.lock();
        u64::from(book.window).saturating_sub(book.ledger.unsettled(book.boundary, latest))
    }

    /// Sends nothing until [`Acks::release`].
    pub(super) fn hold(&self) {
        self.book.lock().held = true;
    }

    /// Sends again. If the consumer was replaced: its successor's window, and the last delivery before it.
    pub(super) fn release(&self, successor: Option<(u16, Tag)>) {
        let mut book = self.book.lock();
        (book.window, book.boundary) = successor.unwrap_or((book.window, book.boundary));
        book.held = false;
        self.changed.notify_one();
    }

    pub(super) fn record(&self, tag: Tag, verdict: Verdict) {
        let mut book = self.book.lock();
        match verdict {
            Verdict::Ack => book.ledger.owe(tag),
            Verdict::Requeue | Verdict::Reject | Verdict::GiveBack => book.rejects.push((tag, verdict)),
        }
        let (owed, batch) = (book.ledger.owed(), book.batch());
        drop(book);
        if verdict != Verdict::Ack || owed == 1 || owed == batch {
            self.changed.notify_one();
        }
    }

    pub(super) fn set_pace(&self, pace: Pace) {
        self.book.lock().pace = pace;
        self.changed.notify_one();
    }

    /// Sends verdicts until the last are out and the channel can be closed without losing them.
    /// It must run to its end: a flush that was dropped midway would leave the ledger wrong.
    pub(super) async fn send(&self) -> lapin::Result<()> {
        const SAFE_BURST: usize = 8;
        let mut burst = 0;
        while self.until(|book| book.is_due(1)).await == Pace::Prompt {
            let linger = LINGER * u32::from(self.window() / 256).clamp(1, 8);
            let lingered = timeout(linger, self.until(|book| book.is_due(book.batch()))).await.is_err();
            burst = self.flush(lingered).await?;
        }
        while timeout(WIND_DOWN_INTERVAL, self.until(|book| book.pace == Pace::Last)).await.is_err() {
            burst = self.flush(true).await?;
        }
        if burst + self.flush(true).await? > SAFE_BURST {
            tokio::time::sleep(WIND_DOWN_INTERVAL).await;
        }
        Ok(())
    }

    async fn until(&self, ready: impl Fn(&Book) -> bool) -> Pace {
        loop {
            if let Some(pace) = Some(&*self.book.lock()).filter(|book| ready(book)).map(|book| book.pace) {
                return pace;
            }
            self.changed.notified().await;
        }
    }

    /// Deliveries that finished behind an unfinished one cost a frame each, so unless `everything` is asked
    /// for they wait for the run to catch up, as long as they are fewer than a batch. Gives the number of frames.
    async fn flush(&self, everything: bool) -> lapin::Result<usize> {
        let (rejects, acks) = {
            let mut book = self.book.lock();
            if book.is_held() {
                return Ok(0);
            }
            let rejects = std::mem::take(&mut book.rejects);
            rejects.iter().for_each(|(tag, _)| book.ledger.forget(*tag));
            let mut acks: Vec<_> = book.ledger.take_run().into_iter().collect();
            if everything || book.ledger.owed() >= book.batch() {
                acks.extend(book.ledger.take_all());
            }
            (rejects, acks)
        };
        let frames = rejects.len() + acks.len();
        // Rejects first: a cumulative ack that overtook one would settle its delivery as done.
        let reject = |(tag, verdict)| async move {
            match verdict {
                Verdict::GiveBack => {
                    self.channel.basic_nack(tag, BasicNackOptions { multiple: false, requeue: true }).await
                }
                _ => self.channel.basic_reject(tag, BasicRejectOptions { requeue: verdict == Verdict::Requeue }).await,
            }
        };
        try_join_all(rejects.into_iter().map(reject)).await?;
        let ack = |ack| match ack {
            Ack::Through(tag) => self.channel.basic_ack(tag, BasicAckOptions { multiple: true }),
            Ack::Only(tag) => self.channel.basic_ack(tag, BasicAckOptions { multiple: false }),
        };
        try_join_all(acks.into_iter().map(ack)).await?;
        Ok(frames)
    }
}
