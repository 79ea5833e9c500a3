//! What the commands that steer a running host share.

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::bail;
use leveret_worker::control::{Request, Response, ask};

use crate::project::Project;

/// Sends a request that has no progress to show, and prints how it went.
pub async fn command(project: &Project, request: Request) -> anyhow::Result<ExitCode> {
    report(ask(&project.state_folder()?, &request, &[], drop).await?)
}

pub fn report(response: Response) -> anyhow::Result<ExitCode> {
    match response {
        Response::Done(done) => writeln!(stdout(), "{done}")?,
        // It can quote a guest's panic.
        Response::Failed(reason) => {
            bail!("{}", reason.lines().map(crate::output::printable).collect::<Vec<_>>().join("\n"))
        }
        Response::Progress(_) | Response::Status(_) => bail!("the host answered another question than it was asked"),
    }
    Ok(ExitCode::SUCCESS)
}
