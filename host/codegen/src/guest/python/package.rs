//! What the author imports. It is plain Python, so a test or a type checker can import it too.

use leveret_contract::types::{Case, Definition, Field, Kind, Presence, Type};

use super::{Glue, Scope, case_class, holds_null};
use crate::GeneratedFile;
use crate::guest::Language::Python;
use crate::guest::surface::{Errors, Rpc};
use crate::guest::{NOTICE, concat, file, join, quote};

const IMPORTS: &str = "\
import builtins as _builtins
import typing as _typing

import leveret as _sdk
";

impl Glue<'_> {
    pub(super) fn package(&self) -> Vec<GeneratedFile> {
        let surface = self.surface;
        let module = |name: &str, summary: &str, imports: &str, body: String| {
            file(format!("python/contract/{name}.py"), format!("# {NOTICE}\n\"\"\"{summary}\"\"\"\n\n{imports}{body}"))
        };
        let outside = format!("{IMPORTS}from leveret import _host\n\nfrom . import types as _types\n");
        let publishers = concat(&surface.publishers, |publisher| {
            format!(
                "\n\ndef {}(payload: {}, /, **options: _typing.Unpack[_sdk.PublishOptions]) -> None:
    _host.current().publish({}, payload, options)\n",
                Python.value_name(publisher.function),
                self.annotation(publisher.payload, Scope::OUTSIDE),
                quote(publisher.name),
            )
        });
        let calls = concat(&surface.rpcs, |rpc| {
            let response = self.annotation(rpc.response, Scope::OUTSIDE);
            format!(
                "\n\ndef {}(request: {}, /, **options: _typing.Unpack[_sdk.CallOptions]) -> {response}:
    response: {response} = _host.current().call({}, request, options)
    return response\n",
                Python.value_name(rpc.function),
                self.annotation(rpc.request, Scope::OUTSIDE),
                quote(rpc.name),
            )
        });
        let errors = concat(surface.rpc_errors(), |(rpc, errors)| self.error_classes(rpc, errors));
        let types = concat(&surface.definitions, |definition| self.definition(definition));
        vec![
            module("__init__", "The contract's types, publishers, calls and errors.", "", self.reexports()),
            module("types", "The types of messages.", &format!("import dataclasses as _dataclasses\n{IMPORTS}"), types),
            module(
                "publish",
                "A message is validated at once, and sent only if the handler succeeds.",
                &outside,
                publishers,
            ),
            module("call", "Each function calls an RPC, and waits for its answer.", &outside, calls),
            module("errors", "The declared errors of RPCs.", &outside, errors),
        ]
    }

    fn reexports(&self) -> String {
        let modules = ["call", "errors", "publish", "types"].map(|name| ("", name.to_owned()));
        let errors = self.surface.rpc_errors().map(|(_, errors)| ("errors", errors.class.clone()));
        let types = self.surface.definitions.iter().flat_map(|definition| {
            let wrapped = match &definition.kind {
                Kind::Variant(cases) if self.plain_union(cases).is_none() => &cases[..],
                _ => &[],
            };
            let cases = wrapped.iter().map(|case| case_class(&definition.name, &case.name));
            cases.chain([Python.type_name(&definition.name)]).map(|name| ("types", name))
        });
        concat(modules.into_iter().chain(errors).chain(types), |(module, name)| {
            format!("from .{module} import {name} as {name}\n")
        })
    }

    fn definition(&self, definition: &Definition) -> String {
        let name = Python.type_name(&definition.name);
        let alias = |ty: String| format!("\n\n{name}: _typing.TypeAlias = {ty}\n{}", docstring(&definition.docs, ""));
        match &definition.kind {
            Kind::Record(fields) => {
                // In a class body, a field named like a built-in type hides it.
                let builtins = ["bool", "bytes", "dict", "float", "int", "list", "str", "tuple"];
                let hides = fields.iter().any(|field| builtins.contains(&field.name.as_str()));
                let scope = if hides { Scope { types: "", ..Scope::OUTSIDE } } else { Scope::TYPES };
                format!(
                    "\n\n@_dataclasses.dataclass(kw_only=True, slots=True)\nclass {name}:\n{}{}",
                    docstring(&definition.docs, "    "),
                    concat(fields, |field| self.field(field, scope)),
                )
            }
            Kind::Enum(cases) => alias(format!("_typing.Literal[{}]", join(cases, ", ", |case| quote(&case.value)))),
            Kind::Variant(cases) => match self.plain_union(cases) {
                Some(union) => alias(join(union, " | ", |(ty, _)| self.annotation(ty, Scope::TYPES))),
                None => {
                    concat(cases, |case| self.case(&definition.name, case))
                        + &alias(join(cases, " | ", |case| case_class(&definition.name, &case.name)))
                }
            },
        }
    }

    fn field(&self, field: &Field, scope: Scope) -> String {
        let default = match (&field.presence, &field.ty) {
            (Presence::Optional, Type::Option(some)) if holds_null(some) => " = _sdk.ABSENT",
            (Presence::Optional, _) => " = None",
            (Presence::Rest, _) => " = _dataclasses.field(default_factory=_builtins.dict)",
            _ => "",
        };
        let (name, ty) = (Python.value_name(&field.name), self.annotation(&field.ty, scope));
        format!("    {name}: {ty}{default}\n{}", docstring(&field.docs, "    "))
    }

    fn case(&self, variant: &str, case: &Case) -> String {
        format!(
            "\n\n@_dataclasses.dataclass(slots=True)\nclass {}:\n{}    {}\n",
            case_class(variant, &case.name),
            docstring(&case.docs, "    "),
            case.ty.as_ref().map_or("pass".to_owned(), |ty| format!("value: {}", self.annotation(ty, Scope::TYPES))),
        )
    }

    fn error_classes(&self, rpc: &Rpc<'_>, errors: &Errors<'_>) -> String {
        let class = &errors.class;
        let members = concat(&errors.codes, |code| {
            let name = Python.type_name(code.case);
            format!("    {name}: _typing.ClassVar[type[\"{class}_{name}\"]]\n")
        });
        let subclasses = concat(&errors.codes, |code| {
            let name = Python.type_name(code.case);
            let data = code.data.map(|ty| self.annotation(ty, Scope::OUTSIDE));
            let (parameter, argument) =
                data.as_ref().map_or((String::new(), "None"), |ty| (format!("data: {ty}, "), "data"));
            format!(
                "\n\nclass {class}_{name}({class}):
{docs}    code = {code}
    data: {data}

    def __init__(self, {parameter}message: str | None = None) -> None:
        super().__init__({argument}, message)


{class}.{name} = {class}_{name}\n",
                docs = docstring(&code.message.map(str::to_owned), "    "),
                code = quote(code.code),
                data = data.as_deref().unwrap_or("None"),
            )
        });
        format!("\n\nclass {class}(_sdk.RpcError):\n    rpc = {}\n{members}{subclasses}", quote(rpc.name))
    }
}

fn docstring(docs: &Option<String>, indent: &str) -> String {
    docs.as_ref().map(|docs| format!("{indent}{}\n", quote(docs))).unwrap_or_default()
}
