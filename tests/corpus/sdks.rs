//! Bindings for the real schemas, in each SDK's language: one component echoes them all.

use std::fs;

use crate::corpus;
use crate::support::{Language, SdkProject, Value, json, same_json};

/// Each schema's folder, by the name of its RPC.
fn schemas() -> Vec<(String, std::path::PathBuf)> {
    let mut folders: Vec<_> = fs::read_dir(corpus("schemas")).unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    ('a'..).map(|letter| format!("echo{letter}")).zip(folders).collect()
}

fn echo_project(language: Language) -> SdkProject {
    let project = SdkProject::new("corpus", language);
    let mut contract = json!({ "name": "corpus" });
    for (name, folder) in schemas() {
        contract["messages"][&name] = json!({ "payload": { "$ref": folder.join("schema.json") } });
        contract["queues"][&name] = json!({ "onPoison": "drop" });
        contract["rpcs"][&name] = json!({ "queue": name, "request": name, "response": name });
    }
    project.write("contract.yaml", contract.to_string());
    let names: Vec<_> = schemas().into_iter().map(|(name, _)| name).collect();
    let component = format!("path = 'echo.wasm'\nsource = '.'\nhandles = {names:?}");
    project.write("leveret.toml", format!("contract = 'contract.yaml'\n[components.corpus]\n{component}"));

    let (file, head, handler) = match language {
        Language::Rust => ("lib.rs", "leveret::contract!();", "fn NAME<T>(it: T) -> leveret::Result<T> { Ok(it) }"),
        Language::Python => ("handlers.py", "", "def NAME(it): return it"),
        Language::TypeScript => ("handlers.ts", "", "export const NAME = <T>(it: T): T => it;"),
    };
    let handlers: Vec<_> = names.iter().map(|name| handler.replace("NAME", name)).collect();
    project.write(&format!("src/{file}"), format!("{head}\n{}\n", handlers.join("\n")));
    project.build();
    project
}

fn echoes(project: &SdkProject) -> Vec<Value> {
    let mut responses = Vec::new();
    for (name, folder) in schemas() {
        let mut examples: Vec<_> =
            fs::read_dir(folder.join("examples")).unwrap().map(|it| it.unwrap().path()).collect();
        examples.sort();
        for example in examples {
            let output = project.pipe(&format!("invoke {name}"), fs::read_to_string(example).unwrap()).succeeds();
            responses.push(output.json()[0]["response"].take());
        }
    }
    responses
}

/// Rust's glue converts nothing, so what it gives back is what the host gave.
#[test]
fn every_language_builds_and_gives_back_what_rust_does() {
    let expected = echoes(&echo_project(Language::Rust));
    assert!(expected.len() >= schemas().len() && expected.iter().all(Value::is_object));
    for language in [Language::Python, Language::TypeScript] {
        let project = echo_project(language);
        for (response, expected) in echoes(&project).iter().zip(&expected) {
            assert!(same_json(&response.to_string(), expected), "{language:?} gave {response}, not {expected}");
        }
        if language == Language::Python {
            project.tool("mypy .leveret/python/contract");
        }
    }
}
