//! A connection that is made again whenever it is found broken.
//!
//! lapin's own recovery stays off: after it, an old delivery tag can ack a new delivery.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use lapin::Connection;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::{BrokerOptions, ConnectError};

/// A blocked or stalled broker never answers a close.
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);

/// One named connection to the broker, shared by its users.
#[derive(Debug)]
pub struct Link {
    options: BrokerOptions,
    name: String,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    connection: Option<Arc<Connection>>,
    next_url: usize,
    last_failure: Option<(Instant, ConnectError)>,
}

impl Link {
    /// A link that connects on first use. The broker shows `name` in its list of connections.
    pub fn new(options: BrokerOptions, name: impl Into<String>) -> Self {
        Self { options, name: name.into(), state: Mutex::default() }
    }

    /// What it connects with.
    pub fn options(&self) -> &BrokerOptions {
        &self.options
    }

    /// The live connection, after one try at each URL if there is none.
    pub async fn connection(&self) -> Result<Arc<Connection>, ConnectError> {
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        if let Some(connection) = state.connection.as_ref().filter(|connection| connection.status().connected()) {
            return Ok(connection.clone());
        }
        // Those who queued behind a failed try share its result, so a hundred users make one try.
        if let Some((_, error)) = state.last_failure.as_ref().filter(|(failed, _)| *failed > asked) {
            return Err(error.clone());
        }
        state.connection = None;

        let urls = &self.options.urls;
        let mut attempts = Vec::new();
        for _ in urls {
            // After a loss the next node comes first: the last one is the likeliest to be down.
            let url = &urls[state.next_url];
            state.next_url = (state.next_url + 1) % urls.len();
            match self.options.connect(url, &self.name).boxed().await {
                Ok(connection) => {
                    tracing::debug!(%url, name = self.name, "connected");
                    return Ok(state.connection.insert(Arc::new(connection)).clone());
                }
                Err(attempt) => attempts.push(attempt),
            }
        }
        Err(state.last_failure.insert((Instant::now(), ConnectError(attempts))).1.clone())
    }

    /// Closes the connection, if there is one.
    pub async fn close(&self) {
        let closing = async {
            if let Some(connection) = self.state.lock().await.connection.take() {
                // A failure means that it is closed already.
                let _ = connection.close(200, "OK".into()).await;
            }
        };
        let _ = tokio::time::timeout(CLOSE_PATIENCE, closing.boxed()).await;
    }
}
