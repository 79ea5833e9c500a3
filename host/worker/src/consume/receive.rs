//! Takes deliveries off a channel as they arrive, and resizes its window.
//!
//! `basic.qos` does not affect a consumer that exists, so a resize is a new consumer. Cancelling the old one
//! requeues whatever is on its way to it, which spends attempts and breaks order. Nothing is on its way to a
//! consumer whose window is full, so acks are held until it is.

use std::time::Duration;

use futures_util::StreamExt;
use lapin::Consumer;
use lapin::message::Delivery;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, timeout_at};

use super::desk::Desk;
use super::intake::Window;
use super::ledger::Tag;
use super::sizer::{Resize, Sizer};
use super::subscription::{Ended, Tap};

/// A queue that cannot fill the window in this time has no backlog, and no need of another size.
const FILL_PATIENCE: Duration = Duration::from_millis(100);

pub(super) struct Receiver<'a> {
    desk: &'a Desk,
    tap: &'a Tap,
    consumer: Consumer,
    arrivals: UnboundedSender<Delivery>,
    window: u16,
    latest: Tag,
}

impl<'a> Receiver<'a> {
    pub(super) fn new(desk: &'a Desk, tap: &'a Tap, consumer: Consumer, arrivals: UnboundedSender<Delivery>) -> Self {
        Self { desk, tap, consumer, arrivals, window: desk.acks.window(), latest: 0 }
    }

    pub(super) async fn run(mut self, window: Window) -> Ended {
        let mut sizer = match window {
            Window::Auto { concurrency, ceiling, .. } => Some(Sizer::new(concurrency, ceiling, Instant::now())),
            Window::Fixed(_) => None,
        };
        loop {
            let size = match self.next().await {
                Ok(size) => size,
                Err(ended) => return ended,
            };
            let observe = |sizer: &mut Sizer| sizer.observe(size, self.window, self.desk.backlog(), Instant::now());
            match sizer.as_mut().and_then(observe) {
                Some(Resize::Gently(window)) => {
                    let resized = Box::pin(self.resize(window)).await;
                    self.desk.acks.release(matches!(resized, Ok(true)).then_some((window, self.latest)));
                    if let Err(ended) = resized {
                        return ended;
                    }
                }
                Some(Resize::AtOnce(window)) => {
                    sizer = None;
                    self.tap.give_back(window);
                }
                None => {}
            }
        }
    }

    /// Passes the next delivery on, and gives its size.
    async fn next(&mut self) -> Result<usize, Ended> {
        let delivery = self.consumer.next().await.ok_or(Ended::Cancelled)?.map_err(Ended::Broken)?;
        let size = delivery.data.len();
        self.latest = delivery.delivery_tag;
        self.desk.note_arrival(size);
        // If nobody admits any more, the broker gets it back when the channel closes.
        let _ = self.arrivals.send(delivery);
        Ok(size)
    }

    /// Whether it came to a resize.
    async fn resize(&mut self, window: u16) -> Result<bool, Ended> {
        self.desk.acks.hold();
        let deadline = Instant::now() + FILL_PATIENCE;
        for _ in 0..self.desk.acks.room(self.latest) {
            match timeout_at(deadline, self.next()).await {
                Ok(received) => received?,
                Err(_) => return Ok(false),
            };
        }
        let Some(successor) = self.tap.replace(window).await.map_err(Ended::Broken)? else { return Ok(false) };
        // Its stream should be empty. Whatever is not still comes first.
        while self.next().await.is_ok() {}
        (self.consumer, self.window) = (successor, window);
        Ok(true)
    }
}
