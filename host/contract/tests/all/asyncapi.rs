//! AsyncAPI out and in.

use std::fs;
use std::path::Path;

use leveret_contract::asyncapi::{self, Import};
use leveret_contract::schema::Schema;
use leveret_contract::{Contract, Diagnostics, Payload, json};

use crate::{parse, shipped};

fn import_files(files: &[(&str, &str)]) -> Result<Import, Diagnostics> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    asyncapi::import(&folder.path().join(files[0].0))
}

fn import(text: &str) -> Import {
    import_files(&[("api.yaml", text)]).unwrap_or_else(|errors| panic!("{errors}"))
}

fn listing(import: &Import) -> String {
    format!("{}\n{}", import.contract, import.notes.join("\n"))
}

/// Everything in a contract, with each schema in one spelling.
fn meaning(contract: &Contract) -> Vec<String> {
    let schema = |schema: Option<&Schema>| {
        schema.map(|schema| {
            let mut resolved = schema.resolved();
            resolved.sort_all_objects();
            format!("{resolved} {:?}", schema.formats())
        })
    };
    let Contract { name, version, description, compatibility, exchanges, queues, bindings, .. } = contract;
    let mut lines = vec![format!("{:?}", (name, version, description, compatibility, exchanges, queues, bindings))];
    lines.extend(contract.messages.values().map(|it| {
        let payload = if let Payload::Json(payload) = &it.payload { Some(payload) } else { None };
        format!("{:?}", (&it.name, &it.summary, &it.description, schema(payload), schema(it.headers.as_ref())))
    }));
    let publishers = contract.publishers.values();
    lines.extend(
        publishers.map(|it| {
            format!("{:?}", (&it.name, &it.exchange, &it.routing_key, &it.message.name, it.external_consumers))
        }),
    );
    lines.extend(
        contract.consumers.values().map(|it| format!("{:?}", (&it.name, &it.queue, &it.routing_key, &it.message.name))),
    );
    lines.extend(contract.rpcs.values().map(|it| {
        let errors: Vec<_> = it.errors.iter().map(|(code, it)| (code, &it.message, schema(it.data.as_ref()))).collect();
        format!("{:?}", (&it.name, &it.queue, &it.request.name, &it.response.name, errors))
    }));
    lines.extend(contract.types().definitions().map(|definition| definition.name.clone()));
    lines
}

#[test]
fn an_export_imports_as_the_same_contract_with_nothing_assumed() {
    let everything = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/everything.yaml");
    for path in [shipped("orders.yaml"), shipped("coffee-shop.yaml"), everything] {
        let contract = Contract::load(&path).unwrap_or_else(|errors| panic!("{errors}"));
        for document in [asyncapi::export_yaml(&contract).unwrap(), asyncapi::export(&contract).to_string()] {
            let imported = import(&document);
            assert_eq!(imported.notes, [""; 0]);
            let (before, after) = (meaning(&contract), meaning(&parse(&imported.contract)));
            before.iter().zip(&after).for_each(|(before, after)| assert_eq!(before, after));
            assert_eq!(before.len(), after.len());
        }
    }
}

#[test]
fn a_schema_from_a_file_with_no_name_keeps_its_type_name() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("schema.json"),
        r##"{ "type": "object", "properties": { "id": { "type": "string" } } }"##,
    )
    .unwrap();
    let text = "messages: { order: { payload: { $ref: schema.json } } }";
    let contract = Contract::parse(text, &folder.path().join("contract.yaml")).unwrap();
    let again = parse(&import(&asyncapi::export_yaml(&contract).unwrap()).contract);
    let names = |contract: &Contract| contract.types().definitions().map(|it| it.name.clone()).collect::<Vec<_>>();
    assert_eq!(names(&again), names(&contract));
    assert_eq!(leveret_contract::diff::diff(&contract, &again), []);
}

#[test]
fn a_publisher_with_external_consumers_is_not_exported_as_mandatory() {
    let contract = parse(
        "messages: { m: { payload: { type: object } } }
exchanges: { x: {} }
publishers: { p: { exchange: x, routingKey: k, message: m, externalConsumers: true } }",
    );
    assert_eq!(asyncapi::export(&contract)["operations"]["p"]["bindings"]["amqp"]["mandatory"], false);
}

#[test]
fn the_export_of_the_example() {
    insta::assert_snapshot!(asyncapi::export_yaml(&Contract::load(&shipped("orders.yaml")).unwrap()).unwrap());
}

#[test]
fn version_2_is_read_from_the_side_of_the_service() {
    let imported = import(
        r##"
asyncapi: 2.6.0
info: { title: Parcel Service, version: 2.0.0 }
servers: { live: { url: "amqp://user:secret@broker.example", protocol: amqp } }
channels:
  parcel/sent:
    subscribe:
      message: { oneOf: [{ $ref: "#/components/messages/Parcel" }, { name: Label, contentType: image/png }] }
  parcel.{depot}.scanned:
    bindings: { amqp: { is: routingKey, exchange: { name: depots } } }
    publish: { operationId: track_parcel, message: { $ref: "#/components/messages/Parcel" } }
    subscribe: { operationId: scan, message: { $ref: "#/components/messages/Parcel" } }
components:
  messages:
    Parcel:
      traits: [{ summary: A parcel., headers: { type: object, required: [tenant] } }]
      payload:
        type: object
        properties:
          note: { type: string, nullable: true }
          size: { type: array, items: [{ type: number }, { type: number }] }"##,
    );
    insta::assert_snapshot!(listing(&imported));
}

#[test]
fn version_3_gives_rpcs_shared_queues_and_safe_dead_letters() {
    let imported = import(
        r##"
asyncapi: 3.0.0
info: { title: Prices, version: 1.0.0 }
channels:
  quotes:
    address: quotes
    bindings: { amqp: { is: queue, queue: { durable: false } } }
    messages: { ask: { payload: { type: string } } }
  answers: { address: null, messages: { price: { payload: { type: number } } } }
  updates:
    bindings: { amqp: { is: queue, queue: { name: updates, arguments: { x-dead-letter-exchange: dead } } } }
    messages: { raised: { payload: { required: [up] } }, lowered: { payload: { required: [down] } } }
  dead: { bindings: { amqp: { is: routingKey, exchange: { name: dead, type: direct } } } }
operations:
  quote: { action: receive, channel: { $ref: "#/channels/quotes" }, reply: { channel: { $ref: "#/channels/answers" } } }
  onRaised: { action: receive, channel: &updates { $ref: "#/channels/updates" }, messages: [{ $ref: "#/channels/updates/messages/raised" }] }
  onLowered: { action: receive, channel: *updates, messages: [{ $ref: "#/channels/updates/messages/lowered" }] }"##,
    );
    insta::assert_snapshot!(listing(&imported));
}

fn with_payload(payload: &str) -> String {
    format!(
        "asyncapi: 2.0.0\nchannels:\n  events:\n    subscribe:\n      message: {{ name: event, payload: {payload} }}\n"
    )
}

#[test]
fn references_lead_into_local_files_and_into_pasted_schemas() {
    let api = with_payload(
        r##"{ properties: { a: { $ref: "a b.yaml" }, n: { $ref: "#/$defs/n" } }, $defs: { n: { type: number } } }"##,
    );
    let schema = r##"{ properties: { again: { $ref: "#" }, text: { $ref: "#/definitions/t" } }, definitions: { t: { type: string } } }"##;
    let contract = parse(&import_files(&[("api.yaml", &api), ("a b.yaml", schema)]).unwrap().contract);
    let Payload::Json(schema) = &contract.messages["event"].payload else { panic!("the payload is JSON") };
    let accepts = |text: &str| schema.validate(json::parse(text.as_bytes()).unwrap().root()).is_ok();
    assert!(accepts(r#"{"n": 1, "a": {"again": {"text": "x", "n": "not the root"}}}"#));
    assert!(!accepts(r#"{"a": {"again": {"text": 1}}}"#));
    assert!(!accepts(r#"{"n": "x"}"#));
}

#[test]
fn a_refusal_names_what_is_missing() {
    let cases = [
        ("name: orders".to_owned(), "no `asyncapi` key"),
        ("asyncapi: 1.2.0".to_owned(), "AsyncAPI 1.2.0 cannot be imported"),
        ("asyncapi: 3.0.0".to_owned(), "no `channels`"),
        ("asyncapi: 3.0.0\noperations: { send: { action: send } }".to_owned(), "operation `send` has no `channel`"),
        ("asyncapi: 3.0.0\nchannels: { a: { $ref: '#/channels/a' } }".to_owned(), "loop"),
        (with_payload("{ $ref: '#/components/schemas/Gone' }"), "`#/components/schemas/Gone` leads to nothing"),
        (with_payload("{ $ref: gone.json }"), "there is no file"),
        (with_payload("{ $ref: 'https://schemas.example/a.json' }"), "nothing is fetched"),
        (with_payload("{ minLength: -1 }"), "would not pass `check`"),
    ];
    for (document, expected) in cases {
        let error = import_files(&[("api.yaml", &document)]).unwrap_err().to_string();
        assert!(error.contains(expected), "{document}\n{error}");
    }
}
