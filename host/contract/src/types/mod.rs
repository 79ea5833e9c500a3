//! The WIT types of a contract's schemas, and the names of everything in its WIT package.

mod model;

pub use self::model::*;
