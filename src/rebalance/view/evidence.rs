//! What planning takes from an agent's report.

use super::Resources;
use crate::model::{Cause, DiskRole, Finding, Report, Resource, Signals, Victim};
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Evidence {
    /// It has a finding from which a pod that came here would suffer.
    pub suspect: bool,
    /// It has a finding against the host, which can hide those of pods.
    pub blames_the_host: bool,
    /// Pods do well enough there, but better elsewhere.
    pub is_slow: bool,
    pub cpu_busy_ratio: Option<f64>,
    pub cpu_steal_ratio: Option<f64>,
    pub local_ssds: usize,
    /// Of the disks that belong to the node.
    pub disks: Vec<DiskHistory>,
    pub offenders: Vec<Offender>,
    pub victims: Vec<Victim>,
    /// The UIDs of the pods that wait for a disk which the breach's offender fills, the worst first.
    pub disk_victims: Vec<String>,
    pub cpu_needs: Vec<CpuNeed>,
}

impl Evidence {
    pub(crate) fn of(report: &Report) -> Self {
        let signals = &report.signals;
        let (noisy, starved) =
            (report.findings_of(Cause::NoisyPod), report.findings_of(Cause::StarvedPod));
        let victims = noisy.clone().chain(starved.clone()).flat_map(|it| &it.victims);
        Self {
            suspect: report.findings.iter().any(|it| it.cause.rules_out_moves_in()),
            blames_the_host: report
                .findings
                .iter()
                .any(|it| it.cause.is_host() && !it.cause.is_mild()),
            is_slow: report.findings.iter().any(|it| it.cause.is_mild()),
            cpu_busy_ratio: signals.cpu_busy_ratio,
            cpu_steal_ratio: signals.cpu_steal_ratio,
            local_ssds: signals.disks.iter().filter(|it| it.role == DiskRole::LocalSsd).count(),
            disks: disk_histories(signals).collect(),
            disk_victims: disk_victims(report),
            offenders: noisy.map(offender).collect(),
            victims: victims.chain(&signals.stalled_pods).cloned().collect(),
            cpu_needs: starved.filter_map(cpu_need).collect(),
        }
    }
    /// The share of its time for which a pod waits for CPU, if that is enough to be reported.
    pub(crate) fn cpu_stall_of(&self, cgroup_uid: &str) -> Option<f64> {
        let of_cpu = self.victims.iter().filter(|victim| victim.resource == Resource::Cpu);
        of_cpu.filter(|victim| victim.uid == cgroup_uid).map(|it| it.stall_ratio).reduce(f64::max)
    }
}

/// The request that would end a starved pod's wait.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CpuNeed {
    /// As its cgroup is named.
    pub uid: String,
    pub millicores: u64,
    /// The UID of the pod that uses the most.
    pub greatest_user: Option<String>,
}

/// What one disk usually takes for one kind of work.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DiskHistory {
    pub device: String,
    /// With its role, since virtio disks have no model.
    pub model: String,
    pub kind: String,
    pub await_seconds: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Offender {
    /// As its cgroup is named.
    pub uid: String,
    /// What it takes too much of. I/O is not among the resources that a node has room for.
    pub uses: Resources,
}

fn offender(found: &Finding) -> Offender {
    let figures = [("cpu", "used_cpus", 1e3), ("memory", "memory_bytes", 1.0)];
    let uses = figures.into_iter().filter_map(|(resource, figure, scale)| {
        let used = found.evidence.get(figure).filter(|used| used.is_normal() && **used > 0.0)?;
        Some((resource, (used * scale) as u64))
    });
    Offender { uid: found.subject.clone(), uses: uses.collect() }
}

/// Of the offender that the breach names, since only that one is known to have lasted.
fn disk_victims(report: &Report) -> Vec<String> {
    let noisy = report.findings_of(Cause::NoisyPod);
    let subject = report.verdict.episode.as_ref().map(|episode| &episode.subject);
    let named = noisy.clone().filter(|found| Some(&found.subject) == subject);
    let is_a_victim_only = |victim: &&Victim| {
        victim.resource == Resource::Io && noisy.clone().all(|found| found.subject != victim.uid)
    };
    named
        .flat_map(|found| &found.victims)
        .filter(is_a_victim_only)
        .map(|it| it.uid.clone())
        .collect()
}

fn cpu_need(found: &Finding) -> Option<CpuNeed> {
    Some(CpuNeed {
        uid: found.subject.clone(),
        millicores: (found.evidence.get("needed_cpus")? * 1e3).round() as u64,
        greatest_user: found.users.first().map(|user| user.uid.clone()),
    })
}

/// A volume's speed is its own, whatever node it is on.
fn disk_histories(signals: &Signals) -> impl Iterator<Item = DiskHistory> {
    signals.disks.iter().filter(|disk| disk.role != DiskRole::Volume).flat_map(|disk| {
        let usual = disk.history.iter().filter(|it| it.await_seconds.is_normal());
        usual.map(|usual| DiskHistory {
            device: disk.name.to_string(),
            model: format!("{} {}", disk.role, disk.model.as_deref().unwrap_or_default()),
            kind: usual.kind.clone(),
            await_seconds: usual.await_seconds,
        })
    })
}
