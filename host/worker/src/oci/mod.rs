//! Components in an OCI registry.
//!
//! A [`Puller`] keeps one file in the cache equal to what a reference names. That file is the component's own
//! file, so swaps, canaries and restarts treat it as they do any other.

mod login;
mod manifest;
mod reference;
mod transport;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hyper::header::HeaderValue;
use hyper::{Method, StatusCode};
use leveret_sandbox::{Digest, private_folder};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

pub use self::reference::Reference;
use self::transport::{Call, Reply, Transport};
use crate::config::RegistryConfig;
use crate::release::watch::Stamp;
use crate::release::{blocking, replace};

/// What the distribution specification asks a client to take.
const MAX_MANIFEST_BYTES: usize = 4 << 20;
/// Against a server that drips, or a credential helper that hangs.
const LONGEST_PULL: Duration = Duration::from_secs(600);

pub(crate) struct Puller {
    reference: Reference,
    file: PathBuf,
    config: RegistryConfig,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Made at the first pull, since loading the system's certificates takes a while.
    transport: Option<Transport>,
    authorization: Option<HeaderValue>,
    /// The manifest's digest at the last pull, and how the file looked after it.
    have: Option<(String, Option<Stamp>)>,
    next_poll: Option<Instant>,
    /// Why the last pull failed, so that an outage is logged once.
    trouble: Option<String>,
}

impl Puller {
    pub(crate) fn new(reference: &Reference, file: &Path, config: &RegistryConfig) -> Arc<Self> {
        let (reference, config) = (reference.clone(), config.clone());
        Arc::new(Self { reference, file: file.into(), config, state: Arc::default() })
    }

    /// Brings the file up to date. If that fails and there is a copy from earlier, that will do.
    pub(crate) async fn fetch(&self) -> Result<(), String> {
        let folder = self.file.parent().map(Path::to_owned).unwrap_or_default();
        // Whoever can write there chooses the code that gets the component's grants.
        let private = blocking(move || private_folder(&folder)).await;
        private.map_err(|error| format!("{} cannot be kept: {error}; set `cache`", self.file.display()))?;
        let pulled = self.update(&mut *self.state.lock().await).await;
        pulled.or_else(|cause| if self.file.exists() { Ok(()) } else { Err(cause) })
    }

    /// Looks at the tag in the background, if it is time to.
    pub(crate) fn poll(self: &Arc<Self>) {
        let Ok(mut state) = self.state.clone().try_lock_owned() else { return };
        let settled = self.reference.pin.is_some() && state.have.is_some();
        if !settled && state.next_poll.is_some_and(|next| next <= Instant::now()) {
            let puller = self.clone();
            // A failure is logged.
            tokio::spawn(async move { puller.update(&mut state).await });
        }
    }

    async fn update(&self, state: &mut State) -> Result<(), String> {
        let pulled = timeout(LONGEST_PULL, self.pull(state)).await;
        let pulled = pulled.unwrap_or_else(|_| Err(format!("it takes over {LONGEST_PULL:?}")));
        // Hosts that started together do not stay in step.
        state.next_poll = Some(Instant::now() + self.config.poll.mul_f64(0.8 + 0.2 * fastrand::f64()));
        let (reference, earlier) = (&self.reference, std::mem::replace(&mut state.trouble, pulled.clone().err()));
        match &state.trouble {
            trouble if *trouble == earlier => {}
            None => tracing::info!(%reference, "pulling works again"),
            Some(cause) if self.file.exists() => {
                tracing::warn!(%reference, cause, "cannot pull; keeping the cached copy")
            }
            Some(cause) if earlier.is_some() => tracing::warn!(%reference, cause, "cannot pull"),
            // The first failure goes to whoever asked for the file.
            Some(_) => {}
        }
        pulled.map_err(|cause| format!("cannot pull {reference}: {cause}"))
    }

    async fn pull(&self, state: &mut State) -> Result<(), String> {
        let reference = &self.reference;
        let path = reference.manifest_path();
        if let Some((known, _)) = state.have.clone().filter(|(_, stamp)| *stamp == Stamp::of(&self.file)) {
            // Registries do not count a HEAD toward their limits on pulls.
            let head = self.request(state, Method::HEAD, &path).await?;
            if head.headers().get("docker-content-digest").is_some_and(|digest| *digest == known) {
                return Ok(());
            }
        }

        let text = self.request(state, Method::GET, &path).await?.body(MAX_MANIFEST_BYTES).await?;
        let manifest = Digest::of(&text).to_string();
        if reference.pin.as_ref().is_some_and(|pin| *pin != manifest) {
            return Err(format!("the registry sends a manifest whose digest is {manifest}"));
        }
        let layer = manifest::component_in(&text)?;
        if layer.size > self.config.max_size {
            return Err(format!("its {} bytes are over the limit (`max_size` under [registry])", layer.size));
        }

        let file = self.file.clone();
        let cached = blocking(move || Ok(Digest::of(&fs::read(file)?).to_string())).await;
        if !cached.is_ok_and(|digest| digest == layer.digest) {
            let path = format!("{}/blobs/{}", reference.repository, layer.digest);
            let wasm = self.request(state, Method::GET, &path).await?.body(layer.size).await?;
            let (file, expected) = (self.file.clone(), layer.digest.clone());
            let stored = blocking(move || match Digest::of(&wasm).to_string() {
                digest if digest == expected => replace(&file, &wasm),
                digest => Err(io::Error::other(format!("what arrived has the digest {digest}"))),
            });
            stored.await.map_err(|error| format!("{} is not kept: {error}", layer.digest))?;
            tracing::info!(%reference, manifest, digest = layer.digest, "pulled");
        }
        state.have = Some((manifest, Stamp::of(&self.file)));
        Ok(())
    }

    async fn request(&self, state: &mut State, method: Method, path: &str) -> Result<Reply, String> {
        let reference = &self.reference;
        let transport = match &mut state.transport {
            Some(transport) => transport,
            none => none.insert(Transport::new(&reference.api, self.config.ca.as_deref())?),
        };
        let url = reference.api.join(path).map_err(|error| error.to_string())?;
        let call =
            |authorization| Call { method: method.clone(), url: url.clone(), authorization, form: String::new() };
        let mut reply = transport.send(call(state.authorization.clone())).await?;
        if reply.status() == StatusCode::UNAUTHORIZED && reply.first_hand {
            state.authorization = login::answer(transport, reference, &reply).await?;
            reply = transport.send(call(state.authorization.clone())).await?;
        }
        match reply.status() {
            StatusCode::OK => Ok(reply),
            StatusCode::NOT_FOUND => Err("the registry does not have it".into()),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                Err(format!("the registry answers {status}; {}", login::advice(reference)))
            }
            status => Err(format!("the registry answers {status}")),
        }
    }
}
