//! `cpu-steal` and `cpu-credits`: the hypervisor withholds CPU.

mod burstable;
mod detector;
mod level;
mod own_io;
mod probe;
mod steal;

pub(super) use detector::CpuDetector;
pub(crate) use probe::UsualLateness;
pub(super) use steal::CpuLoad;
