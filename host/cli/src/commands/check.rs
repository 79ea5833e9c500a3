//! `leveret check`.

use std::io::{Write, stdout};
use std::process::ExitCode;

use leveret_worker::{DeployError, Loader};

use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    /// Fail on warnings too, and on a component that is not built yet
    #[arg(long)]
    strict: bool,
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (config, contract) = project.either()?;
    let (mut errors, mut warnings) = (0, contract.warnings().len());
    if warnings > 0 {
        eprintln!("{}\n", contract.warnings().to_string().trim_end());
    }
    for fallback in contract.types().fallbacks() {
        eprintln!("note: {fallback}");
    }

    let mut checked = 0;
    if let Some(config) = &config {
        let loader = Loader::new(config, &contract)?;
        let mut verdicts = Vec::new();
        for name in config.components.keys() {
            verdicts.push(loader.check(name).await);
        }
        for middleware in config.all_middleware() {
            verdicts.push(loader.check_middleware(middleware).await);
        }
        for verdict in verdicts {
            match verdict {
                Ok(()) => checked += 1,
                Err(unbuilt @ DeployError::NotBuilt { .. }) => {
                    warnings += 1;
                    eprintln!("warning: {unbuilt}");
                }
                Err(error) => {
                    errors += 1;
                    eprintln!("error: {error}");
                }
            }
        }
    }

    let passed = errors == 0 && !(args.strict && warnings > 0);
    if passed {
        let counts = [
            (contract.messages.len(), "message"),
            (contract.queues.len(), "queue"),
            (contract.publishers.len(), "publisher"),
            (contract.consumers.len(), "consumer"),
            (contract.rpcs.len(), "RPC"),
            (checked, "component"),
            (warnings, "warning"),
        ];
        let counts: Vec<_> = counts
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| super::counted(count, noun))
            .collect();
        writeln!(stdout(), "ok: {}", if counts.is_empty() { "an empty contract".into() } else { counts.join(", ") })?;
    }
    Ok(super::status(passed))
}
