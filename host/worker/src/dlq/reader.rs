//! Goes through a queue once, in order, with one batch of its messages in memory.
//!
//! Each batch is a consumer of its own, cancelled when its window is full. What it was given stays with the channel,
//! out of the way of the next batch, until it is removed or given back.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use lapin::Channel;
use lapin::message::Delivery;
use lapin::options::BasicNackOptions;
use lapin::types::ShortString;
use leveret_client::headers;
use parking_lot::Mutex;

use super::roles::holding_queues;
use super::{DeadLetters, DlqError, Letter, Scan};
use crate::inspect;

const BATCH: usize = 2000;
const BATCH_BYTES: usize = 32 << 20;
/// After this long without a delivery, the queue is asked whether it has any left.
const LULL: Duration = Duration::from_millis(300);
const RETURN_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Reader<'a> {
    queue: &'a DeadLetters,
    scan: &'a Scan<'a>,
    holding_queues: HashSet<&'a str>,
    held: Held,
    /// Of each earlier batch that left messages: its last delivery tag that is still held, and how many are.
    earlier: Vec<(u64, u32)>,
    /// The most that a batch may hold.
    pub(super) most: usize,
    /// Messages with this stamp came back during this very reading, and are passed over.
    pub(super) stamp: Option<&'a str>,
}

/// The messages of the present batch that are still on the queue.
pub(super) struct Held {
    channel: Channel,
    tags: Mutex<BTreeSet<u64>>,
}

impl Held {
    /// Takes a message off the queue for good.
    pub(super) async fn remove(&self, letter: &Letter) -> Result<(), DlqError> {
        self.channel.basic_ack(letter.tag, Default::default()).await?;
        self.tags.lock().remove(&letter.tag);
        Ok(())
    }
}

impl<'a> Reader<'a> {
    pub(super) async fn open(queue: &'a DeadLetters, scan: &'a Scan<'a>) -> Result<Self, DlqError> {
        let held = Held { channel: queue.link.connection().await?.create_channel().await?, tags: Mutex::default() };
        let mut holding_queues = holding_queues(&queue.contract);
        holding_queues.insert(&queue.name);
        Ok(Self { queue, scan, holding_queues, held, earlier: Vec::new(), most: BATCH, stamp: None })
    }

    /// Hands over the chosen messages, a batch at a time. However that ends, it gives back what was not removed.
    pub(super) async fn each_batch(
        mut self,
        mut work: impl AsyncFnMut(Vec<Letter>, &Held) -> Result<(), DlqError>,
    ) -> Result<(), DlqError> {
        let (mut worked, mut has_removed) = (Ok(()), false);
        let reading = async {
            let (total, mut read, mut is_among_returned) = (self.queue.messages as usize, 0, false);
            // It starts small, since nothing is known yet of the messages' size.
            let (mut wanted, mut size) = (self.scan.limit.unwrap_or(usize::MAX), 4);
            // A quorum queue puts what it gets back behind what it got back before. So to keep the order, this reads
            // past all of those, whether they are wanted or not.
            while read < total && (wanted > 0 || is_among_returned || has_removed) {
                let batch = self.fetch(size.min(self.most).min(total - read)).await?;
                let Some(largest) = batch.iter().map(|delivery| delivery.data.len()).max() else { break };
                size = (BATCH_BYTES / largest.max(1)).clamp(1, BATCH.min(size * 4));
                is_among_returned = batch.last().is_some_and(is_returned_to_a_quorum_queue);

                let fetched = batch.len();
                let unstamped: Vec<_> = batch.into_iter().filter(|delivery| !self.is_stamped(delivery)).collect();
                read += unstamped.len();
                let letters = unstamped.into_iter().map(|delivery| Letter::new(delivery, &self.holding_queues));
                let chosen: Vec<_> = letters.filter(|letter| self.scan.filter.admits(letter)).take(wanted).collect();
                wanted -= chosen.len();

                if let Err(error) = work(chosen, &self.held).await {
                    (worked, wanted) = (Err(error), 0);
                }
                has_removed = self.held.tags.lock().len() < fetched;
                if wanted == 0 {
                    self.most = BATCH;
                }
                (self.scan.progress)(read as u64);
                if self.scan.stop.is_cancelled() {
                    return Err(DlqError::Interrupted);
                }
            }
            Ok(())
        };
        let read = reading.await;
        worked.and(read).and(self.give_back(has_removed).await)
    }

    fn is_stamped(&self, delivery: &Delivery) -> bool {
        self.stamp.is_some()
            && headers::get(&delivery.properties, headers::REPLAY).and_then(headers::text) == self.stamp
    }

    /// The next `size` messages, or fewer if something else has taken the rest.
    async fn fetch(&mut self, size: usize) -> Result<Vec<Delivery>, DlqError> {
        self.end_batch();
        let mut consumer = self.consume(size).await?;
        let (mut batch, mut was_empty, mut last_delivery) = (Vec::with_capacity(size), false, Instant::now());
        while batch.len() < size {
            match tokio::time::timeout(LULL, consumer.next()).await {
                Ok(Some(delivery)) => {
                    batch.push(delivery?);
                    (was_empty, last_delivery) = (false, Instant::now());
                }
                Ok(None) => return Err(DlqError::Broker("the broker cancelled the reading".into())),
                // A whole lull after the queue said so, nothing is on its way either.
                Err(_) if was_empty => break,
                Err(_) if self.scan.stop.is_cancelled() => return Err(DlqError::Interrupted),
                Err(_) if last_delivery.elapsed() > self.queue.link.options().confirm_timeout => {
                    let cause =
                        "the queue delivers nothing, as when it has a single active consumer and that is another";
                    return Err(DlqError::Broker(cause.into()));
                }
                Err(_) => was_empty = self.ready().await? == 0,
            }
        }
        self.held.channel.basic_cancel(consumer.tag(), Default::default()).await?;
        while let Some(delivery) = consumer.next().await {
            batch.push(delivery?);
        }
        self.held.tags.lock().extend(batch.iter().map(|delivery| delivery.delivery_tag));
        Ok(batch)
    }

    async fn consume(&self, window: usize) -> lapin::Result<lapin::Consumer> {
        let (channel, queue) = (&self.held.channel, ShortString::truncated(&self.queue.name));
        channel.basic_qos(u16::try_from(window).unwrap_or(u16::MAX), Default::default()).await?;
        channel.basic_consume(queue, ShortString::default(), Default::default(), Default::default()).await
    }

    fn end_batch(&mut self) {
        let tags = std::mem::take(self.held.tags.get_mut());
        self.earlier.extend(tags.last().map(|&last| (last, tags.len() as u32)));
    }

    async fn ready(&self) -> Result<u32, DlqError> {
        let queue = inspect::queue(&self.held.channel, &self.queue.name).await?;
        Ok(queue.ok_or_else(|| DlqError::Broker("the queue was deleted".into()))?.message_count())
    }

    /// Closing the channel would give everything back too, but a quorum queue would then mix the batches up.
    /// It would also drop the acks that the channel has not passed on, so this first waits for an answer from the queue.
    async fn give_back(&mut self, has_removed: bool) -> Result<(), DlqError> {
        self.end_batch();
        let channel = &self.held.channel;
        if has_removed {
            // Two round trips through the queue's log, behind the acks. Closing gives back a message that it takes.
            let consumer = self.consume(1).await?;
            channel.basic_cancel(consumer.tag(), Default::default()).await?;
        }
        let mut patience = RETURN_PATIENCE;
        for &(last, count) in &self.earlier {
            let (expected, began) = (self.ready().await?.saturating_add(count), Instant::now());
            channel.basic_nack(last, BasicNackOptions { multiple: true, requeue: true }).await?;
            while !patience.is_zero() && self.ready().await? < expected {
                // They have expired, or another consumer is taking them.
                if began.elapsed() > patience {
                    patience = Duration::ZERO;
                }
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        }
        Ok(channel.close(200, "OK".into()).await?)
    }
}

fn is_returned_to_a_quorum_queue(delivery: &Delivery) -> bool {
    let counts = [headers::DELIVERY_COUNT, "x-acquired-count"];
    delivery.redelivered && counts.iter().any(|name| headers::get(&delivery.properties, name).is_some())
}
