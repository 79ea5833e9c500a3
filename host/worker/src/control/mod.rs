//! Commands for a running worker, over a Unix socket in its state folder that only its owner can open.
//!
//! A connection carries one [`Request`] as a line of JSON, then a component's bytes if it is a deploy. The
//! worker answers with lines of [`Response`].

mod server;
mod snapshot;

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

pub(crate) use self::server::open;
use crate::config::CanaryPolicy;
use crate::status::{CanaryStatus, Status};

/// What a worker can be asked.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "kebab-case")]
pub enum Request {
    /// Describe yourself.
    Status,
    /// Take the bytes that follow as a component's next version.
    Deploy {
        /// Which component.
        component: String,
        /// How it takes over.
        trial: Trial,
    },
    /// End a component's canary, or return to its previous version.
    Rollback {
        /// Which component.
        component: String,
    },
    /// Read the contract and the config again.
    Reload,
    /// Stop or start taking messages.
    SetPaused {
        /// Which components. None means all.
        components: Vec<String>,
        /// Which way.
        paused: bool,
    },
}

/// How a deployed version takes over.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trial {
    /// As the config says.
    Configured,
    /// At once.
    Skipped,
    /// After this trial.
    Canary(CanaryPolicy),
}

/// What a worker answers.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Response {
    /// How a canary is doing. More follows.
    Progress(CanaryStatus),
    /// The answer to [`Request::Status`].
    Status(Status),
    /// It is done, as this says.
    Done(String),
    /// It is not, for this reason.
    Failed(String),
}

/// A worker gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    /// None is listening.
    #[error("no host is running from this config ({}: {}); start one with `leveret run`", .0.display(), .1)]
    NotRunning(PathBuf, io::Error),
    /// It is someone else's.
    #[error("{} is not yours to open; run this as the user that runs the host", .0.display())]
    NotOwner(PathBuf),
    /// It went away.
    #[error("the host stopped before it answered; `leveret status` shows what it runs once it is back")]
    Hungup,
    /// It speaks another version of this.
    #[error("the host's answer cannot be read ({0}); use the same version of `leveret` as it does")]
    Garbled(#[from] serde_json::Error),
}

/// Sends a request to the worker that owns the folder `state`, and gives its last response.
pub async fn ask(
    state: &Path,
    request: &Request,
    bytes: &[u8],
    mut progress: impl FnMut(CanaryStatus),
) -> Result<Response, ControlError> {
    let path = socket_path(state);
    let connected = async { UnixStream::connect(&Address::of(state)?.path).await };
    let mut stream = connected.await.map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => ControlError::NotOwner(path.clone()),
        _ => ControlError::NotRunning(path.clone(), error),
    })?;
    // If the worker stops reading early, its answer says why.
    let _ = async {
        write_line(&mut stream, &Envelope { request: request.clone(), bytes: bytes.len() as u64 }).await?;
        stream.write_all(bytes).await
    }
    .await;

    let mut lines = BufReader::new(stream).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        match serde_json::from_str(&line)? {
            Response::Progress(canary) => progress(canary),
            last => return Ok(last),
        }
    }
    Err(ControlError::Hungup)
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    request: Request,
    /// How many follow the line.
    bytes: u64,
}

fn socket_path(state: &Path) -> PathBuf {
    state.join("control.sock")
}

/// A path to the socket that fits a socket's address, however deep the state folder is.
struct Address {
    path: PathBuf,
    /// What the path leads through.
    _folder: Option<File>,
}

impl Address {
    fn of(state: &Path) -> io::Result<Self> {
        let path = socket_path(state);
        if std::os::unix::net::SocketAddr::from_pathname(&path).is_ok() || !cfg!(target_os = "linux") {
            return Ok(Self { path, _folder: None });
        }
        let folder = File::open(state)?;
        Ok(Self { path: socket_path(format!("/proc/self/fd/{}", folder.as_raw_fd()).as_ref()), _folder: Some(folder) })
    }
}

async fn write_line(stream: &mut (impl AsyncWrite + Unpin), value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    stream.write_all(&line).await
}
