//! What neighbours on the host have cost, by day. A noisy pod is left out: it would come along to a
//! sole-tenant host.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{coverage::DAYS_KEPT, interval::Interval, period::Period};
use crate::{
    model::{Cause, DAY},
    rebalance::view::Node,
};

/// With today, for a period that has no start.
const USUAL_DAYS: i64 = 7;
const MOST_ROWS: usize = 5000;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Place {
    pub pool: String,
    pub zone: Option<String>,
    pub machine_type: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Cost {
    /// The start of its day in UTC. Only an answer by day has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub day: Option<i64>,
    #[serde(flatten)]
    pub place: Place,
    /// For which a report stood.
    pub node_seconds: f64,
    /// Those of every CPU, while steal was known.
    pub cpu_seconds: f64,
    pub stolen_cpu_seconds: f64,
    /// The same, in seconds of a whole node.
    #[serde(default)]
    pub stolen_node_seconds: f64,
    /// Node time in which a disk was measured.
    #[serde(default)]
    pub disk_observed_seconds: f64,
    /// That work lost to a slow disk.
    pub lost_disk_seconds: f64,
    /// That work lost to each other fault of the host.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub other_lost_seconds: BTreeMap<String, f64>,
}

/// By the number of its day since 1970.
#[derive(Debug, Default)]
pub(super) struct Costs(BTreeMap<(i64, Place), Cost>);

impl Cost {
    /// The costliest first.
    pub(super) fn by_place(daily: Vec<Self>) -> Vec<Self> {
        let mut sums = Costs::default();
        daily.into_iter().for_each(|it| sums.combine(0, Self { day: None, ..it }, |a, b| a + b));
        let mut costs: Vec<_> = sums.0.into_values().collect();
        costs.sort_by(|a, b| b.stolen_cpu_seconds.total_cmp(&a.stolen_cpu_seconds));
        costs
    }

    pub(crate) fn sum<'a>(costs: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        costs.into_iter().for_each(|cost| sum.combine(cost, |a, b| a + b));
        sum
    }

    /// To all causes.
    pub(crate) fn lost_node_seconds(&self) -> f64 {
        self.stolen_node_seconds
            + self.lost_disk_seconds
            + self.other_lost_seconds.values().sum::<f64>()
    }

    fn combine(&mut self, other: &Self, by: fn(f64, f64) -> f64) {
        self.node_seconds = by(self.node_seconds, other.node_seconds);
        self.cpu_seconds = by(self.cpu_seconds, other.cpu_seconds);
        self.stolen_cpu_seconds = by(self.stolen_cpu_seconds, other.stolen_cpu_seconds);
        self.stolen_node_seconds = by(self.stolen_node_seconds, other.stolen_node_seconds);
        self.disk_observed_seconds = by(self.disk_observed_seconds, other.disk_observed_seconds);
        self.lost_disk_seconds = by(self.lost_disk_seconds, other.lost_disk_seconds);
        for (cause, lost) in &other.other_lost_seconds {
            let known = self.other_lost_seconds.entry(cause.clone()).or_default();
            *known = by(*known, *lost);
        }
    }
}

impl Costs {
    pub(super) fn add(&mut self, now: i64, node: &Node, interval: &Interval) {
        let (pool, zone) = (node.pool.clone(), node.zone.clone());
        let cpu_seconds =
            interval.steal_ratio.map_or(0.0, |_| f64::from(interval.cpus) * interval.seconds);
        let other = match interval.fault {
            Some((Cause::CpuSteal | Cause::SlowDisk, _)) => None,
            Some((cause, Some(lost))) if cause.is_host() => Some((cause.to_string(), lost)),
            _ => None,
        };
        let cost = Cost {
            day: None,
            other_lost_seconds: other.into_iter().collect(),
            place: Place { pool, zone, machine_type: node.instance_type.clone() },
            node_seconds: interval.seconds,
            cpu_seconds,
            stolen_cpu_seconds: cpu_seconds * interval.steal_ratio.unwrap_or(0.0),
            stolen_node_seconds: interval.seconds * interval.steal_ratio.unwrap_or(0.0),
            disk_observed_seconds: if interval.sees_disks { interval.seconds } else { 0.0 },
            lost_disk_seconds: interval.seconds_lost_to(Cause::SlowDisk).unwrap_or(0.0),
        };
        self.combine(now / DAY, cost, |a, b| a + b);
    }

    /// Replicas count the same reports, so the greater count is the fuller one.
    pub(super) fn merge(&mut self, days: Vec<(i64, Cost)>) {
        for (day, mut cost) in days {
            // An earlier release stored only the CPUs' seconds.
            if cost.stolen_node_seconds == 0.0
                && cost.cpu_seconds > 0.0
                && !self.0.contains_key(&(day, cost.place.clone()))
            {
                cost.stolen_node_seconds =
                    cost.node_seconds * cost.stolen_cpu_seconds / cost.cpu_seconds;
            }
            self.combine(day, cost, f64::max);
        }
    }

    fn combine(&mut self, day: i64, cost: Cost, by: fn(f64, f64) -> f64) {
        let known = self.0.entry((day, cost.place.clone()));
        known.and_modify(|known| known.combine(&cost, by)).or_insert(cost);
    }

    /// Days are counted, since a wrong clock adds one that is far from the rest.
    pub(super) fn forget_what_is_old(&mut self) {
        let days: BTreeSet<_> = self.0.keys().map(|(day, _)| *day).collect();
        if let Some(oldest) = days.iter().nth_back(DAYS_KEPT as usize - 1) {
            self.0.retain(|(day, _), _| day >= oldest);
        }
        // Whole days, so that none is told of with some of its pools missing.
        if let Some(&(too_old, _)) = self.0.keys().nth_back(MOST_ROWS) {
            self.0.retain(|(day, _), _| *day > too_old);
        }
    }

    pub(super) fn by_day(&self) -> Vec<(i64, Cost)> {
        self.0.iter().map(|((day, _), cost)| (*day, cost.clone())).collect()
    }

    /// Of each day that the period touches, oldest first.
    pub(super) fn within(&self, period: Period, pool: Option<&str>, now: i64) -> Vec<Cost> {
        let first = period.since.map_or(now / DAY - USUAL_DAYS + 1, |since| since / DAY);
        let last = period.until.map_or(now, |until| until.saturating_sub(1).min(now)) / DAY;
        let wanted = self.0.iter().filter(|((day, place), _)| {
            (first..=last).contains(day) && pool.is_none_or(|pool| pool == place.pool)
        });
        wanted.map(|((day, _), cost)| Cost { day: Some(day * DAY), ..cost.clone() }).collect()
    }
}
