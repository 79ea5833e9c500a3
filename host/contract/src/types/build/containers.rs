//! Records, maps, lists and tuples.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::reader::{Merged, Part};
use super::{Builder, MAX_SIZE, Site, TOO_COMPLEX, TOO_LARGE};
use crate::json;
use crate::schema::is_annotation;
use crate::schema::walk::{elements, members, required};
use crate::types::names::{REST_FIELD, Role};
use crate::types::{Field, Kind, Map, Matcher, Presence, Type};

/// Rust derives nothing for a longer tuple.
const MAX_TUPLE: usize = 12;

impl<'a> Merged<'a> {
    /// The schemas of each declared property.
    pub(super) fn properties(&self) -> IndexMap<&'a str, Vec<Part<'a>>> {
        let mut properties = IndexMap::<_, Vec<_>>::new();
        for part in &self.parts {
            for (key, schema) in members(part.schema, "properties") {
                properties.entry(key).or_default().push(part.child(schema));
            }
        }
        properties
    }

    pub(super) fn required(&self) -> IndexSet<&'a str> {
        self.parts.iter().flat_map(|part| required(part.schema)).collect()
    }

    /// Whether an object may have only the members that are declared.
    pub(super) fn is_closed(&self) -> bool {
        self.all("additionalProperties").any(|schema| schema == &Value::Bool(false))
    }

    /// The schemas under two keywords that say something.
    fn constraining(&self, keyword: &'static str, unevaluated: &'static str) -> Vec<Part<'a>> {
        let constrains = |part: &Part<'_>| match part.schema {
            Value::Object(schema) => !schema.keys().all(|keyword| is_annotation(keyword)),
            schema => schema == &Value::Bool(false),
        };
        let direct = self.all(keyword).next().is_some();
        self.children(if direct { keyword } else { unevaluated }).filter(constrains).collect()
    }
}

impl<'a> Builder<'a> {
    pub(super) fn object(&mut self, merged: &Merged<'a>, docs: Option<&str>, site: &Site) -> Type {
        let properties = merged.properties();
        if properties.is_empty() {
            return match self.map(merged, site) {
                Some(map) => Type::Map(map.into()),
                None => self.json(site, "the object declares no properties"),
            };
        } else if properties.len() >= MAX_SIZE {
            return self.json(site, TOO_LARGE);
        }
        let required = merged.required();
        let mut fields: Vec<_> =
            properties.iter().filter_map(|(key, parts)| self.field(key, parts, required.contains(key), site)).collect();

        // The handler must see, and be able to return, members that only a condition or `required` mentions.
        let rest = self.map(merged, &Site { depth: site.depth + 1, ..site.clone() });
        let rest_takes_all = rest.as_ref().is_some_and(|rest| rest.keys.is_none());
        let Some(mentioned) = self.mentioned(merged) else { return self.json(site, TOO_COMPLEX) };
        for (key, is_declared) in mentioned {
            if !properties.contains_key(key) && (is_declared || !rest_takes_all) {
                let ty = self.json(&property_site(site, key, 0), "the object's own `properties` give it no schema");
                let presence = if required.contains(key) { Presence::Required } else { Presence::Optional };
                fields.push(field(key, None, ty, presence));
            }
        }

        let names = Role::Field.siblings(fields.iter().map(|field| &*field.key));
        fields.iter_mut().zip(names).for_each(|(field, name)| field.name = name);
        self.shrink(&mut fields, site);
        fields.extend(rest.map(|rest| Field {
            name: REST_FIELD.to_owned(),
            ..field("", Some("The members that no other field holds."), Type::Map(rest.into()), Presence::Rest)
        }));
        if fields.is_empty() {
            return self.json(site, "the object can have none of its properties");
        }
        Type::Named(self.arena.add(site.wish.clone(), docs.map(str::to_owned), Kind::Record(fields)))
    }

    /// `None` for an optional property that no value satisfies.
    fn field(&mut self, key: &str, parts: &[Part<'a>], is_required: bool, site: &Site) -> Option<Field> {
        let merged = self.reader.merge(parts);
        let default = merged.all("default").find(|default| !is_required && self.accepts(parts, default));
        let presence = match default {
            Some(default) => Presence::Default(default.clone()),
            None if is_required => Presence::Required,
            None => Presence::Optional,
        };
        // An optional field's depth counts either way, so that making it optional changes nothing inside.
        let (choices, site) = ([parts.to_vec()], property_site(site, key, 2));
        let ty = if is_required { self.type_of(&choices, &site) } else { self.type_if_any(&choices, &site)? };
        let presence = match presence {
            Presence::Default(default) if !self.arena.holds(&ty, &default) => Presence::Optional,
            presence => presence,
        };
        Some(field(key, merged.text("description"), ty, presence))
    }

    fn accepts(&mut self, parts: &[Part<'a>], value: &Value) -> bool {
        let all: Vec<_> = parts.iter().map(|part| part.schema).collect();
        let matcher = Matcher::new(self.graph, json!({ "allOf": all }));
        !self.reader.spend(10) && json::parse(value.to_string().as_bytes()).is_ok_and(|it| matcher.accepts(it.root()))
    }

    /// The keys that conditions mention, and whether one gives the key a schema. `None` if there are too many.
    fn mentioned(&mut self, merged: &Merged<'a>) -> Option<IndexMap<&'a str, bool>> {
        let graph = self.graph;
        let mut schemas: Vec<_> = merged.parts.iter().map(|part| part.schema).collect();
        for part in &merged.parts {
            let outcomes = ["if", "then", "else"].into_iter().flat_map(|keyword| elements(part.schema, keyword));
            let dependent = members(part.schema, "dependentSchemas").map(|(_, schema)| schema);
            schemas.extend(outcomes.chain(dependent).flat_map(|schema| graph.on_same_value(schema)));
        }
        let mut keys = IndexMap::new();
        for schema in &schemas {
            keys.extend(members(schema, "properties").map(|(key, _)| (key, true)));
            required(schema).for_each(|key| _ = keys.entry(key).or_insert(false));
        }
        (!self.reader.spend(schemas.len() + keys.len())).then_some(keys)
    }

    /// Turns the largest fields to `json` until the record is small enough.
    fn shrink(&mut self, fields: &mut [Field], site: &Site) {
        let mut sized: Vec<_> = fields.iter_mut().map(|field| (self.arena.size(&field.ty), field)).collect();
        let mut total: usize = sized.iter().map(|(size, _)| size).sum();
        sized.sort_by(|a, b| (Reverse(a.0), &a.1.key).cmp(&(Reverse(b.0), &b.1.key)));
        for (size, field) in sized {
            // Room is left for an option or two around the record.
            if total < MAX_SIZE - 4 || size <= 3 {
                break;
            }
            let json = self.json(&property_site(site, &field.key, 0), TOO_LARGE);
            field.ty = if field.presence == Presence::Optional { Type::Option(json.into()) } else { json };
            total -= size - self.arena.size(&field.ty);
        }
    }

    /// The members that `patternProperties` and `additionalProperties` give a schema.
    fn map(&mut self, merged: &Merged<'a>, site: &Site) -> Option<Map> {
        let patterns = merged.parts.iter().flat_map(|&part| {
            members(part.schema, "patternProperties").map(move |(pattern, schema)| (pattern, part.child(schema)))
        });
        let (patterns, mut choices): (Vec<_>, Vec<_>) =
            patterns.map(|(pattern, part)| (json!({ "pattern": pattern }), vec![part])).unzip();
        let additional = merged.constraining("additionalProperties", "unevaluatedProperties");
        let keys = additional.is_empty().then(|| Matcher::new(self.graph, json!({ "anyOf": patterns })));
        if !additional.is_empty() && !merged.is_closed() {
            choices.push(additional);
        }
        Some(Map { value: self.type_if_any(&choices, &site.inner("value", ".*", 2))?, keys })
    }

    pub(super) fn array(&mut self, merged: &Merged<'a>, site: &Site) -> Type {
        let prefix = |part: &Part<'a>| elements(part.schema, "prefixItems");
        let length = merged.parts.iter().map(|part| prefix(part).len()).max().unwrap_or(0);
        let at = |index: usize| {
            let own = |part: &Part<'a>| Some(part.child(prefix(part).get(index).or(part.schema.get("items"))?));
            merged.parts.iter().filter_map(own).collect::<Vec<_>>()
        };
        let mut choices: Vec<_> = (0..length).map(at).collect();
        let rest = merged.constraining("items", "unevaluatedItems");
        let min = merged.all("minItems").filter_map(Value::as_f64).reduce(f64::max);
        let max = merged.all("maxItems").filter_map(Value::as_f64).reduce(f64::min);
        let ends = max.is_some_and(|max| max <= length as f64) || rest.iter().any(|it| it.schema == &json!(false));
        let varies = [min, max].into_iter().flatten().any(|bound| bound != length as f64)
            || (!ends && merged.all("items").chain(merged.all("unevaluatedItems")).next().is_some());
        if (1..=MAX_TUPLE).contains(&length) && !varies {
            let element =
                |(index, parts)| self.type_of(&[parts], &site.inner(&format!("item{index}"), &format!("[{index}]"), 1));
            return Type::Tuple(choices.into_iter().enumerate().map(element).collect());
        }
        if !ends || length == 0 {
            choices.push(rest);
        }
        Type::List(self.type_of(&choices, &site.inner("item", "[]", 1)).into())
    }
}

fn property_site(site: &Site, key: &str, depth: usize) -> Site {
    site.inner(key, &format!(".{key}"), depth)
}

/// A field without its name yet.
fn field(key: &str, docs: Option<&str>, ty: Type, presence: Presence) -> Field {
    let ty = if presence == Presence::Optional { Type::Option(ty.into()) } else { ty };
    Field { name: String::new(), key: key.to_owned(), docs: docs.map(str::to_owned), ty, presence }
}
