//! Reaching the broker, and what the host says when it cannot.

use std::net::TcpListener;

use super::proxy::Proxy;
use crate::support::{Stage, Value, Vhost, job, json, wait_until};

pub const PASSWORD: &str = "correct-horse";

/// Makes an account that may read and write, and gives its URL.
pub fn account(vhost: &Vhost, may_configure: bool) -> String {
    let user = format!("user-of-{}", vhost.name);
    vhost.node.api("PUT", &format!("users/{user}"), &json!({ "password": PASSWORD, "tags": "" }));
    let configure = if may_configure { ".*" } else { "" };
    vhost.api("PUT", "permissions", &user, json!({ "configure": configure, "write": ".*", "read": ".*" }));
    vhost.url().replace("guest:guest", &format!("{user}:{PASSWORD}"))
}

/// Expects `leveret run` to end with one error, which holds these parts and no password.
#[track_caller]
pub fn refuses_to_start(stage: &Stage, parts: &[&str]) {
    let stderr = stage.project.leveret("run").fails_with(parts).stderr;
    assert_eq!(stderr.lines().filter(|line| line.contains(r#""level":"ERROR""#)).count(), 1, "{stderr}");
    assert!(!stderr.contains(PASSWORD), "{stderr}");
}

/// A port that is ours, and where every connection is closed at once.
fn dead_end() -> Proxy {
    Proxy::to(0)
}

#[test]
fn a_refused_login_or_virtual_host_is_one_clear_error_at_once() {
    let stage = Stage::new().config("broker.connect_timeout = '1h'");
    let url = account(&stage.vhost, true);
    stage.project.connect_to(&url.replace(PASSWORD, &format!("in{PASSWORD}")));
    refuses_to_start(&stage, &["user-of-test", "user name and password"]);
    stage.project.connect_to(&format!("{url}-missing"));
    refuses_to_start(&stage, &["-missing", "virtual host"]);
}

#[test]
fn a_broker_that_is_out_of_reach_is_one_clear_error_after_the_connect_timeout() {
    let stage = Stage::new().config("broker.connect_timeout = '1s'");
    let (closed, silent) = (dead_end(), TcpListener::bind("127.0.0.1:0").unwrap());
    let ports = [closed.port, silent.local_addr().unwrap().port()];
    let urls = ports.map(|port| format!("amqp://shop:{PASSWORD}@127.0.0.1:{port}"));
    stage.project.config(&format!("broker.urls = {urls:?}"));
    let [closed, silent] = ports.map(|port| format!("shop@127.0.0.1:{port}"));
    refuses_to_start(&stage, &[&closed, &format!("{silent}: no answer"), "Is RabbitMQ running"]);
}

#[test]
fn a_queue_with_other_arguments_is_one_clear_error_with_both_values() {
    let stage = Stage::new().contract("queues: { notes: { arguments: { x-max-length: 1234 } } }");
    stage.vhost.declare_queue("notes", json!({ "x-max-length": 5678 }));
    refuses_to_start(&stage, &["queue `notes`", "x-max-length", "1234", "5678"]);
}

#[test]
fn verify_needs_no_configure_rights_and_declares_nothing() {
    let stage = Stage::new();
    let modest = account(&stage.vhost, false);
    stage.project.connect_to(&modest);
    refuses_to_start(&stage, &["topology = \"verify\""]);

    stage.project.connect_to(&stage.vhost.url()).config("broker.topology = 'verify'");
    refuses_to_start(&stage, &["exchange `jobs`", "created beforehand"]);
    assert_eq!(stage.vhost.api("GET", "queues", "", Value::Null), json!([]));

    stage.project.config("broker.topology = 'declare'").run().stop();
    let host = stage.project.connect_to(&modest).config("broker.topology = 'verify'").run();
    stage.send(job("a", "refuse no"));
    assert_eq!(stage.dead_letter().last_error(), "no");
    stage.finish(&host);
}

#[test]
fn the_host_fails_over_between_urls_and_is_ready_only_while_it_consumes() {
    let stage = Stage::new();
    let [dead, first, second] = [dead_end(), Proxy::to(stage.vhost.node.port), Proxy::to(stage.vhost.node.port)];
    let urls = [&dead, &first, &second].map(|proxy| stage.vhost.url_at(proxy.port));
    let host = stage.project.config(&format!("broker.urls = {urls:?}")).run();
    assert_eq!((host.get("/readyz").status, second.accepted()), (200, 0));

    drop(first);
    host.wait_until_ready(2);

    stage.vhost.delete_exchange("jobs");
    second.stall();
    second.cut();
    wait_until("the host not to be ready", || host.get("/readyz").status == 503);
    second.resume();
    second.cut();
    host.wait_until_ready(3);
    let bindings = || stage.vhost.api("GET", "queues", "work/bindings", Value::Null).to_string();
    wait_until("the binding to be back", || bindings().contains("job.new"));
    stage.send(job("a", "publish declared again"));
    assert_eq!(stage.vhost.take("notes").json()["text"], "declared again");
    stage.finish(&host);
}
