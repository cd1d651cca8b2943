//! What a node lost between two of its reports.

use crate::model::{Cause, Harm, Report};

#[derive(Clone, Debug, Default)]
pub(crate) struct Interval {
    pub seconds: f64,
    pub cpus: u32,
    /// `None` where the hypervisor does not tell, or throttles the node for its own use.
    pub steal_ratio: Option<f64>,
    /// The fault that its agent reports, with the seconds lost to it where those are known.
    pub fault: Option<(Cause, Option<f64>)>,
    /// A finding bears that fault out.
    pub is_harmed: bool,
    pub sees_disks: bool,
}

impl Interval {
    /// What `earlier` says is taken to hold until `later`.
    pub(crate) fn between(earlier: &Report, later: &Report, seconds: f64, cpus: u32) -> Self {
        let is_harmed = later.harm.as_ref().is_some_and(|harm| later.finds(harm.cause));
        let fault = later.harm.as_ref().and_then(|harm| {
            let lost = Self::growth(earlier.harm.as_ref(), harm, seconds);
            // A harm is still reported after its cause has stopped.
            (lost.is_some() || is_harmed).then_some((harm.cause, lost))
        });
        let steal_ratio =
            if earlier.finds(Cause::CpuCredits) { None } else { earlier.signals.cpu_steal_ratio };
        let sees_disks = earlier.signals.disks.iter().any(|disk| disk.read_iops.is_some());
        Self {
            seconds,
            cpus,
            steal_ratio: steal_ratio.map(|it| it.min(1.0)),
            fault,
            is_harmed,
            sees_disks,
        }
    }

    /// The seconds by which the harm has grown. One that is new may reach back before the interval.
    pub(crate) fn growth(earlier: Option<&Harm>, harm: &Harm, seconds: f64) -> Option<f64> {
        let lost = harm.lost_seconds?;
        let same =
            earlier.filter(|it| it.cause == harm.cause && it.over_seconds <= harm.over_seconds);
        Some(match same.and_then(|earlier| earlier.lost_seconds) {
            // More would be what a new agent has heard of from before its start.
            Some(before) => (lost - before).clamp(0.0, seconds),
            None => lost.min(seconds),
        })
    }

    /// `None` for a fault whose cost cannot be measured.
    pub(super) fn seconds_lost_to(&self, cause: Cause) -> Option<f64> {
        match (self.steal_ratio, self.fault) {
            (Some(ratio), _) if cause == Cause::CpuSteal => Some(ratio * self.seconds),
            (_, Some((its_cause, lost))) if its_cause == cause => lost,
            _ => Some(0.0),
        }
    }
}
