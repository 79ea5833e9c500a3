//! Keeps one queue consumed, whatever happens to the connection.

mod acks;
mod ledger;
mod subscription;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use leveret_client::{Backoff, Declarer, Link, describe};
use leveret_contract::QueueKind;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::acks::Verdict;
use self::subscription::{Desk, Ended, Subscription};
use crate::config::Prefetch;
use crate::deployment::Route;
use crate::health::Health;
use crate::outbox::Outbox;

const AUTO_PREFETCH: u16 = 256;
/// A subscription that lasted this long did not fail for the same reason as the one before.
const SETTLED: Duration = Duration::from_secs(5);
/// Enough quick tries for an unreadable message to pass a quorum queue's default delivery limit.
const QUICK_TRIES: u32 = 128;
const PROBATION_INTERVAL: Duration = Duration::from_secs(1);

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
    routes: watch::Receiver<Arc<Route>>,
    stop: CancellationToken,
    backoff: Backoff,
    /// Failures in a row from a message that lapin cannot parse.
    ///
    /// Such a message takes down the whole connection before anyone sees it, and so counts as a failed
    /// delivery for every message prefetched with it. While this is not zero the consumer is on probation:
    /// it takes one message at a time on a connection of its own, so that the culprit fails alone.
    unreadable: u32,
}

impl QueueConsumer {
    /// Subscribes, and from then on keeps subscribed in the background until `stop`.
    pub(crate) async fn start(
        shared: Arc<Shared>,
        routes: watch::Receiver<Arc<Route>>,
        stop: CancellationToken,
    ) -> Result<(), String> {
        let consumer = Self { shared, routes, stop, backoff: Backoff::default(), unreadable: 0 };
        let first = consumer.subscribe().await?;
        consumer.shared.clone().tasks.spawn(consumer.run(first));
        Ok(())
    }

    async fn run(mut self, mut subscription: Subscription) {
        let (queue, stop) = (self.route().queue.name.clone(), self.stop.clone());
        loop {
            let (began, desk) = (Instant::now(), subscription.desk.clone());
            let until = async {
                stop.run_until_cancelled(self.stay(&queue, &desk)).await;
            };
            let ended = subscription.serve(&self.routes, until).await;
            if stop.is_cancelled() {
                return;
            }
            if began.elapsed() >= SETTLED {
                self.backoff = Backoff::default();
            }
            self.note(&queue, ended);
            match stop.run_until_cancelled(self.resubscribe(&queue)).await {
                Some(next) => subscription = next,
                None => return,
            }
        }
    }

    /// Reports the queue as consumed, and lasts as long as this subscription should.
    async fn stay(&self, queue: &str, desk: &Desk) {
        if self.unreadable == 0 {
            self.shared.health.consuming(queue);
            return std::future::pending().await;
        }
        // Probation ends when a whole window has passed, or the queue has nothing more to give.
        let mut before = None;
        loop {
            tokio::time::sleep(PROBATION_INTERVAL).await;
            self.shared.health.consuming(queue);
            let admitted = desk.admitted.load(Ordering::Relaxed);
            if admitted > prefetch(&self.route()).into()
                || (before.replace(admitted) == Some(admitted) && desk.tasks.is_empty())
            {
                return;
            }
        }
    }

    fn note(&mut self, queue: &str, ended: Ended) {
        let cause = match ended {
            Ended::Stopped => {
                (self.unreadable, self.backoff) = (0, Backoff::default());
                return;
            }
            Ended::Cancelled => "the broker cancelled the consumer, as it does when a queue is deleted".into(),
            Ended::Broken(error) if is_unreadable(&error) => {
                self.unreadable = self.unreadable.saturating_add(1);
                if self.route().queue.kind == QueueKind::Quorum && self.unreadable <= QUICK_TRIES {
                    self.backoff = Backoff::default();
                }
                "the broker sent a message that cannot be parsed: its routing key, a property or a header name is not UTF-8, \
                 or its headers nest too deeply. A quorum queue dead-letters it at its delivery limit; \
                 from a classic queue it must be removed by hand"
                    .into()
            }
            Ended::Broken(error) => describe(&error),
        };
        self.shared.health.interrupted(queue, cause);
    }

    async fn resubscribe(&mut self, queue: &str) -> Subscription {
        loop {
            self.backoff.wait().await;
            // Another queue's trouble must not keep this one idle, so a failed declare does not stop the try.
            let declared = self.shared.declarer.declare().await;
            match (self.subscribe().await, declared) {
                (Ok(subscription), declared) => {
                    if let Err(error) = declared {
                        tracing::warn!(queue, %error, "consuming again, but the topology is not as the contract says");
                    }
                    return subscription;
                }
                (Err(_), Err(error)) => self.shared.health.interrupted(queue, error.to_string()),
                (Err(cause), Ok(())) => self.shared.health.interrupted(queue, cause),
            }
        }
    }

    async fn subscribe(&self) -> Result<Subscription, String> {
        let (shared, route) = (&self.shared, self.route());
        if self.unreadable == 0 {
            return Subscription::open(shared, &shared.link, &route, prefetch(&route)).await;
        }
        let own = Link::new(shared.link.options().clone(), format!("leveret {} alone", route.queue.name));
        Subscription::open(shared, if route.queue.exclusive { &shared.link } else { &own }, &route, 1).await
    }

    fn route(&self) -> Arc<Route> {
        self.routes.borrow().clone()
    }
}

fn prefetch(route: &Route) -> u16 {
    match route.consumer.prefetch {
        Prefetch::Auto => AUTO_PREFETCH.max(route.concurrency()),
        Prefetch::Fixed(count) => count,
    }
}

fn is_unreadable(error: &lapin::Error) -> bool {
    matches!(error.kind(), lapin::ErrorKind::ParsingError(_))
}
