//! Members of one RAID set get like work, so they need no history to be compared.

use super::workload::{Workload, within};
use crate::model::LEAST_RISE_SECONDS;

#[derive(Clone, Copy, Debug)]
pub(super) struct AmongSiblings {
    /// The median of the siblings that do like work.
    pub their_latency: f64,
    /// By how many times the limit, if it is over it.
    pub slow: Option<f64>,
}

pub(super) fn compare(
    work: &Workload,
    siblings: impl Iterator<Item = Workload>,
    slow_factor: f64,
) -> Option<AmongSiblings> {
    let is_like =
        |other: &Workload| other.shape.is_like(&work.shape) && within(other.iops, work.iops, 1.5);
    let mut like: Vec<_> = siblings.filter(is_like).collect();
    like.sort_by(|a, b| a.latency.total_cmp(&b.latency));
    let median = like.get(like.len() / 2)?;
    let limit = (median.latency * slow_factor).max(median.latency + LEAST_RISE_SECONDS);
    // A full stripe queues at its slowest member, however slightly slower that one is.
    let only_the_bottleneck = work.is_deep() && work.service < 2.0 * median.service;
    let slow = Some(work.latency / limit).filter(|times| *times > 1.0 && !only_the_bottleneck);
    Some(AmongSiblings { their_latency: median.latency, slow })
}
