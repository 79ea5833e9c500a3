//! The WIT types of a contract's schemas, and the names of everything in its WIT package.
//!
//! A name that is looked up here must be one of the contract's. For any other, a type is `json` and a name is empty.

mod arena;
mod build;
mod model;
mod names;
pub mod plan;
mod select;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use self::arena::{Arena, Rank, Wish};
pub use self::model::*;
use self::names::Role;
pub use self::names::{JSON_FIELD, squash, wit_name};
pub use self::plan::{Comparison, Mismatch, compare};
pub use self::select::{Chooser, Matcher};
use crate::schema::Schema;
use crate::{Contract, Message, Payload, Rpc};

/// A contract as WIT sees it.
#[derive(Debug)]
pub struct TypeModel {
    package: String,
    definitions: Arc<[Definition]>,
    /// By name.
    listed: IndexMap<String, TypeId>,
    uses_json: bool,
    messages: IndexMap<String, MessageTypes>,
    rpcs: IndexMap<String, RpcTypes>,
    interfaces: HashMap<String, String>,
    publishers: HashMap<String, String>,
    calls: HashMap<String, String>,
    call_errors: HashMap<String, String>,
    fallbacks: Vec<Fallback>,
}

#[derive(Debug)]
struct MessageTypes {
    payload: Type,
    headers: Option<Type>,
}

/// Of an RPC that declares errors.
#[derive(Debug)]
struct RpcTypes {
    /// The case's name and its data, by code.
    errors: HashMap<String, (String, Option<Type>)>,
    code: TypeId,
    error: TypeId,
}

impl TypeModel {
    /// Works out every type and name. [`Contract::types`] keeps the result.
    pub fn of(contract: &Contract) -> Self {
        let mut draft = Draft::default();
        let messages: IndexMap<_, _> =
            contract.messages.iter().map(|(name, message)| (name.clone(), draft.message(message))).collect();
        let with_errors = contract.rpcs.values().filter(|rpc| !rpc.errors.is_empty());
        let rpcs: IndexMap<_, _> = with_errors.map(|rpc| (rpc.name.clone(), draft.rpc(rpc))).collect();
        let errors: Vec<_> = rpcs.values().map(|rpc| Type::Named(rpc.error)).collect();
        let roots = messages.values().flat_map(|message| [&message.payload].into_iter().chain(&message.headers));
        let settled = draft.arena.settle(roots.chain(&errors));

        let calls = name_each(Role::Function, contract.rpcs.keys().map(String::as_str));
        let type_names = settled.listed.iter().map(|id| &settled.definitions[id.0].name);
        let mut taken: HashSet<_> = type_names.chain(calls.values()).map(|name| squash(name)).collect();
        let call_errors = contract
            .rpcs
            .keys()
            .map(|rpc| (rpc.clone(), claim_free(format!("{}-call-error", calls[rpc]), "-type", &mut taken)));
        Self {
            package: Role::Package.plain(&contract.name),
            call_errors: call_errors.collect(),
            listed: settled.listed.iter().map(|&id| (settled.definitions[id.0].name.clone(), id)).collect(),
            definitions: settled.definitions.into(),
            uses_json: settled.uses_json,
            messages,
            rpcs,
            interfaces: name_each(Role::Interface, contract.handlers().map(|handler| handler.name())),
            publishers: name_each(Role::Function, contract.publishers.keys().map(String::as_str)),
            calls,
            fallbacks: draft.fallbacks,
        }
    }

    /// `orders` in `contract:orders`.
    pub fn package(&self) -> &str {
        &self.package
    }

    /// What a [`Type::Named`] stands for.
    pub fn definition(&self, id: TypeId) -> &Definition {
        &self.definitions[id.0]
    }

    /// What a type is made of, if it is a named one.
    pub fn kind(&self, ty: &Type) -> Option<&Kind> {
        if let Type::Named(id) = ty { Some(&self.definition(*id).kind) } else { None }
    }

    /// The type of this name in the `types` interface.
    pub fn named(&self, name: &str) -> Option<TypeId> {
        self.listed.get(name).copied()
    }

    /// What picks the case of a variant for a value.
    pub fn chooser(&self, variant: TypeId) -> Chooser {
        Chooser { definitions: self.definitions.clone(), variant }
    }

    /// Everything in the `types` interface but `json`, each after what it depends on.
    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.listed.values().map(|&id| self.definition(id))
    }

    /// Whether the `types` interface has the `json` record.
    pub fn uses_json(&self) -> bool {
        self.uses_json
    }

    /// The type of a message's body.
    pub fn payload(&self, message: &str) -> &Type {
        self.messages.get(message).map_or(&Type::Json, |message| &message.payload)
    }

    /// The type of a message's headers, if they have a schema.
    pub fn headers(&self, message: &str) -> Option<&Type> {
        self.messages.get(message)?.headers.as_ref()
    }

    /// The type of a declared error's `data`, if it has a schema.
    pub fn error_data(&self, rpc: &str, code: &str) -> Option<&Type> {
        self.rpcs.get(rpc)?.errors.get(code)?.1.as_ref()
    }

    /// A declared error's case in [`Self::rpc_code`].
    pub fn error_case(&self, rpc: &str, code: &str) -> &str {
        self.rpcs.get(rpc).and_then(|rpc| rpc.errors.get(code)).map_or("", |(case, _)| case)
    }

    /// The variant `NAME-code`, if the RPC declares errors.
    pub fn rpc_code(&self, rpc: &str) -> Option<&Definition> {
        Some(self.definition(self.rpcs.get(rpc)?.code))
    }

    /// The record `NAME-rpc-error`, if the RPC declares errors.
    pub fn rpc_error(&self, rpc: &str) -> Option<&Definition> {
        Some(self.definition(self.rpcs.get(rpc)?.error))
    }

    /// The interface that a consumer or an RPC is exported as.
    pub fn handler_interface(&self, handler: &str) -> &str {
        self.interfaces.get(handler).map_or("", String::as_str)
    }

    /// A publisher's function in `publishers`.
    pub fn publisher_function(&self, publisher: &str) -> &str {
        self.publishers.get(publisher).map_or("", String::as_str)
    }

    /// An RPC's function in `calls`.
    pub fn call_function(&self, rpc: &str) -> &str {
        self.calls.get(rpc).map_or("", String::as_str)
    }

    /// The variant in `calls` that says why a call failed.
    pub fn call_error(&self, rpc: &str) -> &str {
        self.call_errors.get(rpc).map_or("", String::as_str)
    }

    /// Where a type became `json`, and why.
    pub fn fallbacks(&self) -> &[Fallback] {
        &self.fallbacks
    }
}

/// Adds `suffix` to a name until its [`squash`] is not in `taken`, and then takes it.
pub fn claim_free(mut name: String, suffix: &str, taken: &mut HashSet<String>) -> String {
    while !taken.insert(squash(&name)) {
        name.push_str(suffix);
    }
    name
}

fn name_each<'a>(role: Role, texts: impl Iterator<Item = &'a str>) -> HashMap<String, String> {
    let texts: Vec<_> = texts.collect();
    texts.iter().map(|&text| text.to_owned()).zip(role.siblings(texts.iter().copied())).collect()
}

/// The types so far, before their names are settled.
#[derive(Default)]
struct Draft {
    arena: Arena,
    fallbacks: Vec<Fallback>,
}

fn wish(text: String) -> Wish {
    Wish { name: wit_name(&text), rank: Rank::Root, full: text }
}

impl Draft {
    fn schema(&mut self, schema: &Schema, wish: Wish, location: &str) -> Type {
        build::build(schema, wish, location, &mut self.arena, &mut self.fallbacks)
    }

    fn message(&mut self, message: &Message) -> MessageTypes {
        let Message { name, summary, description, .. } = message;
        let payload = match &message.payload {
            Payload::Json(schema) => self.schema(schema, wish(name.clone()), &format!("messages.{name}.payload")),
            Payload::Bytes => Type::Bytes,
        };
        if let Type::Named(id) = payload {
            let docs = &mut self.arena.definition(id).docs;
            let mut paragraphs: Vec<_> = [summary, description, docs].into_iter().flatten().cloned().collect();
            paragraphs.dedup();
            *docs = (!paragraphs.is_empty()).then(|| paragraphs.join("\n\n"));
        }
        let headers = message
            .headers
            .as_ref()
            .map(|schema| self.schema(schema, wish(format!("{name} headers")), &format!("messages.{name}.headers")));
        MessageTypes { payload, headers }
    }

    fn rpc(&mut self, rpc: &Rpc) -> RpcTypes {
        let names = Role::Case.siblings(rpc.errors.keys().map(String::as_str));
        let (mut cases, mut errors) = (Vec::new(), HashMap::new());
        for ((code, error), name) in rpc.errors.iter().zip(names) {
            let wish = Wish { full: format!("{} {code} data", rpc.name), ..wish(format!("{code} data")) };
            let location = format!("rpcs.{}.errors.{code}.data", rpc.name);
            let ty = error.data.as_ref().map(|schema| self.schema(schema, wish, &location));
            errors.insert(code.clone(), (name.clone(), ty.clone()));
            cases.push(Case { name, docs: error.message.clone(), ty, selector: Default::default() });
        }
        let code = self.arena.add(wish(format!("{} code", rpc.name)), None, Kind::Variant(cases));
        let field = |name: &str, docs: Option<&str>, ty, presence| Field {
            name: name.to_owned(),
            key: name.to_owned(),
            docs: docs.map(str::to_owned),
            ty,
            presence,
        };
        let text = Type::Option(Type::String.into());
        let fields = vec![
            field("code", None, Type::Named(code), Presence::Required),
            field("message", Some("Falls back to the contract's text."), text, Presence::Optional),
        ];
        let error = self.arena.add(wish(format!("{} rpc error", rpc.name)), None, Kind::Record(fields));
        RpcTypes { errors, code, error }
    }
}
