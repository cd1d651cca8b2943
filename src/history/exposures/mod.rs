//! What each pod lost while it shared a bad host or was a victim. These records are many and small, so
//! they are bounded and stored apart from the incidents.

mod exposure;
mod format;
mod query;
mod record;
mod sharing;
mod totals;

pub(crate) use exposure::Exposure;
pub(crate) use format::StoredExposures;
pub(crate) use query::{WorkloadHistory, WorkloadName, WorkloadQuery};
pub(crate) use record::Exposures;
pub(crate) use sharing::Resident;

#[cfg(test)]
mod tests;
