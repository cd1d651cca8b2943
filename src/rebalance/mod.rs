//! A `ClusterView` becomes a `Plan`, with no I/O and no clock.

pub(crate) mod plan;
mod resources;
pub(crate) mod view;

pub(crate) use plan::{Action, Plan, Step, plan};
pub(crate) use resources::Resources;
pub(crate) use view::ClusterView;
