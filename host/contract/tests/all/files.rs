//! Contracts as people and their tools save them.

use std::fs;

use leveret_contract::{Contract, QueueKind, Retry};
use serde_json::Value;

use crate::{parse, refusal, shipped};

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let text = fs::read_to_string(shipped("orders.yaml")).unwrap();
    let json: Value = serde_saphyr::from_str(&text).unwrap();
    let variants = [
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        format!("---\n{text}\n...\n"),
        format!("{text}\n---\n"),
        text.replace(": {}", ":"),
        json.to_string(),
        format!("\u{feff}{json:#}").replace("  ", "\t").replace('\n', "\r\n"),
    ];
    for variant in variants {
        assert_eq!(format!("{:?}", parse(&variant)), format!("{:?}", parse(&text)), "{variant}");
    }
}

#[test]
fn json_escapes_are_read_as_json_reads_them() {
    assert_eq!(parse(r#"{"description":"\ud83d\udc07 a\/b"}"#).description.as_deref(), Some("🐇 a/b"));
}

#[test]
fn a_byte_order_mark_and_crlf_do_not_move_an_error() {
    let text = "name: é\nqueus: {}\n";
    assert_eq!(refusal(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), refusal(text));
}

#[test]
fn own_keys_win_over_merged_ones_wherever_they_stand() {
    let contract = parse(
        "
x-first: &first { type: classic, retry: { mode: immediate-requeue } }
x-second: &second { type: quorum, durable: false }
queues:
  before: { retry: { mode: none }, <<: *first }
  after: { <<: *first, type: quorum }
  both: { <<: [*first, *second] }",
    );
    assert_eq!(contract.queues["before"].retry, Retry::None);
    assert_eq!(contract.queues["after"].kind, QueueKind::Quorum);
    assert_eq!((contract.queues["both"].kind, contract.queues["both"].durable), (QueueKind::Classic, false));
}

#[test]
fn names_that_look_like_numbers_or_booleans_stay_as_written() {
    let contract = parse(
        "version: 1.10\nexchanges: { no: }\nqueues: { 007: }\nbindings: { 1: { queue: 007, exchange: no, routingKey: 1.50 } }",
    );
    assert_eq!(contract.version.as_deref(), Some("1.10"));
    assert!(contract.queues.contains_key("007"));
    assert_eq!(contract.bindings[0].routing_key, "1.50");
}

#[test]
fn an_alias_bomb_is_refused() {
    let levels = (1..40).map(|level| format!("x-{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    assert!(refusal(&format!("x-0: &a0 boom\n{}", levels.collect::<String>())).contains("aliases expand to more than"));
}

#[test]
fn deep_nesting_is_refused_even_through_aliases() {
    assert!(refusal(&format!("x-deep: {}{}", "[".repeat(200), "]".repeat(200))).contains("nested more than 128"));
    let levels = (1..200).map(|level| format!("x-{level}: &a{level} [*a{}]\n", level - 1));
    assert!(refusal(&format!("x-0: &a0 []\n{}", levels.collect::<String>())).contains("nested more than 128"));
}

#[test]
fn a_file_that_cannot_be_used_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("contract.yaml");
    let error = || Contract::load(&path).unwrap_err().to_string();
    assert!(error().contains("cannot read"));
    fs::write(&path, b"\xff\xfen\0a\0").unwrap();
    assert!(error().contains("save it as UTF-8"));
    fs::write(&path, "# nothing yet\n").unwrap();
    assert!(error().contains("the file is empty"));
    fs::File::create(&path).unwrap().set_len((16 << 20) + 1).unwrap();
    assert!(error().contains("larger than the limit of 16 MiB"));
}
