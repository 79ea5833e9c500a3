//! Pictures of contracts.

use leveret_contract::Contract;
use leveret_contract::graph::{Notation, draw};

use crate::{parse, shipped};

#[test]
fn the_example_in_each_notation() {
    let contract = Contract::load(&shipped("orders.yaml")).unwrap();
    insta::assert_snapshot!("mermaid", draw(&contract, Notation::Mermaid));
    insta::assert_snapshot!("dot", draw(&contract, Notation::Dot));
}

#[test]
fn a_name_stays_text() {
    let contract = parse(r#"queues: { 'a"] --> <b>`%%{x}\N&lt;': }"#);
    let mermaid = "a#34;#93; --#62; #60;b#62;#96;#37;#37;#123;x#125;#92;N#38;lt#59;";
    assert_eq!(draw(&contract, Notation::Mermaid), format!("flowchart LR\n  n0[(\"{mermaid}<br>quorum\")]\n"));
    assert!(draw(&contract, Notation::Dot).contains(r#"[label="a\"] --> <b>`%%{x}\\N&amp;lt;\nquorum", "#));
}
