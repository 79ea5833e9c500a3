//! The module that componentize-py builds: the exports, and the conversions between its types and the author's.
//!
//! To lift is to make the author's value from the bindings'. To lower is the reverse, and checks the value.

use heck::{ToSnakeCase, ToUpperCamelCase};
use leveret_contract::types::{Case, Definition, Kind, Type};

use super::{Glue, Scope, case_class, holds_null};
use crate::guest::Language::Python;
use crate::guest::surface::{Errors, Handler, Rpc};
use crate::guest::{NOTICE, concat, join, quote};

impl Glue<'_> {
    pub(super) fn component(&self) -> String {
        let surface = self.surface;
        let conversions = concat(&surface.definitions, |definition| self.conversions(definition));
        let errors = concat(surface.rpc_errors(), |(_, errors)| self.error_conversions(errors));
        let publishers = concat(&surface.publishers, |publisher| {
            format!(
                "            {}: lambda v, options: publishers.{}({}, options),\n",
                quote(publisher.name),
                Python.value_name(publisher.function),
                self.lower(publisher.payload, "v", "the payload"),
            )
        });
        let calls = concat(&surface.rpcs, |rpc| self.call(rpc));
        let signatures = concat(&surface.handlers, |handler| self.signature(handler));
        let exports = concat(&surface.handlers, |handler| self.export(handler));
        let [types, publishers_module, calls_module] = ["types", "publishers", "calls"].map(|name| self.module(name));
        format!(
            r#"# {NOTICE}
import builtins as _builtins
import json

import leveret as _sdk
from contract import errors as _errors
from contract import types as _types
from leveret._guest import check, wit
from leveret._guest.handler import Component, Signature
from leveret._guest.host import Call, Host

_new = _builtins.object.__new__
raw = wit.optional_interface("{types}")
publishers = wit.optional_interface("{publishers_module}")
calls = wit.optional_interface("{calls_module}")
{conversions}{errors}

component = Component(
    Host(
        publishers={{
{publishers}        }},
        calls={{
{calls}        }},
    ),
    [
{signatures}    ],
)
{exports}"#
        )
    }

    /// The bindings' module for one of the contract's interfaces.
    fn module(&self, interface: &str) -> String {
        self.surface.qualified(interface).to_snake_case()
    }

    fn call(&self, rpc: &Rpc<'_>) -> String {
        format!(
            "            {}: Call(lambda v, options: (lambda v: {})(calls.{}({}, options)), {}),\n",
            quote(rpc.name),
            self.lift(rpc.response, "v"),
            Python.value_name(rpc.function),
            self.lower(rpc.request, "v", "the request"),
            rpc.errors.as_ref().map_or("None".to_owned(), |errors| format!("lift_{}", errors.class)),
        )
    }

    fn signature(&self, handler: &Handler<'_>) -> String {
        let function = Python.value_name(handler.interface);
        let response = |scope| handler.response().map_or("None".to_owned(), |ty| self.annotation(ty, scope));
        let parameters =
            join(&handler.parameters, ", ", |(name, ty)| format!("{name}: {}", self.annotation(ty, Scope::AUTHOR)));
        format!(
            "        Signature(name={}, function=\"{function}\", parameters=[{}], response={}, text={}),\n",
            quote(handler.name),
            join(&handler.parameters, ", ", |(_, ty)| self.annotation(ty, Scope::OUTSIDE)),
            response(Scope::OUTSIDE),
            quote(&format!("def {function}({parameters}) -> {}", response(Scope::AUTHOR))),
        )
    }

    fn export(&self, handler: &Handler<'_>) -> String {
        let class = self.surface.qualified(handler.interface).to_upper_camel_case();
        let (errors, mut extra) = match handler.response() {
            Some(response) => (
                format!("    errors = wit.exported_interface(\"{}\")\n\n", self.module(handler.interface)),
                format!(", lambda v: {}, self.errors", self.lower(response, "v", "the response")),
            ),
            None => Default::default(),
        };
        if let Some(errors) = handler.errors() {
            extra += &format!(", lower_{}", errors.class);
        }
        format!(
            "\n\nclass {class}:\n{errors}    def handle(self, {}):\n        return component.run({}, ({},){extra})\n",
            join(&handler.parameters, ", ", |(name, _)| (*name).to_owned()),
            quote(handler.name),
            join(&handler.parameters, ", ", |(name, ty)| self.lift(ty, name)),
        )
    }

    fn error_conversions(&self, errors: &Errors<'_>) -> String {
        let (class, record) = (&errors.class, Python.type_name(errors.record));
        let mut lift = format!("\n\ndef lift_{class}(v):\n");
        let mut lower = format!(
            "\n\ndef lower_{class}(v):\n    message = {}\n",
            self.lower(&Type::Option(Type::String.into()), "v.message", "the message")
        );
        for code in &errors.codes {
            let (case, error) =
                (case_class(errors.variant, code.case), format!("_errors.{class}_{}", Python.type_name(code.case)));
            let lifted = code.data.map(|ty| self.lift(ty, "v.code.value") + ", ").unwrap_or_default();
            let lowered = code.data.map(|ty| self.lower(ty, "v.data", "the error's data")).unwrap_or_default();
            lift += &format!("    if type(v.code) is raw.{case}:\n        return {error}({lifted}v.message)\n");
            lower += &format!(
                "    if isinstance(v, {error}):\n        return raw.{record}(raw.{case}({lowered}), message)\n"
            );
        }
        format!("{lift}{lower}    check.wrong(v, \"one of the classes in {class}\", \"the error\")\n")
    }

    fn conversions(&self, definition: &Definition) -> String {
        let name = Python.type_name(&definition.name);
        let (table, lift, lower) = match &definition.kind {
            Kind::Record(fields) => {
                let lifted = concat(fields, |field| {
                    let field_name = Python.value_name(&field.name);
                    format!("    lifted.{field_name} = {}\n", self.lift(&field.ty, &format!("v.{field_name}")))
                });
                let lowered = concat(fields, |field| {
                    let field_name = Python.value_name(&field.name);
                    format!(
                        "        {},\n",
                        self.lower(&field.ty, &format!("v.{field_name}"), &format!("{name}.{field_name}"))
                    )
                });
                (
                    String::new(),
                    // Not the constructor, whose keywords cost time for each record.
                    format!("    lifted = _new(_types.{name})\n{lifted}    return lifted\n"),
                    format!("    check.instance(v, _types.{name}, place)\n    return raw.{name}(\n{lowered}    )\n"),
                )
            }
            Kind::Enum(cases) => (
                format!(
                    "\n\nvalues_{name} = [{}]\nindexes_{name} = {{value: index for index, value in enumerate(values_{name})}}\n",
                    join(cases, ", ", |case| quote(&case.value)),
                ),
                format!("    return values_{name}[v.value]\n"),
                format!("    return raw.{name}(check.case(v, indexes_{name}, place))\n"),
            ),
            Kind::Variant(cases) => {
                let (lift, lower) = self.variant_conversions(&definition.name, cases);
                (String::new(), lift, lower)
            }
        };
        format!("{table}\n\ndef lift_{name}(v):\n{lift}\n\ndef lower_{name}(v, place):\n{lower}")
    }

    fn variant_conversions(&self, variant: &str, cases: &[Case]) -> (String, String) {
        let plain = self.plain_union(cases);
        let classes = match &plain {
            Some(union) => join(union, ", ", |(_, class)| class.clone()),
            None => join(cases, ", ", |case| format!("_types.{}", case_class(variant, &case.name))),
        };
        let (mut lift, mut lower) = (String::new(), format!("    case = check.pick(v, [{classes}], place)\n"));
        for (index, case) in cases.iter().enumerate() {
            let class = case_class(variant, &case.name);
            let value = if plain.is_some() { "v" } else { "v.value" };
            let lifted = case.ty.as_ref().map(|ty| self.lift(ty, "v.value")).unwrap_or_default();
            let lifted = if plain.is_some() { lifted } else { format!("_types.{class}({lifted})") };
            let lowered = case.ty.as_ref().map(|ty| self.lower(ty, value, &class)).unwrap_or_default();
            lift += &format!("    if type(v) is raw.{class}:\n        return {lifted}\n");
            lower += &format!("    if case == {index}:\n        return raw.{class}({lowered})\n");
        }
        (lift, lower)
    }

    /// An expression for the author's form of `value`: `value` itself, wherever the two forms are the same.
    fn lift(&self, ty: &Type, value: &str) -> String {
        match ty {
            Type::Bool | Type::Integer(_) | Type::F64 | Type::String | Type::Bytes => value.to_owned(),
            Type::Json => format!("json.loads({value}.json_text)"),
            Type::List(item) => match self.lift(item, "v") {
                same if same == "v" => value.to_owned(),
                item => format!("[{item} for v in {value}]"),
            },
            Type::Tuple(items) => {
                format!(
                    "({},)",
                    join(items.iter().enumerate(), ", ", |(index, item)| self.lift(item, &format!("{value}[{index}]")))
                )
            }
            Type::Map(map) => format!("{{k: {} for k, v in {value}}}", self.lift(&map.value, "v")),
            Type::Option(some) if holds_null(some) => {
                let inner = if matches!(**some, Type::Option(_)) { format!("{value}.value") } else { value.to_owned() };
                format!("(_sdk.ABSENT if {value} is None else {})", self.lift(some, &inner))
            }
            Type::Option(some) => match self.lift(some, value) {
                same if same == value => same,
                some => format!("(None if {value} is None else {some})"),
            },
            Type::Named(_) => format!("lift_{}({value})", self.annotation(ty, Scope::TYPES)),
        }
    }

    /// An expression for the bindings' form of `value`. Its errors name `place`.
    fn lower(&self, ty: &Type, value: &str, place: &str) -> String {
        let at = quote(place);
        match ty {
            Type::Bool | Type::String | Type::Bytes => {
                format!("check.instance({value}, {}, {at})", self.annotation(ty, Scope::TYPES))
            }
            Type::Integer(integer) => {
                let range = integer.width.range();
                format!("check.integer({value}, {}, {}, {at})", range.start(), range.end())
            }
            Type::F64 => format!("check.number({value}, {at})"),
            Type::Json => format!("raw.Json(check.json_text({value}))"),
            Type::List(item) => {
                format!(
                    "[{} for v in check.sequence({value}, {at})]",
                    self.lower(item, "v", &format!("an item of {place}"))
                )
            }
            Type::Tuple(items) => {
                let item =
                    |(index, item)| self.lower(item, &format!("v[{index}]"), &format!("item {index} of {place}"));
                let lowered = join(items.iter().enumerate(), ", ", item);
                format!("(lambda v: ({lowered},))(check.fixed({value}, {}, {at}))", items.len())
            }
            Type::Map(map) => {
                let member = self.lower(&map.value, "v", &format!("a value of {place}"));
                format!("[(k, {member}) for k, v in check.members({value}, {at})]")
            }
            Type::Option(some) => {
                let (none, lowered) =
                    (if holds_null(some) { "_sdk.ABSENT" } else { "None" }, self.lower(some, value, place));
                let lowered = if matches!(**some, Type::Option(_)) { format!("wit.Some({lowered})") } else { lowered };
                format!("(None if {value} is {none} else {lowered})")
            }
            Type::Named(_) => format!("lower_{}({value}, {at})", self.annotation(ty, Scope::TYPES)),
        }
    }
}
