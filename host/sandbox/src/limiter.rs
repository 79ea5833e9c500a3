//! One instance's memory and time.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::coop::unconstrained;
use tokio::time::Instant;
use wasmtime::ResourceLimiterAsync;

use crate::budget::{Budget, Share};

/// A guest asked for more memory than its limit.
#[derive(Debug, thiserror::Error)]
#[error("the handler ran out of memory: its limit is {} MiB (`memory` in the config)", .0 >> 20)]
pub(crate) struct OutOfMemory(usize);

/// Counts an instance's memories and tables together.
pub(crate) struct Limiter {
    budget: Arc<Budget>,
    share: Share,
    size: usize,
    limit: usize,
    stalls: Stalls,
}

impl Limiter {
    pub(crate) fn new(budget: Arc<Budget>, limit: usize, stalls: Stalls) -> Self {
        Self { budget, share: Share::default(), size: 0, limit, stalls }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// Whether the instance should go: memory never shrinks, and one that had to wait holds what others need.
    pub(crate) fn is_spent(&self) -> bool {
        self.size > self.limit / 4 * 3 || self.stalls.0.lock().ever
    }

    async fn grow_by(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let size = self.size.saturating_add(bytes);
        if size > self.limit {
            // Not `Ok(false)`, which a guest turns into a panic that does not name the cause.
            return Err(OutOfMemory(self.limit).into());
        }
        if !self.budget.try_grow(&mut self.share, size) {
            self.stalls.begin();
            self.budget.grow(&mut self.share, size, self.limit).await;
            self.stalls.end();
        }
        self.size = size;
        Ok(true)
    }
}

#[wasmtime_wasi::async_trait]
impl ResourceLimiterAsync for Limiter {
    async fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow_by(desired.saturating_sub(current)).await
    }

    async fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow_by(desired.saturating_sub(current).saturating_mul(size_of::<usize>())).await
    }

    fn instances(&self) -> usize {
        128
    }

    // Each memory reserves address space, however small it is.
    fn memories(&self) -> usize {
        8
    }
}

/// The time that an instance has waited for the host's memory, which is not its handler's fault.
#[derive(Clone, Default)]
pub(crate) struct Stalls(Arc<Mutex<StallTimes>>);

#[derive(Default)]
struct StallTimes {
    ever: bool,
    past: Duration,
    since: Option<Instant>,
}

impl Stalls {
    fn begin(&self) {
        let mut times = self.0.lock();
        (times.ever, times.since) = (true, Some(Instant::now()));
    }

    fn end(&self) {
        let mut times = self.0.lock();
        let waited = times.since.take().map(|since| since.elapsed()).unwrap_or_default();
        times.past += waited;
    }

    fn total(&self) -> Duration {
        let times = self.0.lock();
        times.past + times.since.map(|since| since.elapsed()).unwrap_or_default()
    }

    /// Runs `work` until `deadline`, moved on by the stalls. `None` if it does not finish.
    pub(crate) async fn until<T>(&self, deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
        // Lazy, since most calls never wait and need no timer.
        let expired = async {
            while let moved = deadline + self.total()
                && moved > Instant::now()
            {
                tokio::time::sleep_until(moved).await;
            }
        };
        // Unconstrained, so that it fires also for a guest that uses up the task's budget on every poll.
        let (mut work, mut expired) = (pin!(work), pin!(unconstrained(expired)));
        poll_fn(|context| match work.as_mut().poll(context) {
            Poll::Ready(done) => Poll::Ready(Some(done)),
            Poll::Pending => expired.as_mut().poll(context).map(|()| None),
        })
        .await
    }
}
