//! Which version a component starts with, at the worker's start or on a reload.

use std::sync::Arc;

use bytes::Bytes;
use leveret_sandbox::Digest;

use super::store::{Change, Record, Store};
use super::watch::{Stamp, Watch};
use crate::service::Version;
use crate::{DeployError, Loader};

pub(crate) struct Choice {
    pub(crate) version: Version,
    /// To be written once the whole deployment is accepted.
    pub(crate) change: Option<Change>,
    pub(crate) watch: Watch,
    /// Why the component's own file is not that version, if it was refused.
    pub(crate) refusal: Option<DeployError>,
}

/// The last accepted version, unless the component's file is new and loads. `serving` is the version before a reload.
pub(crate) async fn choose(
    loader: &Loader,
    store: &Arc<Store>,
    name: &str,
    serving: Option<&Version>,
) -> Result<Choice, DeployError> {
    let config = loader.component(name)?;
    let rollout = config.running.get()?.rollout;
    let fetched = loader.fetch(name).await;
    let watch = Watch::since(Stamp::of(&config.path));
    let file = async {
        fetched?;
        loader.read(name).await
    }
    .await;
    let record = if rollout.swap { store.record(name) } else { Record::default() };
    let from_file = async |wasm: Bytes| {
        let version = loader.version(name, loader.compile_bytes(name, wasm.clone()).await?).await?;
        let mut record = Record { file: Some(version.digest().to_string()), ..record.clone() };
        record.accept(version.digest());
        // With swaps off, any earlier record goes: it would be out of date if they came on again.
        let record = if rollout.swap { record } else { Record::default() };
        let change = Some(Change { component: name.into(), record, wasm: Some(wasm) });
        Ok::<_, DeployError>(Choice { version, change, watch, refusal: None })
    };
    let Some(active) = record.active() else { return from_file(file?).await };

    let wasm = file.as_ref().ok().cloned();
    let digest = super::blocking(|| Ok(wasm.map(|wasm| Digest::of(&wasm).to_string()))).await.ok().flatten();
    let own_copy = file.as_ref().ok().filter(|_| digest.as_deref() == Some(active)).cloned();
    let keep = async |watch| {
        let compiled = match (serving.filter(|version| version.digest().to_string() == active), own_copy) {
            (Some(version), _) => version.compiled.clone(),
            (None, Some(wasm)) => loader.compile_bytes(name, wasm).await?,
            (None, None) => super::stored(loader, store, name, active).await?,
        };
        let version =
            loader.version(name, compiled).await.map_err(|cause| match digest.as_deref() == Some(active) {
                true => cause,
                false => DeployError::Accepted { name: name.into(), digest: active.into(), cause: cause.cause() },
            })?;
        Ok::<_, DeployError>(Choice { version, change: None, watch, refusal: None })
    };

    let refusal = match file {
        Ok(_) if digest == record.file => return keep(watch).await,
        // A fresh watch offers the file as soon as the worker runs, and so puts it on trial.
        Ok(wasm) if rollout.canary.is_some() => match keep(Watch::default()).await {
            Ok(choice) => return Ok(choice),
            Err(_) => return from_file(wasm).await,
        },
        Ok(wasm) => match from_file(wasm).await {
            Ok(choice) => return Ok(choice),
            Err(refusal) => refusal,
        },
        Err(unreadable) => unreadable,
    };
    match keep(watch).await {
        Ok(choice) => Ok(Choice { refusal: Some(refusal), ..choice }),
        Err(_) => Err(refusal),
    }
}
