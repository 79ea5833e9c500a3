//! `leveret status`.

use std::io::{IsTerminal, Write, stdout};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use leveret_worker::Outcome;
use leveret_worker::control::{Request, Response, ask};
use leveret_worker::status::{ComponentStatus, Gate, HandlerStatus, Status};

use crate::output::printable;
use crate::project::Project;
use crate::table;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON, one line for each reading
    #[arg(long)]
    json: bool,
    /// Read again every second, and show rates
    #[arg(long)]
    watch: bool,
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let folder = project.state_folder()?;
    let mut earlier: Option<(Instant, Status)> = None;
    loop {
        let asked = Instant::now();
        let status = match ask(&folder, &Request::Status, &[], drop).await? {
            Response::Status(status) => status,
            other => return crate::control::report(other),
        };
        if args.json {
            writeln!(stdout(), "{}", serde_json::to_string(&status)?)?;
        } else {
            let clear = if args.watch && stdout().is_terminal() { CLEAR_SCREEN } else { "" };
            writeln!(
                stdout(),
                "{clear}{}",
                render(&status, earlier.as_ref().map(|(then, status)| (asked - *then, status)))
            )?;
        }
        if !args.watch {
            return Ok(ExitCode::SUCCESS);
        }
        earlier = Some((asked, status));
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn render(status: &Status, earlier: Option<(Duration, &Status)>) -> String {
    let state = status.not_ready.as_ref().map_or("ready".into(), |why| format!("not ready: {}", printable(why)));
    let components = table::render(
        &["COMPONENT", "VERSION", "SINCE", ">IN FLIGHT", "STATE"],
        status.components.iter().map(component_row),
    );

    let outcomes = Outcome::NAMES.map(|name| format!(">{}", name.to_uppercase()));
    let rate = earlier.map(|_| ">PER SECOND");
    let headings =
        ["HANDLER"].into_iter().chain(rate).chain(outcomes.iter().map(String::as_str)).chain([">P50", ">P99"]);
    let handlers =
        table::render(&headings.collect::<Vec<_>>(), handlers(status).map(|handler| handler_row(handler, earlier)));

    let count = |count: Option<u32>| count.map_or("?".into(), |count| count.to_string());
    let queues =
        status.queues.iter().map(|queue| vec![queue.name.clone(), count(queue.messages), count(queue.consumers)]);
    let queues = table::render(&["QUEUE", ">WAITING", ">CONSUMERS"], queues);
    format!("{} (process {}): {state}\n\n{components}\n{handlers}\n{}", status.contract, status.pid, queues.trim_end())
}

fn handlers(status: &Status) -> impl Iterator<Item = &HandlerStatus> {
    status.components.iter().flat_map(|component| &component.handlers)
}

fn component_row(component: &ComponentStatus) -> Vec<String> {
    let short = |digest: &str| digest.chars().take("sha256:".len() + 12).collect::<String>();
    let mut state = match component.flow {
        Gate::Flowing => "flowing",
        Gate::BreakerOpen => "BREAKER OPEN",
        Gate::Paused => "paused",
    }
    .to_owned();
    if let Some(canary) = &component.canary {
        let (digest, percent) = (short(&canary.digest), canary.percent);
        state += &format!(
            "; canary {digest} on {percent}%: {} of {} successes, {} failures",
            canary.successes, canary.needed, canary.failures
        );
    }
    vec![
        component.name.clone(),
        short(&component.digest),
        component.since.clone(),
        component.in_flight.to_string(),
        state,
    ]
}

fn handler_row(handler: &HandlerStatus, earlier: Option<(Duration, &Status)>) -> Vec<String> {
    let runs = |handler: &HandlerStatus| handler.outcomes.values().sum::<u64>();
    let rate = earlier.map(|(elapsed, status)| {
        let before = handlers(status).find(|earlier| earlier.name == handler.name).map_or(0, runs);
        format!("{:.0}", runs(handler).saturating_sub(before) as f64 / elapsed.as_secs_f64())
    });
    let latencies =
        [0.5, 0.99].map(|share| handler.latency.within(share).map_or("-".into(), |bound| format!("<{bound:?}")));
    [handler.name.clone()]
        .into_iter()
        .chain(rate)
        .chain(handler.outcomes.values().map(u64::to_string))
        .chain(latencies)
        .collect()
}
