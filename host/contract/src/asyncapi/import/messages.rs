//! AsyncAPI's messages as a contract's.

use heck::ToLowerCamelCase;
use serde_json::{Value, json};

use super::bundle::bundle;
use super::part::{Part, Result};
use super::{Importer, extension};
use crate::schema::walk;

/// What a message's body is said to be.
enum Body<'a> {
    Json(Part<'a>),
    AnyJson,
    /// In this media type or schema language.
    Bytes(String),
}

impl<'a> Importer<'a> {
    /// Imports the messages that an export lists, used or not.
    pub(super) fn exported_messages(&mut self) -> Result<()> {
        for (_, message) in self.root.entries(&["components", "messages"])? {
            if extension(&message).contains_key("name") {
                self.message(&message, "")?;
            }
        }
        Ok(())
    }

    /// The contract's name for a message. `user` is an operation that has it.
    pub(super) fn message(&mut self, message: &Part<'a>, user: &str) -> Result<String> {
        if let Some(name) = self.imported.get(&message.identity()) {
            return Ok(name.clone());
        }
        let mut own = extension(message);
        let exported_name = own.shift_remove("name").and_then(|name| name.as_str().map(str::to_owned));
        let label = exported_name.clone().unwrap_or_else(|| name_of(message, user));

        let mut entry = json!({});
        for key in ["summary", "description"] {
            if let Some(text) = message.inherited_text(key)? {
                entry[key] = text.into();
            }
        }
        entry["payload"] = match self.body(message)? {
            Body::Json(schema) => bundle(&[schema])?,
            Body::AnyJson => {
                self.note(format!("message `{label}` has no payload schema, so it accepts any JSON"));
                true.into()
            }
            Body::Bytes(format) => {
                if exported_name.is_none() {
                    self.note(format!(
                        "message `{label}` is `{format}`, so its handlers get bytes that are not validated"
                    ));
                }
                "bytes".into()
            }
        };
        if let Some(headers) = headers(message)?.filter(|it| exported_name.is_some() || says_something(it)) {
            entry["headers"] = headers;
        }
        super::overlay(&mut entry, own);

        // Some generators repeat a message for each operation that has it.
        let name = match self.by_content.get(&entry.to_string()).filter(|_| exported_name.is_none()) {
            Some(name) => name.clone(),
            None => self.add_message(&label, entry),
        };
        self.imported.insert(message.identity(), name.clone());
        Ok(name)
    }

    /// One message for a handler that may be given any of several.
    pub(super) fn any_message(&mut self, messages: &[Part<'a>], user: &str) -> Result<String> {
        if let [message] = messages {
            return self.message(message, user);
        }
        let bodies = messages.iter().map(|message| self.body(message)).collect::<Result<Vec<_>>>()?;
        let schemas = bodies.iter().map(|body| if let Body::Json(schema) = body { Some(schema.clone()) } else { None });
        let (payload, takes) = match schemas.collect::<Option<Vec<_>>>() {
            Some(schemas) if !schemas.is_empty() => (bundle(&schemas)?, "any of their payloads, and checks no headers"),
            _ if bodies.iter().any(|body| matches!(body, Body::Bytes(_))) => ("bytes".into(), "bytes"),
            _ => (true.into(), "any JSON"),
        };
        self.note(format!("`{user}` has {} messages, so it takes {takes}", messages.len()));
        Ok(self.add_message(&format!("{user}Message"), json!({ "payload": payload })))
    }

    fn add_message(&mut self, label: &str, entry: Value) -> String {
        let name = self.message_names.claim(label);
        self.by_content.insert(entry.to_string(), name.clone());
        self.contract["messages"][&name] = entry;
        name
    }

    fn body(&self, message: &Part<'a>) -> Result<Body<'a>> {
        let content_type = message.inherited_text("contentType")?;
        let content_type = content_type.as_deref().or(self.root.text("defaultContentType"));
        if let Some(other) = content_type.filter(|media| !media.to_lowercase().contains("json")) {
            return Ok(Body::Bytes(other.to_owned()));
        }
        let Some(payload) = message.written("payload") else { return Ok(Body::AnyJson) };
        let (format, schema) = with_format(payload)?;
        let is_json_schema =
            |format: &str| ["asyncapi", "openapi", "application/schema"].iter().any(|it| format.contains(it));
        Ok(match format.or(message.inherited_text("schemaFormat")?) {
            Some(format) if !is_json_schema(&format) => Body::Bytes(format),
            _ => Body::Json(schema),
        })
    }

    /// An exported RPC error: its code and its entry.
    pub(super) fn rpc_error(message: &Part<'a>) -> Result<Option<(String, Value)>> {
        let own = extension(message);
        let Some(code) = own.get("error").and_then(Value::as_str) else { return Ok(None) };
        let mut entry = json!({});
        if let Some(text) = message.text("summary") {
            entry["message"] = text.into();
        }
        let data = message.get(&["payload", "properties"])?.and_then(|properties| properties.written("data"));
        if let Some(data) = data.filter(|_| own.get("hasData") == Some(&Value::Bool(true))) {
            entry["data"] = bundle(&[data])?;
        }
        Ok(Some((code.to_owned(), entry)))
    }
}

/// Unwraps AsyncAPI 3's `{ schemaFormat, schema }`.
fn with_format(schema: Part<'_>) -> Result<(Option<String>, Part<'_>)> {
    // A pasted schema's `$ref` may be relative to itself, and is then no wrapper.
    let wrapper = schema.resolved().ok().filter(|wrapper| wrapper.text("schemaFormat").is_some());
    Ok(match wrapper.and_then(|wrapper| Some((wrapper.text("schemaFormat")?.to_owned(), wrapper.written("schema")?))) {
        Some((format, inner)) => (Some(format), inner),
        None => (None, schema),
    })
}

/// The message's own header schema and those of its traits, all of which apply.
fn headers(message: &Part<'_>) -> Result<Option<Value>> {
    let owners = std::iter::once(message.clone()).chain(message.entries(&["traits"])?.into_iter().map(|(_, it)| it));
    let schemas = owners.filter_map(|owner| owner.written("headers")).map(|headers| Ok(with_format(headers)?.1));
    let schemas = schemas.collect::<Result<Vec<_>>>()?;
    if schemas.is_empty() {
        return Ok(None);
    }
    let mut schema = bundle(&schemas)?;
    if let Some(object) = schema.as_object_mut().filter(|_| schemas.len() > 1) {
        walk::rename(object, "anyOf", "allOf");
    }
    Ok(Some(schema))
}

/// Whether a header schema is more than the placeholder that some generators write.
fn says_something(schema: &Value) -> bool {
    let is_idle = |(keyword, value): (&String, &Value)| {
        matches!(keyword.as_str(), "type" | "title" | "description" | "examples") || *value == json!({})
    };
    schema.as_object().is_none_or(|keywords| !keywords.iter().all(is_idle))
}

fn name_of(message: &Part<'_>, user: &str) -> String {
    // `message` and `oneOf` are where an inline message is written, not what it is called.
    let key = Some(message.name.as_str()).filter(|key| !matches!(*key, "message" | "oneOf"));
    let names = [key, message.text("messageId"), message.text("name"), message.text("title")];
    // A dotted name is usually a class's full path, and another of the names is then the short one.
    let name = names.iter().flatten().min_by_key(|name| name.contains('.')).map(|name| name.to_lower_camel_case());
    name.filter(|name| !name.is_empty()).unwrap_or_else(|| format!("{user}Message"))
}
