//! Builds a Python handler with componentize-py.

mod packages;

use anyhow::{Result, bail};

use super::files;
use super::tool::{Tool, Tools};

const COMPONENTIZE: Tool = Tool {
    program: "componentize-py",
    local_folder: Some(".venv/bin"),
    install: "run `python3 -m venv .venv && .venv/bin/pip install 'componentize-py~=0.25.1'` in the project",
};

pub(super) async fn compile(tools: &Tools<'_>) -> Result<Vec<u8>> {
    let environment = packages::install(tools).await?;
    let wasm = tools.source.join(format!(".leveret/{}.wasm", std::process::id()));
    let output = tools.run(&COMPONENTIZE, |tool| {
        tool.args(["--wit-path=.leveret/wit", "--world=guest", "--full-names", "--quiet"]);
        tool.args(["componentize", "--python-path=.leveret/python", "--python-path=src", "leveret_component"]);
        // Without an environment of ours, whatever the machine has installed would be importable too.
        tool.arg("-o").arg(&wasm).env("VIRTUAL_ENV", environment).env("RUST_BACKTRACE", "0")
    });
    let output = output.await?;

    // The SDK marks its own account of an error, which is all that the author needs of the tool's long trace.
    let marked = output.stderr.split_once("<leveret>").and_then(|(_, rest)| rest.split_once("</leveret>"));
    if let Some((account, _)) = marked.filter(|_| !output.succeeded) {
        let hint = match account.contains("No module named") {
            true => "\nA package must be listed under `dependencies` in pyproject.toml.",
            false => "",
        };
        bail!("{}{hint}", account.trim_end());
    }
    tools.warn(&output.check("componentize-py failed")?.stderr);
    files::take(&wasm)
}
