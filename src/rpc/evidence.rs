//! What the planner takes from a report.

use super::v1;
use crate::{
    model::{Cause, DiskRole},
    rebalance::view::{CpuNeed, DiskHistory, Evidence, Offender},
};

impl v1::Report {
    pub(crate) fn evidence(&self) -> Evidence {
        let noisy = || self.findings.iter().filter(|found| found.cause() == v1::Cause::NoisyPod);
        let offender = |found: &v1::Finding| {
            let figures = [("cpu", "used_cpus", 1e3), ("memory", "memory_bytes", 1.0)];
            let uses = figures.into_iter().filter_map(|(resource, figure, scale)| {
                let used =
                    found.evidence.get(figure).filter(|used| used.is_normal() && **used > 0.0)?;
                Some((resource, (used * scale) as u64))
            });
            Offender { uid: found.subject.clone(), uses: uses.collect() }
        };
        let stalled = self.signals.iter().flat_map(|signals| &signals.stalled_pods);
        let starved = self.findings.iter().filter(|found| found.cause() == v1::Cause::StarvedPod);
        let victims = noisy().chain(starved.clone()).flat_map(|it| &it.victims).chain(stalled);
        let need = |found: &v1::Finding| {
            let cpus = found.evidence.get("needed_cpus")?;
            Some(CpuNeed {
                uid: found.subject.clone(),
                millicores: (cpus * 1e3).round() as u64,
                greatest_user: found.users.first().map(|user| user.uid.clone()),
            })
        };
        // A cause of a later release may be one that a pod would suffer from.
        let mut causes = self.findings.iter().map(|found| found.cause().known());
        Evidence {
            suspect: causes.any(|cause| cause.is_none_or(Cause::rules_out_moves_in)),
            cpu_busy_ratio: self.signals.as_ref().and_then(|signals| signals.cpu_busy_ratio),
            cpu_steal_ratio: self.signals.as_ref().and_then(|signals| signals.cpu_steal_ratio),
            local_ssds: (self.signals.iter().flat_map(|signals| &signals.disks))
                .filter(|disk| disk.role == <&str>::from(DiskRole::LocalSsd))
                .count(),
            disks: self.disk_histories().collect(),
            offenders: noisy().map(offender).collect(),
            victims: victims.cloned().filter_map(v1::Victim::read).collect(),
            cpu_needs: starved.filter_map(need).collect(),
        }
    }

    /// A volume's speed is its own, whatever node it is on.
    fn disk_histories(&self) -> impl Iterator<Item = DiskHistory> {
        let disks = self.signals.iter().flat_map(|signals| &signals.disks);
        disks.filter(|disk| disk.role != <&str>::from(DiskRole::Volume)).flat_map(|disk| {
            let usual = disk
                .usual_await_seconds
                .iter()
                .filter(|(_, seconds)| seconds.is_normal() && **seconds > 0.0);
            usual.map(|(kind, &await_seconds)| DiskHistory {
                device: disk.name.clone(),
                model: format!("{} {}", disk.role, disk.model()),
                kind: kind.clone(),
                await_seconds,
            })
        })
    }
}
