//! DynamoDB's expressions, PartiQL and legacy parameters, lowered to one tree with one evaluator.
//!
//! An expression's text is parsed once and cached with its placeholders unresolved (`syntax`).
//! Each request then substitutes its own names and values, and checks their types (`bind`). The
//! result is a [`Condition`], [`KeyCondition`], [`Projection`] or [`Update`], which work on stored
//! items in place. [`Parameters::compile`] is the way in.

mod bind;
mod condition;
mod key_condition;
mod legacy;
mod parameters;
pub mod partiql;
mod path;
mod projection;
mod source;
mod syntax;
mod update;

pub use condition::{Comparator, Condition, Operand};
pub use key_condition::{KeyClause, KeyCondition, KeyTest};
pub use legacy::{LegacyCondition, LegacyExpected, LegacyUpdate};
pub use parameters::{Compiled, Operation, Parameters};
pub use path::{Path, Step, find_each};
pub use projection::Projection;
pub use source::Source;
pub use update::{Action, Change, Update};
