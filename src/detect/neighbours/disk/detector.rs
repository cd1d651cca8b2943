//! All of a node's disks, each judged beside the others.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc, time::Duration};

use super::{
    baseline::{Baseline, OtherDisks, SavedBaselines, SavedDisk},
    device::{Device, DeviceContext, DiskLoad},
    rates::DiskRates,
    siblings::{self, AmongSiblings},
};
use crate::{
    detect::assessment::Loss,
    model::{Cause, DiskRole, DiskSignals, FastMap, Finding, Moment},
};

/// A disk that is missing from a failed read keeps its history. One that was detached does not.
const FORGET_AFTER: Duration = Duration::from_mins(10);

#[derive(Debug)]
pub(crate) struct DiskDetector {
    slow_factor: f64,
    devices: BTreeMap<Arc<str>, Device>,
    /// What an earlier agent learned, until its disk is seen.
    adopted: BTreeMap<String, SavedDisk>,
}

/// What the rest of the node means for its disks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DiskContext<'a> {
    pub has_steal: bool,
    /// False if the kernel says that no task waits for any I/O.
    pub tasks_may_wait: bool,
    /// The cause and the subject of the open episode.
    pub accused: Option<(Cause, &'a str)>,
}

#[derive(Debug, Default)]
pub(crate) struct DiskOutcome {
    pub findings: Vec<Finding>,
    pub losses: Vec<Loss>,
    /// The disk that the episode names was put to the test, and passed.
    pub cleared: bool,
    pub loads: Vec<DiskLoad>,
    pub signals: Vec<DiskSignals>,
}

impl DiskDetector {
    pub(crate) fn new(slow_factor: f64) -> Self {
        Self { slow_factor, devices: BTreeMap::new(), adopted: BTreeMap::new() }
    }

    pub(crate) fn adopt(&mut self, saved: &SavedBaselines) {
        self.adopted = saved.disks.clone();
    }

    /// The disk that is called `first` comes first, should there be too many.
    pub(crate) fn save(&self, first: Option<&str>) -> SavedBaselines {
        // A volume comes and goes with its pod, and each change would rewrite the Node.
        let own = self.devices.values().filter(|device| device.disk.role != DiskRole::Volume);
        let mut own: Vec<_> = own.collect();
        own.sort_by_key(|device| Some(&*device.disk.name) != first);
        SavedBaselines::of(own.iter().map(|device| (&*device.disk, &device.speed.baseline)))
    }

    pub(crate) fn has_learned(&self, disk: &str) -> bool {
        self.devices.get(disk).is_some_and(|device| device.speed.baseline.can_judge())
    }

    pub(crate) fn forget_baselines(&mut self) {
        self.adopted.clear();
        self.devices.values_mut().for_each(|device| device.replace_baseline(Baseline::default()));
    }

    pub(crate) fn observe(
        &mut self,
        now: Moment,
        disks: &[DiskRates],
        context: DiskContext,
    ) -> DiskOutcome {
        for rates in disks {
            self.measure(now, rates);
        }
        self.devices.retain(|_, device| now.since(device.last_seen) < FORGET_AFTER);
        let siblings = self.among_siblings(now);
        let shared = SharedLoad::of(self.devices.values().filter(|it| it.has_new_interval(now)));

        let mut outcome = DiskOutcome::default();
        for rates in disks {
            let name = &rates.disk.name;
            let Some(device) = self.devices.get_mut(name) else { continue };
            let of_device = DeviceContext {
                slow_factor: self.slow_factor,
                has_steal: context.has_steal,
                tasks_may_wait: context.tasks_may_wait,
                others: shared.beside(device),
                siblings: siblings.get(name).copied(),
            };
            let judged = device.judge(now, rates, &of_device);
            outcome.cleared |= match context.accused {
                Some((Cause::FailingSsd, subject)) => *subject == **name && judged.reports_health,
                Some((_, subject)) => *subject == **name && judged.is_as_fast_as_usual,
                None => false,
            };
            outcome.findings.extend(judged.findings);
            outcome.losses.extend(judged.losses);
            outcome.loads.extend(judged.load);
            outcome.signals.push(judged.signals);
        }
        outcome
    }

    fn measure(&mut self, now: Moment, rates: &DiskRates) {
        let mut rates = Cow::Borrowed(rates);
        let disk = Arc::clone(&rates.disk);
        let fresh = || Device::new(Arc::clone(&disk), now);
        let device = self.devices.entry(Arc::clone(&disk.name)).or_insert_with(fresh);
        if !Arc::ptr_eq(&device.disk, &disk) && !device.disk.identity().may_be(&disk.identity()) {
            *device = fresh();
        }
        let mut known_serial = device.disk.serial.clone();
        if let Some(saved) = self.adopted.remove(&*disk.name)
            && saved.identity().may_be(&disk.identity())
        {
            device.replace_baseline(saved.restore());
            known_serial = saved.serial;
        }
        // A serial number is read aside, and comes late. Until then the last one known stands.
        if disk.serial.is_none() && known_serial.is_some() {
            Arc::make_mut(&mut rates.to_mut().disk).serial = known_serial;
        }
        device.measure(now, &rates);
    }

    fn among_siblings(&self, now: Moment) -> FastMap<Arc<str>, AmongSiblings> {
        let mut families: FastMap<_, Vec<&Device>> = FastMap::default();
        for device in self.devices.values().filter(|device| device.has_new_interval(now)) {
            if let Some(family) = siblings::family(&device.disk) {
                families.entry(family).or_default().push(device);
            }
        }
        let mut results = FastMap::default();
        for family in families.values().filter(|family| family.len() > 1) {
            let disk = &family[0].disk;
            let at_work = family.iter().filter_map(|it| Some((&it.disk, it.speed.unexcused()?)));
            let (disks, windows): (Vec<_>, Vec<_>) = at_work.unzip();
            let compared = siblings::compare(disk, &windows, self.slow_factor);
            let named = disks.into_iter().map(|disk| Arc::clone(&disk.name)).zip(compared);
            results.extend(named.filter_map(|(name, among)| Some((name, among?))));
        }
        results
    }
}

/// Clouds cap the sum of a machine's network disks. Local SSDs are outside that cap.
#[derive(Debug, Default)]
struct SharedLoad {
    cost_per_second: f64,
    disks: usize,
    disks_with_no_room: usize,
}

impl SharedLoad {
    fn of<'a>(devices: impl Iterator<Item = &'a Device>) -> Self {
        let mut shared = Self::default();
        for device in devices.filter(|device| device.disk.role != DiskRole::LocalSsd) {
            shared.disks += 1;
            shared.cost_per_second += device.speed.recent().cost_per_second();
            shared.disks_with_no_room += usize::from(device.has_no_room());
        }
        shared
    }

    fn beside(&self, device: &Device) -> OtherDisks {
        if device.disk.role == DiskRole::LocalSsd || self.disks < 2 {
            return OtherDisks::default();
        }
        OtherDisks {
            cost_per_second: self.cost_per_second - device.speed.recent().cost_per_second(),
            one_has_no_room: self.disks_with_no_room > usize::from(device.has_no_room()),
        }
    }
}
