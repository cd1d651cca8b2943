//! What the cgroup that holds all pods tells of each. A pod's stall is its parent's too, whether a
//! neighbour or its own limit causes it, so a calm parent has no pod worth reading.

use strum::VariantArray;

use super::victims::stall_limit;
use crate::{
    detect::{counters::Counters, neighbours::cpu::CpuTime, stall::StallTime},
    model::Resource,
};

/// It is true also where that cannot be told.
pub(crate) fn one_may_be_held_up(before: &Counters, after: &Counters) -> bool {
    let span = after.at.since(before.at);
    let Some(ticks) = before.cpu.as_ref().zip(after.cpu.as_ref()) else { return true };
    let working_cpus = CpuTime::demand_between(ticks.0.all, ticks.1.all) / span.as_secs_f64();
    Resource::VARIANTS.iter().any(|&resource| {
        let [earlier, later] = [before, after].map(|it| it.pressure_of_pods[resource as usize]);
        let stall = earlier.zip(later).and_then(|(a, b)| StallTime::between(a, b, span));
        stall.is_none_or(|it| it.some_ratio() >= least_share(resource, working_cpus))
    })
}

/// The least that a pod at its stall limit adds to its parent's pressure. The kernel averages over
/// CPUs, weighing each by its time at work, and that of the pod's CPU may be no more than the stall.
fn least_share(resource: Resource, working_cpus: f64) -> f64 {
    let limit = stall_limit(resource);
    limit * limit / (working_cpus + limit).max(1.0)
}
