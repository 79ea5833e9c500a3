//! A guest that tries the host's capabilities, built from the bare WIT of the puppet's contract.
//!
//! A job's script has a step on each line: a word and what follows it. Each step's result is printed after `= `,
//! and the RPC answers with all of them, a line each.

mod http;
mod message;
mod sql;

wit_bindgen::generate!({ world: "probe", generate_all });

use std::fs;

use contract::jobs::types::{AskCode, AskRpcError, Job, Note};
use contract::jobs::{calls, publishers};
use exports::contract::jobs::{ask, other, work};
use leveret::host::calling::CallOptions;
use leveret::host::delivery;
use leveret::host::errors::HandlerError;
use leveret::host::logging::{self, Level};

struct Probe;

export!(Probe);

impl ask::Guest for Probe {
    fn handle(job: Job) -> Result<Note, ask::HandlerError> {
        let results: Result<Vec<_>, _> =
            job.script.lines().map(|line| step(line.trim()).inspect(|result| println!("= {result}"))).collect();
        Ok(Note { text: results?.join("\n") })
    }
}

impl work::Guest for Probe {
    fn handle(job: Job) -> Result<(), HandlerError> {
        match <Self as ask::Guest>::handle(job) {
            Ok(_) => Ok(()),
            Err(ask::HandlerError::Retryable(text)) => Err(HandlerError::Retryable(text)),
            Err(ask::HandlerError::NonRetryable(text)) => Err(HandlerError::NonRetryable(text)),
            Err(ask::HandlerError::RpcError(_)) => panic!("only an RPC has declared errors"),
        }
    }
}

impl other::Guest for Probe {
    fn handle(job: Job) -> Result<(), HandlerError> {
        <Self as work::Guest>::handle(job)
    }
}

fn step(line: &str) -> Result<String, ask::HandlerError> {
    let (verb, text) = line.split_once(' ').unwrap_or((line, ""));
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    Ok(match verb {
        "fail" => return Err(ask::HandlerError::Retryable(text.into())),
        "fail-first" if delivery::attempt() == 1 => return Err(ask::HandlerError::Retryable(text.into())),
        "refuse" => return Err(ask::HandlerError::NonRetryable(text.into())),
        "busy" => return Err(ask::HandlerError::RpcError(AskRpcError { code: AskCode::Busy, message: None })),
        "panic" => panic!("{text}"),
        "say" | "fail-first" => text.into(),
        "sleep" => {
            std::thread::sleep(std::time::Duration::from_millis(text.parse().expect("milliseconds")));
            "slept".into()
        }
        "leak" => {
            std::mem::forget(std::hint::black_box(vec![1u8; text.parse::<usize>().expect("MiB") << 20]));
            "leaked".into()
        }

        "http" => http::send(first, rest).unwrap_or_else(|error| error),
        "socket" => shown(std::net::TcpStream::connect(text).map(drop)),
        "env" => format!("{:?}", std::env::vars().collect::<Vec<_>>()),
        "read" => shown(fs::read_to_string(text)),
        "write" => shown(fs::write(first, rest)),
        "remove" => shown(fs::remove_file(text)),
        "mkdir" => shown(fs::create_dir(text)),
        "rename" => shown(fs::rename(first, rest)),
        "link" => shown(fs::hard_link(first, rest)),
        "publish" => format!("{:?}", publishers::send_note(&Note { text: text.into() }, None)),
        "call" => call("inner", text, None),
        "call-without-id" => call("", text, None),
        "call-within" => call("inner", rest, first.parse().ok()),
        "sql" => sql::query("main", text).map_err(sql::failure)?,
        "sql-on" => sql::query(first, rest).map_err(sql::failure)?,
        "try-sql" => sql::query("main", text).unwrap_or_else(|error| format!("{error:?}")),
        "execute" => sql::execute(text).map_err(sql::failure)?.to_string(),
        "delivery" => message::describe(),
        "context" => format!("{:?}", delivery::context(text)),
        "log" => log(&text.replace("\\n", "\n")),
        _ => panic!("no step is named {verb}"),
    })
}

fn shown(result: std::io::Result<impl std::fmt::Debug>) -> String {
    result.map_or_else(|error| format!("error: {error}"), |value| format!("{value:?}"))
}

fn call(id: &str, script: &str, timeout_ms: Option<u32>) -> String {
    let options = timeout_ms.map(|_| CallOptions { timeout_ms, priority: None, headers: Vec::new() });
    match calls::ask(&Job { id: id.into(), script: script.into() }, options.as_ref()) {
        Ok(Note { text }) => format!("response {text}"),
        Err(calls::AskCallError::RpcError(AskRpcError { code: AskCode::NotFound(data), message })) => {
            format!("not found {} {message:?}", data.name)
        }
        Err(calls::AskCallError::RpcError(AskRpcError { code: AskCode::Busy, message })) => format!("busy {message:?}"),
        Err(calls::AskCallError::Failed(failure)) => format!("{failure:?}"),
    }
}

/// Logs at every level and on both streams, and gives the levels that the host keeps.
fn log(text: &str) -> String {
    let levels = [Level::Trace, Level::Debug, Level::Info, Level::Warn, Level::Error];
    levels.into_iter().for_each(|level| logging::log(level, text));
    println!("{text}");
    eprintln!("{text}");
    format!("{:?}", levels.map(logging::enabled))
}
