//! Joins a schema's alternatives into one type: a variant if need be, inside an option if `null` is one of them.

use std::collections::HashSet;

use indexmap::IndexMap;
use jsonschema::JsonType;
use serde_json::{Value, json};

use super::reader::{Alternative, Merged};
use super::{Builder, Site, scalars};
use crate::schema::{is_annotation, walk};
use crate::types::names::{Claim, Role, distinct, suffixed};
use crate::types::select::Selector;
use crate::types::{Case, Kind, Matcher, Type, Width};

/// What becomes one case: an object, an array, or all the alternatives of another kind.
struct Group<'a, 'b> {
    /// `None` for any value.
    kind: Option<JsonType>,
    alternatives: Vec<&'b Alternative<'a>>,
    /// The discriminator, and its values in this object.
    tag: Option<(&'a str, Vec<&'a Value>)>,
}

impl<'a> Group<'a, '_> {
    fn merged(&self) -> &Merged<'a> {
        &self.alternatives[0].merged
    }

    fn sole(&self) -> Option<&Alternative<'a>> {
        if let [sole] = self.alternatives[..] { Some(sole) } else { None }
    }

    fn label(&self) -> Option<&'a str> {
        self.sole()?.label
    }

    fn is_object(&self) -> bool {
        self.kind == Some(JsonType::Object)
    }
}

impl<'a> Builder<'a> {
    pub(super) fn union(&mut self, alternatives: &[Alternative<'a>], site: &Site) -> Option<Type> {
        let mut groups = group(alternatives);
        let nullable = groups.extract_if(.., |group| group.kind == Some(JsonType::Null)).count() > 0;
        let site = &Site { depth: site.depth + usize::from(nullable), ..site.clone() };
        let ty = match &groups[..] {
            [] if nullable => return Some(self.json(site, "it can only be null")),
            [] => return None,
            [only] => self.payload(only, &site.labelled(only.label())),
            _ => self.variant(groups, site),
        };
        Some(if nullable { Type::Option(ty.into()) } else { ty })
    }

    fn payload(&mut self, group: &Group<'a, '_>, site: &Site) -> Type {
        let merged = group.merged();
        let docs = group.sole().and_then(|sole| sole.docs).or_else(|| merged.text("description"));
        match group.kind {
            Some(JsonType::Boolean) => Type::Bool,
            Some(JsonType::Integer) => Type::Integer(scalars::integer(&group.alternatives)),
            Some(JsonType::Number) => Type::F64,
            Some(JsonType::String) => self.string(&group.alternatives, docs, site),
            Some(JsonType::Array) => self.array(merged, site),
            Some(JsonType::Object) => self.object(merged, docs, site),
            _ => self.json(site, merged.opaque.unwrap_or("its schema names no type")),
        }
    }

    fn variant(&mut self, mut groups: Vec<Group<'a, '_>>, site: &Site) -> Type {
        self.find_discriminator(&mut groups);
        let objects = groups.iter().filter(|group| group.is_object()).count();
        let arrays = groups.iter().filter(|group| group.kind == Some(JsonType::Array)).count();
        let mut claims: Vec<_> = groups.iter().map(|group| self.claim(group, objects, arrays)).collect();
        let several = Claim { choices: vec!["several".to_owned()], seed: String::new(), rank: 1 };
        claims.extend(may_match_several(&groups).then_some(several));
        let mut names = distinct(&claims, &HashSet::new()).into_iter();

        let mut cases: Vec<_> = groups.iter().zip(&mut names).map(|(it, name)| self.case(it, name, site)).collect();
        if cases.iter().all(|case| matches!(case.ty, Some(Type::Json))) {
            return Type::Json;
        }
        cases.extend(names.map(|name| Case {
            name,
            docs: Some("A value that matches several of the other cases, none of which holds all of it.".to_owned()),
            ty: Some(Type::Json),
            selector: Selector::default(),
        }));
        let first = groups[0].alternatives[0];
        let docs = first.merged.text("description").filter(|&docs| Some(docs) != first.docs);
        Type::Named(self.arena.add(site.wish.clone(), docs.map(str::to_owned), Kind::Variant(cases)))
    }

    fn case(&mut self, group: &Group<'a, '_>, name: String, site: &Site) -> Case {
        // TypeScript's bindings take the plain `VARIANT-CASE` for the case itself.
        let site = site.inner(&format!("{name}-data"), &format!("({name})"), 1).labelled(group.label());
        let all_of = |alternative: &&Alternative<'_>| match alternative.branches[..] {
            [] => json!(true),
            _ => json!({ "allOf": alternative.branches }),
        };
        let mut matches = json!({ "anyOf": group.alternatives.iter().map(all_of).collect::<Vec<_>>() });
        if let Some(kind) = group.kind {
            matches["type"] = kind.to_string().into();
        }
        let tag =
            group.tag.as_ref().map(|(key, values)| ((*key).to_owned(), values.iter().copied().cloned().collect()));
        Case {
            name,
            docs: group.sole().and_then(|sole| sole.docs).map(str::to_owned),
            ty: Some(self.payload(group, &site)),
            selector: Selector { tag, matcher: Some(Matcher::new(self.graph, matches)) },
        }
    }

    /// Tags the objects by the property whose listed values tell the most of them apart.
    fn find_discriminator(&mut self, groups: &mut [Group<'a, '_>]) {
        let mut listed = IndexMap::<_, Vec<_>>::new();
        for (index, group) in groups.iter().enumerate().filter(|(_, group)| group.is_object()) {
            for (key, parts) in group.merged().properties() {
                listed.entry(key).or_default().extend(self.reader.merge(&parts).values().map(|it| (index, it)));
            }
        }
        let declared = groups.iter().find_map(|it| it.merged().all("discriminator").next());
        let declared = declared.and_then(|it| it.get("propertyName").unwrap_or(it).as_str());
        let scored = listed.into_iter().map(|(key, tags)| {
            let told_apart = tags.iter().map(|(_, values)| values).collect::<HashSet<_>>().len();
            ((told_apart > 0 && Some(key) == declared, told_apart), key, tags)
        });
        // Of equals, the first written wins.
        let best = scored.filter(|(score, ..)| *score > (false, 1)).rev().max_by_key(|(score, ..)| *score);
        if let Some((_, key, tags)) = best {
            tags.into_iter().for_each(|(index, values)| groups[index].tag = Some((key, values)));
        }
    }

    /// A case is named from its discriminator, its title or `$ref`, or its type; never from its position.
    fn claim(&mut self, group: &Group<'a, '_>, objects: usize, arrays: usize) -> Claim {
        let merged = group.merged();
        let tag = group.tag.as_ref().filter(|(_, values)| values.len() == 1).map(|(key, values)| match values[0] {
            Value::String(value) => value.clone(),
            value => format!("{key} {value}"),
        });
        let mut required: Vec<_> = merged.required().into_iter().collect();
        required.sort_unstable();
        let first_property = merged.properties().keys().next().map(|&key| key.to_owned());
        let by_type = match group.kind {
            Some(JsonType::Object) if objects > 1 && !required.is_empty() => required.join(" "),
            Some(JsonType::Object) if objects > 1 => first_property.unwrap_or_else(|| "object".to_owned()),
            Some(JsonType::Array) if arrays > 1 => format!("{} array", self.element_name(merged)),
            Some(JsonType::Integer) if is_large(group.alternatives[0]) => "large integer".to_owned(),
            Some(kind) => kind.to_string(),
            None => "json".to_owned(),
        };
        let label = group.label().map(str::to_owned);
        let texts = if tag.is_some() || label.is_some() { [tag, label] } else { [Some(by_type), None] };
        let mut choices: Vec<_> = texts.iter().flatten().map(|text| Role::Case.plain(text)).collect();
        // Suffixes come from as little of the branch as tells it from the others, so that few edits change them.
        let [outline, rules, seed] = descriptions(group);
        choices.extend([outline, rules].map(|seed| suffixed(&choices[0], &seed)));
        Claim { choices, seed, rank: 0 }
    }

    fn element_name(&mut self, array: &Merged<'a>) -> String {
        let items: Vec<_> = array.children("items").collect();
        let label = items.iter().find_map(|part| self.reader.label(part.schema));
        let fixed = array.all("prefixItems").next().map(|_| "fixed");
        fixed.or(label).or_else(|| self.reader.merge(&items).text("type")).unwrap_or("any").to_owned()
    }
}

/// A group's branches in three degrees of detail: the types of what they require, all rules for that, and everything.
fn descriptions(group: &Group<'_, '_>) -> [String; 3] {
    const OUTLINE: [&str; 8] = ["type", "const", "required", "properties", "items", "prefixItems", "allOf", "$ref"];
    let mut branches = json!({ "allOf": group.alternatives[0].branches, "type": group.kind.map(|it| it.to_string()) });
    branches.sort_all_objects();
    let everything = branches.to_string();
    let mut keeping = |keeps: fn(&str) -> bool| {
        walk::edit(&mut branches, &mut |schema| {
            let required: HashSet<_> = walk::required(schema).map(str::to_owned).collect();
            let Value::Object(schema) = schema else { return };
            schema.retain(|keyword, _| keeps(keyword));
            if let Some(Value::Object(properties)) = schema.get_mut("properties") {
                properties.retain(|key, _| required.contains(key));
            }
        });
        branches.to_string()
    };
    let rules = keeping(|keyword| !is_annotation(keyword));
    [keeping(|keyword| OUTLINE.contains(&keyword)), rules, everything]
}

fn group<'a, 'b>(alternatives: &'b [Alternative<'a>]) -> Vec<Group<'a, 'b>> {
    let mut groups = IndexMap::<_, Group<'a, 'b>>::new();
    for (index, alternative) in alternatives.iter().enumerate() {
        let kinds = match alternative.merged.kinds() {
            Some(kinds) if alternative.merged.opaque.is_none() => {
                let within_number = |kind| kind == JsonType::Integer && kinds.contains(JsonType::Number);
                kinds.iter().filter(|&kind| !within_number(kind)).map(Some).collect()
            }
            _ => vec![None],
        };
        for kind in kinds {
            let apart = match kind {
                Some(JsonType::Object | JsonType::Array) => index,
                // No one type holds both these and negative integers.
                Some(JsonType::Integer) => usize::from(is_large(alternative)),
                _ => 0,
            };
            let new = Group { kind, alternatives: Vec::new(), tag: None };
            groups.entry((kind, apart)).or_insert(new).alternatives.push(alternative);
        }
    }
    // A float would take an integer too, so the integers' cases are tried first.
    let last_integer = groups.values().rposition(|group| group.kind == Some(JsonType::Integer));
    if let (Some(number), Some(integer)) = (groups.get_index_of(&(Some(JsonType::Number), 0)), last_integer) {
        groups.move_index(number, number.max(integer));
    }
    groups.into_values().collect()
}

fn is_large(integer: &Alternative<'_>) -> bool {
    scalars::integer(&[integer]).width == Width::U64
}

/// Whether one object might match two cases that each declare something that the other does not.
fn may_match_several(groups: &[Group<'_, '_>]) -> bool {
    let objects: Vec<_> = groups.iter().filter(|group| group.is_object()).collect();
    let mut tags = HashSet::new();
    let told_apart = |group: &&Group<'_, '_>| {
        let Some((key, values)) = &group.tag else { return false };
        group.merged().required().contains(key) && values.iter().all(|&value| tags.insert(value.to_string()))
    };
    objects.len() > 1
        && objects.iter().any(|group| group.alternatives[0].overlaps)
        && !objects.iter().all(|group| group.merged().is_closed())
        && !objects.iter().all(told_apart)
}
