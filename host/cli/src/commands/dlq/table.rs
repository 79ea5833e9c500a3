//! Groups of dead letters, as a table and as JSON.

use std::time::SystemTime;

use leveret_worker::dlq::{Census, Group};
use serde_json::{Value, json};

use crate::output::printable;

const MAX_ROWS: usize = 40;
const MAX_CELL_CHARACTERS: usize = 160;

/// A line for each group under a heading, or nothing if there are none.
pub(super) fn text(census: &Census) -> String {
    let groups = census.groups();
    if groups.is_empty() {
        return String::new();
    }
    let row = |group: &&Group| {
        let (queue, [oldest, newest]) = (group.queue.as_deref().unwrap_or("?"), [group.oldest, group.newest].map(age));
        vec![group.count.to_string(), cell(queue), cell(&group.kind), oldest, newest, cell(&group.reason)]
    };
    let hidden =
        (groups.len() > MAX_ROWS).then(|| format!("and {} more groups, which --json shows\n", groups.len() - MAX_ROWS));
    let headings = [">COUNT", "QUEUE", "KIND", ">OLDEST", ">NEWEST", "REASON"];
    crate::table::render(&headings, groups.iter().take(MAX_ROWS).map(row)) + &hidden.unwrap_or_default()
}

pub(super) fn json(census: &Census) -> Value {
    let group = |Group { queue, kind, reason, count, oldest, newest }: &Group| {
        let [oldest, newest] = [*oldest, *newest].map(|time| time.map(date));
        json!({ "queue": queue, "kind": kind, "reason": reason, "count": count, "oldest": oldest, "newest": newest })
    };
    census.groups().into_iter().map(group).collect()
}

fn cell(text: &str) -> String {
    match text.char_indices().nth(MAX_CELL_CHARACTERS) {
        Some((end, _)) => printable(&text[..end]) + "...",
        None => printable(text),
    }
}

pub(super) fn date(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}

/// How long ago, in the largest unit of which there are two.
pub(super) fn age(time: Option<SystemTime>) -> String {
    let Some(seconds) = time.map(|time| time.elapsed().unwrap_or_default().as_secs()) else { return "?".into() };
    let units = [(86_400, "d"), (3600, "h"), (60, "m")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, "s"));
    format!("{}{unit}", seconds / size)
}
