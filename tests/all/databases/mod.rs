//! PostgreSQL for handlers, with the probe as the handler.

mod connections;
mod deduplication;
mod outages;
mod tally;
mod transactions;
mod values;

use crate::support::{Database, Postgres, Project, Value, assert_mentions, job_json};

const NOTES: &str = "CREATE TABLE notes (id int CONSTRAINT one_each PRIMARY KEY)";
const GRANTED: &str = "allow.database = ['main']\nallow.publish = ['sendNote']";

/// A database with the table `notes`, and the probe with a grant of it.
fn setting(component: &str) -> (Database, Project) {
    let database = Postgres::shared().database(NOTES);
    let project = Project::probe(&format!("{GRANTED}\n{component}"));
    project.config(&format!("databases.main.url = {:?}", database.url));
    (database, project)
}

/// The outcome of each script, run one after another by `leveret invoke ask --commit`.
#[track_caller]
fn commit_all(project: &Project, options: &str, scripts: &[&str]) -> Vec<Value> {
    let jobs: String = scripts.iter().map(|script| format!("{}\n", job_json("a", script))).collect();
    let output = project.pipe(&format!("invoke ask --commit {options}"), jobs);
    assert_eq!(output.json().len(), scripts.len(), "{}", output.stderr);
    output.json()
}

#[track_caller]
fn commit(project: &Project, script: &str) -> Value {
    commit_all(project, "", &[script]).remove(0)
}

fn notes(database: &Database) -> String {
    database.sql("SELECT string_agg(id::text, ' ' ORDER BY id) FROM notes")
}

#[track_caller]
fn answer(outcome: &Value) -> &str {
    outcome["response"]["text"].as_str().unwrap_or_else(|| panic!("{outcome}"))
}

#[track_caller]
fn assert_fails(outcome: &Value, kind: &str, parts: &[&str]) {
    assert_eq!(outcome["outcome"], kind, "{outcome}");
    assert_mentions(outcome["error"].as_str().unwrap(), parts);
}
