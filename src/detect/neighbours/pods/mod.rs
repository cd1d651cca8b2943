//! `noisy-pod`, `starved-pod` and `self-throttled`. The agent knows pods by UID only.

mod cadence;
mod contention;
mod counters;
mod detector;
mod offenders;
mod parent;
mod rates;
mod starved;
mod victims;

pub(crate) use contention::PodContext;
pub(crate) use counters::{PodCounters, PodsReading};
pub(crate) use detector::{PodDetector, PodOutcome};
pub(crate) use parent::one_may_be_held_up;
#[cfg(test)]
pub(crate) use rates::PodTime;
pub(crate) use rates::{PodRates, PodUsage};
