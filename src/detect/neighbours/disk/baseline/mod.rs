//! What is learned of one disk, and how it is stored.

mod ceiling;
mod cost;
mod learned;
mod profiles;
mod saved;
mod sustained;
mod usual_load;

pub(crate) use cost::{CostModel, Estimate};
pub(crate) use learned::Baseline;
pub(crate) use profiles::DiskProfiles;
pub(crate) use saved::{SavedDisk, SavedDisks};
pub(crate) use usual_load::OtherDisks;
