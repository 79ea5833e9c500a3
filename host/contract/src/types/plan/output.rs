//! From a component into JSON: everything that the component's type holds must fit the contract's.

use std::collections::{HashMap, HashSet};

use super::{Mismatch, Shape, pair, pair_fields, under};
use crate::types::names::Role;
use crate::types::{Case, EnumCase, Field, Integer, Kind, Presence, Type, TypeModel, Width};

/// How to write one of a component's values as JSON. Names are the component's.
#[derive(Debug)]
pub enum Output {
    /// A boolean, a number or a string, as it is.
    Scalar,
    /// The text in the `json` record.
    Json,
    /// A list, as an array.
    List(Box<Output>),
    /// A tuple, as an array.
    Tuple(Vec<Output>),
    /// A list of entries, as an object.
    Map(Box<Output>),
    /// An option whose `none` is `null`.
    Nullable(Box<Output>),
    /// An enum: the string for each case.
    Enum(HashMap<String, String>),
    /// A record, as an object.
    Record(RecordOutput),
    /// A variant, as its payload.
    Variant(HashMap<String, Output>),
}

/// How to write a record.
#[derive(Debug)]
pub struct RecordOutput {
    /// In the component's order.
    pub fields: Vec<FieldOutput>,
    /// The keys that the contract declares, which the rest may not use.
    pub declared: HashSet<String>,
}

/// How to write a field.
#[derive(Debug)]
pub enum FieldOutput {
    /// Under this key.
    Always(String, Output),
    /// An option: its payload under this key, or nothing.
    IfSome(String, Output),
    /// A list of entries, each as a member.
    Rest(Output),
}

impl Output {
    /// Plans for a component whose type is `built`.
    pub fn plan(model: &TypeModel, ty: &Type, built: &Shape) -> Result<Self, Mismatch> {
        let mismatch = || Mismatch::between(model, ty, built);
        let element = |at: usize, ty, built| Self::plan(model, ty, built).map_err(under(format!("[{at}]")));
        Ok(match (ty, model.kind(ty), built) {
            (Type::Json, ..) if built.is_json() => Self::Json,
            (Type::Option(inner), _, Shape::Option(built)) => Self::Nullable(Self::plan(model, inner, built)?.into()),
            (Type::Option(inner), ..) => Self::plan(model, inner, built)?,
            (Type::Integer(integer), _, Shape::Integer(width)) if holds(integer, *width) => Self::Scalar,
            (Type::Bool | Type::Json, _, Shape::Bool)
            | (Type::F64 | Type::Json, _, Shape::F64 | Shape::Integer(_))
            | (Type::String | Type::Json, _, Shape::String) => Self::Scalar,
            (Type::Map(map), ..) if let Some(value) = built.map_value() => {
                Self::Map(Self::plan(model, &map.value, value).map_err(under(".*"))?.into())
            }
            (Type::List(element), _, Shape::List(built)) => {
                Self::List(Self::plan(model, element, built).map_err(under("[]"))?.into())
            }
            // A list of pairs might have meant an object.
            (Type::Json, _, Shape::List(element)) if built.map_value().is_none() => {
                Self::List(Self::plan(model, ty, element).map_err(under("[]"))?.into())
            }
            (Type::Tuple(elements), _, Shape::Tuple(built)) if elements.len() == built.len() => Self::Tuple(
                (0..built.len()).map(|at| element(at, &elements[at], &built[at])).collect::<Result<_, _>>()?,
            ),
            (Type::List(ty), _, Shape::Tuple(built)) => {
                Self::Tuple((0..built.len()).map(|at| element(at, ty, &built[at])).collect::<Result<_, _>>()?)
            }
            (_, Some(Kind::Record(fields)), Shape::Record(members)) if !built.is_json() => {
                Self::Record(record(model, fields, members)?)
            }
            (_, Some(Kind::Enum(cases)), Shape::Enum(built)) => enumeration(cases, built)?,
            (_, Some(Kind::Variant(cases)), Shape::Variant(built)) => {
                let plans = built.iter().map(|(name, shape)| Ok((name.clone(), case(model, cases, name, shape)?)));
                Self::Variant(plans.collect::<Result<_, _>>()?)
            }
            // The type has widened to a union.
            (_, Some(Kind::Variant(cases)), _) => any_case(model, cases, built).ok_or_else(mismatch)?,
            _ => return Err(mismatch()),
        })
    }
}

/// Whether a width is within the contract's own, or within its bounds.
fn holds(integer: &Integer, width: Width) -> bool {
    let (min, max) = width.range().into_inner();
    [integer.width.range(), integer.min..=integer.max].iter().any(|it| it.contains(&min) && it.contains(&max))
}

fn record(model: &TypeModel, fields: &[Field], built: &[(String, Shape)]) -> Result<RecordOutput, Mismatch> {
    let indices = pair_fields(fields, built);
    let plan = |((name, shape), index): (&(String, Shape), &Option<usize>)| match index.map(|index| &fields[index]) {
        Some(it) => field(model, it, shape).map_err(|mismatch| it.locate(model, shape, mismatch)),
        None => Err(under(format!(".{name}"))(Mismatch::new("missing", format!("`{shape}`")))),
    };
    let plans = built.iter().zip(&indices).map(plan).collect::<Result<_, _>>()?;
    let given: HashSet<_> = indices.into_iter().flatten().collect();
    let lacking = (0..fields.len()).find(|at| fields[*at].presence == Presence::Required && !given.contains(at));
    if let Some(field) = lacking.map(|at| &fields[at]) {
        return Err(under(field.step())(Mismatch::new(format!("a required `{}`", model.shape(&field.ty)), "missing")));
    }
    let declared = fields.iter().filter(|it| it.presence != Presence::Rest).map(|it| it.key.clone()).collect();
    Ok(RecordOutput { fields: plans, declared })
}

fn field(model: &TypeModel, field: &Field, built: &Shape) -> Result<FieldOutput, Mismatch> {
    let (key, ty) = (field.key.clone(), field.present_type());
    if let Shape::Option(inner) = built {
        let none_is_null = matches!(ty, Type::Option(_)) && !matches!(**inner, Shape::Option(_));
        if field.presence == Presence::Optional || (matches!(field.presence, Presence::Default(_)) && !none_is_null) {
            return Ok(FieldOutput::IfSome(key, Output::plan(model, ty, inner)?));
        }
    }
    Ok(match Output::plan(model, ty, built)? {
        Output::Map(value) if field.presence == Presence::Rest => FieldOutput::Rest(*value),
        output => FieldOutput::Always(key, output),
    })
}

fn enumeration(cases: &[EnumCase], built: &[String]) -> Result<Output, Mismatch> {
    let indices = pair(Role::Case, cases.iter().map(|it| (&*it.name, &*it.value)), built.iter());
    let value = |(name, index): (&String, Option<usize>)| match index {
        Some(index) => Ok((name.clone(), cases[index].value.clone())),
        None => Err(Mismatch::new(format!("an enum without the case `{name}`"), "an enum with it")),
    };
    Ok(Output::Enum(built.iter().zip(indices).map(value).collect::<Result<_, _>>()?))
}

fn case(model: &TypeModel, cases: &[Case], name: &str, built: &Option<Shape>) -> Result<Output, Mismatch> {
    let missing = || Mismatch::new(format!("a variant without the case `{name}`"), "a variant with it");
    let built = built.as_ref().ok_or_else(missing)?;
    match cases.iter().find(|case| case.name == name).and_then(|case| case.ty.as_ref()) {
        Some(ty) => Output::plan(model, ty, built).map_err(under(format!("({name})"))),
        // A case may be renamed when it gains a sibling, and JSON shows only its payload.
        None => any_case(model, cases, built).ok_or_else(missing),
    }
}

fn any_case(model: &TypeModel, cases: &[Case], built: &Shape) -> Option<Output> {
    let branches = cases.iter().filter(|case| case.selector.matcher.is_some());
    branches.filter_map(|case| case.ty.as_ref()).find_map(|ty| Output::plan(model, ty, built).ok())
}
