//! A simulation of the scheduler: where a replacement would go, and which pool could grow for one
//! that fits nowhere. `filters.rs` has the scheduler's filters.

mod daemons;
mod filters;
mod growth;
mod headroom;
mod memo;
mod node_info;
mod placeholder;
mod placement;
mod pod_affinity;
mod simulation;
mod snapshot;
mod spread;
mod template;
mod traps;
mod volumes;

pub(super) use daemons::Daemons;
pub(crate) use placeholder::PlaceholderRules;
pub(super) use simulation::Scheduling;
pub(super) use template::Template;
