//! What each part of the language means once it is resolved.

use std::fs;

use leveret_contract::{Backoff, Contract, DeadLetter, Destination, ExchangeKind, Payload, QueueKind, Retry};
use serde_json::Value;

use crate::{parse, shipped};

fn bindings(contract: &Contract) -> Vec<String> {
    let describe = |binding: &leveret_contract::Binding| {
        let (Destination::Queue(to) | Destination::Exchange(to)) = &binding.destination;
        format!("{} -[{}]-> {to} {}", binding.source, binding.routing_key, Value::from(binding.arguments.clone()))
    };
    contract.bindings.iter().map(describe).collect()
}

#[test]
fn the_shipped_contracts_have_no_warnings() {
    for name in ["orders.yaml", "coffee-shop.yaml"] {
        let contract = Contract::load(&shipped(name)).unwrap_or_else(|errors| panic!("{errors}"));
        assert!(contract.warnings().is_empty(), "{}", contract.warnings());
    }
}

#[test]
fn the_shipped_json_schema_is_current() {
    let path = shipped("contract.schema.json");
    let generated = format!("{:#}\n", leveret_contract::contract_schema());
    if std::env::var("INSTA_UPDATE").as_deref() == Ok("always") {
        fs::write(&path, &generated).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == generated, "run this test with INSTA_UPDATE=always");
}

#[test]
fn the_json_schema_accepts_the_shipped_contracts_and_refuses_a_typo() {
    let validator = jsonschema::validator_for(&leveret_contract::contract_schema()).unwrap();
    for name in ["orders.yaml", "coffee-shop.yaml"] {
        let mut document: Value = serde_saphyr::from_str(&fs::read_to_string(shipped(name)).unwrap()).unwrap();
        document["$schema"] = "contract.schema.json".into();
        validator.validate(&document).unwrap();
        document["queues"]["extra"] = serde_json::json!({ "deadletter": {} });
        assert!(!validator.is_valid(&document));
    }
}

#[test]
fn defaults_are_filled_in() {
    let contract = parse(
        "
exchanges:
  events:
queues:
  plain:
  again: { retry: { mode: immediate-requeue } }
  later: { retry: { mode: ttl-backoff } }",
    );
    let exchange = &contract.exchanges["events"];
    assert_eq!((exchange.kind, exchange.durable), (ExchangeKind::Topic, true));
    assert!(!exchange.auto_delete && !exchange.internal && !exchange.external);
    let queue = &contract.queues["plain"];
    assert_eq!((queue.kind, queue.durable, queue.retry), (QueueKind::Quorum, true, Retry::None));
    assert_eq!(contract.queues["again"].retry, Retry::ImmediateRequeue { max_retries: 3 });
    let backoff =
        Backoff { max_retries: 3, initial_delay_ms: 1000, max_delay_ms: 30_000, multiplier: 2.0, jitter: true };
    assert_eq!(contract.queues["later"].retry, Retry::TtlBackoff(backoff));
}

#[test]
fn events_commands_and_bridges_imply_their_bindings() {
    let contract = parse(
        "
messages: { note: { payload: bytes } }
exchanges: { orders: , billing: , local: }
queues: { invoices: { onPoison: drop }, charges: { onPoison: drop } }
publishers:
  charge: { command: onCharge, routingKey: charge.card, bridgeExchange: local }
  placed: { exchange: orders, routingKey: order.placed, message: note }
consumers:
  invoice: { event: placed, queue: invoices, routingKey: order.*, bridgeExchange: billing }
  onCharge: { queue: charges, exchange: billing, routingKey: charge.*, message: note }",
    );
    let expected = [
        "orders -[order.*]-> billing {}",
        "billing -[order.*]-> invoices {}",
        "billing -[charge.*]-> charges {}",
        "local -[charge.card]-> billing {}",
    ];
    assert_eq!(bindings(&contract), expected);
    let (name, charge) = contract.publishers.first().unwrap();
    assert_eq!(
        [name, &charge.exchange, &charge.routing_key, &charge.message.name],
        ["charge", "local", "charge.card", "note"]
    );
    assert!(matches!(contract.consumers["invoice"].message.payload, Payload::Bytes));
}

#[test]
fn keyless_exchanges_bind_with_arguments_and_no_key() {
    let contract = parse(
        "
messages: { note: { payload: true } }
exchanges: { docs: { type: headers }, mine: { type: headers } }
queues: { a: { onPoison: drop }, b: { onPoison: drop } }
bindings: { again: { queue: a, exchange: docs, routingKey: ignored, arguments: { kind: pdf } } }
publishers: { filed: { exchange: docs, routingKey: filed, message: note, arguments: { kind: pdf } } }
consumers:
  inherits: { event: filed, queue: a }
  overrides: { event: filed, queue: b, bridgeExchange: mine, arguments: { kind: zip } }",
    );
    assert_eq!(
        bindings(&contract),
        [r#"docs -[]-> a {"kind":"pdf"}"#, "docs -[]-> mine {}", r#"mine -[]-> b {"kind":"zip"}"#]
    );
}

#[test]
fn raw_arguments_stand_in_for_typed_options() {
    let contract = parse(
        "
exchanges: { theirs: { external: true } }
queues:
  work:
    arguments: { x-queue-type: classic, x-max-priority: 9, x-dead-letter-exchange: theirs, x-dead-letter-routing-key: dead }",
    );
    let queue = &contract.queues["work"];
    assert_eq!((queue.kind, queue.max_priority), (QueueKind::Classic, Some(9)));
    let expected = DeadLetter {
        exchange: "theirs".into(),
        routing_key: Some("dead".into()),
        external_consumers: false,
        annotate: true,
    };
    assert_eq!(queue.dead_letter, Some(expected));
}

#[test]
fn formats_are_asserted_unless_the_message_says_otherwise() {
    let contract = parse(
        "
messages:
  strict: { payload: &email { format: email } }
  lenient: { payload: *email, formats: annotate }",
    );
    let value = leveret_contract::json::parse(br#""nobody""#).unwrap();
    let accepts =
        |name: &str| matches!(&contract.messages[name].payload, Payload::Json(it) if it.validate(value.root()).is_ok());
    assert_eq!((accepts("strict"), accepts("lenient")), (false, true));
}

#[test]
fn dead_letters_may_be_routed_by_several_bindings_together() {
    parse(
        r##"
messages: { any: { payload: true } }
exchanges: { events: , dlx: { alternateExchange: rest }, rest: }
queues: { work: { deadLetter: { exchange: dlx }, retry: { mode: ttl-backoff } }, dlq: }
bindings:
  bare: { queue: dlq, exchange: dlx, routingKey: order }
  longer: { queue: dlq, exchange: dlx, routingKey: "order.*.#" }
  retried: { queue: dlq, exchange: rest, routingKey: work }
consumers: { work: { queue: work, exchange: events, routingKey: order.#, message: any } }"##,
    );
}

#[test]
fn a_consumer_may_take_other_messages_that_its_schema_accepts() {
    let contract = parse(
        r##"
messages:
  order: { payload: { type: object, required: [id, items] } }
  identified: { payload: { type: object, required: [id] } }
exchanges: { events: }
queues: { audit: { onPoison: drop, retry: { mode: none } } }
publishers: { placed: { exchange: events, routingKey: placed, message: order } }
consumers: { audit: { queue: audit, exchange: events, routingKey: "#", message: identified } }"##,
    );
    assert!(contract.warnings().is_empty(), "{}", contract.warnings());
}
