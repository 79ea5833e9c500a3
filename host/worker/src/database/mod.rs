//! PostgreSQL for handlers.
//!
//! ```text
//! session (one run)  ->  transaction (one database)  ->  Database (the pool)  ->  connection (the wire)
//! ```

#![allow(clippy::result_large_err, reason = "it is the guest's record, and a trip to the server dwarfs a copy of it")]

mod column;
mod connection;
mod error;
mod keys;
mod parameter;
mod session;
mod sql;
mod target;
mod transaction;
mod url;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use leveret_client::Backoff;
use leveret_sandbox::DatabaseError;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use self::connection::Connection;
pub(crate) use self::error::describe;
pub use self::keys::DEDUPLICATION_DDL;
pub(crate) use self::keys::{Claim, Key, Stored};
pub(crate) use self::session::Session;
use self::target::{ConnectError, Target};
pub use self::url::DatabaseUrl;
use crate::config::DatabaseConfig;

/// Firewalls forget quiet connections without telling either end.
const LONGEST_IDLE: Duration = Duration::from_secs(60);

/// One database, and a pool of connections to it.
pub(crate) struct Database {
    name: String,
    config: DatabaseConfig,
    target: Target,
    /// One for each connection that may be in use.
    turns: Arc<Semaphore>,
    /// The most recently used is last.
    idle: Mutex<VecDeque<(Connection, Instant)>>,
    is_down: AtomicBool,
    is_swept: AtomicBool,
}

impl Database {
    /// Connects once, so that a wrong URL shows before a message does. `patient` waits for a server that is down.
    pub(crate) async fn open(name: &str, config: &DatabaseConfig, patient: bool) -> Result<Arc<Self>, String> {
        let database = Self {
            name: name.into(),
            target: Target::new(config)?,
            turns: Arc::new(Semaphore::new(config.pool_size.into())),
            config: config.clone(),
            idle: Mutex::default(),
            is_down: AtomicBool::new(false),
            is_swept: AtomicBool::new(false),
        };
        let first = if patient { database.wait_for_connection().await } else { database.target.connect().await };
        database.put_back(first.map_err(|error| error.cause)?);
        Ok(database.into())
    }

    /// A connection in no transaction. The caller holds one of the turns.
    async fn connection(&self) -> Result<Connection, DatabaseError> {
        // The cause may name the server and the user, which are no business of a guest's or a header's.
        let unavailable = |_| error::unavailable(format!("cannot connect to `{}`; the host's log says why", self.name));
        self.wait_for_connection().await.map_err(unavailable)
    }

    /// Outlasts a restart or a failover, which would otherwise use up every message's retries within a second.
    async fn wait_for_connection(&self) -> Result<Connection, ConnectError> {
        let (deadline, mut backoff) = (Instant::now() + self.config.timeout, Backoff::default());
        loop {
            if let Some(connection) = self.take_idle() {
                return Ok(connection);
            }
            let connected = self.target.connect().await;
            let was_down = self.is_down.swap(connected.is_err(), Ordering::Relaxed);
            let error = match connected {
                Ok(connection) => {
                    if was_down {
                        tracing::info!(database = self.name, "the database is back");
                    }
                    return Ok(connection);
                }
                Err(error) => error,
            };
            if !was_down {
                tracing::warn!(database = self.name, cause = error.cause, "cannot connect to the database");
            }
            if !error.is_passing || Instant::now() >= deadline {
                return Err(error);
            }
            let _ = tokio::time::timeout_at(deadline, backoff.wait()).await;
        }
    }

    fn take_idle(&self) -> Option<Connection> {
        let mut idle = self.idle.lock();
        while idle.pop_front_if(|(_, since)| since.elapsed() > LONGEST_IDLE).is_some() {}
        idle.pop_back().map(|(connection, _)| connection)
    }

    fn put_back(&self, connection: Connection) {
        self.idle.lock().push_back((connection, Instant::now()));
    }

    /// Whatever ended one connection has usually ended the others.
    fn forget_idle(&self) {
        self.idle.lock().clear();
    }
}
