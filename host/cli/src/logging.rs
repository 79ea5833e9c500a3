//! Logs go to stderr: text on a terminal, and JSON lines anywhere else.

use std::fmt::Write;
use std::io::{IsTerminal, stderr};

use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::debug_fn;

/// lapin logs every failure that it also returns, and the worker reports those with their context.
const DEFAULT_FILTER: &str = "info,lapin=off,amq_protocol=off,wasmtime=error";

pub fn start() {
    let filter = format!("{DEFAULT_FILTER},{}", std::env::var("RUST_LOG").unwrap_or_default());
    let logs = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(filter))
        .with_writer(stderr)
        .log_internal_errors(false);
    if !stderr().is_terminal() {
        return logs.json().flatten_event(true).with_current_span(false).with_span_list(false).init();
    }
    let fields = debug_fn(|line, field, value| {
        if field.name() != "message" {
            write!(line, "{field}=")?;
        }
        line.write_str(&printable(&format!("{value:?}")))
    });
    logs.with_target(false).fmt_fields(fields.delimited(" ")).init();
}

/// Text from a guest or a message, made unable to start a line or steer a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        // The ranges are Unicode's line separators and direction overrides.
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            let _ = write!(shown, "{}", character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_cannot_forge_a_line_or_steer_a_terminal() {
        assert_eq!(super::printable("é\r\n INFO ready\x1b[2J\u{202e}"), r"é\r\n INFO ready\u{1b}[2J\u{202e}");
    }
}
