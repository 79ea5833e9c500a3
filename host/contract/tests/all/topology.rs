//! What is declared on the broker, and which handler gets a message.

use leveret_contract::Contract;
use serde_json::{Value, json};

use crate::parse;

fn with_queue(options: &str, top: &str) -> Contract {
    parse(&format!(
        "{top}
exchanges: {{ dlx: {{ type: fanout }} }}
bindings: {{ dead: {{ queue: dlq, exchange: dlx }} }}
queues:
  work: {{ {options} }}
  dlq:"
    ))
}

fn arguments(contract: &Contract, queue: &str) -> Value {
    let declared = contract.topology().queues.into_iter().find(|declared| declared.name == queue);
    declared.unwrap_or_else(|| panic!("{queue} is not declared")).arguments.into()
}

const DLX: &str = "deadLetter: { exchange: dlx }";

#[test]
fn wait_tiers_are_those_that_amqp_contract_derives() {
    let retry = "maxRetries: 7, initialDelayMs: 333, backoffMultiplier: 1.5, maxDelayMs: 2000";
    let topology = with_queue(&format!("retry: {{ mode: ttl-backoff, {retry} }}"), "").topology();
    let tiers =
        topology.queues.iter().filter_map(|it| Some((it.name.clone(), it.arguments.get("x-message-ttl")?.clone())));
    let expected = [(333, 500), (499, 749), (749, 1124), (1123, 1685), (1685, 2528), (2000, 3000)];
    assert_eq!(tiers.collect::<Vec<_>>(), expected.map(|(base, ttl)| (format!("work-wait-{base}ms"), json!(ttl))));
}

#[test]
fn jitter_changes_nothing_on_the_broker() {
    let topology = |jitter| with_queue(&format!("retry: {{ mode: ttl-backoff, jitter: {jitter} }}"), "").topology();
    assert_eq!(topology(true), topology(false));
}

#[test]
fn a_quorum_queue_dead_letters_at_least_once() {
    let contract = with_queue(DLX, "");
    let expected = json!({
        "x-queue-type": "quorum",
        "x-dead-letter-exchange": "dlx",
        "x-dead-letter-strategy": "at-least-once",
        "x-overflow": "reject-publish",
        "x-delivery-limit": 100,
    });
    assert_eq!(arguments(&contract, "work"), expected);
    assert_eq!(arguments(&contract, "dlq"), json!({ "x-queue-type": "quorum", "x-delivery-limit": 2_147_483_647 }));
}

#[test]
fn the_contracts_own_limits_are_left_alone() {
    let own = [
        ("x-max-length", json!(10)),
        ("x-max-length-bytes", json!(10)),
        ("x-overflow", json!("drop-head")),
        ("x-dead-letter-strategy", json!("at-most-once")),
    ];
    for (name, value) in own {
        let contract = with_queue(&format!("{DLX}, arguments: {{ {name}: {value}, x-delivery-limit: 7 }}"), "");
        let expected =
            json!({ "x-queue-type": "quorum", "x-dead-letter-exchange": "dlx", "x-delivery-limit": 7, name: value });
        assert_eq!(arguments(&contract, "work"), expected);
    }
}

#[test]
fn wait_queues_are_quorum_unless_their_queue_is_transient() {
    let contract = with_queue("type: classic, maxPriority: 5, retry: { mode: ttl-backoff }", "");
    assert_eq!(arguments(&contract, "work"), json!({ "x-queue-type": "classic", "x-max-priority": 5 }));
    let expected = json!({
        "x-queue-type": "quorum",
        "x-message-ttl": 1500,
        "x-dead-letter-exchange": "",
        "x-dead-letter-routing-key": "work",
        "x-dead-letter-strategy": "at-least-once",
        "x-overflow": "reject-publish",
        "x-delivery-limit": 100,
    });
    assert_eq!(arguments(&contract, "work-wait-1000ms"), expected);

    let transient = with_queue("type: classic, durable: false, retry: { mode: ttl-backoff }", "");
    assert_eq!(arguments(&transient, "work-wait-1000ms")["x-queue-type"], "classic");
}

#[test]
fn a_queue_that_others_declare_gets_no_extra_arguments_and_its_own_wait_queues() {
    let options = format!("{DLX}, retry: {{ mode: ttl-backoff }}");
    for contract in
        [with_queue(&options, "compatibility: amqp-contract"), with_queue(&format!("{options}, external: true"), "")]
    {
        assert_eq!(arguments(&contract, "work"), json!({ "x-queue-type": "quorum", "x-dead-letter-exchange": "dlx" }));
        assert_eq!(contract.wait_queue(&contract.queues["work"], 1000), "work-leveret-wait-1000ms");
        assert_eq!(arguments(&contract, "work-leveret-wait-1000ms")["x-dead-letter-strategy"], "at-least-once");
    }
}

#[test]
fn a_shared_queue_dispatches_by_key_and_a_sole_handler_takes_what_the_contract_routes() {
    let contract = parse(
        "
messages: { any: { payload: true } }
exchanges: { events: }
queues: { shared: { onPoison: drop }, own: { onPoison: drop }, plain: { onPoison: drop } }
publishers: { placed: { exchange: events, routingKey: order.placed, message: any } }
consumers:
  onPlaced: { event: placed, queue: shared }
  onRefund: { queue: shared, exchange: events, routingKey: refund.#, message: any }
  onAudit: { queue: shared, routingKey: audit.*, message: any }
  keyless: { queue: plain, message: any }
  alone: { event: placed, queue: own }",
    );
    let shared = contract.dispatch("shared");
    let selected = ["order.placed", "refund", "refund.a.b", "audit.a", "audit.a.b", ""].map(|key| shared.select(key));
    assert_eq!(selected, [Some("onPlaced"), Some("onRefund"), Some("onRefund"), Some("onAudit"), None, None]);
    let own = contract.dispatch("own");
    assert_eq!(
        ["order.placed", "own", "order.cancelled"].map(|key| own.select(key)),
        [Some("alone"), Some("alone"), None]
    );
    assert_eq!(contract.dispatch("plain").select("whatever"), Some("keyless"));
}
