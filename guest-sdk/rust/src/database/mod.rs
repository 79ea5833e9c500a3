//! The PostgreSQL databases in the component's `allow.database`.
//!
//! A message's statements are one transaction, which the host commits if the handler succeeds.
//!
//! ```text
//! const MAIN: Database = Database::new("main");
//!
//! for row in MAIN.query("SELECT sku FROM stock WHERE available < $1", &[&10])? {
//!     let sku: String = row.get("sku")?;
//! }
//! ```

mod convert;

use std::error::Error as StdError;
use std::fmt::{self, Display};
use std::rc::Rc;

pub use self::convert::{FromSql, ToSql};
#[cfg(target_arch = "wasm32")]
use crate::bindings::leveret::host::database as host;
use crate::bindings::leveret::host::database::DatabaseError;
pub use crate::bindings::leveret::host::database::{Scalar, Value};
use crate::error::Cause;

/// A database, by its name in `leveret.toml`.
#[derive(Debug, Clone, Copy)]
pub struct Database<'a>(&'a str);

impl<'a> Database<'a> {
    /// Names a database. The host connects when there is a statement to run.
    pub const fn new(name: &'a str) -> Self {
        Self(name)
    }

    /// Runs one statement, in which `$1` is the first parameter, and gives its rows.
    pub fn query(self, sql: &str, parameters: &[&dyn ToSql]) -> Result<Vec<Row>, Error> {
        let parameters = values(parameters)?;
        #[cfg(not(target_arch = "wasm32"))]
        return self.in_test(sql, parameters).map(Answer::into_rows);
        #[cfg(target_arch = "wasm32")]
        {
            let host::Table { columns, rows } = host::query(self.0, sql, &parameters).map_err(Error::from_host)?;
            let columns: Rc<[String]> = columns.into();
            Ok(rows.into_iter().map(|values| Row { columns: columns.clone(), values }).collect())
        }
    }

    /// As [`Self::query`], but gives only the first row, if there is one.
    pub fn query_first(self, sql: &str, parameters: &[&dyn ToSql]) -> Result<Option<Row>, Error> {
        Ok(self.query(sql, parameters)?.into_iter().next())
    }

    /// As [`Self::query`], but gives how many rows the statement affected.
    pub fn execute(self, sql: &str, parameters: &[&dyn ToSql]) -> Result<u64, Error> {
        let parameters = values(parameters)?;
        #[cfg(not(target_arch = "wasm32"))]
        return self.in_test(sql, parameters).map(Answer::affected);
        #[cfg(target_arch = "wasm32")]
        return host::execute(self.0, sql, &parameters).map_err(Error::from_host);
    }

    #[cfg(not(target_arch = "wasm32"))]
    fn in_test(self, sql: &str, parameters: Vec<Value>) -> Result<Answer, Error> {
        crate::testing::run_statement(&Statement { database: self.0.into(), sql: sql.into(), parameters })
    }
}

fn values(parameters: &[&dyn ToSql]) -> Result<Vec<Value>, Error> {
    parameters.iter().map(|parameter| parameter.to_sql()).collect()
}

/// One row of a result.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    columns: Rc<[String]>,
    values: Vec<Value>,
}

impl Row {
    /// A row for a test to answer with.
    ///
    /// # Panics
    /// If a value cannot be a column's.
    pub fn new(fields: &[(&str, &dyn ToSql)]) -> Self {
        let values = fields.iter().map(|(_, value)| value.to_sql().expect("a column's value")).collect();
        Self { columns: fields.iter().map(|(name, _)| (*name).to_owned()).collect(), values }
    }

    /// The value in the column of this name. Ask for an `Option` if it may be null.
    pub fn get<T: FromSql>(&self, column: &str) -> Result<T, Error> {
        let Some(index) = self.columns.iter().position(|name| name == column) else {
            return Err(Error::new("42703", format!("the row has no column {column:?}, only {:?}", self.columns)));
        };
        T::from_sql(&self.values[index]).ok_or_else(|| {
            let found = if self.values[index] == Value::Scalar(Scalar::Null) { "null" } else { "its value" };
            Error::new("42804", format!("column {column:?}: {found} does not fit {}", std::any::type_name::<T>()))
        })
    }

    /// The name of each column.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The value in each column.
    pub fn values(&self) -> &[Value] {
        &self.values
    }
}

/// Why a statement failed. Passed up by `?`, a lost connection, a deadlock and the like are retryable.
#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    facts: Box<DatabaseError>,
    cause: Cause,
}

impl Error {
    /// An error that is not retryable: for a test to answer with, or for a [`ToSql`] of your own.
    pub fn new(sqlstate: &str, message: impl Into<String>) -> Self {
        let (sqlstate, message) = (sqlstate.into(), message.into());
        Self::from_host(DatabaseError {
            sqlstate,
            message,
            retryable: false,
            detail: None,
            hint: None,
            constraint: None,
        })
    }

    /// A lost connection: for a test to answer with.
    pub fn connection() -> Self {
        Self::from_host(DatabaseError { retryable: true, ..*Self::new("08006", "the connection was lost").facts })
    }

    fn from_host(facts: DatabaseError) -> Self {
        let cause =
            Cause { text: format!("{} (SQLSTATE {})", facts.message, facts.sqlstate), retryable: facts.retryable };
        Self { facts: facts.into(), cause }
    }

    /// PostgreSQL's code, such as `23505` for a duplicate key.
    pub fn sqlstate(&self) -> &str {
        &self.facts.sqlstate
    }

    /// The constraint that was broken.
    pub fn constraint(&self) -> Option<&str> {
        self.facts.constraint.as_deref()
    }

    /// More about it, which may quote the data.
    pub fn detail(&self) -> Option<&str> {
        self.facts.detail.as_deref()
    }

    /// The server's advice.
    pub fn hint(&self) -> Option<&str> {
        self.facts.hint.as_deref()
    }

    /// Whether another run of the handler may succeed.
    pub fn is_retryable(&self) -> bool {
        self.cause.retryable
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a statement failed")
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(&self.cause)
    }
}

/// A statement that a handler ran in a test.
#[cfg(not(target_arch = "wasm32"))]
#[derive(Debug, Clone, PartialEq)]
pub struct Statement {
    /// The database's name.
    pub database: String,
    /// Its text.
    pub sql: String,
    /// The values of `$1` and so on.
    pub parameters: Vec<Value>,
}

/// What a test answers a statement with.
#[cfg(not(target_arch = "wasm32"))]
#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    /// Its rows.
    Rows(Vec<Row>),
    /// How many rows it affected.
    Affected(u64),
}

#[cfg(not(target_arch = "wasm32"))]
impl Answer {
    fn into_rows(self) -> Vec<Row> {
        if let Self::Rows(rows) = self { rows } else { Vec::new() }
    }

    fn affected(self) -> u64 {
        match self {
            Self::Rows(rows) => rows.len() as u64,
            Self::Affected(count) => count,
        }
    }
}
