//! The types and methods with which a Rust service publishes and calls, on top of `leveret-client`.
//!
//! The generated code only names things. It carries the contract, whose type model drives JSON in both directions.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use heck::ToSnakeCase;
use leveret_contract::types::{Definition, Field, Kind, Presence, Type, TypeModel};
use leveret_contract::{Bundle, Contract, Diagnostics, Message, Publisher, Rpc};

use crate::guest::Language::Rust;
use crate::guest::{concat, join};
use crate::wit::doc_lines;

const TYPED: &str = "::leveret_client::typed";
const DERIVE: &str = "#[derive(Debug, Clone, PartialEq)]";

/// For `build.rs`: writes the client of the contract at `path` to `OUT_DIR`, under the contract's file name with
/// `.rs` for its extension. A mistake in the contract fails the build.
pub fn build(path: impl AsRef<Path>) {
    let path = path.as_ref();
    let write = || -> Result<(), Box<dyn std::error::Error>> {
        let folder = std::env::var_os("OUT_DIR").ok_or("OUT_DIR is not set; call this from build.rs")?;
        let bundle = Bundle::load(path)?;
        bundle.sources.iter().for_each(|source| println!("cargo::rerun-if-changed={}", source.display()));
        let name = Path::new(path.file_name().unwrap_or_default());
        Ok(std::fs::write(PathBuf::from(folder).join(name.with_extension("rs")), generate(&bundle, name)?)?)
    };
    if let Err(error) = write() {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}

/// The body of a Rust module. `name` is what the contract's file is called.
pub fn generate(bundle: &Bundle, name: &Path) -> Result<String, Diagnostics> {
    // From the bundle and not the file, so that the types are those that the service works out again when it runs.
    let contract = Contract::parse(&bundle.text, name)?;
    let writer = Writer { contract: &contract, model: contract.types() };
    let publishers = concat(contract.publishers.values(), |publisher| writer.publisher(publisher));
    let calls = concat(contract.rpcs.values(), |rpc| writer.call(rpc));
    Ok(format!(
        r#"// Written by leveret-codegen from the contract. Edits are lost.

#[allow(unused_imports)]
pub use self::types::*;

/// The types of the contract's messages.
#[allow(dead_code, missing_docs, clippy::all, clippy::pedantic, rustdoc::all)]
pub mod types {{{types}}}

/// The contract that this module was generated from.
pub fn contract() -> &'static ::std::sync::Arc<::leveret_client::Contract> {{
    static CONTRACT: {TYPED}::Embedded = {TYPED}::Embedded::new({name:?}, {text:?});
    CONTRACT.get()
}}

/// Publishes and calls as the contract says. Clones share one connection.
#[derive(Debug, Clone)]
pub struct Client(::leveret_client::Client);

impl ::std::convert::From<::leveret_client::Client> for Client {{
    fn from(client: ::leveret_client::Client) -> Self {{
        Self(client)
    }}
}}

#[allow(dead_code, clippy::all, clippy::pedantic, rustdoc::all)]
impl Client {{
    /// Connects with the default settings, and declares the contract's topology.
    pub async fn connect(
        broker: ::leveret_client::BrokerOptions,
    ) -> ::std::result::Result<Self, ::leveret_client::DeclareError> {{
        Self::builder().connect(broker).await
    }}

    /// Starts on a client with default options or interceptors.
    pub fn builder() -> ::leveret_client::Builder<Self> {{
        ::leveret_client::Builder::new(contract().clone())
    }}

    /// The client under this one, which takes names and JSON text.
    pub fn untyped(&self) -> &::leveret_client::Client {{
        &self.0
    }}

    /// Cancels the calls in flight, waits for the publishes in flight, and closes the connection.
    pub async fn close(&self) {{
        self.0.close().await;
    }}
{publishers}{calls}}}
"#,
        types = writer.types(),
        name = name.to_string_lossy(),
        text = bundle.text,
    ))
}

struct Writer<'a> {
    contract: &'a Contract,
    model: &'a TypeModel,
}

impl<'a> Writer<'a> {
    fn types(&self) -> String {
        let (model, mut in_json) = (self.model, HashSet::new());
        for message in self.contract.messages.keys() {
            model
                .headers(message)
                .into_iter()
                .chain([model.payload(message)])
                .for_each(|ty| self.visit(ty, &mut in_json));
        }
        let mut codes = HashSet::new();
        for code in self.contract.rpcs.keys().filter_map(|rpc| model.rpc_code(rpc)) {
            code.kind.members().into_iter().filter_map(|(_, data)| data).for_each(|ty| self.visit(ty, &mut in_json));
            codes.insert(code.name.as_str());
        }
        concat(model.definitions(), |definition| {
            let (is_json, is_code) = (in_json.contains(&*definition.name), codes.contains(&*definition.name));
            let parts = [
                (is_json || is_code).then(|| self.definition(definition)),
                is_json.then(|| wire(definition)),
                is_code.then(|| code(definition)),
            ];
            parts.into_iter().flatten().collect()
        })
    }

    fn visit(&self, ty: &Type, seen: &mut HashSet<&'a str>) {
        if let Type::Named(id) = ty
            && let definition = self.model.definition(*id)
            && seen.insert(&definition.name)
        {
            definition.kind.members().into_iter().filter_map(|(_, ty)| ty).for_each(|ty| self.visit(ty, seen));
        }
        ty.parameters().iter().for_each(|ty| self.visit(ty, seen));
    }

    fn definition(&self, definition: &Definition) -> String {
        let (name, about) = (Rust.type_name(&definition.name), docs(definition.docs.as_deref(), 4));
        let member = |about: &Option<String>, text: String| format!("{}        {text},\n", docs(about.as_deref(), 8));
        match &definition.kind {
            Kind::Record(fields) => {
                let members = concat(fields, |field| member(&field.docs, format!("pub {}", self.typed_name(field))));
                let constructor = self.constructor(definition, fields);
                format!("\n{about}    {DERIVE}\n    pub struct {name} {{\n{members}    }}\n{constructor}")
            }
            Kind::Enum(cases) => {
                let members = concat(cases, |case| member(&case.docs, Rust.type_name(&case.name)));
                format!(
                    "\n{about}    {DERIVE}\n    #[derive(Copy, Eq, Hash)]\n    pub enum {name} {{\n{members}    }}\n"
                )
            }
            Kind::Variant(cases) => {
                let members = concat(cases, |case| {
                    let payload = case.ty.as_ref().map(|ty| format!("({})", self.rust(ty, ""))).unwrap_or_default();
                    member(&case.docs, format!("{}{payload}", Rust.type_name(&case.name)))
                });
                format!("\n{about}    {DERIVE}\n    pub enum {name} {{\n{members}    }}\n")
            }
        }
    }

    fn typed_name(&self, field: &Field) -> String {
        format!("{}: {}", Rust.value_name(&field.name), self.rust(&field.ty, ""))
    }

    fn constructor(&self, definition: &Definition, fields: &[Field]) -> String {
        let required = fields.iter().filter(|field| field.presence == Presence::Required);
        let values = join(fields.iter().enumerate(), ", ", |(index, field)| {
            let name = Rust.value_name(&field.name);
            match field.presence {
                Presence::Required => name,
                Presence::Optional | Presence::Rest => format!("{name}: ::std::default::Default::default()"),
                Presence::Default(_) => {
                    format!("{name}: {TYPED}::default_of(super::contract(), {:?}, {index})", definition.name)
                }
            }
        });
        format!(
            "
    impl {} {{
        /// One with only what is required. Any other field is absent, or has the schema's default.
        pub fn new({}) -> Self {{
            Self {{ {values} }}
        }}
    }}
",
            Rust.type_name(&definition.name),
            join(required, ", ", |field| self.typed_name(field)),
        )
    }

    /// A type as Rust spells it, with `module` before each of the contract's own.
    fn rust(&self, ty: &Type, module: &str) -> String {
        let parameters = join(ty.parameters(), ", ", |ty| self.rust(ty, module));
        match ty {
            Type::Bool => "bool".into(),
            Type::Integer(integer) => integer.width.name().replace('s', "i"),
            Type::F64 => "f64".into(),
            Type::String => "::std::string::String".into(),
            Type::Bytes => "::leveret_client::Bytes".into(),
            Type::Json => "::leveret_client::Json".into(),
            Type::List(_) => format!("::std::vec::Vec<{parameters}>"),
            Type::Tuple(_) => format!("({parameters},)"),
            Type::Map(_) => format!("::std::collections::BTreeMap<::std::string::String, {parameters}>"),
            Type::Option(_) => format!("::std::option::Option<{parameters}>"),
            Type::Named(id) => format!("{module}{}", Rust.type_name(&self.model.definition(*id).name)),
        }
    }

    fn publisher(&self, publisher: &Publisher) -> String {
        let function = format!("publish_{}", self.model.publisher_function(&publisher.name).to_snake_case());
        let about = format!("Publishes as `{}`, and waits for the broker's confirm.", publisher.name);
        self.method(&function, &about, &publisher.name, &publisher.message, ("Publishing", ""))
    }

    fn call(&self, rpc: &Rpc) -> String {
        let function = format!("call_{}", self.model.call_function(&rpc.name).to_snake_case());
        let code = match self.model.rpc_code(&rpc.name) {
            Some(code) => format!("types::{}", Rust.type_name(&code.name)),
            None => "::std::convert::Infallible".into(),
        };
        let answers = format!("<{}, {code}>", self.rust(self.model.payload(&rpc.response.name), "types::"));
        self.method(&function, &format!("Calls `{}`.", rpc.name), &rpc.name, &rpc.request, ("Calling", &answers))
    }

    fn method(&self, function: &str, about: &str, name: &str, message: &Message, returns: (&str, &str)) -> String {
        let (future, parameters) = returns;
        let payload = self.rust(self.model.payload(&message.name), "types::");
        let (headers, given) = match self.model.headers(&message.name) {
            Some(ty) => (format!(", headers: &{}", self.rust(ty, "types::")), "::std::option::Option::Some(headers)"),
            None => (String::new(), "::std::option::Option::None::<&bool>"),
        };
        format!(
            "
{}    pub fn {function}(&self, payload: &{payload}{headers}) -> {TYPED}::{future}{parameters} {{
        {TYPED}::{future}::new(&self.0, {name:?}, payload, {given})
    }}
",
            docs(Some(about), 4),
        )
    }
}

/// The line that gives a type its JSON form.
fn wire(definition: &Definition) -> String {
    let kind = match definition.kind {
        Kind::Record(_) => "record",
        Kind::Enum(_) => "enum",
        Kind::Variant(_) => "variant",
    };
    let members = join(definition.kind.members().into_iter().enumerate(), ", ", |(index, (name, _))| match kind {
        "record" => Rust.value_name(name),
        _ => format!("{index} {}", Rust.type_name(name)),
    });
    let name = Rust.type_name(&definition.name);
    format!("\n    ::leveret_client::wire!({kind} {name} {{ {members} }}, {:?}, super::contract);\n", definition.name)
}

/// What reads an RPC's declared errors. Their cases are in the contract's order.
fn code(definition: &Definition) -> String {
    let arms = concat(definition.kind.members().into_iter().enumerate(), |(index, (name, data))| {
        let data = if data.is_some() { "(error.data()?)" } else { "" };
        format!("                {index} => Self::{}{data},\n", Rust.type_name(name))
    });
    format!(
        "
    impl {TYPED}::Code for {} {{
        fn read(error: &{TYPED}::RawError<'_>) -> ::std::result::Result<Self, ::leveret_client::Invalid> {{
            ::std::result::Result::Ok(match error.position() {{
{arms}                _ => return ::std::result::Result::Err(error.unknown()),
            }})
        }}
    }}
",
        Rust.type_name(&definition.name),
    )
}

fn docs(text: Option<&str>, indent: usize) -> String {
    concat(doc_lines(text.unwrap_or_default()), |line| format!("{:indent$}/// {line}\n", ""))
}
