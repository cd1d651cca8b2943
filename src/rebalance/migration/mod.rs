//! Changing a pool's machine type: what that would mean, and how to empty the pool.

mod comparison;
mod drain;

pub(crate) use comparison::{
    Manifest, Migration, Misfit, MisfitCode, Request, ShapeReport, Target, compare,
};
pub(crate) use drain::plan_with_cordons;
pub(super) use drain::{plan_drain, trust_the_marks};
