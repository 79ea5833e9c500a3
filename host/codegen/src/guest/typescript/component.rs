//! The module that jco builds: the exports, and the conversions between its types and the author's.
//!
//! To lift is to make the author's value from the bindings'. To lower is the reverse, and checks the value.

use heck::ToLowerCamelCase;
use leveret_contract::types::{Case, Definition, Field, Kind, Type};

use super::contract::constructor;
use super::{Glue, Shape, is_big, is_wide, key, presence, property};
use crate::guest::Language::TypeScript;
use crate::guest::surface::{Errors, Handler, Rpc};
use crate::guest::{NOTICE, concat, join, quote};

/// The properties that every object inherits.
const INHERITED: &str = "constructor hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf \
    __proto__ __defineGetter__ __defineSetter__ __lookupGetter__ __lookupSetter__";

impl Glue<'_> {
    pub(super) fn component(&self) -> String {
        let surface = self.surface;
        let used = [("publishers", !surface.publishers.is_empty()), ("calls", !surface.rpcs.is_empty())];
        let imports = concat(used.into_iter().filter(|(_, is_used)| *is_used), |(name, _)| {
            format!("import * as {name} from \"{}\";\n", surface.qualified(name))
        });
        let conversions = concat(&surface.definitions, |definition| self.conversions(definition));
        let errors = concat(surface.rpc_errors(), |(_, errors)| self.error_conversions(errors));
        let publishers = concat(&surface.publishers, |publisher| {
            format!(
                "    [{}, (v: Raw, options: Raw) => publishers.{}({}, options)],\n",
                quote(publisher.name),
                publisher.function.to_lower_camel_case(),
                self.lower(publisher.payload, "v", "the payload"),
            )
        });
        let calls = concat(&surface.rpcs, |rpc| self.call(rpc));
        let exports = concat(surface.handlers.iter().enumerate(), |(index, handler)| self.export(index, handler));
        format!(
            r#"// {NOTICE}

import {{ component }} from "./sdk/guest/handler.ts";
import * as check from "./sdk/guest/check.ts";
import type {{ Raw }} from "./sdk/guest/check.ts";
import * as sdk from "./sdk/index.ts";
import * as contract from "./contract.ts";
import * as handlers from "../src/handlers.ts";
{imports}
// Some contracts need none of these imports.
void [check, sdk, contract];
{conversions}{errors}
const exported = component({{
  publishers: new Map([
{publishers}  ] as Raw[]),
  calls: new Map([
{calls}  ] as Raw[]),
}});
{exports}"#
        )
    }

    fn call(&self, rpc: &Rpc<'_>) -> String {
        format!(
            "    [{}, {{ send(v: Raw, options: Raw) {{ v = calls.{}({}, options); return {}; }}{} }}],\n",
            quote(rpc.name),
            rpc.function.to_lower_camel_case(),
            self.lower(rpc.request, "v", "the request"),
            self.lift(rpc.response, "v"),
            rpc.errors.as_ref().map(|errors| format!(", declaredError: lift{}", errors.class)).unwrap_or_default(),
        )
    }

    fn export(&self, index: usize, handler: &Handler<'_>) -> String {
        let function = TypeScript.value_name(handler.interface);
        let respond =
            handler.response().map(|ty| format!("  respond: (v) => ({}),\n", self.lower(ty, "v", "the response")));
        let declare = handler.errors().map(|errors| format!("  declare: lower{},\n", errors.class));
        let response = handler.response().map_or("void".to_owned(), |ty| self.annotation(ty));
        let parameters = join(&handler.parameters, ", ", |(name, ty)| format!("{name}: {}", self.annotation(ty)));
        // The compiler quotes the line that names the author's function, so its comment is the error message.
        format!(
            r#"
const handler{index}: contract.$Handlers["{function}"] = handlers.{function}; // src/handlers.ts needs: export async function {function}({parameters}): Promise<{response}>
const export{index} = exported({{
  name: {name},
  run: ({names}) => handler{index}({arguments}),
{respond}{declare}}});
export {{ export{index} as "{interface}" }};
"#,
            name = quote(handler.name),
            names = join(&handler.parameters, ", ", |(name, _)| (*name).to_owned()),
            arguments = join(&handler.parameters, ", ", |(name, ty)| self.lift(ty, name)),
            respond = respond.unwrap_or_default(),
            declare = declare.unwrap_or_default(),
            interface = self.surface.qualified(handler.interface),
        )
    }

    fn error_conversions(&self, errors: &Errors<'_>) -> String {
        let class = &errors.class;
        let lift = concat(&errors.codes, |code| {
            let data = code.data.map(|ty| self.lift(ty, "v.code.val") + ", ").unwrap_or_default();
            format!(
                "  if (v.code.tag === {}) return contract.{class}.{}({data}v.message);\n",
                quote(code.case),
                constructor(code.case)
            )
        });
        let lower = concat(&errors.codes, |code| {
            let data = code.data.map(|ty| format!(", val: {}", self.lower(ty, "v.declared.data", "the error's data")));
            format!(
                "  if (v.declared.code === {}) return {{ code: {{ tag: {}{} }}, message }};\n",
                quote(code.code),
                quote(code.case),
                data.unwrap_or_default(),
            )
        });
        let message = "  const message = v.text == null ? undefined : String(v.text);\n";
        functions(class, &lift, &format!("{message}{lower}  return check.wrong(v, \"a declared error\", place);\n"))
    }

    fn conversions(&self, definition: &Definition) -> String {
        let name = TypeScript.type_name(&definition.name);
        match &definition.kind {
            Kind::Record(fields) => {
                let lifted =
                    concat(fields, |field| format!("    {}: {},\n", key(&property(field)), self.lift_field(field)));
                let lowered = concat(fields, |field| {
                    format!("    {}: {},\n", field.name.to_lower_camel_case(), self.lower_field(field, &name))
                });
                let lower = format!("  check.object(v, place);\n  return {{\n{lowered}  }};\n");
                functions(&name, &format!("  return {{\n{lifted}  }};\n"), &lower)
            }
            Kind::Enum(cases) => {
                let pairs = join(cases, ", ", |case| format!("[{}, {}]", quote(&case.value), quote(&case.name)));
                format!(
                    "\nconst cases{name} = new Map<string, string>([{pairs}]);
const values{name} = new Map(Array.from(cases{name}, ([value, name]) => [name, value]));\n{}",
                    functions(
                        &name,
                        &format!("  return values{name}.get(v);\n"),
                        &format!("  return check.oneOf(v, cases{name}, place);\n"),
                    ),
                )
            }
            Kind::Variant(cases) => self.variant_conversions(&name, cases),
        }
    }

    fn lift_field(&self, field: &Field) -> String {
        let value = format!("v.{}", field.name.to_lower_camel_case());
        match presence(field) {
            (ty @ Type::Option(_), true) => {
                format!("{value}.tag === \"none\" ? undefined : {}", self.lift(ty, &format!("{value}.val")))
            }
            (ty, true) => match self.lift(ty, &value) {
                same if same == value => value,
                lifted => format!("{value} === undefined ? undefined : {lifted}"),
            },
            (ty, false) => self.lift(ty, &value),
        }
    }

    fn lower_field(&self, field: &Field, record: &str) -> String {
        let property = property(field);
        let value = match INHERITED.split(' ').any(|name| name == property) {
            true => format!("check.own(v, {})", quote(&property)),
            false => format!("v[{}]", quote(&property)),
        };
        let (ty, is_optional) = presence(field);
        let lowered = self.lower(ty, &value, &format!("{record}.{property}"));
        match ty {
            _ if !is_optional => lowered,
            Type::Option(_) => {
                format!("{value} === undefined ? {{ tag: \"none\" }} : {{ tag: \"some\", val: {lowered} }}")
            }
            _ => format!("{value} === undefined ? undefined : {lowered}"),
        }
    }

    fn variant_conversions(&self, name: &str, cases: &[Case]) -> String {
        let plain = self.plain_union(cases);
        let (mut lift, mut lower) = (String::new(), String::new());
        for (index, case) in cases.iter().enumerate() {
            let tag = quote(&case.name);
            let lifted = case.ty.as_ref().map_or("undefined".to_owned(), |ty| self.lift(ty, "v.val"));
            let (lifted, test, value) = match &plain {
                Some(union) => (lifted, test(&union[index].1), "v"),
                None => (format!("{{ tag: {tag}, value: {lifted} }}"), format!("v?.tag === {tag}"), "v.value"),
            };
            let lowered = case.ty.as_ref().map_or("undefined".to_owned(), |ty| self.lower(ty, value, name));
            lift += &format!("  if (v.tag === {tag}) return {lifted};\n");
            lower += &format!("  if ({test}) return {{ tag: {tag}, val: {lowered} }};\n");
        }
        functions(name, &lift, &format!("{lower}  return check.wrong(v, \"a case of {name}\", place);\n"))
    }

    /// An expression for the author's form of `value`: `value` itself, wherever the two forms are the same.
    fn lift(&self, ty: &Type, value: &str) -> String {
        match ty {
            Type::Integer(integer) if is_wide(integer) && !is_big(integer) => format!("Number({value})"),
            Type::Bool | Type::Integer(_) | Type::F64 | Type::String => value.to_owned(),
            Type::Json => format!("sdk.parseJson({value}.jsonText)"),
            // The bindings give typed arrays for numbers, and run in a realm whose arrays are no `instanceof` ours.
            Type::Bytes => format!("new Uint8Array({value})"),
            Type::List(item) => format!("check.list({value}, (v: Raw) => {})", self.lift(item, "v")),
            Type::Tuple(items) => {
                format!(
                    "[{}]",
                    join(items.iter().enumerate(), ", ", |(index, item)| self.lift(item, &format!("{value}[{index}]")))
                )
            }
            Type::Map(map) => {
                format!("Object.fromEntries({value}.map(([k, v]: Raw) => [k, {}]))", self.lift(&map.value, "v"))
            }
            Type::Option(some) => format!("({value} === undefined ? null : {})", self.lift(some, value)),
            Type::Named(_) => format!("lift{}({value})", self.annotation(ty)),
        }
    }

    /// An expression for the bindings' form of `value`. Its errors name `place`.
    fn lower(&self, ty: &Type, value: &str, place: &str) -> String {
        let at = quote(place);
        match ty {
            Type::Bool | Type::F64 | Type::String => {
                format!("check.primitive({value}, \"{}\", {at})", self.annotation(ty))
            }
            Type::Integer(integer) => {
                let range = integer.width.range();
                let checked = format!("check.integer({value}, {}n, {}n, {at})", range.start(), range.end());
                if is_wide(integer) { checked } else { format!("Number({checked})") }
            }
            Type::Bytes => format!("check.bytes({value}, {at})"),
            Type::Json => format!("check.json({value}, {at})"),
            Type::List(item) => {
                let item = self.lower(item, "v", &format!("an item of {place}"));
                format!("Array.from(check.array({value}, {at}), (v) => {item})")
            }
            Type::Tuple(items) => {
                let item =
                    |(index, item)| self.lower(item, &format!("v[{index}]"), &format!("item {index} of {place}"));
                let lowered = join(items.iter().enumerate(), ", ", item);
                format!("((v) => [{lowered}])(check.fixed({value}, {}, {at}))", items.len())
            }
            Type::Map(map) => {
                let member = self.lower(&map.value, "v", &format!("a value of {place}"));
                format!("Object.entries<Raw>(check.object({value}, {at})).map(([k, v]) => [k, {member}])")
            }
            Type::Option(some) => format!("({value} == null ? undefined : {})", self.lower(some, value, place)),
            Type::Named(_) => format!("lower{}({value}, {at})", self.annotation(ty)),
        }
    }
}

/// Exported only so that a conversion which this component never makes is no error under `noUnusedLocals`.
fn functions(name: &str, lift: &str, lower: &str) -> String {
    format!(
        "\nexport function lift{name}(v: Raw): Raw {{\n{lift}}}\n\
         \nexport function lower{name}(v: Raw, place = \"the error\"): Raw {{\n{lower}}}\n"
    )
}

/// Whether `v` has a shape.
fn test(shape: &Shape<'_>) -> String {
    match shape {
        Shape::Primitive(name) => format!("typeof v === \"{name}\""),
        Shape::Array => "Array.isArray(v)".to_owned(),
        Shape::Object(None) => "typeof v === \"object\" && !Array.isArray(v)".to_owned(),
        Shape::Object(Some((key, value))) => format!("v?.[{}] === {}", quote(key), quote(value)),
    }
}
