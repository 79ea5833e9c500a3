//! The deliveries of one channel, from their arrival to their verdicts.

use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use lapin::Channel;
use lapin::message::Delivery;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Shared;
use super::acks::{Acks, Verdict};
use super::ledger::Tag;
use super::shortcut::Shortcut;
use super::sizer::{Backlog, REVIEW_INTERVAL, is_stale};
use crate::deployment::Route;
use crate::settle::Settlement;
use crate::{Endpoint, Failure, FailureKind, Message, Outcome, trace};

/// How often a channel that takes no more deliveries is looked at.
const WIND_DOWN_POLL: Duration = Duration::from_secs(1);
/// Decoding never yields, so a larger or a compressed body must not hold up the admitting task.
const SMALL_BODY: usize = 4 << 10;

pub(super) struct Desk {
    pub(super) shared: Arc<Shared>,
    pub(super) channel: Channel,
    pub(super) acks: Acks,
    /// One for each delivery that has started and not finished.
    pub(super) tasks: TaskTracker,
    /// The broker has taken every delivery back.
    pub(super) lost: CancellationToken,
    arrived: AtomicU64,
    started: AtomicU64,
    waiting_bytes: AtomicU64,
}

impl Desk {
    pub(super) fn new(shared: Arc<Shared>, channel: Channel, window: u16) -> Self {
        let (acks, tasks, lost) = (Acks::new(channel.clone(), window), TaskTracker::new(), CancellationToken::new());
        Self { shared, channel, acks, tasks, lost, arrived: 0.into(), started: 0.into(), waiting_bytes: 0.into() }
    }

    pub(super) fn note_arrival(&self, size: usize) {
        self.arrived.fetch_add(1, Relaxed);
        self.waiting_bytes.fetch_add(size as u64, Relaxed);
    }

    pub(super) fn started(&self) -> u64 {
        self.started.load(Relaxed)
    }

    pub(super) fn backlog(&self) -> Backlog {
        Backlog {
            count: self.arrived.load(Relaxed).saturating_sub(self.started()),
            bytes: self.waiting_bytes.load(Relaxed),
        }
    }

    /// Ends when more deliveries wait than `smallest`, the window to start with, and than will start soon.
    /// It has a clock of its own, since nothing arrives while that is so.
    pub(super) async fn gone_stale(&self, smallest: u16) {
        loop {
            let (before, waited) = (self.started(), self.backlog().count > 0);
            tokio::time::sleep(REVIEW_INTERVAL).await;
            // Otherwise few started because few came.
            if waited && is_stale(self.backlog(), smallest, self.started() - before) {
                return;
            }
        }
    }

    /// Waits until the broker can send no more, as long as nothing is settled.
    pub(super) async fn window_is_full(&self) {
        while self.acks.room(self.arrived.load(Relaxed)) > 0 {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    /// Waits for the deliveries that have started. No more may be admitted.
    pub(super) async fn finish(&self) {
        self.tasks.close();
        let mut unstarted = self.started() + 1..=self.arrived.load(Relaxed);
        while tokio::time::timeout(WIND_DOWN_POLL, self.tasks.wait()).await.is_err() {
            // Closing the channel would do this for nothing, but that may be a long way off.
            unstarted.by_ref().for_each(|tag| self.acks.record(tag, Verdict::GiveBack));
            if !self.channel.status().connected() {
                self.lost.cancel();
            }
        }
    }

    /// Starts deliveries strictly in order, each once its component may take it.
    pub(super) async fn admit(
        self: Arc<Self>,
        mut arrivals: UnboundedReceiver<Delivery>,
        routes: watch::Receiver<Arc<Route>>,
    ) {
        let mut shortcut = Shortcut::UNTRIED;
        while let Some(delivery) = arrivals.recv().await {
            let (tag, route) = (delivery.delivery_tag, routes.borrow().clone());
            let message = Message::delivered(delivery, &route.queue);
            let endpoint = route.select(message.routing_key()).cloned();
            let turn = match &endpoint {
                Some(endpoint) => endpoint.service.flow.turn().await,
                None => None,
            };
            self.started.fetch_add(1, Relaxed);
            self.waiting_bytes.fetch_sub(message.body.len() as u64, Relaxed);
            let message = Arc::new(message.traced(&route.queue.name, endpoint.as_deref(), tag));
            let is_small = message.body.len() <= SMALL_BODY && message.properties.content_encoding().is_none();
            let work = trace::about(message.clone(), self.clone().work(tag, message, route, endpoint, turn));
            if is_small && shortcut.admits() {
                self.start_here(Box::pin(work), &mut shortcut);
            } else {
                self.tasks.spawn(work);
            }
        }
    }

    /// Work that has to wait for anything moves to a task of its own.
    fn start_here(&self, mut work: Pin<Box<impl Future<Output = ()> + Send + 'static>>, shortcut: &mut Shortcut) {
        let began = Instant::now();
        // As on a task of its own, a panic must not end the consumer.
        let ended = AssertUnwindSafe(&mut work).catch_unwind().now_or_never();
        shortcut.took(began.elapsed());
        if ended.is_none() {
            self.tasks.spawn(work);
        }
    }

    async fn work(
        self: Arc<Self>,
        tag: Tag,
        message: Arc<Message>,
        route: Arc<Route>,
        endpoint: Option<Arc<Endpoint>>,
        turn: Option<OwnedSemaphorePermit>,
    ) {
        let outcome = match &endpoint {
            Some(endpoint) => endpoint.handle(&message).await,
            None => {
                let (queue, key) = (&route.queue.name, message.routing_key());
                let reason = format!("no consumer of queue `{queue}` matches the routing key {key:?}");
                Outcome::Failed(Failure::new(FailureKind::InvalidMessage, reason))
            }
        };
        message.trace_outcome(&outcome);
        // The message will be run again, so anything sent for this run would be a duplicate.
        if !self.channel.status().connected() {
            return;
        }
        let settlement =
            Settlement { outbox: &self.shared.outbox, route: &route, endpoint: endpoint.as_deref(), message: &message };
        tokio::select! {
            biased;
            verdict = settlement.settle(outcome, turn) => self.acks.record(tag, verdict),
            () = self.lost.cancelled() => {}
        }
    }
}
