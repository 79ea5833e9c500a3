//! `leveret topology graph`.

use std::io::{Write, stdout};
use std::process::ExitCode;

use leveret_contract::graph::{self, Notation};

use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    /// The language of the drawing
    #[arg(long, value_enum, default_value = "mermaid")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Mermaid,
    Dot,
}

pub fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (_, contract) = project.either()?;
    let notation = match args.format {
        Format::Mermaid => Notation::Mermaid,
        Format::Dot => Notation::Dot,
    };
    stdout().write_all(graph::draw(&contract, notation).as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
