//! One channel's life, from `basic.consume` to its close.

use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use lapin::options::{BasicCancelOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::types::ShortString;
use lapin::{Channel, Connection, Consumer};
use leveret_client::{Link, describe, headers};
use tokio::sync::{Mutex, Notify, mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::acks::Pace;
use super::desk::Desk;
use super::intake::{Intake, Window};
use super::receive::Receiver;
use crate::config::ConsumerOptions;
use crate::deployment::Route;
use crate::inspect;

/// After a cancel, deliveries that have arrived may still start for this long. Quick handlers then finish
/// them all, and a restart gives none back to count toward a quorum queue's delivery limit.
const LAST_CALL: Duration = Duration::from_millis(500);
/// A window that has not filled by now never will, since other consumers get the backlog.
const FILL_PATIENCE: Duration = Duration::from_secs(1);
/// For the broker to answer a cancel or a close.
const GOODBYE_PATIENCE: Duration = Duration::from_secs(2);

/// Why a subscription takes no more deliveries.
pub(super) enum Ended {
    /// It was asked to stop.
    Stopped,
    /// Its window was far too large, and should be this size.
    Oversized(u16),
    /// The broker cancelled it, as when its queue is deleted.
    Cancelled,
    /// The channel or the connection failed.
    Broken(lapin::Error),
}

/// Why there is no subscription.
pub(super) enum NotOpened {
    /// The broker said no to this consumer.
    Refused(String),
    /// The connection failed, perhaps over another queue's message.
    Interrupted(String),
}

pub(super) struct Subscription {
    pub(super) desk: Arc<Desk>,
    /// What it was opened for.
    pub(super) intake: Intake,
    window: Window,
    tap: Tap,
    consumer: Consumer,
    /// Kept, since a connection closes with its last handle.
    connection: Arc<Connection>,
}

/// The broker's side of a subscription: its current consumer.
pub(super) struct Tap {
    channel: Channel,
    queue: String,
    options: ConsumerOptions,
    /// `None` once it is shut.
    tag: Mutex<Option<ShortString>>,
    /// The window to start again with, once `oversized` is notified.
    wanted: AtomicU16,
    oversized: Notify,
}

impl Subscription {
    pub(super) async fn open(
        shared: &Arc<Shared>,
        link: &Link,
        queue: &str,
        intake: Intake,
        window: Window,
    ) -> Result<Self, NotOpened> {
        let connection = link.connection().await.map_err(|error| NotOpened::Interrupted(error.to_string()))?;
        let opening = async {
            let tap = Tap {
                channel: connection.create_channel().await?,
                queue: queue.into(),
                options: intake.options.clone(),
                tag: Mutex::default(),
                wanted: AtomicU16::default(),
                oversized: Notify::new(),
            };
            let consumer = tap.consume(window.first()).await?;
            *tap.tag.lock().await = Some(consumer.tag());
            lapin::Result::Ok((tap, consumer))
        };
        let opened = timeout(link.options().confirm_timeout, opening)
            .await
            .map_err(|_| NotOpened::Interrupted("the broker did not answer".into()))?;
        let (tap, consumer) = opened.map_err(|error| match error.is_amqp_soft_error() {
            true => NotOpened::Refused(describe(&error)),
            false => NotOpened::Interrupted(describe(&error)),
        })?;
        let desk = Arc::new(Desk::new(shared.clone(), tap.channel.clone(), window.first()));
        Ok(Self { desk, intake, window, tap, consumer, connection })
    }

    /// Takes deliveries for as long as `stay` lasts and the broker allows. The task that it also gives finishes
    /// those under way, and then closes the channel.
    pub(super) async fn serve(
        self,
        routes: watch::Receiver<Arc<Route>>,
        stay: impl Future<Output = ()>,
        stop: CancellationToken,
    ) -> (Ended, JoinHandle<()>) {
        let Self { desk, window, tap, consumer, connection, .. } = self;
        let acking = tokio::spawn({
            let desk = desk.clone();
            async move { desk.acks.send().await }
        });
        let (arrivals, arrived) = mpsc::unbounded_channel();
        let mut admitting = Box::pin(desk.clone().admit(arrived, routes));
        // The reason to leave, which also explains the end of the stream that the cancel brings.
        let leaving = OnceLock::new();
        let leave = async {
            let _ = leaving.set(tokio::select! {
                () = stop.cancelled() => Ended::Stopped,
                () = stay => Ended::Stopped,
                () = tap.oversized.notified() => Ended::Oversized(tap.wanted.load(Relaxed)),
                () = desk.gone_stale(window.first()), if matches!(window, Window::Auto { .. }) => Ended::Oversized(window.first()),
            });
            // A cancel requeues what is on its way, ahead of older deliveries and at the cost of an attempt.
            desk.acks.set_pace(Pace::Never);
            let quiet = async {
                if tap.has_backlog(&connection).await.unwrap_or(false) {
                    desk.window_is_full().await;
                }
            };
            let _ = timeout(FILL_PATIENCE, quiet).await;
            // Whatever the broker says or does not say, closing the channel ends the consumer too.
            let _ = timeout(GOODBYE_PATIENCE, tap.shut().then(|_| std::future::pending::<()>())).await;
            Ended::Stopped
        };
        // In a set of its own it is polled only when it is woken, and not again for every delivery.
        let mut leave = FuturesUnordered::from_iter([leave]);
        let ended = tokio::select! {
            biased;
            ended = Receiver::new(&desk, &tap, consumer, arrivals).run(window) => ended,
            // Ahead of the admitting, which may use up the task's budget.
            Some(ended) = leave.next() => ended,
            // It outlasts the receiver, which holds its sender.
            () = &mut admitting => Ended::Stopped,
        };
        drop(leave);
        let ended = leaving.into_inner().unwrap_or(ended);

        let connected = desk.channel.status().connected();
        let only_copies = connected && matches!(ended, Ended::Cancelled);
        let winding_down = desk.shared.tasks.clone().spawn(async move {
            if !connected {
                desk.lost.cancel();
            } else if only_copies {
                // Their queue is gone, so what has arrived is worked off to the end.
                stop.run_until_cancelled(&mut admitting).await;
            } else {
                desk.acks.set_pace(Pace::Sparing);
                let _ = timeout(LAST_CALL, &mut admitting).await;
            }
            drop(admitting);
            desk.shared.abandon.run_until_cancelled(desk.finish()).await;
            desk.acks.set_pace(Pace::Last);
            // If these fail the channel is gone, and the broker has requeued what was not settled.
            let _ = timeout(GOODBYE_PATIENCE, acking).await;
            let _ = timeout(GOODBYE_PATIENCE, desk.channel.close(200, "OK".into())).await;
            drop(connection);
        });
        (ended, winding_down)
    }
}

impl Tap {
    /// Puts a consumer with another window in the current one's place. `None` if the tap is shut.
    pub(super) async fn replace(&self, window: u16) -> lapin::Result<Option<Consumer>> {
        let mut current = self.tag.lock().await;
        let Some(tag) = current.as_mut() else { return Ok(None) };
        let successor = self.consume(window).await?;
        self.channel.basic_cancel(std::mem::replace(tag, successor.tag()), BasicCancelOptions::default()).await?;
        tracing::debug!(queue = self.queue, window, "resized the prefetch window");
        Ok(Some(successor))
    }

    /// Ends the subscription, so that the broker gets back what has not started.
    pub(super) fn give_back(&self, window: u16) {
        self.wanted.store(window, Relaxed);
        self.oversized.notify_one();
    }

    async fn consume(&self, window: u16) -> lapin::Result<Consumer> {
        let ConsumerOptions { tag, exclusive, arguments, .. } = &self.options;
        self.channel.basic_qos(window, BasicQosOptions::default()).await?;
        let (queue, tag) =
            (ShortString::truncated(&self.queue), ShortString::truncated(tag.clone().unwrap_or_default()));
        let options = BasicConsumeOptions { exclusive: *exclusive, ..BasicConsumeOptions::default() };
        self.channel.basic_consume(queue, tag, options, headers::from_json(arguments)).await
    }

    /// Asked on a channel of its own, since a refusal would close it.
    async fn has_backlog(&self, connection: &Connection) -> lapin::Result<bool> {
        let queue = inspect::queue(&connection.create_channel().await?, &self.queue).await?;
        Ok(queue.is_some_and(|queue| queue.message_count() > 0))
    }

    async fn shut(&self) -> lapin::Result<()> {
        let Some(tag) = self.tag.lock().await.take() else { return Ok(()) };
        self.channel.basic_cancel(tag, BasicCancelOptions::default()).await
    }
}
