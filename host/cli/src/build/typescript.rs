//! Checks a TypeScript handler with tsc, then bundles and builds it with jco.

use anyhow::{Result, bail};

use super::files;
use super::tool::{Tool, Tools};

const INSTALL: &str = "run `npm install` in the project, with Node.js 24 or later. Its package.json needs \
    `@bytecodealliance/jco` and `typescript` under `devDependencies`";
const TSC: Tool = Tool { program: "tsc", local_folder: Some("node_modules/.bin"), install: INSTALL };
const JCO: Tool = Tool { program: "jco", ..TSC };

pub(super) async fn compile(tools: &Tools<'_>) -> Result<Vec<u8>> {
    for file in ["tsconfig.json", "src/handlers.ts"] {
        if !tools.source.join(file).is_file() {
            bail!("there is no {file}; `leveret new DIR --lang typescript` shows what a project holds");
        }
    }
    // `--pretty` quotes the line of each error, and in the glue that line says what the handler should be.
    let checked = tools.run(&TSC, |tsc| tsc.args(["--project", ".leveret", "--pretty"])).await?;
    let lacks_packages = checked.stdout.contains("TS2307") && !tools.source.join("node_modules").exists();
    checked.check(if lacks_packages { "tsc found errors; has `npm install` been run?" } else { "tsc found errors" })?;

    let wasm = tools.source.join(format!(".leveret/{}.wasm", std::process::id()));
    let arguments = ["componentize", ".leveret/component.ts", "--wit=.leveret/wit"];
    let built = tools
        .run(&JCO, |jco| jco.args(arguments).arg("--bundle-config=.leveret/sdk/guest/bundle.ts").arg("-o").arg(&wasm));
    tools.warn(&built.await?.check("jco failed")?.stderr);
    files::take(&wasm)
}
