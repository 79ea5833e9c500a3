//! Whether what is valid under one schema is valid under another.

use std::collections::{BTreeSet, HashSet};

use jsonschema::canonical;
use serde_json::{Map, Value};

use super::graph::Graph;
use super::walk::{elements, members, required};
use super::{Formats, Schema, is_annotation, shortened};

/// How many places are searched for new properties.
const MAX_PLACES: usize = 10_000;
/// How far down the place of a difference is sought.
const MAX_DEPTH: usize = 16;

/// How two versions of a schema relate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comparison {
    /// Whether every value that was valid still is: what old senders need.
    pub old_in_new: Containment,
    /// Whether every value that is valid already was: what old receivers need.
    pub new_in_old: Containment,
}

/// Whether one schema's values are all valid under another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Containment {
    /// They are.
    Yes,
    /// All but those with a key at one of these places, which only the other schema declares.
    /// This is what adding an optional property to an open object does.
    ExceptUndeclared(Vec<String>),
    /// Some are not. The text names a place, and the keywords that differ there.
    No(String),
    /// It could not be decided, for this reason.
    Unknown(String),
}

/// Compares two versions of a schema, both ways. Each `Yes` is proven.
pub fn compare(old: &Schema, new: &Schema) -> Comparison {
    Comparison { old_in_new: contained(&old.graph, &new.graph), new_in_old: contained(&new.graph, &old.graph) }
}

fn contained(from: &Graph, to: &Graph) -> Containment {
    let mut pair = Pair { from: rules_of(from), to: rules_of(to) };
    let strict = pair.covers(pair.from.root(), pair.to.root());
    if strict == Ok(true) {
        return Containment::Yes;
    }
    let (places, added) = pair.added_properties().unwrap_or_default();
    pair.to.edit(&mut |schema| {
        if added.contains(&std::ptr::from_ref(schema)) {
            *schema = Value::Bool(true);
        }
    });
    match if places.is_empty() { strict } else { pair.covers(pair.from.root(), pair.to.root()) } {
        Ok(true) => Containment::ExceptUndeclared(places),
        Ok(false) => Containment::No(pair.locate()),
        Err(reason) => Containment::Unknown(format!("{}; {reason}", pair.locate())),
    }
}

/// A copy without what never rejects a value, so that equal rules look equal.
fn rules_of(graph: &Graph) -> Graph {
    let only_informs = |it: &str| is_annotation(it) || (it == "format" && graph.formats == Formats::Annotate);
    let mut rules = graph.clone();
    rules.edit(&mut |schema| schema.as_object_mut().into_iter().for_each(|it| it.retain(|key, _| !only_informs(key))));
    rules
}

struct Pair {
    from: Graph,
    to: Graph,
}

impl Pair {
    fn covers(&self, from: &Value, to: &Value) -> Result<bool, &'static str> {
        let (from, to) = (self.from.document(from), self.to.document(to));
        if from == to {
            return Ok(true);
        }
        let read = |document| {
            let options = canonical::options().offline().should_validate_formats(true);
            options.should_ignore_unknown_formats(true).canonicalize(document)
        };
        match read(&to).and_then(|to| to.covers(&read(&from)?)) {
            Ok(canonical::Containment::Yes) => Ok(true),
            Ok(canonical::Containment::No) => Ok(false),
            Ok(_) => Err("no value was found that shows a break, and none was ruled out"),
            Err(_) => Err("the schemas use keywords that cannot be compared"),
        }
    }

    /// Describes the innermost place that is not known to be covered.
    fn locate(&self) -> String {
        let behind = |from, to| (behind_references(&self.from, from), behind_references(&self.to, to));
        let (mut from, mut to) = behind(self.from.root(), self.to.root());
        let (mut path, mut visited) = (String::new(), Vec::new());
        while visited.len() < MAX_DEPTH {
            visited.push(from);
            let property = |(key, from)| Some((format!(".{key}"), behind(from, to.get("properties")?.get(key)?)));
            let single = |(keyword, step): (&str, &str)| {
                Some((step.to_owned(), behind(from.get(keyword).filter(|it| it.is_object())?, to.get(keyword)?)))
            };
            let singles = [("items", "[]"), ("additionalProperties", ".*")].into_iter().filter_map(single);
            let uncovered = members(from, "properties").filter_map(property).chain(singles).find(|(_, (from, to))| {
                !visited.iter().any(|it| std::ptr::eq(*it, *from)) && self.covers(from, to) != Ok(true)
            });
            let Some((step, inner)) = uncovered else { break };
            path.push_str(&step);
            (from, to) = inner;
        }
        let differences = differences(from, to).join(", ");
        let differences = if differences.is_empty() { "what it refers to differs" } else { &differences };
        format!("at {}: {}", place(&path), shortened(differences))
    }

    /// The places and schemas of properties that `to` declares where `from` says nothing of their keys.
    /// `None` if the schemas are too intricate to tell.
    fn added_properties(&self) -> Option<(Vec<String>, HashSet<*const Value>)> {
        let (mut places, mut added, mut shared, mut seen) =
            (BTreeSet::new(), Vec::new(), HashSet::new(), HashSet::new());
        let mut pending = vec![(String::new(), vec![self.from.root()], vec![self.to.root()])];
        while let Some((path, from, to)) = pending.pop() {
            let from: Vec<_> = from.into_iter().flat_map(|it| self.from.on_same_value(it)).collect();
            let to: Vec<_> = to.into_iter().flat_map(|it| self.to.on_same_value(it)).collect();
            let addresses = |all: &[&Value]| all.iter().map(|&it| std::ptr::from_ref(it)).collect::<BTreeSet<_>>();
            if to.is_empty() || !seen.insert((addresses(&from), addresses(&to))) {
                continue;
            } else if seen.len() > MAX_PLACES || from.len() + to.len() > MAX_PLACES {
                return None;
            }
            let is_record = from.iter().any(|it| it.get("properties").is_some());
            let is_open = within(&from, MAP_KEYWORDS).iter().all(|it| it.is_boolean());
            let named: HashSet<_> = from.iter().flat_map(|it| required(it)).collect();
            for key in to.iter().flat_map(|it| members(it, "properties")).map(|(key, _)| key).collect::<BTreeSet<_>>() {
                let (path, from, to) = (format!("{path}.{key}"), property(&from, key), property(&to, key));
                if is_record && is_open && from.is_empty() && !named.contains(key) {
                    added.extend(addresses(&to).into_iter().map(|address| (address, path.clone())));
                } else {
                    shared.extend(addresses(&to));
                    pending.push((path, from, to));
                }
            }
            for (step, keywords) in [("[]", &["items", "prefixItems", "contains"][..]), (".*", MAP_KEYWORDS)] {
                pending.push((format!("{path}{step}"), within(&from, keywords), within(&to, keywords)));
            }
        }
        // One definition can be new at one place and not at another.
        added.retain(|(address, _)| !shared.contains(address));
        places.extend(added.iter().map(|(_, path)| place(path)));
        Some((places.into_iter().collect(), added.into_iter().map(|(address, _)| address).collect()))
    }
}

const MAP_KEYWORDS: &[&str] = &["additionalProperties", "unevaluatedProperties", "patternProperties"];

fn property<'a>(schemas: &[&'a Value], key: &str) -> Vec<&'a Value> {
    schemas.iter().filter_map(|schema| schema.get("properties")?.get(key)).collect()
}

/// The subschemas under some keywords.
fn within<'a>(schemas: &[&'a Value], keywords: &[&str]) -> Vec<&'a Value> {
    let under = |schema: &'a Value, keyword: &str| match keyword {
        "patternProperties" => members(schema, keyword).map(|(_, schema)| schema).collect(),
        _ => elements(schema, keyword).iter().collect::<Vec<_>>(),
    };
    schemas.iter().flat_map(|schema| keywords.iter().flat_map(|keyword| under(schema, keyword))).collect()
}

fn behind_references<'a>(graph: &'a Graph, mut schema: &'a Value) -> &'a Value {
    while let Some(target) = graph.target(schema).filter(|_| schema.as_object().is_some_and(|it| it.len() == 1)) {
        schema = &graph.definitions[target].schema;
    }
    schema
}

fn place(path: &str) -> String {
    match path.strip_prefix('.').unwrap_or(path) {
        "" => "the top level".to_owned(),
        path => format!("`{}`", shortened(path)),
    }
}

/// Each keyword that differs, but for properties that both have.
fn differences(from: &Value, to: &Value) -> Vec<String> {
    let shown = |schema: &Value, keyword: &str| match (keyword, schema.get(keyword)) {
        ("properties", Some(_)) => {
            Value::from_iter(members(schema, keyword).map(|(key, _)| key).collect::<BTreeSet<_>>()).to_string()
        }
        (_, Some(value)) => value.to_string(),
        (_, None) => "nothing".to_owned(),
    };
    let keywords: BTreeSet<_> = [from, to].into_iter().filter_map(Value::as_object).flat_map(Map::keys).collect();
    let sides = keywords.into_iter().rev().map(|keyword| (keyword, shown(from, keyword), shown(to, keyword)));
    let differing = sides.filter(|(_, from, to)| from != to);
    differing.map(|(keyword, from, to)| format!("`{keyword}` is {to} against {from}")).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::tests::compile;
    use super::*;

    fn both_ways(old: Value, new: Value) -> [Containment; 2] {
        let Comparison { old_in_new, new_in_old } = compare(&compile(old), &compile(new));
        [old_in_new, new_in_old]
    }

    fn order(line: Value) -> Value {
        let line = json!({"type": "object", "properties": line});
        json!({"type": "object", "properties": {"lines": {"items": {"$ref": "#/$defs/line"}}}, "$defs": {"line": line}})
    }

    #[test]
    fn wording_changes_nothing() {
        let old = json!({"title": "A", "if": {"required": ["a"]}, "unevaluatedProperties": false});
        let new = json!({"title": "B", "unevaluatedProperties": false, "if": {"required": ["a"]}});
        assert_eq!(both_ways(old, new), [Containment::Yes, Containment::Yes]);
    }

    #[test]
    fn a_tighter_rule_is_found_with_its_place() {
        let [old, new] = [100, 10].map(|most| order(json!({"count": {"type": "integer", "maximum": most}})));
        let place = "at `lines[].count`: `maximum` is 10 against 100".to_owned();
        assert_eq!(both_ways(old, new), [Containment::No(place), Containment::Yes]);
    }

    #[test]
    fn a_new_optional_property_only_affects_those_who_used_its_key() {
        let (old, new) = (order(json!({"sku": {}})), order(json!({"sku": {}, "note": {"type": "string"}})));
        let except = Containment::ExceptUndeclared(vec!["`lines[].note`".to_owned()]);
        assert_eq!(both_ways(old.clone(), new.clone()), [except, Containment::Yes]);

        let mut required = new;
        required["$defs"]["line"]["required"] = json!(["note"]);
        let [Containment::No(place), _] = both_ways(old, required) else { panic!() };
        assert!(place.starts_with(r#"at `lines[]`: `required` is ["note"] against nothing"#), "{place}");
    }

    #[test]
    fn a_new_property_of_a_map_is_a_real_change() {
        let old = json!({"properties": {"id": {}}, "additionalProperties": {"type": "string"}});
        let new =
            json!({"properties": {"id": {}, "n": {"type": "integer"}}, "additionalProperties": {"type": "string"}});
        assert!(matches!(both_ways(old, new), [Containment::No(_), Containment::No(_)]));
    }

    #[test]
    fn recursive_schemas_compare() {
        let tree = |most: u8| json!({"type": "object", "properties": {"next": {"$ref": "#"}, "n": {"maximum": most}}});
        let place = "at `n`: `maximum` is 1 against 2".to_owned();
        assert_eq!(both_ways(tree(2), tree(1)), [Containment::No(place), Containment::Yes]);
    }

    #[test]
    fn asserting_formats_narrows() {
        let mail = json!({"type": "string", "format": "email"});
        let lax = Schema::compile(mail.clone(), "c.yaml".as_ref(), Formats::Annotate).unwrap();
        let Comparison { old_in_new, new_in_old } = compare(&lax, &compile(mail));
        assert!(matches!((old_in_new, new_in_old), (Containment::No(_), Containment::Yes)));
    }

    #[test]
    fn what_cannot_be_decided_is_not_called_safe() {
        let [old, new] = ["^(a|b)+(?=c)", "^[ab]+(?=c)"].map(|it| json!({"type": "string", "pattern": it}));
        assert!(matches!(both_ways(old, new), [Containment::Unknown(_), Containment::Unknown(_)]));
    }
}
