//! How names, comments and types are spelled in WIT.

use leveret_contract::types::{Definition, Kind, Type, TypeModel};

const KEYWORDS: &str = "as async bool borrow char constructor enum error-context export f32 f64 flags float32 float64 \
    from func future import include interface list map option own package record resource result s8 s16 s32 s64 static \
    stream string tuple type u8 u16 u32 u64 use variant with world";

/// A name as WIT source has it: with `%` if it is a keyword.
pub fn escape(name: &str) -> String {
    if KEYWORDS.split_whitespace().any(|keyword| keyword == name) { format!("%{name}") } else { name.to_owned() }
}

/// Users' text as lines that stay text in a comment of WIT, Rust, C or TypeScript, and in a Python docstring.
///
/// Binding generators copy comments without escaping them, so whatever could end one is respelled.
pub fn doc_lines(text: &str) -> Vec<String> {
    let text = text
        .replace("\r\n", "\n")
        .replace(['\r', '\u{2028}', '\u{2029}'], "\n")
        .replace(is_unprintable, " ")
        .replace('\\', "\u{2216}")
        .replace("*/", "* /")
        .replace("/*", "/ *")
        .replace("\"\"\"", "'''")
        // Rust would run a fenced or indented block as a test.
        .replace("```", "'''")
        .replace("~~~", "'''");
    text.trim().lines().map(|line| line.trim().to_owned()).collect()
}

/// Control characters, and the others that WIT refuses.
fn is_unprintable(character: char) -> bool {
    (character.is_control() && character != '\n')
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || "\u{149}\u{673}\u{f77}\u{f79}\u{17a3}\u{17a4}\u{17b4}\u{17b5}".contains(character)
}

pub(super) fn documented(docs: Option<&str>, item: &str) -> String {
    let lines = doc_lines(docs.unwrap_or_default()).into_iter();
    lines.map(|line| format!("/// {line}").trim_end().to_owned() + "\n").collect::<String>() + item
}

/// `head { ... }` around some paragraphs, with `separator` between them.
pub(super) fn block(head: &str, paragraphs: &[String], separator: &str) -> String {
    let paragraphs: Vec<_> = paragraphs.iter().map(String::as_str).filter(|it| !it.is_empty()).collect();
    let indented = |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("  {line}\n") };
    format!("{head} {{\n{}}}", paragraphs.join(separator).lines().map(indented).collect::<String>())
}

/// A type, with each name of the `types` interface spelled by `name`.
pub(super) fn type_text(model: &TypeModel, ty: &Type, name: &mut impl FnMut(&str) -> String) -> String {
    let parameters: Vec<_> = ty.parameters().iter().map(|ty| type_text(model, ty, name)).collect();
    let parameters = parameters.join(", ");
    match ty {
        Type::Bool => "bool".to_owned(),
        Type::Integer(integer) => integer.width.name().to_owned(),
        Type::F64 => "f64".to_owned(),
        Type::String => "string".to_owned(),
        Type::Bytes => "list<u8>".to_owned(),
        Type::Json => name("json"),
        Type::List(_) => format!("list<{parameters}>"),
        Type::Tuple(_) => format!("tuple<{parameters}>"),
        Type::Map(_) => format!("list<tuple<string, {parameters}>>"),
        Type::Option(_) => format!("option<{parameters}>"),
        Type::Named(id) => name(&model.definition(*id).name),
    }
}

pub(super) fn definition(model: &TypeModel, definition: &Definition) -> String {
    let text = |ty| type_text(model, ty, &mut escape);
    let member = |docs: &Option<String>, name: &str, rest: String| {
        documented(docs.as_deref(), &format!("{}{rest},", escape(name)))
    };
    let (keyword, members): (_, Vec<_>) = match &definition.kind {
        Kind::Record(fields) => {
            ("record", fields.iter().map(|it| member(&it.docs, &it.name, format!(": {}", text(&it.ty)))).collect())
        }
        Kind::Enum(cases) => ("enum", cases.iter().map(|it| member(&it.docs, &it.name, String::new())).collect()),
        Kind::Variant(cases) => {
            let payload = |ty: Option<_>| ty.map(|ty| format!("({})", text(ty))).unwrap_or_default();
            ("variant", cases.iter().map(|it| member(&it.docs, &it.name, payload(it.ty.as_ref()))).collect())
        }
    };
    documented(definition.docs.as_deref(), &block(&format!("{keyword} {}", escape(&definition.name)), &members, "\n"))
}
