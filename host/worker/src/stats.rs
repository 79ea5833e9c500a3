//! What has become of one handler's messages.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use indexmap::IndexMap;

use crate::status::{HandlerStatus, Latency};
use crate::{FailureKind, Outcome};

/// Counts since the worker started. They outlive swaps and reloads.
#[derive(Debug, Default)]
pub(crate) struct Stats {
    started: AtomicU64,
    outcomes: ByOutcome,
    retries: AtomicU64,
    dead_letters: ByOutcome,
    /// One more than there are bounds, for the slowest runs.
    buckets: [AtomicU64; Latency::BOUNDS_NANOS.len() + 1],
    total_nanos: AtomicU64,
}

#[derive(Debug, Default)]
struct ByOutcome([AtomicU64; Outcome::NAMES.len()]);

impl Stats {
    pub(crate) fn begin(&self) -> Instant {
        self.started.fetch_add(1, Relaxed);
        Instant::now()
    }

    pub(crate) fn end(&self, began: Instant, outcome: &Outcome) {
        let nanos = u64::try_from(began.elapsed().as_nanos()).unwrap_or(u64::MAX);
        self.buckets[Latency::BOUNDS_NANOS.partition_point(|&bound| bound < nanos)].fetch_add(1, Relaxed);
        self.total_nanos.fetch_add(nanos, Relaxed);
        self.outcomes.count(outcome.name());
    }

    pub(crate) fn count_retry(&self) {
        self.retries.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_dead_letter(&self, kind: FailureKind) {
        self.dead_letters.count(kind.name());
    }

    pub(crate) fn dead_letters(&self) -> IndexMap<String, u64> {
        let mut counts = self.dead_letters.read();
        counts.retain(|name, _| !["ok", "rpc-error"].contains(&name.as_str()));
        counts
    }

    pub(crate) fn status(&self, name: &str, queue: &str) -> HandlerStatus {
        let outcomes = self.outcomes.read();
        HandlerStatus {
            name: name.into(),
            queue: queue.into(),
            in_flight: self.started.load(Relaxed).saturating_sub(outcomes.values().sum()),
            outcomes,
            retries: self.retries.load(Relaxed),
            dead_letters: self.dead_letters(),
            latency: Latency {
                buckets: self.buckets.iter().map(|count| count.load(Relaxed)).collect(),
                total_seconds: self.total_nanos.load(Relaxed) as f64 / 1e9,
            },
        }
    }
}

impl ByOutcome {
    fn count(&self, outcome: &str) {
        if let Some(index) = Outcome::NAMES.iter().position(|name| *name == outcome) {
            self.0[index].fetch_add(1, Relaxed);
        }
    }

    fn read(&self) -> IndexMap<String, u64> {
        Outcome::NAMES.iter().zip(&self.0).map(|(name, count)| ((*name).to_owned(), count.load(Relaxed))).collect()
    }
}
