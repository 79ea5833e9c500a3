use std::path::PathBuf;

use super::{SENDER, TRACE, program, traceparent};
use crate::support::{
    Authority, Output, Postgres, Process, Stage, Value, Website, assert_mentions, checkout, job, job_json, json,
    rust_guest,
};

type Variables<'a> = &'a [(&'a str, &'a str)];

/// `collector.py`, and what it has received.
struct Collector {
    process: Process,
    url: String,
}

impl Collector {
    fn start() -> Self {
        Self::at("http://127.0.0.1", &[])
    }

    fn at(host: &str, arguments: &[PathBuf]) -> Self {
        let script = checkout().join("tests/all/telemetry/collector.py");
        let process = Process::spawn(program("otlp", "python").arg(script).args(arguments), "");
        let url = format!("{host}:{}", process.wait_for_log("\"port\"")["port"]);
        Self { process, url }
    }

    /// Starts a command that exports here, and only when it exits unless `variables` say otherwise.
    fn spawn(&self, stage: &Stage, arguments: &str, input: &str, variables: Variables<'_>) -> Process {
        let mut command = stage.project.command(arguments);
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url).env("OTEL_BSP_SCHEDULE_DELAY", "3600000");
        Process::spawn(command.envs(variables.iter().copied()), input)
    }

    fn run(&self, stage: &Stage, variables: Variables<'_>) -> Process {
        let worker = self.spawn(stage, "run", "", variables);
        worker.wait_until_ready(1);
        worker
    }

    fn send(&self, stage: &Stage, arguments: &str, script: &str, variables: Variables<'_>) -> Output {
        self.spawn(stage, arguments, &job_json("a", script).to_string(), variables).finish()
    }

    /// Waits for this many spans, and gives all of them in the order that they started.
    #[track_caller]
    fn spans(&self, count: usize) -> Vec<Value> {
        let mut spans = self.process.wait_for(&format!("{count} spans"), || {
            let spans = Vec::from_iter(self.process.logs().into_iter().filter(|line| line["trace"].is_string()));
            (spans.len() >= count).then_some(spans)
        });
        spans.sort_by_key(|span| span["start"].as_u64());
        spans
    }
}

/// A line for each span: its name and any error, indented under its parent.
fn tree(spans: &[Value], parent: &str) -> String {
    let children = spans.iter().filter(|span| span["parent"] == parent).map(|span| {
        let error = span["attributes"]["error.type"].as_str().map(|error| format!(" ({error})"));
        assert_eq!(span["failed"], error.is_some());
        let below = tree(spans, span["id"].as_str().unwrap());
        let below = String::from_iter(below.lines().flat_map(|line| ["  ", line, "\n"]));
        format!("{}{}\n{below}", span["name"].as_str().unwrap(), error.unwrap_or_default())
    });
    children.collect()
}

fn traceparent_of(span: &Value) -> String {
    format!("00-{}-{}-01", span["trace"].as_str().unwrap(), span["id"].as_str().unwrap())
}

/// The probe may reach a website, publish and call the puppet. It gets one retry.
fn stage() -> (Stage, Website, String) {
    let site = Website::plain();
    let origin = format!("http://127.0.0.1:{}", site.port);
    let grants =
        format!("handles = ['work']\nallow = {{ http = [{origin:?}], publish = ['sendNote'], call = ['ask'] }}");
    let stage = Stage::probe(&grants)
        .config(&format!("components.puppet = {{ path = {:?}, handles = ['ask'] }}", rust_guest("puppet")))
        .contract("queues: { work: { retry: { mode: ttl-backoff, maxRetries: 1, initialDelayMs: 10 } } }");
    (stage, site, origin)
}

#[test]
fn one_trace_runs_from_publish_through_a_retry_to_the_request_the_call_and_the_next_publish() {
    let ((stage, site, origin), collector) = (stage(), Collector::start());
    let worker = collector.run(&stage, &[]);
    let script = format!(
        "fail-first s3cret\nhttp {origin}/s3cret?key=s3cret header key s3cret\ncall answer s3cret\npublish s3cret"
    );
    collector.send(&stage, "publish sendJob --message-id m1", &script, &[]).succeeds();
    let note = stage.vhost.take("notes");
    stage.finish(&worker);

    let spans = collector.spans(7);
    let expected = "\
publish jobs:job.new
  process work (retryable)
    process work
      GET
      call asks
        process asks
      publish notes:note.new
";
    assert_eq!(tree(&spans, ""), expected);
    let [published, failed, handled, request, _, _, next] = &spans[..] else { panic!("{spans:?}") };
    assert!(
        spans.iter().all(|span| span["trace"] == published["trace"] && span["start"].as_u64() < span["end"].as_u64())
    );
    assert_mentions(&site.requests()[0], &[&format!("traceparent: {}", traceparent_of(request))]);
    assert_eq!(note.header("traceparent"), traceparent_of(next));
    assert_eq!(worker.wait_for_log("retrying")["trace_id"], published["trace"]);
    assert!(!json!(spans).to_string().contains("s3cret"));

    let kinds = [published, handled, request].map(|span| &span["kind"]);
    assert_eq!(kinds, ["SPAN_KIND_PRODUCER", "SPAN_KIND_CONSUMER", "SPAN_KIND_CLIENT"]);
    assert_eq!((&failed["links"], &failed["flags"]), (&json!([published["id"]]), &json!(0x301)));
    assert_eq!(failed["attributes"]["leveret.fate"], "retried");
    let attributes = json!({
        "messaging.system": "rabbitmq",
        "messaging.operation.name": "process",
        "messaging.operation.type": "process",
        "messaging.destination.name": "jobs:job.new:work",
        "messaging.message.id": "m1",
        "messaging.message.body.size": published["attributes"]["messaging.message.body.size"],
        "messaging.rabbitmq.destination.routing_key": "job.new",
        "messaging.rabbitmq.message.delivery_tag": 2,
        "leveret.component": "probe",
        "leveret.handler": "work",
        "leveret.attempt": 2,
        "leveret.outcome": "ok",
    });
    assert_eq!(handled["attributes"], attributes);
    let attributes = json!({
        "http.request.method": "GET",
        "http.response.status_code": 200,
        "server.address": "127.0.0.1",
        "server.port": site.port,
        "url.full": format!("{origin}/REDACTED"),
    });
    assert_eq!(request["attributes"], attributes);
}

#[test]
fn a_message_without_a_trace_starts_one_that_its_retries_and_its_dead_letter_stay_in() {
    let ((stage, _site, origin), collector) = (stage(), Collector::start());
    let worker = collector.run(&stage, &[]);
    stage.send(job("a", &format!("http {origin}/silent patience 1\npublish unsent\nfail")));
    let dead = stage.dead_letter();
    stage.finish(&worker);
    let spans = collector.spans(4);
    let expected = "\
process work (retryable)
  GET (ConnectionReadTimeout)
  process work (retryable)
    GET (ConnectionReadTimeout)
";
    assert_eq!(tree(&spans, ""), expected);
    assert_eq!(dead.header("traceparent"), traceparent_of(&spans[2]));
    assert_eq!(spans[2]["attributes"]["leveret.fate"], "dead-lettered");
}

#[test]
fn a_statement_has_a_span_with_its_sqlstate_and_without_its_text() {
    let (database, collector) = (Postgres::shared().database(""), Collector::start());
    let stage = Stage::probe("allow.database = ['main']").config(&format!("databases.main.url = {:?}", database.url));
    let worker = collector.run(&stage, &[]);
    stage.send(job("a", "sql SELECT 'private'\nsql SELECT 1 / 0"));
    stage.dead_letter();
    stage.finish(&worker);
    let spans = collector.spans(3);
    assert_eq!(tree(&spans, ""), "process work (non-retryable)\n  statement main\n  statement main (22012)\n");
    assert!(!json!(spans).to_string().contains("private"));
}

#[test]
fn a_call_continues_the_trace_that_it_is_given() {
    let (stage, collector) = (Stage::new(), Collector::start());
    let worker = collector.run(&stage, &[]);
    let arguments = format!("call ask --header traceparent={} --header tracestate=shop=1", traceparent());
    collector.send(&stage, &arguments, "busy", &[]).fails_with(&["BUSY"]);
    stage.finish(&worker);
    let spans = collector.spans(2);
    assert_eq!(tree(&spans, SENDER), "call asks (BUSY)\n  process asks\n");
    assert!(spans.iter().all(|span| span["trace"] == TRACE && span["state"] == "shop=1"), "{spans:?}");
}

#[test]
fn with_tracing_off_a_valid_context_is_passed_on_and_none_is_made_up() {
    let (stage, site, origin) = stage();
    let (worker, script) = (stage.run(), format!("http {origin}/\ncall log called\npublish note"));
    let context = json!({ "traceparent": traceparent(), "tracestate": "shop=1", "baggage": "user=7" });
    stage.send(job("a", &script).with_headers(context.clone()));
    let note = stage.vhost.take("notes");
    context.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(note.header(name), *value));
    assert_mentions(&site.requests()[0], &[&format!("traceparent: {}", traceparent()), "tracestate: shop=1"]);
    assert!(!site.requests()[0].contains("baggage"));
    assert_eq!(worker.wait_for_log("\"called\"")["trace_id"], TRACE);

    let broken = [json!("00-1\r\nx: y"), json!(7), json!(format!("00-{:032}-{SENDER}-01", 0))];
    let broken = broken.map(|value| json!({ "traceparent": value, "baggage": "x".repeat(9000) }));
    for headers in broken.into_iter().chain([json!({})]) {
        stage.send(job("a", &script).with_headers(headers));
        assert_eq!(*stage.vhost.take("notes").properties.headers(), None);
        assert!(!site.requests().pop().unwrap().contains("trace"));
    }
    stage.finish(&worker);
}

#[test]
fn the_standard_variables_set_the_resource_the_request_and_the_sampler() {
    let (stage, authority) = (Stage::new(), Authority::new());
    let collector = Collector::at("https://localhost", &["server.pem", "server.key"].map(|file| authority.path(file)));
    let (ca, endpoint) = (authority.path("ca.pem"), format!("{}/busy/", collector.url));
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &*endpoint),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", ca.to_str().unwrap()),
        ("OTEL_EXPORTER_OTLP_HEADERS", "api-key=a%20b"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=outranked,team=orders"),
        ("OTEL_SERVICE_NAME", "shop"),
    ];
    let unsampled =
        [&variables[..], &[("OTEL_TRACES_SAMPLER", "traceidratio"), ("OTEL_TRACES_SAMPLER_ARG", "0")]].concat();
    collector.send(&stage, "publish sendJob", "", &unsampled).succeeds();
    assert!(stage.vhost.take("work").header("traceparent").as_str().unwrap().ends_with("-00"));

    collector.send(&stage, "publish sendJob", "", &variables).succeeds();
    let [span] = &collector.spans(1)[..] else { panic!("more than one span") };
    assert_eq!(stage.vhost.take("work").header("traceparent"), traceparent_of(span));
    assert_eq!(
        [&span["resource"]["service.name"], &span["resource"]["team"], &span["scope"]],
        ["shop", "orders", "leveret"]
    );
    assert_eq!([&span["path"], &span["headers"]["api-key"]], ["/busy/v1/traces", "a b"]);
    assert_eq!(
        [&span["headers"]["content-type"], &span["headers"]["content-encoding"]],
        ["application/x-protobuf", "gzip"]
    );

    let untrusted = collector.send(&stage, "publish sendJob", "", &[]).succeeds();
    assert_mentions(&untrusted.stderr, &["cannot export spans", "certificate"]);
}

#[test]
fn a_collector_that_never_answers_holds_up_no_message_and_not_the_exit() {
    let (stage, collector) = (Stage::new(), Collector::start());
    let endpoint = format!("{}/silent", collector.url);
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &*endpoint),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "8"),
        ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1"),
    ];
    let worker = collector.run(&stage, &variables);
    stage.send(job("first", ""));
    collector.process.wait_for_log("kept waiting");
    stage.vhost.publish_all("jobs", "job.new", (0..100).map(|_| job("a", "publish note")));
    stage.vhost.take_many("notes", 100);
    stage.finish(&worker);
    worker.wait_for_log("dropped_span_count");
}

#[test]
fn grpc_is_refused_with_the_fix_by_the_commands_that_would_export() {
    let (stage, collector) = (Stage::new(), Collector::start());
    let grpc = [("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")];
    collector.send(&stage, "run", "", &grpc).fails_with(&["OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf", "4318"]);
    collector.send(&stage, "check", "", &grpc).succeeds();
}
