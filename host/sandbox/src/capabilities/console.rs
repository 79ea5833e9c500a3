//! A guest's stdout, stderr and `leveret:host/logging`, as lines in the host's log.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::bindings::logging::{Host, Level};
use crate::instance::State;
use crate::{Invocation, Settings, TextProperty};

/// The target of guests' lines, for `RUST_LOG`.
const TARGET: &str = "guest";
const MAX_LINE_BYTES: usize = 8 << 10;
const MAX_LINES_PER_CALL: usize = 1000;
/// The end of stderr that explains a crash. With the cause before it, it fits the 1 KiB of a header.
const LAST_WORDS_BYTES: usize = 850;

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

/// Shared between an instance's state and its WASI streams.
#[derive(Clone)]
pub(crate) struct Console(Arc<Mutex<Transcript>>);

struct Transcript {
    settings: Arc<Settings>,
    invocation: Option<Arc<dyn Invocation>>,
    lines: usize,
    unfinished: [Vec<u8>; 2],
    last_words: Vec<u8>,
    denial: Option<String>,
}

impl Console {
    pub(crate) fn new(settings: Arc<Settings>) -> Self {
        let transcript = Transcript {
            settings,
            invocation: None,
            lines: 0,
            unfinished: Default::default(),
            last_words: Vec::new(),
            denial: None,
        };
        Self(Arc::new(Mutex::new(transcript)))
    }

    pub(crate) fn pipe(&self, stream: Stream) -> Pipe {
        Pipe { console: self.clone(), stream }
    }

    pub(crate) fn begin(&self, invocation: Option<Arc<dyn Invocation>>) {
        let mut transcript = self.0.lock();
        (transcript.invocation, transcript.lines, transcript.denial) = (invocation, 0, None);
        transcript.last_words.clear();
    }

    pub(crate) fn end(&self) {
        let mut transcript = self.0.lock();
        transcript.finish_line(Stream::Stdout);
        transcript.finish_line(Stream::Stderr);
        transcript.invocation = None;
    }

    /// The run that its lines belong to.
    pub(crate) fn invocation(&self) -> Option<Arc<dyn Invocation>> {
        self.0.lock().invocation.clone()
    }

    /// Logs that the guest was refused `what`, with the `line` of config that would allow it.
    pub(crate) fn deny(&self, what: &str, line: &str) {
        let denial = self.0.lock().settings.denial(what, line);
        self.refuse(denial);
    }

    /// Logs a refusal, and keeps it in case the handler fails because of it.
    pub(crate) fn refuse(&self, denial: String) {
        let mut transcript = self.0.lock();
        transcript.log(Level::Warn, &denial);
        transcript.denial = Some(denial);
    }

    pub(crate) fn with_denial(&self, reason: String) -> String {
        match &self.0.lock().denial {
            Some(denial) => format!("{reason} ({denial})"),
            None => reason,
        }
    }

    /// Adds the end of the call's stderr, where a panic or a traceback is.
    pub(crate) fn with_last_words(&self, cause: String) -> String {
        let transcript = self.0.lock();
        match String::from_utf8_lossy(&transcript.last_words).trim_start_matches(char::REPLACEMENT_CHARACTER).trim() {
            "" => cause,
            last_words => format!("{cause}: {last_words}"),
        }
    }
}

impl Transcript {
    fn write(&mut self, stream: Stream, bytes: &[u8]) {
        if let Stream::Stderr = stream {
            self.last_words.extend(&bytes[bytes.len().saturating_sub(LAST_WORDS_BYTES)..]);
            self.last_words.drain(..self.last_words.len().saturating_sub(LAST_WORDS_BYTES));
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.lines > MAX_LINES_PER_CALL {
                return;
            }
            let line = &mut self.unfinished[stream as usize];
            line.extend(&piece[..piece.len().min(MAX_LINE_BYTES - line.len())]);
            if piece.ends_with(b"\n") {
                self.finish_line(stream);
            }
        }
    }

    fn finish_line(&mut self, stream: Stream) {
        let line = std::mem::take(&mut self.unfinished[stream as usize]);
        let level = match stream {
            Stream::Stdout => Level::Info,
            Stream::Stderr => Level::Warn,
        };
        if !line.trim_ascii().is_empty() {
            self.log(level, String::from_utf8_lossy(&line).trim_end());
        }
    }

    fn log(&mut self, level: Level, text: &str) {
        self.lines += 1;
        let (level, text) = match self.lines {
            ..=MAX_LINES_PER_CALL => (level, &text[..text.floor_char_boundary(MAX_LINE_BYTES)]),
            lines if lines == MAX_LINES_PER_CALL + 1 => {
                (Level::Warn, "too many log lines for one message; the rest are dropped")
            }
            _ => return,
        };
        let component = self.settings.name.as_str();
        let handler = self.invocation.as_ref().map(|invocation| invocation.handler());
        let message_id = self.invocation.as_ref().and_then(|invocation| invocation.text(TextProperty::MessageId));
        // tracing needs each level as a constant.
        match level {
            Level::Trace => tracing::trace!(target: TARGET, component, handler, message_id, "{text}"),
            Level::Debug => tracing::debug!(target: TARGET, component, handler, message_id, "{text}"),
            Level::Info => tracing::info!(target: TARGET, component, handler, message_id, "{text}"),
            Level::Warn => tracing::warn!(target: TARGET, component, handler, message_id, "{text}"),
            Level::Error => tracing::error!(target: TARGET, component, handler, message_id, "{text}"),
        }
    }
}

impl Host for State {
    fn log(&mut self, level: Level, message: String) -> wasmtime::Result<()> {
        if self.enabled(level)? {
            self.console.0.lock().log(level, &message);
        }
        Ok(())
    }

    fn enabled(&mut self, level: Level) -> wasmtime::Result<bool> {
        Ok(match level {
            Level::Trace => tracing::enabled!(target: TARGET, tracing::Level::TRACE),
            Level::Debug => tracing::enabled!(target: TARGET, tracing::Level::DEBUG),
            Level::Info => tracing::enabled!(target: TARGET, tracing::Level::INFO),
            Level::Warn => tracing::enabled!(target: TARGET, tracing::Level::WARN),
            Level::Error => tracing::enabled!(target: TARGET, tracing::Level::ERROR),
        })
    }
}

/// One of a guest's two output streams. It is always ready.
#[derive(Clone)]
pub(crate) struct Pipe {
    console: Console,
    stream: Stream,
}

impl IsTerminal for Pipe {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Pipe {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Pipe {
    async fn ready(&mut self) {}
}

impl OutputStream for Pipe {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.console.0.lock().write(self.stream, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.console.0.lock().write(self.stream, bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
