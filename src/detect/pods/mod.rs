//! `noisy-pod`, `starved-pod` and `self-throttled`. The agent knows pods by UID only.

mod cadence;
mod contention;
mod detector;
mod offenders;
mod parent;
mod starved;
mod victims;

pub(super) use contention::PodContext;
pub(super) use detector::{PodDetector, PodOutcome};
pub(super) use parent::one_may_be_held_up;
