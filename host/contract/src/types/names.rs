//! Turns users' text into names that are legal and distinct in WIT, and in the languages generated from it.
//!
//! Built components bind to these names, so the rules here never change.

use std::collections::{HashMap, HashSet};

use heck::ToKebabCase;

const MAX_LENGTH: usize = 80;
/// wit-bindgen escapes these everywhere but in a package's name.
const RUST_KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern \
    false final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static \
    struct super trait true try type typeof unsafe unsized use virtual where while yield";

/// The field that holds the members of an object that no other field does.
pub(super) const REST_FIELD: &str = "additional-properties";
/// The one field of the `json` record.
pub const JSON_FIELD: &str = "json-text";

/// What a name is for. Each has words that are taken, or that break some language's bindings.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Field,
    Case,
    Function,
    Interface,
    Package,
}

impl Role {
    /// The name for some text, if no sibling wants it too.
    pub fn plain(self, text: &str) -> String {
        let (reserved, suffix): (&str, _) = match self {
            Self::Field => ("gen errno jsontext additionalproperties", "field"),
            Self::Case => ("self gen errno", "case"),
            Self::Function => ("gen", "function"),
            Self::Interface => ("gen self types publishers calls", "handler"),
            Self::Package => (RUST_KEYWORDS, "contract"),
        };
        let name = wit_name(text);
        let squashed = squash(&name);
        if reserved.split_whitespace().any(|word| word == squashed) { format!("{name}-{suffix}") } else { name }
    }

    /// The name for some text among siblings that want the same.
    pub fn suffixed(self, text: &str) -> String {
        suffixed(&self.plain(text), text)
    }

    /// Distinct names for siblings, in order.
    pub fn siblings<'a>(self, texts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let claim = |text: &str| Claim { choices: vec![self.plain(text)], seed: text.to_owned(), rank: 0 };
        distinct(&texts.into_iter().map(claim).collect::<Vec<_>>(), &HashSet::new())
    }
}

/// Any text as lower-case ASCII words joined by hyphens, each starting with a letter.
pub fn wit_name(text: &str) -> String {
    let mut name = String::new();
    for word in spell(text).to_kebab_case().split('-').filter(|word| !word.is_empty()) {
        name.push_str(match (name.bytes().last(), word.starts_with(|first: char| first.is_ascii_digit())) {
            (None, true) => "n",
            (Some(b'0'..=b'9'), true) => "x",
            (Some(_), false) => "-",
            _ => "",
        });
        name.push_str(word);
    }
    match name.len() {
        0 => "empty".to_owned(),
        1..=MAX_LENGTH => name,
        _ => suffixed(name[..MAX_LENGTH - 8].trim_end_matches('-'), text),
    }
}

/// Text in ASCII, with the symbols that carry its meaning as words.
fn spell(text: &str) -> String {
    const ACCENTED: [(&str, &str); 11] = [
        ("àáâãäå", "a"),
        ("æ", "ae"),
        ("ç", "c"),
        ("èéêë", "e"),
        ("ìíîï", "i"),
        ("ñ", "n"),
        ("òóôõöø", "o"),
        ("œ", "oe"),
        ("ß", "ss"),
        ("ùúûü", "u"),
        ("ýÿ", "y"),
    ];
    let only_symbols = !text.chars().any(char::is_alphanumeric);
    let mut spelled = String::new();
    for (at, character) in text.char_indices() {
        let symbol = match character {
            '+' => "plus",
            '-' if at == 0 || only_symbols => "minus",
            '<' => "lt",
            '>' => "gt",
            '=' => "eq",
            '!' if only_symbols => "not",
            '*' if only_symbols => "star",
            '/' if only_symbols => "slash",
            _ => "",
        };
        let accented = || ACCENTED.iter().find(|(all, _)| character.to_lowercase().all(|it| all.contains(it)));
        if !symbol.is_empty() {
            spelled.extend([" ", symbol, " "]);
        } else if character.is_ascii() && !only_symbols {
            spelled.push(character);
        } else if let Some((_, plain)) = accented() {
            spelled.push_str(&if character.is_uppercase() { plain.to_uppercase() } else { (*plain).to_owned() });
        } else {
            spelled.push_str(&format!(" u{:04x} ", u32::from(character)));
        }
    }
    spelled
}

/// What is left of a name in the language that keeps the least. Two names collide when this is equal.
pub fn squash(name: &str) -> String {
    name.replace('-', "")
}

/// A name, then 24 bits of the seed's FNV-1a hash.
pub(super) fn suffixed(name: &str, seed: &str) -> String {
    let hash = seed.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{name}-x{:06x}", (hash >> 24) ^ (hash & 0xff_ffff))
}

/// Something that wants a name.
pub(super) struct Claim {
    /// The names that it would like, best first. Not empty.
    pub choices: Vec<String>,
    /// What is its own, to make a suffix from.
    pub seed: String,
    /// A claim that alone has the lowest rank keeps a contested name.
    pub rank: u8,
}

/// A distinct name for each claim. None squashes to one in `taken`: such a name gets `-type`.
pub(super) fn distinct(claims: &[Claim], taken: &HashSet<String>) -> Vec<String> {
    let candidate = |index: usize, round: usize| {
        let Claim { choices, seed, .. } = &claims[index];
        let mut name = match round.checked_sub(choices.len()) {
            None => choices[round].clone(),
            Some(0) => suffixed(&choices[0], seed),
            Some(1) => suffixed(&suffixed(&choices[0], seed), &format!("{round}{seed}")),
            // Only claims that are alike in every way get this far, so it does not matter which is which.
            Some(_) => suffixed(&choices[0], &format!("{round} {index}")),
        };
        while taken.contains(&squash(&name)) {
            name.push_str("-type");
        }
        name
    };
    let mut rounds = vec![0; claims.len()];
    let mut names: Vec<_> = (0..claims.len()).map(|index| candidate(index, 0)).collect();
    loop {
        let mut rivals: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, name) in names.iter().enumerate() {
            rivals.entry(squash(name)).or_default().push(index);
        }
        if rivals.len() == names.len() {
            return names;
        }
        for mut rivals in rivals.into_values().filter(|rivals| rivals.len() > 1) {
            let standing = |&index: &usize| (rounds[index] > 0, claims[index].rank);
            rivals.sort_by_key(standing);
            let winners = usize::from(standing(&rivals[0]) < standing(&rivals[1]));
            for &index in &rivals[winners..] {
                rounds[index] += 1;
                names[index] = candidate(index, rounds[index]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_gets_a_readable_name() {
        for (text, name) in [
            ("orderId", "order-id"),
            ("ORDER_NOT_FOUND", "order-not-found"),
            ("HTMLUrl", "html-url"),
            ("address_line_1", "address-line1"),
            ("+1", "plus1"),
            ("-1", "minus1"),
            ("2xx", "n2xx"),
            ("1.0", "n1x0"),
            ("", "empty"),
            ("<=", "lt-eq"),
            ("_", "u005f"),
            ("Größe", "grosse"),
            ("名前", "u540d-u524d"),
        ] {
            assert_eq!(wit_name(text), name);
        }
    }

    #[test]
    fn siblings_that_collide_are_suffixed_whatever_their_order() {
        let names = Role::Field.siblings(["userId", "note", "user_id", "gen"]);
        assert_eq!(names, ["user-id-xf967ce", "note", "user-id-xa75cca", "gen-field"]);
        assert_eq!(Role::Field.siblings(["user_id", "userid", "userId"])[2], names[0]);
    }

    #[test]
    fn a_package_is_never_a_rust_keyword() {
        assert_eq!(["match", "matches"].map(|name| Role::Package.plain(name)), ["match-contract", "matches"]);
    }

    #[test]
    fn a_sibling_named_like_a_suffix_is_still_distinct() {
        let taken = Role::Field.suffixed("a_b");
        let names = Role::Field.siblings(["a_b", "aB", &taken, "same", "same"]);
        assert_eq!(names.iter().map(|name| squash(name)).collect::<HashSet<_>>().len(), 5);
    }
}
