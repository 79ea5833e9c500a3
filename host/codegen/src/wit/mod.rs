//! A contract's WIT package.

mod syntax;

use std::collections::{HashMap, HashSet};

use leveret_contract::types::{JSON_FIELD, Type, TypeModel, claim_free, squash};
use leveret_contract::{Contract, Handler};

use self::syntax::{block, documented};
pub(crate) use self::syntax::{doc_lines, escape};
use crate::{GeneratedFile, World};

const HOST_WIT: &str = include_str!("../../wit/host.wit");
const TYPES: &str = "types";

/// `world.wit`, with a world for each component, and the `deps/` that it needs.
pub fn generate(contract: &Contract, worlds: &[World]) -> Vec<GeneratedFile> {
    let model = contract.types();
    let mut items = vec![format!("package contract:{};", escape(model.package())), types(model)];
    items.extend((!contract.publishers.is_empty()).then(|| publishers(contract)));
    items.extend((!contract.rpcs.is_empty()).then(|| calls(contract)));
    items.extend(contract.handlers().map(|it| handler(model, it)));
    items.extend(worlds.iter().map(|it| world(contract, it)));
    vec![
        GeneratedFile { path: "world.wit".into(), text: items.join("\n\n") + "\n" },
        GeneratedFile { path: "deps/leveret-host/host.wit".into(), text: HOST_WIT.to_owned() },
    ]
}

/// `leveret:host` alone, which has the world `middleware`.
pub fn host_package() -> GeneratedFile {
    GeneratedFile { path: "host.wit".into(), text: HOST_WIT.to_owned() }
}

fn host(interface: &str) -> String {
    format!("leveret:host/{interface}@0.1.0")
}

fn types(model: &TypeModel) -> String {
    let json =
        documented(Some("Any JSON value, as text."), &block("record json", &[format!("{JSON_FIELD}: string,")], ""));
    let json = model.uses_json().then_some(json);
    let definitions: Vec<_> =
        json.into_iter().chain(model.definitions().map(|it| syntax::definition(model, it))).collect();
    block("interface types", &definitions, "\n\n")
}

fn publishers(contract: &Contract) -> String {
    let model = contract.types();
    let mut interface = Interface::new(model, contract.publishers.keys().map(|name| model.publisher_function(name)));
    let options = interface.import(&host("publishing"), "publish-options");
    let error = interface.import(&host("publishing"), "publish-error");
    let functions = contract.publishers.values().map(|publisher| {
        let name = escape(model.publisher_function(&publisher.name));
        let payload = interface.text(model.payload(&publisher.message.name));
        format!("{name}: func(payload: {payload}, options: option<{options}>) -> result<_, {error}>;")
    });
    let functions = functions.collect::<Vec<_>>().join("\n");
    interface.finish("publishers", vec![functions])
}

fn calls(contract: &Contract) -> String {
    let model = contract.types();
    let own_names = contract.rpcs.keys().flat_map(|rpc| [model.call_function(rpc), model.call_error(rpc)]);
    let mut interface = Interface::new(model, own_names);
    let options = interface.import(&host("calling"), "call-options");
    let failure = interface.import(&host("calling"), "call-failure");
    let mut items = Vec::new();
    for rpc in contract.rpcs.values() {
        let (name, error) = (escape(model.call_function(&rpc.name)), model.call_error(&rpc.name));
        let request = interface.text(model.payload(&rpc.request.name));
        let response = interface.text(model.payload(&rpc.response.name));
        let cases = [format!("failed({failure}),"), interface.rpc_error_case(&rpc.name)];
        items.push(block(&format!("variant {error}"), &cases, "\n"));
        items.push(format!(
            "{name}: func(request: {request}, options: option<{options}>) -> result<{response}, {error}>;"
        ));
    }
    interface.finish("calls", items)
}

fn handler(model: &TypeModel, handler: Handler<'_>) -> String {
    let mut interface = Interface::new(model, []);
    let message = &handler.message().name;
    let mut parameters = format!("payload: {}", interface.text(model.payload(message)));
    parameters.extend(model.headers(message).map(|headers| format!(", headers: {}", interface.text(headers))));
    let (response, error) = match handler {
        Handler::Consumer(_) => {
            interface.import(&host("errors"), "handler-error");
            ("_".to_owned(), String::new())
        }
        Handler::Rpc(rpc) => {
            let response = interface.text(model.payload(&rpc.response.name));
            let cases = ["retryable(string),\nnon-retryable(string),".to_owned(), interface.rpc_error_case(&rpc.name)];
            (response, block("variant handler-error", &cases, "\n"))
        }
    };
    let function = format!("handle: func({parameters}) -> result<{response}, handler-error>;");
    interface.finish(model.handler_interface(handler.name()), vec![error, function])
}

fn world(contract: &Contract, world: &World) -> String {
    let mut imports = vec![host("delivery"), host("logging"), host("database")];
    imports.extend((!contract.publishers.is_empty()).then(|| "publishers".to_owned()));
    imports.extend((!contract.rpcs.is_empty()).then(|| "calls".to_owned()));
    let imports: Vec<_> = imports.iter().map(|interface| format!("import {interface};")).collect();
    let export = |handler: &String| format!("export {};", escape(contract.types().handler_interface(handler)));
    let exports: Vec<_> = world.handlers.iter().map(export).collect();
    block(&format!("world {}", escape(&world.wit_name(contract))), &[imports.join("\n"), exports.join("\n")], "\n\n")
}

/// An interface being written, and the types that it uses.
struct Interface<'a> {
    model: &'a TypeModel,
    /// Types and functions share one namespace.
    taken: HashSet<String>,
    /// Each interface that it uses, with the entries of that `use`.
    uses: Vec<(String, Vec<String>)>,
    local_names: HashMap<String, String>,
}

impl<'a> Interface<'a> {
    fn new(model: &'a TypeModel, own_names: impl IntoIterator<Item = &'a str>) -> Self {
        let taken = own_names.into_iter().map(squash).collect();
        Self { model, taken, uses: vec![(TYPES.to_owned(), Vec::new())], local_names: HashMap::new() }
    }

    /// What a type is called here. It gives way to a function of its name, since components bind to functions.
    fn import(&mut self, from: &str, name: &str) -> String {
        let Self { taken, uses, local_names, .. } = self;
        let local = local_names.entry(name.to_owned()).or_insert_with(|| {
            let local = claim_free(name.to_owned(), "-type", taken);
            let entry = if local == name { escape(name) } else { format!("{} as {local}", escape(name)) };
            match uses.iter_mut().find(|(interface, _)| interface == from) {
                Some((_, entries)) => entries.push(entry),
                None => uses.push((from.to_owned(), vec![entry])),
            }
            escape(&local)
        });
        local.clone()
    }

    fn text(&mut self, ty: &Type) -> String {
        syntax::type_text(self.model, ty, &mut |name| self.import(TYPES, name))
    }

    /// Empty for an RPC that declares no errors.
    fn rpc_error_case(&mut self, rpc: &str) -> String {
        let error = self.model.rpc_error(rpc);
        error.map(|error| format!("rpc-error({}),", self.import(TYPES, &error.name))).unwrap_or_default()
    }

    fn finish(self, name: &str, mut items: Vec<String>) -> String {
        let uses = self.uses.iter().filter(|(_, entries)| !entries.is_empty());
        let uses: Vec<_> = uses.map(|(from, entries)| format!("use {from}.{{{}}};", entries.join(", "))).collect();
        items.insert(0, uses.join("\n"));
        block(&format!("interface {}", escape(name)), &items, "\n\n")
    }
}
