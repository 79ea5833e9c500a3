//! Generated schemas and values, the same on every run.

use fastrand::Rng;
use serde_json::Map;

use super::*;
use crate::support::same_json;

const SEEDS: u64 = 200;
const WORDS: [&str; 24] = [
    "id",
    "userId",
    "user_id",
    "USER-ID",
    "line1",
    "line-1",
    "+1",
    "-1",
    "",
    "2xx",
    "1.0",
    "type",
    "from",
    "self",
    "gen",
    "json",
    "jsonText",
    "additionalProperties",
    "größe",
    "名前",
    "a/b~c",
    "\"*/\n\\",
    "list",
    "several",
];

/// Makes values that satisfy a schema, unless they match a second branch of a `oneOf` in it.
type Values = Box<dyn Fn(&mut Rng) -> Value>;

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn among(schema: Value, values: Value) -> (Value, Values) {
    (schema, Box::new(move |rng| pick(rng, values.as_array().unwrap())))
}

#[derive(Clone, Copy)]
struct Site {
    seed: u64,
    depth: u8,
    /// A branch that takes any value would take members that the chosen case leaves out as undeclared.
    in_union: bool,
    /// Replaces about one subschema in eight, unless it is 0.
    mutation: u64,
}

fn generate(site: Site) -> (Value, Values) {
    let mutates = site.mutation != 0 && Rng::with_seed(site.seed ^ site.mutation).u8(..8) == 0;
    let rng = &mut Rng::with_seed(if mutates { !site.seed } else { site.seed });
    let inner = |rng: &mut Rng, in_union| generate(Site { seed: rng.u64(..), depth: site.depth - 1, in_union, ..site });
    let (mut schema, values) = match rng.u8(..if site.depth == 0 { 7 } else { 22 }) {
        0 => among(json!({"type": "boolean"}), json!([true, false])),
        1 => among(json!({"type": "integer"}), json!([0, -1, 9_007_199_254_740_993_u64, i64::MIN, 1e3])),
        2 => {
            let (min, max) = pick(rng, &[(0, 9), (-9, 9), (0, u64::from(u32::MAX)), (0, u64::MAX)]);
            among(json!({"type": "integer", "minimum": min, "maximum": max}), json!([min, max]))
        }
        3 => among(json!({"type": "number"}), json!([0.1, -2, 1e300, 5e-324, 1.0])),
        4 => {
            let words = json!(rng.choose_multiple(WORDS, 4));
            among(json!({"enum": words}), words)
        }
        5 if !site.in_union => among(json!({}), json!([null, {"a": [1.5, {}]}, u64::MAX, "text"])),
        5 | 6 => among(json!({"type": "string"}), json!(WORDS)),
        7 | 8 => {
            let (items, values) = inner(rng, site.in_union);
            let array: Values = Box::new(move |rng| (0..rng.u8(..3)).map(|_| values(rng)).collect());
            (json!({"type": "array", "items": items}), array)
        }
        9 => {
            let (items, values): (Vec<_>, Vec<_>) = (0..2).map(|_| inner(rng, site.in_union)).unzip();
            let tuple: Values = Box::new(move |rng| values.iter().map(|values| values(rng)).collect());
            (json!({"type": "array", "prefixItems": items, "minItems": 2, "items": false}), tuple)
        }
        10..=14 => {
            let mut branches: Vec<_> = (0..rng.u8(1..4)).map(|_| inner(rng, true)).collect();
            branches.extend(rng.bool().then(|| among(json!({"type": "null"}), json!([null]))));
            let (schemas, values): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
            let union: Values = Box::new(move |rng| values[rng.usize(..values.len())](rng));
            // A value that fails an inner `oneOf` could still match another branch, which does not declare its members.
            (json!({if site.in_union || rng.bool() { "anyOf" } else { "oneOf" }: schemas}), union)
        }
        _ => object(rng, |rng| inner(rng, site.in_union)),
    };
    for keyword in ["title", "description"] {
        if rng.u8(..4) == 0 {
            schema[keyword] = pick(rng, &WORDS).into();
        }
    }
    (schema, values)
}

fn object(rng: &mut Rng, inner: impl Fn(&mut Rng) -> (Value, Values)) -> (Value, Values) {
    let (mut properties, mut required, mut members) = (Map::new(), Vec::new(), Vec::new());
    let count = rng.usize(1..5);
    for key in rng.choose_multiple(WORDS, count) {
        let ((schema, values), is_required) = (inner(rng), rng.bool());
        properties.insert(key.to_owned(), schema);
        required.extend(is_required.then_some(key));
        members.push((key, is_required, values));
    }
    let mut schema = json!({"type": "object", "properties": properties, "required": required});
    match rng.u8(..6) {
        0 => schema["additionalProperties"] = false.into(),
        1 => schema = json!({"allOf": [{"type": "object"}, schema]}),
        2 | 3 => {
            let (rest, values) = inner(rng);
            schema["patternProperties"] = json!({"^extra": rest});
            members.push(("extra one", false, values));
        }
        _ => {}
    }
    let values = move |rng: &mut Rng| {
        let present: Vec<_> = members.iter().filter(|(_, always, _)| *always || rng.bool()).collect();
        present.into_iter().map(|(key, _, values)| (*key, values(rng))).collect()
    };
    (schema, Box::new(values))
}

fn valid_values(echo: &Echo, values: &Values, seed: u64) -> Vec<Value> {
    let rng = &mut Rng::with_seed(seed);
    (0..12).map(|_| values(rng)).filter(|value| echo.validate(&value.to_string()).is_ok()).collect()
}

#[test]
fn every_valid_value_comes_back_unchanged() {
    let mut checked = 0;
    for seed in 0..SEEDS {
        let (schema, values) = generate(Site { seed, depth: 3, in_union: false, mutation: 0 });
        let mut echo = Echo::new(&schema);
        for value in valid_values(&echo, &values, seed) {
            let back = echo.round_trip(&value.to_string());
            assert!(back.as_ref().is_ok_and(|it| same_json(it, &value)), "{schema}\n{value}\n{back:?}\n{}", echo.wit);
            checked += 1;
        }
    }
    assert!(checked > SEEDS * 8, "only {checked} values were valid");
}

#[test]
fn a_component_that_loads_takes_every_valid_value() {
    let mut loaded = 0;
    for seed in 0..SEEDS {
        let site = Site { seed, depth: 3, in_union: false, mutation: 0 };
        let ((old, _), (new, values)) = (generate(site), generate(Site { mutation: seed + 7919, ..site }));
        if old == new {
            continue;
        }
        let mut echo = Echo::new(&old);
        echo.evolve(&new);
        if echo.plans().0.is_ok() {
            loaded += 1;
            for value in valid_values(&echo, &values, seed) {
                echo.receive(&value.to_string()).unwrap_or_else(|error| panic!("{old}\n{new}\n{value}\n{error}"));
            }
        }
    }
    assert!(loaded > 5, "only {loaded} changed schemas loaded");
}
