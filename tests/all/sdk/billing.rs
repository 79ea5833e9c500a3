//! One behaviour suite, for the billing example in each language.

use std::sync::atomic::{AtomicU32, Ordering};

use super::server::{Answer, Server};
use crate::support::*;

in_each_language!(
    a_card_is_charged_and_a_receipt_published,
    only_a_passing_failure_is_retryable,
    an_outage_is_retried_with_the_same_key_and_a_declined_card_is_not,
    its_unit_tests_pass,
);

fn billing(language: Language) -> SdkProject {
    SdkProject::built(format!("examples/handlers/billing/{}", language.name()))
}

fn order(id: &str) -> Value {
    json!({ "orderId": id, "sku": "MUG", "quantity": 2, "totalCents": 900 })
}

fn charged() -> Answer {
    Answer::Status(201, json!({ "chargeId": "ch_1" }).to_string())
}

fn a_card_is_charged_and_a_receipt_published(language: Language) {
    let server = Server::start(|_| charged());
    let output =
        billing(language).with("PAYMENTS_URL", &server.url).pipe("invoke chargeOrder", order("A-1")).succeeds();

    let receipt = json!({ "orderId": "A-1", "chargeId": "ch_1", "totalCents": 900 });
    assert_eq!(output.json()[0]["published"], json!([{ "publisher": "orderCharged", "payload": receipt }]));
    assert_mentions(&output.stderr, &["charged A-1 as ch_1"]);
    let [request] = &server.requests()[..] else { panic!("not exactly one request") };
    assert_eq!(request.line, "POST /charges");
    assert_eq!(request.headers["idempotency-key"], "A-1");
    assert_eq!(request.headers["content-type"], "application/json");
    let body: Value = serde_json::from_slice(&request.body).unwrap();
    assert_eq!(body, json!({ "amountCents": 900, "reference": "A-1" }));
}

fn only_a_passing_failure_is_retryable(language: Language) {
    let server = Server::start(|request| match request.headers["idempotency-key"].as_str() {
        "hang-up" => Answer::HangUp,
        "break-off" => Answer::BreakOff,
        "not-json" => Answer::Status(200, "<html>".into()),
        "no-id" => Answer::Status(200, "{}".into()),
        status => Answer::Status(status.parse().unwrap(), String::new()),
    });
    let billing = billing(language).with("PAYMENTS_URL", &server.url);
    for (outcome, ids) in
        [("retryable", ["503", "429", "hang-up", "break-off"]), ("non-retryable", ["402", "404", "not-json", "no-id"])]
    {
        let orders = ids.map(|id| order(id).to_string()).join("\n");
        let lines = billing.pipe(&format!("invoke chargeOrder --expect {outcome}"), orders).succeeds().json();
        assert_eq!(lines.len(), ids.len());
    }
}

fn an_outage_is_retried_with_the_same_key_and_a_declined_card_is_not(language: Language) {
    let outages = AtomicU32::new(0);
    let server = Server::start(move |request| match request.headers["idempotency-key"].as_str() {
        "declined" => Answer::Status(402, String::new()),
        _ if outages.fetch_add(1, Ordering::Relaxed) < 2 => Answer::Status(503, String::new()),
        _ => charged(),
    });
    let billing = billing(language).with("PAYMENTS_URL", &server.url);
    let vhost = Broker::shared().vhost();
    let worker = billing.run(&vhost.url());
    vhost.publish_all("orders", "order.us.placed", ["declined", "A-2"].map(|id| Message::new(order(id).to_string())));

    assert_eq!(vhost.take("orders.receipts").json()["orderId"], "A-2");
    assert_mentions(&vhost.take("orders.billing.dead").last_error(), &["the card for declined was declined"]);
    worker.stop();
    let mut keys: Vec<_> = server.requests().iter().map(|request| request.headers["idempotency-key"].clone()).collect();
    keys.sort();
    assert_eq!(keys, ["A-2", "A-2", "A-2", "declined"]);
    assert_eq!(vhost.count("orders.receipts"), 0);
}

fn its_unit_tests_pass(language: Language) {
    let report = billing(language).tool(language.unit_tests());
    assert!(report.contains("2 passed") || report.contains("pass 2"), "{report}");
}
