//! `prefetch = "auto"`: how many deliveries to hold, from how fast they go and how large they are. Pure.

use std::time::Duration;

use tokio::time::Instant;

/// The window holds this much work beyond what is running: enough to hide the broker's latency, and too
/// little to keep another host idle.
const HORIZON: Duration = Duration::from_millis(100);
/// A larger window is hardly faster.
const LARGEST: u16 = 2048;
/// What a full window's bodies should take at most.
const WINDOW_BYTES: u64 = 64 << 20;
/// A backlog past either of these is given back, although that counts as a delivery on a quorum queue.
const BACKLOG_BYTES: u64 = 256 << 20;
const BACKLOG_TIME: Duration = Duration::from_secs(120);
pub(super) const REVIEW_INTERVAL: Duration = Duration::from_secs(30);
const SHORTEST_SAMPLE: Duration = Duration::from_millis(5);
const LONGEST_SAMPLE: Duration = Duration::from_secs(1);

/// How a window should change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Resize {
    /// Without giving any delivery back.
    Gently(u16),
    /// By giving back the deliveries that have not started.
    AtOnce(u16),
}

/// The deliveries that have arrived and not started.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Backlog {
    pub(super) count: u64,
    pub(super) bytes: u64,
}

#[derive(Debug)]
pub(super) struct Sizer {
    smallest: u16,
    largest: u16,
    since: Instant,
    count: u64,
    bytes: u64,
}

/// Enough to keep every call busy, so that slow work is shared fairly from the start.
pub(super) fn first_window(concurrency: u16) -> u16 {
    concurrency.saturating_add((concurrency / 8).max(1))
}

impl Sizer {
    pub(super) fn new(concurrency: u16, ceiling: u16, now: Instant) -> Self {
        let smallest = first_window(concurrency).min(ceiling);
        Self {
            smallest,
            largest: LARGEST.max(concurrency.saturating_mul(4)).min(ceiling),
            since: now,
            count: 0,
            bytes: 0,
        }
    }

    /// Notes one arrival of `size` bytes.
    pub(super) fn observe(&mut self, size: usize, window: u16, backlog: Backlog, now: Instant) -> Option<Resize> {
        if window > self.smallest && backlog.bytes > BACKLOG_BYTES {
            return Some(Resize::AtOnce(self.smallest.min(fitting(backlog.bytes, backlog.count))));
        }
        (self.count, self.bytes) = (self.count + 1, self.bytes + size as u64);
        let elapsed = now - self.since;
        // Fewer arrivals may be the window filling, which says nothing of the handler's speed.
        let turned_over = self.count >= 2 * u64::from(window);
        if elapsed < if turned_over { SHORTEST_SAMPLE } else { LONGEST_SAMPLE } {
            return None;
        }

        let (rate, fits) = (self.count as f64 / elapsed.as_secs_f64(), fitting(self.bytes, self.count));
        (self.since, self.count, self.bytes) = (now, 0, 0);
        let wanted = self.smallest.saturating_add((rate * HORIZON.as_secs_f64()) as u16).min(self.largest).min(fits);
        // A resize costs round trips, so it waits for a change worth having.
        if turned_over && wanted > window && (wanted / 2 >= window || wanted == self.largest) {
            return Some(Resize::Gently(wanted));
        }
        // With no backlog the handler keeps up, and a large window holds nothing.
        if backlog.count < u64::from(window / 4) || wanted > window / 4 {
            return None;
        }
        Some(Resize::Gently(wanted))
    }
}

/// Whether a backlog should be given back, if `started` deliveries started in the last [`REVIEW_INTERVAL`].
pub(super) fn is_stale(backlog: Backlog, smallest: u16, started: u64) -> bool {
    backlog.count > smallest.into()
        && backlog.count as f64 > started as f64 * BACKLOG_TIME.div_duration_f64(REVIEW_INTERVAL)
}

/// How many messages of this mean size a window may hold.
fn fitting(bytes: u64, count: u64) -> u16 {
    u16::try_from(WINDOW_BYTES / (bytes / count.max(1)).max(1)).unwrap_or(u16::MAX).max(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Feeds a steady stream from a queue that is never empty, and gives each resize.
    fn resizes(mut window: u16, per_second: u32, size: usize, backlogged: bool) -> Vec<Resize> {
        let start = Instant::now();
        let mut sizer = Sizer::new(32, u16::MAX, start);
        let mut resizes = Vec::new();
        for arrival in 0..per_second * 5 {
            let count = if backlogged { u64::from(window) / 2 } else { 0 };
            let backlog = Backlog { count, bytes: count * size as u64 };
            let resize = sizer.observe(size, window, backlog, start + Duration::from_secs(1) * arrival / per_second);
            if let Some(resize @ (Resize::Gently(to) | Resize::AtOnce(to))) = resize {
                window = to;
                resizes.push(resize);
            }
        }
        resizes
    }

    #[test]
    fn a_fast_handler_gets_a_large_window_and_keeps_it() {
        assert_eq!(resizes(36, 50_000, 250, true), [Resize::Gently(LARGEST)]);
    }

    #[test]
    fn a_slow_handler_keeps_its_small_window() {
        assert_eq!(resizes(36, 32, 250, true), []);
    }

    #[test]
    fn large_messages_bound_the_window() {
        assert_eq!(resizes(36, 5000, 256 << 10, true), [Resize::Gently(256)]);
        assert_eq!(resizes(36, 10, 16 << 20, true), [Resize::Gently(4)]);
    }

    #[test]
    fn a_quiet_queue_is_left_alone() {
        assert_eq!(resizes(LARGEST, 2, 250, false), []);
    }

    #[test]
    fn a_handler_that_slows_down_gives_back_only_what_it_cannot_reach_in_time() {
        assert_eq!(resizes(LARGEST, 100, 250, true), [Resize::Gently(46)]);
        let backlog = |count| Backlog { count, bytes: 0 };
        assert!(is_stale(backlog(2000), 36, 32));
        assert!(!is_stale(backlog(2000), 36, 3000));
        assert!(!is_stale(backlog(36), 36, 0));
        assert_eq!(resizes(LARGEST, 100, 1 << 20, true), [Resize::AtOnce(36)]);
    }
}
