//! Generates the client from the contract, and again whenever that changes.

fn main() {
    leveret_codegen::client::build("../../contracts/orders.yaml");
}
