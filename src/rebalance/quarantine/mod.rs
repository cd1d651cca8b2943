//! Which breached nodes get the hard taint. Taints are state that is reconciled, not operations.

mod autoscaled;
mod budget;
mod doubt;
mod grant;
mod priority;
mod wide_event;

pub(crate) use budget::{Budget, closes_node, uses_budget};
pub(super) use doubt::{doubt_about, note_unknown_pools};
pub(super) use grant::grant_in_pool;
pub(super) use wide_event::note_wide_events;
