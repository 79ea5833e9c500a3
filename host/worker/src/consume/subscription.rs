//! One consumer on one channel, from `basic.consume` to the channel's close.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use lapin::options::{BasicCancelOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::types::ShortString;
use lapin::{Channel, Connection, Consumer};
use leveret_client::{Link, describe, headers};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Shared;
use super::acks::{Acks, Pace};
use super::ledger::Tag;
use crate::deployment::Route;
use crate::settle::Settlement;
use crate::{Endpoint, Failure, FailureKind, Message, Outcome};

/// After a cancel, deliveries that have arrived may still start for this long. Quick handlers then finish
/// them all, and a restart gives none back to count toward a quorum queue's delivery limit.
const LAST_CALL: Duration = Duration::from_millis(500);
/// For the broker to answer a cancel or a close.
const GOODBYE_PATIENCE: Duration = Duration::from_secs(2);
/// How often a consumer that waits for a busy component looks at its channel.
const LIVENESS_INTERVAL: Duration = Duration::from_millis(250);

/// Why a subscription takes no more deliveries.
pub(super) enum Ended {
    /// It was asked to stop.
    Stopped,
    /// The broker cancelled it, as when its queue is deleted.
    Cancelled,
    /// The channel or the connection failed.
    Broken(lapin::Error),
}

pub(super) struct Subscription {
    pub(super) desk: Arc<Desk>,
    consumer: Consumer,
}

/// What a subscription's deliveries share.
pub(super) struct Desk {
    shared: Arc<Shared>,
    /// Kept, since a connection closes with its last handle.
    _connection: Arc<Connection>,
    channel: Channel,
    acks: Acks,
    pub(super) tasks: TaskTracker,
    pub(super) admitted: AtomicU64,
    /// The broker has taken every delivery back.
    lost: CancellationToken,
}

impl Subscription {
    pub(super) async fn open(shared: &Arc<Shared>, link: &Link, route: &Route, prefetch: u16) -> Result<Self, String> {
        let connection = link.connection().await.map_err(|error| error.to_string())?;
        let opening = async {
            let channel = connection.create_channel().await?;
            channel.basic_qos(prefetch, BasicQosOptions::default()).await?;
            let (queue, tag) =
                (ShortString::truncated(&route.queue.name), route.consumer.tag.clone().unwrap_or_default());
            let options = BasicConsumeOptions { exclusive: route.consumer.exclusive, ..BasicConsumeOptions::default() };
            let arguments = headers::from_json(&route.consumer.arguments);
            let consumer = channel.basic_consume(queue, ShortString::truncated(tag), options, arguments).await?;
            Ok((channel, consumer))
        };
        let opened = timeout(link.options().confirm_timeout, opening).await.map_err(|_| "the broker did not answer")?;
        let (channel, consumer) = opened.map_err(|error| describe(&error))?;
        let desk = Desk {
            shared: shared.clone(),
            _connection: connection,
            acks: Acks::new(channel.clone(), prefetch),
            channel,
            tasks: TaskTracker::new(),
            admitted: AtomicU64::new(0),
            lost: CancellationToken::new(),
        };
        Ok(Self { desk: desk.into(), consumer })
    }

    /// Takes deliveries until `stop` or the broker ends that. Those under way finish in the background.
    pub(super) async fn serve(mut self, routes: &watch::Receiver<Arc<Route>>, stop: impl Future<Output = ()>) -> Ended {
        let desk = self.desk.clone();
        let acking = tokio::spawn(async move { desk.acks.send().await });
        let (desk, tag) = (self.desk, self.consumer.tag());
        let mut admitting = std::pin::pin!(desk.admit_all(&mut self.consumer, routes));
        let ended = tokio::select! {
            ended = &mut admitting => ended,
            () = stop => {
                // Whatever the broker says or does not say, closing the channel ends the consumer too.
                let _ = timeout(GOODBYE_PATIENCE, desk.channel.basic_cancel(tag, BasicCancelOptions::default())).await;
                desk.acks.set_pace(Pace::Sparing);
                let _ = timeout(LAST_CALL, admitting).await;
                Ended::Stopped
            }
        };
        if !desk.channel.status().connected() {
            desk.lost.cancel();
        }

        let desk = desk.clone();
        desk.shared.clone().tasks.spawn(async move {
            desk.tasks.close();
            desk.shared.abandon.run_until_cancelled(desk.tasks.wait()).await;
            desk.acks.set_pace(Pace::Last);
            // If these fail the channel is gone, and the broker has requeued what was not settled.
            let _ = timeout(GOODBYE_PATIENCE, acking).await;
            let _ = timeout(GOODBYE_PATIENCE, desk.channel.close(200, "OK".into())).await;
        });
        ended
    }
}

impl Desk {
    /// Starts deliveries strictly in order, each once its component has a turn free.
    async fn admit_all(self: &Arc<Self>, consumer: &mut Consumer, routes: &watch::Receiver<Arc<Route>>) -> Ended {
        loop {
            let delivery = match consumer.next().await {
                Some(Ok(delivery)) => delivery,
                Some(Err(error)) => return Ended::Broken(error),
                None => return Ended::Cancelled,
            };
            let (tag, route) = (delivery.delivery_tag, routes.borrow().clone());
            let message = Message::delivered(delivery, &route.queue);
            let endpoint = route.select(message.routing_key()).cloned();
            let turn = match &endpoint {
                Some(endpoint) => self.turn(&endpoint.service.turns).await,
                None => None,
            };
            // Otherwise the broker has it back already, and the reason lies further on in the stream.
            if self.channel.status().connected() {
                self.admitted.fetch_add(1, Ordering::Relaxed);
                self.tasks.spawn(self.clone().work(tag, message.into(), route, endpoint, turn));
            }
        }
    }

    /// `None` only if the channel closes first.
    async fn turn(&self, turns: &Arc<Semaphore>) -> Option<OwnedSemaphorePermit> {
        let closed = async {
            while self.channel.status().connected() {
                tokio::time::sleep(LIVENESS_INTERVAL).await;
            }
        };
        tokio::select! {
            biased;
            turn = turns.clone().acquire_owned() => turn.ok(),
            () = closed => None,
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
                let reason = format!(
                    "no consumer of queue `{}` matches the routing key {:?}",
                    route.queue.name,
                    message.routing_key()
                );
                Outcome::Failed(Failure::new(FailureKind::InvalidMessage, reason))
            }
        };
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
