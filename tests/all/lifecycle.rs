//! Starting, watching and stopping `leveret run`.

use rustix::process::Signal;

use crate::support::{Process, Stage, job, json, wait_until};

#[test]
fn queues_are_declared_so_that_dead_lettering_loses_nothing() {
    let stage = Stage::new().contract("queues: { dead: { type: quorum } }");
    let _worker = stage.run();
    assert_eq!(
        stage.vhost.arguments("work"),
        json!({
            "x-queue-type": "quorum",
            "x-dead-letter-exchange": "dlx",
            "x-dead-letter-strategy": "at-least-once",
            "x-overflow": "reject-publish",
            "x-delivery-limit": 100,
        })
    );
    assert_eq!(stage.vhost.arguments("dead"), json!({ "x-queue-type": "quorum", "x-delivery-limit": i32::MAX }));
    assert_eq!(stage.vhost.arguments("asks"), json!({ "x-queue-type": "classic", "x-dead-letter-exchange": "dlx" }));
}

#[test]
fn sigterm_finishes_the_work_in_flight_and_takes_no_more() {
    let stage = Stage::new();
    let worker = stage.run();
    for (id, script) in [("a", "sleep 1000; publish finished"), ("b", "sleep 1000; refuse no")] {
        stage.send(job(id, script));
        worker.wait_for_run(id);
    }
    worker.signal(Signal::TERM);
    wait_until("the consumer to be cancelled", || stage.vhost.consumers("work") == 0);
    stage.send(job("late", ""));

    assert_eq!(worker.finish().code, Some(0));
    assert_eq!(worker.runs("late"), [0; 0]);
    assert_eq!(["work", "notes", "dead"].map(|queue| stage.vhost.count(queue)), [1, 1, 1]);
    assert_eq!(stage.vhost.take("work").json()["id"], "late");
}

#[test]
fn a_draining_worker_is_alive_but_not_ready_and_a_second_signal_ends_it() {
    let stage = Stage::new().config(r#"components.puppet.timeout = "10m""#);
    let worker = stage.run();
    assert_eq!(["/healthz", "/readyz", "/nothing"].map(|path| worker.get(path).status), [200, 200, 404]);
    stage.send(job("a", "sleep 600000"));
    worker.wait_for_run("a");

    worker.signal(Signal::INT);
    wait_until("/readyz to fail", || worker.get("/readyz").status == 503);
    assert_eq!(worker.get("/healthz").status, 200);
    worker.signal(Signal::INT);
    worker.finish();
    assert_eq!(stage.vhost.take("work").json()["id"], "a");
}

#[test]
fn a_guests_output_becomes_log_lines_that_name_the_handler_and_the_message() {
    let stage = Stage::new();
    let worker = stage.run();
    stage.send(job("a", r#"say to "stdout"; complain to stderr; log to the log"#));
    worker.wait_for_done("a");
    stage.finish(&worker);

    for text in [r#"to "stdout""#, "to stderr", "to the log"] {
        let line = worker.logs().into_iter().find(|line| line["message"] == text).expect(text);
        assert_eq!((&line["handler"], &line["message_id"]), (&json!("work"), &json!("a")));
    }
    assert_eq!(worker.wait_for_log("to the log")["level"], "WARN");
    let output = worker.finish();
    assert_eq!(output.stdout, "");
    assert!(!output.stderr.contains("guest:guest"), "the broker's password is in the log");
}

#[test]
fn the_url_comes_from_the_flag_then_the_environment_then_the_config() {
    let (stage, from_env, from_flag) = (Stage::new(), Stage::new(), Stage::new());
    for (arguments, expected) in
        [("run".to_owned(), &from_env), (format!("run --url {}", from_flag.vhost.url()), &from_flag)]
    {
        let worker = Process::spawn(stage.project.command(&arguments).env("AMQP_URL", from_env.vhost.url()), "");
        worker.wait_until_ready(1);
        assert_eq!(expected.vhost.consumers("work"), 1);
    }
    assert!(!stage.vhost.has_queue("work"));
}

#[test]
fn a_handler_that_is_served_elsewhere_is_not_consumed() {
    let stage = Stage::new().config(r#"components.puppet.handles = ["work"]"#);
    stage.project.leveret("run").fails_with(&["other", "served_elsewhere"]);

    let stage = stage.config(r#"served_elsewhere = "*""#);
    let _worker = stage.run();
    assert_eq!(["work", "others"].map(|queue| stage.vhost.consumers(queue)), [1, 0]);
}
