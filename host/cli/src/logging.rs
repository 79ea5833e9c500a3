//! Logs go to stderr: text on a terminal, and JSON lines anywhere else.

use std::fmt::{self, Write};
use std::io::{IsTerminal, stderr};
use std::time::SystemTime;

use console::{Style, style};
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use crate::output::printable;

/// lapin logs every failure that it also returns, and the worker reports those with their context.
const DEFAULT_FILTER: &str = "info,lapin=off,amq_protocol=off,wasmtime=error,opentelemetry=warn";
/// The target of lines that `RUST_LOG` cannot turn off.
const FATAL: &str = "fatal";
/// As wide as a line's time and level.
const MARGIN: &str = "                ";

/// A command that `serves` writes nothing but JSON where its logs are JSON, not even when it panics.
pub fn start(serves: bool) {
    let filter = format!("{DEFAULT_FILTER},{},{FATAL}=error", std::env::var("RUST_LOG").unwrap_or_default());
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(filter))
        .with_writer(stderr)
        .log_internal_errors(false)
        .event_format(if is_json() { Format::Json } else { Format::Text })
        .init();
    if serves && is_json() {
        std::panic::set_hook(Box::new(|panic| fatal(&panic.to_string())));
    }
}

pub fn is_json() -> bool {
    !stderr().is_terminal()
}

pub fn fatal(message: &str) {
    tracing::error!(target: FATAL, "{message}");
}

enum Format {
    Json,
    Text,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Format {
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let (now, level, target) = (SystemTime::now(), *event.metadata().level(), event.metadata().target());
        let mut fields = Fields::default();
        event.record(&mut fields);
        let Fields(mut fields) = fields;
        // Where a library that uses the `log` crate was in its source.
        fields.retain(|name, _| !name.starts_with("log.") || name == "log.target");
        if let Some(trace) = leveret_worker::current_trace() {
            fields.insert("trace_id".into(), trace.to_string().into());
        }
        match self {
            Self::Text => text(&mut out, now, level, fields),
            Self::Json => {
                let mut line = Map::new();
                line.insert("timestamp".into(), humantime::format_rfc3339_micros(now).to_string().into());
                line.insert("level".into(), level.as_str().into());
                line.extend(fields);
                line.insert("target".into(), target.into());
                writeln!(out, "{}", Value::Object(line))
            }
        }
    }
}

/// One line, with any further lines of its message or fields below it, behind a bar that no real line has.
fn text(out: &mut impl Write, now: SystemTime, level: Level, mut fields: Map<String, Value>) -> fmt::Result {
    let (faint, plain) = (Style::new().for_stderr().dim(), Style::new().for_stderr());
    let colour = match level {
        Level::ERROR => plain.red().bold(),
        Level::WARN => plain.yellow(),
        Level::INFO => plain.green(),
        _ => plain.blue(),
    };
    let time = humantime::format_rfc3339_seconds(now).to_string();
    let time = time.split_once('T').map_or(&*time, |(_, time)| time);
    let message = fields.shift_remove("message");
    let mut below: Vec<_> =
        message.as_ref().and_then(Value::as_str).unwrap_or_default().lines().map(printable).collect();
    let headline = if below.is_empty() { String::new() } else { below.remove(0) };
    write!(
        out,
        "{} {:>5}  {}",
        faint.apply_to(time),
        colour.apply_to(level.as_str()),
        style(headline).for_stderr().bold()
    )?;

    let mut gap = "  ";
    for (name, value) in &fields {
        let shown = match value.as_str() {
            Some(text) if text.contains('\n') => {
                below.extend(format!("{name}: {text}").lines().map(printable));
                continue;
            }
            Some(text) if !text.is_empty() && !text.contains([' ', '"', '=']) => printable(text),
            _ => printable(&value.to_string()),
        };
        // Ids are for searching, and would drown what is for reading.
        let shown = if name.ends_with("_id") { faint.apply_to(shown).to_string() } else { shown };
        write!(out, "{}{}{shown}", std::mem::replace(&mut gap, " "), faint.apply_to(format!("{name}=")))?;
    }
    writeln!(out)?;
    below.iter().try_for_each(|line| writeln!(out, "{MARGIN} {} {line}", faint.apply_to('│')))
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn add(&mut self, field: &Field, value: impl Into<Value>) {
        self.0.insert(field.name().into(), value.into());
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.add(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.add(field, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn further_lines_go_below_and_a_value_cannot_pass_for_a_field() {
        let fields = serde_json::json!({
            "message": "dropped\n00:00:00Z  INFO  ready", "attempt": 2, "id": "a b=c", "reason": "crashed\n\x1b[2J", "kind": "trap",
        });
        let mut out = String::new();
        text(&mut out, SystemTime::UNIX_EPOCH, Level::WARN, fields.as_object().unwrap().clone()).unwrap();
        let expected = r#"00:00:00Z  WARN  dropped  attempt=2 id="a b=c" kind=trap
                 │ 00:00:00Z  INFO  ready
                 │ reason: crashed
                 │ \u{1b}[2J
"#;
        assert_eq!(console::strip_ansi_codes(&out), expected);
    }
}
