//! What a running handler can ask of whoever called it.

use std::pin::Pin;
use std::time::Duration;

use crate::{CallFailure, CallOptions, DatabaseError, HeaderValue, PublishOptions, SqlValue, Table};

/// One run of a handler on one message.
///
/// Every method is called from inside the guest's call, as often as the guest likes, and must not block.
/// Grants have been checked by then.
pub trait Invocation: Send + Sync {
    /// The consumer or RPC, as the contract names it.
    fn handler(&self) -> &str;
    /// 1 on the first run.
    fn attempt(&self) -> u32;
    /// Whether the message was delivered before without an answer.
    fn redelivered(&self) -> bool;
    /// Whether this run makes up for one that ended in [`crate::Worn`], and so needs fresh instances.
    fn is_rerun(&self) -> bool;
    /// Whether the message is a request to an RPC.
    fn is_rpc(&self) -> bool;
    /// Whether the message is stored on disk.
    fn persistent(&self) -> bool;
    /// A property of the message.
    fn text(&self, property: TextProperty) -> Option<&str>;
    /// A property of the message.
    fn number(&self, property: NumberProperty) -> Option<u64>;
    /// Every header.
    fn headers(&self) -> Vec<(String, HeaderValue)>;
    /// One header.
    fn header(&self, name: &str) -> Option<HeaderValue>;
    /// The body, decompressed.
    fn body(&self) -> &[u8];
    /// A value that middleware has set.
    fn context(&self, key: &str) -> Option<String>;
    /// Sets such a value.
    fn set_context(&self, key: String, value: String);
    /// The body, or what middleware has put in its place.
    fn payload(&self) -> Vec<u8>;
    /// Replaces the payload, which the caller validates before anything further in runs.
    fn set_payload(&self, payload: Vec<u8>);

    /// Sees an HTTP request that is about to be sent, and may add headers.
    fn on_request(&self, request: &mut http::request::Parts) -> Option<OnResponse>;

    /// Checks a message and holds it until the handler has succeeded. The error is shown to the guest.
    fn publish(&self, publisher: &str, body: Vec<u8>, options: Option<PublishOptions>) -> Result<(), String>;
    /// Calls an RPC. `time_left` is what remains of the handler's own time.
    fn call<'a>(
        &'a self,
        rpc: &'a str,
        request: Vec<u8>,
        options: Option<CallOptions>,
        time_left: Duration,
    ) -> Pin<Box<dyn Future<Output = Result<Answer, CallFailure>> + Send + 'a>>;
    /// Runs a statement on a database. The future is dropped if the guest runs out of time.
    fn statement<'a>(
        &'a self,
        database: &'a str,
        statement: Statement<'a>,
    ) -> Pin<Box<dyn Future<Output = Result<Executed, DatabaseError>> + Send + 'a>>;
}

/// One SQL statement.
#[derive(Debug, Clone, Copy)]
pub struct Statement<'a> {
    /// Its text.
    pub sql: &'a str,
    /// The values of `$1` and so on.
    pub parameters: &'a [SqlValue],
    /// If not, whatever rows it gives are thrown away.
    pub wants_rows: bool,
}

/// What a statement did.
#[derive(Debug, Clone)]
pub struct Executed {
    /// Its rows, if they were wanted.
    pub table: Table,
    /// How many rows it affected.
    pub affected: u64,
}

/// The properties of a message that are text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "described in the `delivery` interface")]
pub enum TextProperty {
    Queue,
    Exchange,
    RoutingKey,
    MessageId,
    CorrelationId,
    ReplyTo,
    ContentType,
    ContentEncoding,
    MessageType,
    AppId,
    UserId,
}

/// The properties of a message that are numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "described in the `delivery` interface")]
pub enum NumberProperty {
    Priority,
    Timestamp,
    ExpirationMs,
}

/// Hears a response's status, or the name of the error that came instead. It is dropped if the guest gives up first.
pub type OnResponse = Box<dyn FnOnce(Result<http::StatusCode, &str>) + Send>;

/// What an RPC answers: a response's bytes, or a declared error.
pub type Answer = Result<Vec<u8>, DeclaredError>;

/// A business error of an RPC.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeclaredError {
    /// Its key in the contract.
    pub code: String,
    /// Text for people.
    pub message: Option<String>,
    /// JSON text, if the error has data.
    pub data: Option<Vec<u8>>,
}
