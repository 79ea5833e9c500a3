//! The task that keeps one publishing channel open and feeds it.

use std::sync::Arc;
use std::time::Duration;

use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::{Channel, Connection};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::window::{Parcel, Window};
use super::{Replies, SendError};
use crate::broker::describe;
use crate::{Link, Outgoing};

/// Messages in flight on one channel. More gains nothing measurable.
pub(super) const CAPACITY: usize = 1024;

/// A closed channel has answered every publish already, or does so at once.
const LAST_ANSWERS: Duration = Duration::from_secs(1);

pub(super) struct Lane {
    link: Arc<Link>,
    capacity: usize,
    replies: Option<Arc<Replies>>,
    parcels: mpsc::UnboundedReceiver<Parcel>,
}

impl Lane {
    /// The queue needs no bound, since every sender waits for its verdict.
    pub(super) fn spawn(
        link: Arc<Link>,
        capacity: usize,
        replies: Option<Arc<Replies>>,
    ) -> mpsc::UnboundedSender<Parcel> {
        let (sender, parcels) = mpsc::unbounded_channel();
        tokio::spawn(Self { link, capacity, replies, parcels }.run());
        sender
    }

    async fn run(mut self) {
        let mut waiting = Vec::new();
        while !waiting.is_empty() || self.parcels.recv_many(&mut waiting, self.capacity).await > 0 {
            match self.open().await {
                Ok((connection, channel)) => self.feed(&connection, Arc::new(channel), &mut waiting).await,
                Err(cause) => {
                    let queued = std::iter::from_fn(|| self.parcels.try_recv().ok());
                    for parcel in waiting.drain(..).chain(queued) {
                        parcel.decide(Err(SendError::Unconfirmed(cause.clone())));
                    }
                }
            }
        }
    }

    async fn open(&self) -> Result<(Arc<Connection>, Channel), String> {
        let connection = self.link.connection().await.map_err(|error| error.to_string())?;
        let opening = async {
            let channel = connection.create_channel().await?;
            channel.confirm_select(ConfirmSelectOptions::default()).await?;
            if let Some(replies) = &self.replies {
                replies.listen(&channel).await?;
            }
            Ok(channel)
        };
        match tokio::time::timeout(self.link.options().confirm_timeout, opening).await {
            Ok(Ok(channel)) => Ok((connection, channel)),
            Ok(Err(error)) => Err(describe(&error)),
            Err(_) => Err(silence(&connection).into()),
        }
    }

    /// Publishes until the channel is of no more use. What it has not tried stays in `waiting`.
    async fn feed(&mut self, connection: &Connection, channel: Arc<Channel>, waiting: &mut Vec<Parcel>) {
        let patience = self.link.options().confirm_timeout;
        let frame_max = connection.configuration().frame_max() as usize;
        let mut window = Window::default();
        let mut last_progress = Instant::now();
        loop {
            if !channel.status().connected() {
                return window.finish(LAST_ANSWERS).await;
            }
            if window.is_empty() {
                last_progress = Instant::now();
            }
            // Nobody waits for a parcel whose sender has given up, so it must not go out late.
            for parcel in waiting.drain(..).filter(|parcel| !parcel.verdict.is_closed()) {
                match fits(&parcel.message, frame_max) {
                    Ok(()) => window.push(Box::pin(publish(channel.clone(), parcel.message.clone())), parcel),
                    Err(error) => parcel.decide(Err(error)),
                }
            }
            let room = if window.is_clouded() { 0 } else { self.capacity.saturating_sub(window.len()) };
            let busy = !window.is_empty();
            tokio::select! {
                biased;
                () = window.progress(), if busy => last_progress = Instant::now(),
                received = self.parcels.recv_many(waiting, room), if room > 0 => {
                    if received == 0 {
                        return window.finish(patience).await;
                    }
                }
                () = tokio::time::sleep_until(last_progress + patience), if busy => {
                    // A blocked broker holds the messages and will confirm them. Sending again would duplicate them.
                    if !connection.status().blocked() {
                        return window.abandon(&SendError::Unconfirmed(silence(connection).into()));
                    }
                    tracing::warn!("{}", silence(connection));
                    last_progress = Instant::now();
                }
            }
        }
    }
}

fn silence(connection: &Connection) -> &'static str {
    if connection.status().blocked() {
        "the broker has blocked publishing, as it does when it is short of memory or disk"
    } else {
        "the broker did not confirm in time"
    }
}

/// An oversized header frame would take the whole connection down.
fn fits(message: &Outgoing, frame_max: usize) -> Result<(), SendError> {
    // The other properties together are smaller than the smallest frame.
    if message.properties.headers().is_none() {
        return Ok(());
    }
    match message.header_frame_size() {
        Ok(size) if size <= frame_max => Ok(()),
        Ok(size) => {
            Err(SendError::Unacceptable(format!("its headers take {size} bytes, and the broker allows {frame_max}")))
        }
        Err(invalid) => Err(SendError::Unacceptable(invalid.0)),
    }
}

async fn publish(channel: Arc<Channel>, message: Arc<Outgoing>) -> lapin::Result<lapin::Confirmation> {
    let Outgoing { exchange, routing_key, properties, body, mandatory } = &*message;
    let options = BasicPublishOptions { mandatory: *mandatory, immediate: false };
    channel.basic_publish(exchange.clone(), routing_key.clone(), options, body, properties.clone()).await?.await
}
