//! What this history cannot show. No episode there does not mean that all was well.

use super::{NodeOutcome, outcome::Limit};
use crate::model::{
    Cause::{
        self, CpuCredits, CpuSteal, DiskSaturated, FailingSsd, HostPauses, LossyNetwork,
        NetworkSaturated, NoisyPod, SelfThrottled, SlowDisk, SlowHost, SlowVolume, SsdFull,
        StarvedPod, WornSsd,
    },
    text::{age, count, some_of},
};

pub(super) fn of(nodes: &[NodeOutcome], step: i64) -> Vec<Limit> {
    let limit = |causes: &[Cause], reason: String| Limit { causes: causes.to_vec(), reason };
    let on = |causes: &[Cause], lacks: fn(&NodeOutcome) -> bool, why: &str| {
        let names: Vec<_> =
            nodes.iter().filter(|node| lacks(node)).map(|node| &node.name).collect();
        let reason = format!("On {} ({}): {why}", count(names.len(), "node"), some_of(&names));
        (!names.is_empty()).then(|| limit(causes, reason))
    };
    let spacing = nodes.iter().map(NodeOutcome::spacing).fold(step, i64::max);
    let coarse = format!(
        "Readings are up to {} apart, where an agent takes one a second. What lasts under {} may be missed, and a disk's \
         own bursts are harder to tell from a slow disk.",
        age(spacing),
        age(2 * spacing),
    );
    [
        Some(limit(&[NoisyPod, StarvedPod, SelfThrottled], "node_exporter knows nothing of pods.".into())),
        Some(limit(&[LossyNetwork, NetworkSaturated], "The pods' lost packets are not counted, so only a full conntrack table or backlog shows.".into())),
        Some(limit(&[SlowHost, HostPauses], "They take an agent's own timings.".into())),
        Some(limit(&[FailingSsd, WornSsd, SsdFull], "SSD health and space are not read from history.".into())),
        on(&[CpuSteal, CpuCredits], |it| !it.sees_steal, "no steal is reported, and there is no wake-up probe."),
        on(
            &[CpuCredits],
            |it| it.sees_steal && it.instance_type.is_none(),
            "the instance type is not known, so spent credit counts as cpu-steal.",
        ),
        on(&[SlowDisk, SlowVolume, DiskSaturated], |it| !it.sees_disks, "there are no disk counters."),
        Some(limit(
            &[SlowVolume],
            "A pod's volume counts as a system disk, unless node_filesystem_size_bytes or disks.overrides tells them apart."
                .into(),
        )),
        on(&[CpuSteal, SlowDisk], |it| it.gaps > 0, "the data has gaps of over 15m."),
        (spacing > 5).then(|| limit(&[CpuSteal, SlowDisk], coarse)),
    ]
    .into_iter()
    .flatten()
    .collect()
}
