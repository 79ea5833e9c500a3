//! The `contract` module of a Rust handler. wit-bindgen writes the types, so nothing is converted.

use heck::ToUpperCamelCase;
use leveret_contract::types::{Definition, Kind, Type};

use super::Language::Rust;
use super::sdk::HOST_INTERFACES;
use super::surface::{Errors, Handler, Rpc, Surface};
use super::{NOTICE, concat, file, join};
use crate::GeneratedFile;

pub(super) fn generate(surface: &Surface<'_>) -> Vec<GeneratedFile> {
    let glue = Glue { surface, package: Rust.value_name(surface.types.package()) };
    vec![file("contract.rs", glue.module())]
}

struct Glue<'a> {
    surface: &'a Surface<'a>,
    package: String,
}

/// How the glue names a contract's type. Its modules import no type by name, so none can hide `Result` or `Vec`.
const TYPES: &str = "crate::contract::types::";

impl Glue<'_> {
    fn module(&self) -> String {
        let Self { surface, package } = self;
        let shared = concat(HOST_INTERFACES, |name| {
            format!("            \"leveret:host/{name}@0.1.0\": ::leveret::bindings::leveret::host::{name},\n")
        });
        let has_types = !surface.definitions.is_empty() || surface.has_json || surface.rpc_errors().next().is_some();
        let types = match has_types {
            true => format!("pub use self::bindings::contract::{package}::types::{{self, *}};\n"),
            false => String::new(),
        };
        let error_names = join(surface.rpc_errors(), ", ", |(_, errors)| errors.class.clone());
        let errors = concat(surface.rpc_errors(), |(rpc, errors)| self.error_type(rpc, errors));
        let json =
            if surface.has_json { format!("    ::leveret::json_conversions!({TYPES}Json);\n") } else { String::new() };
        let enums = concat(&surface.definitions, |definition| enum_methods(definition) + &self.default(definition));
        let [publish, publish_with] = [false, true].map(|with_options| self.publishers(with_options));
        let [call, call_with] = [false, true].map(|with_options| self.calls(with_options));
        let (published, answer) = (self.published(), self.answers());
        let exports = concat(&surface.handlers, |handler| self.export(handler));
        format!(
            r#"// {NOTICE}

mod bindings {{
    ::leveret::glue::wit_bindgen::generate!({{
        path: ".leveret/wit",
        runtime_path: "::leveret::glue::wit_bindgen::rt",
        additional_derives: [PartialEq],
        generate_all,
        with: {{
{shared}        }},
    }});
}}

{types}pub use self::errors::{{{error_names}}};

mod errors {{{errors}}}

mod methods {{
{json}{enums}}}

/// The contract's publishers. A message is validated at once, and sent only if the handler succeeds.
pub mod publish {{{publish}}}

/// The contract's publishers, with options.
pub mod publish_with {{{publish_with}}}

/// The contract's RPCs.
pub mod call {{{call}}}

/// The contract's RPCs, with options.
pub mod call_with {{{call_with}}}

/// The typed parts of `leveret::testing`.
#[cfg(not(target_arch = "wasm32"))]
pub mod testing {{
    /// What each publisher has been given so far.
    pub mod published {{{published}    }}

    /// Sets how each RPC answers.
    pub mod answer {{{answer}    }}
}}

mod exports {{
    use super::bindings;

    struct Component;
{exports}
    #[cfg(target_arch = "wasm32")]
    bindings::export!(Component with_types_in bindings);
}}
"#
        )
    }

    fn export(&self, handler: &Handler<'_>) -> String {
        let function = Rust.value_name(handler.interface);
        let interface = format!("bindings::exports::contract::{}::{function}", self.package);
        let parameters =
            |prefix| join(&handler.parameters, ", ", |(name, ty)| format!("{name}: {}", self.owned(ty, prefix)));
        let response = |prefix| handler.response().map_or("()".to_owned(), |ty| self.owned(ty, prefix));
        let (declared, wanted, wanted_short) = match handler.errors() {
            Some(Errors { class, .. }) => (
                format!(
                    "
                let error = match error {{
                    super::{class}::Declared(error) => return HandlerError::RpcError(error),
                    super::{class}::Failed(error) => error,
                }};"
                ),
                format!("Result<{}, super::{class}>", response(TYPES)),
                format!("Result<{}, {class}>", response("")),
            ),
            None => (
                String::new(),
                format!("::leveret::Result<{}>", response(TYPES)),
                format!("leveret::Result<{}>", response("")),
            ),
        };
        let arguments = join(&handler.parameters, ", ", |(name, _)| (*name).to_owned());
        // The compiler quotes the line that names the author's function, so its comment is the error message.
        format!(
            "
    impl {interface}::Guest for Component {{
        fn handle({full}) -> Result<{response}, {interface}::HandlerError> {{
            use {interface}::HandlerError;
            let handler: fn({full}) -> {wanted} =
                crate::{function}; // lib.rs needs: fn {function}({short}) -> {wanted_short}
            ::leveret::glue::start();
            handler({arguments}).map_err(|error| {{{declared}
                match error {{
                    ::leveret::Error::Retryable(reason) => HandlerError::Retryable(reason),
                    ::leveret::Error::NonRetryable(reason) => HandlerError::NonRetryable(reason),
                }}
            }})
        }}
    }}
",
            full = parameters(TYPES),
            short = parameters(""),
            response = response(TYPES),
        )
    }

    fn error_type(&self, rpc: &Rpc<'_>, errors: &Errors<'_>) -> String {
        let class = &errors.class;
        let [record, variant] =
            [&errors.record, &errors.variant].map(|name| format!("{TYPES}{}", Rust.type_name(name)));
        let constructors = concat(&errors.codes, |code| {
            let (parameter, argument) = match code.data {
                Some(ty) => (format!("data: {}", self.owned(ty, TYPES)), "(data)"),
                None => (String::new(), ""),
            };
            let mut function = Rust.value_name(code.case);
            if function == "with_message" {
                function.push('_');
            }
            format!(
                "
        /// The error {:?}.
        pub fn {function}({parameter}) -> Self {{
            Self::Declared({record} {{ code: {variant}::{}{argument}, message: None }})
        }}
",
                code.code,
                code.case.to_upper_camel_case(),
            )
        });
        format!(
            "
    /// How the handler of {name:?} fails. `?` works as it does for `leveret::Error`.
    #[derive(Debug, Clone, PartialEq)]
    pub enum {class} {{
        /// An answer to the caller, which is never retried.
        Declared({record}),
        /// A retry or a dead letter.
        Failed(::leveret::Error),
    }}

    impl {class} {{{constructors}
        /// Replaces the contract's text for a declared error.
        #[must_use]
        pub fn with_message(mut self, message: impl Into<String>) -> Self {{
            if let Self::Declared(error) = &mut self {{
                error.message = Some(message.into());
            }}
            self
        }}
    }}

    impl<E: Into<::leveret::Error>> From<E> for {class} {{
        fn from(error: E) -> Self {{
            Self::Failed(error.into())
        }}
    }}
",
            name = rpc.name,
        )
    }

    /// So that a record with many optional fields can be written as `Order { id, ..Default::default() }`.
    fn default(&self, definition: &Definition) -> String {
        let Kind::Record(fields) = &definition.kind else { return String::new() };
        if !fields.iter().all(|field| self.has_default(&field.ty)) {
            return String::new();
        }
        format!(
            "
    impl Default for {TYPES}{} {{
        fn default() -> Self {{
            Self {{ {} }}
        }}
    }}
",
            Rust.type_name(&definition.name),
            join(fields, ", ", |field| format!("{}: Default::default()", Rust.value_name(&field.name))),
        )
    }

    fn has_default(&self, ty: &Type) -> bool {
        let parts_have = || self.surface.parts(ty).into_iter().all(|part| self.has_default(part));
        match ty {
            Type::Json => false,
            Type::Tuple(_) => parts_have(),
            Type::Named(id) => matches!(self.surface.types.definition(*id).kind, Kind::Record(_)) && parts_have(),
            _ => true,
        }
    }

    fn publishers(&self, with_options: bool) -> String {
        let (parameter, options) = options("PublishOptions", with_options);
        concat(&self.surface.publishers, |publisher| {
            format!(
                "
    /// Publishes with {name:?}.
    pub fn {function}(payload: &{payload}{parameter}) -> Result<(), ::leveret::PublishError> {{
        ::leveret::glue::publish({name:?}, payload, {options}, || {{
            super::bindings::contract::{package}::publishers::{function}({argument}, {options})
        }})
    }}
",
                name = publisher.name,
                function = Rust.value_name(publisher.function),
                payload = self.borrowed(publisher.payload),
                package = self.package,
                argument = self.argument(publisher.payload, "payload"),
            )
        })
    }

    fn calls(&self, with_options: bool) -> String {
        let (parameter, options) = options("CallOptions", with_options);
        concat(&self.surface.rpcs, |rpc| {
            let variant = Rust.type_name(rpc.call_error);
            let declared = rpc.errors.as_ref().map_or(String::new(), |_| {
                format!("\n                calls::{variant}::RpcError(error) => ::leveret::CallError::Declared(error),")
            });
            format!(
                "
    /// Calls {name:?} and waits for its answer.
    pub fn {function}(request: &{request}{parameter}) -> {result} {{
        use super::bindings::contract::{package}::calls;
        ::leveret::glue::call({name:?}, request, || {{
            calls::{function}({argument}, {options}).map_err(|error| match error {{
                calls::{variant}::Failed(failure) => ::leveret::glue::call_failed({name:?}, failure),{declared}
            }})
        }})
    }}
",
                name = rpc.name,
                function = Rust.value_name(rpc.function),
                request = self.borrowed(rpc.request),
                result = self.call_result(rpc),
                package = self.package,
                argument = self.argument(rpc.request, "request"),
            )
        })
    }

    fn call_result(&self, rpc: &Rpc<'_>) -> String {
        let declared = rpc.errors.as_ref().map(|errors| format!("<{TYPES}{}>", Rust.type_name(errors.record)));
        format!("Result<{}, ::leveret::CallError{}>", self.owned(rpc.response, TYPES), declared.unwrap_or_default())
    }

    fn published(&self) -> String {
        concat(&self.surface.publishers, |publisher| {
            format!(
                "
        pub fn {}(host: &::leveret::testing::Host) -> Vec<::leveret::testing::Published<{}>> {{
            ::leveret::glue::published(host, {:?})
        }}
",
                Rust.value_name(publisher.function),
                self.owned(publisher.payload, TYPES),
                publisher.name,
            )
        })
    }

    fn answers(&self) -> String {
        concat(&self.surface.rpcs, |rpc| {
            format!(
                "
        pub fn {}(host: &::leveret::testing::Host, answer: impl Fn({}) -> {} + 'static) {{
            ::leveret::glue::answer(host, {:?}, answer)
        }}
",
                Rust.value_name(rpc.function),
                self.owned(rpc.request, TYPES),
                self.call_result(rpc),
                rpc.name,
            )
        })
    }

    fn owned(&self, ty: &Type, prefix: &str) -> String {
        match ty {
            Type::Bool => "bool".to_owned(),
            Type::Integer(integer) => integer.width.name().replace('s', "i"),
            Type::F64 => "f64".to_owned(),
            Type::String => "String".to_owned(),
            Type::Bytes => "Vec<u8>".to_owned(),
            Type::Json => format!("{prefix}Json"),
            Type::List(item) => format!("Vec<{}>", self.owned(item, prefix)),
            Type::Tuple(items) => format!("({},)", join(items, ", ", |item| self.owned(item, prefix))),
            Type::Map(map) => format!("Vec<(String, {})>", self.owned(&map.value, prefix)),
            Type::Option(inner) => format!("Option<{}>", self.owned(inner, prefix)),
            Type::Named(id) => format!("{prefix}{}", Rust.type_name(&self.surface.types.definition(*id).name)),
        }
    }

    /// What a parameter refers to.
    fn borrowed(&self, ty: &Type) -> String {
        match ty {
            Type::String => "str".to_owned(),
            Type::Bytes => "[u8]".to_owned(),
            Type::List(item) => format!("[{}]", self.owned(item, TYPES)),
            Type::Map(map) => format!("[(String, {})]", self.owned(&map.value, TYPES)),
            _ => self.owned(ty, TYPES),
        }
    }

    /// Turns a reference into what wit-bindgen's imports take: a copy if it can, and otherwise borrowed parts.
    fn argument(&self, ty: &Type, reference: &str) -> String {
        match ty {
            _ if !self.allocates(ty) => format!("*{reference}"),
            Type::Option(inner) => format!("{reference}.as_ref().map(|value| {})", self.argument(inner, "value")),
            Type::Tuple(items) => {
                let item = |(index, item)| self.argument(item, &format!("(&{reference}.{index})"));
                format!("({},)", join(items.iter().enumerate(), ", ", item))
            }
            Type::Json | Type::Named(_) => reference.to_owned(),
            _ => format!("&{reference}[..]"),
        }
    }

    fn allocates(&self, ty: &Type) -> bool {
        matches!(ty, Type::String | Type::Bytes | Type::Json | Type::List(_) | Type::Map(_))
            || self.surface.parts(ty).into_iter().any(|part| self.allocates(part))
    }
}

/// The extra parameter of a function that takes options, and the argument that it passes on.
fn options(ty: &str, with_options: bool) -> (String, &'static str) {
    if with_options { (format!(", options: &::leveret::{ty}"), "Some(options)") } else { (String::new(), "None") }
}

fn enum_methods(definition: &Definition) -> String {
    let Kind::Enum(cases) = &definition.kind else { return String::new() };
    let arms = concat(cases, |case| {
        format!("                Self::{} => {:?},\n", case.name.to_upper_camel_case(), case.value)
    });
    format!(
        "
    impl {TYPES}{} {{
        /// The string that stands for this case in JSON.
        pub fn as_str(self) -> &'static str {{
            match self {{
{arms}            }}
        }}
    }}
",
        Rust.type_name(&definition.name),
    )
}
