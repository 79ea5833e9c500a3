//! The cache of compiled code.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use crate::support::{Output, Process, Project, Stage, job, job_json};

/// Runs a command that is left to find its cache through the config.
fn run(project: &Project, arguments: &str) -> Output {
    let input = job_json("a", "").to_string();
    Process::spawn(project.command(arguments).env_remove("LEVERET_CACHE_DIR"), input).finish()
}

fn entry(project: &Project) -> PathBuf {
    let mut files = fs::read_dir(project.path("code")).unwrap().map(|file| file.unwrap().path());
    files.find(|path| path.extension().is_some_and(|extension| extension == "cwasm")).unwrap()
}

#[test]
fn precompile_fills_a_private_cache_whose_damage_is_repaired() {
    let project = Project::of_guest("puppet");
    run(project.config("cache = 'code'"), "precompile").succeeds();
    let entry = entry(&project);
    let (code, file) = (fs::read(&entry).unwrap(), fs::metadata(&entry).unwrap());
    assert_eq!((fs::metadata(project.path("code")).unwrap().mode() & 0o777, file.mode() & 0o777), (0o700, 0o600));

    run(&project, "invoke work").succeeds();
    assert_eq!(fs::metadata(&entry).unwrap().ino(), file.ino(), "the entry is used as it is");

    let mut damaged = code.clone();
    damaged[code.len() / 2] ^= 1;
    fs::write(&entry, damaged).unwrap();
    run(&project, "invoke work").succeeds();
    assert!(fs::read(&entry).unwrap() == code);

    fs::set_permissions(project.path("code"), Permissions::from_mode(0o777)).unwrap();
    run(&project, "precompile").fails_with(&["another user can write"]);
}

#[test]
fn the_host_runs_where_nothing_is_writable() {
    let stage = Stage::new();
    // Not even root can make a folder inside a file.
    let nowhere = stage.project.path("leveret.toml/nowhere");
    let places = ["LEVERET_CACHE_DIR", "HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"];
    let host = Process::spawn(stage.project.command("run").envs(places.map(|name| (name, &nowhere))), "");
    host.wait_until_ready(1);
    stage.send(job("a", ""));
    host.wait_for_done("a");
    stage.finish(&host);
}
