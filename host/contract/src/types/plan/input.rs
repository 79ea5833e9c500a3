//! From JSON into a component: every valid value must fit the component's type.

use std::collections::HashMap;

use super::{Mismatch, Shape, pair, pair_fields, under};
use crate::types::names::{REST_FIELD, Role};
use crate::types::{
    Case, Chooser, EnumCase, Field, Integer, Kind, Map, Matcher, Presence, Type, TypeModel, Width, squash,
};

/// How to make a component's value from valid JSON.
#[derive(Debug)]
pub struct InputPlan {
    /// The first step.
    pub root: Input,
    /// The JSON text of each [`Absent::Default`].
    pub defaults: Vec<String>,
}

/// How to make one value. Names are the component's.
#[derive(Debug)]
pub enum Input {
    /// A `bool`.
    Bool,
    /// An integer.
    Integer(Width),
    /// An `f64`.
    F64,
    /// A `string`.
    String,
    /// The `json` record.
    Json,
    /// A list.
    List(Box<Input>),
    /// A tuple.
    Tuple(Vec<Input>),
    /// A list of an object's members.
    Map(Box<MapInput>),
    /// An option that is `none` for `null`.
    Nullable(Box<Input>),
    /// An option that is always `some`.
    Some(Box<Input>),
    /// An enum: the case for each string.
    Enum(HashMap<String, String>),
    /// A record.
    Record(Box<RecordInput>),
    /// A variant: the name and the payload for each index that the chooser gives.
    Variant(Chooser, Vec<(String, Input)>),
    /// A variant that always has this case.
    Case(String, Box<Input>),
}

/// How to make the entries of a map.
#[derive(Debug)]
pub struct MapInput {
    /// For each value.
    pub value: Input,
    /// Which keys the schema declares, if not all.
    pub keys: Option<Matcher>,
}

/// How to make a record.
#[derive(Debug)]
pub struct RecordInput {
    /// In the component's order.
    pub fields: Vec<FieldInput>,
    /// The index of the field for each declared key, or `None` if the component has no such field.
    pub keys: HashMap<String, Option<usize>>,
    /// The index of the field that takes the other members, and how.
    pub rest: Option<(usize, MapInput)>,
}

/// How to make a field.
#[derive(Debug)]
pub struct FieldInput {
    /// Its name.
    pub name: String,
    /// Its key and how to make its value, unless no property fills it.
    pub source: Option<(String, Input)>,
    /// What it is without that.
    pub absent: Absent,
}

/// What a field is when its property is absent.
#[derive(Debug, Clone, Copy)]
pub enum Absent {
    /// A valid value always has it.
    Never,
    /// `none`.
    None,
    /// An empty list.
    Empty,
    /// Made from the text at this index of [`InputPlan::defaults`].
    Default(usize),
}

impl InputPlan {
    /// Plans for a component whose type is `built`.
    pub fn new(model: &TypeModel, contract: &Type, built: &Shape) -> Result<Self, Mismatch> {
        let mut planner = Planner { model, defaults: Vec::new() };
        Ok(Self { root: planner.plan(contract, built)?, defaults: planner.defaults })
    }
}

struct Planner<'a> {
    model: &'a TypeModel,
    defaults: Vec<String>,
}

impl Planner<'_> {
    fn plan(&mut self, ty: &Type, built: &Shape) -> Result<Input, Mismatch> {
        const FLOAT: i128 = 1 << f64::MANTISSA_DIGITS;
        let model = self.model;
        let mismatch = || Mismatch::between(model, ty, built);
        Ok(match (ty, model.kind(ty), built) {
            _ if built.is_json() => Input::Json,
            (Type::Option(inner), _, Shape::Option(built)) if !matches!(**built, Shape::Option(_)) => {
                Input::Nullable(self.plan(inner, built)?.into())
            }
            (_, _, Shape::Option(built)) => Input::Some(self.plan(ty, built)?.into()),
            (Type::Bool, _, Shape::Bool) => Input::Bool,
            (Type::Integer(it), _, Shape::Integer(width)) if within(it, width.range()) => Input::Integer(*width),
            (Type::Integer(it), _, Shape::F64) if within(it, -FLOAT..=FLOAT) => Input::F64,
            (Type::F64, _, Shape::F64) => Input::F64,
            (Type::String, _, Shape::String) | (_, Some(Kind::Enum(_)), Shape::String) => Input::String,
            (Type::Map(map), _, _) if let Some(value) = built.map_value() => Input::Map(self.map(map, value)?.into()),
            (Type::List(element), _, Shape::List(built)) => {
                Input::List(self.plan(element, built).map_err(under("[]"))?.into())
            }
            (Type::Tuple(elements), _, Shape::Tuple(built)) if elements.len() == built.len() => {
                let pairs = elements.iter().zip(built).enumerate();
                let plans = pairs.map(|(at, (ty, built))| self.plan(ty, built).map_err(under(format!("[{at}]"))));
                Input::Tuple(plans.collect::<Result<_, _>>()?)
            }
            (_, Some(Kind::Record(fields)), Shape::Record(built)) => Input::Record(self.record(fields, built)?.into()),
            (_, Some(Kind::Enum(cases)), Shape::Enum(built)) => enumeration(cases, built)?,
            (&Type::Named(variant), Some(Kind::Variant(cases)), Shape::Variant(built)) => {
                let chooser = model.chooser(variant);
                Input::Variant(chooser, cases.iter().map(|it| self.case(it, built)).collect::<Result<_, _>>()?)
            }
            (_, _, Shape::Variant(built)) => self.sole_case(ty, built).ok_or_else(mismatch)?,
            _ => return Err(mismatch()),
        })
    }

    fn map(&mut self, map: &Map, built: &Shape) -> Result<MapInput, Mismatch> {
        Ok(MapInput { value: self.plan(&map.value, built).map_err(under(".*"))?, keys: map.keys.clone() })
    }

    fn record(&mut self, fields: &[Field], built: &[(String, Shape)]) -> Result<RecordInput, Mismatch> {
        let properties = || fields.iter().filter(|field| field.presence != Presence::Rest);
        let lookalikes: HashMap<_, _> = properties().map(|it| (squash(&Role::Field.plain(&it.key)), it)).collect();
        let keys = properties().map(|field| (field.key.clone(), None)).collect();
        let mut record = RecordInput { fields: Vec::new(), keys, rest: None };
        for (at, ((name, shape), index)) in built.iter().zip(pair_fields(fields, built)).enumerate() {
            let (source, absent) = match index.map(|index| &fields[index]) {
                Some(Field { presence: Presence::Rest, ty: Type::Map(map), .. })
                    if let Some(value) = shape.map_value() =>
                {
                    record.rest = Some((at, self.map(map, value)?));
                    (None, Absent::Empty)
                }
                Some(field) => {
                    let (input, absent) = self.field(field, shape).map_err(|it| field.locate(self.model, shape, it))?;
                    record.keys.insert(field.key.clone(), Some(at));
                    (Some((field.key.clone(), input)), absent)
                }
                // The property may well be there, and `none` would hide it.
                None if let Some(field) = lookalikes.get(&squash(name)) => {
                    let names = Mismatch::new(format!("the field `{}`", field.name), format!("the field `{name}`"));
                    return Err(under(field.step())(names));
                }
                None if matches!(shape, Shape::Option(_)) => (None, Absent::None),
                None if name == REST_FIELD && shape.map_value().is_some() => (None, Absent::Empty),
                None => return Err(under(format!(".{name}"))(Mismatch::new("missing", format!("`{shape}`")))),
            };
            record.fields.push(FieldInput { name: name.clone(), source, absent });
        }
        Ok(record)
    }

    fn field(&mut self, field: &Field, built: &Shape) -> Result<(Input, Absent), Mismatch> {
        Ok(match (&field.presence, built) {
            (Presence::Required, _) => (self.plan(&field.ty, built)?, Absent::Never),
            (Presence::Optional, Shape::Option(built)) => {
                (Input::Some(self.plan(field.present_type(), built)?.into()), Absent::None)
            }
            (Presence::Default(value), _) => {
                let input = self.plan(&field.ty, built)?;
                self.defaults.push(value.to_string());
                (input, Absent::Default(self.defaults.len() - 1))
            }
            _ => return Err(Mismatch::between(self.model, &field.ty, built)),
        })
    }

    fn case(&mut self, case: &Case, built: &[(String, Option<Shape>)]) -> Result<(String, Input), Mismatch> {
        let name = &case.name;
        match (&case.ty, built.iter().find(|(built, _)| built == name)) {
            (Some(ty), Some((_, Some(built)))) => {
                Ok((name.clone(), self.plan(ty, built).map_err(under(format!("({name})")))?))
            }
            _ => Err(Mismatch::new(format!("a variant with the case `{name}`"), "a variant without it")),
        }
    }

    /// For a union that has narrowed to one type: the component's case for it, if that is beyond doubt.
    fn sole_case(&mut self, ty: &Type, built: &[(String, Option<Shape>)]) -> Option<Input> {
        let now = self.model.shape(ty);
        let fitting = built.iter().filter_map(|(name, shape)| Some((name, shape.as_ref()?)));
        let mut fitting: Vec<_> = fitting.filter_map(|(name, it)| Some((name, it, self.plan(ty, it).ok()?))).collect();
        // A record of optional fields fits any object, so to fit is not enough for one.
        if fitting.len() > 1 || matches!(now, Shape::Record(_)) {
            fitting.retain(|(_, shape, _)| **shape == now);
        }
        let [(name, _, input)] = <[_; 1]>::try_from(fitting).ok()?;
        Some(Input::Case(name.clone(), input.into()))
    }
}

/// Whether every value that the contract's own type holds is in a range.
fn within(integer: &Integer, range: std::ops::RangeInclusive<i128>) -> bool {
    let own = integer.width.range();
    [integer.min, integer.max].iter().all(|bound| range.contains(bound.clamp(own.start(), own.end())))
}

fn enumeration(cases: &[EnumCase], built: &[String]) -> Result<Input, Mismatch> {
    let indices = pair(Role::Case, cases.iter().map(|it| (&*it.name, &*it.value)), built.iter());
    let pairs = indices.into_iter().zip(built).filter_map(|(at, name)| Some((cases[at?].value.clone(), name.clone())));
    let names: HashMap<_, _> = pairs.collect();
    match cases.iter().find(|case| !names.contains_key(&case.value)) {
        Some(case) => Err(Mismatch::new(format!("an enum with the case `{}`", case.name), "an enum without it")),
        None => Ok(Input::Enum(names)),
    }
}
