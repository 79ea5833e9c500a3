//! Schema documents, and where a `$ref` in one of them leads. Nothing is ever fetched.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jsonschema::Draft;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::diagnostic::Diagnostic;
use crate::document;

/// A file, or a schema written in the contract, with an index of its `$id`s and anchors.
pub(super) struct Document {
    /// Its path from the contract's folder; `None` for a schema in the contract.
    pub name: Option<String>,
    url: Url,
    value: Value,
    /// By the pointer to each.
    resources: HashMap<String, Resource>,
    /// The pointer that each `$id` stands for.
    ids: HashMap<Url, String>,
}

/// The root of a document, or a part with an `$id` of its own.
pub(super) struct Resource {
    base: Url,
    pub draft: Draft,
    anchors: HashMap<String, String>,
    /// Names and pointers. `$recursiveAnchor` has the empty name.
    pub dynamic_anchors: Vec<(String, String)>,
}

/// A place in a document.
#[derive(Clone)]
pub(super) struct Place {
    pub document: Arc<Document>,
    pub pointer: String,
}

impl Place {
    pub fn value(&self) -> Option<&Value> {
        self.document.value.pointer(&self.pointer)
    }

    /// The innermost resource around this place, and the pointer to it.
    pub fn resource(&self) -> (&str, &Resource) {
        let mut pointer = self.pointer.as_str();
        while !self.document.resources.contains_key(pointer) {
            pointer = pointer.rsplit_once('/').map_or("", |(parent, _)| parent);
        }
        (pointer, &self.document.resources[pointer])
    }

    pub fn at(&self, pointer: String) -> Self {
        Self { document: self.document.clone(), pointer }
    }
}

impl Document {
    fn root(name: Option<String>, url: Url, value: Value, draft: Draft) -> Place {
        let ids = HashMap::from([(url.clone(), String::new())]);
        let mut document = Self { name, url: url.clone(), value: Value::Null, resources: HashMap::new(), ids };
        document.index(&value, "", "", &url, draft);
        document.value = value;
        Place { document: Arc::new(document), pointer: String::new() }
    }

    fn index<'a>(&mut self, schema: &Value, pointer: &'a str, mut owner: &'a str, base: &Url, draft: Draft) {
        let draft = draft.detect(schema);
        let text = |keyword| schema.get(keyword).and_then(Value::as_str);
        let id = draft.id_of(schema).and_then(|id| base.join(id).ok()).map(without_fragment);
        let base = id.as_ref().unwrap_or(base);
        if id.is_some() || pointer.is_empty() {
            owner = pointer;
            self.ids.entry(base.clone()).or_insert_with(|| pointer.to_owned());
            let resource = Resource { base: base.clone(), draft, anchors: HashMap::new(), dynamic_anchors: Vec::new() };
            self.resources.insert(pointer.to_owned(), resource);
        }
        if let Some(resource) = self.resources.get_mut(owner) {
            let in_id = text(draft.id_keyword()).and_then(|id| id.split_once('#')).map(|(_, anchor)| anchor);
            for anchor in [text("$anchor"), text("$dynamicAnchor"), in_id].into_iter().flatten() {
                resource.anchors.insert(anchor.to_owned(), pointer.to_owned());
            }
            let recursive = (schema.get("$recursiveAnchor") == Some(&Value::Bool(true))).then_some("");
            let dynamic = text("$dynamicAnchor").or(recursive);
            resource.dynamic_anchors.extend(dynamic.map(|name| (name.to_owned(), pointer.to_owned())));
        }
        for (child, step) in draft.subresource_locations(schema) {
            self.index(child, &format!("{pointer}{step}"), owner, base, draft);
        }
    }
}

/// The files that one contract's schemas have referred to.
pub(super) struct Files {
    contract: PathBuf,
    /// A file with no `$schema` has the draft of what refers to it.
    read: HashMap<(Url, Draft), Result<Place, String>>,
}

impl Files {
    pub fn new(contract: &Path) -> Self {
        Self { contract: std::path::absolute(contract).unwrap_or_else(|_| contract.to_owned()), read: HashMap::new() }
    }

    fn contract_url(&self) -> Result<Url, String> {
        Url::from_file_path(&self.contract).map_err(|()| format!("`{}` is not a path", self.contract.display()))
    }

    /// The root of a schema that is written in the contract.
    pub fn inline(&self, schema: &Value) -> Result<Place, String> {
        Ok(Document::root(None, self.contract_url()?, schema.clone(), Draft::default()))
    }

    /// Where `reference` leads from a place.
    pub fn follow(&mut self, from: &Place, reference: &str) -> Result<Place, String> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let resource = match address {
            "" => from.at(from.resource().0.to_owned()),
            _ => self.find(from, address)?,
        };
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let pointer = if fragment.is_empty() || fragment.starts_with('/') {
            Some(format!("{}{fragment}", resource.pointer))
        } else {
            resource.resource().1.anchors.get(&*fragment).cloned()
        };
        pointer.map(|pointer| resource.at(pointer)).filter(|place| place.value().is_some()).ok_or_else(|| {
            format!("there is no `#{fragment}` in {}", resource.document.name.as_deref().unwrap_or("this schema"))
        })
    }

    fn find(&mut self, from: &Place, address: &str) -> Result<Place, String> {
        let Resource { base, draft, .. } = from.resource().1;
        let target = base.join(address).ok();
        if let Some(pointer) = target.as_ref().and_then(|target| from.document.ids.get(target)) {
            return Ok(from.at(pointer.clone()));
        }
        // An `$id` seldom says where a file really is, so its neighbours are also sought beside the file itself.
        let relative = match &target {
            Some(target) if address.starts_with('/') || Url::parse(address).is_ok() => base.make_relative(target),
            _ => Some(address.to_owned()),
        };
        let beside = relative.and_then(|relative| from.document.url.join(&relative).ok());
        let by_id = target.filter(|url| local_path(url).is_some_and(|path| path.exists()));
        let url = by_id.or(beside).ok_or(NOT_LOCAL)?;
        let name = self.contract_url()?.make_relative(&url).unwrap_or_else(|| url.to_string());
        let name = percent_decode_str(&name).decode_utf8_lossy().into_owned();
        let read = self.read.entry((url.clone(), *draft)).or_insert_with(|| {
            let path = local_path(&url).ok_or(NOT_LOCAL)?;
            let value = read_schema(&path).map_err(|error| format!("cannot read {name}: {error}"))?;
            Ok(Document::root(Some(name), url, value, *draft))
        });
        read.clone()
    }
}

const NOT_LOCAL: &str = "it is not a local file, and schemas are never fetched";

fn local_path(url: &Url) -> Option<PathBuf> {
    (url.scheme() == "file").then(|| url.to_file_path().ok()).flatten()
}

fn without_fragment(mut url: Url) -> Url {
    url.set_fragment(None);
    url
}

/// Reads JSON or YAML by the contract's own rules and limits.
fn read_schema(path: &Path) -> Result<Value, String> {
    if !path.metadata().map_err(|error| error.to_string())?.is_file() {
        return Err("it is not a regular file".to_owned());
    }
    let parsed = document::read_file(path).and_then(|text| document::parse(&text, path));
    parsed.and_then(|(root, report)| report.finish().map(|_| root.to_json())).map_err(|diagnostics| {
        let describe = |first: &Diagnostic| match first.position() {
            Some((line, column)) => format!("{} at line {line}, column {column}", first.message()),
            None => first.message().to_owned(),
        };
        diagnostics.iter().next().map(describe).unwrap_or_default()
    })
}
