//! Counts dead letters by queue, kind and reason, in memory that does not grow with their number.

use std::collections::HashMap;
use std::time::SystemTime;

/// Past this many groups, new reasons share one group for each queue and kind. Past twice as many, all share one.
const MAX_GROUPS: usize = 1000;
const MAX_TEXT_BYTES: usize = 1024;

/// Dead letters in groups.
#[derive(Debug, Default)]
pub struct Census(HashMap<(Option<String>, String, String), Group>);

/// Dead letters that failed on one queue in one way.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Group {
    /// Where they failed.
    pub queue: Option<String>,
    /// How.
    pub kind: String,
    /// Why. A `*` stands for a number or an id in which they differ.
    pub reason: String,
    /// How many there are.
    pub count: usize,
    /// When the first of them failed.
    pub oldest: Option<SystemTime>,
    /// When the last of them did.
    pub newest: Option<SystemTime>,
}

impl Census {
    /// Counts one message.
    pub fn add(&mut self, queue: Option<&str>, kind: &str, reason: &str, failed_at: Option<SystemTime>) {
        let cut = |text: &str| text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned();
        let mut reason = cut(reason);
        let shape = words(&reason).map(|word| if varies(word) { "*" } else { word }).collect();
        let mut key = (queue.map(cut), cut(kind), shape);
        if self.0.len() >= MAX_GROUPS && !self.0.contains_key(&key) {
            reason = "(other reasons)".into();
            key.2.clone_from(&reason);
        }
        if self.0.len() >= 2 * MAX_GROUPS && !self.0.contains_key(&key) {
            (key.0, key.1) = (Some("(other queues)".into()), "(other kinds)".into());
        }
        let group = self.0.entry(key).or_insert_with_key(|(queue, kind, _)| Group {
            queue: queue.clone(),
            kind: kind.clone(),
            reason: reason.clone(),
            count: 0,
            oldest: None,
            newest: None,
        });
        if group.reason != reason {
            let pairs = words(&group.reason).zip(words(&reason));
            group.reason = pairs.map(|(known, new)| if known == new { known } else { "*" }).collect();
        }
        group.count += 1;
        group.oldest = group.oldest.into_iter().chain(failed_at).min();
        group.newest = group.newest.max(failed_at);
    }

    /// How many messages it has counted.
    pub fn total(&self) -> usize {
        self.0.values().map(|group| group.count).sum()
    }

    /// The largest first.
    pub fn groups(&self) -> Vec<&Group> {
        let mut groups: Vec<_> = self.0.values().collect();
        groups.sort_by_key(|&group| (std::cmp::Reverse(group.count), &group.queue, &group.kind, &group.reason));
        groups
    }
}

/// Cuts text into its words and the single characters between them.
fn words(mut text: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |it: char| it.is_alphanumeric() || matches!(it, '-' | '_' | '*');
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let end = text.find(|it| !is_in_word(it)).unwrap_or(text.len()).max(first.len_utf8());
        let word;
        (word, text) = text.split_at(end);
        Some(word)
    })
}

fn varies(word: &str) -> bool {
    word.contains(|it: char| it.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn reasons_that_differ_in_an_id_are_one_group() {
        let (mut census, at) = (Census::default(), |seconds| Some(UNIX_EPOCH + Duration::from_secs(seconds)));
        for (id, failed_at) in [("A-1", at(5)), ("A-22", None), ("9f3c-77", at(2))] {
            census.add(Some("work"), "retryable", &format!("order {id}: HTTP 503 → später"), failed_at);
        }
        census.add(Some("work"), "trap", "order A-1: HTTP 503 → später", None);

        let [many, one] = census.groups()[..] else { panic!("{census:?}") };
        assert_eq!(
            (&*many.reason, many.count, many.oldest, many.newest),
            ("order *: HTTP 503 → später", 3, at(2), at(5))
        );
        assert_eq!(one.reason, "order A-1: HTTP 503 → später");
    }

    #[test]
    fn the_groups_are_bounded_and_still_count_everything() {
        let mut census = Census::default();
        for n in 0..10_000 {
            census.add(Some(&n.to_string()), "trap", "why", None);
        }
        assert_eq!((census.groups().len(), census.total()), (2 * MAX_GROUPS + 1, 10_000));
    }
}
