//! Handlers that try to hurt the host. `limits.rs` and `settling.rs` have the plain timeouts and traps.

use std::collections::HashSet;
use std::fs;
use std::net::TcpListener;
use std::process::Command;

use crate::support::{Broker, Process, Stage, assert_mentions, job, json, leveret_binary, wait_until};

#[test]
fn a_flood_ends_with_a_reason_and_the_next_message_is_handled() {
    let stage = Stage::new().config("limits.output = '1MiB'");
    let host = stage.run();
    for (script, reason) in [("flood-publish 1000000000", "`output`"), ("flood-handles 1000000000", "handles")] {
        stage.send(job("flood", script));
        let dead = stage.dead_letter();
        assert_eq!(dead.header("x-failure-kind"), "trap");
        assert_mentions(&dead.last_error(), &[reason]);
    }
    stage.send(job("chatty", "flood-log 5000; publish heard"));
    assert_eq!(stage.vhost.take("notes").json()["text"], "heard");
    stage.send(job("next", ""));
    host.wait_for_done("next");
    stage.finish(&host);
    assert_eq!(host.messages("flood ").len(), 999);
    assert_eq!(host.messages("too many log lines").len(), 1);
}

#[test]
fn a_publish_that_the_broker_will_never_take_dead_letters_only_its_own_message() {
    // The default is 16 MiB since RabbitMQ 4, and 128 MiB before.
    let overview = Broker::shared().nodes[0].api("GET", "overview", &json!(null));
    let too_large = if overview["rabbitmq_version"].as_str().unwrap().starts_with('3') { 129 } else { 17 };
    let stage =
        Stage::new().config("limits.output = '256MiB'\ncomponents.puppet = { memory = '1GiB', timeout = '5m' }");
    let host = stage.run();
    let neighbours = |name: &'static str| (0..20).map(move |number| job(name, &format!("publish {name}-{number}")));
    let culprit = job("culprit", &format!("publish-huge {too_large}"));
    stage.vhost.publish_all("jobs", "job.new", neighbours("before").chain([culprit]).chain(neighbours("after")));

    let dead = stage.dead_letter();
    assert_eq!((&dead.json()["id"], dead.header("x-failure-kind")), (&json!("culprit"), json!("invalid")));
    assert_mentions(&dead.last_error(), &["sendNote", "size"]);
    host.stop();
    let notes = std::iter::from_fn(|| stage.vhost.try_take("notes")).map(|note| note.body);
    assert_eq!(notes.collect::<HashSet<_>>().len(), 40);
    assert_eq!((stage.vhost.count("work"), stage.vhost.count("dead")), (0, 0));
}

#[test]
fn a_component_that_loops_while_it_starts_is_refused() {
    const CORE_MODULE_SECTION: u8 = 1;
    const CORE_INSTANCE_SECTION: u8 = 2;
    /// `(module (func (loop (br 0))) (start 0))`
    const LOOPING: &[u8] =
        b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x08\x01\0\x0a\x09\x01\x07\0\x03\x40\x0c\0\x0b\x0b";

    let stage = Stage::new().config("components.puppet.timeout = '300ms'");
    let mut component = fs::read(stage.project.path("puppet.wasm")).unwrap();
    let modules = section_ids(&component).filter(|&id| id == CORE_MODULE_SECTION).count() as u8;
    component.extend([&[CORE_MODULE_SECTION, LOOPING.len() as u8], LOOPING].concat());
    component.extend([CORE_INSTANCE_SECTION, 4, 1, 0, modules, 0]);
    stage.project.write("puppet.wasm", component);
    stage.project.leveret("run").fails_with(&["puppet", "did not start in 300ms"]);
}

fn section_ids(component: &[u8]) -> impl Iterator<Item = u8> {
    let mut rest = &component[8..];
    std::iter::from_fn(move || {
        let (&id, after) = rest.split_first()?;
        let digits = after.iter().position(|byte| byte & 0x80 == 0)? + 1;
        let size = after[..digits].iter().rev().fold(0, |size, byte| size << 7 | usize::from(byte & 0x7f));
        rest = &after[digits + size..];
        Some(id)
    })
}

#[test]
fn while_32_handlers_spin_another_component_is_served_and_heartbeats_go_on() {
    let stage = Stage::new().config(
        "broker.heartbeat = '2s'\n\
         components.puppet = { handles = ['work', 'stamped', 'raw', 'ask'], timeout = '1h' }\n\
         components.calm = { path = 'puppet.wasm', handles = ['other'], allow.publish = ['sendNote'] }",
    );
    let host = stage.run();
    stage.vhost.publish_all("jobs", "job.new", (0..32).map(|_| job("spinner", "spin")));
    host.wait_for("all to spin", || (host.runs("spinner").len() == 32).then_some(()));

    // Longer than either side waits for a heartbeat.
    stage.vhost.publish("jobs", "other.new", job("calm", "sleep 6500; publish served"));
    assert_eq!(stage.vhost.take("notes").json()["text"], "served");
    assert_eq!((host.get("/healthz").status, host.get("/readyz").status), (200, 200));
    assert_eq!((host.runs("calm").len(), host.messages("not consuming").len()), (1, 0));
}

#[test]
fn a_message_that_runs_out_of_memory_on_a_used_instance_gets_one_run_on_a_fresh_one() {
    let stage = Stage::new().config("components.puppet = { memory = '16MiB', concurrency = 1 }");
    let host = stage.run();
    stage.send(job("leaky", "leak 9"));
    stage.send(job("innocent", "publish once; allocate 9"));
    stage.send(job("bomb", "allocate 17"));
    let dead = stage.dead_letter();
    assert_eq!(dead.json()["id"], "bomb");
    assert_mentions(&dead.last_error(), &["out of memory", "16 MiB"]);
    assert_eq!(stage.vhost.take("notes").json()["text"], "once");
    stage.finish(&host);
    assert_eq!([host.runs("innocent"), host.runs("bomb")], [[1, 1], [1, 1]]);
}

#[test]
fn without_grants_a_handler_reaches_no_file_socket_or_variable() {
    let (stage, listener) = (Stage::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (file, address) = (stage.project.path("leveret.toml"), listener.local_addr().unwrap());
    let host = stage.run();
    let script = format!("read leveret.toml; read {}; env LEVERET_CACHE_DIR; connect {address}", file.display());
    stage.send(job("nosy", &script));
    host.wait_for_done("nosy");
    assert_eq!(host.messages("read "), ["None", "None"]);
    assert_eq!([host.messages("env "), host.messages("connect ")], [["None"], ["None"]]);
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn all_guests_together_stay_under_the_cap() {
    let stage = Stage::new().config("limits.guest_memory = '64MiB'\ncomponents.puppet.memory = '32MiB'");
    let host = stage.run();
    let before = host.peak_mib();
    stage.vhost.publish_all("jobs", "job.new", (0..16).map(|_| job("big", "leak 20; sleep 50")));
    wait_until("all to finish", || host.messages("done big").len() == 16);
    let growth = host.peak_mib() - before;
    assert!(growth < 64 + 48, "the host grew by {growth} MiB, of the 320 MiB that its guests asked for");
    stage.finish(&host);
}

#[test]
fn the_host_serves_under_a_limit_on_address_space_and_its_cap_follows() {
    let stage = Stage::new().config("components.puppet = { memory = '3GiB', isolation = 'message' }");
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -v 8388608 && exec \"$0\" run"]).arg(leveret_binary());
    limited.current_dir(stage.project.path("")).env("LEVERET_CACHE_DIR", "compiled").env_remove("AMQP_URL");
    let host = Process::spawn(&mut limited, "");
    host.wait_until_ready(1);
    host.wait_for_log("`memory` is lowered");
    stage.vhost.publish_all("jobs", "job.new", (0..32).map(|_| job("roomy", "leak 2; sleep 300")));
    wait_until("all to finish", || host.messages("done roomy").len() == 32);
    stage.finish(&host);
}
