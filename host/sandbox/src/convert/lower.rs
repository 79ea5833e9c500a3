//! From valid JSON to a component's value, in one walk of the parse.

use std::cell::Cell;
use std::sync::OnceLock;

use leveret_contract::json::{self, Array, Node, Object, Read};
use leveret_contract::types::plan::{Absent, FieldInput, Input, InputPlan, MapInput, RecordInput};
use leveret_contract::types::{JSON_FIELD, Type, TypeModel, Width};
use wasmtime::component::{self, Val};

use super::{ConvertError, Mismatch, shape};

/// Makes one of a component's types from JSON.
#[derive(Debug)]
pub struct Lowering {
    plan: InputPlan,
    /// The plan's defaults, each converted on first use.
    defaults: Vec<OnceLock<Result<Val, ConvertError>>>,
}

impl Lowering {
    /// Succeeds if every value that is valid in the contract fits the guest's type.
    pub fn plan(model: &TypeModel, contract: &Type, guest: &component::Type) -> Result<Self, Mismatch> {
        let plan = InputPlan::new(model, contract, &shape(guest))?;
        Ok(Self { defaults: plan.defaults.iter().map(|_| OnceLock::new()).collect(), plan })
    }

    /// Converts a value that has passed validation. Members that the schema or the guest does not know are left out.
    ///
    /// The result can be hundreds of times the size of its JSON, so what it takes is deducted from `room`.
    pub fn lower(&self, node: Node<'_>, room: &Room) -> Result<Val, ConvertError> {
        Walk { plan: &self.plan, defaults: &self.defaults, room }.value(&self.plan.root, node)
    }
}

/// The bytes of the host's memory that the values for one call may take.
#[derive(Debug)]
pub struct Room {
    size: usize,
    used: Cell<usize>,
}

impl Room {
    /// None of it is used yet.
    pub fn new(size: usize) -> Self {
        Self { size, used: Cell::new(0) }
    }

    pub(crate) fn used(&self) -> usize {
        self.used.get()
    }

    pub(crate) fn take(&self, count: usize, each: usize) -> Result<(), ConvertError> {
        self.used.set(self.used.get().saturating_add(count.saturating_mul(each)));
        if self.used.get() > self.size {
            let limit = self.size >> 20;
            return Err(ConvertError::new(format!(
                "as typed values it takes over {limit} MiB, which is twice the component's `memory`"
            )));
        }
        Ok(())
    }
}

/// A field of a record or an entry of a map, with the allocation of its name.
const MEMBER_BYTES: usize = size_of::<(String, Val)>() + 16;

struct Walk<'a> {
    plan: &'a InputPlan,
    defaults: &'a [OnceLock<Result<Val, ConvertError>>],
    room: &'a Room,
}

impl Walk<'_> {
    fn value(&self, input: &Input, node: Node<'_>) -> Result<Val, ConvertError> {
        self.room.take(1, size_of::<Val>())?;
        let unfit = |wit| unfit(node, wit);
        Ok(match input {
            Input::Bool => Val::Bool(node.as_boolean().ok_or_else(|| unfit("bool"))?),
            Input::Integer(width) => integer(*width, node).ok_or_else(|| inexact(width.name()))?,
            Input::F64 => Val::Float64(json::float(node).ok_or_else(|| inexact("f64"))?),
            Input::String => Val::String(node.as_string().ok_or_else(|| unfit("string"))?.into_owned()),
            Input::Json => {
                let mut text = Vec::new();
                json::write(node, &mut text);
                let text = String::from_utf8(text).map_err(|_| unfit("json"))?;
                Val::Record(vec![(JSON_FIELD.to_owned(), Val::String(text))])
            }
            Input::List(element) => {
                let array = node.as_array().ok_or_else(|| unfit("list"))?;
                Val::List(self.elements(&array, std::iter::repeat(&**element))?)
            }
            Input::Tuple(elements) => {
                let array = node.as_array().ok_or_else(|| unfit("tuple"))?;
                if array.len() != elements.len() {
                    let (found, wanted) = (array.len(), elements.len());
                    return Err(ConvertError::new(format!("an array of {found} does not fit a `tuple` of {wanted}")));
                }
                Val::Tuple(self.elements(&array, elements.iter())?)
            }
            Input::Map(map) => {
                let object = node.as_object().ok_or_else(|| unfit("list<tuple<string, _>>"))?;
                let mut entries = Vec::with_capacity(object.len());
                for (key, value) in object.members() {
                    entries.extend(self.entry(map, &key, value)?);
                }
                Val::List(entries)
            }
            Input::Nullable(_) if node.is_null() => Val::Option(None),
            Input::Nullable(inner) | Input::Some(inner) => Val::Option(Some(self.value(inner, node)?.into())),
            Input::Enum(names) => {
                Val::Enum(node.as_string().and_then(|text| names.get(&*text)).ok_or_else(|| unfit("enum"))?.clone())
            }
            Input::Record(record) => self.record(record, node)?,
            Input::Variant(chooser, cases) => {
                let (name, payload) =
                    chooser.choose(node).and_then(|at| cases.get(at)).ok_or_else(|| unfit("variant"))?;
                Val::Variant(name.clone(), Some(self.value(payload, node)?.into()))
            }
            Input::Case(name, payload) => Val::Variant(name.clone(), Some(self.value(payload, node)?.into())),
        })
    }

    fn elements<'a, 'n>(
        &self,
        array: &<Node<'n> as Read<'n, jsonschema::json::JsonText>>::Array,
        inputs: impl Iterator<Item = &'a Input>,
    ) -> Result<Vec<Val>, ConvertError> {
        let mut values = Vec::with_capacity(array.len().min(self.room.size / size_of::<Val>()));
        for (node, input) in array.elements().zip(inputs) {
            values.push(self.value(input, node).map_err(|error| error.under(values.len()))?);
        }
        Ok(values)
    }

    /// `None` for a key that the schema does not declare.
    fn entry(&self, map: &MapInput, key: &str, node: Node<'_>) -> Result<Option<Val>, ConvertError> {
        if map.keys.as_ref().is_some_and(|keys| !keys.accepts_key(key)) {
            return Ok(None);
        }
        self.room.take(1, MEMBER_BYTES)?;
        let value = self.value(&map.value, node).map_err(|error| error.under(key))?;
        Ok(Some(Val::Tuple(vec![Val::String(key.to_owned()), value])))
    }

    fn record(&self, record: &RecordInput, node: Node<'_>) -> Result<Val, ConvertError> {
        let object = node.as_object().ok_or_else(|| unfit(node, "record"))?;
        self.room.take(record.fields.len(), MEMBER_BYTES)?;
        // A field has no name until it is filled.
        let mut fields: Vec<_> = record.fields.iter().map(|_| (String::new(), Val::Option(None))).collect();
        let (mut rest, mut next) = (Vec::new(), 0);
        for (key, value) in object.members() {
            let source = |at: usize| record.fields.get(at)?.source.as_ref();
            // Members mostly come in the schema's order, which saves hashing their keys.
            let is_next = source(next).is_some_and(|(expected, _)| *expected == key);
            match if is_next { Some(Some(next)) } else { record.keys.get(&*key).copied() } {
                Some(Some(at)) if let Some((_, input)) = source(at) => {
                    let value = self.value(input, value).map_err(|error| error.under(&key))?;
                    fields[at] = (record.fields[at].name.clone(), value);
                    next = at + 1;
                }
                None if let Some((_, map)) = &record.rest => rest.extend(self.entry(map, &key, value)?),
                _ => {}
            }
        }
        for (slot, field) in fields.iter_mut().zip(&record.fields).filter(|(slot, _)| slot.0.is_empty()) {
            *slot = (field.name.clone(), self.absent(field)?);
        }
        if let Some((at, _)) = record.rest {
            fields[at].1 = Val::List(rest);
        }
        Ok(Val::Record(fields))
    }

    fn absent(&self, field: &FieldInput) -> Result<Val, ConvertError> {
        match (field.absent, &field.source) {
            (Absent::None, _) => Ok(Val::Option(None)),
            (Absent::Empty, _) => Ok(Val::List(Vec::new())),
            (Absent::Default(index), Some((key, input))) => {
                let text = &self.plan.defaults[index];
                self.room.take(text.len(), size_of::<Val>() / 2)?;
                let convert = || {
                    // With room of its own, since the result is kept for other messages.
                    let (parsed, walk) = (json::parse(text.as_bytes()), Walk { room: &Room::new(usize::MAX), ..*self });
                    walk.value(input, parsed.map_err(|error| ConvertError::new(error.to_string()))?.root())
                };
                self.defaults[index].get_or_init(convert).clone().map_err(|error| error.under(key))
            }
            _ => Err(ConvertError::new(format!("the object lacks the field `{}` of its `record`", field.name))),
        }
    }
}

fn integer(width: Width, node: Node<'_>) -> Option<Val> {
    let value = json::integer(node)?;
    match width {
        Width::U8 => value.try_into().map(Val::U8),
        Width::S8 => value.try_into().map(Val::S8),
        Width::U16 => value.try_into().map(Val::U16),
        Width::S16 => value.try_into().map(Val::S16),
        Width::U32 => value.try_into().map(Val::U32),
        Width::S32 => value.try_into().map(Val::S32),
        Width::U64 => value.try_into().map(Val::U64),
        Width::S64 => value.try_into().map(Val::S64),
    }
    .ok()
}

#[cold]
fn unfit(node: Node<'_>, wit: &str) -> ConvertError {
    ConvertError::new(format!("the handler's `{wit}` cannot hold this {}", node.json_type()))
}

#[cold]
fn inexact(wit: &str) -> ConvertError {
    ConvertError::new(format!("the handler's `{wit}` cannot hold this number exactly"))
}
