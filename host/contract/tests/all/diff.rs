//! Edits to the example contract, and whom each breaks.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use leveret_contract::diff::Party::{Broker, ExternalConsumers, Handlers, Producers};
use leveret_contract::diff::{Change, Party, Verdict, diff};

use crate::{parse, shipped};

fn example() -> String {
    fs::read_to_string(shipped("orders.yaml")).unwrap()
}

fn edited(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "{from}");
    text.replacen(from, to, 1)
}

fn changes(old: &str, new: &str) -> Vec<Change> {
    diff(&parse(old), &parse(new))
}

fn unsafe_verdicts(changes: &[Change]) -> BTreeSet<Verdict> {
    changes.iter().map(|change| change.verdict).filter(|verdict| *verdict != Verdict::Safe).collect()
}

/// What the edit is, the text that it replaces, the replacement, and whom it breaks.
const EDITS: &[(&str, &str, &str, &[Party])] = &[
    ("an optional field", "note: { type: string }", "note: { type: string }\n        gift: { type: boolean }", &[]),
    ("a looser bound", "maximum: 1000", "maximum: 2000", &[]),
    ("a tighter bound", "maximum: 1000", "maximum: 10", &[Producers]),
    ("a description", "note: { type: string }", "note: { type: string, description: Free text. }", &[]),
    ("another type", "note: { type: string }", "note: { type: integer }", &[Producers, Handlers]),
    ("a field no longer required", "required: [orderId, items]", "required: [items]", &[Handlers]),
    ("a field now required", "required: [orderId, items]", "required: [orderId, items, note]", &[Producers, Handlers]),
    (
        "a stricter response",
        "totalCents: { type: integer }",
        "totalCents: { type: integer, minimum: -5 }",
        &[Producers, Handlers],
    ),
    (
        "optional headers",
        "  receipt:\n",
        "    headers: { type: object, properties: { a: { type: string } } }\n  receipt:\n",
        &[],
    ),
    ("required headers", "  receipt:\n", "    headers: { type: object, required: [a] }\n  receipt:\n", &[Producers]),
    (
        "no headers",
        "    headers:\n      type: object\n      properties:\n        tenant: { type: string }\n",
        "",
        &[Handlers],
    ),
    ("another message", "routingKey: mail, message: receipt", "routingKey: mail, message: orderQuery", &[Handlers]),
    ("another name", "name: orders", "name: shop", &[Handlers]),
    ("a new error", "    errors:\n", "    errors:\n      BUSY:\n", &[Producers]),
    ("a renamed error", "ORDER_NOT_FOUND", "MISSING", &[Producers, Handlers]),
    ("no error data", "        data: *order-reference\n", "", &[Handlers]),
    ("no publisher", "  requestReceipt: { command: mailReceipt }\n", "", &[Producers]),
    ("a renamed consumer", "processOrder:", "handleOrder:", &[Handlers]),
    ("a wider binding", "queue: order-processing }", "queue: order-processing, routingKey: order.# }", &[]),
    ("another key", "routingKey: order.placed", "routingKey: order.created", &[Producers, Broker]),
    ("jitter", "jitter: false", "jitter: true", &[]),
    ("other delays", "initialDelayMs: 200", "initialDelayMs: 400", &[]),
    ("a new queue", "  orders-dlq: {}", "  orders-dlq: {}\n  audit: {}", &[]),
    ("a queue's type", "orders-dlq: {}", "orders-dlq: { type: classic }", &[Broker]),
    ("a queue's argument", "orders-dlq: {}", "orders-dlq: { arguments: { x-max-length: 5 } }", &[Broker]),
    ("an exchange's type", "receipts: { type: direct }", "receipts: {}", &[Broker]),
    ("compatibility", "name: orders", "name: orders\ncompatibility: amqp-contract", &[Broker]),
];

#[test]
fn each_edit_breaks_whom_it_should_and_says_how() {
    let (old, mut listing) = (example(), String::new());
    for (edit, from, to, broken) in EDITS {
        let changes = changes(&old, &edited(&old, from, to));
        assert!(!changes.is_empty(), "{edit}");
        assert_eq!(
            unsafe_verdicts(&changes),
            broken.iter().copied().map(Verdict::Breaking).collect(),
            "{edit}: {changes:#?}"
        );
        writeln!(listing, "# {edit}").unwrap();
        changes.iter().for_each(|change| writeln!(listing, "{change}").unwrap());
    }
    insta::assert_snapshot!(listing);
}

#[test]
fn another_spelling_of_the_same_contract_is_no_change() {
    let spelt_out = "requestReceipt: { exchange: receipts, routingKey: mail, message: receipt }";
    assert_eq!(changes(&example(), &edited(&example(), "requestReceipt: { command: mailReceipt }", spelt_out)), []);
}

#[test]
fn a_looser_schema_breaks_consumers_that_are_out_of_sight() {
    let old = edited(&example(), "message: order }", "message: order, externalConsumers: true }");
    let changes = changes(&old, &edited(&old, "maximum: 1000", "maximum: 2000"));
    assert_eq!(unsafe_verdicts(&changes), [Verdict::Breaking(ExternalConsumers)].into());
}

#[test]
fn a_narrower_key_on_a_shared_queue_breaks_producers() {
    let old = "
messages: { any: { payload: true } }
queues: { shared: { onPoison: drop } }
consumers: { a: { queue: shared, routingKey: a.*, message: any }, b: { queue: shared, routingKey: b, message: any } }";
    assert_eq!(unsafe_verdicts(&changes(old, &edited(old, "a.*", "a.#"))), [].into());
    assert_eq!(unsafe_verdicts(&changes(old, &edited(old, "a.*", "a.b"))), [Verdict::Breaking(Producers)].into());
}

#[test]
fn what_cannot_be_decided_is_not_called_safe() {
    let theirs = edited(&example(), "orders-dlq: {}", "orders-dlq: { external: true }");
    assert_eq!(unsafe_verdicts(&changes(&theirs, &example())), [Verdict::Unknown(Broker)].into());

    let with_pattern = |pattern| {
        edited(&example(), "sku: { type: string }", &format!("sku: {{ type: string, pattern: '{pattern}' }}"))
    };
    let changes = changes(&with_pattern(r"^(a)\1$"), &with_pattern(r"^(?=a)(.)\1+$"));
    assert_eq!(unsafe_verdicts(&changes), [Verdict::Unknown(Producers)].into());
}
