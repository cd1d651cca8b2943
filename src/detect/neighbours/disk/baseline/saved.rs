//! What was learned of the node's disks, for the next agent.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    ceiling::Ceiling,
    cost::{CostModel, SavedCost, rounded},
    learned::Baseline,
    sustained::SustainedLoad,
    usual_load::UsualLoad,
};
use crate::detect::neighbours::disk::{
    counters::{Disk, DiskIdentity},
    rates::IoWork,
};

/// Each takes under a KiB, and every watcher of Nodes gets the annotation.
const MOST_DISKS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct SavedDisks {
    pub(crate) disks: BTreeMap<String, SavedDisk>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SavedDisk {
    model: Option<Arc<str>>,
    pub serial: Option<Arc<str>>,
    sectors: Option<u64>,
    cost: Option<SavedCost>,
    ceiling: Ceiling,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sustained: Option<IoWork>,
    usual: UsualLoad,
}

impl SavedDisks {
    pub(crate) fn of<'a>(disks: impl Iterator<Item = (&'a Disk, &'a Baseline)>) -> Self {
        let saved = disks.filter_map(|(disk, baseline)| {
            Some((disk.name.to_string(), SavedDisk::of(&disk.identity(), baseline)?))
        });
        Self { disks: saved.take(MOST_DISKS).collect() }
    }

    pub(crate) fn has(&self, disk: &str) -> bool {
        self.disks.contains_key(disk)
    }

    /// Whether it differs enough from `earlier` to be worth a write to the Node.
    pub(crate) fn is_news_after(&self, earlier: &Self) -> bool {
        self.disks.iter().any(|(name, disk)| {
            earlier.disks.get(name).is_none_or(|earlier| disk.is_news_after(earlier))
        })
    }
}

impl SavedDisk {
    /// `None` while there is nothing to judge by.
    pub(crate) fn of(identity: &DiskIdentity, baseline: &Baseline) -> Option<Self> {
        let (cost, sustained) =
            (baseline.cost.save(), baseline.sustained.trusted.map(|run| run.map(rounded)));
        baseline.can_judge().then(|| Self {
            model: identity.model.map(Arc::from),
            serial: identity.serial.map(Arc::from),
            sectors: identity.sectors,
            cost,
            ceiling: baseline.ceiling.rounded(),
            sustained,
            usual: baseline.usual.rounded(),
        })
    }

    pub(crate) fn identity(&self) -> DiskIdentity<'_> {
        let (model, serial) = (self.model.as_deref(), self.serial.as_deref());
        DiskIdentity { model, serial, sectors: self.sectors }
    }

    pub(crate) fn restore(&self) -> Baseline {
        // A damaged run would give a severity for which the aggregator refuses the whole report.
        let makes_sense = |run: &IoWork| *run == run.map(f64::abs) && run.iops().is_normal();
        Baseline {
            cost: self.cost.as_ref().map(CostModel::restore).unwrap_or_default(),
            ceiling: self.ceiling,
            sustained: SustainedLoad::of(self.sustained.filter(makes_sense)),
            usual: self.usual,
        }
    }

    /// It is another disk, four times as much is known of it, or its latency has moved by a quarter.
    fn is_news_after(&self, earlier: &Self) -> bool {
        let (now, then) = (self.restore().cost, earlier.restore().cost);
        let has_moved = match (now.usual_request(), then.usual_request()) {
            (Some(now), Some(then)) => !(0.8..1.25).contains(&(now.latency() / then.latency())),
            (now, then) => now.is_some() && then.is_none(),
        };
        !self.identity().may_be(&earlier.identity())
            || now.evidence_seconds() > 4.0 * then.evidence_seconds()
            || has_moved
    }
}
