//! From valid JSON to a component's value, in one walk of the parse.

use std::cell::Cell;
use std::sync::OnceLock;

use leveret_contract::json::{self, Array, Node, Object, Read};
use leveret_contract::types::plan::{Absent, FieldInput, Input, InputPlan, MapInput, RecordInput};
use leveret_contract::types::{JSON_FIELD, Type, TypeModel, Width};
use wasmtime::component::{self, Val};

use super::{ConvertError, Mismatch, shape};

/// A place for a value, with nothing in it to reuse.
pub const BLANK: Val = Val::Bool(false);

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
    ///
    /// `slot` is [`BLANK`], or an earlier result of this plan. That is overwritten whole, which spares allocating
    /// its records and the names of their fields again.
    pub fn lower(&self, node: Node<'_>, room: &Room, slot: &mut Val) -> Result<(), ConvertError> {
        Walk { lowering: self, room, filled: Vec::new() }.value(&self.plan.root, node, slot)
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
/// What a reused string or list may keep beyond twice its length, so that none stays as large as it ever was.
const SPARE_CAPACITY: usize = 8;

struct Walk<'a> {
    lowering: &'a Lowering,
    room: &'a Room,
    /// For each field of each record that is under way, whether it has its value.
    filled: Vec<bool>,
}

impl Walk<'_> {
    fn value(&mut self, input: &Input, node: Node<'_>, slot: &mut Val) -> Result<(), ConvertError> {
        let unfit = |wit| unfit(node, wit);
        match input {
            Input::Bool => *slot = Val::Bool(node.as_boolean().ok_or_else(|| unfit("bool"))?),
            Input::Integer(width) => integer(*width, node, slot).ok_or_else(|| inexact(width.name()))?,
            Input::F64 => *slot = Val::Float64(json::float(node).ok_or_else(|| inexact("f64"))?),
            Input::String => {
                let text = node.as_string().ok_or_else(|| unfit("string"))?;
                self.room.take(text.len(), 1)?;
                set_string(slot, &text);
            }
            Input::Json => {
                let mut text = Vec::new();
                json::write(node, &mut text);
                self.room.take(text.len(), 1)?;
                let text = String::from_utf8(text).map_err(|_| unfit("json"))?;
                *slot = Val::Record(vec![(JSON_FIELD.to_owned(), Val::String(text))]);
            }
            Input::List(element) => {
                let array = node.as_array().ok_or_else(|| unfit("list"))?;
                let earlier = if let Val::List(values) = slot { std::mem::take(values) } else { Vec::new() };
                *slot = Val::List(self.elements(&array, std::iter::repeat(&**element), earlier)?);
            }
            Input::Tuple(elements) => {
                let array = node.as_array().ok_or_else(|| unfit("tuple"))?;
                if array.len() != elements.len() {
                    let (found, wanted) = (array.len(), elements.len());
                    return Err(ConvertError::new(format!("an array of {found} does not fit a `tuple` of {wanted}")));
                }
                *slot = Val::Tuple(self.elements(&array, elements.iter(), Vec::new())?);
            }
            Input::Map(map) => {
                let object = node.as_object().ok_or_else(|| unfit("list<tuple<string, _>>"))?;
                let mut entries = Vec::with_capacity(if map.keys.is_none() { object.len() } else { 0 });
                for (key, value) in object.members() {
                    entries.extend(self.entry(map, &key, value)?);
                }
                *slot = Val::List(entries);
            }
            Input::Nullable(_) if node.is_null() => *slot = Val::Option(None),
            Input::Nullable(inner) | Input::Some(inner) => match slot {
                Val::Option(Some(some)) => {
                    self.room.take(1, size_of::<Val>())?;
                    self.value(inner, node, some)?;
                }
                _ => *slot = Val::Option(Some(self.fresh(inner, node)?.into())),
            },
            Input::Enum(names) => {
                let name = node.as_string().and_then(|text| names.get(&*text)).ok_or_else(|| unfit("enum"))?;
                *slot = Val::Enum(name.clone());
            }
            Input::Record(record) => self.record(record, node, slot)?,
            Input::Variant(chooser, cases) => {
                let (name, payload) =
                    chooser.choose(node).and_then(|at| cases.get(at)).ok_or_else(|| unfit("variant"))?;
                *slot = Val::Variant(name.clone(), Some(self.fresh(payload, node)?.into()));
            }
            Input::Case(name, payload) => *slot = Val::Variant(name.clone(), Some(self.fresh(payload, node)?.into())),
        }
        Ok(())
    }

    fn fresh(&mut self, input: &Input, node: Node<'_>) -> Result<Val, ConvertError> {
        self.room.take(1, size_of::<Val>())?;
        let mut value = BLANK;
        self.value(input, node, &mut value).map(|()| value)
    }

    fn elements<'a, 'n>(
        &mut self,
        array: &<Node<'n> as Read<'n, jsonschema::json::JsonText>>::Array,
        inputs: impl Iterator<Item = &'a Input>,
        mut values: Vec<Val>,
    ) -> Result<Vec<Val>, ConvertError> {
        let length = array.len();
        self.room.take(length, size_of::<Val>())?;
        values.resize_with(length, || BLANK);
        values.shrink_to(2 * length + SPARE_CAPACITY);
        for (index, ((node, input), slot)) in array.elements().zip(inputs).zip(&mut values).enumerate() {
            self.value(input, node, slot).map_err(|error| error.under(index))?;
        }
        Ok(values)
    }

    /// `None` for a key that the schema does not declare.
    fn entry(&mut self, map: &MapInput, key: &str, node: Node<'_>) -> Result<Option<Val>, ConvertError> {
        if map.keys.as_ref().is_some_and(|keys| !keys.accepts_key(key)) {
            return Ok(None);
        }
        self.room.take(1, MEMBER_BYTES + size_of::<Val>() + key.len())?;
        let value = self.fresh(&map.value, node).map_err(|error| error.under(key))?;
        Ok(Some(Val::Tuple(vec![Val::String(key.to_owned()), value])))
    }

    fn record(&mut self, record: &RecordInput, node: Node<'_>, slot: &mut Val) -> Result<(), ConvertError> {
        let object = node.as_object().ok_or_else(|| unfit(node, "record"))?;
        self.room.take(record.fields.len(), MEMBER_BYTES)?;
        if !matches!(slot, Val::Record(_)) {
            *slot = Val::Record(record.fields.iter().map(|field| (field.name.clone(), BLANK)).collect());
        }
        let Val::Record(fields) = slot else { return Err(unfit(node, "record")) };
        let (mut rest, mut next, first) = (Vec::new(), 0, self.filled.len());
        self.filled.resize(first + fields.len(), false);
        for (key, value) in object.members() {
            let source = |at: usize| record.fields.get(at)?.source.as_ref();
            // Members mostly come in the schema's order, which saves hashing their keys.
            let is_next = source(next).is_some_and(|(expected, _)| *expected == key);
            match if is_next { Some(Some(next)) } else { record.keys.get(&*key).copied() } {
                Some(Some(at)) if let Some((_, input)) = source(at) => {
                    self.value(input, value, &mut fields[at].1).map_err(|error| error.under(&key))?;
                    (self.filled[first + at], next) = (true, at + 1);
                }
                None if let Some((_, map)) = &record.rest => rest.extend(self.entry(map, &key, value)?),
                _ => {}
            }
        }
        for (at, field) in record.fields.iter().enumerate().filter(|(at, _)| !self.filled[first + at]) {
            fields[at].1 = self.absent(field)?;
        }
        self.filled.truncate(first);
        if let Some((at, _)) = record.rest {
            fields[at].1 = Val::List(rest);
        }
        Ok(())
    }

    fn absent(&self, field: &FieldInput) -> Result<Val, ConvertError> {
        match (field.absent, &field.source) {
            (Absent::None, _) => Ok(Val::Option(None)),
            (Absent::Empty, _) => Ok(Val::List(Vec::new())),
            (Absent::Default(index), Some((key, input))) => {
                let Lowering { plan, defaults } = self.lowering;
                let text = &plan.defaults[index];
                self.room.take(text.len(), size_of::<Val>() / 2)?;
                let convert = || {
                    let parsed = json::parse(text.as_bytes()).map_err(|error| ConvertError::new(error.to_string()))?;
                    // With room of its own, since the result is kept for other messages.
                    Walk { room: &Room::new(usize::MAX), filled: Vec::new(), ..*self }.fresh(input, parsed.root())
                };
                defaults[index].get_or_init(convert).clone().map_err(|error| error.under(key))
            }
            _ => Err(ConvertError::new(format!("the object lacks the field `{}` of its `record`", field.name))),
        }
    }
}

fn set_string(slot: &mut Val, text: &str) {
    match slot {
        Val::String(earlier) if earlier.capacity() <= 2 * text.len() + SPARE_CAPACITY => text.clone_into(earlier),
        _ => *slot = Val::String(text.to_owned()),
    }
}

fn integer(width: Width, node: Node<'_>, slot: &mut Val) -> Option<()> {
    let value = json::integer(node)?;
    match width {
        Width::U8 => value.try_into().map(|it| *slot = Val::U8(it)),
        Width::S8 => value.try_into().map(|it| *slot = Val::S8(it)),
        Width::U16 => value.try_into().map(|it| *slot = Val::U16(it)),
        Width::S16 => value.try_into().map(|it| *slot = Val::S16(it)),
        Width::U32 => value.try_into().map(|it| *slot = Val::U32(it)),
        Width::S32 => value.try_into().map(|it| *slot = Val::S32(it)),
        Width::U64 => value.try_into().map(|it| *slot = Val::U64(it)),
        Width::S64 => value.try_into().map(|it| *slot = Val::S64(it)),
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
