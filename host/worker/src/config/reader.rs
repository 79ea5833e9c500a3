//! Walks a TOML document, and turns every mistake in it into a diagnostic with a position.

use std::cell::RefCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use leveret_contract::diagnostic::{Diagnostic, Diagnostics, Source, suggest};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::variables;

/// Values that may depend on variables, which only the commands that use them need to have.
#[derive(Debug, Clone)]
pub struct Deferred<T> {
    value: T,
    unresolved: Diagnostics,
}

impl<T> Deferred<T> {
    /// The values, or the variables that they lack.
    pub fn get(&self) -> Result<&T, Diagnostics> {
        if self.unresolved.is_empty() { Ok(&self.value) } else { Err(self.unresolved.clone()) }
    }

    /// The values, with a default for each whose variable is not set.
    pub fn or_defaults(&self) -> &T {
        &self.value
    }
}

pub(super) struct Reader<'a> {
    source: &'a Source,
    folder: &'a Path,
    problems: RefCell<Diagnostics>,
    /// Present inside [`Reader::deferred`].
    unresolved: RefCell<Option<Diagnostics>>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(source: &'a Source, folder: &'a Path) -> Self {
        Self { source, folder, problems: RefCell::default(), unresolved: RefCell::default() }
    }

    pub(super) fn root(&'a self, document: &'a DeTable<'a>) -> Table<'a> {
        Table { reader: self, path: String::new(), span: 0..0, entries: Some(document), known: RefCell::default() }
    }

    /// Reads values whose variables may be missing without that being a mistake in the file.
    pub(super) fn deferred<T>(&self, read: impl FnOnce() -> T) -> Deferred<T> {
        self.unresolved.replace(Some(Diagnostics::default()));
        let value = read();
        Deferred { value, unresolved: self.unresolved.take().unwrap_or_default() }
    }

    pub(super) fn problems(&self) -> Diagnostics {
        self.problems.take()
    }

    fn report(&self, problem: Diagnostic, span: Range<usize>) {
        self.problems.borrow_mut().push(problem.at(self.source, span));
    }
}

/// A table, which may be absent. When dropped, it reports the keys that nobody asked for.
pub(super) struct Table<'a> {
    pub(super) reader: &'a Reader<'a>,
    path: String,
    span: Range<usize>,
    entries: Option<&'a DeTable<'a>>,
    known: RefCell<Vec<&'static str>>,
}

impl<'a> Table<'a> {
    pub(super) fn get(&self, key: &'static str) -> Option<Entry<'a>> {
        self.known.borrow_mut().push(key);
        self.entries?.get(key).map(|value| self.entry(key, value))
    }

    /// Like [`Table::get`], but its absence is a mistake. `example` shows a value.
    pub(super) fn require(&self, key: &'static str, example: &str) -> Option<Entry<'a>> {
        let entry = self.get(key);
        if entry.is_none() && self.entries.is_some() {
            let problem = Diagnostic::error(format!("`{}` is missing", self.path_of(key)))
                .help(format!("add `{key} = {example}`"));
            self.reader.report(problem, self.span.clone());
        }
        entry
    }

    pub(super) fn parse<T>(&self, key: &'static str, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        self.get(key)?.parse(parse)
    }

    pub(super) fn items(&self, key: &'static str) -> Vec<Entry<'a>> {
        self.get(key).map(Entry::items).unwrap_or_default()
    }

    pub(super) fn table(&self, key: &'static str) -> Table<'a> {
        let absent = || Table {
            reader: self.reader,
            path: self.path_of(key),
            span: 0..0,
            entries: None,
            known: RefCell::default(),
        };
        self.get(key).map_or_else(absent, Entry::table)
    }

    /// The entries of a table whose keys are the user's to choose.
    pub(super) fn into_entries(mut self) -> Vec<(String, Entry<'a>)> {
        let entries = self.entries.take().into_iter().flatten();
        entries.map(|(key, value)| (key.get_ref().to_string(), self.entry(key.get_ref(), value))).collect()
    }

    fn entry(&self, key: &str, value: &'a Spanned<DeValue<'a>>) -> Entry<'a> {
        Entry { reader: self.reader, path: self.path_of(key), value }
    }

    fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() { key.into() } else { format!("{}.{key}", self.path) }
    }
}

impl Drop for Table<'_> {
    fn drop(&mut self) {
        let known = self.known.take();
        for (key, _) in self.entries.into_iter().flatten().filter(|(key, _)| !known.contains(&key.get_ref().as_ref())) {
            let help = match suggest(key.get_ref(), known.iter().copied()) {
                Some(close) => format!("did you mean `{close}`?"),
                None => format!("the keys here are {}", known.join(", ")),
            };
            self.reader.report(
                Diagnostic::error(format!("unknown key `{}`", self.path_of(key.get_ref()))).help(help),
                key.span(),
            );
        }
    }
}

/// One value. A method that finds it wrong reports that and gives nothing.
pub(super) struct Entry<'a> {
    reader: &'a Reader<'a>,
    path: String,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Entry<'a> {
    pub(super) fn span(&self) -> Range<usize> {
        self.value.span()
    }

    pub(super) fn raw(&self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    pub(super) fn refuse(&self, why: &str) {
        self.reader.report(Diagnostic::error(format!("`{}`: {why}", self.path)), self.span());
    }

    /// Fills in variables, then parses. `parse` must not quote its input, which may be a secret.
    pub(super) fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        let written = match self.raw() {
            DeValue::String(text) => text.to_string(),
            DeValue::Boolean(flag) => flag.to_string(),
            DeValue::Float(number) => number.as_str().to_owned(),
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string(), |number| number.to_string()),
            other => {
                self.refuse(&format!("expected one value, and found this {}", other.type_str()));
                return None;
            }
        };
        let why = match variables::fill(&written, self.reader.folder, &|name| std::env::var(name).ok())
            .and_then(|text| parse(&text))
        {
            Ok(value) => return Some(value),
            Err(why) => why,
        };
        match &mut *self.reader.unresolved.borrow_mut() {
            Some(unresolved) if written.contains("${") => {
                unresolved
                    .push(Diagnostic::error(format!("`{}`: {why}", self.path)).at(self.reader.source, self.span()));
            }
            _ => self.refuse(&why),
        }
        None
    }

    pub(super) fn text(&self) -> Option<String> {
        self.parse(|text| Ok(text.to_owned()))
    }

    /// A path, taken relative to the file.
    pub(super) fn path(&self) -> Option<PathBuf> {
        self.parse(|path| Ok(self.reader.folder.join(path)))
    }

    /// The text of the file that this path names. Only the commands that use it need the file.
    pub(super) fn file(&self) -> Option<String> {
        let path = self.path()?;
        let read = std::fs::read_to_string(&path);
        if let (Err(error), Some(unresolved)) = (&read, &mut *self.reader.unresolved.borrow_mut()) {
            let problem = Diagnostic::error(format!("`{}`: cannot read {}: {error}", self.path, path.display()));
            unresolved.push(problem.at(self.reader.source, self.span()));
        }
        read.ok()
    }

    /// The items of a list. A single value counts as a list of one.
    pub(super) fn items(self) -> Vec<Entry<'a>> {
        match self.raw() {
            DeValue::Array(items) => {
                items.iter().map(|value| Entry { reader: self.reader, path: self.path.clone(), value }).collect()
            }
            _ => vec![self],
        }
    }

    pub(super) fn table(self) -> Table<'a> {
        let entries = self.raw().as_table();
        if entries.is_none() {
            self.refuse(&format!("expected a table, and found this {}", self.raw().type_str()));
        }
        Table { reader: self.reader, span: self.span(), path: self.path, entries, known: RefCell::default() }
    }

    /// The value as JSON, for arguments that go to the broker as they are.
    pub(super) fn json(self) -> Option<serde_json::Value> {
        match self.raw() {
            DeValue::String(_) => self.text().map(Into::into),
            DeValue::Array(_) => self.items().into_iter().map(Entry::json).collect(),
            DeValue::Table(_) => {
                self.table().into_entries().into_iter().map(|(key, entry)| Some((key, entry.json()?))).collect()
            }
            _ => self.parse(|text| serde_json::from_str(text).map_err(|_| "expected a finite number".into())),
        }
    }
}
