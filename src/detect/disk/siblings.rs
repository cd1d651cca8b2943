//! Like disks of one node, doing like work, are each other's baseline. That needs no history.

use super::slowdown::{Slowdown, Usual};
use crate::{
    detect::{counters::Disk, rates::IoWork},
    model::DiskRole,
};

#[derive(Clone, Copy, Debug)]
pub(super) enum AmongSiblings {
    Alike,
    Slower(Slowdown),
}

/// What siblings have in common. `None` for a volume, whose speed is whatever was paid for.
pub(super) fn family(disk: &Disk) -> Option<impl Eq + std::hash::Hash + '_> {
    // The members of a RAID set may differ a little in size.
    let sectors = disk.sectors.filter(|_| disk.raid_set.is_none());
    (disk.role != DiskRole::Volume).then_some((&disk.model, &disk.raid_set, sectors))
}

/// `family` has the windows of a whole family. The result has one entry for each.
pub(super) fn compare(
    family: &[IoWork],
    one_is_enough: bool,
    slow_factor: f64,
) -> impl Iterator<Item = Option<AmongSiblings>> {
    // Siblings share the moment and the machine, so a smaller difference is telling.
    let factor = (slow_factor * 2.0 / 3.0).max(1.5);
    let least = if one_is_enough { 1 } else { 2 };
    let quickest = family.iter().map(IoWork::latency).fold(f64::MAX, f64::min);
    family.iter().enumerate().map(move |(at, own)| {
        if family.len() <= least {
            return None;
        } else if own.latency() <= factor * quickest {
            return Some(AmongSiblings::Alike);
        }
        let others = family.iter().enumerate().filter(|(other, _)| *other != at);
        let mut like: Vec<_> = others.map(|(_, it)| it).filter(|it| is_peer(own, it)).collect();
        like.sort_by(|a, b| a.latency().total_cmp(&b.latency()));
        (like.len() >= least).then(|| against(own, like[like.len() / 2], factor))
    })
}

/// Work that waits for each request slows down with its disk, so it may be fewer requests.
fn is_peer(own: &IoWork, other: &IoWork) -> bool {
    let is_as_loaded = other.iops() <= 1.5 * own.iops() || other.queue() <= 1.5 * own.queue();
    other.is_like(own) && own.iops() <= 1.5 * other.iops() && is_as_loaded
}

fn against(own: &IoWork, median: &IoWork, factor: f64) -> AmongSiblings {
    let busy_for_each = |work: &IoWork| work.busy() / work.requests();
    let busier = busy_for_each(own) / busy_for_each(median);
    // A full stripe queues at its slowest member, however slightly slower that one is.
    let least_busier = if own.is_deep() { 2.0 } else { 1.4 };
    let severity = own.latency() / (factor * median.latency());
    if severity > 1.0 && severity.is_finite() && busier >= least_busier {
        let (usual, wasted) = (Usual::Siblings(median.latency()), 1.0 - 1.0 / busier);
        AmongSiblings::Slower(Slowdown { window: *own, usual, severity, wasted })
    } else {
        AmongSiblings::Alike
    }
}
