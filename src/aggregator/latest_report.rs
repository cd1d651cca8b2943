//! An agent's latest report, as the aggregator keeps it.

use crate::{model::Moment, rpc::v1};

#[derive(Debug)]
pub(super) struct LatestReport {
    pub at: Moment,
    pub report: v1::Report,
    /// All that it rests on was measured since its agent last came back.
    pub is_all_new: bool,
}

impl LatestReport {
    pub(super) fn steal_ratio(&self) -> Option<f64> {
        self.report.signals.as_ref()?.cpu_steal_ratio
    }
}
