//! Pausing, rate limits and the breaker.

use std::time::Instant;

use crate::support::{Process, Stage, job, wait_until};

fn send_many(stage: &Stage, count: usize, script: &str) {
    stage.vhost.publish_all("jobs", "job.new", (0..count).map(|number| job(&number.to_string(), script)));
}

fn wait_for_handled(worker: &Process, count: usize) {
    worker.wait_for(&format!("{count} jobs to be done"), || (worker.messages("done ").len() >= count).then_some(()));
}

#[test]
fn a_paused_host_holds_nothing_stays_ready_and_resumes_in_order() {
    let stage = Stage::new().config("components.puppet = { concurrency = 1, prefetch = 20 }");
    let worker = stage.run();
    send_many(&stage, 100, "sleep 20");
    worker.wait_for_run("0");
    assert_eq!(stage.project.leveret("pause").succeeds().stdout, "paused puppet\n");
    let holds_nothing = || worker.messages("done ").len() + stage.vhost.count("work") as usize == 100;
    wait_until("the rest to be back on the broker", || stage.vhost.consumers("work") == 0 && holds_nothing());
    assert_eq!(worker.get("/readyz").status, 200);
    assert_eq!(stage.status()["flow"], "paused");

    stage.project.leveret("resume puppet").succeeds();
    wait_for_handled(&worker, 100);
    stage.finish(&worker);
    assert_eq!(worker.messages("done "), Vec::from_iter((0..100).map(|number| number.to_string())));
}

#[test]
fn a_slow_call_does_not_keep_unstarted_messages_through_a_pause() {
    let stage = Stage::new().config("components.puppet = { concurrency = 1, prefetch = 20, timeout = '1h' }");
    let worker = stage.run();
    send_many(&stage, 10, "sleep 600000");
    worker.wait_for_run("0");
    stage.vhost.wait_for_count("work", 0);
    stage.project.leveret("pause").succeeds();
    stage.vhost.wait_for_count("work", 9);
}

#[test]
fn a_pause_is_refused_for_an_unknown_component_and_where_it_would_delete_a_queue() {
    let stage = Stage::new().contract("queues: { others: { autoDelete: true } }");
    let _worker = stage.run();
    stage.project.leveret("pause pupet").fails_with(&["no component `pupet`", "puppet"]);
    stage.project.leveret("pause").fails_with(&["`others`", "autoDelete"]);
    assert_eq!(stage.status()["flow"], "flowing");
}

#[test]
fn a_rate_limit_spaces_calls_out() {
    let stage = Stage::new().config("components.puppet.rate_limit = '20/s'");
    let worker = stage.run();
    let start = Instant::now();
    send_many(&stage, 21, "");
    wait_for_handled(&worker, 21);
    // A lower bound only, which no slow machine can break.
    assert!(start.elapsed().as_millis() >= 980, "{:?}", start.elapsed());
    stage.finish(&worker);
}

#[test]
fn a_rate_limit_holds_no_more_than_a_minute_of_messages() {
    let stage = Stage::new().config("components.puppet = { rate_limit = '2/min', prefetch = 100 }");
    let worker = stage.run();
    send_many(&stage, 10, "");
    wait_for_handled(&worker, 1);
    stage.vhost.wait_for_count("work", 7);
    worker.stop();
}

#[test]
fn an_outage_opens_the_breaker_and_the_first_success_closes_it() {
    let stage = Stage::new().with_signs();
    let worker = stage.run();
    send_many(&stage, 1000, "need /signs/up");
    assert_eq!(worker.wait_for_log("breaker open")["level"], "ERROR");
    assert_eq!(stage.status()["flow"], "breaker-open");
    let dead = || worker.messages("dead-lettered").len();
    wait_until("the host to hold one message", || stage.vhost.count("work") as usize + dead() == 999);
    assert_eq!(worker.get("/readyz").status, 200);

    stage.project.write("signs/up", "");
    worker.wait_for_log("breaker closed");
    worker.wait_for("the backlog to go", || (worker.messages("done ").len() + dead() == 1000).then_some(()));
    // The streak, the calls that were running when it ended, and a few probes.
    assert!((50..=50 + 32 + 8).contains(&dead()), "{} dead letters", dead());
    stage.vhost.take_many("dead", dead());
    stage.finish(&worker);
}

#[test]
fn refusals_never_open_the_breaker_and_it_can_be_turned_off() {
    for (config, script) in [("", "refuse no"), ("components.puppet.breaker = false", "fail")] {
        let stage = Stage::new().config(config);
        let worker = stage.run();
        send_many(&stage, 200, script);
        stage.vhost.take_many("dead", 200);
        stage.finish(&worker);
        assert_eq!(worker.messages("breaker"), [""; 0]);
    }
}

#[test]
fn status_watch_shows_rates_and_depths() {
    let stage = Stage::new();
    let worker = stage.run();
    send_many(&stage, 3, "refuse no");
    stage.vhost.wait_for_count("dead", 3);
    let watching = stage.project.spawn("status --watch", "");
    watching.wait_for_output("PER SECOND");
    worker.stop();
    let screens = watching.finish().fails_with(&["host"]).stdout;
    assert!(screens.lines().any(|line| line.split_whitespace().eq(["dead", "3", "0"])), "{screens}");
}
