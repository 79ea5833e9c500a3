//! A changed contract and config, applied to a running host.

use std::fs;

use rustix::process::Signal;

use crate::support::{Process, Release, Stage, assert_mentions, job, json, wait_until};

/// The consumer `other` goes to a component of its own.
const SPLIT: &str = r#"components.puppet.handles = ["work", "stamped", "raw", "ask"]
    components.second = { path = "second.wasm", handles = ["other"], allow.publish = ["sendNote"] }"#;
const NEW_QUEUE: &str = "queues: { fresh: { type: classic, onPoison: drop } }
consumers: { other: { queue: fresh, routingKey: fresh.new } }";

#[track_caller]
fn reload(stage: &Stage) {
    stage.project.leveret("reload").succeeds();
}

#[test]
fn sighup_applies_schemas_limits_and_grants_on_the_same_consumers() {
    let stage = Stage::at_version_1().config("components.puppet.prefetch = 50");
    let host = stage.run();
    let (subscriptions, since) = (stage.subscriptions(), stage.status()["since"].take());
    stage.send(job("long-id", "publish before"));
    assert_eq!(stage.vhost.take("notes").json()["text"], "before");

    stage.project.contract("messages: { job: { payload: { properties: { id: { maxLength: 3 } } } } }");
    stage.project.config(r#"components.puppet = { memory = "16MiB", env.MOOD = "calm", allow.publish = [] }"#);
    host.signal(Signal::HUP);
    host.wait_for_event("reloaded", 1);

    stage.send(job("long-id", ""));
    assert_eq!(stage.dead_letter().header("x-failure-kind"), "invalid");
    stage.send(job("a", "env MOOD; publish after; allocate 32"));
    assert_mentions(&stage.dead_letter().last_error(), &["memory"]);
    host.wait_for_log("calm");
    host.wait_for_log("publish denied");
    let status = stage.status();
    assert_eq!((&status["since"], &status["handlers"][0]["outcomes"]["ok"]), (&since, &json!(1)));
    assert_eq!(stage.subscriptions(), subscriptions);
    stage.finish(&host);
}

#[test]
fn components_come_and_go() {
    let stage = Stage::at_version_1();
    let (host, before) = (stage.run(), stage.project.read("leveret.toml"));
    stage.project.write("second.wasm", Release::doing("publish second").wasm).config(SPLIT);
    reload(&stage);
    stage.vhost.publish("jobs", "other.new", job("a", ""));
    assert_eq!(stage.vhost.take("notes").json()["text"], "second");
    // Its file is watched from now on.
    stage.project.write("second.wasm", Release::number(2).wasm);
    assert_eq!(host.wait_for_event("swapped", 1)["component"], "second");

    stage.project.write("leveret.toml", before);
    reload(&stage);
    stage.vhost.publish("jobs", "other.new", job("b", ""));
    host.wait_for_done("b");
    stage.project.leveret("rollback second").fails_with(&["no component `second`"]);
    stage.finish(&host);
}

#[test]
fn a_removed_consumer_finishes_its_work_and_an_added_one_gets_its_queue() {
    let stage = Stage::at_version_1().with_signs();
    let host = stage.run();
    stage.vhost.publish("jobs", "other.new", job("slow", "await /signs/go; publish slow"));
    host.wait_for_run("slow");
    stage.project.contract(NEW_QUEUE).contract("queues: { others: null }");
    reload(&stage);
    wait_until("the old consumer to go", || stage.vhost.consumers("others") == 0);

    stage.vhost.publish("jobs", "fresh.new", job("new", "publish new"));
    assert_eq!(stage.vhost.take("notes").json()["text"], "new");
    stage.project.write("signs/go", "");
    assert_eq!(stage.vhost.take("notes").json()["text"], "slow");
    assert_eq!(host.get("/readyz").status, 200);
    stage.finish(&host);
}

#[test]
fn a_key_that_is_newly_bound_to_a_consumed_queue_never_meets_the_old_routes() {
    let stage = Stage::at_version_1().contract("consumers: { other: { queue: work } }");
    let host = stage.run();
    // Until the reload, this queue alone takes the new key, so that each publish is routed.
    stage.vhost.declare_queue("tap", json!({}));
    stage.vhost.bind("jobs", "other.renamed", "tap");
    stage.project.contract("consumers: { other: { routingKey: other.renamed } }");
    let reloading = stage.project.spawn("reload", "");
    while reloading.is_running() {
        stage.vhost.publish("jobs", "other.renamed", job("early", ""));
    }
    reloading.finish().succeeds();
    stage.vhost.publish("jobs", "other.renamed", job("late", ""));
    host.wait_for_done("late");
    host.stop();
    assert_eq!(stage.vhost.count("dead"), 0);
}

#[test]
fn a_contract_and_a_file_that_need_each_other_go_in_together() {
    let (stage, v1) = (Stage::at_version_1(), Release::number(1));
    let host = stage.run();
    let mut v2 = Release::number(2);
    let names =
        Vec::from_iter(v2.wasm.windows(7).enumerate().filter(|(_, name)| name == b"\x06script").map(|(at, _)| at));
    names.into_iter().for_each(|at| v2.wasm[at + 1] = b'z');
    stage.put(&v2);
    host.wait_for_event("refused", 1);
    // A file that is refused does not hold up other changes.
    assert_mentions(&stage.project.leveret("reload").succeeds().stdout, &["puppet", "refused", "zcript"]);

    let contract = stage.project.read("contract.yaml");
    stage.project.write("contract.yaml", contract.replace("script", "zcript"));
    reload(&stage);
    assert_eq!(host.wait_for_event("swapped", 1)["from"], v1.digest);
    let answer = stage.project.pipe("call ask", json!({ "id": "a", "zcript": "" })).succeeds().json();
    assert_eq!(answer[0]["text"], "v2");
}

/// Makes a harmless change and a bad one together, and expects neither to be applied.
#[track_caller]
fn expect_refusal(stage: &Stage, host: &Process, reason: &[&str], spoil: impl FnOnce()) {
    let files = ["leveret.toml", "contract.yaml"].map(|file| (file, stage.project.read(file)));
    stage.project.config("components.puppet.allow.publish = []");
    spoil();
    stage.project.leveret("reload").fails_with(&["runs on as before"]).fails_with(reason);
    for (file, text) in files {
        stage.project.write(file, text);
    }
    stage.send(job("a", "publish granted"));
    assert_eq!(stage.vhost.take("notes").json()["text"], "granted");
    assert_eq!(host.events("reloaded").len(), 0);
}

#[test]
fn what_needs_a_restart_or_a_migration_is_refused_by_name() {
    let stage = Stage::at_version_1().config(r#"components.puppet.isolation = "message""#);
    let (host, project) = (stage.run(), &stage.project);
    let names = ["[broker] needs a restart", "[admin]", "`limits.guest_memory`", "`concurrency`"];
    expect_refusal(&stage, &host, &names, || {
        project.config(r#"broker.heartbeat = "3s""#).config(r#"admin.listen = "127.0.0.1:1""#);
        project.config(r#"limits.guest_memory = "1GiB""#).config("components.puppet.concurrency = 1000");
    });
    expect_refusal(&stage, &host, &["queue `work` needs a migration", "exchange `notes` needs a migration"], || {
        project.contract("{ queues: { work: { type: classic } }, exchanges: { notes: { type: direct } } }");
    });
    stage.finish(&host);
}

#[test]
fn a_mistake_anywhere_leaves_everything_as_it_was() {
    let stage = Stage::at_version_1();
    let (host, project) = (stage.run(), &stage.project);
    expect_refusal(&stage, &host, &["timeuot"], || _ = project.config(r#"components.puppet.timeuot = "1s""#));
    expect_refusal(&stage, &host, &["contract.yaml"], || _ = project.write("contract.yaml", "name: ["));
    expect_refusal(&stage, &host, &["second.wasm does not exist"], || _ = project.config(SPLIT));
    expect_refusal(&stage, &host, &["typo.wasm does not exist"], || {
        project.config(r#"components.puppet.path = "typo.wasm""#);
    });
    expect_refusal(&stage, &host, &["does not fit the contract", "script"], || {
        project.contract("messages: { job: { payload: { properties: { script: { type: integer } } } } }");
    });
    stage.finish(&host);
}

#[test]
fn a_refusal_by_the_broker_leaves_no_consumer_and_no_binding() {
    let stage = Stage::at_version_1();
    let (host, project) = (stage.run(), &stage.project);
    stage.vhost.declare_queue("fresh", json!({ "x-max-length": 5 }));
    expect_refusal(&stage, &host, &["queue `fresh`", "x-max-length"], || _ = project.contract(NEW_QUEUE));
    stage.vhost.delete_queue("fresh");

    // The first new queue is subscribed to, and the second is someone else's alone.
    stage.vhost.declare_queue("taken", json!({}));
    let (rival, options) =
        (stage.vhost.connect(), lapin::options::BasicConsumeOptions { exclusive: true, ..Default::default() });
    let _consumer = crate::support::block_on(async {
        rival.create_channel().await?.basic_consume("taken".into(), "".into(), options, Default::default()).await
    })
    .unwrap();
    expect_refusal(&stage, &host, &["cannot consume queue `taken`"], || {
        project.contract(NEW_QUEUE);
        project
            .contract("{ queues: { taken: { type: classic, onPoison: drop } }, consumers: { raw: { queue: taken } } }");
    });
    wait_until("the new consumer to go", || stage.vhost.consumers("fresh") == 0);
    let bindings = stage.vhost.api("GET", "queues", "fresh/bindings", json!(null));
    assert!(bindings.as_array().unwrap().iter().all(|binding| binding["source"] == ""), "{bindings}");
    assert_eq!(stage.vhost.consumers("others"), 1);
}

#[test]
fn reloads_under_load_lose_and_repeat_nothing() {
    let stage = Stage::at_version_1();
    let host = stage.run();
    let mut reloads = 0;
    let sent = stage.send_until("six reloads", || {
        reloads += 1;
        stage.project.config(&format!("components.puppet = {{ concurrency = {reloads}, prefetch = {} }}", 5 * reloads));
        reload(&stage);
        reloads == 6
    });
    stage.expect_each_once(sent);
    stage.finish(&host);
}

#[test]
fn swaps_and_reloads_give_back_the_old_versions_code_and_instances() {
    let stage = Stage::at_version_1();
    let host = stage.run();
    let compiled_files = || {
        let maps = fs::read_to_string(format!("/proc/{}/maps", host.pid())).unwrap();
        let files = maps.lines().filter_map(|line| line.rsplit_once('/')).filter(|(_, file)| file.contains(".cwasm"));
        files.map(|(_, file)| file.to_owned()).collect::<std::collections::BTreeSet<_>>().len()
    };
    let before = host.resident_mib();
    for (round, command) in ["reload", "deploy puppet v2.wasm", "reload", "rollback puppet"].into_iter().enumerate() {
        stage.project.write("v2.wasm", Release::number(2).wasm);
        stage.send(job(&round.to_string(), "leak 150"));
        host.wait_for_done(&round.to_string());
        assert!(host.resident_mib() > before + 100);
        stage.project.leveret(command).succeeds();
        wait_until("the old version to go", || host.resident_mib() < before + 75 && compiled_files() == 1);
    }
}
