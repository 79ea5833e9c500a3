//! From a file to its tree, within limits on size, depth and aliases.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use indexmap::IndexMap;
use serde_json::Number;
use serde_saphyr::granit_parser::{self as yaml, ErrorKind, Event, Parser, ScalarStyle, ScanError, Tag};

use super::{Content, Member, Node, Scalar};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::report::{Report, Span};

const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 128;
/// How much aliases may add to a document, as counted by [`Node::weight`].
const MAX_ALIASED_WEIGHT: usize = 1_000_000;

/// Reads a file that is to be parsed, refusing a huge one without reading all of it.
pub(crate) fn read_file(path: &Path) -> Result<String, Diagnostics> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", path.display())))?;
    refuse_huge(path, bytes.len())?;
    String::from_utf8(bytes).map_err(|error| {
        Diagnostic::error(format!("{} is not UTF-8 text: {error}", path.display())).help("save it as UTF-8").into()
    })
}

fn refuse_huge(path: &Path, bytes: usize) -> Result<(), Diagnostic> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    Err(Diagnostic::error(format!("{} is larger than the limit of {} MiB", path.display(), MAX_BYTES >> 20))
        .help("move large schemas to files of their own, and refer to them with `$ref`"))
}

/// Parses one document. Mistakes that leave it readable, such as a repeated key, are in the report.
pub(crate) fn parse(text: &str, path: &Path) -> Result<(Node, Report), Diagnostics> {
    refuse_huge(path, text.len())?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut options = yaml::Options::default();
    options.set_emit_comments(false);
    let mut builder = Builder {
        text,
        events: Parser::new_from_str_with_options(text, options),
        report: Report::new(path, text),
        anchors: HashMap::new(),
        aliased_weight: 0,
    };
    match builder.document() {
        Some(root) => Ok((root, builder.report)),
        None => Err(builder.report.into_errors()),
    }
}

/// Builds the tree from the parser's events. A method that returns `None` has reported why.
struct Builder<'a> {
    text: &'a str,
    events: Parser<'a, yaml::StrInput<'a>>,
    report: Report,
    anchors: HashMap<usize, Node>,
    aliased_weight: usize,
}

impl<'a> Builder<'a> {
    fn document(&mut self) -> Option<Node> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. }, _) => {}
                (Event::StreamEnd { .. }, _) => break,
                (event, span) => {
                    let node = self.node(event, span, 0)?;
                    if !node.is_null() && root.replace(node).is_some() {
                        return self.fail(span, "the file holds a second document", "remove the `---` and join them");
                    }
                }
            }
        }
        root.or_else(|| self.fail(Span::default(), "the file is empty", "check that it is the right file, and saved"))
    }

    fn next(&mut self) -> Option<(Event<'a>, Span)> {
        match self.events.next_event()? {
            Ok((event, span)) => {
                let range = span.byte_range().unwrap_or_default();
                Some((event, Span { start: range.start, end: range.end }))
            }
            Err(error) => self.syntax_error(&error),
        }
    }

    fn syntax_error<T>(&mut self, error: &ScanError) -> Option<T> {
        let start = error.marker().byte_offset().unwrap_or_default();
        let at_wildcard = self.text.as_bytes().get(start) == Some(&b'*');
        let mut nearby = self.text.lines().skip(error.marker().line().saturating_sub(2)).take(2);
        let help = if nearby.any(|line| line.contains('\u{a0}')) {
            "this line or the one above holds a no-break space, which YAML takes for a letter: type a plain space"
        } else if at_wildcard || matches!(error.kind(), ErrorKind::UnknownAnchor) {
            "`*` begins an alias: quote a pattern, as in \"*.placed\", or define the anchor above this line"
        } else {
            "check the indentation (spaces, not tabs), brackets and quotes here and just above; \
             a pattern that begins with `#` or `*` needs quotes"
        };
        self.fail(Span { start, end: start + 1 }, format!("not valid YAML or JSON: {}", error.info()), help)
    }

    fn fail<T>(&mut self, at: Span, message: impl Into<String>, help: &str) -> Option<T> {
        self.report.error(at, message, help);
        None
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Option<Node> {
        self.limit_depth(span, depth)?;
        if let Some(tag) = event.tag().filter(|tag| tag.is_custom()) {
            let message = format!("the YAML tag `{}` means nothing here", tag.original());
            return self.fail(span, message, "remove it; to use a schema from another file, write `$ref`");
        }
        let anchor = event.anchor_id();
        let content = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, span, depth),
            Event::Scalar { value, style, tag, .. } => {
                Content::Scalar { value: resolve_scalar(&value, &style, tag.as_deref()), text: value.into_owned() }
            }
            Event::SequenceStart { .. } => self.list(depth)?,
            Event::MappingStart { .. } => self.map(depth)?,
            _ => return self.fail(span, "a value is missing here", "write one"),
        };
        let node = Node::new(span, content);
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, node.clone());
        }
        Some(node)
    }

    fn limit_depth(&mut self, at: Span, depth: usize) -> Option<()> {
        if depth <= MAX_DEPTH {
            return Some(());
        }
        self.fail(at, format!("values are nested more than {MAX_DEPTH} deep"), "name inner schemas and use `$ref`")
    }

    fn alias(&mut self, anchor: usize, span: Span, depth: usize) -> Option<Node> {
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            return self.fail(span, "this alias is inside its own anchor", "for a recursive schema, use `$ref`");
        };
        self.limit_depth(span, depth + node.depth)?;
        self.aliased_weight += node.weight;
        if self.aliased_weight > MAX_ALIASED_WEIGHT {
            let message = format!("aliases expand to more than {MAX_ALIASED_WEIGHT} values");
            return self.fail(span, message, "share large schemas with `$ref`, which does not copy them");
        }
        Some(Node { span, ..node })
    }

    fn list(&mut self, depth: usize) -> Option<Content> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Some(Content::List(items)),
                (event, span) => items.push(self.node(event, span, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Option<Content> {
        let mut members = IndexMap::new();
        let mut written = HashMap::new();
        loop {
            let (event, key_span) = self.next()?;
            let merges = match &event {
                Event::MappingEnd { .. } => return Some(Content::Map(members)),
                Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } => value == "<<",
                _ => false,
            };
            let key = self.node(event, key_span, depth + 1)?;
            let Content::Scalar { text: key, .. } = &*key.content else {
                return self.fail(key_span, format!("a key cannot be {}", key.describe()), "write a name here");
            };
            let (event, span) = self.next()?;
            let value = self.node(event, span, depth + 1)?;
            if merges {
                self.merge(&value, &mut members);
            } else if let Some(first) = written.get(key) {
                let message = format!("`{key}` is written twice; the first is on line {}", self.report.line(*first));
                self.report.error(key_span, message, "remove one, or rename it");
            } else {
                written.insert(key.clone(), key_span);
                members.insert(key.clone(), Member { key_span, value });
            }
        }
    }

    /// Applies a `<<` key: the map's own keys win, and then earlier merges.
    fn merge(&mut self, source: &Node, members: &mut IndexMap<String, Member>) {
        match &*source.content {
            Content::List(sources) => sources.iter().for_each(|source| self.merge(source, members)),
            Content::Map(merged) => {
                for (key, member) in merged {
                    members.entry(key.clone()).or_insert_with(|| member.clone());
                }
            }
            Content::Scalar { .. } => {
                let message = format!("`<<` merges maps, and this is {}", source.describe());
                self.report.error(source.span, message, "write an alias of a map, as in `<<: *defaults`");
            }
        }
    }
}

/// YAML 1.2's core schema, in which `no` and `on` are text.
fn resolve_scalar(text: &str, style: &ScalarStyle, tag: Option<&Tag>) -> Scalar {
    let is_text = match tag {
        Some(tag) => tag.is_yaml_core_schema_tag("str"),
        None => !matches!(style, ScalarStyle::Plain { .. }),
    };
    match text {
        _ if is_text => Scalar::Text,
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "true" | "True" | "TRUE" => Scalar::Bool(true),
        "false" | "False" | "FALSE" => Scalar::Bool(false),
        _ => parse_number(text).map_or(Scalar::Text, Scalar::Number),
    }
}

fn parse_number(text: &str) -> Option<Number> {
    let in_radix = |prefix, radix| u64::from_str_radix(text.strip_prefix(prefix)?, radix).ok();
    let unsigned = in_radix("", 10).or_else(|| in_radix("0x", 16)).or_else(|| in_radix("0o", 8));
    unsigned
        .map(Number::from)
        .or_else(|| text.parse::<i64>().ok().map(Number::from))
        .or_else(|| Number::from_f64(text.parse().ok()?))
}
