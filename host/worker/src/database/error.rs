//! The errors that guests see, each with its SQLSTATE.

use std::fmt::Display;

use fallible_iterator::FallibleIterator;
use leveret_sandbox::DatabaseError;
use postgres_protocol::message::backend::ErrorResponseBody;

/// A server that was the primary is one no longer.
pub(super) const READ_ONLY: &str = "25006";

pub(super) fn unavailable(message: String) -> DatabaseError {
    DatabaseError { retryable: true, ..DatabaseError::lasting("08001", message) }
}

pub(super) fn lost(cause: impl Display) -> DatabaseError {
    DatabaseError { retryable: true, ..DatabaseError::lasting("08006", format!("the connection was lost: {cause}")) }
}

pub(super) fn unsupported(message: impl Into<String>) -> DatabaseError {
    DatabaseError::lasting("0A000", message)
}

pub(super) fn too_large(limit: usize) -> DatabaseError {
    let limit = bytesize::ByteSize(limit as u64);
    DatabaseError::lasting("54000", format!("the result is over the limit of {limit} (`max_result` in the config)"))
}

/// What the server said, and whether it then closes the connection.
pub(super) fn from_server(body: &ErrorResponseBody) -> (DatabaseError, bool) {
    let (mut error, mut is_fatal) = (DatabaseError::lasting("XX000", ""), false);
    let mut fields = body.fields();
    while let Ok(Some(field)) = fields.next() {
        let text = String::from_utf8_lossy(field.value_bytes()).into_owned();
        match field.type_() {
            // `S` may be translated, and PgBouncer sends no `V`.
            b'S' | b'V' => is_fatal |= matches!(text.as_str(), "FATAL" | "PANIC"),
            b'C' => error.sqlstate = text,
            b'M' => error.message = text,
            b'D' => error.detail = Some(text),
            b'H' => error.hint = Some(text),
            b'n' => error.constraint = Some(text),
            _ => {}
        }
    }
    error.retryable = is_fatal || is_passing(&error.sqlstate);
    (error, is_fatal)
}

pub(super) fn is_passing(sqlstate: &str) -> bool {
    match sqlstate {
        // The wrong number of parameters, and a broken constraint.
        "08P01" | "40002" => false,
        // And a lock that was not free.
        READ_ONLY | "55P03" => true,
        // Connections, deadlocks and serialisation, resources, shutdown and cancellation, and the server's I/O.
        _ => ["08", "40", "53", "57", "58"].iter().any(|class| sqlstate.starts_with(class)),
    }
}

/// For a failure's reason, so it leaves out the detail, which may quote the data.
pub(crate) fn describe(error: &DatabaseError) -> String {
    format!("{} (SQLSTATE {})", error.message, error.sqlstate)
}
