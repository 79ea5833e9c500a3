//! The examples do what their READMEs say.

use crate::support::*;

#[test]
fn orders() {
    let orders = SdkProject::built("examples/handlers/orders");
    for (arguments, outcome) in [
        ("processOrder messages/succeeds.json", "ok"),
        ("processOrder messages/retried.json", "retryable"),
        ("processOrder messages/retried.json --attempt 2", "ok"),
        ("processOrder messages/refused.json", "non-retryable"),
    ] {
        assert_eq!(orders.invoke(arguments, "")["outcome"], outcome, "{arguments}");
    }
    assert_eq!(orders.invoke("getReceipt messages/found.json", "")["response"]["totalCents"], 3300);
    assert_eq!(orders.invoke("getReceipt messages/not-found.json", "")["error"]["code"], "ORDER_NOT_FOUND");
    assert_mentions(&orders.tool(Language::Rust.unit_tests()), &["4 passed"]);
}

#[test]
fn c_from_the_bare_wit() {
    let tools = "cargo run --quiet --release --manifest-path ../../../tests/sdk/wit-tools/Cargo.toml --";
    let example = SdkProject::at("examples/handlers/c")
        .with("LEVERET", leveret_binary().display().to_string())
        .with("WIT_BINDGEN", tools)
        .with("WASM_TOOLS", tools)
        .with("ZIG", "python3 -m ziglang");
    example.tool("make --always-make");

    let receipt = json!({ "publisher": "requestReceipt", "payload": { "orderId": "B-1", "totalCents": 3300 } });
    let succeeded = example.invoke("processOrder ../orders/messages/succeeds.json", "");
    assert_eq!(succeeded, json!({ "outcome": "ok", "published": [receipt] }));
    let refused = example.invoke("processOrder ../orders/messages/refused.json", "");
    assert_eq!(refused, json!({ "outcome": "non-retryable", "error": "a price is negative" }));
}

#[test]
fn the_rust_sdk_passes_its_own_tests() {
    assert_mentions(&SdkProject::at("guest-sdk/rust").tool("cargo test --release --lib"), &["4 passed"]);
}
