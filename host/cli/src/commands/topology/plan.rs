//! `leveret topology plan`.

use std::io::{Write, stdout};
use std::process::ExitCode;

use leveret_client::Link;
use leveret_worker::plan::{Item, Plan, State};
use serde_json::{Value, json};

use crate::broker::ManagedBrokerArgs;
use crate::output::{json_line, printable};
use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    broker: ManagedBrokerArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, project: &Project) -> anyhow::Result<ExitCode> {
    let (config, contract) = project.either()?;
    let (broker, management) = args.broker.options(config.as_ref())?;
    let link = Link::new(broker, "leveret topology plan");
    let plan = Plan::make(&contract, &link, &management).await?;
    link.close().await;
    writeln!(stdout(), "{}", if args.json { json_line(&as_json(&plan).to_string()) } else { as_text(&plan) })?;
    Ok(crate::commands::status(!plan.items.iter().any(|item| item.state.blocks())))
}

fn as_json(plan: &Plan) -> Value {
    let item = |Item { kind, name, state, differences, steps }: &Item| json!({ "kind": kind, "name": name, "state": state.name(), "differences": differences, "steps": steps });
    let unanswered = plan.unanswered.as_ref().map(ToString::to_string);
    json!({ "items": plan.items.iter().map(item).collect::<Value>(), "management_error": unanswered })
}

fn as_text(plan: &Plan) -> String {
    let mut lines = Vec::new();
    for item in plan.items.iter().filter(|item| !matches!(item.state, State::Same | State::Unchecked)) {
        lines.push(format!("{:9}{} {}", item.state.name(), item.kind, item.name));
        lines.extend(item.differences.iter().map(|difference| format!("    {difference}")));
        match &item.steps[..] {
            [] => {}
            [only] => lines.push(format!("    {only}")),
            steps => {
                lines.push("  To keep it, make the contract match or mark it `external: true`. To replace it:".into());
                lines.extend(steps.iter().zip(1..).map(|(step, number)| format!("    {number}. {step}")));
            }
        }
    }
    let count = |state| plan.items.iter().filter(|item| item.state == state).count();
    let labels = [
        (State::Create, "to create"),
        (State::Conflict, "in conflict"),
        (State::Missing, "missing"),
        (State::Differs, "different"),
        (State::Extra, "extra"),
        (State::Same, "as the contract says"),
        (State::Unchecked, "unchecked"),
    ];
    let counts = labels.iter().filter(|(state, _)| count(*state) > 0);
    lines.push(counts.map(|(state, label)| format!("{} {label}", count(*state))).collect::<Vec<_>>().join(", "));
    if let Some(cause) = plan.unanswered.as_ref().filter(|_| count(State::Unchecked) > 0) {
        lines.push(format!("Comparing arguments and bindings needs the management API: {cause}."));
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
