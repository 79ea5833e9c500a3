//! A snapshot of a running worker, as `leveret status --json` prints it.

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use crate::flow::Gate;

/// A worker at one moment. Counts are since it started.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Status {
    /// The contract's name.
    pub contract: String,
    /// The worker's process.
    pub pid: u32,
    /// Why it is not ready, if it is not.
    pub not_ready: Option<String>,
    /// How often a consumer has come back after losing its channel or connection.
    pub reconnects: u64,
    /// Replies to handlers' calls that came after the caller had given up.
    pub late_replies: u64,
    /// In the config's order.
    pub components: Vec<ComponentStatus>,
    /// The contract's queues.
    pub queues: Vec<QueueStatus>,
}

/// One component.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ComponentStatus {
    /// Its name in the config.
    pub name: String,
    /// The version that serves.
    pub digest: String,
    /// When that version took over, in RFC 3339.
    pub since: String,
    /// The version on trial, if any.
    pub canary: Option<CanaryStatus>,
    /// Whether it takes messages.
    pub flow: Gate,
    /// Calls that are running.
    pub in_flight: u64,
    /// Its instances, busy or idle, with those of a canary.
    pub instances: u64,
    /// What became of the versions that it was offered.
    pub swaps: Swaps,
    /// Its consumers and RPCs.
    pub handlers: Vec<HandlerStatus>,
}

/// A version on trial.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CanaryStatus {
    /// Which version.
    pub digest: String,
    /// Its part of the messages.
    pub percent: f64,
    /// Messages that it has handled.
    pub successes: u64,
    /// Messages that it has failed on.
    pub failures: u64,
    /// The successes that it needs.
    pub needed: u64,
}

/// What became of the versions that a component was offered.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Swaps {
    /// They took over.
    pub accepted: u64,
    /// They could not be loaded.
    pub refused: u64,
    /// They were taken out again, by a canary's verdict or by hand.
    pub rolled_back: u64,
}

/// One consumer or RPC.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HandlerStatus {
    /// Its name in the contract.
    pub name: String,
    /// The queue that it reads.
    pub queue: String,
    /// Calls that are running.
    pub in_flight: u64,
    /// Runs, by outcome.
    pub outcomes: IndexMap<String, u64>,
    /// Messages sent round for another try.
    pub retries: u64,
    /// Messages dead-lettered or dropped, by outcome.
    pub dead_letters: IndexMap<String, u64>,
    /// How long its runs took, decoding and validation included.
    pub latency: Latency,
}

/// A histogram of times.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Latency {
    /// Runs up to each of [`Latency::BOUNDS_NANOS`] and over the one before, and last those over all.
    pub buckets: Vec<u64>,
    /// All runs' times together.
    pub total_seconds: f64,
}

impl Latency {
    /// 1, 2.5 and 5 in each decade from 10 µs to 50 s.
    pub const BOUNDS_NANOS: [u64; 21] = {
        let (mut bounds, mut index) = ([0; 21], 0);
        while index < bounds.len() {
            bounds[index] = [10_000, 25_000, 50_000][index % 3] * 10_u64.pow(index as u32 / 3);
            index += 1;
        }
        bounds
    };

    /// The bound that this share of the runs stayed within. `None` without runs, or past the last bound.
    pub fn within(&self, share: f64) -> Option<Duration> {
        let needed = (self.buckets.iter().sum::<u64>() as f64 * share).ceil().max(1.0) as u64;
        let mut seen = 0;
        let (_, bound) = self.buckets.iter().zip(Self::BOUNDS_NANOS).find(|(count, _)| {
            seen += *count;
            seen >= needed
        })?;
        Some(Duration::from_nanos(bound))
    }
}

/// One queue.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct QueueStatus {
    /// Its name on the broker.
    pub name: String,
    /// Messages that wait in it, if the broker was asked and said.
    pub messages: Option<u32>,
    /// Its consumers in all processes, likewise.
    pub consumers: Option<u32>,
    /// Messages that this worker dead-lettered because they matched no consumer.
    pub unmatched: u64,
}
