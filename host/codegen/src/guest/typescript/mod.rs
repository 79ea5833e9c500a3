//! The `#contract` module of a TypeScript handler, and the module that jco builds.

mod component;
mod contract;

use leveret_contract::types::{Case, Field, Integer, Kind, Presence, Type, Width};

use super::Language::TypeScript;
use super::surface::Surface;
use super::{NOTICE, file, join, quote};
use crate::GeneratedFile;

pub(super) fn generate(surface: &Surface<'_>) -> Vec<GeneratedFile> {
    let glue = Glue { surface };
    let [publishers, calls] = ["publishers", "calls"].map(|interface| surface.qualified(interface));
    vec![
        file("contract.ts", glue.contract()),
        file("component.ts", glue.component()),
        file("imports.d.ts", format!("// {NOTICE}\ndeclare module \"{publishers}\";\ndeclare module \"{calls}\";\n")),
        file("tsconfig.json", TSCONFIG),
    ]
}

/// Checks the handlers against the contract, by the author's own settings but always strictly.
const TSCONFIG: &str = r#"{
  "extends": "../tsconfig.json",
  "compilerOptions": { "strict": true, "noEmit": true, "allowImportingTsExtensions": true, "rootDir": ".." },
  "files": ["component.ts", "imports.d.ts", "sdk/guest/wit.d.ts"],
  "include": ["../src/**/*.d.ts"]
}
"#;

struct Glue<'a> {
    surface: &'a Surface<'a>,
}

/// What tells a union's case from the others at run time.
#[derive(PartialEq)]
enum Shape<'a> {
    /// The result of `typeof`.
    Primitive(&'static str),
    Array,
    /// With the constant property, and its value, that marks it among several objects.
    Object(Option<(&'a str, &'a str)>),
}

impl<'a> Glue<'a> {
    fn annotation(&self, ty: &Type) -> String {
        let inner = |ty| self.annotation(ty);
        match ty {
            Type::Bool => "boolean".to_owned(),
            Type::Integer(integer) if is_big(integer) => "bigint".to_owned(),
            Type::Integer(_) | Type::F64 => "number".to_owned(),
            Type::String => "string".to_owned(),
            Type::Bytes => "globalThis.Uint8Array".to_owned(),
            Type::Json => "sdk.Json".to_owned(),
            Type::List(item) if matches!(**item, Type::Option(_)) => format!("({})[]", inner(item)),
            Type::List(item) => format!("{}[]", inner(item)),
            Type::Tuple(items) => format!("[{}]", join(items, ", ", inner)),
            Type::Map(map) => format!("{{ [key: string]: {} }}", inner(&map.value)),
            Type::Option(some) => format!("{} | null", inner(some)),
            Type::Named(id) => TypeScript.type_name(&self.surface.types.definition(*id).name),
        }
    }

    /// Each case's type and shape, if its shape tells each case from the others.
    fn plain_union<'c>(&self, cases: &'c [Case]) -> Option<Vec<(&'c Type, Shape<'a>)>> {
        let types = || cases.iter().filter_map(|case| case.ty.as_ref());
        let objects: Vec<_> = types().filter(|ty| self.shape(ty, None) == Some(Shape::Object(None))).collect();
        let marks = |key: &&str| {
            let values: Vec<_> = objects.iter().map(|ty| self.constant(ty, key)).collect();
            values.iter().enumerate().all(|(index, value)| value.is_some() && !values[..index].contains(value))
        };
        let keys = objects.first().filter(|_| objects.len() > 1).map_or(&[][..], |ty| self.fields(ty));
        let discriminator = keys.iter().map(|field| field.key.as_str()).find(marks);
        Surface::plain_union(cases, |ty| self.shape(ty, discriminator))
    }

    fn shape(&self, ty: &Type, discriminator: Option<&'a str>) -> Option<Shape<'a>> {
        Some(match ty {
            Type::Json | Type::Option(_) | Type::Bytes => return None,
            Type::Bool => Shape::Primitive("boolean"),
            Type::Integer(integer) if is_big(integer) => Shape::Primitive("bigint"),
            Type::Integer(_) | Type::F64 => Shape::Primitive("number"),
            Type::String => Shape::Primitive("string"),
            Type::List(_) | Type::Tuple(_) => Shape::Array,
            Type::Map(_) => Shape::Object(None),
            Type::Named(id) => match self.surface.types.definition(*id).kind {
                Kind::Record(_) => Shape::Object(discriminator.and_then(|key| Some((key, self.constant(ty, key)?)))),
                Kind::Enum(_) => Shape::Primitive("string"),
                Kind::Variant(_) => return None,
            },
        })
    }

    fn fields(&self, ty: &Type) -> &'a [Field] {
        if let Some(Kind::Record(fields)) = self.surface.types.kind(ty) { fields } else { &[] }
    }

    /// The one string that a record's property always holds.
    fn constant(&self, record: &Type, key: &str) -> Option<&'a str> {
        let field = self.fields(record).iter().find(|field| field.key == key)?;
        match self.surface.types.kind(&field.ty)? {
            Kind::Enum(cases) if cases.len() == 1 => Some(&cases[0].value),
            _ => None,
        }
    }
}

/// Whether a `number` could round it.
fn is_big(integer: &Integer) -> bool {
    const SAFE: i128 = (1 << 53) - 1;
    is_wide(integer) && (integer.min < -SAFE || integer.max > SAFE)
}

/// Whether the bindings make it a `bigint`.
fn is_wide(integer: &Integer) -> bool {
    matches!(integer.width, Width::U64 | Width::S64)
}

/// The author's name for a field: its name in JSON.
fn property(field: &Field) -> String {
    if field.presence == Presence::Rest { TypeScript.value_name(&field.name) } else { field.key.clone() }
}

/// A property's name as it is written before a colon.
fn key(name: &str) -> String {
    let is_identifier = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    // Brackets, since a literal `__proto__` key would set the prototype.
    if is_identifier { name.to_owned() } else { format!("[{}]", quote(name)) }
}

/// The type of a field's value when it is there, and whether it may not be.
fn presence(field: &Field) -> (&Type, bool) {
    (field.present_type(), field.presence == Presence::Optional)
}
