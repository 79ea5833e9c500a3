//! `[databases.NAME]`, and how a component uses them.

use std::fmt;
use std::time::Duration;

use indexmap::IndexMap;

use super::reader::{Deferred, Entry, Table};
use super::references::{References, Role};
use super::values::{duration, one_of, size, whole};
use crate::database::DatabaseUrl;

/// One PostgreSQL database.
#[derive(Debug, Clone, PartialEq)]
pub struct DatabaseConfig {
    /// Where it is, and who logs in.
    pub url: DatabaseUrl,
    /// Authorities to trust beside the system's, as PEM text.
    pub ca: Option<String>,
    /// The most connections that the host opens.
    pub pool_size: u16,
    /// How long the host waits for a server that is down, and for a commit.
    pub timeout: Duration,
    /// Bytes of one statement's rows.
    pub max_result: usize,
    /// The isolation level of each transaction.
    pub isolation: IsolationLevel,
}

/// PostgreSQL's isolation levels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "PostgreSQL's own names")]
pub enum IsolationLevel {
    #[default]
    ServerDefault,
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

/// How a component's statements are committed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Storage {
    /// What one transaction spans.
    pub transactions: Transactions,
    /// How it tells a repeat, if it does.
    pub deduplicate: Option<DeduplicateConfig>,
}

/// What one transaction spans.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Transactions {
    /// All of a message's statements.
    #[default]
    Message,
    /// One statement.
    Statement,
}

/// A component's `deduplicate`.
#[derive(Debug, Clone, PartialEq)]
pub struct DeduplicateConfig {
    /// Where a message has its key.
    pub key: KeySource,
    /// The database that holds the keys.
    pub database: String,
    /// How long a key is kept at least.
    pub keep: Duration,
}

/// Where a message has its key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum KeySource {
    /// In the AMQP property.
    MessageId,
    /// In the payload, at the end of the steps of a JSON pointer.
    Payload(Vec<String>),
}

impl DatabaseConfig {
    pub(super) fn read_all(root: &Table<'_>) -> IndexMap<String, Deferred<Self>> {
        let entries = root.table("databases").into_entries().into_iter();
        entries.map(|(name, entry)| (name, root.reader.deferred(|| Self::read(&entry.table())))).collect()
    }

    fn read(table: &Table<'_>) -> Self {
        let levels = [
            ("read-committed", IsolationLevel::ReadCommitted),
            ("repeatable-read", IsolationLevel::RepeatableRead),
            ("serializable", IsolationLevel::Serializable),
        ];
        Self {
            url: table.require("url", "\"${DATABASE_URL}\"").and_then(|url| url.parse(str::parse)).unwrap_or_default(),
            ca: table.get("ca").and_then(|ca| ca.file()),
            pool_size: table.parse("pool_size", whole(1..=u16::MAX)).unwrap_or(16),
            timeout: table.parse("timeout", duration).unwrap_or(Duration::from_secs(20)),
            max_result: table.parse("max_result", size).unwrap_or(16 << 20),
            isolation: table.parse("isolation", one_of(&levels)).unwrap_or_default(),
        }
    }
}

impl IsolationLevel {
    pub(crate) fn begin(self) -> &'static str {
        match self {
            Self::ServerDefault => "BEGIN",
            Self::ReadCommitted => "BEGIN ISOLATION LEVEL READ COMMITTED",
            Self::RepeatableRead => "BEGIN ISOLATION LEVEL REPEATABLE READ",
            Self::Serializable => "BEGIN ISOLATION LEVEL SERIALIZABLE",
        }
    }
}

impl Storage {
    pub(super) fn read(component: &Table<'_>, references: &mut References) -> Self {
        let scopes = [("message", Transactions::Message), ("none", Transactions::Statement)];
        let transactions = component.parse("transaction", one_of(&scopes)).unwrap_or_default();
        let deduplicate = component.get("deduplicate").inspect(|entry| {
            if transactions == Transactions::Statement {
                entry.refuse("keys are recorded in the message's transaction, so remove `transaction = \"none\"`");
            }
        });
        Self { transactions, deduplicate: deduplicate.and_then(|entry| DeduplicateConfig::read(entry, references)) }
    }
}

impl DeduplicateConfig {
    fn read(entry: Entry<'_>, references: &mut References) -> Option<Self> {
        let table = entry.table();
        let key = table.parse("key", KeySource::parse).unwrap_or(KeySource::MessageId);
        let keep = table.parse("keep", duration).unwrap_or(Duration::from_secs(7 * 24 * 3600));
        let database = references.note(Role::Database, vec![table.require("database", "\"main\"")?]).pop()?;
        Some(Self { key, database, keep })
    }
}

impl KeySource {
    fn parse(text: &str) -> Result<Self, String> {
        let unescape = |step: &str| step.replace("~1", "/").replace("~0", "~");
        match text.strip_prefix('/') {
            Some(steps) => Ok(Self::Payload(steps.split('/').map(unescape).collect())),
            None if text == "message-id" => Ok(Self::MessageId),
            None => Err("expected \"message-id\", or a JSON pointer into the payload such as \"/orderId\"".into()),
        }
    }
}

impl fmt::Display for KeySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MessageId => f.write_str("message id"),
            Self::Payload(steps) => write!(f, "text or whole number at /{}", steps.join("/")),
        }
    }
}
