//! `leveret diff`.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use leveret_contract::Contract;
use leveret_contract::diff::{Change, Verdict, diff};
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// The contract that is deployed
    old: PathBuf,
    /// The contract that is to replace it
    new: PathBuf,
    /// Print a JSON line for each change
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let changes = diff(&Contract::load(&args.old)?, &Contract::load(&args.new)?);
    let mut out = stdout().lock();
    for change in &changes {
        if args.json { writeln!(out, "{}", to_json(change)) } else { writeln!(out, "{change}") }?;
    }
    if changes.is_empty() && !args.json {
        writeln!(out, "no changes")?;
    }
    // A pipeline reads only the status, so a change that may break something must not pass for safe.
    Ok(super::status(changes.iter().all(|change| change.verdict == Verdict::Safe)))
}

fn to_json(change: &Change) -> serde_json::Value {
    let (verdict, party) = match change.verdict {
        Verdict::Breaking(party) => ("breaking", Some(party)),
        Verdict::Unknown(party) => ("unknown", Some(party)),
        Verdict::Safe => ("safe", None),
    };
    let party = party.map(|party| party.to_string());
    json!({ "verdict": verdict, "for": party, "subject": change.subject, "detail": change.detail })
}
