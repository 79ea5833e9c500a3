//! The cap on all guests' memory together.
//!
//! Half of it is shared, and handed out as guests grow. If that were all, guests could each hold some and
//! wait for more for ever. So a guest that finds the shared half spent may instead take from the other half
//! all that it can still need. It then never waits again, and gives everything back when its call ends.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Memory is counted in WebAssembly pages.
const PAGE: usize = 64 * 1024;

/// Something that holds idle instances.
pub(crate) trait Evict: Send + Sync {
    /// Drops the one that has been idle longest, if there is any.
    fn evict_one(&self) -> bool;
}

pub(crate) struct Budget {
    half: usize,
    shared: Arc<Semaphore>,
    reserve: Arc<Semaphore>,
    waiting: AtomicUsize,
    pools: Mutex<Vec<Weak<dyn Evict>>>,
}

/// One instance's part of the budget, given back when dropped.
#[derive(Default)]
pub(crate) struct Share {
    shared: Option<OwnedSemaphorePermit>,
    reserve: Option<OwnedSemaphorePermit>,
}

impl Budget {
    pub(crate) fn new(cap: usize) -> Self {
        let pages = cap / 2 / PAGE;
        let half = || Arc::new(Semaphore::new(pages));
        Self {
            half: pages * PAGE,
            shared: half(),
            reserve: half(),
            waiting: AtomicUsize::new(0),
            pools: Mutex::default(),
        }
    }

    /// The most that one instance can be promised.
    pub(crate) fn largest_instance(&self) -> usize {
        self.half
    }

    pub(crate) fn register(&self, pool: Weak<dyn Evict>) {
        let mut pools = self.pools.lock();
        pools.retain(|pool| pool.strong_count() > 0);
        pools.push(pool);
    }

    /// Whether a guest is waiting for memory.
    pub(crate) fn is_short(&self) -> bool {
        self.waiting.load(Ordering::SeqCst) > 0
    }

    /// Grows `share` to `size` bytes if that needs no waiting, dropping idle instances to make room.
    pub(crate) fn try_grow(&self, share: &mut Share, size: usize) -> bool {
        let missing = share.missing(size);
        if missing == 0 {
            return true;
        }
        loop {
            if let Ok(more) = self.shared.clone().try_acquire_many_owned(missing) {
                share.add(more);
                return true;
            }
            if !self.evict_one() {
                return false;
            }
        }
    }

    /// Waits until `share` can grow to `size` bytes. It will never ask for more than `limit`.
    pub(crate) async fn grow(&self, share: &mut Share, size: usize, limit: usize) {
        self.waiting.fetch_add(1, Ordering::SeqCst);
        let _waiting = Waiting(self);
        // An instance may have gone idle before its pool could see that someone waits.
        if self.try_grow(share, size) {
            return;
        }
        tokio::select! {
            biased;
            Ok(more) = self.shared.clone().acquire_many_owned(share.missing(size)) => share.add(more),
            Ok(rest) = self.reserve.clone().acquire_many_owned(share.missing(limit)) => share.reserve = Some(rest),
        }
    }

    fn evict_one(&self) -> bool {
        let pools: Vec<_> = self.pools.lock().iter().filter_map(Weak::upgrade).collect();
        pools.iter().any(|pool| pool.evict_one())
    }
}

struct Waiting<'a>(&'a Budget);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Share {
    fn missing(&self, size: usize) -> u32 {
        let held: usize = self.shared.iter().chain(&self.reserve).map(OwnedSemaphorePermit::num_permits).sum();
        u32::try_from(size.div_ceil(PAGE).saturating_sub(held)).unwrap_or(u32::MAX)
    }

    fn add(&mut self, more: OwnedSemaphorePermit) {
        match &mut self.shared {
            Some(held) => held.merge(more),
            None => self.shared = Some(more),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn guests_that_all_grow_to_their_limit_all_finish_under_the_cap() {
        const LIMIT: usize = 8 * PAGE;
        let budget = Arc::new(Budget::new(2 * LIMIT));
        let in_use = Arc::new(AtomicUsize::new(0));
        let mut guests = tokio::task::JoinSet::new();
        for _ in 0..20 {
            let (budget, in_use) = (budget.clone(), in_use.clone());
            guests.spawn(async move {
                let mut share = Share::default();
                for size in (PAGE..=LIMIT).step_by(PAGE) {
                    budget.grow(&mut share, size, LIMIT).await;
                    assert!(in_use.fetch_add(PAGE, Ordering::SeqCst) < 2 * LIMIT);
                    tokio::task::yield_now().await;
                }
                in_use.fetch_sub(LIMIT, Ordering::SeqCst);
            });
        }
        tokio::time::timeout(std::time::Duration::from_secs(60), guests.join_all()).await.unwrap();
        assert!(!budget.is_short());
    }
}
