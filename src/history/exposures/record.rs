//! All exposures, within their bound.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use super::{
    exposure::Exposure,
    format::StoredExposures,
    query::{WorkloadHistory, WorkloadQuery},
    sharing::{Resident, Source},
    totals::{Labels, Totals},
};
use crate::{
    history::coverage::Coverage,
    model::{RecentLoss, Report},
    rebalance::view::{Node, Pod},
};

/// After a longer calm, or a longer time with no agent, a new exposure begins.
const LONGEST_GAP: i64 = 60;

#[derive(Debug, Default)]
pub(crate) struct Exposures {
    /// By `namespace/name`, oldest first.
    by_pod: BTreeMap<String, Vec<Exposure>>,
    totals: Totals,
    coverage: Coverage,
    revision: usize,
    /// Of the last round.
    now: i64,
}

impl Exposures {
    /// Beside those that may still go on.
    pub(crate) const MOST: usize = 20_000;

    /// `residents` is called only if there is a loss. Returns the exposures that have begun or grown.
    pub(crate) fn note_report(
        &mut self,
        now: i64,
        node: &Node,
        report: &Report,
        residents: impl FnOnce() -> Vec<Resident>,
    ) -> Vec<(Arc<Pod>, Exposure)> {
        let sources = Source::all_in(report, now);
        let residents = if sources.is_empty() { Vec::new() } else { residents() };
        let mut changed = Vec::new();
        for source in &sources {
            let is_serious = source.is_serious();
            for resident in residents.iter().filter(|it| source.falls_on(&it.pod)) {
                if let Some(exposure) = self.expose(resident, node, source, is_serious) {
                    changed.push((Arc::clone(&resident.pod), exposure));
                }
            }
        }
        self.revision += changed.len();
        changed
    }

    fn expose(
        &mut self,
        resident: &Resident,
        node: &Node,
        source: &Source,
        may_begin: bool,
    ) -> Option<Exposure> {
        let (pod, cause) = (&resident.pod, source.cause());
        let name = pod.full_name();
        let is_alike = |it: &&mut Exposure| it.is_of(pod.created, cause, &node.name);
        let latest = self.by_pod.get_mut(&name).and_then(|all| all.iter_mut().rfind(is_alike));
        let Some(span) = source.part_of(resident, latest.as_ref().map(|it| it.until)) else {
            // Its last second was counted before it was known to be the last.
            let ended = latest
                .filter(|it| !it.pod_left && resident.left.is_some_and(|left| left <= it.until))?;
            ended.pod_left = true;
            return Some(ended.clone());
        };
        let exposure = match latest.filter(|it| span.start - it.until <= LONGEST_GAP) {
            Some(exposure) => exposure,
            None if may_begin => {
                let all = self.by_pod.entry(name).or_insert_with(|| Vec::with_capacity(1));
                all.push_mut(Exposure::new(pod, node, cause, span.start))
            }
            None => return None,
        };
        // Between two agents, a breach is taken to have gone on as before.
        let unwatched =
            if source.has_breached { (source.watched.start - exposure.until).max(0) } else { 0 };
        let grown = exposure.add_loss(exposure.expected_loss_in(unwatched))
            + exposure.add_loss(source.lost_in(&span));
        (exposure.until, exposure.pod_left) = (span.end, resident.left == Some(span.end));
        self.totals.add(exposure, grown);
        Some(exposure.clone())
    }

    pub(crate) fn end_round(&mut self, now: i64) {
        self.now = now;
        self.coverage.watch([now, now]);
        // Otherwise the next report would begin it again, and count its seconds twice.
        let may_go_on = |until: &i64| (0..2 * RecentLoss::REACH).contains(&(now - until));
        let ends = self.all().map(|it| it.until).filter(|until| !may_go_on(until)).collect();
        if let Some(last_dropped) = self.coverage.drop_the_oldest(ends, Self::MOST, now) {
            self.totals.forget_until(last_dropped);
            self.by_pod.retain(|_, all| {
                all.retain(|it| it.until > last_dropped || may_go_on(&it.until));
                !all.is_empty()
            });
        }
    }

    /// Oldest first.
    pub(crate) fn of_pod(&self, pod: &Pod) -> impl Iterator<Item = &Exposure> + Clone {
        let all = self.by_pod.get(&pod.full_name()).into_iter().flatten();
        all.filter(|it| it.pod_created == pod.created)
    }

    pub(crate) fn answer(&self, query: &WorkloadQuery) -> WorkloadHistory {
        let prefix = format!("{}/", query.workload.namespace);
        let of_the_namespace =
            self.by_pod.range(prefix.clone()..).take_while(|(pod, _)| pod.starts_with(&prefix));
        let all = of_the_namespace.flat_map(|(_, all)| all);
        WorkloadHistory {
            reach: self.coverage.reach(query.period, self.now),
            ..WorkloadHistory::of(all.filter(|it| query.includes(it)).cloned().collect())
        }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Exposure> {
        self.by_pod.values().flatten()
    }

    /// By namespace, kind, workload and cause.
    pub(crate) fn lost_seconds(&self) -> Vec<(Labels, f64)> {
        self.totals.series()
    }

    /// A new value calls for a save.
    pub(crate) fn revision(&self) -> usize {
        self.revision
    }

    pub(crate) fn contents(&self) -> StoredExposures {
        StoredExposures {
            exposures: self.all().cloned().collect(),
            coverage: self.coverage.clone(),
        }
    }

    pub(crate) fn merge(&mut self, StoredExposures { mut exposures, coverage }: StoredExposures) {
        // They would count in the totals a second time.
        exposures.retain(|it| Some(it.until) > self.coverage.dropped_until);
        self.coverage.merge(coverage);
        // The latest get the metric's series.
        exposures.sort_by_key(|it| Reverse(it.until));
        for mut merged in exposures {
            let all =
                self.by_pod.entry(merged.pod.clone()).or_insert_with(|| Vec::with_capacity(1));
            let mut known = 0.0;
            for mut ours in all.extract_if(.., |ours| ours.overlaps(&merged)).collect::<Vec<_>>() {
                known += ours.lost_seconds.unwrap_or(0.0);
                ours.merge(merged);
                merged = ours;
            }
            self.totals.add(&merged, merged.lost_seconds.unwrap_or(0.0) - known);
            all.insert(all.partition_point(|it| it.began <= merged.began), merged);
        }
    }
}
