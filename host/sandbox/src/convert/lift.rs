//! From a component's value to JSON text.

use std::collections::HashSet;

use leveret_contract::json::{self, write_key, write_scalar};
use leveret_contract::types::plan::{FieldOutput, Output, RecordOutput};
use leveret_contract::types::{Type, TypeModel};
use wasmtime::component::{self, Val};

use super::{ConvertError, Mismatch, shape};

/// Writes one of a component's types as JSON.
#[derive(Debug)]
pub struct Lifting(Output);

impl Lifting {
    /// Succeeds if everything that the guest's type holds fits the contract's.
    pub fn plan(model: &TypeModel, contract: &Type, guest: &component::Type) -> Result<Self, Mismatch> {
        Output::plan(model, contract, &shape(guest)).map(Self)
    }

    /// Appends a value of the guest's type, still to be validated. After an error, `out` may end in part of it.
    pub fn lift(&self, value: &Val, out: &mut Vec<u8>) -> Result<(), ConvertError> {
        write(&self.0, value, out)
    }
}

fn write(output: &Output, value: &Val, out: &mut Vec<u8>) -> Result<(), ConvertError> {
    match (output, value) {
        (Output::Scalar, _) => scalar(value, out)?,
        (Output::Json, Val::Record(fields)) if let [(_, Val::String(text))] = &fields[..] => {
            // Parsed, so that the text cannot close what is open around it.
            let parsed = json::parse(text.as_bytes());
            json::write(
                parsed.map_err(|error| ConvertError::new(format!("the handler's `json` is not JSON: {error}")))?.root(),
                out,
            );
        }
        (Output::List(element), Val::List(values)) => array(std::iter::repeat(&**element), values, out)?,
        (Output::Tuple(elements), Val::Tuple(values)) => array(elements.iter(), values, out)?,
        (Output::Map(output), Val::List(entries)) => {
            out.push(b'{');
            members(output, entries, None, out)?;
            out.push(b'}');
        }
        (Output::Nullable(_), Val::Option(None)) => out.extend_from_slice(b"null"),
        (Output::Nullable(inner), Val::Option(Some(value))) => write(inner, value, out)?,
        (Output::Enum(strings), Val::Enum(case)) if let Some(string) = strings.get(case) => write_scalar(string, out),
        (Output::Record(record), Val::Record(values)) => object(record, values, out)?,
        (Output::Variant(cases), Val::Variant(case, Some(value))) if let Some(payload) = cases.get(case) => {
            write(payload, value, out)?;
        }
        _ => return Err(unplanned()),
    }
    Ok(())
}

fn scalar(value: &Val, out: &mut Vec<u8>) -> Result<(), ConvertError> {
    match value {
        Val::Bool(value) => write_scalar(value, out),
        Val::U8(value) => write_scalar(value, out),
        Val::S8(value) => write_scalar(value, out),
        Val::U16(value) => write_scalar(value, out),
        Val::S16(value) => write_scalar(value, out),
        Val::U32(value) => write_scalar(value, out),
        Val::S32(value) => write_scalar(value, out),
        Val::U64(value) => write_scalar(value, out),
        Val::S64(value) => write_scalar(value, out),
        Val::String(value) => write_scalar(value, out),
        Val::Float64(value) if !value.is_finite() => {
            return Err(ConvertError::new(format!("a JSON number cannot hold the handler's `f64` {value}")));
        }
        // `3` goes back as it came, not as `3.0`. An integer has no negative zero.
        Val::Float64(value) if value.abs() < i64::MAX as f64 && (*value as i64 as f64).total_cmp(value).is_eq() => {
            write_scalar(&(*value as i64), out);
        }
        Val::Float64(value) => write_scalar(value, out),
        _ => return Err(unplanned()),
    }
    Ok(())
}

fn array<'a>(outputs: impl Iterator<Item = &'a Output>, values: &[Val], out: &mut Vec<u8>) -> Result<(), ConvertError> {
    out.push(b'[');
    for (index, (output, value)) in outputs.zip(values).enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(output, value, out).map_err(|error| error.under(index))?;
    }
    out.push(b']');
    Ok(())
}

fn object(record: &RecordOutput, values: &[(String, Val)], out: &mut Vec<u8>) -> Result<(), ConvertError> {
    out.push(b'{');
    for (field, (_, value)) in record.fields.iter().zip(values) {
        match (field, value) {
            (FieldOutput::Always(key, output), value) => member(key, output, value, out)?,
            (FieldOutput::IfSome(key, output), Val::Option(Some(value))) => member(key, output, value, out)?,
            (FieldOutput::IfSome(..), Val::Option(None)) => {}
            (FieldOutput::Rest(output), Val::List(entries)) => members(output, entries, Some(&record.declared), out)?,
            _ => return Err(unplanned()),
        }
    }
    out.push(b'}');
    Ok(())
}

fn member(key: &str, output: &Output, value: &Val, out: &mut Vec<u8>) -> Result<(), ConvertError> {
    write_key(key, out);
    write(output, value, out).map_err(|error| error.under(key))
}

/// A repeated key is refused, since a reader would drop one of its values.
fn members(
    output: &Output,
    entries: &[Val],
    declared: Option<&HashSet<String>>,
    out: &mut Vec<u8>,
) -> Result<(), ConvertError> {
    let mut seen = HashSet::with_capacity(entries.len());
    for entry in entries {
        let Val::Tuple(entry) = entry else { return Err(unplanned()) };
        let [Val::String(key), value] = &entry[..] else { return Err(unplanned()) };
        if declared.is_some_and(|declared| declared.contains(key)) {
            return Err(ConvertError::new("this key has a field of its own, so it is not additional").under(key));
        } else if !seen.insert(key) {
            return Err(ConvertError::new("the handler's `list` has this key twice, and an object cannot").under(key));
        }
        member(key, output, value, out)?;
    }
    Ok(())
}

fn unplanned() -> ConvertError {
    ConvertError::new("the value is not of the type that the component declared")
}
