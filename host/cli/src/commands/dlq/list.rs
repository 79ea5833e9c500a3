//! `leveret dlq list`.

use std::io::{Write, stdout};
use std::process::ExitCode;

use leveret_worker::dlq::{Census, Letter};
use serde_json::json;

use super::{Session, Source, table};
use crate::commands::counted;
use crate::output::json_line;
use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (config, contract) = project.either()?;
    let session = args.source.open(config.as_ref(), contract).await?;
    let census = count(&session).await?;
    let (queue, total) = (&args.source.queue, census.total());
    if args.json {
        let report = json!({ "queue": queue, "total": total, "groups": table::json(&census) });
        writeln!(stdout(), "{}", json_line(&report.to_string()))?;
    } else {
        let of_all =
            if session.is_filtered() { format!(" of the {}", session.queue.messages()) } else { String::new() };
        writeln!(stdout(), "{}{}{of_all} on `{queue}`", table::text(&census), counted(total, "message"))?;
    }
    session.queue.close().await;
    Ok(ExitCode::SUCCESS)
}

pub(super) async fn count(session: &Session) -> anyhow::Result<Census> {
    session.check_reading().await?;
    let mut census = Census::default();
    let add = |Letter { queue, kind, reason, failed_at, .. }: &Letter| {
        census.add(queue.as_deref(), kind, reason, *failed_at);
        Ok(())
    };
    session.scan(None, async |scan| session.queue.read(scan, add).await).await?;
    Ok(census)
}
