//! Steal, where the hypervisor reports it.

use super::SUBJECT;
use crate::{
    detect::{
        rates::{CpuRates, CpuTime},
        window::Window,
    },
    model::{Cause, Finding, Moment, text::percent},
};

/// One CPU, or the node's demand, may lose this many times the threshold for the whole node.
const PART_FACTOR: f64 = 3.0;

#[derive(Debug, Default)]
pub(super) struct Steal {
    all: Window<CpuTime>,
    each: Window<Vec<(u32, CpuTime)>>,
    pub reported: bool,
}

#[derive(Debug)]
pub(super) struct Stolen {
    pub all: CpuTime,
    pub by_cpu: Vec<(u32, f64)>,
}

/// The share of its demand that a node may lose and still count as served.
pub(super) fn harmless_loss(threshold: f64) -> f64 {
    threshold * PART_FACTOR / 2.0
}

impl Steal {
    /// Returns the window's CPU time, and its steal if that can be believed.
    pub(super) fn observe(
        &mut self,
        now: Moment,
        rates: &CpuRates,
    ) -> (Option<CpuTime>, Option<Stolen>) {
        self.all.advance(now, rates.all);
        self.each.advance(now, Some(rates.each.clone()));
        self.reported |= rates.steal_reported;
        let all = self.all.sum();
        // A broken steal clock swallows every tick until reboot, though we are evidently running.
        let stolen = all.filter(|all| self.reported && all.steal < all.total());
        (all, stolen.map(|all| Stolen { all, by_cpu: self.by_cpu() }))
    }

    fn by_cpu(&self) -> Vec<(u32, f64)> {
        let mut sums: Vec<(u32, CpuTime)> = Vec::new();
        for &(id, time) in self.each.iter().flatten() {
            match sums.binary_search_by_key(&id, |(id, _)| *id) {
                Ok(at) => sums[at].1 = sums[at].1 + time,
                Err(at) => sums.insert(at, (id, time)),
            }
        }
        sums.into_iter().map(|(id, time)| (id, time.steal_ratio())).collect()
    }
}

impl Stolen {
    pub(super) fn of_demand(&self) -> f64 {
        if self.all.steal > 0.0 { self.all.steal / self.all.demand() } else { 0.0 }
    }

    /// With no advice yet, which depends on the instance type.
    pub(super) fn suspicion(&self, threshold: f64) -> Option<Finding> {
        let part_limit = (threshold * PART_FACTOR).min(0.9);
        let (ratio, of_demand) = (self.all.steal_ratio(), self.of_demand());
        let worst_cpu = self.by_cpu.iter().map(|(_, ratio)| *ratio).fold(0.0, f64::max);
        // Waking a halted CPU is booked as steal too, which is a large share of a tiny demand.
        let demand_severity = (of_demand / part_limit).min(ratio / (threshold / 2.0));
        let severity = (ratio / threshold).max(demand_severity).max(worst_cpu / part_limit);
        if severity < 1.0 {
            return None;
        }
        let starved = self.by_cpu.iter().filter(|(_, ratio)| *ratio >= part_limit).count();
        let cpus = if starved > 0 && starved < self.by_cpu.len() {
            format!(", and up to {} on {starved} of {} CPUs", percent(worst_cpu), self.by_cpu.len())
        } else {
            String::new()
        };
        let message = format!(
            "The hypervisor withholds {} of CPU time, {} of what the node asks for{cpus}.",
            percent(ratio),
            percent(of_demand),
        );
        let finding = Finding::new(Cause::CpuSteal, SUBJECT, severity, message)
            .figure("steal_ratio", ratio)
            .figure("steal_of_demand_ratio", of_demand)
            .figure("worst_cpu_steal_ratio", worst_cpu)
            .figure("starved_cpus", starved as f64);
        Some(finding)
    }
}
