//! Which version a host comes back with.

use std::fs;
use std::time::Instant;

use crate::support::{Process, Release, Stage, Value, wait_until};

fn crash_and_restart(stage: &Stage, host: Process) -> Process {
    host.kill();
    stage.run()
}

#[test]
fn a_deployed_version_and_its_history_outlast_a_kill() {
    let stage = Stage::at_version_1();
    let host = stage.run();
    stage.deploy(&Release::number(2)).succeeds();
    let host = crash_and_restart(&stage, host);
    assert_eq!(stage.version(), "v2");

    stage.project.leveret("rollback puppet").succeeds();
    let _host = crash_and_restart(&stage, host);
    assert_eq!(stage.version(), "v1");
}

#[test]
fn a_file_that_was_rolled_back_or_refused_does_not_come_back() {
    let stage = Stage::at_version_1();
    let host = stage.run();
    stage.put(&Release::number(2));
    host.wait_for_event("swapped", 1);
    stage.project.leveret("rollback puppet").succeeds();
    let host = crash_and_restart(&stage, host);
    assert_eq!(stage.version(), "v1");
    stage.project.leveret("reload").succeeds();
    assert_eq!(stage.version(), "v1");

    stage.project.write("puppet.wasm", "garbage");
    host.wait_for_event("refused", 1);
    let host = crash_and_restart(&stage, host);
    host.wait_for_event("refused", 1);
    assert_eq!(stage.version(), "v1");

    fs::remove_file(stage.project.path("puppet.wasm")).unwrap();
    let _host = crash_and_restart(&stage, host);
    assert_eq!(stage.version(), "v1");
}

#[test]
fn a_file_put_there_while_the_host_was_down_is_a_new_version() {
    let (stage, [v2, v3]) = (Stage::at_version_1(), [2, 3].map(Release::number));
    let host = stage.run();
    stage.deploy(&v2).succeeds();
    host.stop();
    stage.put(&v3);
    let host = stage.run();
    host.wait_for_change("swapped", &v2, &v3);
    assert_eq!(stage.version(), "v3");
    stage.project.leveret("rollback puppet").succeeds();
    assert_eq!(stage.version(), "v2");
}

#[test]
fn a_kill_at_any_moment_of_a_change_leaves_the_version_before_it_or_after_it() {
    let (stage, releases) = (Stage::at_version_1(), [1, 2].map(Release::number));
    let mut host = stage.run();
    let change = |active: usize| match active {
        0 => stage.begin_deploy(&releases[1], ""),
        _ => stage.project.spawn("rollback puppet", ""),
    };
    (0..2).for_each(|active| drop(change(active).finish().succeeds()));
    // Now that both are compiled, this is how long a change takes.
    let began = Instant::now();
    change(0).finish().succeeds();
    let (span, mut active, mut random) = (began.elapsed(), 1, fastrand::Rng::with_seed(6));

    for _ in 0..10 {
        let command = change(active);
        std::thread::sleep(span.mul_f64(random.f64()));
        host.kill();
        let confirmed = command.finish().code == Some(0);
        host = stage.run();
        let digest = stage.status()["digest"].take();
        let now = releases.iter().position(|release| digest == release.digest).unwrap();
        assert!(now != active || !confirmed, "a change that was confirmed is undone");
        active = now;
    }
}

#[test]
fn the_state_folder_has_a_format_and_keeps_six_versions() {
    let stage = Stage::at_version_1();
    let host = stage.run();
    (2..=7).for_each(|number| drop(stage.deploy(&Release::number(number)).succeeds()));
    host.stop();
    let file = "leveret.state/state.json";
    let mut state: Value = serde_json::from_str(&stage.project.read(file)).unwrap();
    assert_eq!(state["format"], 1);
    assert_eq!(fs::read_dir(stage.project.path("leveret.state/versions")).unwrap().count(), 6);

    let copy = format!("leveret.state/versions/{}.wasm", &Release::number(7).digest["sha256:".len()..]);
    stage.project.write(&copy, Release::number(6).wasm).leveret("run").fails_with(&["damaged", "state folder"]);
    state["format"] = 2.into();
    stage.project.write(file, state.to_string()).leveret("run").fails_with(&[file, "format 2"]);
    stage.project.write(file, "{").leveret("run").fails_with(&[file, "damaged", "delete it"]);
}

#[test]
fn a_version_that_cannot_be_written_down_is_refused_but_a_rollback_still_holds() {
    let stage = Stage::at_version_1();
    let _host = stage.run();
    stage.deploy(&Release::number(2)).succeeds();
    // Unlike a folder's mode, this stops root too.
    fs::remove_file(stage.project.path("leveret.state/state.json")).unwrap();
    fs::create_dir(stage.project.path("leveret.state/state.json")).unwrap();
    stage.deploy(&Release::number(3)).fails_with(&["state folder cannot be written"]);
    assert_eq!(stage.version(), "v2");

    stage.project.leveret("rollback puppet").fails_with(&["for now", "a restart"]);
    stage.project.leveret("reload").succeeds();
    assert_eq!(stage.version(), "v1");
}

#[test]
fn a_host_that_starts_beside_another_takes_over_the_state_folder_when_that_one_stops() {
    let (stage, [v2, v3]) = (Stage::at_version_1(), [2, 3].map(Release::number));
    let (old, new) = (stage.run(), stage.run());
    new.wait_for_log("another host is using it");
    stage.put(&v2);
    for host in [&old, &new] {
        host.wait_for_event("swapped", 1);
    }
    old.stop();
    wait_until("the socket to answer", || stage.project.leveret("status").code == Some(0));
    stage.deploy(&v3).succeeds();
    let _host = crash_and_restart(&stage, new);
    assert_eq!(stage.version(), "v3");
    stage.project.leveret("rollback puppet").succeeds();
    assert_eq!(stage.version(), "v2");
}
