//! Like disks of one node, doing like work, are each other's baseline. That needs no history.

use super::{
    counters::Disk,
    rates::IoWork,
    slowdown::{Slowdown, Usual},
};
use crate::model::DiskRole;

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum AmongSiblings {
    /// Too few of them do like work.
    #[default]
    Unknown,
    Alike,
    Slower(Slowdown),
}

impl AmongSiblings {
    pub(super) fn is_slower(&self) -> bool {
        matches!(self, Self::Slower(_))
    }
}

/// What siblings have in common. `None` for a volume, whose speed is whatever was paid for.
pub(super) fn family(disk: &Disk) -> Option<impl Eq + std::hash::Hash + '_> {
    // The members of a RAID set may differ a little in size.
    let sectors = if disk.raid_set.is_none() { disk.sectors } else { None };
    let is_known = disk.model.is_some() || disk.raid_set.is_some() || sectors.is_some();
    (is_known && disk.role != DiskRole::Volume).then_some((&disk.model, &disk.raid_set, sectors))
}

/// `family` has the windows of all the disks like `member`. The result has one entry for each.
pub(super) fn compare(
    member: &Disk,
    family: &[IoWork],
    slow_factor: f64,
) -> impl Iterator<Item = AmongSiblings> {
    // Siblings share the moment and the machine, so a smaller difference is telling.
    let factor = (slow_factor * 2.0 / 3.0).max(1.5);
    let is_striped = member.raid_set.is_some();
    // Two network disks of one size can have been bought with different speeds.
    let least = if is_striped || member.role == DiskRole::LocalSsd { 1 } else { 2 };
    let quickest = family.iter().map(IoWork::latency).fold(f64::MAX, f64::min);
    family.iter().enumerate().map(move |(at, own)| {
        if family.len() <= least {
            return AmongSiblings::Unknown;
        } else if own.latency() <= factor * quickest {
            return AmongSiblings::Alike;
        }
        let others = family.iter().enumerate().filter(|(other, _)| *other != at);
        let mut like: Vec<_> = others.map(|(_, it)| it).filter(|it| is_peer(own, it)).collect();
        like.sort_by(|a, b| a.latency().total_cmp(&b.latency()));
        if like.len() < least {
            return AmongSiblings::Unknown;
        }
        against(own, like[like.len() / 2], factor, is_striped)
    })
}

/// Work that waits for each request slows down with its disk, so it may be fewer requests.
fn is_peer(own: &IoWork, other: &IoWork) -> bool {
    let is_as_loaded = other.iops() <= 1.5 * own.iops() || other.queue() <= 1.5 * own.queue();
    // Requests that wait are merged, so a slow disk gets the same bytes in larger ones.
    let merged = (other.iops() / own.iops()).max(1.0);
    let unmerged = IoWork {
        reads: own.reads * merged,
        writes: own.writes * merged,
        flushes: own.flushes * merged,
        ..*own
    };
    let is_like = other.is_like(own) || other.is_like(&unmerged);
    is_like && own.iops() <= 1.5 * other.iops() && is_as_loaded
}

fn against(own: &IoWork, median: &IoWork, factor: f64, is_striped: bool) -> AmongSiblings {
    let busy_for_each = |work: &IoWork| work.busy() / work.requests();
    let busier = busy_for_each(own) / busy_for_each(median);
    let longer = own.latency() / median.latency();
    // A disk that is never idle cannot get busier, and shows only a longer wait. But a full stripe
    // queues at its slowest member, however slightly slower that one is.
    let by_wait = own.is_never_idle() && median.has_room() && !is_striped;
    let least_busier = if own.is_deep() { 2.0 } else { 1.4 };
    if longer <= factor || !longer.is_finite() || !by_wait && busier < least_busier {
        return AmongSiblings::Alike;
    }
    AmongSiblings::Slower(Slowdown {
        window: *own,
        usual: Usual::Siblings(median.latency()),
        severity: longer / factor,
        wasted: 1.0 - 1.0 / if by_wait { longer } else { busier },
    })
}
