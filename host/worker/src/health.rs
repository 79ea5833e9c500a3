//! Whether the worker is doing its job, and if not, why.

use std::collections::BTreeMap;

use parking_lot::Mutex;

#[derive(Debug, Default)]
pub(crate) struct Health(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    phase: Phase,
    reconnects: u64,
    /// The queues that are not being consumed, with the cause.
    idle: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    #[default]
    Starting,
    Serving,
    Draining,
}

impl Health {
    pub(crate) fn enter(&self, phase: Phase) {
        let mut state = self.0.lock();
        state.phase = phase;
        state.announce_if_ready();
    }

    pub(crate) fn consuming(&self, queue: &str) {
        let mut state = self.0.lock();
        if state.idle.remove(queue).is_some() {
            state.reconnects += 1;
            state.announce_if_ready();
        }
    }

    /// The queue is not consumed, and that is as it should be.
    pub(crate) fn excused(&self, queue: &str) {
        self.0.lock().idle.remove(queue);
    }

    /// How often a consumer has come back after losing its channel or connection.
    pub(crate) fn reconnects(&self) -> u64 {
        self.0.lock().reconnects
    }

    /// Logs the cause, unless it is the same as last time.
    pub(crate) fn interrupted(&self, queue: &str, cause: String) {
        if self.0.lock().idle.insert(queue.into(), cause.clone()).as_ref() != Some(&cause) {
            tracing::warn!(queue, cause, "not consuming; trying again");
        }
    }

    /// Why the worker is not ready, if it is not.
    pub(crate) fn readiness(&self) -> Result<(), String> {
        let state = self.0.lock();
        match state.phase {
            Phase::Starting => Err("starting".into()),
            Phase::Draining => Err("draining".into()),
            Phase::Serving if state.idle.is_empty() => Ok(()),
            Phase::Serving => {
                Err(state.idle.iter().map(|(queue, cause)| format!("{queue}: {cause}")).collect::<Vec<_>>().join("\n"))
            }
        }
    }
}

impl State {
    fn announce_if_ready(&self) {
        if self.phase == Phase::Serving && self.idle.is_empty() {
            tracing::info!("ready");
        }
    }
}
