//! `noisy-pod`, `starved-pod` and `self-throttled`. The agent knows pods by UID only.

mod cadence;
mod contention;
mod counters;
mod detector;
mod offenders;
mod rates;
mod starved;
mod victims;

pub(crate) use cadence::one_may_be_held_up;
pub(crate) use counters::{PodCounters, PodsReading};
pub(crate) use detector::PodDetector;
pub(crate) use rates::{PodRates, PodUsage};

#[cfg(test)]
pub(crate) use rates::PodTime;
