//! Each SDK's wrapper of databases, and the inventory example.

use crate::support::*;

in_each_language!(values_and_errors_have_the_languages_own_types);

const THINGS: &str = "CREATE TABLE things (nothing int, flag bool, big bigint UNIQUE, half float8, bytes bytea,
    words text[], document jsonb, money numeric, id uuid, day date, moment timestamptz, span interval)";

fn values_and_errors_have_the_languages_own_types(language: Language) {
    let (built, database) =
        (SdkProject::built(format!("tests/sdk/{}", language.name())), Postgres::shared().database(THINGS));
    let project = Project::empty();
    project.write("leveret.toml", built.read("leveret.toml")).config(&format!(
        "contract = {:?}\ndatabases.main.url = {:?}\ncomponents.probe = {{ path = {:?}, allow.database = ['main'] }}",
        checkout().join("tests/sdk/contract.yaml"),
        database.url,
        built.folder.join("build/probe.wasm"),
    ));
    let raise = |code| format!("DO $$ BEGIN RAISE 'raised' USING ERRCODE = '{code}'; END $$");
    let failures = [
        (raise("deadlock_detected"), "retryable", "raised (SQLSTATE 40P01)"),
        (raise("serialization_failure"), "retryable", "40001"),
        ("SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(60)".into(), "retryable", "57P01"),
        ("SELEKT".into(), "non-retryable", "42601"),
    ];
    let actions = [json!({ "name": "sql-values" }), json!({ "name": "sql-errors" })].into_iter();
    let actions = actions.chain(failures.iter().map(|(sql, ..)| json!({ "name": "sql", "url": sql })));
    let lines =
        project.pipe("invoke act --commit", actions.map(|action| format!("{action}\n")).collect::<String>()).json();

    assert_eq!(lines[0]["published"][0]["payload"], json!([true, 1, true]), "{}", lines[0]);
    let stored = r#"|t|9007199254740993|0.5|\x00ff|{"a\"b",NULL}|[{"big": 9007199254740993}]|12345678901234567890.10|"#;
    let times = "00112233-4455-6677-8899-aabbccddeeff|2030-01-31|2030-01-31 12:00:00.25+00|-1 days +00:00:00.5";
    assert_eq!(database.sql("SET TimeZone = 0; TABLE things"), format!("{stored}{times}"));
    assert_eq!(
        lines[1]["published"][0]["payload"],
        json!(["23505", "things_big_key", "Key (big)=(1) already exists."])
    );
    assert_eq!(lines.len(), 2 + failures.len());
    for (line, (_, outcome, cause)) in lines[2..].iter().zip(failures) {
        assert_eq!(line["outcome"], outcome, "{line}");
        assert_mentions(line["error"].as_str().unwrap(), &[cause]);
    }
}

#[test]
fn the_inventory_example_takes_an_orders_stock_once() {
    let example = SdkProject::built("examples/handlers/inventory");
    let database = Postgres::shared().database(&example.read("schema.sql"));
    let example = example.with("DATABASE_URL", &database.url);
    let stock = || database.sql("SELECT available FROM stock ORDER BY sku");

    assert_eq!(example.invoke("reserveStock order.json", "")["published"][0]["publisher"], "stockReserved");
    assert_eq!(stock(), "3\n1");
    let first = example.invoke("reserveStock order.json --commit", "");
    assert_eq!(example.invoke("reserveStock order.json --commit", ""), first);
    assert_eq!(stock(), "1\n0");

    let short = example.invoke("reserveStock --commit", example.read("order.json").replace("A-1", "A-2"));
    assert_eq!(short["published"][0]["payload"], json!({ "orderId": "A-2", "skus": ["MUG", "TEAPOT"] }));
    assert_mentions(&example.tool(Language::Rust.unit_tests()), &["2 passed"]);
}
