//! `leveret:host/database`: statements on the databases in `allow.database`.

use wasmtime::Result;

use crate::bindings::database::Host;
use crate::instance::State;
use crate::{DatabaseError, Executed, SqlValue, Statement, Table};

const INSUFFICIENT_PRIVILEGE: &str = "42501";

impl DatabaseError {
    /// An error that the host found, and that another run would meet again.
    pub fn lasting(sqlstate: &str, message: impl Into<String>) -> Self {
        let (sqlstate, message) = (sqlstate.into(), message.into());
        Self { sqlstate, message, retryable: false, detail: None, hint: None, constraint: None }
    }
}

impl State {
    async fn statement(&mut self, database: &str, statement: Statement<'_>) -> Result<Result<Executed, DatabaseError>> {
        if !self.settings.grants.database.iter().any(|granted| granted == database) {
            self.console
                .deny(&format!("using the database {database:?}"), &format!("`allow.database = [{database:?}]`"));
            return Ok(Err(DatabaseError::lasting(INSUFFICIENT_PRIVILEGE, "the database is not granted")));
        }
        let invocation = self.invocation()?.clone();
        Ok(invocation.statement(database, statement).await)
    }
}

impl Host for State {
    async fn query(
        &mut self,
        database: String,
        sql: String,
        parameters: Vec<SqlValue>,
    ) -> Result<Result<Table, DatabaseError>> {
        let statement = Statement { sql: &sql, parameters: &parameters, wants_rows: true };
        Ok(self.statement(&database, statement).await?.map(|executed| executed.table))
    }

    async fn execute(
        &mut self,
        database: String,
        sql: String,
        parameters: Vec<SqlValue>,
    ) -> Result<Result<u64, DatabaseError>> {
        let statement = Statement { sql: &sql, parameters: &parameters, wants_rows: false };
        Ok(self.statement(&database, statement).await?.map(|executed| executed.affected))
    }
}
