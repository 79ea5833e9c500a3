//! Topic patterns, matched as RabbitMQ matches them.

use std::collections::{HashMap, HashSet};

/// One dot-separated part of a pattern.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Word<'a> {
    Literal(&'a str),
    /// `*`
    One,
    /// `#`
    Any,
}

/// To the broker the empty key has no words, though `a.` has two.
fn split(key: &str) -> impl Iterator<Item = &str> {
    key.split('.').filter(move |_| !key.is_empty())
}

pub(crate) fn words(pattern: &str) -> impl Iterator<Item = Word<'_>> {
    split(pattern).map(|word| match word {
        "*" => Word::One,
        "#" => Word::Any,
        literal => Word::Literal(literal),
    })
}

pub(crate) fn has_wildcard(pattern: &str) -> bool {
    words(pattern).any(|word| !matches!(word, Word::Literal(_)))
}

pub(crate) fn matches(pattern: &str, key: &str) -> bool {
    let mut set = PatternSet::default();
    set.insert(pattern, ());
    set.matching(key).next().is_some()
}

/// Patterns in a trie, so that a lookup does not try each of them.
#[derive(Debug, Clone)]
pub(crate) struct PatternSet<T> {
    nodes: Vec<Node<T>>,
}

#[derive(Debug, Clone)]
struct Node<T> {
    literals: HashMap<String, usize>,
    one: Option<usize>,
    any: Option<usize>,
    /// Whether `#` leads here, so that it may take more words.
    repeats: bool,
    values: Vec<T>,
}

impl<T> Node<T> {
    fn new(repeats: bool) -> Self {
        Self { literals: HashMap::new(), one: None, any: None, repeats, values: Vec::new() }
    }
}

impl<T> Default for PatternSet<T> {
    fn default() -> Self {
        Self { nodes: vec![Node::new(false)] }
    }
}

impl<T> PatternSet<T> {
    pub fn insert(&mut self, pattern: &str, value: T) {
        self.insert_words(words(pattern), value);
    }

    /// Adds a key that matches only itself, whatever it holds.
    pub fn insert_exact(&mut self, key: &str, value: T) {
        self.insert_words(split(key).map(Word::Literal), value);
    }

    fn insert_words<'a>(&mut self, words: impl Iterator<Item = Word<'a>>, value: T) {
        let mut at = 0;
        for word in words {
            let fresh = self.nodes.len();
            let node = &mut self.nodes[at];
            at = match word {
                Word::Literal(literal) => *node.literals.entry(literal.to_owned()).or_insert(fresh),
                Word::One => *node.one.get_or_insert(fresh),
                Word::Any => *node.any.get_or_insert(fresh),
            };
            if at == fresh {
                self.nodes.push(Node::new(word == Word::Any));
            }
        }
        self.nodes[at].values.push(value);
    }

    /// The values of the patterns that match a key.
    pub fn matching(&self, key: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        self.values(self.walk(split(key).map(Word::Literal)))
    }

    /// The values of the patterns that match some key that `pattern` matches too.
    pub fn overlapping(&self, pattern: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        self.values(self.walk(words(pattern)))
    }

    fn values(&self, nodes: Vec<usize>) -> impl Iterator<Item = &T> {
        nodes.into_iter().flat_map(|at| &self.nodes[at].values)
    }

    /// Follows every branch at once, so that no mix of `#` makes it backtrack.
    fn walk<'a>(&self, words: impl Iterator<Item = Word<'a>>) -> Vec<usize> {
        let mut current: Vec<usize> = self.with_empty_matches(0).collect();
        let mut next = Vec::new();
        for word in words {
            if word == Word::Any {
                next.extend(self.descendants(&current));
            } else {
                for &at in &current {
                    let node = &self.nodes[at];
                    let mut enter = |child: usize| next.extend(self.with_empty_matches(child));
                    match word {
                        Word::Literal(literal) => node.literals.get(literal).copied().into_iter().for_each(&mut enter),
                        Word::One | Word::Any => node.literals.values().copied().for_each(&mut enter),
                    }
                    node.one.into_iter().chain(node.repeats.then_some(at)).for_each(enter);
                }
            }
            next.sort_unstable();
            next.dedup();
            std::mem::swap(&mut current, &mut next);
            next.clear();
        }
        current
    }

    /// A node, and those that follow it when `#` matches no word.
    fn with_empty_matches(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |at| self.nodes[*at].any)
    }

    fn descendants(&self, roots: &[usize]) -> HashSet<usize> {
        let mut found = HashSet::new();
        let mut pending = roots.to_vec();
        while let Some(at) = pending.pop() {
            if found.insert(at) {
                let node = &self.nodes[at];
                pending.extend(node.literals.values().copied().chain(node.one).chain(node.any));
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn by_definition(pattern: &[Word<'_>], key: &[&str]) -> bool {
        match (pattern, key) {
            ([], key) => key.is_empty(),
            ([Word::Any, rest @ ..], key) => (0..=key.len()).any(|taken| by_definition(rest, &key[taken..])),
            ([_, ..], []) => false,
            ([word, rest @ ..], [first, key @ ..]) => {
                [Word::One, Word::Literal(first)].contains(word) && by_definition(rest, key)
            }
        }
    }

    fn pattern() -> impl Strategy<Value = String> {
        prop::collection::vec(prop::sample::select(&["a", "b", "*", "#"][..]), 0..4).prop_map(|words| words.join("."))
    }

    fn keys_up_to(length: u32) -> impl Iterator<Item = Vec<&'static str>> {
        (0..=length).flat_map(|length| {
            (0..1 << length)
                .map(move |bits| (0..length).map(|at| if bits >> at & 1 == 0 { "a" } else { "b" }).collect())
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_trie_agrees_with_the_definition(patterns in prop::collection::vec(pattern(), 1..5), other in pattern()) {
            let mut set = PatternSet::default();
            patterns.iter().enumerate().for_each(|(index, pattern)| set.insert(pattern, index));
            let accepts = |pattern: &str, key: &[&str]| by_definition(&words(pattern).collect::<Vec<_>>(), key);
            let mut overlapping = HashSet::new();
            for key in keys_up_to(5) {
                let expected: HashSet<usize> = (0..patterns.len()).filter(|at| accepts(&patterns[*at], &key)).collect();
                prop_assert_eq!(&set.matching(&key.join(".")).copied().collect::<HashSet<_>>(), &expected);
                if accepts(&other, &key) {
                    overlapping.extend(expected);
                }
            }
            prop_assert_eq!(set.overlapping(&other).copied().collect::<HashSet<_>>(), overlapping);
        }
    }
}
