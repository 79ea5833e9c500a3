//! Builds a Rust handler with cargo.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use wasmparser::{Parser, Payload};

use super::tool::{Tool, Tools};

const CARGO: Tool = Tool {
    program: "cargo",
    local_folder: None,
    install: "get Rust from https://rustup.rs, then run `rustup target add wasm32-wasip2`",
};

pub(super) async fn compile(tools: &Tools<'_>) -> Result<Vec<u8>> {
    let arguments = ["build", "--lib", "--release", "--target=wasm32-wasip2", "--message-format=json"];
    // The SDK reads this variable, so that cargo never takes another project's build in a shared folder for ours.
    let output = tools.run(&CARGO, |cargo| cargo.args(arguments).env("LEVERET_SOURCE", tools.source)).await?;
    let messages: Vec<Value> = output.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let diagnostics: String = messages.iter().filter_map(|line| line["message"]["rendered"].as_str()).collect();

    if !output.succeeded {
        if diagnostics.contains("`wasm32-wasip2` target may not be installed") {
            bail!("Rust's Wasm target is not installed: run `rustup target add wasm32-wasip2`");
        }
        let is_compile_error = messages.iter().any(|line| line["message"]["level"] == "error");
        bail!("cargo failed\n\n{}", if is_compile_error { &diagnostics } else { &output.stderr }.trim_end());
    }
    tools.warn(&diagnostics);

    let manifest = tools.source.join("Cargo.toml");
    let own = messages.iter().filter(|line| line["manifest_path"].as_str().map(Path::new) == Some(&manifest));
    let mut files = own.filter_map(|line| line["filenames"].as_array()).flatten().filter_map(Value::as_str);
    let path = files.find(|file| file.ends_with(".wasm"));
    let path = path.context("cargo made no .wasm file: add `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml")?;
    let wasm = fs::read(path).with_context(|| format!("cannot read {path}"))?;
    if !exports_handlers(&wasm) {
        bail!("it exports no handlers: add `leveret::contract!();` to src/lib.rs");
    }
    Ok(wasm)
}

fn exports_handlers(wasm: &[u8]) -> bool {
    Parser::new(0).parse_all(wasm).any(|payload| matches!(payload, Ok(Payload::ComponentExportSection(_))))
}
