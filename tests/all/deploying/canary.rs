//! A version on trial.

use crate::support::{Process, Release, Stage, Value, assert_mentions, job, job_json, wait_until};

/// Starts a host, and a trial on it. Gives the host and the `deploy` command.
fn begin_trial(stage: &Stage, candidate: &Release, options: &str) -> (Process, Process) {
    let host = stage.run();
    let deploy = stage.begin_deploy(candidate, options);
    host.wait_for_change("canary started", &Release::number(1), candidate);
    (host, deploy)
}

/// Expects that a candidate is rolled back, and that no message is the worse for it.
fn harms_no_message(stage: &Stage, steps: &str, reason: &[&str]) {
    let candidate = Release::doing(steps);
    let (host, deploy) = begin_trial(stage, &candidate, "--canary 30%");
    let sent = stage.send_until("the verdict", || !deploy.is_running());
    deploy.finish().fails_with(&["rolled back"]).fails_with(reason);
    host.wait_for_change("rolled back", &candidate, &Release::number(1));

    stage.expect_each_once(sent);
    assert_eq!(stage.version(), "v1");
    stage.finish(&host);
    let runs = host.messages("run ");
    assert!(runs.len() > sent + 1, "some messages ran twice");
    assert!(runs.iter().all(|run| run.ends_with("attempt 1")), "no retry was spent");
}

#[test]
fn a_candidate_that_panics_on_every_message_is_rolled_back_with_the_dlq_empty() {
    // What it published before it failed is never sent.
    harms_no_message(&Stage::at_version_1(), "publish stray; panic boom", &["trap", "boom"]);
}

#[test]
fn a_candidate_that_fails_retryably_is_rolled_back_and_spends_no_retry() {
    let stage = Stage::at_version_1().contract("queues: { work: { retry: { mode: ttl-backoff } } }");
    harms_no_message(&stage, "fail no database", &["retryable", "no database"]);
}

#[test]
fn a_candidate_that_hangs_is_rolled_back() {
    // On a busy machine the stable version may time out too, and is then retried.
    let stage = Stage::at_version_1().contract("queues: { work: { retry: { mode: ttl-backoff, maxRetries: 20 } } }");
    stage.project.config(r#"components.puppet.timeout = "4s""#);
    let (host, deploy) = begin_trial(&stage, &Release::doing("sleep 600000"), "--canary 30%");
    stage.send_numbered(0..80, "");
    deploy.finish().fails_with(&["rolled back", "timeout"]);
    stage.expect_each_once(80);
    stage.finish(&host);
}

#[test]
fn a_candidates_invalid_response_is_replaced_by_the_stable_versions() {
    let stage = Stage::at_version_1();
    let (host, deploy) = begin_trial(&stage, &Release::doing("answer"), "--canary 90%");
    wait_until("the verdict", || {
        stage.ask(job("a", ""));
        assert_eq!(stage.vhost.take("replies").json()["text"], "v1");
        !deploy.is_running()
    });
    deploy.finish().fails_with(&["rolled back", "invalid"]);
    stage.finish(&host);
}

#[test]
fn a_candidates_refusals_stand_and_count_against_it() {
    let stage = Stage::at_version_1();
    let (host, deploy) = begin_trial(&stage, &Release::doing("refuse too strict"), "--canary 30%");
    let sent = stage.send_until("the verdict", || !deploy.is_running());
    deploy.finish().fails_with(&["rolled back", "too strict"]);
    wait_until("every job to end", || (stage.vhost.count("notes") + stage.vhost.count("dead")) as usize == sent);
    assert_eq!(stage.dead_letter().last_error(), "too strict");
    host.stop();
    assert_eq!(host.messages("run ").len(), sent, "no message ran twice");
}

#[test]
fn a_candidates_declared_error_stands_and_counts_as_a_success() {
    let stage = Stage::at_version_1();
    let (_host, deploy) = begin_trial(&stage, &Release::doing("busy"), "--canary 90% --successes 1");
    wait_until("a declared error", || stage.project.pipe("call ask", job_json("a", "")).stdout.contains("BUSY"));
    deploy.finish().succeeds();
}

#[test]
fn a_good_candidate_gets_its_share_and_is_promoted() {
    let (stage, candidate) = (Stage::at_version_1(), Release::doing("answer v2; say tried"));
    let (host, deploy) = begin_trial(&stage, &candidate, "--canary 20% --successes 250");
    stage.send_numbered(0..500, "");
    stage.expect_each_once(500);
    let canary = stage.status()["canary"].take();
    // Six standard deviations either way.
    assert!((46..154).contains(&canary["successes"].as_u64().unwrap()), "{canary}");
    assert_mentions(&stage.project.leveret("status").stdout, &[&candidate.digest[..19], "20%", "of 250"]);

    let sent = stage.send_until("the verdict", || !deploy.is_running());
    deploy.finish().succeeds();
    assert!(host.events("tried").len() >= 250);
    host.wait_for_change("swapped", &Release::number(1), &candidate);
    assert_eq!((stage.version().as_str(), stage.status()["canary"].take()), ("v2", Value::Null));
    stage.expect_each_once(sent);
    stage.finish(&host);
}

#[test]
fn a_good_candidate_outlasts_an_outage_and_is_promoted_after_it() {
    let retry = "{ mode: ttl-backoff, maxRetries: 1000, initialDelayMs: 500, maxDelayMs: 500 }";
    let stage = Stage::at_version_1().with_signs().contract(&format!("queues: {{ work: {{ retry: {retry} }} }}"));
    let (host, deploy) = begin_trial(&stage, &Release::number(2), "--canary 50% --successes 20");
    stage.send_numbered(0..150, "need /signs/bank");
    wait_until("many failures", || stage.status()["canary"]["failures"].as_u64().expect("it is on trial") >= 100);

    stage.project.write("signs/bank", "");
    deploy.finish().succeeds();
    stage.expect_each_once(150);
    assert_eq!(stage.version(), "v2");
    stage.finish(&host);
}

#[test]
fn the_configs_canary_tries_every_new_file_and_a_restart_does_not_retry_a_loser() {
    let stage = Stage::at_version_1().config(r#"canary = { share = "50%", successes = 10 }"#);
    let ([v1, v2, v3], bad) = ([1, 2, 3].map(Release::number), Release::doing("panic boom"));
    let host = stage.run();
    stage.put(&bad);
    stage.expect_each_once(stage.send_until("the rollback", || !host.events("rolled back").is_empty()));
    host.kill();

    let host = stage.run();
    assert_eq!(stage.version(), "v1");
    stage.put(&v2);
    assert_eq!(host.wait_for_event("canary started", 1)["to"], v2.digest);
    host.kill();

    // A trial that had no verdict begins again.
    let host = stage.run();
    host.wait_for_change("canary started", &v1, &v2);
    stage.send_until("the promotion", || !host.events("swapped").is_empty());
    assert_eq!(stage.version(), "v2");
    stage.begin_deploy(&v3, "--now").finish().succeeds();
    assert_eq!(stage.version(), "v3");
}

#[test]
fn a_file_whose_trial_a_deploy_ended_is_not_new_after_a_restart() {
    let stage = Stage::at_version_1().config(r#"canary = "50%""#);
    let host = stage.run();
    stage.put(&Release::number(2));
    host.wait_for_event("canary started", 1);
    stage.begin_deploy(&Release::number(3), "--now").finish().succeeds();
    host.kill();

    let stage = stage.config(r#"canary = "off""#);
    let _host = stage.run();
    assert_eq!(stage.version(), "v3");
}

#[test]
fn a_trial_outlives_its_command_and_ends_with_a_rollback_a_reload_or_another_version() {
    let (stage, v2) = (Stage::at_version_1(), Release::number(2));
    let (host, deploy) = begin_trial(&stage, &v2, "--canary 10%");
    deploy.kill();
    assert_eq!(stage.status()["canary"]["digest"], v2.digest);
    stage.project.leveret("rollback puppet").succeeds();

    for (number, ending) in (2..).zip(["rollback puppet", "reload", "deploy puppet puppet.wasm"]) {
        let deploy = stage.begin_deploy(&v2, "--canary 10%");
        host.wait_for_event("canary started", number);
        stage.project.leveret(ending).succeeds();
        deploy.finish().fails_with(&["was ended"]);
        assert_eq!((stage.version().as_str(), stage.status()["canary"].take()), ("v1", Value::Null));
    }
}
