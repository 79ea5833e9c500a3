//! Generates the typed client that `all/typed_client.rs` tests.

fn main() {
    leveret_codegen::client::build("contracts/every-type.yaml");
}
