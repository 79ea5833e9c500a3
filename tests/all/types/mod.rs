//! The typed boundary: schemas as WIT, and values through real components.

mod evolution;
mod guests;
mod limits;
mod mapping;
mod package;
mod random;

use wasmtime::component::Val;

use crate::support::{Echo, Value, assert_mentions, json};

/// An object that requires its one property, `x`.
fn holding(schema: Value) -> Value {
    json!({"type": "object", "required": ["x"], "properties": {"x": schema}})
}

/// An object that may have its one property, `x`.
fn maybe_holding(schema: Value) -> Value {
    json!({"type": "object", "properties": {"x": schema}})
}

/// Asserts that WIT has each of the parts, whatever its layout and comments.
#[track_caller]
fn assert_declares(wit: &str, parts: &[&str]) {
    let code = wit.lines().filter(|line| !line.trim_start().starts_with("///"));
    assert_mentions(&code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "), parts);
}

/// Asserts that each value comes back as the very same text.
#[track_caller]
fn assert_echoes(echo: &mut Echo, texts: &[&str]) {
    for text in texts {
        assert_eq!(echo.round_trip(text).as_deref(), Ok(*text), "{}", echo.wit);
    }
}

/// A value as a guest's author might write it.
fn show(value: &Val) -> String {
    let all = |values: &[Val]| values.iter().map(show).collect::<Vec<_>>().join(", ");
    match value {
        Val::Record(fields) => {
            let fields: Vec<_> = fields.iter().map(|(name, value)| format!("{name}: {}", show(value))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        Val::List(values) => format!("[{}]", all(values)),
        Val::Tuple(values) => format!("({})", all(values)),
        Val::Variant(case, Some(payload)) => format!("{case}({})", show(payload)),
        Val::Option(Some(value)) => format!("some({})", show(value)),
        Val::Option(None) => "none".to_owned(),
        Val::Enum(case) => case.clone(),
        Val::String(text) => format!("'{text}'"),
        scalar => format!("{scalar:?}"),
    }
}

/// What the component is given for a value.
#[track_caller]
fn seen(echo: &mut Echo, text: &str) -> String {
    echo.receive(text).map_or_else(|error| error, |value| show(&value))
}
