//! When a component may start on its next message: concurrency, pause, rate limit and breaker.

mod breaker;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::Instant;

use self::breaker::Breaker;
pub(crate) use self::breaker::Sign;
use crate::config::FlowLimits;

/// Timers fire late, so a rate limit may catch up on this much.
const CATCH_UP: Duration = Duration::from_millis(10);

/// Whether a component takes messages. Later cases are stricter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Gate {
    /// It does.
    Flowing,
    /// One now and then, until one succeeds.
    BreakerOpen,
    /// Not until it is resumed.
    Paused,
}

/// One component's flow. It outlives swaps and reloads.
pub(crate) struct Flow {
    name: String,
    state: Mutex<State>,
    changes: watch::Sender<()>,
}

struct State {
    limits: FlowLimits,
    turns: Arc<Semaphore>,
    paused: bool,
    breaker: Breaker,
    next_start: Instant,
}

impl Flow {
    pub(crate) fn new(name: &str, limits: FlowLimits) -> Self {
        let turns = Arc::new(Semaphore::new(limits.concurrency.into()));
        let state = State { limits, turns, paused: false, breaker: Breaker::FRESH, next_start: Instant::now() };
        Self { name: name.into(), state: state.into(), changes: watch::Sender::new(()) }
    }

    /// Waits until a call may start. It may run for as long as the permit is held.
    pub(crate) async fn turn(&self) -> Option<OwnedSemaphorePermit> {
        let turns = self.state.lock().turns.clone();
        // First, so that the gate is looked at when the call is really about to start.
        let turn = turns.acquire_owned().await.ok();
        let passed = self.state.lock().admit(Instant::now).is_ok();
        if !passed {
            Box::pin(self.wait_at_gate()).await;
        }
        turn
    }

    async fn wait_at_gate(&self) {
        let mut changes = self.changes();
        loop {
            let admitted = self.state.lock().admit(Instant::now);
            match admitted {
                Ok(()) => return,
                Err(Some(later)) => drop(tokio::time::timeout_at(later, changes.changed()).await),
                Err(None) => drop(changes.changed().await),
            }
        }
    }

    /// Tells the breaker how a message went.
    pub(crate) fn record(&self, sign: Sign) {
        let mut state = self.state.lock();
        let Some(limit) = state.limits.breaker else { return };
        let before = state.breaker;
        state.breaker = before.after(sign, limit, Instant::now);
        let (was_open, is_open) = (before.is_open(), state.breaker.is_open());
        drop(state);
        if is_open && !was_open {
            tracing::error!(
                component = self.name,
                "breaker open: {limit} messages in a row were dead-lettered for a trap, a timeout or a retryable error; \
                 trying one message now and then until one succeeds"
            );
        } else if was_open && !is_open {
            tracing::info!(component = self.name, "breaker closed");
        }
        if was_open || is_open {
            self.changes.send_replace(());
        }
    }

    /// Gives new code or new settings a clean start.
    pub(crate) fn reset_breaker(&self) {
        self.record(Sign::Handled);
    }

    pub(crate) fn set_paused(&self, paused: bool) {
        self.state.lock().paused = paused;
        tracing::info!(component = self.name, "{}", if paused { "paused" } else { "resumed" });
        self.changes.send_replace(());
    }

    pub(crate) fn set_limits(&self, limits: FlowLimits) {
        self.reset_breaker();
        let mut state = self.state.lock();
        if limits.concurrency != state.limits.concurrency {
            state.turns = Arc::new(Semaphore::new(limits.concurrency.into()));
        }
        (state.limits, state.next_start) = (limits, Instant::now());
        self.changes.send_replace(());
    }

    pub(crate) fn gate(&self) -> Gate {
        match &*self.state.lock() {
            State { paused: true, .. } => Gate::Paused,
            State { breaker, .. } if breaker.is_open() => Gate::BreakerOpen,
            _ => Gate::Flowing,
        }
    }

    /// Signals whenever the gate may have changed.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }
}

impl State {
    /// Lets a call start, or says when to ask again if that is known.
    fn admit(&mut self, now: impl FnOnce() -> Instant) -> Result<(), Option<Instant>> {
        if self.paused {
            return Err(None);
        }
        let Some(spacing) = self.limits.spacing else { return self.breaker.admit(now).map_err(Some) };
        let now = now();
        if now < self.next_start {
            return Err(Some(self.next_start));
        }
        self.breaker.admit(|| now)?;
        self.next_start = self.next_start.max(now.checked_sub(CATCH_UP).unwrap_or(now)) + spacing;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_limit_holds_also_when_it_is_finer_than_the_timer() {
        for (spacing, starts) in [(Duration::from_millis(100), 50), (Duration::from_micros(100), 50_000)] {
            let flow = Flow::new("c", FlowLimits { concurrency: 4, spacing: Some(spacing), breaker: None });
            let mut state = flow.state.lock();
            let start = state.next_start;
            let ticks = (0..2500).map(|tick| start + Duration::from_millis(2 * tick));
            let started: usize = ticks.map(|now| std::iter::from_fn(|| state.admit(|| now).ok()).count()).sum();
            assert!(started <= starts && started >= starts * 99 / 100, "{started} of {starts}");
        }
    }
}
