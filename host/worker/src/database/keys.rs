//! The table of handled messages.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use leveret_sandbox::{DatabaseError, Scalar, SqlValue};

use super::transaction::Transaction;
use super::{Database, Session, describe, error};

/// The statements that make the table.
pub const DEDUPLICATION_DDL: &str = include_str!("handled.sql");
const FORMAT: &str = "leveret format 1";

/// Reads the catalogue as a table, since a cached lookup could miss what another host has just made.
const FIND_TABLE: &str = "SELECT coalesce(pg_catalog.obj_description(oid, 'pg_class'), '') FROM pg_catalog.pg_class
    WHERE relname = 'leveret_handled' AND pg_catalog.pg_table_is_visible(oid)";
/// Any number that other programs are unlikely to use.
const LOCK_TABLE_MAKING: &str = "SELECT pg_catalog.pg_advisory_xact_lock(30510852574217588)";
/// This waits for another transaction that holds the key, and then inserts only if that one rolled back.
const CLAIM: &str = "INSERT INTO leveret_handled (contract, handler, key, expires_at)
    VALUES ($1, $2, $3, pg_catalog.now() + $4) ON CONFLICT DO NOTHING";
const READ: &str = "SELECT publishers, properties, bodies, response FROM leveret_handled
    WHERE (contract, handler, key) = ($1, $2, $3)";
const STORE: &str = "UPDATE leveret_handled SET publishers = $4, properties = $5, bodies = $6, response = $7
    WHERE (contract, handler, key) = ($1, $2, $3)";
const SWEEP: &str = "DELETE FROM leveret_handled WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM leveret_handled WHERE expires_at < pg_catalog.now() LIMIT $1 FOR UPDATE SKIP LOCKED))";
const SWEEP_BATCH: u32 = 5000;
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

/// What makes two messages the same.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub(crate) contract: &'a str,
    pub(crate) handler: &'a str,
    pub(crate) value: &'a str,
}

pub(crate) enum Claim {
    /// The key is this transaction's.
    First,
    /// A message with this key has been handled.
    Repeat(Stored),
}

/// What a handler sent.
#[derive(Default)]
pub(crate) struct Stored {
    /// Each message's publisher, its properties as on the wire, and its body.
    pub(crate) published: Vec<(String, Vec<u8>, Vec<u8>)>,
    pub(crate) response: Option<Vec<u8>>,
}

impl Key<'_> {
    fn and(self, rest: impl IntoIterator<Item = SqlValue>) -> Vec<SqlValue> {
        let text = |text: &str| SqlValue::Scalar(Scalar::Text(text.into()));
        [self.contract, self.handler, self.value].map(text).into_iter().chain(rest).collect()
    }
}

impl Session {
    /// Records a key in the message's transaction, to be kept for at least `keep`.
    pub(crate) async fn claim(
        &self,
        database: &Arc<Database>,
        key: Key<'_>,
        keep: Duration,
    ) -> Result<Claim, DatabaseError> {
        let mut transaction = self.on(database).await;
        let keep = SqlValue::Scalar(Scalar::Interval(format!("PT{}S", keep.as_secs_f64())));
        // Twice, since an old key may be swept between the two statements.
        for _ in 0..2 {
            if transaction.query(CLAIM, &key.and([keep.clone()])).await?.affected > 0 {
                return Ok(Claim::First);
            }
            if let Some(row) = transaction.query(READ, &key.and([])).await?.table.rows.pop() {
                return Stored::read(row).map(Claim::Repeat).ok_or_else(|| error::unsupported("its row is damaged"));
            }
        }
        Err(error::unsupported("its row can be neither inserted nor read"))
    }

    /// Adds what the handler sent to the key that this transaction has claimed.
    pub(crate) async fn store(
        &self,
        database: &Arc<Database>,
        key: Key<'_>,
        stored: Stored,
    ) -> Result<(), DatabaseError> {
        let scalars =
            |(publisher, properties, body)| (Scalar::Text(publisher), Scalar::Bytes(properties), Scalar::Bytes(body));
        let (publishers, properties, bodies): (Vec<_>, Vec<_>, Vec<_>) =
            stored.published.into_iter().map(scalars).collect();
        let response = SqlValue::Scalar(stored.response.map_or(Scalar::Null, Scalar::Bytes));
        let parameters = key.and([publishers, properties, bodies].map(SqlValue::Array).into_iter().chain([response]));
        let mut transaction = self.on(database).await;
        // The commit will say why, which the server no longer would.
        if transaction.has_failed() {
            return Ok(());
        }
        transaction.query(STORE, &parameters).await.map(drop)
    }
}

impl Stored {
    fn read(row: Vec<SqlValue>) -> Option<Self> {
        let [publishers, properties, bodies, response] = row.try_into().ok()?;
        let items = |value| if let SqlValue::Array(items) = value { items } else { Vec::new() };
        let message = |parts| match parts {
            ((Scalar::Text(publisher), Scalar::Bytes(properties)), Scalar::Bytes(body)) => {
                Some((publisher, properties, body))
            }
            _ => None,
        };
        let published = items(publishers).into_iter().zip(items(properties)).zip(items(bodies)).map(message);
        let response = if let SqlValue::Scalar(Scalar::Bytes(body)) = response { Some(body) } else { None };
        Some(Self { published: published.collect::<Option<_>>()?, response })
    }
}

impl Database {
    /// Whether the table is there in the format that this host writes. With `create`, it makes a missing one.
    pub(crate) async fn has_keys(self: &Arc<Self>, create: bool) -> Result<bool, String> {
        let cannot = |error| {
            format!(
                "cannot make or read the table `leveret_handled`: {}; `leveret ddl` prints its SQL",
                describe(&error)
            )
        };
        let mut found = self.key_format(false).await.map_err(cannot)?;
        if found.is_none() && create {
            found = self.key_format(true).await.map_err(cannot)?;
        }
        match found {
            Some(format) if format != FORMAT => Err(format!(
                "the table `leveret_handled` has the comment {format:?}, and this host needs {FORMAT:?}; \
                 `leveret ddl` prints the table that it expects"
            )),
            _ => Ok(found.is_some()),
        }
    }

    async fn key_format(self: &Arc<Self>, create: bool) -> Result<Option<String>, DatabaseError> {
        let mut transaction = self.housekeeping().await?;
        if create {
            transaction.query(LOCK_TABLE_MAKING, &[]).await?;
        }
        let format = match transaction.query(FIND_TABLE, &[]).await?.table.rows.concat().pop() {
            Some(SqlValue::Scalar(Scalar::Text(format))) => Some(format),
            _ if create => {
                for statement in DEDUPLICATION_DDL.split_terminator(";\n") {
                    transaction.query(statement, &[]).await?;
                }
                Some(FORMAT.into())
            }
            _ => None,
        };
        transaction.commit().await.map(|()| format)
    }

    /// Removes old keys for as long as the database is in use. The first caller's `keep` may make that more frequent.
    pub(crate) fn keep_sweeping(self: &Arc<Self>, keep: Duration) {
        if !self.is_swept.swap(true, Ordering::Relaxed) {
            tokio::spawn(sweep_every(Arc::downgrade(self), keep.clamp(Duration::from_secs(1), SWEEP_INTERVAL)));
        }
    }

    /// In batches, so that no transaction is long.
    async fn sweep(self: &Arc<Self>) -> Result<(), DatabaseError> {
        loop {
            let mut transaction = self.housekeeping().await?;
            let batch = [SqlValue::Scalar(Scalar::Integer(SWEEP_BATCH.into()))];
            let swept = tokio::time::timeout(self.config.timeout, transaction.query(SWEEP, &batch)).await;
            let swept = swept.map_err(error::lost)??.affected;
            transaction.commit().await?;
            if swept < SWEEP_BATCH.into() {
                return Ok(());
            }
        }
    }

    /// A transaction that sees what others commit meanwhile, and cannot make theirs fail to serialise.
    async fn housekeeping(self: &Arc<Self>) -> Result<Transaction, DatabaseError> {
        let mut transaction = Transaction::new(self.clone());
        transaction.query("SET TRANSACTION ISOLATION LEVEL READ COMMITTED", &[]).await?;
        Ok(transaction)
    }
}

async fn sweep_every(database: Weak<Database>, interval: Duration) {
    loop {
        tokio::time::sleep(interval.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        let Some(database) = database.upgrade() else { return };
        if let Err(error) = database.sweep().await {
            tracing::warn!(database = database.name, cause = describe(&error), "could not remove old keys");
        }
    }
}
