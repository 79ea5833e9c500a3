//! Parts of an AsyncAPI document, with `$ref` followed within it and into local files. Nothing is ever fetched.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::diagnostic::{Diagnostic, Diagnostics, Source};
use crate::document::{self, Content, Node};

/// A chain of references longer than this is taken for a loop.
const MAX_HOPS: usize = 32;

pub(super) type Result<T> = std::result::Result<T, Diagnostics>;

#[derive(Default)]
pub(super) struct Library {
    files: RefCell<HashMap<PathBuf, Rc<File>>>,
}

struct File {
    path: PathBuf,
    source: Source,
    root: Node,
}

impl Library {
    pub fn open(&self, path: &Path) -> Result<Part<'_>> {
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let known = self.files.borrow().get(&identity).cloned();
        let file = match known {
            Some(file) => file,
            None => {
                let text = document::read_file(path)?;
                let (root, report) = document::parse(&text, path)?;
                let source = report.source().clone();
                report.finish()?;
                let file = Rc::new(File { path: path.to_owned(), source, root });
                self.files.borrow_mut().insert(identity, file.clone());
                file
            }
        };
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Part { library: self, node: file.root.clone(), file, name })
    }
}

/// A value in one of the files.
#[derive(Clone)]
pub(super) struct Part<'a> {
    library: &'a Library,
    file: Rc<File>,
    node: Node,
    /// The key that it is written under.
    pub name: String,
}

impl<'a> Part<'a> {
    /// Equal for two parts that are the same value, however they were reached.
    pub fn identity(&self) -> *const Content {
        Rc::as_ptr(&self.node.content)
    }

    pub fn to_json(&self) -> Value {
        self.node.to_json()
    }

    pub fn error(&self, message: impl Into<String>, help: &str) -> Diagnostics {
        Diagnostic::error(message).at(&self.file.source, self.node.span.start..self.node.span.end).help(help).into()
    }

    fn child(&self, name: &str, node: &Node) -> Self {
        Self { library: self.library, file: self.file.clone(), node: node.clone(), name: name.to_owned() }
    }

    /// A member as it is written, which may be a reference.
    pub fn written(&self, key: &str) -> Option<Self> {
        self.node.member(key).filter(|member| !member.value.is_null()).map(|member| self.child(key, &member.value))
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.node.member(key)?.value.text()
    }

    pub fn json(&self, key: &str) -> Option<Value> {
        self.written(key).map(|member| member.to_json())
    }

    /// What a path of keys leads to, through any references.
    pub fn get(&self, path: &[&str]) -> Result<Option<Self>> {
        let mut part = self.clone();
        for key in path {
            let Some(member) = part.written(key) else { return Ok(None) };
            part = member.resolved()?;
        }
        Ok(Some(part))
    }

    /// As [`Self::get`], or else from the last trait that has it.
    pub fn inherited(&self, path: &[&str]) -> Result<Option<Self>> {
        let traits = self.entries(&["traits"])?;
        let owners = std::iter::once(self).chain(traits.iter().rev().map(|(_, part)| part));
        owners.map(|owner| owner.get(path)).find_map(Result::transpose).transpose()
    }

    pub fn inherited_text(&self, key: &str) -> Result<Option<String>> {
        Ok(self.inherited(&[key])?.and_then(|part| part.node.text().map(str::to_owned)))
    }

    /// The members of a map or the items of a list, each with the key that it has there.
    pub fn entries(&self, path: &[&str]) -> Result<Vec<(String, Self)>> {
        let Some(owner) = self.get(path)? else { return Ok(Vec::new()) };
        let children = match &*owner.node.content {
            Content::Map(members) => members.iter().map(|(key, member)| owner.child(key, &member.value)).collect(),
            Content::List(items) => items.iter().map(|item| owner.child(&owner.name, item)).collect(),
            Content::Scalar { .. } => Vec::new(),
        };
        children.into_iter().map(|child| Ok((child.name.clone(), child.resolved()?))).collect()
    }

    /// The part itself, or what it refers to.
    pub fn resolved(&self) -> Result<Self> {
        let mut part = self.clone();
        for _ in 0..MAX_HOPS {
            let Some(reference) = part.text("$ref") else { return Ok(part) };
            part = part.written("$ref").unwrap_or_else(|| part.clone()).follow(reference)?;
        }
        Err(self.error("this `$ref` leads round in a loop", "write the value out at one of its steps"))
    }

    /// Where a reference in this part's file leads.
    pub fn follow(&self, reference: &str) -> Result<Self> {
        let (address, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let root = if address.is_empty() {
            self.library.open(&self.file.path)?
        } else if address.contains("://") {
            let help = "save that file beside the document, and refer to it by its path";
            return Err(self.error(format!("`{reference}` is not a local file, and nothing is fetched"), help));
        } else {
            let path = self.file.path.with_file_name(&*percent_decode_str(address).decode_utf8_lossy());
            if !path.is_file() {
                return Err(
                    self.error(format!("there is no file {}", path.display()), "correct the path in the `$ref`")
                );
            }
            self.library.open(&path)?
        };
        root.descend(pointer).ok_or_else(|| {
            self.error(format!("`{reference}` leads to nothing"), "add what is missing, or correct the `$ref`")
        })
    }

    /// What a JSON pointer, as written in a URL, leads to from here.
    pub fn descend(&self, pointer: &str) -> Option<Self> {
        let pointer = percent_decode_str(pointer).decode_utf8_lossy();
        let mut tokens = document::tokens(&pointer);
        let is_pointer = pointer.is_empty() || pointer.starts_with('/');
        is_pointer
            .then(|| tokens.try_fold(self.clone(), |part, token| Some(part.child(&token, part.node.step(&token)?))))?
    }
}
