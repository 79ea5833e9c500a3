//! A configured component at work: which version gets each message.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use leveret_sandbox::{Compiled, Component, Digest};
use parking_lot::{Mutex, RwLock};

use crate::config::Running;
use crate::flow::Flow;
use crate::release::{Canary, Trial};
use crate::status::Swaps;
use crate::{Endpoint, Message, Outcome};

pub(crate) struct Service {
    pub(crate) name: String,
    pub(crate) running: Running,
    pub(crate) flow: Arc<Flow>,
    pub(crate) swaps: Arc<Mutex<Swaps>>,
    lineup: RwLock<Lineup>,
}

/// One version of a component, loaded and warm.
pub(crate) struct Version {
    /// Kept for a reload, which links it against another contract.
    pub(crate) compiled: Compiled,
    pub(crate) component: Component,
}

/// The versions that get messages. A call keeps the one that it started on.
#[derive(Clone)]
pub(crate) struct Lineup {
    pub(crate) stable: Arc<Version>,
    pub(crate) since: SystemTime,
    pub(crate) canary: Option<Arc<Canary>>,
}

impl Version {
    pub(crate) fn digest(&self) -> Digest {
        self.compiled.digest
    }
}

impl Service {
    /// It takes over the flow and the counts of `earlier`, the same component before a reload.
    pub(crate) fn new(name: &str, running: Running, version: Version, earlier: Option<&Self>) -> Self {
        let unchanged = earlier.map(Self::lineup).filter(|lineup| lineup.stable.digest() == version.digest());
        let since = unchanged.map_or_else(SystemTime::now, |lineup| lineup.since);
        Self {
            name: name.into(),
            flow: earlier.map_or_else(|| Flow::new(name, running.flow).into(), |earlier| earlier.flow.clone()),
            swaps: earlier.map(|earlier| earlier.swaps.clone()).unwrap_or_default(),
            lineup: Lineup { stable: version.into(), since, canary: None }.into(),
            running,
        }
    }

    pub(crate) fn lineup(&self) -> Lineup {
        self.lineup.read().clone()
    }

    /// From now on every message goes to `version`.
    pub(crate) fn switch_to(&self, version: Arc<Version>) {
        let Lineup { stable, canary, .. } = std::mem::replace(
            &mut *self.lineup.write(),
            Lineup { stable: version.clone(), since: SystemTime::now(), canary: None },
        );
        self.flow.reset_breaker();
        retire(stable);
        end_trial(canary, Some(&version));
    }

    /// A reload has put another in this one's place. Its versions go once their calls have ended.
    pub(crate) fn retire(&self) {
        self.set_canary(None);
        retire(self.lineup().stable);
    }

    /// Starts a trial, or ends one.
    pub(crate) fn set_canary(&self, canary: Option<Arc<Canary>>) {
        let earlier = std::mem::replace(&mut self.lineup.write().canary, canary);
        end_trial(earlier, None);
    }
}

fn end_trial(canary: Option<Arc<Canary>>, promoted: Option<&Arc<Version>>) {
    let Some(canary) = canary else { return };
    canary.supersede();
    if promoted.is_none_or(|promoted| !Arc::ptr_eq(promoted, &canary.version)) {
        retire(canary.version.clone());
    }
}

/// Unmapping a version's code and instances takes milliseconds, so it must not fall to its last call.
fn retire(mut version: Arc<Version>) {
    tokio::spawn(async move {
        loop {
            match Arc::try_unwrap(version) {
                Ok(unused) => {
                    return drop(tokio::task::spawn_blocking(|| {
                        drop(unused);
                        crate::tidy::give_back();
                    }));
                }
                Err(in_use) => version = in_use,
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    });
}

impl Endpoint {
    /// Runs the handler on a message. The caller bounds how many run at once.
    pub async fn handle(self: &Arc<Self>, message: &Arc<Message>) -> Outcome {
        let began = self.stats.begin();
        let Lineup { stable, canary, .. } = self.service.lineup();
        let outcome = match canary {
            None => self.run(&stable.component, message).await,
            Some(canary) => Box::pin(self.run_beside(&canary, &stable, message)).await,
        };
        self.stats.end(began, &outcome);
        outcome
    }

    async fn run_beside(self: &Arc<Self>, canary: &Canary, stable: &Version, message: &Arc<Message>) -> Outcome {
        if !canary.wants_message() {
            let outcome = self.run(&stable.component, message).await;
            canary.record(Trial::Stable(&outcome));
            return outcome;
        }
        let candidate = self.run(&canary.version.component, message).await;
        if Canary::stands(&candidate) {
            canary.record(Trial::Candidate(&candidate));
            return candidate;
        }
        let stable = self.run(&stable.component, message).await;
        canary.record(Trial::Both { candidate: &candidate, stable: &stable });
        stable
    }
}
