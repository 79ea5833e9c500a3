//! `leveret asyncapi`.

use std::fs::File;
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use leveret_contract::asyncapi;

use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the contract as an AsyncAPI 3 document
    Export {
        /// Print JSON instead of YAML
        #[arg(long)]
        json: bool,
    },
    /// Print a contract made from an AsyncAPI 2 or 3 document, and list what was assumed or left out
    Import {
        /// The document, in YAML or JSON
        file: PathBuf,
        /// Write the contract to this new file instead
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
}

pub fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::Export { json } => {
            let (_, contract) = project.either()?;
            let text =
                if json { format!("{:#}\n", asyncapi::export(&contract)) } else { asyncapi::export_yaml(&contract)? };
            stdout().write_all(text.as_bytes())?;
        }
        Action::Import { file, out } => {
            let import = asyncapi::import(&file)?;
            match out {
                Some(path) => File::create_new(&path)
                    .and_then(|mut file| file.write_all(import.contract.as_bytes()))
                    .with_context(|| format!("cannot create {}", path.display()))?,
                None => stdout().write_all(import.contract.as_bytes())?,
            }
            import.notes.iter().for_each(|note| eprintln!("note: {note}"));
        }
    }
    Ok(ExitCode::SUCCESS)
}
