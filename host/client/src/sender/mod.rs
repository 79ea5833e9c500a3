//! Confirmed, pipelined publishing.
//!
//! Messages travel in lanes of one channel each. A lane keeps its messages in order, and a missing
//! exchange or a stuck queue stops only its own lane.

mod lane;
mod replies;
mod window;

use std::collections::HashMap;
use std::sync::Arc;

use lapin::types::ShortString;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use self::lane::Lane;
pub(crate) use self::replies::Replies;
use self::window::Parcel;
use crate::{Link, Outgoing};

/// Why the broker has not taken a message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    /// It reached no queue.
    #[error("no queue is bound to receive it")]
    Unroutable,
    /// Its exchange does not exist.
    #[error("{0}")]
    Missing(String),
    /// A queue refused it.
    #[error("a queue refused it, as one does when it is full")]
    Nacked,
    /// The broker will never take this message.
    #[error("{0}")]
    Unacceptable(String),
    /// The broker found this message or one in flight with it unacceptable. [`Sender::send_alone`] tells which.
    #[error("it was in flight when the broker refused a message: {0}")]
    Suspect(String),
    /// No confirm came. The message may have arrived.
    #[error("{0}")]
    Unconfirmed(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Route {
    Exchange(ShortString),
    Queue(ShortString),
    /// Replies have a key for each caller, so they share a lane.
    Replies,
    /// Direct reply-to needs requests and their replies on one channel.
    Requests,
    Alone,
}

/// Publishes on a connection of its own, since a broker alarm blocks every channel of a connection that publishes.
#[derive(Debug)]
pub struct Sender {
    link: Arc<Link>,
    lanes: Mutex<HashMap<Route, mpsc::UnboundedSender<Parcel>>>,
    pub(crate) replies: Arc<Replies>,
}

impl Sender {
    /// A sender on `link`, which it makes again whenever it breaks.
    pub fn new(link: Arc<Link>) -> Self {
        Self { link, lanes: Mutex::default(), replies: Arc::default() }
    }

    /// The connection that it publishes on.
    pub fn link(&self) -> &Arc<Link> {
        &self.link
    }

    /// Queues a message at once, behind those sent before it. The future gives the broker's verdict.
    pub fn send(&self, message: Arc<Outgoing>) -> impl Future<Output = Result<(), SendError>> + use<> {
        let route = match (message.exchange.is_empty(), message.mandatory) {
            (false, _) => Route::Exchange(message.exchange.clone()),
            (true, true) => Route::Queue(message.routing_key.clone()),
            (true, false) => Route::Replies,
        };
        self.enqueue(route, message)
    }

    /// Sends a message with no other in flight on its channel, so that any refusal is its own.
    pub fn send_alone(&self, message: Arc<Outgoing>) -> impl Future<Output = Result<(), SendError>> + use<> {
        self.enqueue(Route::Alone, message)
    }

    pub(crate) fn send_request(&self, message: Arc<Outgoing>) -> impl Future<Output = Result<(), SendError>> + use<> {
        self.enqueue(Route::Requests, message)
    }

    fn enqueue(&self, route: Route, message: Arc<Outgoing>) -> impl Future<Output = Result<(), SendError>> + use<> {
        let (verdict, decided) = oneshot::channel();
        let mut lanes = self.lanes.lock();
        let lane = lanes.entry(route).or_insert_with_key(|route| {
            let capacity = if *route == Route::Alone { 1 } else { lane::CAPACITY };
            let replies = (*route == Route::Requests).then(|| self.replies.clone());
            Lane::spawn(self.link.clone(), capacity, replies)
        });
        // If the lane is gone the parcel is dropped, which the future reports.
        let _ = lane.send(Parcel { message, verdict });
        async { decided.await.unwrap_or_else(|_| Err(SendError::Unconfirmed("the sender has stopped".into()))) }
    }
}
