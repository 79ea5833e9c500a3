//! Collects the diagnostics of one file while it is read, resolved and checked.

use std::path::Path;

use crate::diagnostic::{Diagnostic, Diagnostics, Severity, Source, suggest};

/// A suggestion compares with every known name, so a file full of unknown ones gets only this many.
const MAX_SUGGESTIONS: usize = 100;

/// A byte range of the file.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

pub(crate) struct Report {
    source: Source,
    found: Vec<Diagnostic>,
    suggestions: usize,
}

impl Report {
    pub fn new(path: &Path, text: &str) -> Self {
        Self { source: Source::new(path, text), found: Vec::new(), suggestions: 0 }
    }

    pub fn error(&mut self, at: Span, message: impl Into<String>, help: impl Into<String>) {
        self.add(at, Diagnostic::error(message).help(help));
    }

    pub fn warning(&mut self, at: Span, message: impl Into<String>, help: impl Into<String>) {
        self.add(at, Diagnostic::warning(message).help(help));
    }

    fn add(&mut self, at: Span, diagnostic: Diagnostic) {
        self.found.push(diagnostic.at(&self.source, at.start..at.end));
    }

    /// Reports an unknown word and returns the one that was probably meant. Callers carry on with that one, so that a
    /// typo is one error and not the first of many.
    pub fn unknown<'a>(
        &mut self,
        at: Span,
        message: String,
        word: &str,
        known: impl IntoIterator<Item = &'a str>,
        otherwise: String,
    ) -> Option<&'a str> {
        self.suggestions += 1;
        let meant = if self.suggestions <= MAX_SUGGESTIONS { suggest(word, known) } else { None };
        self.error(at, message, meant.map_or(otherwise, |meant| format!("did you mean `{meant}`?")));
        meant
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    pub fn line(&self, at: Span) -> usize {
        self.source.line(at.start)
    }

    /// For a caller that has reported why it cannot go on.
    pub fn into_errors(self) -> Diagnostics {
        self.finish().unwrap_or_else(|errors| errors)
    }

    /// The errors if there are any, and else the warnings, in the file's order.
    pub fn finish(mut self) -> Result<Diagnostics, Diagnostics> {
        self.found.sort_by(|a, b| (a.position(), a.message()).cmp(&(b.position(), b.message())));
        // A mistake under an anchor is met once for each alias.
        self.found.dedup();
        let (errors, warnings): (Vec<_>, Vec<_>) =
            self.found.into_iter().partition(|diagnostic| diagnostic.severity() == Severity::Error);
        if errors.is_empty() { Ok(warnings.into_iter().collect()) } else { Err(errors.into_iter().collect()) }
    }
}

/// Lists words for a message: "`a`, `b` or `c`".
pub(crate) fn one_of<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let mut words: Vec<String> = words.into_iter().map(|word| format!("`{word}`")).collect();
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} or {last}", words.join(", ")) }
}
