//! A version on trial beside the stable one.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::judge::{Ruling, Tally, Trial, kind};
use crate::config::CanaryPolicy;
use crate::service::Version;
use crate::status::CanaryStatus;
use crate::{FailureKind, Outcome};

pub(crate) struct Canary {
    pub(crate) version: Arc<Version>,
    /// Whether it came from the component's own file.
    pub(super) own_file: bool,
    policy: CanaryPolicy,
    state: Mutex<(Tally, Option<Ruling>)>,
    over: CancellationToken,
}

impl Canary {
    pub(super) fn new(version: Arc<Version>, policy: CanaryPolicy, own_file: bool) -> Self {
        Self { version, own_file, policy, state: Mutex::default(), over: CancellationToken::new() }
    }

    /// Whether a candidate's outcome is final. A refusal or a declared error is a business decision.
    pub(crate) fn stands(outcome: &Outcome) -> bool {
        matches!(kind(outcome), None | Some(FailureKind::NonRetryable))
    }

    /// A candidate that has been ruled out gets nothing more, even before it is taken out.
    pub(crate) fn wants_message(&self) -> bool {
        fastrand::f64() * 100.0 < self.policy.percent && !matches!(self.state.lock().1, Some(Ruling::RollBack(_)))
    }

    pub(crate) fn record(&self, trial: Trial<'_>) {
        let (tally, ruling @ None) = &mut *self.state.lock() else { return };
        tally.add(trial);
        *ruling = tally.ruling(self.policy.successes);
        if ruling.is_some() {
            self.over.cancel();
        }
    }

    /// Ends the trial, with no ruling if it has none yet.
    pub(crate) fn supersede(&self) {
        self.over.cancel();
    }

    pub(super) async fn ruling(&self) -> Option<Ruling> {
        self.over.cancelled().await;
        self.state.lock().1.clone()
    }

    pub(crate) fn status(&self) -> CanaryStatus {
        let (tally, _) = &*self.state.lock();
        CanaryStatus {
            digest: self.version.digest().to_string(),
            percent: self.policy.percent,
            successes: tally.candidate.successes,
            failures: tally.candidate.failures,
            needed: tally.needed(self.policy.successes),
        }
    }
}
