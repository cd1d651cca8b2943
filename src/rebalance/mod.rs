//! Decides what to do about breached nodes, with no I/O and no clock.
//!
//! `view` → `quarantine` → `problem` → `remedy` → `executor`. `docs/architecture.md` follows one
//! eviction through them.

mod advice;
mod blockers;
pub(crate) mod election;
mod eligibility;
pub(crate) mod executor;
pub(crate) mod ledger;
pub(crate) mod migration;
mod move_history;
mod operation;
mod plan;
mod planner;
mod problem;
pub(crate) mod quarantine;
mod remedy;
mod scheduling;
mod step;
pub(crate) mod view;

pub(crate) use move_history::{Inputs, MoveHistory};
pub(crate) use operation::{
    Answer, Command, CpuEdit, Eviction, FreshRead, NodeRef, Placeholder, ReplacementRequest,
    TemplateEdit,
};
pub(crate) use plan::Plan;
pub(crate) use planner::{plan, plan_quarantines};
pub(crate) use step::{Action, Outcome, Step};
pub(crate) use view::{ClusterView, Resources};

#[cfg(test)]
mod tests;
