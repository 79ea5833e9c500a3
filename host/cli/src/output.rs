//! What the commands that move messages print: JSON that cannot steer a terminal, and progress.

use std::fmt::Write;

use indicatif::{ProgressBar, ProgressStyle};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::logging::printable;

/// Valid JSON text on one line, with the same meaning, and with escapes for what JSON lets through to a terminal.
pub fn json_line(json: &str) -> String {
    let mut line = String::with_capacity(json.len());
    for character in json.trim_start_matches('\u{feff}').chars() {
        match character {
            // A string cannot hold these as they are, so they are white space.
            '\r' | '\n' | '\t' => {}
            ' '..='~' => line.push(character),
            _ if printable(character.encode_utf8(&mut [0; 4])).starts_with('\\') => {
                let _ = write!(line, "\\u{:04x}", u32::from(character));
            }
            _ => line.push(character),
        }
    }
    line
}

/// A bar on stderr, or a spinner if the total is unknown. Nothing is drawn unless stderr is a terminal.
pub fn progress(total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{bar:40} {percent:>3}%  {msg}  {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {msg}"),
    };
    bar.with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()))
}

/// Is cancelled by Ctrl-C or SIGTERM, so that a command can finish what is in flight. A second signal ends the process.
pub fn interruption() -> std::io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let interrupted = CancellationToken::new();
    let token = interrupted.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if token.is_cancelled() {
                eprintln!("error: stopped without waiting; what was in flight may or may not have arrived");
                std::process::exit(1);
            }
            token.cancel();
        }
    });
    Ok(interrupted)
}

#[cfg(test)]
mod tests {
    #[test]
    fn json_keeps_its_meaning_and_cannot_steer_a_terminal() {
        let line = super::json_line("\u{feff}{\r\n\t\"é\": \"\u{9b}2J\u{202e}\u{7f}\\n\"\n}");
        assert_eq!(line, r#"{"é": "\u009b2J\u202e\u007f\n"}"#);
    }
}
