//! `examples/handlers/coffee-shop`, on a real broker.

use std::fs;

use crate::support::{Broker, Process, Project, SdkProject, Stage, checkout, json};

/// The example as it is shipped, but for shorter delays.
fn open_shop() -> (Stage, Process) {
    let example = SdkProject::built("examples/handlers/coffee-shop");
    let stage = Stage { project: Project::empty(), vhost: Broker::shared().vhost() };
    stage.project.write("contract.yaml", fs::read(checkout().join("contracts/coffee-shop.yaml")).unwrap());
    stage.project.write("leveret.toml", example.read("leveret.toml")).connect_to(&stage.vhost.url());
    for folder in ["build", "messages"] {
        std::os::unix::fs::symlink(example.folder.join(folder), stage.project.path(folder)).unwrap();
    }
    let stage = stage
        .config("contract = 'contract.yaml'")
        .contract("queues: { orders.billing: { retry: { initialDelayMs: 50, maxDelayMs: 100 } } }");
    let worker = stage.run();
    (stage, worker)
}

fn order(stage: &Stage, region: &str, file: &str) {
    stage.project.leveret(&format!("publish orderPlaced{region} messages/{file}.json")).succeeds();
}

/// Waits for these orders to be logged after the prefix, and expects no others.
#[track_caller]
fn expect_logged(worker: &Process, prefix: &str, orders: &[&str]) {
    let mut logged = worker.wait_for(prefix, || Some(worker.messages(prefix)).filter(|it| it.len() >= orders.len()));
    logged.sort();
    assert_eq!(logged, orders, "{prefix}");
}

fn audited(stage: &Stage, count: usize) -> Vec<String> {
    Vec::from_iter((0..count).map(|_| stage.vhost.take("orders.audit").routing_key))
}

#[test]
fn orders_go_through_topic_fanout_and_direct_exchanges() {
    let (stage, worker) = open_shop();
    for (region, file) in [("Us", "emailed"), ("Mx", "texted"), ("Mx", "declined")] {
        order(&stage, region, file);
    }
    expect_logged(&worker, "reserved 250 g for ", &["C-1", "C-2", "C-3"]);
    expect_logged(&worker, "counted ", &["C-1", "C-2", "C-3"]);
    expect_logged(&worker, "emailed the receipt for ", &["C-1"]);
    expect_logged(&worker, "texted the receipt for ", &["C-2"]);
    assert_eq!(
        audited(&stage, 4),
        ["order.us.placed", "order.mx.placed", "order.mx.placed", "order.mx.payment.failed"]
    );
    stage.finish(&worker);
}

#[test]
fn a_failure_is_retried_or_parked_and_troubles_no_other_queue() {
    let (stage, worker) = open_shop();
    order(&stage, "Us", "bank-busy");
    expect_logged(&worker, "emailed the receipt for ", &["C-4"]);

    for (file, id, headers) in [
        ("bank-down", "C-5", [json!("orders.billing"), json!("retryable"), json!(5)]),
        ("unknown-blend", "C-6", [json!("inventory.reserve"), json!("non-retryable"), json!(0)]),
    ] {
        order(&stage, "Us", file);
        let parked = stage.vhost.take("orders.parked");
        assert_eq!((&parked.json()["orderId"], parked.routing_key.as_str()), (&json!(id), "order.us.placed"));
        assert_eq!(["x-original-queue", "x-failure-kind", "x-retry-count"].map(|name| parked.header(name)), headers);
    }

    expect_logged(&worker, "emailed the receipt for ", &["C-4", "C-6"]);
    expect_logged(&worker, "reserved 250 g for ", &["C-4", "C-5"]);
    expect_logged(&worker, "counted ", &["C-4", "C-5", "C-6"]);
    assert_eq!(audited(&stage, 3), ["order.us.placed"; 3]);
    stage.finish(&worker);
}
