//! Generates the typed client that `fill.rs` times.

fn main() {
    leveret_codegen::client::build("../contract.yaml");
}
