//! One transaction on one pooled connection, which it leaves as it found it.

use std::sync::Arc;

use leveret_sandbox::{DatabaseError, Executed, Scalar, SqlValue, Statement, Table};
use tokio::sync::OwnedSemaphorePermit;

use super::column::{self, LOOK_UP_TYPE, Shape};
use super::connection::{Connection, Request, Response, State};
use super::{Database, error};

/// What `DISCARD ALL` does. That must be sent alone, and PgBouncer would then give it to another server connection.
const RESET: &str = "CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ALL; SET client_encoding = 'UTF8'; \
    DEALLOCATE ALL; UNLISTEN *; SELECT pg_catalog.pg_advisory_unlock_all(); DISCARD TEMP; DISCARD SEQUENCES";

/// It takes a connection at its first statement. Dropping it rolls back.
pub(super) struct Transaction {
    pub(super) database: Arc<Database>,
    lease: Option<Lease>,
    /// Why it can no longer commit, unless the guest rolls back to a savepoint.
    failure: Option<DatabaseError>,
}

struct Lease {
    connection: Connection,
    _turn: OwnedSemaphorePermit,
}

impl Transaction {
    pub(super) fn new(database: Arc<Database>) -> Self {
        Self { database, lease: None, failure: None }
    }

    /// Runs a statement, whose result may take `limit` bytes.
    pub(super) async fn run(&mut self, statement: Statement<'_>, limit: usize) -> Result<Executed, DatabaseError> {
        let Response { columns, rows, tags, .. } = self.send(statement, limit).await?;
        let mut shaped = Vec::with_capacity(columns.len());
        for (name, oid) in columns {
            let shape = match Shape::built_in(oid) {
                Some(shape) => shape,
                None => Box::pin(self.look_up(oid)).await?,
            };
            shaped.push((name, shape));
        }
        let affected = tags.last().and_then(|tag| tag.rsplit(' ').next()?.parse().ok()).unwrap_or(0);
        Ok(Executed { table: column::table(shaped, rows, limit)?, affected })
    }

    /// Runs one of the host's own statements.
    pub(super) async fn query(&mut self, sql: &str, parameters: &[SqlValue]) -> Result<Executed, DatabaseError> {
        self.run(Statement { sql, parameters, wants_rows: true }, usize::MAX).await
    }

    async fn look_up(&mut self, oid: u32) -> Result<Shape, DatabaseError> {
        if let Some(shape) = self.lease.as_ref().and_then(|lease| lease.connection.shapes.get(&oid)) {
            return Ok(shape.clone());
        }
        let parameters = &[SqlValue::Scalar(Scalar::Integer(oid.into()))];
        let answer = self.send(Statement { sql: LOOK_UP_TYPE, parameters, wants_rows: true }, usize::MAX).await?;
        let columns = answer.columns.into_iter().filter_map(|(name, oid)| Some((name, Shape::built_in(oid)?)));
        let answer: Table = column::table(columns.collect(), answer.rows, usize::MAX)?;
        let shape = Shape::looked_up(&answer);
        if let Some(lease) = &mut self.lease {
            lease.connection.shapes.insert(oid, shape.clone());
        }
        Ok(shape)
    }

    async fn send(&mut self, statement: Statement<'_>, limit: usize) -> Result<Response, DatabaseError> {
        let Statement { sql, parameters, wants_rows } = statement;
        let mut response = match &mut self.lease {
            None if self.failure.is_some() => return Err(self.why_it_failed()),
            None => self.begin_with(statement, limit).await.inspect_err(|error| {
                self.failure = error.retryable.then(|| error.clone());
            })?,
            Some(Lease { connection, .. }) => match connection.state {
                State::InTransaction => {
                    self.failure = None;
                    connection.exchange(&Request::statement(None, sql, parameters)?, wants_rows, limit).await
                }
                State::Failed => {
                    connection.exchange(&Request::statement(None, sql, parameters)?, wants_rows, limit).await
                }
                // Going on with another connection would commit the second half of a message's work alone.
                State::Idle | State::Busy | State::Closed => return Err(self.why_it_failed()),
            },
        };
        match response.error.take() {
            Some(error) => {
                self.failure.get_or_insert_with(|| error.clone());
                Err(error)
            }
            None => Ok(response),
        }
    }

    async fn begin_with(&mut self, statement: Statement<'_>, limit: usize) -> Result<Response, DatabaseError> {
        let database = &self.database;
        let request = Request::statement(Some(database.config.isolation.begin()), statement.sql, statement.parameters)?;
        let turn = database.turns.clone().acquire_owned().await.map_err(error::lost)?;
        let Lease { connection, .. } =
            self.lease.insert(Lease { connection: database.connection().await?, _turn: turn });
        let response = connection.exchange(&request, statement.wants_rows, limit).await;
        if connection.state != State::Closed {
            return Ok(response);
        }
        // It may have died in the pool. Nothing has been committed, so the statement can be sent again.
        database.forget_idle();
        *connection = database.connection().await?;
        Ok(connection.exchange(&request, statement.wants_rows, limit).await)
    }

    fn why_it_failed(&self) -> DatabaseError {
        self.failure.clone().unwrap_or_else(|| error::lost("the transaction has ended"))
    }

    /// Whether a statement has failed in a way that only a rollback gets past.
    pub(super) fn has_failed(&self) -> bool {
        self.lease.as_ref().map_or(self.failure.is_some(), |lease| lease.connection.state != State::InTransaction)
    }

    /// After a lost connection, an error does not mean that nothing was committed.
    pub(super) async fn commit(mut self) -> Result<(), DatabaseError> {
        if self.has_failed() {
            let mut failure = self.why_it_failed();
            failure.message.insert_str(0, "the handler went on after a statement had failed: ");
            self.roll_back().await;
            return Err(failure);
        }
        let Some(response) = self.end("COMMIT").await else { return Ok(()) };
        if response.tags.first().is_some_and(|tag| tag == "COMMIT") {
            return Ok(());
        }
        // The error has kept the reset from running.
        self.roll_back().await;
        Err(response.error.unwrap_or_else(|| error::lost("the server rolled back")))
    }

    /// Also cancels a statement that is still running.
    pub(super) async fn roll_back(mut self) {
        if self.lease.as_ref().is_some_and(|lease| !matches!(lease.connection.state, State::Busy | State::Closed)) {
            self.end("ROLLBACK").await;
        }
        if let Some(abandoning) = self.abandon() {
            abandoning.await;
        }
    }

    /// Ends the transaction. The connection goes back to the pool only if that and the reset both succeed.
    async fn end(&mut self, how: &str) -> Option<Response> {
        let connection = &mut self.lease.as_mut()?.connection;
        let ending =
            async { Ok(connection.exchange(&Request::script(&format!("{how}; {RESET}"))?, false, usize::MAX).await) };
        let response = tokio::time::timeout(self.database.config.timeout, ending)
            .await
            .unwrap_or_else(|_| Err(error::lost("the server did not answer in time (`timeout` of the database)")))
            .unwrap_or_else(|error| Response { error: Some(error), ..Response::default() });
        let is_demoted = self.failure.as_ref().is_some_and(|failure| failure.sqlstate == error::READ_ONLY);
        if let Some(lease) = self.lease.take_if(|_| response.error.is_none())
            && !is_demoted
        {
            self.database.put_back(lease.connection);
        }
        Some(response)
    }

    fn abandon(&mut self) -> Option<impl Future<Output = ()> + use<>> {
        let (lease, database) =
            (self.lease.take_if(|lease| lease.connection.state == State::Busy)?, self.database.clone());
        Some(async move {
            let Lease { connection, _turn } = lease;
            let _ = tokio::time::timeout(database.config.timeout, connection.abandon(&database.target)).await;
        })
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if let (Some(abandoning), Ok(runtime)) = (self.abandon(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(abandoning);
        }
    }
}
