//! `leveret precompile`.

use std::io::{Write, stdout};
use std::process::ExitCode;

use leveret_worker::Loader;

use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (config, contract) = project.both()?;
    let loader = Loader::new(&config, &contract)?;
    let mut all = Vec::new();
    for name in config.components.keys() {
        all.push((name, loader.compile(name).await?));
    }
    for middleware in config.all_middleware() {
        all.push((&middleware.name, loader.compile_middleware(middleware).await?));
    }
    for (name, compiled) in all {
        anyhow::ensure!(
            compiled.cached,
            "`{name}` could not be cached; set `cache` or LEVERET_CACHE_DIR to a folder that only this user can write to"
        );
        writeln!(stdout(), "{name} {}", compiled.digest)?;
    }
    Ok(ExitCode::SUCCESS)
}
