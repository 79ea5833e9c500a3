//! Installs the `dependencies` of `pyproject.toml` where the build finds them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::build::files;
use crate::build::tool::{Output, Tool, Tools};

const PYTHON: Tool = Tool {
    program: "python3",
    local_folder: Some(".venv/bin"),
    install: "the project's dependencies need Python 3.11 or later, with pip",
};

/// The Python inside a component.
const GUEST_VERSION: &str = "--python-version=3.14";

/// Gives a folder that passes for a virtual environment, with the dependencies and nothing else.
pub(super) async fn install(tools: &Tools<'_>) -> Result<PathBuf> {
    let environment = tools.source.join(".leveret/packages");
    let (target, stamp) = (environment.join("lib/site-packages"), environment.join("installed.txt"));
    let dependencies = dependencies(&tools.source.join("pyproject.toml"))?;
    let wanted = dependencies.join("\n");
    if fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
        return Ok(environment);
    }

    if environment.exists() {
        fs::remove_dir_all(&environment).with_context(|| format!("cannot remove {}", environment.display()))?;
    }
    fs::create_dir_all(&target).with_context(|| format!("cannot create {}", target.display()))?;
    if !dependencies.is_empty() {
        pip(tools, &target, &[], &dependencies).await?.check("pip failed")?;
    }
    // Many packages have compiled parts only to be faster, and publish a wheel without them too.
    let pure = ["--upgrade", "--no-deps", "--only-binary=:all:", "--platform=any", GUEST_VERSION];
    for (package, library) in native_packages(&target)? {
        if !pip(tools, &target, &pure, std::slice::from_ref(&package)).await?.succeeded {
            bail!(
                "the dependency {package} has native code ({library}), which cannot run in a handler: \
                 use a package that is pure Python"
            );
        }
    }
    files::replace(&stamp, wanted.as_bytes())?;
    Ok(environment)
}

async fn pip(tools: &Tools<'_>, target: &Path, options: &[&str], packages: &[String]) -> Result<Output> {
    let install = ["-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check", "--target"];
    tools.run(&PYTHON, |python| python.args(install).arg(target).args(options).arg("--").args(packages)).await
}

fn dependencies(manifest: &Path) -> Result<Vec<String>> {
    let read = || {
        let document: toml::Table = fs::read_to_string(manifest)?.parse()?;
        let listed = document.get("project").and_then(|project| project.get("dependencies"));
        anyhow::Ok(listed.cloned().map(toml::Value::try_into).transpose()?.unwrap_or_default())
    };
    read().with_context(|| format!("cannot read the dependencies in {}", manifest.display()))
}

/// Each installed package that holds a compiled library, as `NAME==VERSION`, with that library.
fn native_packages(target: &Path) -> Result<Vec<(String, String)>> {
    let mut packages = Vec::new();
    for entry in fs::read_dir(target)? {
        let folder = entry?.path();
        let name = folder.file_name().and_then(|name| name.to_str()?.strip_suffix(".dist-info")?.rsplit_once('-'));
        let Some((name, version)) = name else { continue };
        let record = fs::read_to_string(folder.join("RECORD"))?;
        let mut paths = record.lines().filter_map(|line| line.split(',').next());
        let library = paths.find(|path| [".so", ".pyd", ".dylib"].iter().any(|suffix| path.ends_with(suffix)));
        packages.extend(library.map(|library| (format!("{name}=={version}"), library.to_owned())));
    }
    packages.sort();
    Ok(packages)
}
