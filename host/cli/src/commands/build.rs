//! `leveret build`.

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::bail;
use leveret_codegen::guest::FOLDER;

use crate::build::{build, write_bindings};
use crate::project::{Project, named};

#[derive(clap::Args)]
pub struct Args {
    /// The component [default: each one that has a `source`]
    component: Option<String>,
    /// Only write the bindings and the SDK, for an editor, a type checker or unit tests
    #[arg(long)]
    bindings_only: bool,
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (config, contract) = project.both()?;
    config.check(&contract)?;
    let all = config.components.iter();
    let chosen = match &args.component {
        Some(name) => vec![named("the config has no component", name, all.map(|entry| (entry.0.as_str(), entry)))?],
        None => all.filter(|(_, component)| component.source.is_some()).collect(),
    };
    if chosen.is_empty() {
        bail!("nothing to build: give a component `source = \"FOLDER\"` in {}", project.config_path().display());
    }
    for (name, component) in chosen {
        let written = if args.bindings_only {
            write_bindings(&contract, name, component)?.0.join(FOLDER)
        } else {
            build(&contract, name, component).await?;
            component.path.clone()
        };
        writeln!(stdout(), "{}", written.display())?;
    }
    Ok(ExitCode::SUCCESS)
}
