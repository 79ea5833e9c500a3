//! Whether a message starts on the task that admits it, or on one of its own. Pure.
//!
//! Handing a message to another thread costs more than a quick handler does. But while a handler runs on the
//! admitting task no other message starts, so slow ones must be spread over the cores.

use std::time::Duration;

/// At this much for each message, one core keeps up with a queue.
const ALLOWANCE: Duration = Duration::from_micros(10);
/// How far quick messages make up for a slow one, or for the thread's being preempted.
const CREDIT: Duration = Duration::from_millis(5);
/// The credit of a handler that is not known to be quick.
const TRIAL_CREDIT: Duration = Duration::from_micros(200);
/// How many messages get tasks of their own before the next trial.
const DETOUR: u32 = 2048;

pub(super) struct Shortcut {
    credit: Duration,
    detour: u32,
}

impl Shortcut {
    pub(super) const UNTRIED: Self = Self { credit: TRIAL_CREDIT, detour: 0 };

    /// Whether the next message takes it.
    pub(super) fn admits(&mut self) -> bool {
        let admits = self.detour == 0;
        self.detour = self.detour.saturating_sub(1);
        admits
    }

    /// Notes how long a message held the admitting task.
    pub(super) fn took(&mut self, time: Duration) {
        match (self.credit + ALLOWANCE).checked_sub(time) {
            Some(credit) => self.credit = credit.min(CREDIT),
            None => *self = Self { detour: DETOUR, ..Self::UNTRIED },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of the handlers' time that is spent on the admitting task.
    fn share(microseconds: impl Fn(u64) -> u64) -> f64 {
        let (mut shortcut, mut held, mut total) = (Shortcut::UNTRIED, 0, 0);
        for time in (0..100_000).map(microseconds) {
            total += time;
            if shortcut.admits() {
                held += time;
                shortcut.took(Duration::from_micros(time));
            }
        }
        held as f64 / total as f64
    }

    #[test]
    fn quick_handlers_take_it_also_when_they_are_preempted_now_and_then() {
        assert_eq!(share(|number| if number % 1000 == 999 { 3000 } else { 4 }), 1.0);
    }

    #[test]
    fn slow_work_is_spread_also_when_most_messages_are_quick() {
        assert!(share(|_| 30) < 0.01);
        assert!(share(|_| 8000) < 0.01);
        assert!(share(|number| if number % 50 == 49 { 2000 } else { 2 }) < 0.05);
    }
}
