//! A component's own file changes under a running host.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{Release, Stage, assert_mentions, job, job_json, json};

#[test]
fn a_write_a_rename_and_a_link_flip_each_swap_on_the_same_consumers() {
    // With a fixed window, nothing else has a reason to replace a consumer.
    let stage = Stage::at_version_1().config("components.puppet.prefetch = 50");
    let (project, [v1, v2, v3, v4, v5]) = (&stage.project, [1, 2, 3, 4, 5].map(Release::number));
    let host = stage.run();
    let subscriptions = stage.subscriptions();
    assert_eq!(subscriptions.len(), 5);
    let expect_swap = |from: &Release, to: &Release, name: &str| {
        let swapped = || host.events("swapped").last().is_some_and(|line| line["to"] == to.digest);
        stage.expect_each_once(stage.send_until("the swap", swapped));
        host.wait_for_change("swapped", from, to);
        assert_eq!(stage.version(), name);
    };

    project.write("puppet.wasm", &v2.wasm);
    expect_swap(&v1, &v2, "v2");
    stage.put(&v3);
    expect_swap(&v2, &v3, "v3");

    // As a Kubernetes volume has it: the file is a link through `..data`, and only that link changes.
    let point = |link: &str, target: &str| {
        symlink(target, project.path("link")).unwrap();
        fs::rename(project.path("link"), project.path(link)).unwrap();
    };
    project.write("four/puppet.wasm", &v4.wasm).write("five/puppet.wasm", &v5.wasm);
    point("..data", "four");
    point("puppet.wasm", "..data/puppet.wasm");
    expect_swap(&v3, &v4, "v4");
    point("..data", "five");
    expect_swap(&v4, &v5, "v5");

    assert_eq!(stage.subscriptions(), subscriptions);
    stage.finish(&host);
}

#[test]
fn a_call_in_flight_finishes_on_the_version_that_it_began_on() {
    let stage = Stage::at_version_1().with_signs();
    let host = stage.run();
    stage.ask(job("slow", "await /signs/go"));
    host.wait_for_run("slow");

    stage.put(&Release::number(2));
    host.wait_for_event("swapped", 1);
    assert_eq!(stage.version(), "v2");
    assert_eq!(stage.status()["in_flight"], 1);
    stage.project.write("signs/go", "");
    assert_eq!(stage.vhost.take("replies").json(), json!({ "text": "v1" }));
    assert_eq!(host.runs("slow"), [1]);
    stage.finish(&host);
}

#[test]
fn a_file_that_cannot_serve_is_refused_with_the_reason_and_the_old_version_stays() {
    let stage = Stage::at_version_1();
    let host = stage.run();
    let whole = Release::number(2).wasm;
    let mut corrupt = whole.clone();
    corrupt[whole.len() / 4..whole.len() / 2].fill(0xff);
    let mut other_field = whole.clone();
    let names = whole.windows(7).enumerate().filter(|(_, bytes)| bytes == b"\x06script");
    names.for_each(|(at, _)| other_field[at + 1] = b'z');

    let files: [(&[u8], &[&str]); 7] = [
        (&whole[..whole.len() / 2], &["not a valid component"]),
        (&corrupt, &["not a valid component"]),
        (b"", &["not a WebAssembly file"]),
        (b"<html>404</html>", &["not a WebAssembly file"]),
        (b"\0asm\x01\0\0\0", &["core WebAssembly module"]),
        (b"\0asm\x0d\0\x01\0", &["does not export contract:jobs/work"]),
        (&other_field, &["does not fit the contract", "zcript"]),
    ];
    for (number, (wasm, reason)) in (1..).zip(files) {
        stage.put(&Release { wasm: wasm.into(), digest: String::new() });
        let refusal = host.wait_for_event("refused", number);
        assert_mentions(refusal["reason"].as_str().unwrap(), reason);
        assert_eq!(refusal["serving"], Release::number(1).digest);
        assert_eq!(stage.version(), "v1");
    }
    fs::remove_file(stage.project.path("puppet.wasm")).unwrap();
    assert_eq!(stage.version(), "v1");
    assert_eq!(stage.status()["swaps"], json!({ "accepted": 0, "refused": 7, "rolled_back": 0 }));

    stage.project.write("puppet.wasm", &whole);
    host.wait_for_event("swapped", 1);
    assert_eq!(stage.version(), "v2");
}

#[test]
fn a_new_version_has_only_the_components_grants() {
    let stage = Stage::at_version_1();
    let host = stage.run();
    stage.deploy(&Release::doing("publish-job extra")).succeeds();
    stage.project.pipe("call ask", job_json("a", "")).succeeds();
    host.wait_for_log("publish denied");
    stage.finish(&host);
}

#[test]
fn with_swap_off_only_a_restart_changes_the_version() {
    let stage = Stage::at_version_1().config(
        r#"swap = "off"
        components.puppet.handles = ["work", "stamped", "raw", "ask"]
        components.witness = { path = "puppet.wasm", handles = ["other"], swap = "on" }"#,
    );
    let host = stage.run();
    stage.put(&Release::number(2));
    // The other component shares the file, so its swap shows that the change has been seen.
    assert_eq!(host.wait_for_event("swapped", 1)["component"], "witness");
    stage.deploy(&Release::number(3)).fails_with(&["swap = \"off\""]);
    stage.project.leveret("rollback puppet").fails_with(&["no earlier version"]);
    assert_eq!(stage.version(), "v1");
    host.stop();

    let _host = stage.run();
    assert_eq!(stage.version(), "v2");
}
