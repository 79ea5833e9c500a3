//! Everything that a handler's project needs besides the author's code: the WIT, the SDK and the glue between them.

mod names;
mod python;
mod rust;
mod sdk;
mod surface;
mod typescript;

use std::path::PathBuf;

use leveret_contract::Contract;

use self::surface::Surface;
use crate::{GeneratedFile, World, wit};

/// A language that has an SDK.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// Built by cargo.
    Rust,
    /// Built by componentize-py.
    Python,
    /// Built by jco.
    TypeScript,
}

/// The folder of a handler's project that the generated files go in.
pub const FOLDER: &str = ".leveret";

/// The files of [`FOLDER`] for one component. Its `wit` folder has a single world.
pub fn generate(contract: &Contract, world: &World, language: Language) -> Vec<GeneratedFile> {
    let surface = Surface::of(contract, world);
    let mut files = vec![file(".gitignore", "*\n"), file("wit/guest.wit", guest_world(&surface, language))];
    for GeneratedFile { path, text } in wit::generate(contract, std::slice::from_ref(world)) {
        if language == Language::Rust && path.ends_with("host.wit") {
            files.push(file("sdk/wit/host.wit", &text));
        }
        let folder = if path.starts_with("deps") { "wit" } else { "wit/deps/contract" };
        files.push(file(PathBuf::from(folder).join(path), text));
    }
    files.extend(sdk::files(language).iter().map(|(path, text)| file(path, *text)));
    files.extend(match language {
        Language::Rust => rust::generate(&surface),
        Language::Python => python::generate(&surface),
        Language::TypeScript => typescript::generate(&surface),
    });
    files
}

/// The component's own world, and the imports that its SDK calls.
fn guest_world(surface: &Surface<'_>, language: Language) -> String {
    let host = sdk::HOST_INTERFACES.map(|interface| format!("leveret:host/{interface}@0.1.0"));
    let imports = host.iter().map(String::as_str).chain(sdk::wasi_imports(language).iter().copied());
    format!(
        "package leveret:guest;\n\nworld guest {{\n  include contract:%{}/%{};\n{}}}\n",
        surface.types.package(),
        surface.world,
        concat(imports, |import| format!("  import {import};\n")),
    )
}

fn file(path: impl Into<PathBuf>, text: impl Into<String>) -> GeneratedFile {
    GeneratedFile { path: path.into(), text: text.into() }
}

const NOTICE: &str = "Written by `leveret build` from the contract. Edits are lost.";

/// The text of each item, one after another.
pub(crate) fn concat<T>(items: impl IntoIterator<Item = T>, text: impl FnMut(T) -> String) -> String {
    join(items, "", text)
}

pub(crate) fn join<T>(items: impl IntoIterator<Item = T>, separator: &str, text: impl FnMut(T) -> String) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(separator)
}

/// A string literal of Python or TypeScript, on one line.
fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
}
