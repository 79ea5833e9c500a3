//! `leveret dlq purge`.

use std::io::{Write, stdin, stdout};
use std::process::ExitCode;

use anyhow::ensure;

use super::{Session, Source, list, table};
use crate::commands::counted;
use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (config, contract) = project.either()?;
    let (session, queue) = (args.source.open(config.as_ref(), contract).await?, &args.source.queue);
    // Without a filter, every message that is read is one to delete, so the delivery limit cannot matter.
    let count = if session.is_filtered() {
        let census = list::count(&session).await?;
        eprint!("{}", table::text(&census));
        census.total()
    } else {
        session.queue.check_reading(&session.management, true).await?;
        session.queue.messages() as usize
    };
    if count > 0 && !args.yes {
        eprint!("Delete {} from `{queue}` for good? [y/N] ", counted(count, "message"));
        ensure!(agrees(&session).await, "nothing was deleted; answer `y`, or add --yes");
    }

    let mut deleted = 0;
    let result = session.scan(Some(count), async |scan| session.queue.purge(scan, &mut deleted).await).await;
    session.queue.close().await;
    writeln!(stdout(), "deleted {}", counted(deleted, "message"))?;
    Ok(result.map(|()| ExitCode::SUCCESS)?)
}

async fn agrees(session: &Session) -> bool {
    let answer = session.stop.run_until_cancelled(tokio::task::spawn_blocking(|| stdin().lines().next())).await;
    matches!(answer, Some(Ok(Some(Ok(line)))) if matches!(&*line.trim().to_lowercase(), "y" | "yes"))
}
