//! What the author imports. It has no import of the component's, so a test can import it too.

use leveret_contract::types::{Definition, Kind, Type};

use super::{Glue, key, presence, property};
use crate::guest::Language::TypeScript;
use crate::guest::surface::{Errors, Rpc};
use crate::guest::{NOTICE, concat, join, quote};
use crate::wit::doc_lines;

impl Glue<'_> {
    pub(super) fn contract(&self) -> String {
        let surface = self.surface;
        let types = concat(&surface.definitions, |definition| self.definition(definition));
        let errors = concat(surface.rpc_errors(), |(rpc, errors)| self.error_class(rpc, errors));
        let publishers = concat(&surface.publishers, |publisher| {
            format!(
                "  {}: (payload: {}, options?: sdk.PublishOptions): void =>\n    current().publish({}, payload, options),\n",
                TypeScript.value_name(publisher.function),
                self.annotation(publisher.payload),
                quote(publisher.name),
            )
        });
        let calls = concat(&surface.rpcs, |rpc| {
            let response = self.annotation(rpc.response);
            format!(
                "  {}: (request: {}, options?: sdk.CallOptions): {response} =>
    current().call({}, request, options) as {response},\n",
                TypeScript.value_name(rpc.function),
                self.annotation(rpc.request),
                quote(rpc.name),
            )
        });
        let handlers = concat(&surface.handlers, |handler| {
            let response = handler.response().map_or("void".to_owned(), |ty| self.annotation(ty));
            format!(
                "  {}: ({}) => {response} | globalThis.Promise<{response}>;\n",
                TypeScript.value_name(handler.interface),
                join(&handler.parameters, ", ", |(name, ty)| format!("{name}: {}", self.annotation(ty))),
            )
        });
        format!(
            r#"// {NOTICE}

import {{ current }} from "./sdk/host.ts";
import * as sdk from "./sdk/index.ts";

// Some contracts need neither import.
void [current, sdk];
{types}{errors}
/** The contract's publishers. A message is validated at once, and sent only if the handler succeeds. */
export const publish = {{
{publishers}}};

/** The contract's RPCs. Each function waits for its answer. */
export const call = {{
{calls}}};

/** What `src/handlers.ts` exports. */
export interface $Handlers {{
{handlers}}}
"#
        )
    }

    fn definition(&self, definition: &Definition) -> String {
        let (name, docs) = (TypeScript.type_name(&definition.name), comment(definition.docs.as_deref(), ""));
        let cases = match &definition.kind {
            Kind::Record(fields) => {
                let fields = concat(fields, |field| {
                    let (ty, is_optional) = presence(field);
                    let (mark, absent) = if is_optional { ("?", " | undefined") } else { ("", "") };
                    let docs = comment(field.docs.as_deref(), "  ");
                    format!("{docs}  {}{mark}: {}{absent};\n", key(&property(field)), self.annotation(ty))
                });
                // An alias, since an interface is not assignable to `Json`.
                return format!("\n{docs}export type {name} = {{\n{fields}}};\n");
            }
            Kind::Enum(cases) => join(cases, " | ", |case| quote(&case.value)),
            Kind::Variant(cases) => match self.plain_union(cases) {
                Some(union) => join(union, " | ", |(ty, _)| self.annotation(ty)),
                None => join(cases, " | ", |case| {
                    format!("{{ tag: {}{} }}", quote(&case.name), self.member("value", case.ty.as_ref()))
                }),
            },
        };
        format!("\n{docs}export type {name} = {cases};\n")
    }

    fn member(&self, name: &str, ty: Option<&Type>) -> String {
        ty.map(|ty| format!("; {name}: {}", self.annotation(ty))).unwrap_or_default()
    }

    fn error_class(&self, rpc: &Rpc<'_>, errors: &Errors<'_>) -> String {
        let class = &errors.class;
        let declared = join(&errors.codes, " | ", |code| {
            format!("{{ code: {}{} }}", quote(code.code), self.member("data", code.data))
        });
        let constructors = join(&errors.codes, "\n", |code| {
            let (parameter, member) =
                code.data.map_or((String::new(), ""), |ty| (format!("data: {}, ", self.annotation(ty)), ", data"));
            format!(
                "{}  static {}({parameter}message?: string): {class} {{
    return new {class}({}, {{ code: {}{member} }}, message);
  }}\n",
                comment(code.message, "  "),
                constructor(code.case),
                quote(rpc.name),
                quote(code.code),
            )
        });
        format!("\nexport class {class} extends sdk.RpcError<{declared}> {{\n{constructors}}}\n")
    }
}

/// The static method that makes an error, under a name that a class does not have already.
pub(super) fn constructor(case: &str) -> String {
    let name = TypeScript.value_name(case);
    if ["name", "length", "isError"].contains(&name.as_str()) { name + "_" } else { name }
}

fn comment(docs: Option<&str>, indent: &str) -> String {
    let Some(docs) = docs else { return String::new() };
    // The compiler obeys `@ts-ignore` and its kin, wherever they are.
    let text = join(doc_lines(docs), &format!("\n{indent} * "), |line| line.replace("@ts-", "@ ts-"));
    format!("{indent}/** {text} */\n")
}
