//! `slow-disk`, `slow-volume`, `disk-saturated` and `failing-ssd`, for all of a node's disks.

mod baseline;
mod device;
mod evidence;
mod hang;
mod health;
mod siblings;
mod workload;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

pub(crate) use baseline::Baseline;
use device::{Circumstances, Device};

use super::{memory::Reference, rates::DiskRates};
use crate::model::{DiskSignals, Episode, Finding, Moment};

/// A disk that is missing from a failed read keeps its history. One that was detached does not.
const FORGET_AFTER: Duration = Duration::from_mins(10);

#[derive(Debug)]
pub(super) struct DiskDetector {
    slow_factor: f64,
    devices: BTreeMap<Arc<str>, Device>,
    /// Adopted figures, waiting for their disk to be seen.
    adopted: Option<Reference>,
}

#[derive(Debug, Default)]
pub(super) struct DiskOutcome {
    pub findings: Vec<Finding>,
    /// The disk that the episode names was put to the test, and passed.
    pub cleared: bool,
    pub loads: Vec<(Arc<str>, DiskLoad)>,
    pub signals: Vec<DiskSignals>,
}

/// What is needed of a disk to blame a pod for it.
#[derive(Clone, Copy, Debug)]
pub(super) struct DiskLoad {
    pub cost_per_second: f64,
    /// The node's own requests hold each other up, and the host is not at fault.
    pub contended: bool,
    pub is_volume: bool,
}

impl DiskDetector {
    pub(super) fn new(slow_factor: f64) -> Self {
        Self { slow_factor, devices: BTreeMap::new(), adopted: None }
    }

    pub(super) fn reference(&self, name: &str) -> Option<Reference> {
        self.devices.get(name).map(|device| Reference::Disk {
            name: name.to_owned(),
            identity: device.disk.identity.clone(),
            profiles: device.essential_baseline(),
        })
    }

    pub(super) fn adopt(&mut self, reference: Reference) {
        self.adopted = Some(reference);
    }

    pub(super) fn forget_baselines(&mut self) {
        self.adopted = None;
        self.devices.values_mut().for_each(|device| device.replace_baseline(Baseline::default()));
    }

    pub(super) fn observe(
        &mut self,
        now: Moment,
        disks: &[DiskRates],
        cpu_suspect: bool,
        of_a_disk: Option<&Episode>,
    ) -> DiskOutcome {
        for rates in disks {
            self.measure(now, rates);
        }
        self.devices.retain(|_, device| now.since(device.last_seen) < FORGET_AFTER);

        let mut outcome = DiskOutcome::default();
        for rates in disks {
            let name = &rates.disk.name;
            let around = Circumstances {
                slow_factor: self.slow_factor,
                cpu_suspect,
                accused_of: of_a_disk.filter(|open| *open.subject == **name).map(|open| open.cause),
                siblings: self.among_siblings(name, now),
            };
            let Some(device) = self.devices.get_mut(name) else { continue };
            let judged = device.judge(now, rates, around);
            outcome.findings.extend(judged.findings.into_iter().flatten());
            outcome.cleared |= judged.cleared;
            outcome.loads.extend(judged.load.map(|load| (Arc::clone(&rates.disk.account), load)));
            outcome.signals.push(judged.signals);
        }
        outcome
    }

    fn measure(&mut self, now: Moment, rates: &DiskRates) {
        let disk = &rates.disk;
        let fresh = || Device::new(Arc::clone(disk), now);
        let device = self.devices.entry(Arc::clone(&disk.name)).or_insert_with(fresh);
        if device.disk.identity != disk.identity {
            *device = fresh();
        }
        if let Some(Reference::Disk { profiles, .. }) =
            self.adopted.take_if(|held| held.is_of(disk))
        {
            device.replace_baseline(profiles);
        }
        device.measure(now, rates);
    }

    fn among_siblings(&self, name: &str, now: Moment) -> Option<siblings::AmongSiblings> {
        let own = self.devices.get(name).filter(|own| own.disk.raid_set.is_some())?;
        let is_sibling = |other: &&Device| {
            let (a, b) = (&own.disk, &other.disk);
            other.last_seen == now
                && a.name != b.name
                && (&a.raid_set, &a.model) == (&b.raid_set, &b.model)
        };
        let siblings = self.devices.values().filter(is_sibling).filter_map(|other| other.work);
        siblings::compare(&own.work?, siblings, self.slow_factor)
    }
}
