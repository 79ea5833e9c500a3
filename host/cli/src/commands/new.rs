//! `leveret new`.

use std::fs;
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use leveret_contract::Contract;
use leveret_contract::types::wit_name;
use leveret_worker::config::Config;

use crate::build::write_bindings;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to make. It may exist, if none of the project's files is in it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The handlers' language
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "ts")]
    Typescript,
}

/// Pairs of a path and its text. A template ends in `.in` if its own name would mean something to git or cargo.
macro_rules! templates {
    ($folder:literal: $($path:literal),*) => {
        &[$(($path, include_str!(concat!("../../templates/", $folder, "/", $path)))),*]
    };
}

const COMMON: &[(&str, &str)] = templates!(
    "common": "README.md", "contract.yaml", "leveret.toml", "messages/order.json", "messages/quote.json"
);

struct Template {
    files: &'static [(&'static str, &'static str)],
    /// The command that installs the tools.
    install: &'static str,
    /// The command that runs the unit tests.
    test: &'static str,
}

impl Language {
    fn template(self) -> Template {
        match self {
            Self::Rust => Template {
                files: templates!("rust": ".gitignore.in", "Cargo.toml.in", "src/lib.rs"),
                install: "rustup target add wasm32-wasip2",
                test: "cargo test",
            },
            Self::Python => Template {
                files: templates!(
                    "python": ".gitignore.in", "pyproject.toml.in", "requirements-dev.txt", "src/handlers.py",
                    "tests/test_handlers.py"
                ),
                install: "python3 -m venv .venv && .venv/bin/pip install -r requirements-dev.txt",
                test: ".venv/bin/pytest",
            },
            Self::Typescript => Template {
                files: templates!(
                    "typescript": ".gitignore.in", "package.json.in", "tsconfig.json", "src/handlers.ts",
                    "tests/handlers.test.ts"
                ),
                install: "npm install",
                test: "npm test",
            },
        }
    }
}

pub fn run(Args { folder, lang }: Args) -> anyhow::Result<ExitCode> {
    let Template { files, install, test } = lang.template();
    let files: Vec<_> =
        COMMON.iter().chain(files).map(|(path, text)| (folder.join(path.trim_end_matches(".in")), text)).collect();
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        bail!("{} exists already: choose another folder", path.display());
    }

    let full_path = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize());
    let full_path = full_path.with_context(|| format!("cannot create {}", folder.display()))?;
    let name = wit_name(&full_path.file_name().unwrap_or_default().to_string_lossy());
    for (path, text) in files {
        let text = text.replace("{{name}}", &name).replace("{{install}}", install).replace("{{test}}", test);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }

    // So that an editor and the unit tests work before the first build.
    let config = Config::load(&folder.join("leveret.toml"))?;
    let contract = Contract::load(&config.contract)?;
    for (name, component) in &config.components {
        write_bindings(&contract, name, component)?;
    }

    let folder = folder.display();
    let steps = [install, "leveret build", "leveret invoke processOrder messages/order.json"].join("\n  ");
    writeln!(stdout(), "Created {folder}. In that folder, run:\n\n  {steps}")?;
    Ok(ExitCode::SUCCESS)
}
