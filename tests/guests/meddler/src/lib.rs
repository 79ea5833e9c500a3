//! Middleware that follows the scripts in its variables BEFORE and AFTER: steps with `;` between them.

wit_bindgen::generate!({ path: "../../../wit", world: "middleware" });

use exports::leveret::host::hooks::{Answer, Guest, Outcome};
use leveret::host::chain::{self, DeclaredError};
use leveret::host::{database, delivery};

struct Meddler;

export!(Meddler);

impl Guest for Meddler {
    fn before() -> Option<Answer> {
        println!("> before");
        follow("BEFORE")
    }

    fn after(outcome: Outcome) -> Option<Answer> {
        match outcome {
            Outcome::Handled(Some(response)) => println!("> after {}", String::from_utf8_lossy(&response)),
            other => println!("> after {}", format!("{other:?}").replace("Outcome::", "")),
        }
        follow("AFTER")
    }
}

fn follow(variable: &str) -> Option<Answer> {
    std::env::var(variable).ok()?.split(';').map(str::trim).find_map(step)
}

fn step(step: &str) -> Option<Answer> {
    let (verb, text) = step.split_once(' ').unwrap_or((step, ""));
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    let some = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    match verb {
        "answer" => return Some(Answer::Handled(some(text).map(String::into_bytes))),
        "error" => {
            return Some(Answer::RpcError(DeclaredError { code: first.into(), message: None, data: some(rest) }));
        }
        "fail" => return Some(Answer::Retryable(text.into())),
        "refuse" => return Some(Answer::NonRetryable(text.into())),
        "set" => chain::set_context(first, rest),
        "append" => chain::set_context(first, &(delivery::context(first).unwrap_or_default() + rest)),
        "replace" => chain::set_payload(text.as_bytes()),
        "look" => {
            println!("> {} {} {}", delivery::handler(), chain::is_rpc(), String::from_utf8_lossy(&chain::payload()))
        }
        "write" => println!("> write {}", std::fs::write(text, "meddled").is_ok()),
        "sql" => return database::execute("main", text, &[]).err().map(|error| Answer::NonRetryable(error.message)),
        "panic" => panic!("{text}"),
        "spin" => while std::hint::black_box(true) {},
        "allocate" => drop(std::hint::black_box(vec![1u8; text.parse::<usize>().expect("MiB") << 20])),
        _ => panic!("no step is named {verb}"),
    }
    None
}
