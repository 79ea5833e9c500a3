//! `leveret deploy`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use leveret_worker::config::CanaryPolicy;
use leveret_worker::control::{Request, Trial, ask};
use leveret_worker::status::CanaryStatus;

use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    /// The component, as the config names it
    component: String,
    /// Its new version
    file: PathBuf,
    /// Try it on this share of the messages first, such as 10%. The trial goes on if this command is interrupted
    #[arg(long, value_name = "SHARE")]
    canary: Option<CanaryPolicy>,
    /// The successes that the canary needs [default: 200]
    #[arg(long, value_name = "N", requires = "canary", value_parser = clap::value_parser!(u32).range(1..))]
    successes: Option<u32>,
    /// Switch at once, even if the config asks for a canary
    #[arg(long, conflicts_with = "canary")]
    now: bool,
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let wasm = std::fs::read(&args.file).with_context(|| format!("cannot read {}", args.file.display()))?;
    let trial = match args.canary {
        Some(policy) => Trial::Canary(CanaryPolicy { successes: args.successes.unwrap_or(policy.successes), ..policy }),
        None if args.now => Trial::Skipped,
        None => Trial::Configured,
    };

    let bar = ProgressBar::new_spinner().with_message("compiling and checking");
    bar.enable_steady_tick(std::time::Duration::from_millis(100));
    let on_trial = ProgressStyle::with_template("{bar:30} {pos}/{len} successes, {msg}")?;
    let show = |CanaryStatus { percent, successes, failures, needed, .. }| {
        bar.set_style(on_trial.clone());
        bar.set_length(needed);
        bar.set_position(successes);
        bar.set_message(format!("{failures} failures, on {percent}% of messages"));
    };
    let response =
        ask(&project.state_folder()?, &Request::Deploy { component: args.component, trial }, &wasm, show).await;
    bar.finish_and_clear();
    crate::control::report(response?)
}
