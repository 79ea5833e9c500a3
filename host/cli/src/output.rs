//! What commands print: text and JSON that cannot steer a terminal, and progress.

use std::fmt::Write;

use indicatif::{ProgressBar, ProgressStyle};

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

#[cfg(test)]
mod tests {
    #[test]
    fn text_cannot_forge_a_line_or_steer_a_terminal() {
        assert_eq!(super::printable("é\r\n INFO ready\x1b[2J\u{202e}"), r"é\r\n INFO ready\u{1b}[2J\u{202e}");
    }

    #[test]
    fn json_keeps_its_meaning_and_cannot_steer_a_terminal() {
        let line = super::json_line("\u{feff}{\r\n\t\"é\": \"\u{9b}2J\u{202e}\u{7f}\\n\"\n}");
        assert_eq!(line, r#"{"é": "\u009b2J\u202e\u007f\n"}"#);
    }
}
