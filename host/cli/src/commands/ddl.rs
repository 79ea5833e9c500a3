//! `leveret ddl`.

use std::io::{Write, stdout};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    stdout().write_all(leveret_worker::DEDUPLICATION_DDL.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
