//! `noisy-pod`, `starved-pod` and `self-throttled`. The agent knows pods by UID only.

mod cadence;
mod contention;
mod counters;
mod detector;
mod io_wait;
mod offenders;
mod rates;
mod sight;
mod starved;
mod suspects;
mod threads;
mod victims;
mod weights;

pub(crate) use counters::{
    ParentCounters, PodCounters, PodsReading, PodsWanted, Selection, ThreadTime,
};
pub(crate) use detector::PodDetector;
pub(crate) use rates::{PodRates, PodUsage};

#[cfg(test)]
pub(crate) use rates::PodTime;
