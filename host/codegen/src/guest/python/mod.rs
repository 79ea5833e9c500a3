//! The `contract` package of a Python handler, and the module that componentize-py builds.

mod component;
mod package;

use leveret_contract::types::{Case, Kind, Type};

use super::Language::Python;
use super::surface::Surface;
use super::{file, join};
use crate::GeneratedFile;

pub(super) fn generate(surface: &Surface<'_>) -> Vec<GeneratedFile> {
    let glue = Glue { surface };
    let mut files = glue.package();
    files.push(file("python/leveret_component.py", glue.component()));
    files
}

struct Glue<'a> {
    surface: &'a Surface<'a>,
}

/// What goes before each kind of name in an annotation.
#[derive(Clone, Copy)]
struct Scope {
    builtins: &'static str,
    types: &'static str,
    sdk: &'static str,
}

impl Scope {
    /// In `contract.types` itself.
    const TYPES: Self = Self { builtins: "", types: "", sdk: "_sdk." };
    /// In the other modules, where a function may be named like a built-in type.
    const OUTSIDE: Self = Self { builtins: "_builtins.", types: "_types.", sdk: "_sdk." };
    /// In a message to the author.
    const AUTHOR: Self = Self { builtins: "", types: "", sdk: "leveret." };
}

impl Glue<'_> {
    fn annotation(&self, ty: &Type, scope: Scope) -> String {
        let Scope { builtins, types, sdk } = scope;
        let inner = |ty| self.annotation(ty, scope);
        match ty {
            Type::Bool => format!("{builtins}bool"),
            Type::Integer(_) => format!("{builtins}int"),
            Type::F64 => format!("{builtins}float"),
            Type::String => format!("{builtins}str"),
            Type::Bytes => format!("{builtins}bytes"),
            Type::Json => format!("{sdk}Json"),
            Type::List(item) => format!("{builtins}list[{}]", inner(item)),
            Type::Tuple(items) => format!("{builtins}tuple[{}]", join(items, ", ", inner)),
            Type::Map(map) => format!("{builtins}dict[{builtins}str, {}]", inner(&map.value)),
            Type::Option(some) if holds_null(some) => format!("{} | {sdk}Absent", inner(some)),
            Type::Option(some) => format!("{} | None", inner(some)),
            Type::Named(id) => format!("{types}{}", Python.type_name(&self.surface.types.definition(*id).name)),
        }
    }

    /// Each case's type and class, if `isinstance` can tell the cases apart.
    fn plain_union<'c>(&self, cases: &'c [Case]) -> Option<Vec<(&'c Type, String)>> {
        Surface::plain_union(cases, |ty| match ty {
            Type::Json | Type::Option(_) => None,
            Type::List(_) | Type::Tuple(_) => Some("(list, tuple)".to_owned()),
            Type::Map(_) => Some("dict".to_owned()),
            Type::Named(id) => match self.surface.types.definition(*id).kind {
                Kind::Record(_) => Some(self.annotation(ty, Scope::OUTSIDE)),
                Kind::Enum(_) => Some("str".to_owned()),
                Kind::Variant(_) => None,
            },
            _ => Some(self.annotation(ty, Scope::TYPES)),
        })
    }
}

/// Whether `None` is a value of the type, so that an `option` of it needs `ABSENT`.
fn holds_null(ty: &Type) -> bool {
    matches!(ty, Type::Option(_) | Type::Json)
}

/// The class of a case, in the bindings and where a variant is no plain union.
fn case_class(variant: &str, case: &str) -> String {
    format!("{}_{}", Python.type_name(variant), Python.type_name(case))
}
