//! A component's versions over time: swaps, canaries and rollbacks, and the record of them on disk.
//!
//! A change is written down before it takes effect. So whenever the host dies, it comes back with a version
//! that it had accepted.

mod canary;
mod choose;
mod judge;
mod store;
mod swap;
pub(crate) mod watch;

use std::sync::Arc;

use leveret_sandbox::Compiled;

pub(crate) use self::canary::Canary;
pub(crate) use self::choose::{Choice, choose};
pub(crate) use self::judge::Trial;
pub use self::store::StateError;
pub(crate) use self::store::{Change, Store, replace};
pub(crate) use self::swap::{Offer, Offered};
use crate::{DeployError, Loader};

/// Compiles a version from the state folder.
async fn stored(loader: &Loader, store: &Arc<Store>, name: &str, digest: &str) -> Result<Compiled, DeployError> {
    let (store, wanted) = (store.clone(), digest.to_owned());
    let wasm = blocking(move || store.read(&wanted)).await;
    let unusable = |error| DeployError::Accepted {
        name: name.into(),
        digest: digest.into(),
        cause: format!("its copy in the state folder cannot be read: {error}"),
    };
    let wasm = wasm.map_err(unusable)?;
    loader.compile_bytes(name, wasm.into()).await
}

/// Writes changes to the state folder, all or none.
pub(crate) async fn write(store: &Arc<Store>, changes: Vec<Change>) -> Result<(), String> {
    let store = store.clone();
    blocking(move || store.write(changes)).await.map_err(|error| format!("the state folder cannot be written: {error}"))
}

/// Runs work on files away from the threads that serve messages.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> std::io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
