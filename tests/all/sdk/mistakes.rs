//! What `leveret build` says of an author's mistakes.

use std::fs;

use crate::support::*;

in_each_language!(a_missing_tool_comes_with_the_command_that_installs_it);

fn a_missing_tool_comes_with_the_command_that_installs_it(language: Language) {
    let install = match language {
        Language::Rust => "rustup target add wasm32-wasip2",
        Language::Python => "pip install 'componentize-py",
        Language::TypeScript => "npm install",
    };
    let project = SdkProject::new("bare", language);
    let no_programs = project.folder.display().to_string();
    project.with("PATH", no_programs).try_build().fails_with(&["is not installed", install]);
}

#[test]
fn a_wrong_rust_handler_fails_the_build_and_the_old_component_stays() {
    let project = SdkProject::new("wrong", Language::Rust);
    project.build();

    project.write("src/lib.rs", "leveret::contract!();\nfn process_order(_: String) {}\n");
    project.try_build().fails_with(&[
        "lib.rs needs: fn process_order(payload: Order) -> leveret::Result<()>",
        "lib.rs needs: fn get_quote(payload: Product) -> Result<Quote, GetQuoteError>",
    ]);
    project.write("src/lib.rs", "");
    project.try_build().fails_with(&["add `leveret::contract!();`"]);
    assert_eq!(project.invoke("processOrder messages/order.json", "")["outcome"], "ok");
}

#[test]
fn a_wrong_typescript_handler_fails_the_build() {
    let project = SdkProject::new("wrong", Language::TypeScript);
    project.write("src/handlers.ts", "export function processOrder(): Error {\n  return new Error();\n}\n");
    project.try_build().fails_with(&[
        "needs: export async function processOrder(payload: Order): Promise<void>",
        "needs: export async function getQuote(payload: Product): Promise<Quote>",
    ]);
}

#[test]
fn typescript_may_not_read_a_variable_on_import() {
    let project = SdkProject::new("early", Language::TypeScript);
    let early = "declare const process: { env: { URL?: string } };\nexport const url = process.env.URL ?? \"\";\n";
    project.write("src/handlers.ts", project.read("src/handlers.ts") + early);
    project.try_build().fails_with(&["handlers.ts reads process.env on import"]);
}

/// A Python project that needs these packages, of those that `tests/sdk/wheels.py` makes.
fn python_needing(dependencies: &str) -> SdkProject {
    let project = SdkProject::new("needy", Language::Python).with("PIP_NO_INDEX", "1").with("PIP_FIND_LINKS", "wheels");
    fs::copy(checkout().join("tests/sdk/wheels.py"), project.folder.join("wheels.py")).unwrap();
    project.tool("python3 wheels.py wheels");
    project.write("pyproject.toml", format!("[project]\ndependencies = {dependencies}\n"));
    project
}

#[test]
fn a_native_python_dependency_is_named() {
    python_needing(r#"["needs_native"]"#).try_build().fails_with(&["native==1.0 has native code (native/core.so)"]);
}

#[test]
fn one_python_build_reports_every_mistake() {
    let project = python_needing(r#"["speedy"]"#);
    let handlers = r#"import os
import speedy
from contract import Quote

assert speedy.KIND == "pure"
URL = os.environ.get("URL", "http://localhost")

def process_order(order: Quote) -> None:
    import pytest
    try:
        import optional
    except ImportError:
        pass
"#;
    project.write("src/handlers.py", handlers);
    let output = project.try_build().fails_with(&[
        "src/handlers.py:6 reads URL on import",
        "src/handlers.py:9: No module named 'pytest'",
        "under `dependencies` in pyproject.toml",
        "process_order in src/handlers.py has the wrong type for `order`",
        "get_quote in src/handlers.py is missing. getQuote needs: def get_quote(payload: Product) -> Quote",
    ]);
    assert!(!output.stderr.contains("optional") && !output.stderr.contains("Traceback"), "{}", output.stderr);
}

#[test]
fn a_source_of_no_known_language_is_refused() {
    let project = SdkProject::new("other", Language::Rust);
    fs::remove_file(project.folder.join("Cargo.toml")).unwrap();
    project.try_build().fails_with(&["has no Cargo.toml, pyproject.toml or package.json", "leveret wit"]);
    project.pipe("build othre", "").fails_with(&["no component", "other"]);
}
