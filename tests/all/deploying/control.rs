//! `deploy`, `rollback` and `status`, and the socket that they use.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Release, Stage, assert_mentions, http, job, json};

#[test]
fn deploy_exits_by_the_verdict_and_rollback_steps_back_through_the_versions() {
    let stage = Stage::at_version_1();
    let (project, [v1, v2, v3]) = (&stage.project, [1, 2, 3].map(Release::number));
    let host = stage.run();
    assert_mentions(&stage.deploy(&v2).succeeds().stdout, &[&v1.digest, &v2.digest]);
    assert_eq!(stage.version(), "v2");
    assert_mentions(&stage.deploy(&v2).succeeds().stdout, &["already runs"]);
    project.leveret("deploy puppet contract.yaml").fails_with(&["not a WebAssembly file", &v2.digest]);
    project.leveret("deploy puppet absent.wasm").fails_with(&["cannot read absent.wasm"]);
    project.leveret("deploy pupet puppet.wasm").fails_with(&["no component `pupet`", "puppet"]);
    stage.deploy(&v3).succeeds();

    // A mistake in the config must not stand in the way.
    let config = project.read("leveret.toml");
    project.write("leveret.toml", format!("{config}\n[half"));
    project.leveret("rollback puppet").succeeds();
    project.write("leveret.toml", config);
    assert_eq!(stage.version(), "v2");
    project.leveret("rollback puppet").succeeds();
    assert_eq!(stage.version(), "v1");
    project.leveret("rollback puppet").fails_with(&["no earlier version"]);

    for (change, from, to) in
        [("swapped", &v1, &v2), ("swapped", &v2, &v3), ("rolled back", &v3, &v2), ("rolled back", &v2, &v1)]
    {
        host.wait_for_change(change, from, to);
    }
    assert_eq!(fs::read(project.path("puppet.wasm")).unwrap(), v1.wasm, "the component's own file is left alone");
    stage.finish(&host);
}

#[test]
fn status_shows_the_version_the_calls_in_flight_the_outcomes_and_the_latency() {
    let stage = Stage::at_version_1().with_signs();
    let host = stage.run();
    for (id, script) in [("a", "sleep 30"), ("b", "sleep 30"), ("c", "refuse no"), ("d", "await /signs/go")] {
        stage.send(job(id, script));
    }
    stage.dead_letter();
    host.wait_for_run("d");
    let v2 = Release::number(2);
    stage.deploy(&v2).succeeds();

    let status = host.wait_for("three jobs to end", || Some(stage.status()).filter(|status| status["in_flight"] == 1));
    let work = &status["handlers"][0];
    assert_eq!(status["digest"], v2.digest);
    assert!(status["since"].as_str().unwrap().ends_with('Z'));
    assert_eq!((&work["outcomes"]["ok"], &work["outcomes"]["non-retryable"]), (&json!(2), &json!(1)));
    assert!(work["latency"]["total_seconds"].as_f64().unwrap() >= 0.06);
    let table = stage.project.leveret("status").succeeds().stdout;
    assert_mentions(&table, &["ready", "puppet", &v2.digest[..19], "IN FLIGHT", "NON-RETRYABLE", "P99"]);
}

#[test]
fn only_the_owner_can_open_the_socket_and_the_port_changes_nothing() {
    // A folder that is open to all, so that the socket's own mode counts.
    let stage = Stage::at_version_1().config(r#"state = "open""#);
    fs::create_dir(stage.project.path("open")).unwrap();
    let host = stage.run();
    let mode = |file| fs::metadata(stage.project.path(file)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("open/control.sock"), mode("open/versions")), (0o600, 0o700));
    for method in ["POST", "PUT", "DELETE"] {
        assert_eq!(http(&host.admin_address(), method, "/readyz", &[], "").unwrap().status, 405);
    }
}

#[test]
fn the_socket_works_in_a_folder_whose_path_is_too_long_for_one() {
    let stage = Stage::at_version_1().config(&format!("state = {:?}", "deep/".repeat(40)));
    let _host = stage.run();
    assert_eq!(stage.status()["digest"], Release::number(1).digest);
}

#[test]
fn a_command_says_when_no_host_is_running() {
    let stage = Stage::at_version_1();
    stage.project.leveret("status").fails_with(&["no host is running", "leveret run"]);
    stage.run().kill();
    stage.project.leveret("reload").fails_with(&["no host is running"]);
}
