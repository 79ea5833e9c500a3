//! What `leveret publish` and `leveret call` say that they sent.

use rustix::process::Signal;

use crate::support::{Stage, assert_mentions, job_json, wait_until};

fn jobs(count: usize) -> String {
    (1..=count).map(|line| format!("{}\n", job_json(&line.to_string(), ""))).collect()
}

#[test]
fn publish_stops_at_a_bad_line_and_names_it() {
    let stage = Stage::new();
    let output = stage.project.pipe("publish sendJob", format!("{}\n{{\"id\":\"\"}}\n{}", jobs(2000), jobs(50)));
    let output = output.fails_with(&["error: line 2002: the payload breaks its schema"]);
    assert_eq!(
        output.stdout,
        "published 2000 messages: lines 1-2000; nothing after the message on line 2002 was sent\n"
    );
    assert_eq!(stage.vhost.count("work"), 2000);
}

#[test]
fn a_file_in_another_form_is_refused_with_the_fix() {
    let (stage, job) = (Stage::new(), job_json("a", ""));
    for (content, fix) in [
        (format!("[{job}, {job}]").into_bytes(), "jq -c"),
        (format!("# jobs\n{job}").into_bytes(), "no comments"),
        (format!("{job}\r{job}\r").into_bytes(), "not CR alone"),
        (b"\xff\xfe{\0}\0".to_vec(), "save the input as UTF-8"),
    ] {
        stage.project.write("jobs", content).leveret("publish sendJob jobs").fails_with(&["line 1", fix]);
    }
    assert_eq!(stage.vhost.count("work"), 0);
}

#[test]
fn publish_says_a_cause_once_however_many_fail_for_it() {
    let stage = Stage::new()
        .contract("queues: { work: { type: classic, arguments: { x-max-length: 10, x-overflow: reject-publish } } }");
    let output = stage.project.pipe("publish sendJob", jobs(5000)).fails_with(&["published 10 messages: lines 1-10;"]);
    assert_eq!(output.stderr.lines().count(), 1, "{}", output.stderr);
    assert_mentions(&output.stderr, &["11", "full"]);
    assert_eq!(stage.vhost.count("work"), 10);
}

#[test]
fn publish_says_exactly_what_was_sent_when_it_is_interrupted() {
    let stage = Stage::new();
    stage.project.leveret("topology apply").succeeds();
    // A pipe that stays open, so that it cannot finish first.
    let pipe = stage.project.path("jobs");
    rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, rustix::fs::Mode::RWXU).unwrap();
    let publish = stage.project.spawn("publish sendJob jobs", "");
    let mut input = std::fs::File::options().write(true).open(pipe).unwrap();
    std::io::Write::write_all(&mut input, jobs(5000).as_bytes()).unwrap();
    wait_until("some to arrive", || stage.vhost.count("work") > 1);
    publish.signal(Signal::INT);

    let output = publish.finish().fails_with(&["interrupted"]);
    let sent = stage.vhost.count("work");
    assert_mentions(&output.stdout, &[&format!("published {sent} messages: lines 1-{sent};")]);
}

#[test]
fn concurrent_calls_print_in_the_order_of_the_input_and_stop_at_a_bad_line() {
    let stage = Stage::new();
    let _worker = stage.run();
    let input = format!("{}\n{}{{}}\n{}", job_json("slow", "sleep 300"), jobs(3), jobs(20));
    let output = stage.project.pipe("call ask --concurrency 8", input).fails_with(&["error: line 5:"]);
    assert_eq!(output.json().iter().map(|reply| &reply["text"]).collect::<Vec<_>>(), ["slow", "1", "2", "3"]);
    assert_mentions(&output.stderr, &["no request after the one on line 5 was sent"]);
}
