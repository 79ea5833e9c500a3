//! What one run of a message has open: a transaction on each database that it has used.

use std::sync::Arc;

use leveret_sandbox::{DatabaseError, Executed, Statement};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use super::transaction::Transaction;
use super::{Database, describe, sql};
use crate::config::Transactions;

pub(crate) struct Session {
    scope: Transactions,
    /// If not, it rolls back wherever it would commit.
    commits: bool,
    open: Mutex<Vec<Transaction>>,
}

impl Session {
    pub(crate) fn new(scope: Transactions, commits: bool) -> Self {
        Self { scope, commits, open: Mutex::default() }
    }

    /// Runs a guest's statement.
    pub(crate) async fn run(
        &self,
        database: &Arc<Database>,
        statement: Statement<'_>,
    ) -> Result<Executed, DatabaseError> {
        sql::check(statement.sql)?;
        let (mut transaction, limit) = (self.on(database).await, database.config.max_result);
        match self.scope {
            Transactions::Message => transaction.run(statement, limit).await,
            Transactions::Statement if self.commits => {
                let executed = transaction.run(statement, limit).await;
                let ended = std::mem::replace(&mut *transaction, Transaction::new(database.clone()));
                match executed {
                    Ok(executed) => ended.commit().await.map(|()| executed),
                    Err(error) => {
                        ended.roll_back().await;
                        Err(error)
                    }
                }
            }
            // As if each were committed: later statements see what it did, and outlive its failure.
            Transactions::Statement => {
                transaction.query("SAVEPOINT leveret", &[]).await?;
                let executed = transaction.run(statement, limit).await;
                if executed.is_err() {
                    transaction.query("ROLLBACK TO leveret", &[]).await?;
                }
                executed
            }
        }
    }

    pub(super) async fn on(&self, database: &Arc<Database>) -> MappedMutexGuard<'_, Transaction> {
        MutexGuard::map(self.open.lock().await, |open| {
            let known = open.iter().position(|transaction| Arc::ptr_eq(&transaction.database, database));
            let index = known.unwrap_or_else(|| {
                open.push(Transaction::new(database.clone()));
                open.len() - 1
            });
            &mut open[index]
        })
    }

    /// Commits on each database, and on `last` only when the others have. The error is a failure's reason.
    pub(crate) async fn commit(&self, last: Option<&Arc<Database>>) -> Result<(), String> {
        let mut open = std::mem::take(&mut *self.open.lock().await);
        // One that is bound to fail goes first, so that it takes the others with it.
        open.sort_by_key(|it| (!it.has_failed(), last.is_some_and(|last| Arc::ptr_eq(&it.database, last))));
        let mut result = Ok(());
        for mut transaction in open {
            let database = transaction.database.clone();
            let committed = if result.is_err() {
                transaction.roll_back().await;
                continue;
            } else if self.commits || transaction.has_failed() {
                transaction.commit().await
            } else {
                // What a commit would check.
                let checked = transaction.query("SET CONSTRAINTS ALL IMMEDIATE", &[]).await;
                transaction.roll_back().await;
                checked.map(drop)
            };
            result =
                committed.map_err(|error| format!("the commit on `{}` failed: {}", database.name, describe(&error)));
        }
        result
    }

    /// Undoes everything so far. A later statement begins a new transaction.
    pub(crate) async fn roll_back(&self) {
        let open = std::mem::take(&mut *self.open.lock().await);
        for transaction in open {
            transaction.roll_back().await;
        }
    }
}
