//! Steal, where the hypervisor reports it.

use super::rates::{CpuRates, CpuTime, find_cpu};
use crate::{
    detect::{assessment::CpuLoad, window::Window},
    model::{Cause, Finding, Moment, text::percent},
};

pub(super) const SUBJECT: &str = "cpu";
/// One CPU, or the node's demand, may lose this many times the threshold for the whole node.
const PART_FACTOR: f64 = 3.0;

#[derive(Debug, Default)]
pub(super) struct Steal {
    all: Window<CpuTime>,
    each: Window<Vec<(u32, CpuTime)>>,
    pub reported: bool,
}

/// The latest window.
#[derive(Debug)]
pub(super) struct Recent {
    pub all: CpuTime,
    by_cpu: Vec<(u32, CpuTime)>,
}

/// The share of its demand that a node may lose and still count as served.
pub(super) fn harmless_loss(threshold: f64) -> f64 {
    threshold * PART_FACTOR / 2.0
}

fn part_limit(threshold: f64) -> f64 {
    (threshold * PART_FACTOR).min(0.9)
}

/// A broken steal clock swallows every tick until reboot, or runs faster than time does.
fn is_plausible(time: CpuTime) -> bool {
    time.steal < time.total() && time.steal <= 1.2 * time.capacity
}

impl Steal {
    pub(super) fn observe(&mut self, now: Moment, rates: &CpuRates) -> Option<Recent> {
        self.all.advance(now, rates.all);
        self.each.advance(now, Some(rates.each.clone()));
        self.reported |= rates.steal_reported;
        let (mut all, mut by_cpu) = (self.all.sum()?, self.by_cpu());
        if !by_cpu.iter().all(|(_, time)| is_plausible(*time)) {
            by_cpu.retain(|(_, time)| is_plausible(*time));
            all = by_cpu.iter().map(|(_, time)| *time).sum();
        }
        is_plausible(all).then_some(Recent { all, by_cpu })
    }

    fn by_cpu(&self) -> Vec<(u32, CpuTime)> {
        let mut intervals = self.each.iter();
        let mut sums = intervals.next().cloned().unwrap_or_default();
        for (place, &(id, time)) in intervals.flat_map(|cpus| cpus.iter().enumerate()) {
            match find_cpu(&sums, id, place) {
                Ok(at) => sums[at].1 = sums[at].1 + time,
                Err(at) => sums.insert(at, (id, time)),
            }
        }
        sums
    }
}

impl Recent {
    pub(super) fn steal_by_cpu(&self) -> impl Iterator<Item = (u32, f64)> {
        self.by_cpu.iter().map(|(id, time)| (*id, time.steal_ratio()))
    }

    pub(super) fn load(&self) -> CpuLoad {
        let busy = self.all.busy_ratio();
        let busiest = self.by_cpu.iter().map(|(_, time)| time.busy_ratio()).fold(busy, f64::max);
        CpuLoad { cpus: self.by_cpu.len() as f64, busy, busiest }
    }

    pub(super) fn of_demand(&self) -> f64 {
        if self.all.steal > 0.0 { self.all.steal / self.all.demand() } else { 0.0 }
    }

    /// The share of all CPU time that is lost, if the node as a whole is short of CPU. A few starved
    /// CPUs among many are a finding, but no such harm.
    pub(super) fn lost_ratio(&self, threshold: f64, excused_cpus: f64) -> Option<f64> {
        let unexcused = self.unexcused_part(excused_cpus);
        let is_harmful = self.severity_for_node(threshold) * unexcused >= 1.0;
        is_harmful.then(|| self.all.steal_ratio() * unexcused)
    }

    fn severity_for_node(&self, threshold: f64) -> f64 {
        let ratio = self.all.steal_ratio();
        // Waking a halted CPU is booked as steal too, which is a large share of a tiny demand.
        let of_demand = (self.of_demand() / part_limit(threshold)).min(ratio / (threshold / 2.0));
        (ratio / threshold).max(of_demand)
    }

    fn unexcused_part(&self, excused_cpus: f64) -> f64 {
        let stolen_cpus = self.all.steal_ratio() * self.by_cpu.len().max(1) as f64;
        1.0 - excused_cpus / stolen_cpus.max(f64::EPSILON)
    }

    /// With no advice yet, which depends on the instance type. The steal that `excused_cpus`
    /// stands for does not count towards a limit.
    pub(super) fn suspicion(&self, threshold: f64, excused_cpus: f64) -> Option<Finding> {
        let part_limit = part_limit(threshold);
        let (ratio, of_demand) = (self.all.steal_ratio(), self.of_demand());
        let worst_cpu = self.steal_by_cpu().map(|(_, ratio)| ratio).fold(0.0, f64::max);
        let severity = self.severity_for_node(threshold).max(worst_cpu / part_limit)
            * self.unexcused_part(excused_cpus);
        if severity < 1.0 {
            return None;
        }
        let starved = self.steal_by_cpu().filter(|(_, ratio)| *ratio >= part_limit).count();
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
