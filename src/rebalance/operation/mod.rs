//! An operation is one remedy at work on one problem. This is what all remedies share.

mod attempts;
mod claim;
mod command;
pub(crate) mod moving;
mod remaining;
mod replacement;
mod state;

pub(crate) use attempts::Attempts;
pub(crate) use claim::Claim;
pub(crate) use command::{
    Answer, Command, CpuEdit, Eviction, FreshRead, NodeRef, Placeholder, ReplacementRequest,
    TemplateEdit,
};
pub(crate) use remaining::Remaining;
pub(crate) use replacement::ReplacementTracker;
pub(crate) use state::{Declined, Note, Offer, OperationState, Progress, Retry, Round, Situation};
