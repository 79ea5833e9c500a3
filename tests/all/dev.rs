//! `leveret dev`, with the RabbitMQ that it starts itself.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use crate::support::*;

/// `leveret dev` with RabbitMQ on PATH, and with temporary files in `scratch`.
fn start(mut command: Command, scratch: &Project) -> Process {
    Process::spawn(command.env("PATH", path_with_rabbitmq()).env("TMPDIR", scratch.path("")), "")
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
fn it_builds_swaps_and_reloads_on_save_on_a_broker_of_its_own_and_leaves_nothing_behind() {
    // It stands for production, and nothing may connect to it.
    let production = TcpListener::bind("127.0.0.1:0").unwrap();
    production.set_nonblocking(true).unwrap();
    let address = production.local_addr().unwrap().to_string();
    let project = SdkProject::new("looped", Language::Rust).with("AMQP_URL", format!("amqp://{address}"));
    let edit = |file, old, new| project.write(file, project.read(file).replacen(old, new, 1));
    edit("leveret.toml", "127.0.0.1:5672", address.as_str());
    edit("leveret.toml", "[broker]", "canary = \"1%\"\n[broker]\ntls.ca = \"absent.pem\"");
    // It has no deadline, and the first build is the long one.
    project.build();
    let quote = |sku| project.pipe("call getQuote", json!({ "sku": sku }));
    let price = || quote("espresso").succeeds().json()[0]["priceCents"].take();

    let scratch = Project::empty();
    let dev = start(project.command("dev"), &scratch);
    dev.wait_until_ready(1);
    assert!(processes_under(&scratch) >= 2);
    assert_eq!(price(), 250);
    project.pipe("publish orderPlaced messages/order.json", "").succeeds();
    dev.wait_for_log("comes to 500 cents");
    assert_mentions(&project.pipe("status", "").succeeds().stdout, &["looped", "ready"]);
    project.pipe("dev", "").fails_with(&["already running"]);

    edit("src/lib.rs", "250", "oops");
    dev.wait_for_log("cannot find value `oops`");
    assert_eq!(price(), 250);
    edit("src/lib.rs", "oops", "275");
    dev.wait_for_event("swapped", 1);
    assert_eq!(price(), 275);

    // The file that mends the contract is one that it has never read.
    edit(
        "contract.yaml",
        "priceCents: { type: integer, minimum: 0, maximum: 100000 }",
        "priceCents: { $ref: price.json }",
    );
    dev.wait_for_log("cannot read price.json");
    project.write("price.json", r#"{ "type": "integer", "minimum": 0, "maximum": 1000 }"#);
    dev.wait_for_event("reloaded", 1);
    quote("latte").succeeds();
    project.write("price.json", r#"{ "type": "integer", "minimum": 0, "maximum": 300 }"#);
    dev.wait_for_event("reloaded", 2);
    quote("latte").fails_with(&["maximum"]);

    dev.signal(Signal::INT);
    let output = dev.finish().succeeds();
    let management = output.stdout.split_once("Management:  http://").unwrap().1.split(' ').next().unwrap();
    assert!(TcpStream::connect(management).is_err());
    expect_nothing_left(&scratch);
    assert!(production.accept().is_err(), "something connected to the config's broker");
    assert!(!project.folder.join("leveret.state").exists());
    assert!(!project.pipe("status", "").fails_with(&["no host is running"]).stderr.contains("leveret dev"));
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
