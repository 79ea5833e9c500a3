//! Keeps one queue consumed, whatever happens to the connection.
//!
//! A [`subscription`] is one channel. Its deliveries are taken off the wire by [`receive`], worked on at a
//! [`desk`], and answered through [`acks`].

mod acks;
mod desk;
mod intake;
mod ledger;
mod receive;
mod shortcut;
mod sizer;
mod subscription;

use std::sync::Arc;
use std::time::Duration;

use leveret_client::{Backoff, DeclareError, Declarer, Link, describe};
use leveret_contract::QueueKind;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::acks::Verdict;
use self::desk::Desk;
use self::intake::{Intake, Window};
use self::subscription::{Ended, NotOpened, Subscription};
use crate::deployment::Route;
use crate::health::Health;
use crate::outbox::Outbox;

/// A subscription that lasted this long did not fail for the same reason as the one before.
const SETTLED: Duration = Duration::from_secs(5);
/// Enough quick tries for an unreadable message to pass a quorum queue's default delivery limit.
const QUICK_TRIES: u32 = 128;
const PROBATION_INTERVAL: Duration = Duration::from_secs(1);
/// How long a new subscription waits for the old one's unstarted deliveries to be back at the head of the queue.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(2);

/// What all of a worker's consumers share.
pub(crate) struct Shared {
    /// The connection that consumes.
    pub(crate) link: Arc<Link>,
    pub(crate) declarer: Arc<Declarer>,
    pub(crate) outbox: Outbox,
    pub(crate) health: Arc<Health>,
    /// Consumers, and subscriptions that are finishing their deliveries.
    pub(crate) tasks: TaskTracker,
    /// Unfinished deliveries are to be left to the broker.
    pub(crate) abandon: CancellationToken,
}

/// The consumer of one queue.
pub(crate) struct QueueConsumer {
    shared: Arc<Shared>,
    queue: String,
    routes: watch::Receiver<Arc<Route>>,
    backoff: Backoff,
    /// The first subscription, between [`QueueConsumer::open`] and [`QueueConsumer::start`].
    opened: Option<Subscription>,
    probation: Option<Probation>,
}

/// A message that lapin cannot parse takes down the whole connection before anyone sees it, and so counts
/// as a failed delivery for every message prefetched with it. After one, a consumer takes one message at a
/// time on a connection of its own, so that the culprit fails alone.
#[derive(Clone, Copy)]
struct Probation {
    failures: u32,
    /// The culprit is among this many next messages.
    suspects: u16,
}

impl QueueConsumer {
    /// Subscribes, and fails only if the broker refuses. If this is dropped unstarted, the broker gets back what it delivered meanwhile.
    pub(crate) async fn open(shared: Arc<Shared>, routes: watch::Receiver<Arc<Route>>) -> Result<Self, String> {
        let queue = routes.borrow().queue.name.clone();
        let mut consumer = Self { shared, queue, routes, backoff: Backoff::default(), opened: None, probation: None };
        if let Some(intake) = consumer.intake() {
            match consumer.subscribe(intake, None).await {
                Ok(subscription) => consumer.opened = Some(subscription),
                Err(NotOpened::Interrupted(cause)) => consumer.interrupted(&cause),
                Err(NotOpened::Refused(cause)) => return Err(cause),
            }
        }
        Ok(consumer)
    }

    /// Handles deliveries, and keeps subscribed, in the background until `stop`. The task ends when its last delivery has.
    pub(crate) fn start(mut self, stop: CancellationToken) -> JoinHandle<()> {
        self.shared.clone().tasks.spawn(async move {
            let mut ended = None;
            while let Some(subscription) = stop.run_until_cancelled(self.next_subscription(ended)).await {
                ended = Some(self.serve(subscription, &stop).await);
            }
            self.shared.health.excused(&self.queue);
        })
    }

    async fn serve(&mut self, subscription: Subscription, stop: &CancellationToken) -> Ended {
        let (began, desk, intake) = (Instant::now(), subscription.desk.clone(), subscription.intake.clone());
        let stay = async {
            tokio::select! {
                () = self.prove(&desk) => {}
                _ = Intake::other_than(Some(&intake), self.routes.clone()) => {}
            }
            // Letting go of an auto-delete queue would delete it with all that it holds.
            if self.route().queue.auto_delete {
                std::future::pending().await
            }
        };
        let (ended, winding_down) = subscription.serve(self.routes.clone(), stay, stop.clone()).await;

        if began.elapsed() >= SETTLED {
            self.backoff = Backoff::default();
        }
        if let Ended::Oversized(_) = ended {
            tracing::info!(
                queue = self.queue,
                "giving prefetched messages back, since they have become too slow or too large to hold"
            );
        }
        match &ended {
            Ended::Stopped | Ended::Oversized(_) => {
                self.probation = None;
                let in_order = self.route().services().all(|service| service.running.flow.concurrency == 1);
                let _ = tokio::time::timeout(
                    if in_order || stop.is_cancelled() { Duration::MAX } else { HANDOVER_PATIENCE },
                    winding_down,
                )
                .await;
            }
            Ended::Cancelled => {
                self.interrupted("the broker cancelled the consumer, as it does when a queue is deleted")
            }
            Ended::Broken(error) if matches!(error.kind(), lapin::ErrorKind::ParsingError(_)) => self.suspect(&desk),
            Ended::Broken(error) => self.interrupted(&describe(error)),
        }
        ended
    }

    /// Reports the queue as consumed. It ends only on probation: when every suspect has passed, or the queue is empty.
    async fn prove(&self, desk: &Desk) {
        let Some(Probation { suspects, .. }) = self.probation else {
            self.shared.health.consuming(&self.queue);
            return std::future::pending().await;
        };
        let mut before = None;
        loop {
            tokio::time::sleep(PROBATION_INTERVAL).await;
            self.shared.health.consuming(&self.queue);
            let started = desk.started();
            if started > suspects.into() || (before.replace(started) == Some(started) && desk.tasks.is_empty()) {
                return;
            }
        }
    }

    fn suspect(&mut self, desk: &Desk) {
        let probation = self.probation.get_or_insert(Probation { failures: 0, suspects: desk.acks.window() });
        probation.failures = probation.failures.saturating_add(1);
        if probation.failures <= QUICK_TRIES && self.routes.borrow().queue.kind == QueueKind::Quorum {
            self.backoff = Backoff::default();
        }
        self.interrupted(
            "the broker sent a message that cannot be parsed: its routing key, a property or a header name is not UTF-8, \
             or its headers nest too deeply. A quorum queue dead-letters it at its delivery limit; \
             from a classic queue it must be removed by hand",
        );
    }

    async fn next_subscription(&mut self, last: Option<Ended>) -> Subscription {
        if let Some(opened) = self.opened.take() {
            return opened;
        }
        let window = if let Some(Ended::Oversized(window)) = last { Some(window) } else { None };
        let mut troubled = matches!(last, Some(Ended::Cancelled | Ended::Broken(_)));
        loop {
            let mut refusal = None;
            if std::mem::replace(&mut troubled, true) {
                self.backoff.wait().await;
                match self.shared.declarer.repair().await {
                    Ok(()) => {}
                    // Another queue's trouble must not keep this one idle.
                    Err(error @ DeclareError::Refused { .. }) => refusal = Some(error.to_string()),
                    Err(error) => {
                        self.interrupted(&error.to_string());
                        continue;
                    }
                }
            }
            let intake = match self.intake() {
                Some(intake) => intake,
                None => self.sit_out_pause().await,
            };
            match self.subscribe(intake, window).await {
                Ok(subscription) => {
                    if let Some(error) = refusal {
                        tracing::warn!(
                            queue = self.queue,
                            error,
                            "consuming again, but the topology is not as the contract says"
                        );
                    }
                    return subscription;
                }
                Err(NotOpened::Refused(cause) | NotOpened::Interrupted(cause)) => {
                    self.interrupted(&refusal.unwrap_or(cause))
                }
            }
        }
    }

    async fn sit_out_pause(&self) -> Intake {
        self.shared.health.excused(&self.queue);
        loop {
            if let Some(intake) = Intake::other_than(None, self.routes.clone()).await {
                return intake;
            }
        }
    }

    async fn subscribe(&self, intake: Intake, window: Option<u16>) -> Result<Subscription, NotOpened> {
        let Self { shared, queue, .. } = self;
        if self.probation.is_none() {
            let window = match (intake.window, window) {
                (Window::Auto { first, concurrency, ceiling }, Some(size)) => {
                    Window::Auto { first: size.min(first), concurrency, ceiling }
                }
                (window, _) => window,
            };
            return Subscription::open(shared, &shared.link, queue, intake, window).await;
        }
        let own = Link::new(shared.link.options().clone(), format!("leveret {queue} alone"));
        let link = if self.route().queue.exclusive { &shared.link } else { &own };
        Subscription::open(shared, link, queue, intake, Window::Fixed(1)).await
    }

    fn interrupted(&self, cause: &str) {
        self.shared.health.interrupted(&self.queue, cause.into());
    }

    fn intake(&self) -> Option<Intake> {
        Intake::of(&self.route())
    }

    fn route(&self) -> Arc<Route> {
        self.routes.borrow().clone()
    }
}
