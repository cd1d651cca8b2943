//! `cpu-steal`: the hypervisor withholds CPU.

use super::{
    rates::{CpuRates, CpuTime},
    window::{Confirmation, Window},
};
use crate::{
    config::CpuSettings,
    model::{Cause, CpuSignals, Finding, Moment, text::percent},
};

pub(super) const SUBJECT: &str = "cpu";
/// One CPU, or the node's demand, may lose this many times the threshold for the whole node.
const PART_FACTOR: f64 = 3.0;
/// Below this share of its CPU time, a node asks for too little to show that steal is over.
const TELLING_DEMAND: f64 = 0.10;

#[derive(Debug)]
pub(super) struct CpuDetector {
    threshold: f64,
    all: Window<CpuTime>,
    each: Window<Vec<(u32, CpuTime)>>,
    steal_reported: bool,
    confirmation: Confirmation,
}

#[derive(Debug, Default)]
pub(super) struct CpuOutcome {
    pub finding: Option<Finding>,
    /// There is a finding, or one may be on its way.
    pub suspect: bool,
    /// The node asked for CPU and got it.
    pub cleared: bool,
    pub signals: Option<CpuSignals>,
}

impl CpuDetector {
    pub(super) fn new(settings: &CpuSettings) -> Self {
        Self {
            threshold: settings.steal_threshold,
            all: Window::default(),
            each: Window::default(),
            steal_reported: false,
            confirmation: Confirmation::default(),
        }
    }

    pub(super) fn observe(&mut self, now: Moment, rates: &CpuRates) -> CpuOutcome {
        self.all.advance(now, rates.all);
        self.each.advance(now, Some(rates.each.clone()));
        self.steal_reported |= rates.steal_reported;

        let all = self.all.sum();
        // A broken steal clock swallows every tick until reboot, though we are evidently running.
        let stolen = all.filter(|all| self.steal_reported && all.steal < all.total());
        let steal_by_cpu = stolen.map(|_| self.steal_by_cpu()).unwrap_or_default();
        let suspicion = stolen.and_then(|all| self.suspicion(all, &steal_by_cpu));
        let finding = self.confirmation.observe(now, suspicion).cloned();
        let suspect = !self.confirmation.is_calm();
        let served = |all: CpuTime| {
            all.demand() >= TELLING_DEMAND * all.total()
                && all.steal < self.threshold * PART_FACTOR / 2.0 * all.demand()
        };
        CpuOutcome {
            finding,
            suspect,
            cleared: !suspect && stolen.is_some_and(served),
            signals: all.map(|all| CpuSignals {
                busy_ratio: all.busy_ratio(),
                steal_ratio: stolen.map(CpuTime::steal_ratio),
                steal_by_cpu,
            }),
        }
    }

    fn steal_by_cpu(&self) -> Vec<(u32, f64)> {
        let mut sums: Vec<(u32, CpuTime)> = Vec::new();
        for &(id, time) in self.each.iter().flatten() {
            match sums.binary_search_by_key(&id, |(id, _)| *id) {
                Ok(at) => sums[at].1 = sums[at].1 + time,
                Err(at) => sums.insert(at, (id, time)),
            }
        }
        sums.into_iter().map(|(id, time)| (id, time.steal_ratio())).collect()
    }

    fn suspicion(&self, all: CpuTime, by_cpu: &[(u32, f64)]) -> Option<Finding> {
        let part_limit = (self.threshold * PART_FACTOR).min(0.9);
        let ratio = all.steal_ratio();
        let of_demand = if all.steal > 0.0 { all.steal / all.demand() } else { 0.0 };
        let worst_cpu = by_cpu.iter().map(|(_, ratio)| *ratio).fold(0.0, f64::max);
        // Waking a halted CPU is booked as steal too, which is a large share of a tiny demand.
        let demand_severity = (of_demand / part_limit).min(ratio / (self.threshold / 2.0));
        let severity = (ratio / self.threshold).max(demand_severity).max(worst_cpu / part_limit);
        if severity < 1.0 {
            return None;
        }
        let starved = by_cpu.iter().filter(|(_, ratio)| *ratio >= part_limit).count();
        let cpus = if starved > 0 && by_cpu.len() > 1 {
            format!("; {starved} of {} CPUs lose up to {}", by_cpu.len(), percent(worst_cpu))
        } else {
            String::new()
        };
        let message = format!(
            "The hypervisor withholds {} of CPU time, {} of what the node asks for{cpus}. \
             Move work off this node, and replace it if this lasts.",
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
