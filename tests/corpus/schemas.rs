//! Real schemas and the JSON Schema test suite, through generated WIT and real components.

use std::fs;
use std::path::{Path, PathBuf};

use leveret_contract::schema::{Formats, Schema};
use leveret_contract::{Contract, json};

use crate::corpus;
use crate::support::{Echo, Project, Value, assert_mentions, batch_contract, checkout, parsed_wit, rust_component};

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty(), "{} is empty", folder.display());
    files.sort();
    files
}

fn read(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

/// The places where `back` lacks or has changed a value of `sent`. It may have more, since defaults are filled in.
fn losses(sent: &Value, back: Option<&Value>, path: &str) -> Vec<String> {
    let under = |step: &dyn std::fmt::Display, sent, back| losses(sent, back, &format!("{path}/{step}"));
    match (sent, back) {
        (Value::Object(sent), Some(Value::Object(back))) => {
            sent.iter().flat_map(|(key, value)| under(key, value, back.get(key))).collect()
        }
        (Value::Array(sent), Some(Value::Array(back))) if sent.len() == back.len() => {
            sent.iter().enumerate().flat_map(|(index, value)| under(&index, value, back.get(index))).collect()
        }
        (_, Some(back)) if crate::support::same_json(&back.to_string(), sent) => Vec::new(),
        _ => vec![path.to_owned()],
    }
}

/// Asserts that whatever was lost is a member that the schema's text nowhere names.
#[track_caller]
fn assert_only_undeclared_lost(sent: &Value, back: &Value, schema: &str) {
    for place in losses(sent, Some(back), "") {
        let key = Value::from(place.rsplit('/').next());
        assert!(back.pointer(&place).is_none() && !schema.contains(&format!("{key}:")), "{place} of {sent} in {back}");
    }
}

/// A project with an RPC for each folder of `schemas`, and one Rust guest that echoes them all.
fn echo_project(folders: &[PathBuf]) -> (Project, Contract) {
    let (project, mut contract) = (Project::empty(), serde_json::json!({"name": "corpus"}));
    for folder in folders {
        let name = folder.file_name().unwrap().to_str().unwrap();
        contract["messages"][name] = serde_json::json!({"payload": {"$ref": folder.join("schema.json")}});
        contract["queues"][name] = serde_json::json!({"onPoison": "drop"});
        contract["rpcs"][name] = serde_json::json!({"queue": name, "request": name, "response": name});
    }
    project.write("contract.yaml", contract.to_string());
    let contract = Contract::load(&project.path("contract.yaml")).unwrap();

    let mut code =
        r#"wit_bindgen::generate!({ world: "corpus", generate_all }); struct Echo; export!(Echo);"#.to_owned();
    for name in contract.rpcs.keys() {
        let types = contract.types();
        let leveret_contract::types::Type::Named(id) = types.payload(name) else { panic!("{name} has no record") };
        let module = format!("exports::contract::corpus::{}", types.handler_interface(name).replace('-', "_"));
        let ty = format!("{module}::{}", heck::AsUpperCamelCase(&types.definition(*id).name));
        code +=
            &format!("impl {module}::Guest for Echo {{ fn handle(it: {ty}) -> Result<{ty}, {module}::HandlerError>");
        code += "{ Ok(it) } }\n";
    }
    for file in ["Cargo.toml", "Cargo.lock"] {
        let text = fs::read_to_string(checkout().join("tests/guests/echo").join(file)).unwrap();
        project.write(&format!("corpus/{file}"), text.replace("\"echo\"", "\"corpus\""));
    }
    let handles: Vec<_> = contract.rpcs.keys().collect();
    let config =
        format!("contract = '../contract.yaml'\n[components.corpus]\npath = 'echo.wasm'\nhandles = {handles:?}");
    project.write("corpus/src/lib.rs", code).write("corpus/leveret.toml", config);
    project.write("corpus/echo.wasm", fs::read(rust_component(&project.path("corpus"))).unwrap());
    (project, contract)
}

#[test]
fn every_example_comes_back_from_an_echo_rpc() {
    let folders = files_in(&corpus("schemas"));
    let (project, contract) = echo_project(&folders);
    for (folder, (name, message)) in folders.iter().zip(&contract.messages) {
        let leveret_contract::Payload::Json(schema) = &message.payload else { unreachable!() };
        for example in files_in(&folder.join("examples")) {
            let answers = project
                .pipe(&format!("invoke {name} --config corpus/leveret.toml"), fs::read_to_string(&example).unwrap());
            let back = &answers.succeeds().json()[0]["response"];
            assert_only_undeclared_lost(&read(&example), back, &schema.standalone().to_string());
        }
    }
    let records = ["record push-event {", "commits: list<commit>,", "repository: repository,", "owner: user,"];
    assert_mentions(&parsed_wit(&contract, &[]).0, &records);
}

/// Each group of the suite that needs no remote file.
fn suite() -> Vec<Value> {
    let files = files_in(&corpus("json-schema-test-suite/draft2020-12"));
    let groups = files.iter().flat_map(|file| read(file).as_array().unwrap().clone());
    let compile = |group: &Value| Schema::compile(group["schema"].clone(), "contract.yaml".as_ref(), Formats::Annotate);
    let (local, remote): (Vec<_>, Vec<_>) = groups.partition(|group| compile(group).is_ok());
    for group in remote {
        let is_remote = group["schema"].to_string().contains("http://localhost:1234/");
        assert!(is_remote, "{}: {:?}", group["description"], compile(&group));
    }
    assert!(local.len() > 300, "only {} schemas compile", local.len());
    local
}

#[test]
fn the_suite_validates_as_it_says() {
    for group in suite() {
        let schema = Schema::compile(group["schema"].clone(), "contract.yaml".as_ref(), Formats::Annotate).unwrap();
        for test in group["tests"].as_array().unwrap() {
            let verdict = schema.validate(json::parse(test["data"].to_string().as_bytes()).unwrap().root());
            assert_eq!(verdict.is_ok(), test["valid"], "{}: {}", group["description"], test["description"]);
        }
    }
}

#[test]
fn every_schema_of_the_suite_gives_a_component_that_changes_no_value() {
    let (mut carried, mut refused) = (0, 0);
    for group in suite() {
        let mut echo = Echo::of(batch_contract(&group["schema"]).unwrap());
        for sent in group["tests"].as_array().unwrap().iter().map(|test| &test["data"]) {
            if echo.validate(&sent.to_string()).is_err() {
                continue;
            }
            // The suite likes to send a string to a schema that has `properties` and no `type`.
            let Ok(back) = echo.round_trip(&sent.to_string()) else {
                refused += 1;
                continue;
            };
            let back: Value = serde_json::from_str(&back).unwrap();
            let changed = losses(sent, Some(&back), "").into_iter().find(|place| back.pointer(place).is_some());
            assert_eq!(changed, None, "{}: {sent} became {back}", group["description"]);
            carried += 1;
        }
    }
    assert!(refused * 10 < carried, "{refused} refused and {carried} carried");
}
