//! Turns a handler's project into a component: writes its bindings, then runs its language's own tools.

mod files;
mod python;
mod rust;
mod tool;
mod typescript;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use leveret_codegen::World;
use leveret_codegen::guest::{self, Language};
use leveret_contract::Contract;
use leveret_worker::config::ComponentConfig;

use self::tool::Tools;

/// The file that marks a project of each language.
const MANIFESTS: [(&str, Language); 3] =
    [("Cargo.toml", Language::Rust), ("pyproject.toml", Language::Python), ("package.json", Language::TypeScript)];

/// Compiles a component's `source`, and replaces the file at its `path` in one step if the result differs.
///
/// The error holds what the compiler said, and the old file then stays. Dropping the future stops the compiler.
pub async fn build(contract: &Contract, name: &str, component: &ComponentConfig) -> Result<()> {
    let (source, language) = write_bindings(contract, name, component)?;
    let tools = Tools::new(name, &source);
    let wasm = match language {
        Language::Rust => rust::compile(&tools).await,
        Language::Python => python::compile(&tools).await,
        Language::TypeScript => typescript::compile(&tools).await,
    };
    files::replace(&component.path, &wasm.with_context(|| format!("cannot build `{name}`"))?)
}

/// Writes the WIT, the SDK and the glue into the project. Gives the project's full path and its language.
pub fn write_bindings(contract: &Contract, name: &str, component: &ComponentConfig) -> Result<(PathBuf, Language)> {
    let Some(source) = &component.source else {
        bail!("`{name}` has nothing to build: add `source = \"FOLDER\"` to [components.{name}]");
    };
    let source =
        source.canonicalize().with_context(|| format!("cannot read {}, the source of `{name}`", source.display()))?;
    let language = language_of(&source)?;
    let world = World { name: name.to_owned(), handlers: component.handles.clone() };
    files::update(&source.join(guest::FOLDER), &guest::generate(contract, &world, language))?;
    Ok((source, language))
}

fn language_of(source: &Path) -> Result<Language> {
    let found: Vec<_> = MANIFESTS.iter().filter(|(manifest, _)| source.join(manifest).is_file()).collect();
    match found[..] {
        [(_, language)] => Ok(*language),
        [] => bail!(
            "{} has no Cargo.toml, pyproject.toml or package.json. For another language, leave out `source` and \
             build from what `leveret wit` writes",
            source.display()
        ),
        [(first, _), (second, _), ..] => {
            bail!("{} has both {first} and {second}: give the handlers a folder of their own", source.display())
        }
    }
}
