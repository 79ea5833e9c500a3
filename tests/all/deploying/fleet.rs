//! Components that come from an OCI registry.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use super::registry::{PASSWORD, Registry};
use crate::support::{Output, Process, Project, Release, Stage, assert_mentions, job_json, json, wait_until};

/// Starts a command with a cache and Docker's folder of the project's own, as on a machine of its own.
fn spawn(project: &Project, arguments: &str, input: impl ToString) -> Process {
    let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
    let mut command = project.command(arguments);
    command.env("LEVERET_CACHE_DIR", "cache").env("DOCKER_CONFIG", "docker").env("PATH", path);
    Process::spawn(&mut command, input.to_string())
}

fn run(project: &Project) -> Process {
    let host = spawn(project, "run", "");
    host.wait_until_ready(1);
    host
}

fn check(project: &Project) -> Output {
    spawn(project, "check", "").finish()
}

fn project_on(reference: &str) -> Project {
    let project = Project::of_guest("puppet");
    project.follow(reference);
    project
}

#[test]
fn two_hosts_follow_a_tag_forward_and_back_under_load() {
    let (registry, stage, [v1, v2]) = (Registry::open(), Stage::new(), [1, 2].map(Release::number));
    let first = registry.push("live", &v1);
    let other = project_on(&registry.reference(":live"));
    other.connect_to(&stage.vhost.url());
    stage.project.follow(&registry.reference(":live"));
    let hosts = [run(&stage.project), run(&other)];
    let swapped = |times| hosts.iter().all(|host| host.events("swapped").len() == times);

    // A tag that stands still costs a HEAD.
    wait_until("some polls", || registry.answered("HEAD", "/manifests/live") >= 4);
    assert_eq!((registry.answered("GET", "/manifests/"), registry.answered("GET", "/blobs/")), (2, 2));

    let mut push = Some(|| registry.push("live", &v2));
    stage.expect_each_once(
        stage.send_until("both hosts to swap", || push.take().map(|push| push()).is_none() && swapped(1)),
    );
    assert_eq!(stage.version(), "v2");

    registry.oras(&format!("tag {} live", registry.reference(&format!("@{first}"))));
    stage.expect_each_once(stage.send_until("both hosts to swap back", || swapped(2)));
    for host in &hosts {
        host.wait_for_change("swapped", &v1, &v2);
        host.wait_for_change("swapped", &v2, &v1);
        assert!(!host.messages("done ").is_empty(), "each host took part");
    }
    hosts[1].stop();
    stage.finish(&hosts[0]);
}

#[test]
fn a_pin_holds_while_the_tag_moves_and_a_reload_moves_the_pin() {
    let (registry, stage) = (Registry::open(), Stage::new());
    let [first, second] = [1, 2].map(|number| registry.push("live", &Release::number(number)));
    stage.project.follow(&registry.reference(&format!(":live@{first}")));
    let _host = run(&stage.project);
    assert_eq!(stage.version(), "v1");

    stage.project.follow(&registry.reference(":absent"));
    stage.project.leveret("reload").fails_with(&["shop/puppet:absent", "does not have it"]);
    stage.project.follow(&registry.reference(&format!("@{second}")));
    stage.project.leveret("reload").succeeds();
    assert_eq!(stage.version(), "v2");
}

#[test]
fn with_the_registry_down_a_host_serves_on_and_starts_from_its_cache() {
    let (registry, stage) = (Registry::open(), Stage::new());
    registry.push("live", &Release::number(1));
    stage.project.follow(&registry.reference(":live"));
    let host = run(&stage.project);
    registry.stop();
    host.wait_for_log("cannot pull; keeping the cached copy");
    assert_eq!(stage.version(), "v1");
    host.kill();

    fs::remove_dir_all(stage.project.path("leveret.state")).unwrap();
    let host = run(&stage.project);
    assert_eq!(stage.version(), "v1");
    host.kill();

    // The state folder alone is enough too.
    fs::remove_dir_all(stage.project.path("cache")).unwrap();
    run(&stage.project).stop();
    check(&stage.project).fails_with(&["cannot pull", &registry.address, "cannot be reached"]);
}

#[test]
fn a_bad_push_is_refused_or_rolled_back_and_stays_so() {
    let (registry, stage) = (Registry::open(), Stage::new().config(r#"canary = "50%""#));
    registry.push("live", &Release::number(1));
    stage.project.follow(&registry.reference(":live"));
    let host = run(&stage.project);
    registry.push("live", &Release { wasm: b"garbage".into(), digest: String::new() });
    host.wait_for_event("refused", 1);
    registry.push("live", &Release::doing("panic boom"));
    stage.expect_each_once(stage.send_until("the rollback", || !host.events("rolled back").is_empty()));
    stage.finish(&host);

    let stage = stage.config(r#"canary = "off""#);
    let _host = run(&stage.project);
    assert_eq!(stage.version(), "v1");
}

#[test]
fn check_invoke_and_precompile_pull_too() {
    let (registry, v2) = (Registry::open(), Release::number(2));
    let project = project_on(&registry.reference(":live"));
    registry.push("live", &Release::number(1));
    assert_mentions(&check(&project).succeeds().stdout, &["1 component"]);

    // With no media types, as a bare `oras push` leaves it.
    registry.folder.write("bare.wasm", &v2.wasm);
    registry.push_files("live", "bare.wasm");
    let invoked = spawn(&project, "invoke ask", job_json("a", "")).finish().succeeds().json();
    assert_eq!(invoked[0]["response"]["text"], "v2");
    assert_mentions(&spawn(&project, "precompile", "").finish().succeeds().stdout, &[&v2.digest]);
    assert_eq!(registry.answered("GET", "/blobs/"), 2);
}

#[test]
fn what_does_not_match_its_digest_or_is_too_large_or_is_no_component_is_not_kept() {
    let (registry, v1) = (Registry::open(), Release::number(1));
    let (project, manifest) = (project_on(&registry.reference(":live")), registry.push("live", &v1));
    project.config(r#"registry.max_size = "1KiB""#);
    check(&project).fails_with(&["over the limit", "max_size"]);
    assert_eq!(registry.answered("GET", "/blobs/"), 0);
    project.config(r#"registry.max_size = "10MiB""#);

    registry.tamper(&v1.digest, |wasm| *wasm = Release::number(2).wasm);
    check(&project).fails_with(&[&v1.digest, "what arrived has the digest", &Release::number(2).digest]);
    registry.tamper(&v1.digest, |wasm| wasm.push(0));
    check(&project).fails_with(&["sends more than"]);
    registry.tamper(&manifest, |text| text.push(b' '));
    project.follow(&registry.reference(&format!("@{manifest}")));
    check(&project).fails_with(&["a manifest whose digest is"]);

    registry.push_files("notes", "wasm.json");
    project.follow(&registry.reference(":notes"));
    check(&project).fails_with(&["0 WebAssembly layers", "application/wasm"]);
    assert_eq!(fs::read_dir(project.path("cache/oci")).unwrap().count(), 0);

    fs::set_permissions(project.path("cache/oci"), fs::Permissions::from_mode(0o777)).unwrap();
    check(&project).fails_with(&["another user can write"]);
    project.config(r#"components.puppet.path = "puppet.wasm""#);
    check(&project).fails_with(&["components.puppet.path", "`oci`"]);
}

#[test]
fn a_private_registry_takes_its_authority_and_dockers_credentials() {
    let registry = Registry::guarded();
    registry.push("live", &Release::number(1));
    let project = project_on(&format!("https://{}", registry.reference(":live")));
    check(&project).fails_with(&["set `ca` under [registry]"]);
    project.config(&format!("registry.ca = {:?}", registry.folder.path("ca.pem")));
    check(&project).fails_with(&["401", "docker login"]);

    let wrong = json!({ "auths": { &registry.address: { "username": "ci", "password": "wrong-wrong" } } });
    let refused = check(project.write("docker/config.json", wrong.to_string())).fails_with(&["401"]);
    assert!(!refused.stderr.contains("wrong-wrong"));

    project.write("docker/config.json", json!({ "credHelpers": { &registry.address: "vault" } }).to_string());
    check(&project).fails_with(&["config.json", "not on PATH"]);
    let answer = json!({ "Username": "ci", "Secret": PASSWORD });
    project.write("bin/docker-credential-vault", format!("#!/bin/sh\ncat >/dev/null\necho '{answer}'\n"));
    fs::set_permissions(project.path("bin/docker-credential-vault"), fs::Permissions::from_mode(0o755)).unwrap();
    check(&project).succeeds();

    fs::remove_dir_all(project.path("cache/oci")).unwrap();
    registry.oras(&format!("login {} --registry-config {}", registry.address, project.path("login.json").display()));
    check(project.write("docker/config.json", project.read("login.json"))).succeeds();
}

/// Serves HTTP on loopback for the rest of the run. `answer` gets a whole request, and gives a status line and headers, and a body.
fn serve(answer: impl Fn(&str) -> (String, String) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (mut reader, mut request) = (BufReader::new(&stream), String::new());
            while reader.read_line(&mut request).unwrap() > 2 {}
            let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            reader.take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
            let (head, body) = answer(&request);
            write!(&stream, "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
                .unwrap();
        }
    });
    address
}

#[test]
fn a_token_is_fetched_as_hosted_registries_ask_and_does_not_follow_a_redirect() {
    let registry = Registry::open();
    registry.push("live", &Release::number(1));
    let onward = |to: &str, request: &str| {
        (format!("307 Elsewhere\r\nlocation: http://{to}{}", request.split(' ').nth(1).unwrap()), String::new())
    };
    let real = registry.address.clone();
    let storage = serve(move |request| match request.contains("authorization") {
        true => ("400 Leaked".into(), String::new()),
        false => onward(&real, request),
    });
    let tokens = serve(|request| {
        let known = ["Basic Y2k6cHc=", "refresh_token=kept"].iter().any(|proof| request.contains(proof));
        let scoped = request.contains("scope=repository%3Ashop%2Fpuppet%3Apull&service=front");
        (if known && scoped { "200 OK" } else { "401 No" }.into(), r#"{"access_token": "pass"}"#.into())
    });
    let front = serve(move |request| match request.contains("authorization: Bearer pass") {
        true => onward(&storage, request),
        false => {
            (format!("401 No\r\nwww-authenticate: Bearer realm=\"http://{tokens}/t\",service=\"front\""), String::new())
        }
    });

    let project = project_on(&format!("{front}/shop/puppet:live"));
    check(&project).fails_with(&["token server answers 401", "docker login"]);
    for login in [json!({ "auth": "Y2k6cHc=" }), json!({ "identitytoken": "kept" })] {
        check(project.write("docker/config.json", json!({ "auths": { &front: login } }).to_string())).succeeds();
        fs::remove_dir_all(project.path("cache/oci")).unwrap();
    }
}
