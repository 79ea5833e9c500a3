//! Whether a component's own types fit the contract's, and how values convert if they do.
//!
//! This is the one statement of the rule. The sandbox carries these plans out, and [`compare`] only asks for them.

mod input;
mod output;
mod shape;

use std::collections::HashMap;

pub use self::input::{Absent, FieldInput, Input, InputPlan, MapInput, RecordInput};
pub use self::output::{FieldOutput, Output, RecordOutput};
pub use self::shape::Shape;
use super::names::Role;
use super::{Field, Presence, Type, TypeModel};

/// Where a component's type does not fit the contract's.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{} is {contract} in the contract, but {component} in the component", self.place())]
pub struct Mismatch {
    /// The way down to the place, such as `.items[].quantity`. Empty for the whole value.
    pub path: String,
    /// What the contract has there.
    pub contract: String,
    /// What the component has there.
    pub component: String,
}

impl Mismatch {
    fn new(contract: impl Into<String>, component: impl Into<String>) -> Self {
        Self { path: String::new(), contract: contract.into(), component: component.into() }
    }

    fn between(model: &TypeModel, contract: &Type, component: &Shape) -> Self {
        Self::new(format!("`{}`", model.shape(contract)), format!("`{component}`"))
    }

    fn place(&self) -> String {
        match self.path.strip_prefix('.').unwrap_or(&self.path) {
            "" => "the value".to_owned(),
            path => format!("`{}`", crate::schema::shortened(path)),
        }
    }
}

/// Puts a step in front of a mismatch's path.
fn under(step: impl std::fmt::Display) -> impl FnOnce(Mismatch) -> Mismatch {
    move |mismatch| Mismatch { path: format!("{step}{}", mismatch.path), ..mismatch }
}

/// Whether a component built on one type would load against another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comparison {
    /// Where it receives the type: as a payload, headers, or the response to a call.
    pub input: Result<(), Mismatch>,
    /// Where it gives the type: as a response, error data, a published message, or a request.
    pub output: Result<(), Mismatch>,
}

/// Whether a component built on `old` would load against `new`. In a mismatch, "the component" is `old`.
pub fn compare(old_model: &TypeModel, old: &Type, new_model: &TypeModel, new: &Type) -> Comparison {
    let built = old_model.shape(old);
    if matches!(old, Type::Bytes) || matches!(new, Type::Bytes) {
        let both = matches!((old, new), (Type::Bytes, Type::Bytes));
        let fit = if both { Ok(()) } else { Err(Mismatch::between(new_model, new, &built)) };
        return Comparison { input: fit.clone(), output: fit };
    }
    Comparison {
        input: InputPlan::new(new_model, new, &built).map(drop),
        output: Output::plan(new_model, new, &built).map(drop),
    }
}

/// Pairs each of a component's names with the index of the contract's member that it means, given as name and JSON
/// text. A suffixed name still means its member once the sibling that it collided with is gone.
fn pair<'a>(
    role: Role,
    members: impl Iterator<Item = (&'a str, &'a str)>,
    names: impl Iterator<Item = &'a String>,
) -> Vec<Option<usize>> {
    let members: Vec<_> = members.collect();
    let mut indices = HashMap::new();
    indices.extend(members.iter().enumerate().map(|(index, (_, text))| (role.suffixed(text), index)));
    indices.extend(members.iter().enumerate().map(|(index, (name, _))| ((*name).to_owned(), index)));
    let mut free = vec![true; members.len()];
    names.map(|name| indices.get(name).copied().filter(|&index| std::mem::take(&mut free[index]))).collect()
}

fn pair_fields(fields: &[Field], built: &[(String, Shape)]) -> Vec<Option<usize>> {
    pair(Role::Field, fields.iter().map(|it| (&*it.name, &*it.key)), built.iter().map(|(name, _)| name))
}

impl Field {
    /// Its type without the `option` that means absent.
    pub fn present_type(&self) -> &Type {
        match (&self.presence, &self.ty) {
            (Presence::Optional, Type::Option(inner)) => inner,
            (_, ty) => ty,
        }
    }

    fn step(&self) -> String {
        if self.presence == Presence::Rest { String::new() } else { format!(".{}", self.key) }
    }

    /// Shows the whole types of a field where the mismatch is in the field itself.
    fn locate(&self, model: &TypeModel, built: &Shape, mismatch: Mismatch) -> Mismatch {
        let is_own = mismatch.path.is_empty() && mismatch.contract.starts_with('`');
        under(self.step())(if is_own { Mismatch::between(model, &self.ty, built) } else { mismatch })
    }
}
