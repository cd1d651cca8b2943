//! All that has been learned of one disk.

use std::sync::Arc;

use super::{ceiling::Ceiling, cost::CostModel, sustained::SustainedLoad, usual_load::UsualLoad};
use crate::model::{UsualWork, text::bytes};

#[derive(Clone, Debug, Default)]
pub(crate) struct Baseline {
    pub cost: CostModel,
    pub ceiling: Ceiling,
    pub sustained: SustainedLoad,
    pub usual: UsualLoad,
}

impl Baseline {
    pub(crate) fn can_judge(&self) -> bool {
        self.cost.is_ready() || self.sustained.trusted.is_some()
    }

    /// For peers: the disk's usual latency, under a name that like work has on every node.
    pub(crate) fn summary(&self) -> Arc<[UsualWork]> {
        const SETTLED_SECONDS: f64 = 60.0;
        let Some(usual) = self.cost.usual_request() else { return Arc::default() };
        if self.cost.evidence_seconds() < SETTLED_SECONDS {
            return Arc::default();
        }
        let size = bytes(4_f64.powf(usual.request_bytes().log(4.0).round()));
        let mix = match usual.writes / usual.requests() {
            ..0.2 => "reads",
            ..0.8 => "reads and writes",
            _ => "writes",
        };
        let flushed = if usual.flushes / usual.requests() >= 0.1 { "flushed " } else { "" };
        let decade = 10_f64.powf(self.usual.iops().max(1.0).log10().round());
        let kind = format!("{flushed}{mix} of about {size} at about {decade:.0} a second");
        Arc::new([UsualWork { kind, await_seconds: usual.latency() }])
    }
}
