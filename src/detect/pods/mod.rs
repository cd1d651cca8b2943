//! `noisy-pod`, `starved-pod` and `self-throttled`. The agent knows pods by UID only.

mod cadence;
mod contention;
mod detector;
mod offenders;
mod starved;
mod victims;

pub(super) use contention::PodContext;
pub(super) use detector::{PodDetector, PodOutcome};
