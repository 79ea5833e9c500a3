//! Does what each message names, with the Rust SDK.

mod sql;

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use contract::{Action, ActionHeaders, Awkward, EchoCode, EchoError_, Json, Point, WithDataData};
use contract::{call, publish, publish_with};
use leveret::serde_json::Value;
use leveret::{CallError, Compression, HeaderValue, PublishOptions, Result, delivery, http, json, log};

leveret::contract!();

fn act(Action { name, url }: Action, headers: ActionHeaders) -> Result {
    match name.as_str() {
        "delivery" => report(json!([
            headers.tenant,
            delivery::attempt(),
            delivery::handler(),
            delivery::routing_key(),
            delivery::message_id(),
            delivery::header("count") == Some(HeaderValue::Integer(3)),
            delivery::body().len(),
            delivery::context("none"),
            leveret::env("GREETING")?,
        ])),
        "sql-values" => report(sql::values()?),
        "sql-errors" => report(sql::errors()?),
        "sql" => sql::run(&url),
        "log" => {
            log::debug!("unseen");
            log::warn!("seen {}", 1);
            Ok(())
        }
        "crash" => panic!("the probe broke"),
        "random" => report(json!([RandomState::new().hash_one(0).to_string()])),
        "missing-env" => leveret::env("MISSING").map(drop),
        "denied" => Ok(publish::forbidden(&Json::new(&1)?)?),
        "invalid" => Ok(publish::text("")?),
        "shapes" => shapes(),
        "get" => report(http::get(url).timeout(Duration::from_secs(2)).send()?.error_for_status()?.text()?.into()),
        "upload" => report(http::put(url).body(vec![b'x'; 3 << 20]).send()?.body.len().into()),
        _ => Err(format!("no action {name}").into()),
    }
}

fn report(value: Value) -> Result {
    Ok(publish::report(&Json::new(&value)?)?)
}

fn shapes() -> Result {
    let options = PublishOptions { compression: Some(Compression::Gzip), ..PublishOptions::default() };
    publish_with::text("a", &options.header("s", "x").header("i", 1).header("f", 1.5).header("b", true))?;
    publish::list(&["a".into()])?;
    publish::pair(&("a".into(), true))?;
    publish::maybe(&None)?;
    publish::map(&[("k".into(), "v".into())])?;
    publish::count(&7)?;
    publish::point(&Point { x: 0.5 })?;
    Ok(publish::blob(b"raw")?)
}

fn echo(request: Awkward) -> Result<Awkward, EchoError_> {
    match request.tag.as_deref() {
        Some("WITH_DATA") => Err(EchoError_::with_data(WithDataData { why: "asked".into() }).with_message("Own text.")),
        Some("NAME") => Err(EchoError_::name()),
        Some("crash") => Err("asked".into()),
        _ => Ok(request),
    }
}

fn relay(tag: String) -> Result<String> {
    let request = Awkward { tag: Some(tag), ..Awkward::default() };
    match call::echo(&request) {
        Err(CallError::Declared(error)) => Ok(match error.code {
            EchoCode::WithData(data) => format!("WITH_DATA {}", data.why),
            EchoCode::Name => "NAME".into(),
        }),
        response => Ok(response?.tag.unwrap_or_default()),
    }
}

fn delete(body: Vec<u8>) -> Result<Vec<u8>> {
    Ok(body)
}

#[test]
fn a_call_takes_the_tests_answer() {
    let host = leveret::testing::Host::new();
    contract::testing::answer::echo(&host, Ok);
    assert_eq!(relay("a".into()), Ok("a".into()));
    contract::testing::answer::echo(&host, |_| Err(CallError::Failed(leveret::CallFailure::timeout())));
    assert!(relay("a".into()).unwrap_err().is_retryable());
}
