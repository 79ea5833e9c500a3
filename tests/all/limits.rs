//! The limits on a handler's time and memory, and what it can reach.

use crate::support::{Process, Stage, assert_mentions, job};

#[test]
fn a_handler_that_spins_or_sleeps_times_out_and_is_retried() {
    let stage = Stage::new()
        .contract("queues: { work: { retry: { mode: immediate-requeue, maxRetries: 1 } } }")
        .config(r#"components.puppet.timeout = "1s""#);
    let worker = stage.run();
    stage.send(job("spin", "publish unsent; spin"));
    stage.send(job("sleep", "sleep 600000"));
    for dead in stage.vhost.take_many("dead", 2) {
        assert_eq!(dead.header("x-failure-kind"), "timeout");
        assert_eq!(dead.header("x-retry-count"), 1);
        assert_mentions(&dead.last_error(), &["1s"]);
    }
    stage.send(job("next", ""));
    worker.wait_for_done("next");
    stage.finish(&worker);
    assert_eq!([worker.runs("spin"), worker.runs("sleep")], [[1, 2], [1, 2]]);
}

#[test]
fn a_handler_that_passes_its_memory_limit_is_dead_lettered_at_once() {
    let stage = Stage::new()
        .contract("queues: { work: { retry: { mode: immediate-requeue } } }")
        .config(r#"components.puppet.memory = "32MiB""#);
    let worker = stage.run();
    stage.send(job("greedy", "allocate 40"));
    assert_mentions(&stage.dead_letter().last_error(), &["memory", "32"]);
    stage.send(job("modest", "allocate 20"));
    worker.wait_for_done("modest");
    stage.finish(&worker);
    assert_eq!(worker.runs("greedy"), [1]);
}

#[test]
fn a_response_past_the_output_limit_is_dead_lettered() {
    let stage = Stage::new();
    let worker = stage.run();
    stage.ask(job("a", "answer-huge 70"));
    assert_mentions(&stage.dead_letter().last_error(), &["64"]);
    stage.finish(&worker);
}

#[test]
fn no_more_handlers_run_at_once_than_the_concurrency() {
    let stage = Stage::new().config("components.puppet.concurrency = 2");
    let worker = stage.run();
    stage.vhost.publish_all(
        "jobs",
        "job.new",
        (0..6).map(|_| job("a", "say step 1; sleep 100; say step -1; publish done")),
    );
    stage.vhost.take_many("notes", 6);
    stage.finish(&worker);

    let running = worker.messages("step ").into_iter().scan(0, |running, step| {
        *running += step.parse::<i32>().unwrap();
        Some(*running)
    });
    assert!(running.max().unwrap() <= 2);
}

#[test]
fn handlers_run_side_by_side() {
    let stage = Stage::new().config(r#"components.puppet.timeout = "10m""#);
    let worker = stage.run();
    for (id, script) in [("asleep", "sleep 600000"), ("spinning", "spin")] {
        stage.send(job(id, script));
        worker.wait_for_run(id);
    }
    stage.send(job("quick", ""));
    worker.wait_for_done("quick");
}

/// How many runs the instance had seen, at each of these steps.
fn runs_on_instance(stage: &Stage, scripts: &[&str]) -> Vec<String> {
    let _worker = stage.run();
    let mut counts = Vec::new();
    for script in scripts {
        stage.ask(job("a", script));
        if *script == "count" {
            counts.push(stage.vhost.take("replies").json()["text"].as_str().unwrap().to_owned());
        } else {
            stage.dead_letter();
        }
    }
    counts
}

#[test]
fn an_instance_is_reused_until_it_traps() {
    assert_eq!(runs_on_instance(&Stage::new(), &["count", "refuse no", "count", "panic", "count"]), ["1", "3", "1"]);
}

#[test]
fn message_isolation_gives_each_message_a_fresh_instance() {
    let stage = Stage::new().config(r#"components.puppet.isolation = "message""#);
    assert_eq!(runs_on_instance(&stage, &["count", "count"]), ["1", "1"]);
}

#[test]
fn a_handler_sees_only_the_environment_that_it_was_given() {
    let stage = Stage::new().config(r#"components.puppet.env = { KEY = "${OUTSIDE}" }"#);
    let worker = Process::spawn(stage.project.command("run").env("OUTSIDE", "sesame"), "");
    worker.wait_until_ready(1);
    let contract = stage.project.path("contract.yaml");
    stage.send(job("a", &format!("env KEY; env OUTSIDE; read contract.yaml; read {}", contract.display())));
    worker.wait_for_done("a");
    assert_eq!(worker.messages("env "), [r#"Some("sesame")"#, "None"]);
    assert_eq!(worker.messages("read "), ["None", "None"]);
}

#[test]
fn a_message_waits_while_the_host_cannot_make_an_instance() {
    let stage = Stage::new().with_signs().config("components.puppet.isolation = 'message'");
    let worker = stage.run();
    std::fs::remove_dir_all(stage.project.path("signs")).unwrap();
    stage.send(job("a", ""));
    assert_mentions(&worker.wait_for_log("holding a message").to_string(), &["signs"]);
    stage.project.write("signs/.keep", "");
    worker.wait_for_done("a");
    stage.finish(&worker);
    assert_eq!(worker.runs("a"), [1]);
}
