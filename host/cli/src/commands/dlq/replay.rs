//! `leveret dlq replay`.

use std::io::{Write, stdout};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;

use leveret_worker::dlq::{Left, Prediction, Replayed};
use leveret_worker::{Effects, Loader};
use serde_json::{Value, json};

use super::{Source, table};
use crate::commands::{counted, status};
use crate::output::{json_line, printable};
use crate::project::{Project, named};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Take at most this many messages
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Send at most this many messages a second
    #[arg(long, value_name = "N", conflicts_with = "dry_run")]
    #[arg(value_parser = |text: &str| text.trim_end_matches("/s").parse::<NonZeroU32>())]
    rate: Option<NonZeroU32>,
    /// Run the messages through the local components, and say how many would pass. Nothing is sent or removed
    #[arg(long, help_heading = "Dry run")]
    dry_run: bool,
    /// Try this file in place of a component's own
    #[arg(long, value_name = "COMPONENT=FILE", requires = "dry_run", help_heading = "Dry run", value_parser = swap)]
    with: Vec<(String, PathBuf)>,
    /// Let handlers use what the config grants: HTTP, calls and files for real, and databases with a rollback
    #[arg(long, requires = "dry_run", help_heading = "Dry run")]
    allow_effects: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn swap(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(name, file)| (name.into(), file.into())).ok_or("expected COMPONENT=FILE")
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    if args.dry_run {
        return dry_run(args, project).await;
    }
    let (config, contract) = project.either()?;
    let session = args.source.open(config.as_ref(), contract).await?;
    session.check_reading().await?;
    let mut report = Replayed::default();
    let result = session.scan(args.limit, async |scan| session.queue.replay(scan, args.rate, &mut report).await).await;
    session.queue.close().await;

    let Replayed { sent, left } = &report;
    let total: usize = sent.values().sum();
    let mut text = format!("replayed {}\n", counted(total, "message"));
    text.extend(sent.iter().map(|(queue, count)| format!("  {count} to `{}`\n", printable(queue))));
    if left.total() > 0 {
        text += &format!("left {} on `{}`:\n{}", left.total(), args.source.queue, table::text(left));
    }
    print(&args, &text, json!({ "replayed": total, "queues": sent, "left": table::json(left) }))?;
    result?;
    Ok(status(left.groups().iter().all(|group| group.kind != Left::Stuck.name())))
}

async fn dry_run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (mut config, contract) = project.both()?;
    for (name, file) in &args.with {
        let components = config.components.iter_mut().map(|(name, component)| (name.as_str(), component));
        let component = named("the config has no component", name, components)?;
        // A registry's version would be pulled over the file.
        (component.path, component.oci) = (file.clone(), None);
    }
    let loader = Loader::new(&config, &contract)?;
    let effects = if args.allow_effects { Effects::Uncommitted } else { Effects::None };
    let session = args.source.open(Some(&config), contract.clone()).await?;
    session.check_reading().await?;
    let mut prediction = Prediction::default();
    let result = session
        .scan(args.limit, async |scan| session.queue.dry_run(scan, loader, effects, &mut prediction).await)
        .await;
    session.queue.close().await;

    let Prediction { passing, publishes, failing, not_run } = &prediction;
    let total = passing + failing.total() + not_run.total();
    let mut text = format!("{passing} of {} would pass, and publish {publishes}\n", counted(total, "message"));
    for (census, fate) in [(failing, "would fail"), (not_run, "could not be tried")] {
        text.extend((census.total() > 0).then(|| format!("{} {fate}:\n{}", census.total(), table::text(census))));
    }
    if failing.total() > 0 && !args.allow_effects {
        text += "The handlers could reach no network and no stored state; --allow-effects lets them.\n";
    }
    let report = json!({
        "total": total, "would_pass": passing, "would_fail": failing.total(), "would_publish": publishes,
        "failures": table::json(failing), "not_tried": table::json(not_run),
    });
    if result.is_ok() || total > 0 {
        print(&args, &text, report)?;
    }
    Ok(result.map(|()| ExitCode::SUCCESS)?)
}

fn print(args: &Args, text: &str, report: Value) -> std::io::Result<()> {
    if args.json { writeln!(stdout(), "{}", json_line(&report.to_string())) } else { write!(stdout(), "{text}") }
}
