//! What an operator sees: logs, metrics and traces.

mod logs;
mod metrics;
mod traces;

use std::path::PathBuf;
use std::process::Command;

use crate::support::{checkout, succeed};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const SENDER: &str = "00f067aa0ba902b7";

fn traceparent() -> String {
    format!("00-{TRACE}-{SENDER}-01")
}

/// A program from one of the tools in `scripts/tools.py`.
fn program(tool: &str, name: &str) -> Command {
    let install = format!("import tools; print(tools.TOOLS[{tool:?}].install())");
    let folder = succeed(Command::new("python3").args(["-c", &install]).current_dir(checkout().join("scripts")));
    Command::new(PathBuf::from(folder.trim_end()).join("bin").join(name))
}
