//! Stops an outage or a bad release from emptying a backlog into the dead-letter queue. Pure.

use std::time::Duration;

use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// What a message's fate says about the component.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sign {
    /// It works.
    Handled,
    /// It trapped, timed out or failed retryably, and the message has another try.
    Faltered,
    /// The same, and the message is dead-lettered.
    GaveUp,
    /// Nothing: the message was invalid or refused on its merits.
    Silent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Breaker {
    Closed { streak: u32 },
    Open { next_probe: Instant, pause: Duration },
}

impl Breaker {
    pub(super) const FRESH: Self = Self::Closed { streak: 0 };

    pub(super) fn is_open(self) -> bool {
        matches!(self, Self::Open { .. })
    }

    /// It opens at `limit` dead letters with no success between them.
    pub(super) fn after(self, sign: Sign, limit: u32, now: impl FnOnce() -> Instant) -> Self {
        match (self, sign) {
            (_, Sign::Handled) => Self::FRESH,
            (Self::Closed { streak }, Sign::GaveUp) if streak + 1 < limit => Self::Closed { streak: streak + 1 },
            (Self::Closed { .. }, Sign::GaveUp) => Self::Open { next_probe: now() + FIRST_PAUSE, pause: FIRST_PAUSE },
            // That probe taught nothing, so the next need not wait.
            (Self::Open { pause, .. }, Sign::Silent) => {
                Self::Open { next_probe: now(), pause: (pause / 2).max(FIRST_PAUSE) }
            }
            _ => self,
        }
    }

    /// Lets a message through, or says when to ask again.
    pub(super) fn admit(&mut self, now: impl FnOnce() -> Instant) -> Result<(), Instant> {
        let Self::Open { next_probe, pause } = self else { return Ok(()) };
        let now = now();
        if now < *next_probe {
            return Err(*next_probe);
        }
        *pause = (*pause * 2).min(LONGEST_PAUSE);
        *next_probe = now + *pause;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(signs: &[Sign], now: Instant) -> Breaker {
        signs.iter().fold(Breaker::FRESH, |breaker, sign| breaker.after(*sign, 3, || now))
    }

    #[test]
    fn only_a_success_breaks_a_streak() {
        use Sign::*;
        let now = Instant::now();
        assert!(after(&[GaveUp, Faltered, GaveUp, Silent, GaveUp], now).is_open());
        assert!(!after(&[GaveUp, GaveUp, Handled, GaveUp, GaveUp], now).is_open());
        assert!(!after(&[Faltered, Silent, Faltered, Silent, Faltered, Silent], now).is_open());
        assert!(!after(&[GaveUp, GaveUp, GaveUp, Handled], now).is_open());
    }

    #[test]
    fn probes_grow_further_apart_up_to_a_limit() {
        let start = Instant::now();
        let mut breaker = after(&[Sign::GaveUp; 3], start);
        let probes = (0..100).filter(|second| breaker.admit(|| start + Duration::from_secs(*second)).is_ok());
        assert_eq!(probes.collect::<Vec<_>>(), [1, 3, 7, 15, 31, 61, 91]);
    }
}
