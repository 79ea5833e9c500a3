use leveret_contract::Contract;

use super::*;

const CONTRACT: &str = "
name: shop
messages: { any: { payload: { type: object } } }
exchanges: { events: {} }
queues: { shared: { onPoison: drop }, own: { onPoison: drop } }
publishers: { notify: { command: audit } }
consumers:
  placed: { queue: shared, exchange: events, routingKey: placed, message: any }
  paid: { queue: shared, exchange: events, routingKey: paid, message: any }
  audit: { queue: own, exchange: events, routingKey: audit, message: any }
";

fn parse(text: &str) -> Result<Config, Diagnostics> {
    Config::parse(text, Path::new("leveret.toml"))
}

fn check(text: &str) -> Result<(), Diagnostics> {
    parse(text)?.check(&Contract::parse(CONTRACT, Path::new("contract.yaml")).unwrap())
}

#[test]
fn one_run_reports_every_mistake_in_the_file() {
    let problems = parse(
        r#"[broker]
urls = ["amqp://shop:hunter2@rabbit:port"]
topology = "check"
tls.cert = "client.pem"

[components.billing]
handles = []
timeuot = "3s"
timeout = 30
memory = 256
prefetch = 0
allow.http = ["https://pay.example/charge"]
"#,
    );
    insta::assert_snapshot!(problems.unwrap_err());
}

#[test]
fn one_run_reports_every_disagreement_with_the_contract() {
    let problems = check(
        r#"served_elsewhere = ["paid"]

[components.billing]
path = "billing.wasm"
handles = ["placed", "placed", "audits"]
allow.publish = ["receipt"]
"#,
    );
    insta::assert_snapshot!(problems.unwrap_err());
}

#[test]
fn components_need_names_that_differ_in_wit() {
    let problems =
        parse("components.a_b = { path = 'a', handles = ['x'] }\ncomponents.aB = { path = 'b', handles = ['y'] }");
    assert!(problems.unwrap_err().to_string().contains("same WIT world as `a_b`"));
}

#[test]
fn a_star_leaves_the_rest_to_others() {
    check("served_elsewhere = '*'\n[components.a]\npath = 'a.wasm'\nhandles = ['audit']").unwrap();
}

#[test]
fn components_that_share_a_queue_must_consume_it_alike() {
    let both = "served_elsewhere = '*'\ncomponents.a = { path = 'a', handles = ['placed'] }\n[components.b]\npath = 'b'\nhandles = ['paid']\n";
    check(both).unwrap();
    assert!(check(&format!("{both}prefetch = 3")).unwrap_err().to_string().contains("share queue `shared`"));
}

#[test]
fn a_variable_is_needed_only_by_what_uses_it() {
    let config = parse(
        "broker.urls = ['${LEVERET_TEST_UNSET}']\n[components.a]\npath = 'a.wasm'\nhandles = ['audit']\nenv.KEY = '${LEVERET_TEST_UNSET}'",
    )
    .unwrap();
    assert!(config.components["a"].running.get().unwrap_err().to_string().contains("LEVERET_TEST_UNSET is not set"));
    assert!(config.broker.options(&[]).is_err());
    assert!(config.broker.options(&["amqp://other".parse().unwrap()]).is_ok());
}

#[test]
fn a_syntax_error_beside_a_password_does_not_show_it() {
    let problems = parse("[broker]\nurls = [\"amqp://shop:hünter/2@rabbit\" \"amqp://shop:hünter/2@hare\"]")
        .unwrap_err()
        .to_string();
    assert!(problems.contains("@rabbit") && !problems.contains("nter"), "{problems}");
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let config = parse("\u{feff}contract = 'shop.yaml'\r\n[limits]\r\nbody = '1 MiB'\r\n").unwrap();
    assert_eq!((config.contract.as_path(), config.host.get().unwrap().body), (Path::new("shop.yaml"), 1 << 20));
}
