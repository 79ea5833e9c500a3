//! The delays of a retry policy.

use crate::model::{Backoff, Retry};

impl Retry {
    /// Runs after the first.
    pub fn max_retries(&self) -> u32 {
        match self {
            Self::None => 0,
            Self::ImmediateRequeue { max_retries } | Self::TtlBackoff(Backoff { max_retries, .. }) => *max_retries,
        }
    }

    /// The base delay of each wait queue that it needs, shortest first.
    pub fn tiers(&self) -> impl Iterator<Item = u32> {
        let backoff = match self {
            Self::TtlBackoff(backoff) => Some(backoff),
            Self::None | Self::ImmediateRequeue { .. } => None,
        };
        backoff.into_iter().flat_map(|backoff| {
            std::iter::successors(Some(0), |retry| backoff.next_longer(*retry))
                .map(|retry| backoff.base_delay_ms(retry))
        })
    }
}

impl Default for Backoff {
    fn default() -> Self {
        Self { max_retries: 3, initial_delay_ms: 1000, max_delay_ms: 30_000, multiplier: 2.0, jitter: true }
    }
}

impl Backoff {
    /// The delay before a retry, without jitter. Retries count from 0.
    pub fn base_delay_ms(&self, retry: u32) -> u32 {
        self.capped(f64::from(self.initial_delay_ms) * self.multiplier.powf(f64::from(retry)))
    }

    /// How long the copy for a retry waits. `unit_random` is from 0 up to 1, and matters only with jitter.
    pub fn delay_ms(&self, retry: u32, unit_random: f64) -> u32 {
        let spread = if self.jitter { 0.5 + unit_random.clamp(0.0, 1.0) } else { 1.0 };
        self.capped(f64::from(self.base_delay_ms(retry)) * spread)
    }

    fn capped(&self, delay_ms: f64) -> u32 {
        delay_ms.min(f64::from(self.max_delay_ms)) as u32
    }

    /// The first later retry that waits longer. Delays never shrink, so this bisects: there may be billions of retries.
    fn next_longer(&self, retry: u32) -> Option<u32> {
        let delay = self.base_delay_ms(retry);
        let (mut same, mut longer) = (retry, self.max_retries);
        while longer.saturating_sub(same) > 1 {
            let middle = same.midpoint(longer);
            if self.base_delay_ms(middle) > delay {
                longer = middle;
            } else {
                same = middle;
            }
        }
        (longer < self.max_retries).then_some(longer)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn jitter_spreads_a_delay_by_half_and_stays_under_the_cap() {
        let backoff = Backoff { max_delay_ms: 2500, ..Backoff::default() };
        assert_eq!([0.0, 0.5, 0.9999].map(|random| backoff.delay_ms(0, random)), [500, 1000, 1499]);
        assert_eq!(backoff.delay_ms(1, 0.9), 2500);
        assert_eq!(Backoff { jitter: false, ..backoff }.delay_ms(1, 0.9), 2000);
    }

    #[test]
    fn endless_retries_have_few_tiers() {
        let retry = Retry::TtlBackoff(Backoff { max_retries: u32::MAX, ..Backoff::default() });
        assert_eq!(retry.tiers().collect::<Vec<_>>(), [1000, 2000, 4000, 8000, 16_000, 30_000]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn tiers_are_the_distinct_base_delays(
            max_retries in 1..200u32,
            initial_delay_ms in 1..500u32,
            max_delay_ms in 1..5000u32,
            multiplier in prop_oneof![Just(1.0), 1.0..1.05, 1.0..4.0],
        ) {
            let backoff = Backoff { max_retries, initial_delay_ms, max_delay_ms, multiplier, jitter: true };
            let mut delays: Vec<u32> = (0..max_retries).map(|retry| backoff.base_delay_ms(retry)).collect();
            delays.dedup();
            prop_assert_eq!(Retry::TtlBackoff(backoff).tiers().collect::<Vec<_>>(), delays);
        }
    }
}
