//! What a newcomer gets wrong. Each message must name the cause and the next step.

use std::fs;
use std::net::TcpListener;

use crate::support::{Output, Stage, job_json, json, rust_guest};

struct Mistake {
    name: &'static str,
    make: fn(&Stage) -> Output,
    cause: &'static str,
    next_step: &'static str,
}

const PASSWORD: &str = "hunter2";

fn run_with_url(stage: &Stage, url: &str) -> Output {
    stage.project.leveret(&format!("run --url {url}"))
}

fn run_with_component(stage: &Stage, change: fn(Vec<u8>) -> Vec<u8>) -> Output {
    stage.project.write("puppet.wasm", change(fs::read(rust_guest("puppet")).unwrap())).leveret("run")
}

fn check_with_edit(stage: &Stage, file: &str, from: &str, to: &str) -> Output {
    stage.project.write(file, stage.project.read(file).replacen(from, to, 1)).leveret("check")
}

fn run_without(stage: &Stage, file: &str) -> Output {
    fs::remove_file(stage.project.path(file)).unwrap();
    stage.project.leveret("run")
}

fn send(stage: &Stage, arguments: &str) -> Output {
    stage.project.pipe(arguments, job_json("a", "publish hello"))
}

const MISTAKES: &[Mistake] = &[
    Mistake {
        name: "no broker",
        make: |stage| {
            // Bound, so that nothing else takes the port, but not listening.
            let socket = tokio::net::TcpSocket::new_v4().unwrap();
            socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
            stage.project.config("broker.connect_timeout = '1s'");
            run_with_url(stage, &stage.vhost.url_at(socket.local_addr().unwrap().port()))
        },
        cause: "cannot connect to amqp://guest@127.0.0.1",
        next_step: "Start it, or correct the URL",
    },
    Mistake {
        name: "the management port for the broker's",
        make: |stage| {
            stage.project.config("broker.connect_timeout = '1s'");
            run_with_url(stage, &stage.vhost.url_at(stage.vhost.node.management_port))
        },
        cause: "cannot connect to",
        next_step: "usual port is 5672",
    },
    Mistake {
        name: "a wrong password",
        make: |stage| run_with_url(stage, &stage.vhost.url().replace(":guest", &format!(":{PASSWORD}"))),
        cause: "refused the login",
        next_step: "check the user name and password",
    },
    Mistake {
        name: "a password with a slash",
        make: |stage| run_with_url(stage, &stage.vhost.url().replace(":guest", &format!(":{PASSWORD}/x"))),
        cause: "is not a URL",
        next_step: "percent-encoded",
    },
    Mistake {
        name: "a wrong virtual host",
        make: |stage| run_with_url(stage, &format!("{}-typo", stage.vhost.url())),
        cause: "-typo not found",
        next_step: "check the virtual host",
    },
    Mistake {
        name: "a queue that exists with another type",
        make: |stage| {
            stage.vhost.declare_queue("work", json!({}));
            stage.project.leveret("run")
        },
        cause: "It exists with other settings",
        next_step: "change the contract to match",
    },
    Mistake {
        name: "a port in use",
        make: |stage| {
            let taken = TcpListener::bind("127.0.0.1:0").unwrap();
            stage.project.config(&format!("admin.listen = '{}'", taken.local_addr().unwrap())).leveret("run")
        },
        cause: "Address already in use",
        next_step: "change `listen` under [admin]",
    },
    Mistake {
        name: "no build",
        make: |stage| {
            stage.project.config("components.puppet.source = '.'");
            run_without(stage, "puppet.wasm")
        },
        cause: "puppet.wasm does not exist",
        next_step: "run `leveret build`",
    },
    Mistake {
        name: "a stale build",
        make: |stage| {
            let retyped = "messages: { job: { payload: { properties: { script: { type: boolean } } } } }";
            stage.project.contract(retyped).leveret("run")
        },
        cause: "`script` is `bool` in the contract, but `string` in the component",
        next_step: "rebuild it with `leveret build`",
    },
    Mistake {
        name: "a core module",
        make: |stage| run_with_component(stage, |_| wasm_encoder::Module::new().finish()),
        cause: "a core WebAssembly module",
        next_step: "wasm32-wasip2",
    },
    Mistake {
        name: "source code for a component",
        make: |stage| run_with_component(stage, |_| b"def work(job): pass".to_vec()),
        cause: "not a WebAssembly file",
        next_step: "name the .wasm file",
    },
    Mistake {
        name: "half a component",
        make: |stage| run_with_component(stage, |wasm| wasm[..wasm.len() / 2].to_vec()),
        cause: "not a valid component",
        next_step: "build or copy it again",
    },
    Mistake {
        name: "a folder for a component",
        make: |stage| stage.project.config("components.puppet.path = '.'").leveret("check"),
        cause: "Is a directory",
        next_step: "check its `path`",
    },
    Mistake {
        name: "a missing grant",
        make: |stage| {
            stage.project.config("components.puppet.allow.publish = []");
            stage.project.pipe("invoke work", job_json("a", "publish hello; refuse unsent"))
        },
        cause: "publishing to `sendNote` was denied",
        next_step: "add `allow.publish = [",
    },
    Mistake {
        name: "a missing variable",
        make: |stage| stage.project.config("components.puppet.env.KEY = '${UNSET_KEY}'").leveret("run"),
        cause: "the variable UNSET_KEY is not set",
        next_step: "set it, or write `${UNSET_KEY:-default}`",
    },
    Mistake {
        name: "a missing secret",
        make: |stage| stage.project.config("components.puppet.env.KEY = '${file:key.txt}'").leveret("run"),
        cause: "cannot read key.txt",
        next_step: "put the secret there",
    },
    Mistake {
        name: "the wrong folder",
        make: |stage| run_without(stage, "leveret.toml"),
        cause: "cannot read leveret.toml",
        next_step: "--config FILE",
    },
    Mistake {
        name: "a renamed contract",
        make: |stage| run_without(stage, "contract.yaml"),
        cause: "the contract contract.yaml does not exist",
        next_step: "name it with `contract = ",
    },
    Mistake {
        name: "the contract for the config",
        make: |stage| stage.project.leveret("check --config contract.yaml"),
        cause: "not valid TOML",
        next_step: "--contract FILE",
    },
    Mistake {
        name: "a typo in the config",
        make: |stage| check_with_edit(stage, "leveret.toml", "urls", "url"),
        cause: "unknown key `broker.url`",
        next_step: "did you mean `urls`?",
    },
    Mistake {
        name: "a time without its unit",
        make: |stage| stage.project.config("components.puppet.timeout = 30").leveret("check"),
        cause: "`components.puppet.timeout`: expected a time",
        next_step: "such as \"30s\"",
    },
    Mistake {
        name: "a time without its quotes",
        make: |stage| check_with_edit(stage, "leveret.toml", "urls", "heartbeat = 30s\nurls"),
        cause: "must be quoted",
        next_step: "quotes around text, times and sizes",
    },
    Mistake {
        name: "a config pasted from a web page",
        make: |stage| check_with_edit(stage, "leveret.toml", "urls = ", "urls =\u{a0}"),
        cause: "a no-break space",
        next_step: "type a plain space",
    },
    Mistake {
        name: "a config pasted with its fence",
        make: |stage| check_with_edit(stage, "leveret.toml", "", "```toml\n"),
        cause: "leveret.toml:1",
        next_step: "remove this Markdown fence",
    },
    Mistake {
        name: "a typo in the contract",
        make: |stage| check_with_edit(stage, "contract.yaml", "deadLetter", "deadletter"),
        cause: "unknown key `deadletter`",
        next_step: "did you mean `deadLetter`?",
    },
    Mistake {
        name: "a pattern without its quotes",
        make: |stage| check_with_edit(stage, "contract.yaml", "\"#\"", "#"),
        cause: "not valid YAML",
        next_step: "`#` or `*` needs quotes",
    },
    Mistake {
        name: "a new consumer that nothing handles",
        make: |stage| {
            stage
                .project
                .contract("{ queues: { new: { onPoison: drop } }, consumers: { tidy: { queue: new, message: job } } }");
            stage.project.leveret("run")
        },
        cause: "no component handles `tidy`",
        next_step: "add it to a component's `handles`",
    },
    Mistake {
        name: "a consumer's name for a publisher's",
        make: |stage| send(stage, "publish work"),
        cause: "no publisher `work`",
        next_step: "it has sendJob, sendNote",
    },
    Mistake {
        name: "a message as an argument",
        make: |stage| stage.project.leveret(r#"invoke work {"id":"a"}"#),
        cause: "must be in a file",
        next_step: "piped in",
    },
    Mistake {
        name: "a typo in a message",
        make: |stage| stage.project.pipe("publish sendJob", r#"{"id": "a", "scirpt": ""}"#),
        cause: "line 1: the payload breaks its schema",
        next_step: "\"script\" is a required property",
    },
    Mistake {
        name: "a call that nobody serves",
        make: |stage| send(stage, "call ask --timeout 1s"),
        cause: "no reply came in 1s",
        next_step: "check that a worker serves this RPC",
    },
    Mistake {
        name: "a deploy with no host",
        make: |stage| stage.project.leveret("deploy puppet puppet.wasm"),
        cause: "no host is running",
        next_step: "start one with `leveret run`",
    },
];

#[test]
fn each_mistake_is_answered_with_its_cause_and_the_next_step() {
    let mut faults = Vec::new();
    for Mistake { name, make, cause, next_step } in MISTAKES {
        let Output { code, stdout, stderr } = make(&Stage::new());
        let said = stdout + &stderr;
        if code != Some(1) || !said.contains(cause) || !said.contains(next_step) || said.contains(PASSWORD) {
            faults.push(format!("{name}: expected {cause:?} and {next_step:?}, and got status {code:?} with\n{said}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
