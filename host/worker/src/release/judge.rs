//! Whether a candidate is better kept or dropped. Pure.

use crate::{FailureKind, Outcome};

/// Crashes on messages that the stable version then got through. This many are no accident.
const MAX_OWN_CRASHES: u64 = 3;
/// Below this many failures, a rate means little.
const MIN_FAILURES: u64 = 5;
/// In standard errors. The test is repeated after every message, so the bar is high.
const CLEARLY_WORSE: f64 = 4.5;
const SUSPICIOUS: f64 = 2.0;
/// A candidate that stays suspicious and never gets clearly worse is promoted after this many times the successes.
const BENEFIT_OF_THE_DOUBT: u64 = 10;

/// How one message went.
#[derive(Clone, Copy)]
pub(crate) enum Trial<'a> {
    Stable(&'a Outcome),
    Candidate(&'a Outcome),
    /// The candidate failed, and so the stable version ran too.
    Both {
        candidate: &'a Outcome,
        stable: &'a Outcome,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Ruling {
    Promote,
    RollBack(String),
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Score {
    pub(super) successes: u64,
    pub(super) failures: u64,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Tally {
    pub(super) candidate: Score,
    stable: Score,
    /// On messages that the stable version then handled.
    crashes: u64,
    stable_has_crashed: bool,
    last_failure: String,
}

impl Tally {
    pub(super) fn add(&mut self, trial: Trial<'_>) {
        let (candidate, stable) = match trial {
            Trial::Stable(stable) => (None, Some(stable)),
            Trial::Candidate(candidate) => (Some(candidate), None),
            Trial::Both { candidate, stable } => (Some(candidate), Some(stable)),
        };
        if stable.and_then(kind) == Some(FailureKind::InvalidMessage) {
            return;
        }
        candidate.inspect(|outcome| self.candidate.add(outcome));
        // Second runs are of the hardest messages, and would make the stable version look worse than it is.
        stable.filter(|_| candidate.is_none()).inspect(|outcome| self.stable.add(outcome));
        self.stable_has_crashed |= stable.is_some_and(is_crash);
        if let Some(Outcome::Failed(failure)) = candidate {
            self.last_failure = format!("{}: {}", failure.kind.name(), failure.reason);
        }
        self.crashes +=
            u64::from(candidate.is_some_and(is_crash) && stable.is_some_and(|outcome| kind(outcome).is_none()));
    }

    /// Once the stable version has crashed too, as on an error from downstream that neither catches, a crash
    /// proves nothing, and counts like any other failure.
    fn own_crashes(&self) -> u64 {
        if self.stable_has_crashed { 0 } else { self.crashes }
    }

    /// Each crash of its own makes a candidate earn its promotion over again.
    pub(super) fn needed(&self, successes: u32) -> u64 {
        u64::from(successes) * (1 + self.own_crashes())
    }

    pub(super) fn ruling(&self, successes: u32) -> Option<Ruling> {
        let Self { candidate, stable, last_failure, .. } = self;
        let (own_crashes, worse_by, needed) = (self.own_crashes(), self.worse_by(), self.needed(successes));
        let fault = if own_crashes >= MAX_OWN_CRASHES {
            format!("it failed on {own_crashes} messages that the stable version then handled")
        } else if candidate.failures >= MIN_FAILURES && worse_by > CLEARLY_WORSE {
            let (its, theirs) = (candidate.runs(), stable.runs());
            format!(
                "it failed on {} of {its} messages, and the stable version on {} of {theirs}",
                candidate.failures, stable.failures
            )
        } else {
            let needed = if worse_by < SUSPICIOUS { needed } else { needed * BENEFIT_OF_THE_DOUBT };
            return (candidate.successes >= needed).then_some(Ruling::Promote);
        };
        Some(Ruling::RollBack(format!("{fault}; last with {last_failure}")))
    }

    /// How far the candidate's failure rate is above the stable version's, by a likelihood-ratio test. The usual
    /// z-test cries wolf when the candidate has a small share and failures are rare.
    fn worse_by(&self) -> f64 {
        let Self { candidate, stable, .. } = *self;
        if stable.runs() == 0 || candidate.failures * stable.runs() <= stable.failures * candidate.runs() {
            return 0.0;
        }
        let both =
            Score { successes: candidate.successes + stable.successes, failures: candidate.failures + stable.failures };
        (2.0 * (candidate.log_likelihood() + stable.log_likelihood() - both.log_likelihood())).max(0.0).sqrt()
    }
}

impl Score {
    fn add(&mut self, outcome: &Outcome) {
        *if kind(outcome).is_none() { &mut self.successes } else { &mut self.failures } += 1;
    }

    fn runs(self) -> u64 {
        self.successes + self.failures
    }

    fn log_likelihood(self) -> f64 {
        let part = |count: u64| if count == 0 { 0.0 } else { count as f64 * (count as f64 / self.runs() as f64).ln() };
        part(self.successes) + part(self.failures)
    }
}

/// A flaky downstream explains a timeout or a retryable error that a second try does not meet.
fn is_crash(outcome: &Outcome) -> bool {
    matches!(kind(outcome), Some(FailureKind::Trap | FailureKind::InvalidOutput | FailureKind::InvalidMessage))
}

pub(super) fn kind(outcome: &Outcome) -> Option<FailureKind> {
    match outcome {
        Outcome::Handled { .. } => None,
        Outcome::Failed(failure) => Some(failure.kind),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Failure;

    /// Runs a trial in which each version fails in one way, at a rate that may change with time.
    fn rule(
        seed: u64,
        share: f64,
        kind: FailureKind,
        candidate: impl Fn(u32) -> f64,
        stable: impl Fn(u32) -> f64,
    ) -> (Ruling, u32) {
        let (mut random, mut tally) = (fastrand::Rng::with_seed(seed), Tally::default());
        for message in 0.. {
            let to_candidate = random.f64() < share;
            let mut run = |rate: f64| match random.f64() < rate {
                true => Outcome::Failed(Failure::new(kind, "why")),
                false => Outcome::Handled { published: Vec::new(), reply: None },
            };
            let (candidate, stable) = (run(candidate(message)), run(stable(message)));
            tally.add(match to_candidate {
                false => Trial::Stable(&stable),
                true if super::super::Canary::stands(&candidate) => Trial::Candidate(&candidate),
                true => Trial::Both { candidate: &candidate, stable: &stable },
            });
            if let Some(ruling) = tally.ruling(200) {
                return (ruling, message);
            }
        }
        unreachable!()
    }

    #[test]
    fn a_candidate_that_fails_as_the_stable_version_does_is_promoted() {
        for (seed, share) in (0..60).zip([0.02, 0.1, 0.9].into_iter().cycle()) {
            for kind in [FailureKind::Retryable, FailureKind::Timeout, FailureKind::NonRetryable] {
                let rate = [0.0, 0.01, 0.3, 0.7][seed as usize % 4];
                assert_eq!(rule(seed, share, kind, |_| rate, |_| rate).0, Ruling::Promote, "seed {seed}");
            }
        }
    }

    #[test]
    fn a_flaky_downstream_that_crashes_both_versions_is_not_the_candidates_fault() {
        for seed in 0..30 {
            assert_eq!(rule(seed, 0.1, FailureKind::Trap, |_| 0.1, |_| 0.1).0, Ruling::Promote, "seed {seed}");
        }
    }

    #[test]
    fn messages_that_fail_on_both_do_not_hide_a_candidates_refusals() {
        let (mut tally, ok) = (Tally::default(), Outcome::Handled { published: Vec::new(), reply: None });
        let [hard, refused] =
            [FailureKind::Retryable, FailureKind::NonRetryable].map(|kind| Outcome::Failed(Failure::new(kind, "why")));
        // The candidate gets nine messages in ten. One in 19 fails anywhere, and it refuses a third of the rest.
        let ruling = (0..).find_map(|message| {
            tally.add(match (message % 10 == 0, message % 19 == 0) {
                (true, is_hard) => Trial::Stable(if is_hard { &hard } else { &ok }),
                (false, true) => Trial::Both { candidate: &hard, stable: &hard },
                (false, false) => Trial::Candidate(if message % 3 == 0 { &refused } else { &ok }),
            });
            tally.ruling(200)
        });
        assert!(matches!(ruling, Some(Ruling::RollBack(_))));
    }

    #[test]
    fn an_outage_of_both_delays_promotion_and_no_more() {
        let outage = |message| if (100..5000).contains(&message) { 1.0 } else { 0.0 };
        for seed in 0..30 {
            let (ruling, at) = rule(seed, 0.1, FailureKind::Retryable, outage, outage);
            assert!(ruling == Ruling::Promote && at > 5000, "seed {seed}");
        }
    }

    #[test]
    fn a_candidate_that_fails_clearly_more_is_rolled_back() {
        for (seed, share) in (0..30).zip([0.02, 0.1, 0.9].into_iter().cycle()) {
            for (kind, candidate, stable) in [
                (FailureKind::Trap, 1.0, 0.0),
                (FailureKind::Trap, 0.05, 0.0),
                (FailureKind::Timeout, 1.0, 0.01),
                (FailureKind::Retryable, 0.5, 0.05),
                (FailureKind::NonRetryable, 1.0, 0.02),
            ] {
                let (ruling, _) = rule(seed, share, kind, |_| candidate, |_| stable);
                assert!(matches!(ruling, Ruling::RollBack(_)), "seed {seed}, {kind:?}");
            }
        }
    }
}
