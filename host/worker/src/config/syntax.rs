//! What to do about a config that is not TOML.

use std::path::Path;

/// `line` is the one on which the parser stopped.
pub(super) fn advice(path: &Path, line: &str) -> &'static str {
    if path.extension().is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|other| extension == *other)) {
        "the config is a TOML file; name a contract with `--contract FILE`"
    } else if line.contains('\u{a0}') {
        "this line holds a no-break space: type a plain space"
    } else if line.contains('\r') {
        "save the file with LF or CRLF line endings"
    } else if line.starts_with("```") {
        "remove this Markdown fence, and the one at the end"
    } else {
        "write each setting once, as `key = value`, with quotes around text, times and sizes"
    }
}
