//! The generated WIT package as a whole.

use leveret_codegen::World;
use leveret_contract::Contract;

use super::*;
use crate::support::{checkout, parsed_wit};

fn wit_of(contract: &str, world: &str) -> String {
    let contract = Contract::parse(contract, "contract.yaml".as_ref()).unwrap_or_else(|errors| panic!("{errors}"));
    let handlers = contract.handlers().map(|handler| handler.name().to_owned()).collect();
    parsed_wit(&contract, &[World { name: world.to_owned(), handlers }]).0
}

#[test]
fn the_orders_contract_has_this_wit() {
    let contract = std::fs::read_to_string(checkout().join("contracts/orders.yaml")).unwrap();
    assert_eq!(wit_of(&contract, "billing"), include_str!("orders.wit"));
}

#[test]
fn users_names_and_generated_names_never_collide() {
    let record = |field: &str| json!({"properties": {field: {"type": "string"}}});
    let message = |field| json!({"payload": record(field)});
    let rpc = |queue, field| json!({"queue": queue, "request": "ask", "response": "json", "errors": {"BAD": {"data": record(field)}}});
    let publisher = json!({"exchange": "out", "routingKey": "k", "message": "ask", "externalConsumers": true});
    let queue = json!({"onPoison": "drop"});
    let contract = json!({
        "name": "world",
        "messages": {
            "ask": {"payload": record("a"), "headers": record("b")},
            "askHeaders": message("c"), "askCode": message("d"), "askCallError": message("e"),
            "json": message("f"), "handlerError": message("g"), "handle": message("h"), "record": message("i"),
        },
        "exchanges": {"out": {}},
        "queues": {"a": queue, "b": queue, "c": queue, "d": queue, "e": queue},
        "publishers": {"ask": publisher, "publishOptions": publisher, "use": publisher},
        "consumers": {"types": {"queue": "a", "message": "handlerError"}, "import": {"queue": "b", "message": "handle"}},
        "rpcs": {"ask": rpc("c", "j"), "askCallError": rpc("d", "k"), "calls": rpc("e", "l")},
    });
    assert_declares(
        &wit_of(&contract.to_string(), "ask"),
        &[
            "package contract:%world;",
            "world ask-world {",
            "export types-handler; export %import; export ask; export ask-call-error; export calls-handler;",
            "ask: func(payload: ask-type, options: option<publish-options-type>)",
            "record ask-bad-data { j:",
            "record calls-bad-data { l:",
            "record json-type { f:",
            "record %record { i:",
        ],
    );
}

#[test]
fn a_type_is_shared_when_it_is_the_same_and_named_by_its_path_when_not() {
    let message =
        |address: Value| json!({"payload": {"properties": {"to": {"title": "Address", "properties": address}}}});
    let [street, postbox] = ["street", "postbox"].map(|key| message(json!({key: true})));
    let shared = wit_of(&json!({"messages": {"order": street, "gift": street}}).to_string(), "w");
    assert_declares(&shared, &["record order { to: option<address>, }", "record gift { to: option<address>, }"]);
    let apart = wit_of(&json!({"messages": {"order": street, "gift": postbox}}).to_string(), "w");
    assert_declares(&apart, &["record order-to { street:", "record gift-to { postbox:"]);
}

#[test]
fn no_type_takes_a_name_that_bindings_derive() {
    let card = json!({"title": "PaymentCard", "type": "object", "properties": {"kind": {"const": "card"}}});
    let cash = json!({"type": "object", "properties": {"kind": {"const": "cash"}}});
    let echo = Echo::new(&json!({"title": "Payment", "oneOf": [card, cash]}));
    assert_declares(&echo.wit, &["variant payment { card(payment-card-type), cash(payment-cash-data), }"]);
}

#[test]
fn a_description_stays_a_comment() {
    let text = "One */ two\r}\u{2028}record evil { a: u8 }\u{202e}\0 \"\"\" \\N\n\n    indented";
    let echo = Echo::new(&holding(json!({"type": "string", "description": text})));
    let lines = ["One * / two", "}", "record evil { a: u8 }   ''' ∖N"].map(|line| format!("    /// {line}\n"));
    assert_mentions(&echo.wit, &[&format!("{}    ///\n    /// indented\n    x: string,", lines.concat())]);
}
