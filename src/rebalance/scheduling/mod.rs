//! A simulation of the scheduler: where a replacement would go, and which pool could grow for one
//! that fits nowhere. Each filter of the scheduler has a file.

mod daemons;
mod filters;
mod growth;
mod headroom;
mod memo;
mod node_affinity;
mod node_info;
mod placeholder;
mod placement;
mod pod_affinity;
mod ports;
mod requests;
mod simulation;
mod snapshot;
mod spread;
mod taints;
mod template;
mod topology;
mod traps;
mod volumes;

pub(super) use daemons::Daemons;
pub(super) use node_affinity::selects;
pub(crate) use placeholder::PlaceholderRules;
pub(super) use simulation::Scheduling;
pub(super) use template::Template;
