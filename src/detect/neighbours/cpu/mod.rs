//! `cpu-steal` and `cpu-credits`: the hypervisor withholds CPU.

mod burstable;
mod counters;
mod detector;
mod own_io;
mod probe;
mod rates;
mod steal;

pub(crate) use counters::{Burst, CpuCounters, Lateness, Ticks};
pub(crate) use detector::CpuDetector;
pub(crate) use probe::LATEST_COUNTED;
pub(crate) use rates::{CpuRates, CpuTime};
