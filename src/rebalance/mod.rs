//! A `ClusterView` becomes a `Plan`, and a plan becomes commands, with no I/O and no clock.

pub(crate) mod checkup;
pub(crate) mod execute;
pub(crate) mod migration;
pub(crate) mod overview;
pub(crate) mod plan;
mod resources;
pub(crate) mod view;

pub(crate) use plan::{Action, Plan, Step, plan};
pub(crate) use resources::Resources;
pub(crate) use view::ClusterView;
