//! `leveret dev`, with the RabbitMQ that it starts itself.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::deploying::release::Release;
use crate::support::*;

/// `leveret dev` with RabbitMQ on PATH, and with temporary files in `scratch`.
fn start(mut command: Command, scratch: &Project) -> Process {
    let script =
        "from tools import TOOLS; from broker import DEFAULT_VERSION as v; print(TOOLS['rabbitmq-' + v].install())";
    let rabbitmq = succeed(Command::new("python3").args(["-c", script]).current_dir(checkout().join("scripts")));
    let path = format!("{}/bin:{}", rabbitmq.trim(), std::env::var("PATH").unwrap());
    Process::spawn(command.env("PATH", path).env("TMPDIR", scratch.path("")), "")
}

/// The processes that were started with their home under `scratch`: the broker's.
fn processes_under(scratch: &Project) -> usize {
    let home = format!("HOME={}", scratch.path("leveret-dev-").display());
    let environments =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| fs::read(entry.path().join("environ")).ok());
    environments.filter(|variables| String::from_utf8_lossy(variables).contains(&home)).count()
}

#[track_caller]
fn expect_nothing_left(scratch: &Project) {
    wait_until("the broker's processes to go", || processes_under(scratch) == 0);
    let is_brokers = |path: &Path| path.to_string_lossy().contains("/leveret-dev-");
    wait_until("its folder to go", || {
        !fs::read_dir(scratch.path("")).unwrap().any(|entry| is_brokers(&entry.unwrap().path()))
    });
}

#[test]
fn its_broker_goes_when_it_is_killed() {
    let (project, scratch) = (Project::of_guest("puppet"), Project::empty());
    let dev = start(project.command("dev"), &scratch);
    dev.wait_until_ready(1);
    let folder = fs::read_dir(scratch.path("")).unwrap().next().unwrap().unwrap().path();
    let settings = fs::read_to_string(folder.join("rabbitmq.conf")).unwrap();
    let port = settings.lines().find_map(|line| line.strip_prefix("management.tcp.port = ")).unwrap();
    let as_guest = ["Authorization: Basic Z3Vlc3Q6Z3Vlc3Q="];
    let overview = http(&format!("127.0.0.1:{port}"), "GET", "/api/queues/%2F/work", &as_guest, "").unwrap();
    assert_eq!(overview.status, 200);

    project.leveret("topology plan --management-url http://127.0.0.1:1").succeeds();

    dev.kill();
    assert_mentions(&dev.finish().stdout, &[&format!("http://127.0.0.1:{port}")]);
    expect_nothing_left(&scratch);
    assert!(!project.leveret("status").fails_with(&["no host is running"]).stderr.contains("leveret dev"));
}

#[test]
fn with_no_rabbitmq_it_says_how_to_get_one() {
    let project = Project::of_guest("puppet");
    let dev = Process::spawn(project.command("dev").env("PATH", project.path("")), "");
    dev.finish().fails_with(&["`rabbitmq-server` is not on PATH", "brew install rabbitmq", "--url"]);
}

#[test]
fn a_typed_url_takes_the_place_of_its_own_broker_and_it_waits_for_a_component_that_loads() {
    let (stage, typed) = (Stage::new().config(r#"swap = "off""#), Broker::shared().vhost());
    stage.project.write("puppet.wasm", "garbage");
    let dev = stage.project.spawn(&format!("dev --url {}", typed.url()), "");
    dev.wait_for_log("not a WebAssembly file");
    stage.put(&Release::number(1));
    dev.wait_until_ready(1);
    stage.put(&Release::number(2));
    dev.wait_for_event("swapped", 1);
    assert_eq!(stage.version(), "v2");
    assert_eq!((typed.consumers("work"), stage.vhost.has_queue("work")), (1, false));

    // A typed URL wins for other commands too.
    let elsewhere = format!("publish sendNote --url {}", stage.vhost.url());
    assert!(!stage.project.pipe(&elsewhere, json!({ "text": "a" })).stderr.contains("leveret dev"));
    assert_eq!(typed.count("notes"), 0);
    dev.stop();
    assert_eq!(stage.project.read("leveret.dev/session.url"), "");
}
