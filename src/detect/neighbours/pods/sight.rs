//! What this host lets the agent see of its pods.

use std::collections::BTreeSet;

use super::rates::PodUsage;
use crate::{
    detect::Assessment,
    model::{Resource, Signal},
};

#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(super) struct Sight {
    usage: bool,
    pressure: bool,
    threads: bool,
    /// Every pod that is held up shows that in its pressure.
    is_pressure_enough: bool,
    uncounted: BTreeSet<Resource>,
}

impl Sight {
    pub(super) fn update(&mut self, pods: &[PodUsage]) {
        self.threads |= pods.iter().any(|pod| pod.has_threads);
        if pods.iter().all(|pod| !pod.has_only_pressure) {
            // Where kubelet and runtime use different cgroup drivers, the pods' cgroups stay empty.
            self.usage = pods.iter().any(|pod| pod.has_run);
            self.pressure = self.usage && pods.iter().any(|pod| pod.has_pressure);
            // Where its processes are not in the unified hierarchy, a pod is throttled with no stall.
            let shows = |pod: &PodUsage| {
                pod.has_pressure && (pod.time.throttled == 0.0 || pod.time.some_cpu_stall > 0.0)
            };
            self.is_pressure_enough = !pods.is_empty() && pods.iter().all(shows);
            self.uncounted.clear();
        }
        self.uncounted.extend(pods.iter().filter(|pod| pod.has_run).flat_map(|pod| &pod.uncounted));
    }

    pub(super) fn sees_victims(&self) -> bool {
        self.pressure || self.usage && self.threads
    }

    pub(super) fn can_go_by_pressure(&self) -> bool {
        self.is_pressure_enough
    }

    pub(super) fn lacks_a_controller(&self) -> bool {
        self.pressure && !self.uncounted.is_empty()
    }

    pub(super) fn note_signals(&self, seen: &mut Assessment) {
        seen.note_signal(Signal::PodUsage, self.usage);
        seen.note_signal(Signal::PodPressure, self.pressure);
        if self.pressure {
            seen.note_signal(Signal::PodIo, !self.uncounted.contains(&Resource::Io));
            seen.note_signal(Signal::PodMemory, !self.uncounted.contains(&Resource::Memory));
        } else if self.sees_victims() {
            seen.note_signal(Signal::PodThreads, true);
        }
    }
}
