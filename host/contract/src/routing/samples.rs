//! Decides what holds for every key of a pattern, by trying a few.

use std::collections::HashSet;

use super::pattern::{self, Word};

/// A binding has at most two `#`, which need this many keys only beside a pattern with over thirty `*`.
const MAX_SAMPLES: usize = 1024;

/// Stands for all the keys of a pattern with the few that are hardest to route.
///
/// Only a wildcard matches a word that no binding names, so whatever routes that word routes any other. And no binding
/// can tell apart runs of such words that are longer than its count of `*`.
pub(crate) struct Samples {
    unnamed_word: String,
    longest_run: usize,
}

impl Samples {
    /// Samples that are to be tried on these patterns.
    pub fn new<'a>(patterns: impl Iterator<Item = &'a str> + Clone) -> Self {
        let named: HashSet<&str> = patterns.clone().flat_map(|pattern| pattern.split('.')).collect();
        let mut unnamed_word = "anything".to_owned();
        while named.contains(unnamed_word.as_str()) {
            unnamed_word.push_str("-else");
        }
        let stars = patterns.map(|pattern| pattern::words(pattern).filter(|word| *word == Word::One).count());
        Self { unnamed_word, longest_run: stars.max().unwrap_or_default() + 1 }
    }

    pub fn keys(&self, pattern: &str) -> Vec<String> {
        let unnamed = self.unnamed_word.as_str();
        let mut keys: Vec<Vec<&str>> = vec![Vec::new()];
        for word in pattern::words(pattern) {
            match word {
                Word::Literal(literal) => keys.iter_mut().for_each(|key| key.push(literal)),
                Word::One => keys.iter_mut().for_each(|key| key.push(unnamed)),
                Word::Any => {
                    // The empty run goes last, as it makes the least helpful example.
                    let runs = (1..=self.longest_run).chain([0]).map(|length| vec![unnamed; length]);
                    let longer = runs.flat_map(|run| keys.iter().map(move |key| [key.as_slice(), &run].concat()));
                    keys = longer.take(MAX_SAMPLES).collect();
                }
            }
        }
        keys.into_iter().map(|words| words.join(".")).collect()
    }
}
