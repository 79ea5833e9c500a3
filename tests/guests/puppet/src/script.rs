//! The puppet's scripts: steps with `;` between them, each a word and what follows it.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use wasip2::clocks::monotonic_clock;

use crate::contract::jobs::publishers;
use crate::contract::jobs::types::{AskCode, AskRpcError, Job, NotFoundData, Note};
use crate::exports::contract::jobs::ask::HandlerError;
use crate::leveret::host::publishing::{Compression, HeaderValue, PublishError, PublishOptions};
use crate::leveret::host::{delivery, logging};

const MIB: usize = 1 << 20;

/// Steps that come before every script. Tests write over the blanks in the built file to make other versions.
static QUIRK: [u8; 64] = *b"<quirk>                                                         ";

/// Follows a script. Gives the text to answer with, which is the job's id unless a step sets it.
pub fn perform(id: &str, script: &str) -> Result<String, HandlerError> {
    static RUNS_ON_THIS_INSTANCE: AtomicU32 = AtomicU32::new(0);
    let runs = RUNS_ON_THIS_INSTANCE.fetch_add(1, Ordering::Relaxed) + 1;
    let attempt = delivery::attempt();
    println!("run {id} attempt {attempt}");

    let mut answer = id.to_owned();
    let quirk = String::from_utf8_lossy(&black_box(&QUIRK)["<quirk>".len()..]);
    for step in quirk.split(';').chain(script.split(';')).map(str::trim).filter(|step| !step.is_empty()) {
        let (verb, text) = step.split_once(' ').unwrap_or((step, ""));
        let number = || text.parse::<usize>().expect("the step takes a number");
        match verb {
            // Outcomes.
            "fail" => return Err(HandlerError::Retryable(format!("{text} (attempt {attempt})"))),
            "fail-until" if attempt as usize >= number() => {}
            "fail-until" => return Err(HandlerError::Retryable(format!("too early (attempt {attempt})"))),
            "need" if std::fs::exists(text).is_ok_and(|exists| exists) => {}
            "need" => return Err(HandlerError::Retryable(format!("{text} is away"))),
            "refuse" => return Err(HandlerError::NonRetryable(text.into())),
            "answer" => answer = text.into(),
            "not-found" => return Err(declared(AskCode::NotFound(NotFoundData { name: text.into() }), "")),
            "busy" => return Err(declared(AskCode::Busy, text)),

            // Output.
            "say" => println!("{text}"),
            "complain" => eprintln!("{text}"),
            "log" => logging::log(logging::Level::Warn, text),
            "describe" => describe(),
            "count" => answer = runs.to_string(),
            "env" => println!("env {:?}", std::env::var(text).ok()),
            "read" => println!("read {:?}", std::fs::read_to_string(text).ok()),
            "connect" => println!("connect {:?}", std::net::TcpStream::connect(text).ok()),

            // Publishing. An error is printed, and the script goes on.
            "publish" => publish(text, None),
            "publish-with-options" => publish(text, Some(&every_option())),
            "publish-with-header" => publish(id, Some(&with_header(text))),
            "publish-job" => report(publishers::send_job(&Job { id: text.into(), script: String::new() }, None)),

            // Misbehaviour. Sizes are in MiB.
            "panic" => panic!("{text}"),
            "exit" => std::process::exit(number() as i32),
            "sleep" => std::thread::sleep(Duration::from_millis(number() as u64)),
            "await" => await_file(text),
            "spin" => spin(),
            "recurse" => answer = recurse(0).to_string(),
            "allocate" => drop(black_box(vec![1u8; number() * MIB])),
            "leak" => std::mem::forget(black_box(vec![1u8; number() * MIB])),
            "answer-huge" => answer = "x".repeat(number() * MIB),
            "publish-huge" => publish(&"x".repeat(number() * MIB), None),
            "flood-handles" => (0..number()).for_each(|_| std::mem::forget(monotonic_clock::subscribe_duration(1))),
            "flood-log" => (0..number()).for_each(|line| println!("flood {line}")),
            "flood-publish" => (0..number()).for_each(|note| publish(&format!("{id} {note}"), None)),
            _ => panic!("no step is named {verb}"),
        }
    }
    println!("done {id}");
    Ok(answer)
}

fn declared(code: AskCode, message: &str) -> HandlerError {
    HandlerError::RpcError(AskRpcError { code, message: (!message.is_empty()).then(|| message.into()) })
}

fn describe() {
    println!("delivery handler {}", delivery::handler());
    println!("delivery queue {}", delivery::queue());
    println!("delivery exchange {}", delivery::exchange());
    println!("delivery routing-key {}", delivery::routing_key());
    println!("delivery message-id {:?}", delivery::message_id());
    println!("delivery correlation-id {:?}", delivery::correlation_id());
    println!("delivery priority {:?}", delivery::priority());
    println!("delivery header {:?}", delivery::header("tenant"));
    println!("delivery body {}", String::from_utf8_lossy(&delivery::body()));
}

fn publish(text: &str, options: Option<&PublishOptions>) {
    report(publishers::send_note(&Note { text: text.into() }, options));
}

fn report(result: Result<(), PublishError>) {
    match result {
        Ok(()) => {}
        Err(PublishError::Invalid(why)) => println!("publish invalid: {why}"),
        Err(PublishError::Denied) => println!("publish denied"),
    }
}

fn every_option() -> PublishOptions {
    PublishOptions {
        message_id: Some("note-1".into()),
        correlation_id: Some("thread-1".into()),
        priority: Some(4),
        expiration_ms: Some(600_000),
        headers: vec![("tenant".into(), HeaderValue::Text("acme".into())), ("weight".into(), HeaderValue::Integer(7))],
        message_type: Some("note".into()),
        app_id: Some("puppet".into()),
        timestamp: Some(1_700_000_000),
        content_type: Some("application/vnd.note+json".into()),
        compression: Some(Compression::Gzip),
    }
}

fn with_header(name: &str) -> PublishOptions {
    PublishOptions { headers: vec![(name.into(), HeaderValue::Text("forged".into()))], ..every_option() }
}

fn await_file(path: &str) {
    while !std::fs::exists(path).is_ok_and(|exists| exists) {
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn spin() {
    while black_box(true) {}
}

fn recurse(depth: u64) -> u64 {
    if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
}
