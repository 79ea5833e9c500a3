//! Integers and strings. Alternatives of one of these kinds share a type.

use indexmap::IndexMap;
use serde_json::Value;

use super::reader::{Alternative, Merged};
use super::{Builder, MAX_SIZE, Site};
use crate::types::names::Role;
use crate::types::{EnumCase, Integer, Kind, Type};

pub(super) fn integer(alternatives: &[&Alternative<'_>]) -> Integer {
    let ranges = alternatives.iter().map(|alternative| bounds(&alternative.merged));
    let (min, max) = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((i128::MIN, i128::MAX));
    Integer::between(min, max)
}

fn bounds(merged: &Merged<'_>) -> (i128, i128) {
    let whole = |value: &Value, round: fn(f64) -> f64| {
        let number = value.as_number()?;
        number.as_i128().or_else(|| Some(round(number.as_f64()?) as i128))
    };
    let all = |keyword, round, shift: i128| {
        merged.all(keyword).filter_map(move |bound| Some(whole(bound, round)?.saturating_add(shift)))
    };
    let listed: Vec<_> = merged.values().into_iter().flatten().filter_map(|value| whole(value, f64::trunc)).collect();
    let mins = all("minimum", f64::ceil, 0).chain(all("exclusiveMinimum", f64::floor, 1));
    let maxes = all("maximum", f64::floor, 0).chain(all("exclusiveMaximum", f64::ceil, -1));
    (
        mins.chain(listed.iter().min().copied()).max().unwrap_or(i128::MIN),
        maxes.chain(listed.iter().max().copied()).min().unwrap_or(i128::MAX),
    )
}

impl Builder<'_> {
    /// An enum if every alternative lists its strings.
    pub(super) fn string(&mut self, alternatives: &[&Alternative<'_>], docs: Option<&str>, site: &Site) -> Type {
        let mut strings = IndexMap::new();
        for alternative in alternatives {
            let Some(values) = alternative.merged.values() else { return Type::String };
            // A union of constants is how schemas describe each value of an enum.
            let docs = alternative.docs.or(alternative.label).filter(|_| values.len() == 1 && alternatives.len() > 1);
            strings.extend(values.into_iter().filter_map(Value::as_str).map(|value| (value, docs)));
        }
        if strings.len() > MAX_SIZE || self.reader.spend(strings.len() / 4) {
            return Type::String;
        }
        let names = Role::Case.siblings(strings.keys().copied());
        let case = |(name, (value, docs)): (String, (&str, Option<&str>))| EnumCase {
            name,
            value: value.to_owned(),
            docs: docs.map(str::to_owned),
        };
        let cases = names.into_iter().zip(strings).map(case).collect();
        Type::Named(self.arena.add(site.wish.clone(), docs.map(str::to_owned), Kind::Enum(cases)))
    }
}
