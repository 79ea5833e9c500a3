//! Messages from a file or stdin, and the headers that go with them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use lapin::types::AMQPValue;
use leveret_client::{Invalid, headers};
use leveret_contract::Payload;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const READ_AHEAD: usize = 256;
/// Far above what a broker takes. It keeps an endless line from filling memory.
const MAX_MESSAGE_BYTES: u64 = 512 << 20;

#[derive(clap::Args)]
pub struct InputArgs {
    /// JSON, or JSON Lines for several messages; any bytes for a `bytes` payload [default: stdin]
    file: Option<PathBuf>,
    /// A header. A value that is JSON, such as 3, true or '"3"', is sent as that type; any other as text
    #[arg(short = 'H', long = "header", value_name = "NAME=VALUE", value_parser = header)]
    pub headers: Vec<(String, AMQPValue)>,
}

/// One message's body, and the line on which it starts.
pub struct Record {
    pub line: usize,
    pub body: Bytes,
    /// How many bytes of the input have been read with it.
    pub end: u64,
}

impl InputArgs {
    fn path(&self) -> Option<&PathBuf> {
        self.file.as_ref().filter(|path| path.as_os_str() != "-")
    }

    /// The input's size, if it is a file.
    pub fn size(&self) -> Option<u64> {
        let metadata = std::fs::metadata(self.path().map_or(Path::new("/dev/stdin"), PathBuf::as_path)).ok()?;
        metadata.is_file().then_some(metadata.len())
    }

    /// Reads on a thread of its own, a little ahead of whoever takes the records.
    pub fn records(&self, payload: &Payload) -> Result<mpsc::Receiver<Result<Record>>> {
        let source: Box<dyn Read + Send> = match self.path() {
            Some(path) => Box::new(File::open(path).with_context(|| unreadable(path))?),
            None => {
                if io::stdin().is_terminal() {
                    eprintln!("Reading messages from the terminal; end with Ctrl-D.");
                }
                Box::new(io::stdin())
            }
        };
        let mut records = Records::new(BufReader::with_capacity(1 << 16, source));
        let is_json = matches!(payload, Payload::Json(_));
        let ((sender, receiver), runtime) = (mpsc::channel(READ_AHEAD), Handle::current());
        std::thread::spawn(move || {
            if !is_json {
                return drop(sender.blocking_send(records.whole()));
            }
            // Room for many at once, so that a slower taker does not wake this thread for each.
            while let Ok(places) = runtime.block_on(sender.reserve_many(READ_AHEAD / 2)) {
                for place in places {
                    let Some(record) = records.next_json().transpose() else { return };
                    let failed = record.is_err();
                    place.send(record);
                    if failed {
                        return;
                    }
                }
            }
        });
        Ok(receiver)
    }
}

fn unreadable(path: &Path) -> String {
    if path.to_string_lossy().starts_with(['{', '[']) {
        "a message must be in a file, or piped in as with `echo '{}' | leveret ...`".into()
    } else {
        format!("cannot read {}", path.display())
    }
}

struct Records<R> {
    source: R,
    line: usize,
    offset: u64,
    found: bool,
}

impl<R: BufRead> Records<R> {
    fn new(source: R) -> Self {
        Self { source, line: 0, offset: 0, found: false }
    }

    fn whole(&mut self) -> Result<Record> {
        let mut body = Vec::new();
        self.source.by_ref().take(MAX_MESSAGE_BYTES + 1).read_to_end(&mut body).context("cannot read the input")?;
        within_limit(&body)?;
        Ok(Record { line: 1, end: body.len() as u64, body: body.into() })
    }

    /// A record is a line, or a value that is spread over several. One that is not JSON is passed on as it
    /// is, so that it is reported in the same way as one that breaks its schema.
    fn next_json(&mut self) -> Result<Option<Record>> {
        let mut body = Vec::new();
        while body.trim_ascii().is_empty() {
            body.clear();
            if !self.read_line(&mut body)? {
                return if self.found { Ok(None) } else { bail!("the input holds no message") };
            }
            if body.starts_with(BYTE_ORDER_MARK) {
                body.drain(..BYTE_ORDER_MARK.len());
            }
        }
        let line = self.line;
        self.found = true;
        let (mut nesting, mut scanned) = (Nesting::default(), 0);
        while nesting.stays_open(&body[scanned..]) {
            scanned = body.len();
            if !self.read_line(&mut body)? {
                break;
            }
        }
        body.truncate(body.trim_ascii_end().len());
        Ok(Some(Record { line, body: body.into(), end: self.offset }))
    }

    fn read_line(&mut self, body: &mut Vec<u8>) -> Result<bool> {
        self.line += 1;
        let read = self
            .source
            .by_ref()
            .take(MAX_MESSAGE_BYTES + 1)
            .read_until(b'\n', body)
            .context("cannot read the input")?;
        within_limit(body)?;
        if let Err(error) = str::from_utf8(&body[body.len() - read..]) {
            bail!("line {} is not UTF-8 text ({error}); save the input as UTF-8", self.line);
        }
        self.offset += read as u64;
        Ok(read > 0)
    }
}

/// Why a record was refused, with the fix if its file is not in the form that it seems to be meant in.
pub fn explain(Invalid(cause): Invalid, body: &[u8]) -> Invalid {
    let is_syntax = cause.contains("not JSON");
    let fix = match body.trim_ascii_start() {
        [b'[', ..] if cause.contains("top level") => "; to send each element as a message, use `jq -c '.[]'`",
        [b'#' | b'/' | b'`', ..] if is_syntax => "; JSON has no comments or code fences",
        _ if is_syntax && body.contains(&b'\r') && !body.contains(&b'\n') => {
            "; end lines with LF or CRLF, not CR alone"
        }
        _ => "",
    };
    // The parser counts from the record's own first line, which the caller names.
    Invalid(cause.replace(" at line 1 column ", " at column ") + fix)
}

fn within_limit(body: &[u8]) -> Result<()> {
    anyhow::ensure!(body.len() as u64 <= MAX_MESSAGE_BYTES, "a message is over {} MiB", MAX_MESSAGE_BYTES >> 20);
    Ok(())
}

/// Finds the line on which a value ends. serde_json's own stream cannot go on after a bad one.
#[derive(Default)]
struct Nesting(i64);

impl Nesting {
    fn stays_open(&mut self, line: &[u8]) -> bool {
        let (mut bytes, mut in_string) = (line.iter(), false);
        while let Some(byte) = bytes.next() {
            match (byte, in_string) {
                (b'"', _) => in_string = !in_string,
                (b'\\', true) => drop(bytes.next()),
                (b'{' | b'[', false) => self.0 += 1,
                (b'}' | b']', false) => self.0 -= 1,
                _ => {}
            }
        }
        self.0 > 0 && !in_string
    }
}

fn header(text: &str) -> Result<(String, AMQPValue), String> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    if !lapin::types::is_sendable_short_string(name) {
        return Err("a header's name is at most 255 bytes".into());
    }
    // Only where nothing is lost: an id such as 1e5 or 1.10 stays text.
    let typed = serde_json::from_str::<serde_json::Value>(value).ok().filter(|json| match json.as_number() {
        Some(number) => number.to_string() == value && (number.is_i64() || value.contains('.')),
        None => true,
    });
    Ok((name.into(), headers::value_from_json(&typed.unwrap_or_else(|| value.into()))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<(usize, String)> {
        let mut records = Records::new(text.as_bytes());
        std::iter::from_fn(|| records.next_json().unwrap())
            .map(|record| (record.line, String::from_utf8(record.body.into()).unwrap()))
            .collect()
    }

    #[test]
    fn lines_and_spread_values_are_both_records() {
        let records = split("\u{feff}{\"a\":1}\r\n\r\n{\n \"b\": \"}\\\"\"\n}\nnot json\n{\"cut\": \"sho\n[2]");
        let expected =
            [(1, "{\"a\":1}"), (3, "{\n \"b\": \"}\\\"\"\n}"), (6, "not json"), (7, "{\"cut\": \"sho"), (8, "[2]")];
        assert_eq!(records, expected.map(|(line, body)| (line, body.to_owned())));
    }

    #[test]
    fn a_header_is_typed_only_where_nothing_is_lost() {
        let value = |text: &str| headers::to_json(&header(&format!("h={text}")).unwrap().1).to_string();
        assert_eq!(["3", "true", "1.5", "\"3\""].map(value), ["3", "true", "1.5", "\"3\""]);
        assert_eq!(["007", "1e5", "1.10", "a=b"].map(value), ["\"007\"", "\"1e5\"", "\"1.10\"", "\"a=b\""]);
    }
}
