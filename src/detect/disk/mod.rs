//! `slow-disk`, `slow-volume`, `disk-saturated`, `failing-ssd` and `worn-ssd`.

mod baseline;
mod busy_clock;
mod ceiling;
mod cost;
mod detector;
mod device;
mod evidence;
mod hang;
mod health;
mod profiles;
mod saved;
mod siblings;
mod slowdown;
mod speed;
mod sustained;
mod usual_load;

pub(super) use detector::{DiskContext, DiskDetector};
pub(super) use device::DiskLoad;
pub(crate) use profiles::DiskProfiles;
pub(crate) use saved::SavedBaselines;
