//! What happened on each node, who was hurt, what was done and whether it helped. It has no I/O and no
//! clock: times are Unix seconds.
//!
//! Every replica of the aggregator keeps one. The leader stores its own, and each replica merges what is
//! stored into what it has. Ids are made so that all arrive at the same.

mod actions;
mod costs;
mod coverage;
mod exposures;
mod follow_up;
mod format;
mod hurt;
mod incident;
mod interval;
mod observation;
mod period;
mod record;
mod savings;
mod signals;

pub(crate) use costs::{Cost, Place};
pub(crate) use coverage::Reach;
pub(crate) use exposures::{
    Exposure, Exposures, Resident, StoredExposures, WorkloadHistory, WorkloadName, WorkloadQuery,
};
pub(crate) use format::Contents;
pub(crate) use hurt::PlanByNode;
pub(crate) use incident::{
    AffectedWorkloads, Effect, Entry, EntryKind, FollowUp, Incident, IncidentKind, Spell,
};
pub(crate) use interval::Interval;
pub(crate) use observation::Observation;
pub(crate) use period::Period;
pub(crate) use record::{Excerpt, History, Query};
pub(crate) use savings::Saving;

#[cfg(test)]
mod tests;
