//! Reading a guest's function types, and the payloads that cross in them.

use leveret_contract::json;
use leveret_contract::types::{Type, TypeModel};
use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{Type as GuestType, Val};

use crate::Body;
use crate::convert::{BLANK, Lifting, Lowering, Room};

/// How a guest's type differs from the contract's.
pub(crate) type Misfit = String;

/// The two sides of a function's `result<_, _>`.
pub(crate) fn result_of(function: &ComponentFunc) -> Result<(Option<GuestType>, GuestType), Misfit> {
    if let Some(GuestType::Result(result)) = function.results().next()
        && let Some(error) = result.err()
    {
        return Ok((result.ok(), error));
    }
    Err("it does not return a `result` with an error".into())
}

/// A variant's cases, each with its payload's type.
pub(crate) fn cases_of(variant: &GuestType) -> Result<Vec<(String, Option<GuestType>)>, Misfit> {
    match variant {
        GuestType::Variant(variant) => Ok(variant.cases().map(|case| (case.name.to_owned(), case.ty)).collect()),
        _ => Err("its error type is not a variant".into()),
    }
}

/// The cases of `code` in an RPC's `record { code, message }`.
pub(crate) fn error_codes_of(rpc_error: Option<&GuestType>) -> Result<Vec<(String, Option<GuestType>)>, Misfit> {
    if let Some(GuestType::Record(record)) = rpc_error
        && let [code, message] = &record.fields().collect::<Vec<_>>()[..]
        && (code.name, message.name) == ("code", "message")
        && matches!(&message.ty, GuestType::Option(text) if text.ty() == GuestType::String)
    {
        return cases_of(&code.ty);
    }
    Err("its `rpc-error` is not a record of `code` and `message`".into())
}

fn expect_bytes(what: &str, guest: &GuestType) -> Result<(), Misfit> {
    match guest {
        GuestType::List(list) if list.ty() == GuestType::U8 => Ok(()),
        _ => Err(format!("{what}: the contract has `bytes`, and the component does not have list<u8>")),
    }
}

/// How a value goes into a guest.
pub(crate) enum Inbound {
    Json(Lowering),
    Bytes,
}

impl Inbound {
    pub(crate) fn plan(what: &str, model: &TypeModel, contract: &Type, guest: &GuestType) -> Result<Self, Misfit> {
        match contract {
            Type::Bytes => expect_bytes(what, guest).map(|()| Self::Bytes),
            _ => {
                Lowering::plan(model, contract, guest).map(Self::Json).map_err(|mismatch| format!("{what}: {mismatch}"))
            }
        }
    }

    pub(crate) fn lower(&self, body: &Body<'_>, room: &Room) -> Result<Val, String> {
        let mut value = BLANK;
        self.lower_over(body, room, &mut value).map(|()| value)
    }

    /// `slot` is blank, or what this made before.
    pub(crate) fn lower_over(&self, body: &Body<'_>, room: &Room, slot: &mut Val) -> Result<(), String> {
        let mut from_json =
            |plan: &Lowering, node: json::Node<'_>| plan.lower(node, room, slot).map_err(|error| error.to_string());
        match (self, body) {
            (Self::Json(plan), Body::Json(document)) => from_json(plan, document.root()),
            (Self::Json(plan), Body::Bytes(text)) => {
                from_json(plan, json::parse(text).map_err(|error| error.to_string())?.root())
            }
            (Self::Bytes, Body::Bytes(bytes)) => {
                room.take(bytes.len(), size_of::<Val>()).map_err(|error| error.to_string())?;
                *slot = Val::List(bytes.iter().copied().map(Val::U8).collect());
                Ok(())
            }
            (Self::Bytes, Body::Json(_)) => Err("JSON was given for a `bytes` payload".into()),
        }
    }
}

/// How a value comes out of a guest.
pub(crate) enum Outbound {
    Json(Lifting),
    Bytes,
}

impl Outbound {
    pub(crate) fn plan(what: &str, model: &TypeModel, contract: &Type, guest: &GuestType) -> Result<Self, Misfit> {
        match contract {
            Type::Bytes => expect_bytes(what, guest).map(|()| Self::Bytes),
            _ => {
                Lifting::plan(model, contract, guest).map(Self::Json).map_err(|mismatch| format!("{what}: {mismatch}"))
            }
        }
    }

    pub(crate) fn lift(&self, value: &Val) -> Result<Vec<u8>, String> {
        match (self, value) {
            (Self::Json(plan), _) => {
                let mut text = Vec::with_capacity(256);
                plan.lift(value, &mut text).map(|()| text).map_err(|error| error.to_string())
            }
            (Self::Bytes, _) => bytes_of(value).ok_or_else(|| "the value is not list<u8>".into()),
        }
    }
}

pub(crate) fn bytes_of(value: &Val) -> Option<Vec<u8>> {
    let Val::List(items) = value else { return None };
    items.iter().map(|item| if let Val::U8(byte) = item { Some(*byte) } else { None }).collect()
}

/// Plans an error's data, which both sides must have or both lack.
pub(crate) fn plan_error_data<P>(
    code: &str,
    contract: Option<&Type>,
    guest: Option<&GuestType>,
    plan: impl FnOnce(&str, &Type, &GuestType) -> Result<P, Misfit>,
) -> Result<Option<P>, Misfit> {
    match (contract, guest) {
        (Some(contract), Some(guest)) => plan(&format!("the data of {code}"), contract, guest).map(Some),
        (None, None) => Ok(None),
        (Some(_), None) => Err(format!("{code} has data in the contract, and none in the component")),
        (None, Some(_)) => Err(format!("{code} has data in the component, and none in the contract")),
    }
}
