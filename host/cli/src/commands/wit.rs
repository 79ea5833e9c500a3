//! `leveret wit`.

use std::fs;
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use leveret_codegen::{GeneratedFile, World, wit};

use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write to
    #[arg(long, value_name = "DIR", default_value = "wit")]
    out: PathBuf,
    /// Write the world `middleware` instead, which needs no contract
    #[arg(long)]
    middleware: bool,
}

pub fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let files = if args.middleware { vec![wit::host_package()] } else { of_contract(project)? };
    for file in files {
        let path = args.out.join(&file.path);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, file.text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        writeln!(stdout(), "{}", path.display())?;
    }
    Ok(ExitCode::SUCCESS)
}

fn of_contract(project: &Project) -> anyhow::Result<Vec<GeneratedFile>> {
    let (config, contract) = project.either()?;
    let worlds = match config {
        Some(config) => {
            config.check(&contract)?;
            config.components.into_iter().map(|(name, component)| World { name, handlers: component.handles }).collect()
        }
        None => vec![World {
            name: "handlers".into(),
            handlers: contract.handlers().map(|handler| handler.name().into()).collect(),
        }],
    };
    Ok(wit::generate(&contract, &worlds))
}
