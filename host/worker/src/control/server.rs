//! The worker's end of the control socket.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

use super::{Address, Envelope, Request, Response, Trial, write_line};
use crate::release::{Offer, Offered, blocking};
use crate::supervisor::Supervisor;

const MAX_REQUEST_BYTES: u64 = 1 << 20;
const MAX_COMPONENT_BYTES: u64 = 1 << 30;
const CLAIM_INTERVAL: Duration = Duration::from_millis(250);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// Opens the socket, at once if the state folder is this host's and otherwise when it becomes so. The future serves it.
pub(crate) fn open(supervisor: Arc<Supervisor>) -> impl Future<Output = ()> {
    let state = supervisor.deployment().loader.config.state.clone();
    let mut listener = supervisor.store.is_owner().then(|| bind(&state));
    async move {
        while listener.is_none() && supervisor.store.is_contended() {
            tokio::time::sleep(CLAIM_INTERVAL).await;
            let (_changing, store) = (supervisor.changing.lock().await, supervisor.store.clone());
            if !supervisor.stop.is_cancelled() && blocking(move || store.claim()).await.is_ok() {
                listener = Some(bind(&state));
                tracing::info!("took over the state folder");
            }
        }
        match listener {
            Some(Ok(listener)) => serve(listener, supervisor).await,
            Some(Err(error)) => {
                tracing::warn!(%error, "cannot open the control socket; another `state` folder may help")
            }
            None => {}
        }
    }
}

/// Only for the holder of the state folder's lock, to whom any socket there is a dead host's.
fn bind(state: &Path) -> io::Result<UnixListener> {
    let address = Address::of(state)?;
    let _ = fs::remove_file(&address.path);
    let listener = UnixListener::bind(&address.path)?;
    fs::set_permissions(&address.path, Permissions::from_mode(0o600))?;
    Ok(listener)
}

async fn serve(listener: UnixListener, supervisor: Arc<Supervisor>) {
    let owners = [0, rustix::process::geteuid().as_raw()];
    loop {
        match listener.accept().await {
            // The socket's mode is set a moment after it exists, so the peer is checked too.
            Ok((stream, _)) if stream.peer_cred().is_ok_and(|peer| owners.contains(&peer.uid())) => {
                tokio::spawn(converse(BufReader::new(stream), supervisor.clone()));
            }
            // Out of files, most likely, which does not pass at once.
            _ => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

/// A command runs to its end even if whoever gave it hangs up.
async fn converse(mut stream: BufReader<UnixStream>, supervisor: Arc<Supervisor>) {
    let response = answer(&mut stream, &supervisor).await.unwrap_or_else(Response::Failed);
    let _ = write_line(&mut stream, &response).await;
}

async fn answer(stream: &mut BufReader<UnixStream>, supervisor: &Arc<Supervisor>) -> Result<Response, String> {
    let (request, bytes) =
        read_request(stream).await.map_err(|error| format!("the request cannot be read: {error}"))?;
    let done = match request {
        Request::Status => return Ok(Response::Status(supervisor.status_with_depths().await)),
        Request::Rollback { component } => supervisor.roll_back(&component).await?,
        Request::Reload => supervisor.reload().await?,
        Request::SetPaused { components, paused } => set_paused(supervisor, components, paused)?,
        Request::Deploy { component, trial } => {
            let canary = match trial {
                Trial::Configured => None,
                Trial::Skipped => Some(None),
                Trial::Canary(policy) => Some(Some(policy)),
            };
            deploy(stream, supervisor, Offer { component, wasm: bytes.into(), read_by: None, canary }).await?
        }
    };
    Ok(Response::Done(done))
}

async fn read_request(stream: &mut BufReader<UnixStream>) -> io::Result<(Request, Vec<u8>)> {
    let mut line = String::new();
    stream.take(MAX_REQUEST_BYTES).read_line(&mut line).await?;
    let Envelope { request, bytes } = serde_json::from_str(&line)?;
    if bytes > MAX_COMPONENT_BYTES {
        return Err(io::Error::other("the file is over 1 GiB"));
    }
    let mut body = vec![0; bytes as usize];
    stream.read_exact(&mut body).await?;
    Ok((request, body))
}

async fn deploy(
    stream: &mut BufReader<UnixStream>,
    supervisor: &Arc<Supervisor>,
    offer: Offer,
) -> Result<String, String> {
    let (canary, mut verdict) = match supervisor.offer(offer).await? {
        Offered::Settled(done) => return Ok(done),
        Offered::OnTrial(canary, verdict) => (canary, verdict),
    };
    loop {
        write_line(stream, &Response::Progress(canary.status())).await.map_err(|error| error.to_string())?;
        if let Ok(verdict) = tokio::time::timeout(PROGRESS_INTERVAL, &mut verdict).await {
            return verdict.map_err(|error| error.to_string())?;
        }
    }
}

fn set_paused(supervisor: &Supervisor, mut names: Vec<String>, paused: bool) -> Result<String, String> {
    let deployment = supervisor.deployment();
    if names.is_empty() {
        names.extend(deployment.services.keys().cloned());
    }
    let services = names.iter().map(|name| supervisor.service(name)).collect::<Result<Vec<_>, _>>()?;
    let mut fragile = deployment.routes.values().filter(|route| route.queue.auto_delete);
    if paused && let Some(route) = fragile.find(|route| route.services().any(|service| names.contains(&service.name))) {
        return Err(format!(
            "queue `{}` is `autoDelete`, so a pause would delete it with all that it holds",
            route.queue.name
        ));
    }
    services.iter().for_each(|service| service.flow.set_paused(paused));
    Ok(format!("{} {}", if paused { "paused" } else { "resumed" }, names.join(", ")))
}
