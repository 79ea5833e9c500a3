//! Errors and warnings about a file, each with its place and its fix. They print as plain text.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// An excerpt shows at most this many characters before the place, and twice as many from it on.
const EXCERPT_REACH: usize = 80;
/// Columns are counted from a checkpoint at most this many bytes back, since JSON may be one huge line.
const CHECKPOINT_BYTES: usize = 1024;

/// A file's text, indexed so that finding a place does not scan it.
#[derive(Debug, Clone)]
pub struct Source {
    path: PathBuf,
    text: String,
    line_starts: Vec<usize>,
    characters_at_checkpoints: Vec<usize>,
}

impl Source {
    /// Indexes `text`. The path only labels messages.
    pub fn new(path: &Path, text: &str) -> Self {
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let running_counts = text.as_bytes().chunks(CHECKPOINT_BYTES).scan(0, |total, chunk| {
            *total += count_characters(chunk);
            Some(*total)
        });
        let characters_at_checkpoints = std::iter::once(0).chain(running_counts).collect();
        Self { path: path.to_owned(), text: text.to_owned(), line_starts, characters_at_checkpoints }
    }

    /// The line that holds a byte offset, counting from 1.
    pub fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    fn characters_before(&self, offset: usize) -> usize {
        let checkpoint = offset / CHECKPOINT_BYTES;
        self.characters_at_checkpoints[checkpoint]
            + count_characters(&self.text.as_bytes()[checkpoint * CHECKPOINT_BYTES..offset])
    }

    fn locate(&self, range: Range<usize>) -> Location {
        let start = self.text.floor_char_boundary(range.start);
        let line = self.line(start);
        let line_start = self.line_starts[line - 1];
        let line_end = self.line_starts.get(line).map_or(self.text.len(), |next| next - 1);
        let column = self.characters_before(start) - self.characters_before(line_start) + 1;

        let before = &self.text[line_start..start];
        let before = &before[before.char_indices().nth_back(EXCERPT_REACH - 1).map_or(0, |(at, _)| at)..];
        let after = self.text[start..line_end].trim_end_matches('\r');
        let after = &after[..after.char_indices().nth(2 * EXCERPT_REACH).map_or(after.len(), |(at, _)| at)];
        let width = after.char_indices().take_while(|(at, _)| start + at < range.end).count();
        Location {
            path: self.path.clone(),
            line,
            column,
            excerpt: before.chars().chain(after.chars()).map(|c| if c.is_control() { ' ' } else { c }).collect(),
            indent: before.chars().count(),
            width: width.max(1),
        }
    }
}

fn count_characters(utf8: &[u8]) -> usize {
    utf8.iter().filter(|byte| **byte & 0xC0 != 0x80).count()
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Location {
    path: PathBuf,
    line: usize,
    column: usize,
    excerpt: String,
    indent: usize,
    width: usize,
}

/// Whether a diagnostic stops the file from being used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// One thing that is wrong.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    severity: Severity,
    message: String,
    location: Option<Box<Location>>,
    help: Option<String>,
}

impl Diagnostic {
    /// Something that must be fixed.
    pub fn error(message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, message: message.into(), location: None, help: None }
    }

    /// Something that is probably not meant.
    pub fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    /// Points at a byte range of a file.
    #[must_use]
    pub fn at(self, source: &Source, range: Range<usize>) -> Self {
        Self { location: Some(Box::new(source.locate(range))), ..self }
    }

    /// Says how to fix it.
    #[must_use]
    pub fn help(self, text: impl Into<String>) -> Self {
        Self { help: Some(text.into()), ..self }
    }

    /// Whether it is an error or a warning.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// What is wrong, without the place or the fix.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line and column that it points at, counting from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.location.as_ref().map(|location| (location.line, location.column))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
        };
        write!(f, "{severity}: {}", Printable(&self.message))?;
        let gutter = " ".repeat(self.position().map_or(1, |(line, _)| line.to_string().len()));
        if let Some(Location { path, line, column, excerpt, indent, width }) = self.location.as_deref() {
            write!(f, "\n{gutter}--> {}:{line}:{column}", path.display())?;
            write!(f, "\n{line} | {}", excerpt.trim_end())?;
            write!(f, "\n{gutter} | {}{}", " ".repeat(*indent), "^".repeat(*width))?;
        }
        self.help.iter().try_for_each(|help| write!(f, "\n{gutter} = help: {}", Printable(help)))
    }
}

/// Messages quote the user's names, which must not reach a terminal as control sequences.
pub(crate) struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            c if c.is_control() && c != '\n' => write!(f, "{}", c.escape_default()),
            c => write!(f, "{c}"),
        })
    }
}

/// Everything that is wrong with a file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// Adds one.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Each of them.
    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter()
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(diagnostics: I) -> Self {
        Self(diagnostics.into_iter().collect())
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter()
            .enumerate()
            .try_for_each(|(index, diagnostic)| write!(f, "{}{diagnostic}", if index == 0 { "" } else { "\n\n" }))
    }
}

impl std::error::Error for Diagnostics {}

/// The known name that `unknown` is most likely a misspelling of. Case, `-` and `_` count for nothing.
pub fn suggest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_COMPARED: usize = 255;
    let fold = |name: &str| -> String {
        name.chars().filter(|c| !matches!(c, '-' | '_')).flat_map(char::to_lowercase).take(LONGEST_COMPARED).collect()
    };
    let unknown = fold(unknown);
    let tolerance = (unknown.len() / 3).clamp(1, 3);
    known
        .into_iter()
        .map(|name| (name, fold(name)))
        .filter(|(_, folded)| folded.len().abs_diff(unknown.len()) <= tolerance)
        .map(|(name, folded)| (name, strsim::osa_distance(&unknown, &folded)))
        .filter(|(_, distance)| *distance <= tolerance && *distance < unknown.len())
        .min_by_key(|(_, distance)| *distance)
        .map(|(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_far_along_one_line_has_its_column_and_a_short_excerpt() {
        let text = format!("first\n{}here{}", "é".repeat(5000), "z".repeat(5000));
        let start = text.find("here").unwrap();
        let diagnostic = Diagnostic::error("no").at(&Source::new(Path::new("f"), &text), start..start + 4);
        assert_eq!(diagnostic.position(), Some((2, 5001)));
        assert!(diagnostic.to_string().len() < 600);
    }

    #[test]
    fn a_place_past_the_end_points_at_the_end() {
        let diagnostic = Diagnostic::error("no").at(&Source::new(Path::new("f"), "a\n"), 9..12);
        assert_eq!(diagnostic.position(), Some((2, 1)));
    }

    #[test]
    fn only_near_names_are_suggested() {
        let known = ["deadLetter", "durable", "type"];
        assert_eq!(suggest("dead_letter", known), Some("deadLetter"));
        assert_eq!(suggest("tpye", known), Some("type"));
        assert_eq!(suggest("colour", known), None);
    }
}
