//! The broker fails.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::faults::tally::Fate;
use crate::faults::{Kind, Trial, topology};
use crate::support::{Broker, Value, json, wait_for, wait_until};

on_both_kinds!(
    sigterm,
    sigkill,
    the_queue_is_deleted_with_retries_parked,
    a_memory_alarm,
    the_consumer_timeout,
    a_cluster_loses_the_queues_leader
);

/// One broker for the tests that harm it, in turn.
static VICTIM: LazyLock<Mutex<Broker>> = LazyLock::new(|| Broker::private(&[IMPATIENT]).into());
/// A wait queue that cannot hand a retry back keeps it, and by default tries again only after three minutes.
const IMPATIENT: &str = "--erlang=-rabbit dead_letter_worker_publisher_confirm_timeout 8000";

fn sigterm(kind: Kind) {
    restart(kind, Broker::stop, "SIGTERM of the broker, with retries parked");
}

fn sigkill(kind: Kind) {
    restart(kind, Broker::kill, "SIGKILL of the broker, with retries parked");
}

fn restart(kind: Kind, end: fn(&Broker, usize), fault: &str) {
    let broker = VICTIM.lock();
    let trial = Trial::on(&broker, kind);
    // The short tier expires while the broker is down, and the long one after it is back.
    trial.stage.project.contract("queues: { work: { retry: { backoffMultiplier: 150, maxDelayMs: 15000 } } }");
    let (host, declared) = (trial.start(), Instant::now());
    trial.under_load(|| {
        wait_until("retries to be parked", || trial.stage.vhost.count("work-wait-15000ms") > 20);
        let_new_queues_settle(declared);
        end(&broker, 0);
        wait_until("the host not to be ready", || host.get("/readyz").status == 503);
        broker.start(&[0]);
    });
    trial.account(fault);
}

/// A quorum queue whose node is killed just after the declare may never recover, and nothing tells when that is over.
fn let_new_queues_settle(declared: Instant) {
    wait_until("new queues to settle", || declared.elapsed() > Duration::from_secs(4));
}

fn the_queue_is_deleted_with_retries_parked(kind: Kind) {
    let broker = VICTIM.lock();
    let trial = Trial::on(&broker, kind);
    trial.start();
    topology::delete(&trial, "work", &[Fate::Handled, Fate::HandledOnRetry, Fate::Refused, Fate::OutOfRetries]);
    trial.account("The queue deleted, with retries parked");
}

fn a_memory_alarm(kind: Kind) {
    let broker = VICTIM.lock();
    let trial = Trial::on(&broker, kind);
    trial.stage.project.config("broker = { confirm_timeout = '3s', heartbeat = '2s' }");
    let host = trial.start();
    // The alarm stops the test's own publishes too, so the host needs a backlog.
    trial.send((0..600).map(|_| (Fate::Handled, "sleep 500; publish ID".into())));
    trial.under_load(|| {
        broker.ctl(0, "set_vm_memory_high_watermark 0.000001");
        let warnings = || host.messages("the broker has blocked publishing").len();
        host.wait_for("the alarm to outlast the heartbeats", || (warnings() >= 3).then_some(()));
        assert_eq!(host.get("/readyz").status, 200);
        broker.ctl(0, "set_vm_memory_high_watermark 0.6");
    });
    assert_eq!(trial.account("A memory alarm").duplicated, 0);
}

fn the_consumer_timeout(kind: Kind) {
    let broker = VICTIM.lock();
    let set = |name, millis| broker.ctl(0, &format!("eval 'application:set_env(rabbit, {name}, {millis}).'"));
    set("channel_tick_interval", 200);
    set("consumer_timeout", 2000);
    let trial = Trial::on(&broker, kind);
    let host = trial.start();
    // A channel keeps the timeout that it was opened with.
    set("consumer_timeout", 1_800_000);
    trial.under_load(|| {
        trial.send([(Fate::Handled, "sleep 4000; publish ID".into())]);
        host.wait_for_log("timed out");
    });
    trial.account("The broker's consumer timeout");
}

fn a_cluster_loses_the_queues_leader(kind: Kind) {
    let cluster = Broker::private(&["--nodes", "3", IMPATIENT]);
    let trial = Trial::on(&cluster, kind);
    let vhost = &trial.stage.vhost;
    // A queue's leader is the node through which it was declared. The test itself uses node 0.
    let hosts = [[1, 2, 0], [2, 1, 0]].map(|order| {
        let urls = order.map(|node| vhost.url_at(cluster.nodes[node].port));
        trial.stage.project.config(&format!("broker.urls = {urls:?}"));
        trial.start()
    });
    let declared = Instant::now();
    let leader = wait_for("the leader", || vhost.api("GET", "queues", "work", Value::Null).get("node").cloned());
    // Not always node 1, since a host passes over a node that does not take its connection.
    let leader = (1..3).find(|&node| leader == json!(cluster.nodes[node].name)).expect("the leader is node 0");

    trial.under_load(|| {
        let_new_queues_settle(declared);
        cluster.kill(leader);
        // A classic queue has no other copy, so it is out of reach until its node is back.
        for host in hosts.iter().filter(|_| kind == Kind::Quorum) {
            let before = host.messages("done ").len();
            wait_until("work to go on", || host.messages("done ").len() > before + 300);
        }
        cluster.start(&[leader]);
    });
    hosts.iter().for_each(|host| wait_until("both hosts to be ready", || host.get("/readyz").status == 200));
    trial.account("Three nodes and two hosts lose the queue's leader");
}
