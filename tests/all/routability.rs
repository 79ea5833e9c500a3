//! What `check` says of routing, against what a real broker does, on seeded random topologies.

use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use lapin::options::BasicPublishOptions;
use lapin::{BasicProperties, Channel, Confirmation};
use leveret_client::{BrokerOptions, Client};
use leveret_contract::Contract;

use crate::support::{Broker, Value, Vhost, block_on, json};

const CASES: u64 = 40;
const EXCHANGES: usize = 4;

fn words(rng: &mut Rng, choices: &[&str], most: usize) -> String {
    (0..rng.usize(1..=most)).map(|_| choices[rng.usize(..choices.len())]).collect::<Vec<_>>().join(".")
}

fn pattern(rng: &mut Rng) -> String {
    // A binding may have at most two `#`.
    std::iter::repeat_with(|| words(rng, &["a", "b", "*", "#"], 3)).find(|pattern| pattern != "#.#.#").unwrap()
}

/// Every key of up to three words. No binding names `z`.
fn keys() -> Vec<String> {
    let longer = |keys: &Vec<String>| {
        Some(keys.iter().flat_map(|key| ["a", "b", "z"].map(|word| format!("{key}.{word}"))).collect())
    };
    std::iter::successors(Some(["a", "b", "z"].map(String::from).to_vec()), longer).take(3).flatten().collect()
}

/// Exchanges of each type with alternates, cycles and dead ends, entered at `NAME-0`; and `NAME-source`, a topic.
fn topology(name: &str, rng: &mut Rng) -> Value {
    let exchange = |index: usize| format!("{name}-{index}");
    let another = |rng: &mut Rng, index: usize| exchange((index + rng.usize(1..EXCHANGES)) % EXCHANGES);
    let mut contract = json!({
        "messages": { "any": { "payload": "bytes" } },
        "exchanges": { format!("{name}-source"): {} },
        "queues": { "sink": { "type": "classic" } },
    });
    for index in 0..EXCHANGES {
        let kind = rng.choice(["topic", "topic", "topic", "direct", "fanout", "headers"]).unwrap();
        let alternate = (rng.u8(..4) == 0).then(|| another(rng, index));
        contract["exchanges"][exchange(index)] = json!({ "type": kind, "alternateExchange": alternate });
        for number in 0..rng.usize(..4) {
            let mut binding = if rng.bool() {
                json!({ "exchange": exchange(index), "queue": "sink" })
            } else {
                json!({ "source": exchange(index), "destination": another(rng, index) })
            };
            binding["routingKey"] = if kind == "topic" { pattern(rng) } else { words(rng, &["a", "b"], 2) }.into();
            contract["bindings"][format!("{index}-{number}")] = binding;
        }
    }
    contract
}

/// The errors, or else the warnings.
fn complaints(contract: &Value) -> Vec<String> {
    let found = Contract::parse(&contract.to_string(), Path::new("contract.json")).map(|it| it.warnings().clone());
    found.unwrap_or_else(|errors| errors).iter().map(|it| it.message().to_owned()).collect()
}

fn declare(vhost: &Vhost, contract: &Value) {
    let contract = Contract::parse(&contract.to_string(), Path::new("contract.json")).unwrap();
    let options = BrokerOptions::new([vhost.url().parse().unwrap()]);
    block_on(async { Client::connect(Arc::new(contract), options).await.unwrap().close().await });
}

fn is_routed(channel: &Channel, exchange: &str, key: &str) -> bool {
    let options = BasicPublishOptions { mandatory: true, ..Default::default() };
    let confirmation = block_on(async {
        channel.basic_publish(exchange.into(), key.into(), options, b"", BasicProperties::default()).await?.await
    });
    matches!(confirmation.unwrap(), Confirmation::Ack(None))
}

#[test]
fn a_publisher_is_called_unroutable_exactly_when_the_broker_returns_its_message() {
    let vhost = Broker::shared().vhost();
    let mut outcomes = [0, 0];
    for seed in 0..CASES {
        let mut contract = topology(&format!("p{seed}"), &mut Rng::with_seed(seed));
        declare(&vhost, &contract);
        let exchange = format!("p{seed}-0");
        for key in keys() {
            contract["publishers"]["it"] = json!({ "exchange": exchange, "routingKey": key, "message": "any" });
            let (complaints, is_routed) = (complaints(&contract), is_routed(&vhost.channel(), &exchange, &key));
            assert_eq!(complaints.is_empty(), is_routed, "{complaints:?}\n{contract:#}");
            outcomes[usize::from(is_routed)] += 1;
        }
    }
    assert!(outcomes.iter().all(|count| *count > 200), "both outcomes are tried: {outcomes:?}");
}

#[test]
fn a_dead_letter_exchange_passes_exactly_when_the_broker_routes_every_key_that_can_reach_it() {
    let vhost = Broker::shared().vhost();
    let mut outcomes = [0, 0];
    for seed in 0..CASES {
        let (mut rng, name) = (Rng::with_seed(CASES + seed), format!("d{seed}"));
        let (source, dlx) = (format!("{name}-source"), format!("{name}-0"));
        let mut contract = topology(&name, &mut rng);
        contract["queues"]["work"] = json!({ "type": "classic" });
        contract["bindings"]["work"] = json!({ "exchange": source, "queue": "work", "routingKey": pattern(&mut rng) });
        declare(&vhost, &contract);

        contract["queues"]["work"]["deadLetter"] = json!({ "exchange": dlx });
        let channel = vhost.channel();
        let is_lost = |key: &str| is_routed(&channel, &source, key) && !is_routed(&channel, &dlx, key);
        let complaints = complaints(&contract);
        match complaints.first() {
            None => assert_eq!(keys().into_iter().find(|key| is_lost(key)), None, "{contract:#}"),
            Some(complaint) => {
                let key = complaint.split_once("with the key `").and_then(|(_, rest)| rest.split('`').next());
                assert!(is_lost(key.unwrap_or_default()), "{complaint}\n{contract:#}");
            }
        }
        outcomes[complaints.len()] += 1;
    }
    assert!(outcomes.iter().all(|count| *count > 5), "both outcomes are tried: {outcomes:?}");
}
