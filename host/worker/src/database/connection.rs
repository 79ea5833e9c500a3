//! Statements on the wire.
//!
//! tokio-postgres logs in, and from there on this speaks through postgres-protocol, the crate under it. Its own
//! client looks up a type such as an enum with a named statement that it keeps, which PgBouncer loses between
//! transactions, and does so behind the unread rows, which hangs on a large result. It also reads a row of any
//! size, and does not tell a commit from the rollback that a failed transaction gets instead.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use leveret_sandbox::{DatabaseError, SqlValue};
use postgres_protocol::message::backend::{DataRowBody, Header, Message};
use postgres_protocol::message::frontend;
use postgres_protocol::{IsNull, Oid};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::column::Shape;
use super::error;
use super::parameter::{self, BINARY};
use super::target::{Address, Socket, Target};

const READ_SIZE: usize = 16 << 10;
/// However small the limit on results, the server's errors get through.
const ALWAYS_READ: usize = 1 << 20;
/// A request to cancel that comes before its statement has started is ignored, so it is repeated.
const CANCEL_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Connection {
    socket: Box<dyn Socket>,
    input: BytesMut,
    address: Address,
    cancel_request: Vec<u8>,
    pub(super) state: State,
    /// The types that are not built in, as they have been met.
    pub(super) shapes: HashMap<Oid, Shape>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Idle,
    InTransaction,
    /// In a transaction that can only be rolled back.
    Failed,
    /// An exchange is under way, or was given up.
    Busy,
    Closed,
}

/// Messages for the server, which it answers together.
#[derive(Default)]
pub(super) struct Request(BytesMut);

#[derive(Default)]
pub(super) struct Response {
    pub(super) columns: Vec<(String, Oid)>,
    pub(super) rows: Vec<DataRowBody>,
    /// One for each statement that finished, such as `INSERT 0 1`.
    pub(super) tags: Vec<String>,
    pub(super) error: Option<DatabaseError>,
}

impl Request {
    /// Statements without parameters. Behind PgBouncer they all reach one server, even past a `COMMIT`.
    pub(super) fn script(sql: &str) -> Result<Self, DatabaseError> {
        let mut request = Self::default();
        frontend::query(sql, &mut request.0).map_err(unsendable)?;
        Ok(request)
    }

    /// One statement, after an `opening` such as `BEGIN` that then costs no trip of its own.
    pub(super) fn statement(opening: Option<&str>, sql: &str, values: &[SqlValue]) -> Result<Self, DatabaseError> {
        let mut request = Self::default();
        if let Some(opening) = opening {
            request.push(opening, &[]).map_err(unsendable)?;
        }
        request.push(sql, values).map_err(unsendable)?;
        frontend::sync(&mut request.0);
        Ok(request)
    }

    /// Unnamed, so that nothing stays on the server.
    fn push(&mut self, sql: &str, values: &[SqlValue]) -> io::Result<()> {
        let (types, formats) = (values.iter().map(parameter::type_of), values.iter().map(parameter::format_of));
        let write = |value, out: &mut BytesMut| Ok(if parameter::write(value, out) { IsNull::No } else { IsNull::Yes });
        frontend::parse("", sql, types, &mut self.0)?;
        frontend::bind("", "", formats, values, write, [BINARY], &mut self.0)
            .map_err(|_| io::ErrorKind::InvalidInput)?;
        frontend::describe(b'P', "", &mut self.0)?;
        frontend::execute("", 0, &mut self.0)
    }
}

fn unsendable(cause: io::Error) -> DatabaseError {
    error::unsupported(format!("the statement has a NUL, or too many or too large parameters: {cause}"))
}

impl Connection {
    pub(super) fn new(socket: Box<dyn Socket>, address: Address, cancel_request: Vec<u8>) -> Self {
        Self { socket, input: BytesMut::new(), address, cancel_request, state: State::Idle, shapes: HashMap::new() }
    }

    /// Sends a request and reads its response, which is given up if its rows pass `limit` bytes.
    pub(super) async fn exchange(&mut self, request: &Request, wants_rows: bool, limit: usize) -> Response {
        self.state = State::Busy;
        let mut response = Response::default();
        if let Err(cause) = self.converse(request, wants_rows, limit, &mut response).await {
            self.state = State::Closed;
            response.error = Some(error::lost(cause));
        }
        response
    }

    async fn converse(
        &mut self,
        request: &Request,
        wants_rows: bool,
        limit: usize,
        response: &mut Response,
    ) -> io::Result<()> {
        self.socket.write_all(&request.0).await?;
        self.socket.flush().await?;
        let mut room = limit;
        while let Some(message) = self.receive(room.max(ALWAYS_READ)).await? {
            match message {
                Message::RowDescription(body) if wants_rows => {
                    response.columns =
                        body.fields().map(|field| Ok((field.name().into(), field.type_oid()))).collect()?;
                }
                Message::DataRow(row) if wants_rows => {
                    let Some(rest) = room.checked_sub(size_of_val(&row) + row.buffer().len()) else { break };
                    room = rest;
                    response.rows.push(row);
                }
                Message::CommandComplete(body) => response.tags.push(body.tag()?.into()),
                Message::ErrorResponse(body) => {
                    let (error, is_fatal) = error::from_server(&body);
                    response.error = Some(error);
                    if is_fatal {
                        self.state = State::Closed;
                        return Ok(());
                    }
                }
                Message::ReadyForQuery(body) => {
                    self.state = match body.status() {
                        b'I' => State::Idle,
                        b'T' => State::InTransaction,
                        _ => State::Failed,
                    };
                    if self.input.is_empty() && limit - room > ALWAYS_READ {
                        self.input = BytesMut::new();
                    }
                    return Ok(());
                }
                _ => {}
            }
        }
        response.error = Some(error::too_large(limit));
        Ok(())
    }

    /// The next message, or `None` if it is longer than `limit`.
    async fn receive(&mut self, limit: usize) -> io::Result<Option<Message>> {
        loop {
            if Header::parse(&self.input)?.is_some_and(|header| header.len().unsigned_abs() as usize > limit) {
                return Ok(None);
            }
            if let Some(message) = Message::parse(&mut self.input)? {
                return Ok(Some(message));
            }
            if self.input.capacity() == self.input.len() {
                self.input.reserve(READ_SIZE);
            }
            if self.socket.read_buf(&mut self.input).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }

    /// Stops whatever the server is doing, and waits until it has closed the connection, which rolls back.
    ///
    /// Closing alone would not do: the server goes on until it next writes, and holds its locks till then.
    pub(super) async fn abandon(mut self, target: &Target) {
        let mut discard = tokio::io::sink();
        loop {
            if let Ok(mut socket) = target.dial(&self.address).await
                && socket.write_all(&self.cancel_request).await.and(socket.flush().await).is_ok()
            {
                // PgBouncer drops a request whose sender has hung up.
                let _ = socket.read_u8().await;
            }
            let _ = self.socket.shutdown().await;
            if tokio::time::timeout(CANCEL_INTERVAL, tokio::io::copy(&mut self.socket, &mut discard)).await.is_ok() {
                return;
            }
        }
    }
}
