//! `leveret dlq show`.

use std::io::{self, Write, stdout};
use std::process::ExitCode;

use base64::prelude::{BASE64_STANDARD, Engine};
use lapin::types::ShortString;
use leveret_client::{Compression, Json, headers};
use leveret_worker::dlq::{DlqError, Letter, Scan};
use serde_json::{Map, Value, json};

use super::{Source, table};
use crate::output::{json_line, printable};
use crate::project::Project;

const MAX_EXPANDED_BYTES: usize = 64 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Print at most this many messages
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    /// Print every message
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print a JSON line for each message
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (config, contract) = project.either()?;
    let session = args.source.open(config.as_ref(), contract).await?;
    session.check_reading().await?;

    let (limit, mut shown) = ((!args.all).then_some(args.limit), 0);
    let scan = Scan { filter: &session.filter, limit, stop: &session.stop, progress: &|_| {} };
    let printing = session.queue.read(&scan, |letter| {
        shown += 1;
        let text = if args.json { as_json(letter) } else { as_text(letter) };
        writeln!(stdout(), "{text}")
    });
    match printing.await {
        // As itself, so that a closed pipe is known for one.
        Err(DlqError::Output(error)) => return Err::<_, io::Error>(error)?,
        result => result?,
    }
    let total = session.queue.messages() as usize;
    if shown < total || total == 0 {
        let more = if limit == Some(shown) { "; --limit N or --all shows more" } else { "" };
        eprintln!("{shown} shown of the {total} on `{}`{more}", args.source.queue);
    }
    session.queue.close().await;
    Ok(ExitCode::SUCCESS)
}

/// The body, expanded, as JSON text under the name of its form.
fn body(letter: &Letter) -> (&'static str, String) {
    let compression = letter.properties.content_encoding().as_ref().and_then(|name| Compression::named(name.as_str()));
    let expanded = compression.and_then(|compression| compression.decompress(&letter.body, MAX_EXPANDED_BYTES).ok());
    let bytes = expanded.as_deref().unwrap_or(&letter.body);
    match str::from_utf8(bytes) {
        Ok(text) if let Ok(json) = text.parse::<Json>() => ("payload", json.as_str().into()),
        Ok(text) => ("text", Value::from(text).to_string()),
        Err(_) => ("base64", Value::from(BASE64_STANDARD.encode(bytes)).to_string()),
    }
}

/// Everything but the body, without what the message does not have.
fn fields(letter: &Letter) -> Map<String, Value> {
    let (properties, text) = (&letter.properties, |text: &Option<ShortString>| text.as_ref().map(ToString::to_string));
    let own = properties.headers().iter().flatten().map(|(name, value)| (name.as_str(), headers::to_json(value)));
    let all = [
        ("message_id", json!(letter.id())),
        ("queue", json!(letter.queue)),
        ("handler", json!(letter.handler)),
        ("kind", json!(letter.kind)),
        ("reason", json!(letter.reason)),
        ("failed_at", json!(letter.failed_at.map(table::date))),
        ("retries", json!(headers::get(properties, headers::RETRY_COUNT).and_then(headers::integer))),
        ("exchange", json!(letter.exchange)),
        ("routing_key", json!(letter.routing_key)),
        ("correlation_id", json!(text(properties.correlation_id()))),
        ("reply_to", json!(text(properties.reply_to()))),
        ("content_type", json!(text(properties.content_type()))),
        ("content_encoding", json!(text(properties.content_encoding()))),
        ("type", json!(text(properties.kind()))),
        ("app_id", json!(text(properties.app_id()))),
        ("user_id", json!(text(properties.user_id()))),
        ("priority", json!(properties.priority())),
        ("timestamp", json!(properties.timestamp())),
        ("headers", own.collect()),
    ];
    all.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.into(), value)).collect()
}

fn as_json(letter: &Letter) -> String {
    // The body is added as text, since a `Value` would round its numbers.
    let (mut line, (form, body)) = (Value::from(fields(letter)).to_string(), body(letter));
    line.pop();
    json_line(&format!("{line},\"{form}\":{body}}}"))
}

fn as_text(letter: &Letter) -> String {
    let line = |name: &str, value: &str| format!("{name:17}{value}\n");
    let lines = fields(letter).into_iter().filter_map(|(name, value)| match value {
        Value::String(text) if name == "failed_at" => {
            Some(line(&name, &format!("{text} ({} ago)", table::age(letter.failed_at))))
        }
        Value::String(text) => Some(line(&name, &printable(&text))),
        Value::Object(mut own) => {
            // The lines above say what these do.
            own.retain(|name, _| !headers::is_reserved(name) || name == "traceparent");
            (!own.is_empty()).then(|| line(&name, &json_line(&Value::from(own).to_string())))
        }
        number => Some(line(&name, &number.to_string())),
    });
    let (form, body) = body(letter);
    lines.chain([line(form, &json_line(&body))]).collect()
}
