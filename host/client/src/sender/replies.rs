//! Hands each direct reply to the call that waits for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::StreamExt;
use lapin::Channel;
use lapin::message::Delivery;
use lapin::options::BasicConsumeOptions;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::compose::{DIRECT_REPLY_TO, new_id};

#[derive(Debug, Default)]
pub(crate) struct Replies {
    waiting: Mutex<HashMap<String, oneshot::Sender<Delivery>>>,
    late: AtomicU64,
}

/// A place for one reply, given up when dropped.
pub(crate) struct Expected<'a> {
    pub(crate) correlation_id: String,
    /// Fails if the channel closes, after which the reply has no way back.
    pub(crate) reply: oneshot::Receiver<Delivery>,
    replies: &'a Replies,
}

impl Replies {
    pub(crate) fn expect(&self) -> Expected<'_> {
        let (sender, reply) = oneshot::channel();
        let correlation_id = new_id();
        self.waiting.lock().insert(correlation_id.clone(), sender);
        Expected { correlation_id, reply, replies: self }
    }

    pub(crate) fn late(&self) -> u64 {
        self.late.load(Ordering::Relaxed)
    }

    /// The broker requires this before the channel's first request.
    pub(super) async fn listen(self: &Arc<Self>, channel: &Channel) -> lapin::Result<()> {
        let options = BasicConsumeOptions { no_ack: true, ..BasicConsumeOptions::default() };
        let mut consumer =
            channel.basic_consume(DIRECT_REPLY_TO.into(), "".into(), options, Default::default()).await?;
        let replies = self.clone();
        tokio::spawn(async move {
            while let Some(Ok(reply)) = consumer.next().await {
                replies.hand_over(reply);
            }
            replies.waiting.lock().clear();
        });
        Ok(())
    }

    fn hand_over(&self, reply: Delivery) {
        let call = reply.properties.correlation_id().as_ref().and_then(|id| self.waiting.lock().remove(id.as_str()));
        if call.is_none_or(|call| call.send(reply).is_err()) {
            self.late.fetch_add(1, Ordering::Relaxed);
            tracing::debug!("dropped a reply that no call waits for");
        }
    }
}

impl Drop for Expected<'_> {
    fn drop(&mut self) {
        self.replies.waiting.lock().remove(&self.correlation_id);
    }
}
