//! `slow-disk`, `slow-volume`, `disk-saturated`, `failing-ssd` and `worn-ssd`.

mod baseline;
mod busy_clock;
mod counters;
mod detector;
mod device;
mod evidence;
mod hang;
mod light_work;
mod mean;
mod own_queue;
mod rates;
mod self_report;
mod siblings;
mod slowdown;
mod speed;

pub(crate) use baseline::DiskProfiles;
pub(crate) use counters::{Disk, DiskCounters, DiskHealth, IoCounters, Smart};
pub(crate) use detector::DiskDetector;
pub(crate) use rates::{DiskRates, IoWork, io_cost};
