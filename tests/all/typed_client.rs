//! Clients generated from a contract: their JSON, and the example service against a real host.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::process::Command;

use leveret_client::typed::serde::Serialize;
use leveret_client::typed::serde::de::DeserializeOwned;
use leveret_client::{Bytes, CallError, Declared, PublishError, PublishOptions};

use self::generated::*;
use crate::support::{Broker, Message, Process, SdkProject, Value, Vhost, block_on, json, leveret_binary};

mod generated {
    include!(concat!(env!("OUT_DIR"), "/every-type.rs"));
}

/// Reads the text, and expects to write it again byte for byte.
#[track_caller]
fn exact<T: Serialize + DeserializeOwned>(text: &str) -> T {
    let value = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::to_string(&value).unwrap(), text);
    value
}

#[track_caller]
fn refusal<T: DeserializeOwned + Debug>(text: &str) -> String {
    serde_json::from_str::<T>(text).unwrap_err().to_string()
}

#[test]
fn numbers_and_enums_keep_their_exact_values() {
    let read: Scalars = exact(
        r#"{"flag":true,"small":10,"signed":-10,"wide":-9007199254740993,"huge":18446744073709551615,"ratio":3}"#,
    );
    assert_eq!((read.wide, read.huge, read.ratio), (Some(-9_007_199_254_740_993), Some(u64::MAX), Some(Some(3.0))));
    for ratio in ["0.1", "-0.0", "1e+300", "null"] {
        exact::<Scalars>(&format!(r#"{{"flag":false,"ratio":{ratio}}}"#));
    }
    for colour in ["red", "RED", "dark red", "+", "", "self"] {
        exact::<Scalars>(&format!(r#"{{"flag":false,"colour":"{colour}"}}"#));
    }
    let whole: Scalars = serde_json::from_str(r#"{"flag":true,"wide":9007199254740993.0,"unknown":1}"#).unwrap();
    assert_eq!(whole, Scalars { wide: Some(9_007_199_254_740_993), ..Scalars::new(true) });

    assert!(refusal::<Scalars>(r#"{"flag":true,"wide":1e30}"#).contains("/wide"));
    let infinite = Scalars { ratio: Some(Some(f64::INFINITY)), ..Scalars::new(true) };
    assert!(serde_json::to_string(&infinite).unwrap_err().to_string().contains("/ratio"));
}

#[test]
fn absent_is_not_null() {
    let nulls: Presence = exact(r#"{"nullable":null,"both":null,"retries":0,"label":null,"anything":null}"#);
    assert_eq!((nulls.both, nulls.label, nulls.anything), (Some(None), None, Some(Value::Null.into())));

    let bare: Presence = serde_json::from_str(r#"{"nullable":null}"#).unwrap();
    assert_eq!(bare, Presence::new(None));
    assert_eq!(serde_json::to_value(bare).unwrap(), json!({ "nullable": null, "retries": 3, "label": "none" }));
    assert!(refusal::<Presence>("{}").contains("/nullable"));
}

#[test]
fn any_json_keeps_every_digit() {
    exact::<Presence>(r#"{"nullable":"","retries":1,"label":"","anything":[123456789012345678901234567890,2.50,{}]}"#);
    exact::<Tree>(r#"{"children":[{"children":[{}]}]}"#);
}

#[test]
fn lists_tuples_and_maps_have_their_json_forms() {
    let mut read: Containers = exact(
        r#"{"list":[1,null],"one":["a"],"pair":["b",1.5],"map":{"k":[true]},"prefixed":{"x-a":1},"home":{"city":"Oslo","spot":{"x":1}},"more":7}"#,
    );
    assert_eq!(read.additional_properties, BTreeMap::from([("more".to_owned(), 7)]));
    let home: &Address = read.home.as_ref().unwrap();
    assert_eq!(home.spot, Some(Point { x: 1.0 }));
    exact::<Containers>(r#"{"only":1}"#);
    exact::<Containers>("{}");

    let undeclared: Containers = serde_json::from_str(r#"{"prefixed":{"x-a":1,"other":"text"}}"#).unwrap();
    assert_eq!(undeclared.prefixed.unwrap().len(), 1);
    read.additional_properties.insert("list".into(), 1);
    assert!(serde_json::to_string(&read).unwrap_err().to_string().contains("a field of its own"));
}

#[test]
fn a_variant_takes_the_case_that_the_schema_means_and_not_the_first_that_parses() {
    let id = |text| exact::<Choices>(&format!(r#"{{"id":{text}}}"#)).id.unwrap();
    assert_eq!(
        ["1", "1.5", "\"1\""].map(id),
        [ChoicesId::Integer(1), ChoicesId::Number(1.5), ChoicesId::String("1".into())]
    );
    let second: Choices = exact(r#"{"versioned":{"v":2,"new":"kept"}}"#);
    assert!(matches!(second.versioned, Some(ChoicesVersioned::V2(_))));
    let both: Choices = exact(r#"{"contact":{"mail":"a@example.com","phone":"1"}}"#);
    assert!(matches!(both.contact, Some(ChoicesContact::Several(_))));
}

#[test]
fn awkward_names_keep_their_keys() {
    let read: types::Client = exact(
        r#"{"type":"a","self":"b","crate":"c","new":"d","order_id":"e","orderId":"f","2fa":"g","":"h","a\"b\\c}":"i","größe":"j","名前":"k","d":{"s":"b"}}"#,
    );
    assert_eq!((&*read.type_, &*read.self_, read.d), ("a", "b", Some(D { s: Some(S::B) })));
}

fn connect() -> (Vhost, Client) {
    let vhost = Broker::shared().vhost();
    let client = block_on(Client::connect(vhost.url().parse().unwrap())).unwrap();
    (vhost, client)
}

#[test]
fn a_publisher_takes_its_payload_and_headers_as_types() {
    let (vhost, client) = connect();
    let (twins, headers) = (vec![Twin { twin_id: "t".into() }], |tenant: &str| SnakeHeaders::new(tenant.into()));
    block_on(client.publish_camel(&twins)).unwrap();
    let options = PublishOptions { priority: Some(2), ..PublishOptions::default() }.header("extra", 1);
    block_on(client.publish_snake(&twins, &headers("acme")).with(options)).unwrap();
    block_on(client.publish_type(&Bytes::from_static(b"\xff"))).unwrap();
    assert!(matches!(block_on(client.publish_snake(&twins, &headers("a"))), Err(PublishError::Invalid(_))));

    assert_eq!(vhost.count("inbox"), 3);
    let [camel, snake, blob] = &vhost.take_many("inbox", 3)[..] else { unreachable!() };
    assert_eq!([camel.json(), snake.json()], [json!([{ "twinId": "t" }]), json!([{ "twin_id": "t" }])]);
    assert_eq!([snake.header("x-tenant"), snake.header("extra")], [json!("acme"), json!(1)]);
    assert_eq!((snake.properties.priority(), &blob.body[..]), (&Some(2), &b"\xff"[..]));
}

#[test]
fn a_call_gives_its_response_or_declared_error_as_a_type() {
    let (vhost, client) = connect();
    let answered = |reply: Message| {
        let call = client.call_look_up(&Scalars::new(true));
        std::thread::scope(|scope| {
            let result = scope.spawn(|| block_on(call));
            crate::client::answer(&vhost, &vhost.take("lookups"), reply);
            result.join().unwrap()
        })
    };
    let error = |code: &str, data: Value| {
        let body = json!({ "message": "no", "data": data });
        Message::new(body.to_string()).with_headers(json!({ "x-amqp-contract-error-code": code }))
    };
    let declared = |code| Err(CallError::Rpc(Declared { code, message: "no".into() }));

    assert_eq!(answered(Message::new(r#"{"nullable":"x"}"#)), Ok(Presence::new(Some("x".into()))));
    assert_eq!(answered(error("BUSY", json!({}))), declared(LookUpCode::Busy));
    assert_eq!(answered(error("not-found", json!([1, 2]))), declared(LookUpCode::NotFound(vec![1, 2])));
    assert!(matches!(answered(error("not-found", json!("text"))), Err(CallError::InvalidReply(_))));
    assert!(matches!(answered(Message::new(r#"{"nullable":"x","retries":1e30}"#)), Err(CallError::InvalidReply(_))));
}

#[test]
fn the_example_service_publishes_and_calls_against_a_host() {
    let vhost = Broker::shared().vhost();
    let worker = SdkProject::built("examples/handlers/orders").run(&vhost.url());

    let mut service = Command::new(leveret_binary().with_file_name("checkout"));
    let output = Process::spawn(service.env("AMQP_URL", vhost.url()), "").finish().succeeds();
    assert_eq!(output.stdout, "published orderPlaced\nA-1001 came to 3300 cents\nB-404: No such order.\n");
    assert_eq!(vhost.take("receipt-mail").json(), json!({ "orderId": "A-2001", "totalCents": 900 }));
    worker.stop();
}
