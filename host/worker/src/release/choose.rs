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
    let watch = Watch::since(Stamp::of(&config.path));
    let file = loader.read(name).await;
    let record = if rollout.swap { store.record(name) } else { Record::default() };
    let from_file = async |wasm: Bytes| {
        let version = loader.version(name, loader.compile_bytes(name, wasm.clone()).await?).await?;
        let mut record = Record { file: Some(version.digest().to_string()), ..record.clone() };
        record.accept(version.digest());
        let change = rollout.swap.then(|| Change { component: name.into(), record, wasm: Some(wasm) });
        Ok::<_, DeployError>(Choice { version, change, watch })
    };
    let Some(active) = record.active() else { return from_file(file?).await };

    let digest = file.as_ref().ok().map(|wasm| Digest::of(wasm).to_string());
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
        Ok::<_, DeployError>(Choice { version, change: None, watch })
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
    let Ok(choice) = keep(watch).await else { return Err(refusal) };
    tracing::error!(component = name, serving = active, reason = %refusal, "refused");
    Ok(choice)
}
