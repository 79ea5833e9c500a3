#!/usr/bin/env bash
# Shows that a component made by `cargo component build` loads and handles a message.
# It is no part of `make test`, since installing cargo-component takes many minutes.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
tools=${LEVERET_TOOLS:-$HOME/.cache/leveret}/cargo-component
export PATH=$PATH:$tools/bin

if ! command -v cargo-component >/dev/null; then
  env -u CARGO_TARGET_DIR cargo install --locked --debug --root "$tools" cargo-component@0.21.1
fi
rustup target add wasm32-wasip1

project=$(mktemp -d)
trap 'rm -r "$project"' EXIT
cd "$project"
mkdir src

cat >leveret.toml <<TOML
contract = "$checkout/contracts/orders.yaml"
served_elsewhere = "*"

[components.orders]
path = "target/wasm32-wasip1/release/orders.wasm"
handles = ["getReceipt"]
TOML

cat >Cargo.toml <<'TOML'
[package]
name = "orders"
version = "0.1.0"
edition = "2021"

[lib]
crate-type = ["cdylib"]

[dependencies]
wit-bindgen-rt = "0.41"

[package.metadata.component.target]
path = "wit/world.wit"
world = "orders"
dependencies = { "leveret:host" = { path = "wit/deps/leveret-host" } }
TOML

cat >src/lib.rs <<'RUST'
#[allow(warnings)]
mod bindings;

use bindings::exports::contract::orders::get_receipt::{Guest, HandlerError, OrderQuery, Receipt};

struct Component;
bindings::export!(Component with_types_in bindings);

impl Guest for Component {
    fn handle(query: OrderQuery) -> Result<Receipt, HandlerError> {
        let attempt = bindings::leveret::host::delivery::attempt();
        Ok(Receipt { order_id: query.order_id, total_cents: attempt.into() })
    }
}
RUST

leveret wit --out wit
CARGO_TARGET_DIR=target cargo component build --release
echo '{ "orderId": "A-1" }' | leveret invoke getReceipt --attempt 7 | grep -F '"response":{"orderId":"A-1","totalCents":7}'
