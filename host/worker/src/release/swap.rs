//! Replacing a component's version while it serves.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use leveret_sandbox::Digest;
use tokio::task::JoinHandle;

use super::canary::Canary;
use super::judge::Ruling;
use super::store::{Change, Record};
use crate::Loader;
use crate::config::CanaryPolicy;
use crate::service::{Service, Version};
use crate::supervisor::Supervisor;

/// A file that may become a component's next version.
pub(crate) struct Offer {
    pub(crate) component: String,
    pub(crate) wasm: Bytes,
    /// What read it, if it is the component's own file and not one given to `leveret deploy`.
    pub(crate) read_by: Option<Weak<Loader>>,
    /// The trial that it must pass, if that is not left to the config.
    pub(crate) canary: Option<Option<CanaryPolicy>>,
}

/// What came of an offer that was not refused. The texts are for people.
pub(crate) enum Offered {
    Settled(String),
    /// The trial runs to its end whether or not anyone waits for it.
    OnTrial(Arc<Canary>, JoinHandle<Result<String, String>>),
}

impl Supervisor {
    /// Compiles, checks and warms a version, and only then switches to it or puts it on trial.
    pub(crate) async fn offer(self: &Arc<Self>, offer: Offer) -> Result<Offered, String> {
        let name = &offer.component;
        self.swappable(name)?;
        // Before the lock, so that a long compile does not hold up a rollback.
        let compiled = self.deployment().loader.compile_bytes(name, offer.wasm.clone()).await;
        let _changing = self.changing.lock().await;
        let (service, record) = (self.swappable(name)?, self.store.record(name));
        if offer.read_by.as_ref().is_some_and(|reader| !reader.ptr_eq(&Arc::downgrade(&self.deployment().loader))) {
            return Ok(Offered::Settled(format!("{name}: a reload has read its file since")));
        }
        let (serving, digest) =
            (service.lineup().stable.digest(), compiled.as_ref().ok().map(|compiled| compiled.digest));
        if offer.is_own_file() && digest.is_some_and(|digest| record.file == Some(digest.to_string())) {
            // If the file has only come back to what it was, a trial of what was there meanwhile has lost its point.
            if service.lineup().canary.is_some_and(|canary| canary.own_file) {
                service.set_canary(None);
            }
            return Ok(Offered::Settled(format!("{name}: its file is not new")));
        }
        if digest == Some(serving) {
            self.write(name, self.record_after(&service, &offer, serving), None).await?;
            service.set_canary(None);
            return Ok(Offered::Settled(format!("{name} already runs {serving}")));
        }

        let version = async { self.deployment().loader.version(name, compiled?).await }.await;
        let version = Arc::new(version.map_err(|error| refuse(&service, &offer, &error.cause()))?);
        let Some(policy) = offer.canary.unwrap_or(service.running.rollout.canary) else {
            return self.accept(&service, version, offer).await.map(Offered::Settled);
        };
        let passed_over = self.record_passing_over(&service, &offer);
        self.write(name, passed_over, None).await.map_err(|cause| refuse(&service, &offer, &cause))?;
        tracing::info!(component = name, from = %serving, to = %version.digest(), percent = policy.percent, "canary started");
        let canary = Arc::new(Canary::new(version, policy, offer.is_own_file()));
        service.set_canary(Some(canary.clone()));
        Ok(Offered::OnTrial(canary.clone(), tokio::spawn(self.clone().conclude(service, canary, offer))))
    }

    async fn conclude(
        self: Arc<Self>,
        service: Arc<Service>,
        canary: Arc<Canary>,
        offer: Offer,
    ) -> Result<String, String> {
        let ruling = canary.ruling().await;
        let _changing = self.changing.lock().await;
        let (name, candidate) = (&service.name, canary.version.digest());
        let on_trial = service.lineup().canary.is_some_and(|current| Arc::ptr_eq(&current, &canary));
        match ruling.filter(|_| on_trial) {
            None => Err(format!("the trial of {candidate} was ended by a rollback, a reload or another version")),
            Some(Ruling::Promote) => {
                self.accept(&service, canary.version.clone(), offer).await.inspect_err(|_| service.set_canary(None))
            }
            Some(Ruling::RollBack(reason)) => {
                self.drop_canary(&service, &canary, &reason).await?;
                Err(format!("{name}: {candidate} was rolled back, since {reason}"))
            }
        }
    }

    async fn accept(&self, service: &Service, version: Arc<Version>, offer: Offer) -> Result<String, String> {
        let (name, from, to) = (&service.name, service.lineup().stable.digest(), version.digest());
        let mut record = self.record_after(service, &offer, to);
        record.accept(to);
        self.write(name, record, Some(offer.wasm.clone())).await.map_err(|cause| refuse(service, &offer, &cause))?;
        service.switch_to(version);
        service.swaps.lock().accepted += 1;
        tracing::info!(component = name, %from, %to, "swapped");
        Ok(format!("{name} runs {to}, in place of {from}"))
    }

    /// Ends a trial if there is one, and otherwise returns to the version before the active one.
    pub(crate) async fn roll_back(&self, name: &str) -> Result<String, String> {
        let _changing = self.changing.lock().await;
        let service = self.service(name)?;
        let from = service.lineup().stable.digest();
        if let Some(canary) = service.lineup().canary {
            self.drop_canary(&service, &canary, "an operator asked for it").await?;
            return Ok(format!("{name} runs {from} alone; the trial of {} is ended", canary.version.digest()));
        }

        let mut record = self.store.record(name);
        record.accepted.pop();
        let Some(to) = record.active().filter(|_| service.running.rollout.swap).map(str::to_owned) else {
            return Err(format!("component `{name}` has no earlier version to return to"));
        };
        let loader = self.deployment().loader.clone();
        let version = async { loader.version(name, super::stored(&loader, &self.store, name, &to).await?).await }.await;
        let version = version.map_err(|error| format!("cannot return to {to}: {}", error.cause()))?;
        let written = self.write_rollback(name, record).await;
        service.switch_to(version.into());
        service.swaps.lock().rolled_back += 1;
        tracing::warn!(component = name, %from, to, reason = "an operator asked for it", "rolled back");
        written.map_err(|cause| format!("{name} runs {to} for now, but a restart would bring {from} back: {cause}"))?;
        Ok(format!("{name} runs {to} again, in place of {from}"))
    }

    async fn drop_canary(&self, service: &Service, canary: &Canary, reason: &str) -> Result<(), String> {
        let (name, from, to) = (&service.name, canary.version.digest(), service.lineup().stable.digest());
        let mut record = self.store.record(name);
        if canary.own_file {
            record.file = Some(from.to_string());
        }
        let written = self.write_rollback(name, record).await;
        service.set_canary(None);
        service.swaps.lock().rolled_back += 1;
        tracing::error!(component = name, %from, %to, reason, "rolled back");
        written
    }

    fn swappable(&self, name: &str) -> Result<Arc<Service>, String> {
        let service = self.service(name)?;
        if service.running.rollout.swap { Ok(service) } else { Err(format!("component `{name}` has `swap = \"off\"`")) }
    }

    /// A deploy ends the trial of the component's own file for good, so that file is no longer new.
    fn record_passing_over(&self, service: &Service, offer: &Offer) -> Record {
        let record = self.store.record(&service.name);
        let ended = service.lineup().canary.filter(|canary| canary.own_file && !offer.is_own_file());
        Record { file: ended.map(|canary| canary.version.digest().to_string()).or(record.file), ..record }
    }

    /// The record once an offer with this digest has been dealt with.
    fn record_after(&self, service: &Service, offer: &Offer, digest: Digest) -> Record {
        let record = self.record_passing_over(service, offer);
        if offer.is_own_file() { Record { file: Some(digest.to_string()), ..record } } else { record }
    }

    /// A full disk must not keep a bad version serving, so the record holds even if it cannot be written.
    async fn write_rollback(&self, component: &str, record: Record) -> Result<(), String> {
        self.write(component, record.clone(), None).await.inspect_err(|_| self.store.remember(component, record))
    }

    async fn write(&self, component: &str, record: Record, wasm: Option<Bytes>) -> Result<(), String> {
        super::write(&self.store, vec![Change { component: component.into(), record, wasm }]).await
    }
}

impl Offer {
    fn is_own_file(&self) -> bool {
        self.read_by.is_some()
    }
}

fn refuse(service: &Service, offer: &Offer, reason: &str) -> String {
    let (component, serving, offered) = (&service.name, service.lineup().stable.digest(), Digest::of(&offer.wasm));
    service.swaps.lock().refused += 1;
    tracing::error!(component, %serving, %offered, reason, "refused");
    format!("{component} still runs {serving}, since {offered} was refused: {reason}")
}
