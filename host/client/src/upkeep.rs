//! Keeps a client's topology in place: each new connection may be to a broker that has forgotten it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use lapin::Connection;
use leveret_contract::Topology;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{Backoff, DeclareError, Declarer, Link};

pub(crate) struct Upkeep {
    link: Arc<Link>,
    declarer: Declarer,
    declared_on: Mutex<Weak<Connection>>,
    /// It is fair, so messages that wait for a connection keep their order.
    line: tokio::sync::Mutex<()>,
    in_line: AtomicUsize,
    last_failure: Mutex<Option<DeclareError>>,
}

/// A turn to queue one message. While any is held or awaited, later messages wait behind it.
pub(crate) struct Turn<'a> {
    upkeep: &'a Upkeep,
    front: Option<tokio::sync::MutexGuard<'a, ()>>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.upkeep.in_line.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Upkeep {
    pub(crate) fn new(link: Arc<Link>, topology: Topology) -> Self {
        Self {
            declarer: Declarer::new(link.clone(), topology, &HashSet::new()),
            link,
            declared_on: Mutex::default(),
            line: tokio::sync::Mutex::default(),
            in_line: AtomicUsize::new(0),
            last_failure: Mutex::default(),
        }
    }

    /// Connects and declares, and tries again for as long as `patience` lasts and waiting may help.
    pub(crate) async fn declare_within(&self, patience: Duration) -> Result<(), DeclareError> {
        let (began, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            let result = self.declare().await;
            *self.last_failure.lock() = result.clone().err();
            let left = patience.saturating_sub(began.elapsed());
            if !result.as_ref().is_err_and(DeclareError::may_pass) || left.is_zero() {
                return result;
            }
            let _ = tokio::time::timeout(left, backoff.wait()).await;
        }
    }

    pub(crate) async fn declare(&self) -> Result<(), DeclareError> {
        let connection = self.link.connection().await?;
        let result = self.declarer.declare().await;
        if matches!(result, Ok(()) | Err(DeclareError::Refused { .. })) {
            *self.declared_on.lock() = Arc::downgrade(&connection);
        }
        result
    }

    fn is_in_place(&self) -> bool {
        self.declared_on.lock().upgrade().is_some_and(|connection| connection.status().connected())
    }

    /// Waits until there is a connection on which the topology has been declared. Mostly that takes no wait or turn.
    pub(crate) async fn ready(&self, deadline: Instant) -> Result<Option<Turn<'_>>, String> {
        if self.in_line.load(Ordering::SeqCst) == 0 && self.is_in_place() {
            return Ok(None);
        }
        self.in_line.fetch_add(1, Ordering::SeqCst);
        let mut turn = Turn { upkeep: self, front: None };
        let restoring = async {
            // Unconstrained, since a future that yields here to be fair to other tasks would lose its place.
            turn.front = Some(tokio::task::coop::unconstrained(self.line.lock()).await);
            if self.is_in_place() { Ok(()) } else { self.declare_within(Duration::MAX).await }
        };
        match tokio::time::timeout_at(deadline, restoring).await {
            Ok(Ok(())) => {}
            // One broken queue must not stop the messages for the others.
            Ok(Err(error @ DeclareError::Refused { .. })) => tracing::warn!(%error, "the topology is not as declared"),
            Ok(Err(error)) => return Err(error.to_string()),
            Err(_) => {
                let cause = self.last_failure.lock().as_ref().map(ToString::to_string);
                return Err(cause.unwrap_or_else(|| "the broker does not answer".into()));
            }
        }
        Ok(Some(turn))
    }
}
