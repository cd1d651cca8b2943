//! What each workload has lost in all, for the metric. A total never falls, and they are bounded.

use std::collections::BTreeMap;

use super::exposure::{Exposure, rounded};

const MOST_SERIES: usize = 2000;
/// A workload that has not been hurt for so long makes way for one that is.
const IDLE_AFTER: i64 = 600;

/// The namespace, the kind, the workload and the cause.
pub(super) type Labels = [String; 4];

#[derive(Debug, Default)]
pub(super) struct Totals {
    named: BTreeMap<Labels, Total>,
    /// What has no room among those, with an empty kind and workload.
    others: BTreeMap<Labels, Total>,
    /// None of the named can be idle before then.
    full_until: i64,
}

#[derive(Debug, Default)]
struct Total {
    lost_seconds: f64,
    last_hurt: i64,
}

impl Totals {
    pub(super) fn add(&mut self, exposure: &Exposure, lost_seconds: f64) {
        if lost_seconds <= 0.0 {
            return;
        }
        let (namespace, name) = exposure.workload.name.split_once('/').unwrap_or_default();
        // The causes of a later release share one series, so that reports cannot make them without end.
        let cause = if exposure.cause.is_known() { exposure.cause.as_ref() } else { "unknown" };
        let labels = [namespace, &exposure.workload.kind, name, cause].map(str::to_owned);
        let total = if self.named.contains_key(&labels) || self.make_room(exposure.until) {
            self.named.entry(labels).or_default()
        } else {
            self.others.entry([namespace, "", "", cause].map(str::to_owned)).or_default()
        };
        total.lost_seconds += lost_seconds;
        total.last_hurt = total.last_hurt.max(exposure.until);
    }

    /// Returns whether there is room for one more.
    fn make_room(&mut self, now: i64) -> bool {
        if self.named.len() < MOST_SERIES {
            return true;
        }
        if now >= self.full_until
            && let Some((labels, idlest)) = self.named.iter().min_by_key(|(_, it)| it.last_hurt)
        {
            self.full_until = idlest.last_hurt + IDLE_AFTER;
            if now >= self.full_until {
                self.named.remove(&labels.clone());
            }
        }
        self.named.len() < MOST_SERIES
    }

    /// Its exposures are no longer kept either.
    pub(super) fn forget_until(&mut self, time: i64) {
        self.named.retain(|_, total| total.last_hurt > time);
        self.others.retain(|_, total| total.last_hurt > time);
    }

    pub(super) fn series(&self) -> Vec<(Labels, f64)> {
        let all = self.named.iter().chain(&self.others);
        all.map(|(labels, total)| (labels.clone(), rounded(total.lost_seconds))).collect()
    }
}
