//! Which acks a channel is owed, and the fewest frames that say so. Pure.

use std::collections::BTreeSet;

/// Deliveries are numbered from 1 on each channel.
pub(super) type Tag = u64;

/// One `basic.ack`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ack {
    /// This delivery, and every unsettled one before it.
    Through(Tag),
    /// This one alone.
    Only(Tag),
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    highest: Tag,
    /// Tags below `highest` whose deliveries are still being worked on.
    gaps: BTreeSet<Tag>,
    /// Finished, and not acked yet.
    owed: Vec<Tag>,
}

impl Ledger {
    /// Notes a delivery that needs an ack.
    pub(super) fn owe(&mut self, tag: Tag) {
        self.forget(tag);
        self.owed.push(tag);
    }

    /// Notes a delivery that has been settled some other way.
    pub(super) fn forget(&mut self, tag: Tag) {
        if tag > self.highest {
            self.gaps.extend(self.highest + 1..tag);
            self.highest = tag;
        } else {
            self.gaps.remove(&tag);
        }
    }

    pub(super) fn owed(&self) -> usize {
        self.owed.len()
    }

    /// How many of the deliveries after `boundary`, up to `latest`, the broker has not been told about.
    pub(super) fn unsettled(&self, boundary: Tag, latest: Tag) -> u64 {
        let passed_over = self.gaps.iter().chain(&self.owed).filter(|tag| **tag > boundary).count();
        passed_over as u64 + latest.saturating_sub(self.highest.max(boundary))
    }

    /// One ack for all that is owed before the first unfinished delivery.
    pub(super) fn take_run(&mut self) -> Option<Ack> {
        let gap = self.gaps.first().copied().unwrap_or(Tag::MAX);
        self.owed.extract_if(.., |tag| *tag < gap).max().map(Ack::Through)
    }

    /// Acks for everything that is owed.
    pub(super) fn take_all(&mut self) -> Vec<Ack> {
        self.take_run().into_iter().chain(self.owed.drain(..).map(Ack::Only)).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_slow_delivery_splits_the_run() {
        let mut ledger = Ledger::default();
        [1, 2, 4, 5].into_iter().for_each(|tag| ledger.owe(tag));
        assert_eq!(ledger.take_all(), [Ack::Through(2), Ack::Only(4), Ack::Only(5)]);
        [6, 3].into_iter().for_each(|tag| ledger.owe(tag));
        assert_eq!(ledger.take_all(), [Ack::Through(6)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        /// Plays the broker, which closes the channel over an ack for a settled delivery.
        #[test]
        fn acks_cover_exactly_what_has_finished(
            order in Just((1..=40).collect::<Vec<Tag>>()).prop_shuffle(),
            steps in prop::collection::vec((prop::bool::weighted(0.2), 0..4_u8), 40),
        ) {
            let mut ledger = Ledger::default();
            let mut unsettled: BTreeSet<Tag> = order.iter().copied().collect();
            let mut finished = BTreeSet::new();
            for (tag, (rejected, flush)) in order.into_iter().zip(steps) {
                if rejected {
                    unsettled.remove(&tag);
                    ledger.forget(tag);
                } else {
                    finished.insert(tag);
                    ledger.owe(tag);
                }
                let acks = match flush {
                    0 => ledger.take_all(),
                    1 => ledger.take_run().into_iter().collect(),
                    _ => Vec::new(),
                };
                for ack in acks {
                    let (Ack::Through(last) | Ack::Only(last)) = ack;
                    prop_assert!(unsettled.contains(&last));
                    let first = if ack == Ack::Through(last) { 1 } else { last };
                    for covered in unsettled.extract_if(first..=last, |_| true) {
                        prop_assert!(finished.contains(&covered));
                    }
                }
                prop_assert_eq!(ledger.unsettled(10, 40), unsettled.range(11..).count() as u64);
                prop_assert!(flush != 0 || unsettled.is_disjoint(&finished));
            }
        }
    }
}
