//! What one component's author sees of a contract, whatever the language.

use std::collections::HashSet;

use heck::ToUpperCamelCase;
use leveret_contract::types::{Case, Definition, Type, TypeModel};
use leveret_contract::{Contract, Handler as ContractHandler};

use crate::World;

pub(super) struct Surface<'a> {
    pub types: &'a TypeModel,
    /// The WIT name of the component's world.
    pub world: String,
    pub handlers: Vec<Handler<'a>>,
    pub publishers: Vec<Publisher<'a>>,
    /// Every RPC of the contract, since a handler may call any.
    pub rpcs: Vec<Rpc<'a>>,
    /// The named types of all the above, each after those that it holds.
    pub definitions: Vec<&'a Definition>,
    /// Whether any of the above holds a `json`.
    pub has_json: bool,
}

pub(super) struct Handler<'a> {
    pub name: &'a str,
    pub interface: &'a str,
    /// `payload`, then `headers` if the message has a schema for them.
    pub parameters: Vec<(&'static str, &'a Type)>,
    pub rpc: Option<Rpc<'a>>,
}

pub(super) struct Publisher<'a> {
    pub name: &'a str,
    pub function: &'a str,
    pub payload: &'a Type,
}

#[derive(Clone)]
pub(super) struct Rpc<'a> {
    pub name: &'a str,
    pub function: &'a str,
    /// The WIT variant that says why a call failed.
    pub call_error: &'a str,
    pub request: &'a Type,
    pub response: &'a Type,
    pub errors: Option<Errors<'a>>,
}

/// The declared errors of an RPC that has some.
#[derive(Clone)]
pub(super) struct Errors<'a> {
    /// The type that an author makes them with, such as `GetReceiptError`.
    pub class: String,
    /// The WIT record of a code and a message.
    pub record: &'a str,
    /// The WIT variant of the codes.
    pub variant: &'a str,
    pub codes: Vec<Code<'a>>,
}

#[derive(Clone)]
pub(super) struct Code<'a> {
    pub code: &'a str,
    pub case: &'a str,
    pub message: Option<&'a str>,
    pub data: Option<&'a Type>,
}

impl<'a> Surface<'a> {
    pub fn of(contract: &'a Contract, world: &World) -> Self {
        let types = contract.types();
        let rpcs: Vec<_> = contract.rpcs.values().map(|rpc| Rpc::of(rpc, types)).collect();
        let publishers = contract.publishers.values().map(|publisher| Publisher {
            name: &publisher.name,
            function: types.publisher_function(&publisher.name),
            payload: types.payload(&publisher.message.name),
        });
        let handlers = world.handlers.iter().filter_map(|name| contract.handler(name));
        let mut surface = Self {
            types,
            world: world.wit_name(contract),
            handlers: handlers.map(|handler| Handler::of(handler, types)).collect(),
            publishers: publishers.collect(),
            rpcs,
            definitions: Vec::new(),
            has_json: false,
        };

        let mut seen = HashSet::new();
        for root in surface.roots() {
            surface.collect(root, &mut seen);
        }
        let taken: HashSet<_> = types.definitions().map(|definition| definition.name.to_upper_camel_case()).collect();
        let served = surface.handlers.iter_mut().filter_map(|handler| handler.rpc.as_mut());
        for errors in surface.rpcs.iter_mut().chain(served).filter_map(|rpc| rpc.errors.as_mut()) {
            if taken.contains(&errors.class) {
                errors.class.push('_');
            }
        }
        surface
    }

    /// The RPCs that declare errors, with those errors.
    pub fn rpc_errors(&self) -> impl Iterator<Item = (&Rpc<'a>, &Errors<'a>)> {
        self.rpcs.iter().filter_map(|rpc| Some((rpc, rpc.errors.as_ref()?)))
    }

    /// The full WIT name of one of the contract's interfaces.
    pub fn qualified(&self, interface: &str) -> String {
        format!("contract:{}/{interface}", self.types.package())
    }

    /// Each case's type, if a language can tell from a value alone which case it is. The variant is then a plain
    /// union of those types. `kind` is what the language can tell of a type at run time, if anything.
    pub fn plain_union<K: PartialEq>(cases: &[Case], kind: impl Fn(&Type) -> Option<K>) -> Option<Vec<(&Type, K)>> {
        let mut union: Vec<(&Type, K)> = Vec::new();
        for case in cases {
            let ty = case.ty.as_ref()?;
            let kind = kind(ty).filter(|kind| union.iter().all(|(_, other)| other != kind))?;
            union.push((ty, kind));
        }
        Some(union)
    }

    fn roots(&self) -> Vec<&'a Type> {
        let parameters = self.handlers.iter().flat_map(|handler| &handler.parameters).map(|(_, ty)| *ty);
        let payloads = self.publishers.iter().map(|publisher| publisher.payload);
        let exchanges = self.rpcs.iter().flat_map(|rpc| [rpc.request, rpc.response]);
        let data = self.rpc_errors().flat_map(|(_, errors)| &errors.codes).filter_map(|code| code.data);
        parameters.chain(payloads).chain(exchanges).chain(data).collect()
    }

    fn collect(&mut self, ty: &'a Type, seen: &mut HashSet<&'a str>) {
        self.has_json |= matches!(ty, Type::Json);
        let definition = if let Type::Named(id) = ty { Some(self.types.definition(*id)) } else { None };
        if definition.is_none_or(|definition| seen.insert(&definition.name)) {
            for part in self.parts(ty) {
                self.collect(part, seen);
            }
            self.definitions.extend(definition);
        }
    }

    /// The types that a type holds directly.
    pub fn parts(&self, ty: &'a Type) -> Vec<&'a Type> {
        match ty {
            Type::Named(id) => self.types.definition(*id).kind.members().into_iter().filter_map(|(_, ty)| ty).collect(),
            _ => ty.parameters().iter().collect(),
        }
    }
}

impl<'a> Handler<'a> {
    fn of(handler: ContractHandler<'a>, types: &'a TypeModel) -> Self {
        let message = &handler.message().name;
        let headers = types.headers(message).map(|headers| ("headers", headers));
        Self {
            name: handler.name(),
            interface: types.handler_interface(handler.name()),
            parameters: [("payload", types.payload(message))].into_iter().chain(headers).collect(),
            rpc: if let ContractHandler::Rpc(rpc) = handler { Some(Rpc::of(rpc, types)) } else { None },
        }
    }

    pub fn response(&self) -> Option<&'a Type> {
        self.rpc.as_ref().map(|rpc| rpc.response)
    }

    pub fn errors(&self) -> Option<&Errors<'a>> {
        self.rpc.as_ref()?.errors.as_ref()
    }
}

impl<'a> Rpc<'a> {
    fn of(rpc: &'a leveret_contract::Rpc, types: &'a TypeModel) -> Self {
        let function = types.call_function(&rpc.name);
        let codes = rpc.errors.iter().map(|(code, error)| Code {
            code,
            case: types.error_case(&rpc.name, code),
            message: error.message.as_deref(),
            data: types.error_data(&rpc.name, code),
        });
        let errors = types.rpc_error(&rpc.name).zip(types.rpc_code(&rpc.name)).map(|(record, variant)| Errors {
            class: format!("{}Error", function.to_upper_camel_case()),
            record: &record.name,
            variant: &variant.name,
            codes: codes.collect(),
        });
        Self {
            name: &rpc.name,
            function,
            call_error: types.call_error(&rpc.name),
            request: types.payload(&rpc.request.name),
            response: types.payload(&rpc.response.name),
            errors,
        }
    }
}
