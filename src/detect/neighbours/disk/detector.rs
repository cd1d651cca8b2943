//! All of a node's disks, each judged beside the others.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc, time::Duration};

use serde::Deserialize;

use super::{
    baseline::{Baseline, OtherDisks, SavedDisk, SavedDisks},
    device::{Device, DeviceContext},
    rates::DiskRates,
    siblings::{self, AmongSiblings},
};
use crate::{
    detect::{
        Assessment, Rates, Status,
        detector::{Detector, Sample},
        neighbours::DiskProfiles,
    },
    model::{Cause, DiskRole, FastMap, Moment, Signal},
};

/// A disk that is missing from a failed read keeps its history. One that was detached does not.
const FORGET_AFTER: Duration = Duration::from_mins(10);
/// What has been learned is compared this often with what is saved.
const REVIEW_EVERY: Duration = Duration::from_mins(5);
/// In the baselines annotation.
const KEY: &str = "disks";
const BREACHING: [Cause; 2] = [Cause::SlowDisk, Cause::FailingSsd];

#[derive(Debug, Default)]
pub(crate) struct DiskDetector {
    slow_factor: f64,
    devices: BTreeMap<Arc<str>, Device>,
    /// What an earlier agent learned, until its disk is seen.
    adopted: BTreeMap<String, SavedDisk>,
    saved: SavedDisks,
    since_review: Duration,
    last_sample: Option<Moment>,
    /// The last disk that an episode named.
    accused: Option<String>,
}

impl Detector for DiskDetector {
    fn observe(&mut self, sample: &Sample, seen: &mut Assessment) {
        let (now, disks) = (sample.now, &sample.rates.disks);
        self.since_review += now.since(self.last_sample.replace(now).unwrap_or(now));
        for rates in disks {
            self.measure(now, rates);
        }
        self.devices.retain(|_, device| now.since(device.last_seen) < FORGET_AFTER);

        let episode = sample.episode.filter(|open| BREACHING.contains(&open.cause));
        let siblings = self.among_siblings(now);
        let shared = SharedLoad::of(self.devices.values().filter(|it| it.has_new_interval(now)));
        // The node's own disks come first, since few readings of a gauge are plotted.
        let is_a_volume = |rates: &&DiskRates| rates.disk.role == DiskRole::Volume;
        for rates in
            disks.iter().filter(|it| !is_a_volume(it)).chain(disks.iter().filter(is_a_volume))
        {
            let name = &rates.disk.name;
            let Some(device) = self.devices.get_mut(name) else { continue };
            let context = DeviceContext {
                slow_factor: self.slow_factor,
                has_steal: seen.masks.has_steal,
                tasks_may_wait: !seen.masks.nothing_waits_for_io,
                others: shared.beside(device),
                siblings: siblings.get(name).copied().unwrap_or_default(),
                episode: episode.filter(|open| rates.disk.is_called(&open.subject)),
            };
            device.judge(now, rates, &context, seen);
        }
        seen.signals.disks.sort_by(|a, b| a.name.cmp(&b.name));

        self.accused = episode.map(|open| open.subject.clone()).or(self.accused.take());
        if self
            .accused
            .as_deref()
            .is_some_and(|name| !disks.iter().any(|it| it.disk.is_called(name)))
        {
            seen.out_of_sight = &BREACHING;
        }
        note_signals(sample.rates, seen);
    }

    /// Rarely, but at once for a slow disk, which a restart could otherwise clear.
    fn save(&mut self, status: &mut Status) {
        let harm = status.report.harm.as_ref().filter(|harm| harm.cause == Cause::SlowDisk);
        let slow = harm.map(|harm| &*harm.subject);
        let is_urgent = slow.is_some_and(|disk| !self.saved.has(disk) && self.has_learned(disk));
        if !is_urgent && self.since_review < REVIEW_EVERY {
            return;
        }
        self.since_review = Duration::ZERO;
        // A volume comes and goes with its pod, and each change would rewrite the Node.
        let own = self.devices.values().filter(|device| device.disk.role != DiskRole::Volume);
        let mut own: Vec<_> = own.collect();
        // Should there be too many.
        own.sort_by_key(|device| Some(&*device.disk.name) != slow);
        let learned = SavedDisks::of(own.iter().map(|it| (&*it.disk, &it.speed.baseline)));
        if learned.is_news_after(&self.saved) {
            Arc::make_mut(&mut status.baselines).set(KEY, &learned);
            self.saved = learned;
        }
    }

    fn adopt(&mut self, status: &mut Status) {
        let profiles = status.saved.reference.take_if(|reference| reference["of"] == "disk");
        if let Some(Ok(profiles)) = profiles.map(DiskProfiles::deserialize) {
            Arc::make_mut(&mut status.baselines).set(KEY, &profiles.to_baselines());
        }
        self.saved = status.baselines.get(KEY).unwrap_or_default();
        self.adopted = self.saved.disks.clone();
    }

    fn rebaseline(&mut self) -> &'static [Cause] {
        (self.adopted, self.saved) = <_>::default();
        self.devices.values_mut().for_each(|device| device.replace_baseline(Baseline::default()));
        &[Cause::SlowDisk, Cause::SlowVolume]
    }
}

impl DiskDetector {
    pub(crate) fn new(slow_factor: f64) -> Self {
        Self { slow_factor, ..Self::default() }
    }

    fn has_learned(&self, disk: &str) -> bool {
        self.devices.get(disk).is_some_and(|device| device.speed.baseline.can_judge())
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
            let at_work = family.iter().filter_map(|it| Some((*it, it.speed.unexcused()?)));
            let (devices, windows): (Vec<_>, Vec<_>) = at_work.unzip();
            let mut compared: Vec<_> =
                siblings::compare(disk, &windows, self.slow_factor).collect();
            // In a burst, any of them can lag far behind for some seconds.
            if compared.iter().any(AmongSiblings::is_slower) {
                let windows: Vec<_> =
                    devices.iter().map(|it| it.speed.lately_unexcused()).collect();
                let for_longer = siblings::compare(disk, &windows, self.slow_factor);
                for (now, for_longer) in compared.iter_mut().zip(for_longer) {
                    if now.is_slower() && !for_longer.is_slower() {
                        *now = AmongSiblings::Unknown;
                    }
                }
            }
            results.extend(devices.iter().map(|it| Arc::clone(&it.disk.name)).zip(compared));
        }
        results
    }
}

fn note_signals(rates: &Rates, seen: &mut Assessment) {
    seen.note_signal(Signal::Mounts, rates.sees_mounts);
    seen.note_signal(Signal::Disks, seen.signals.disks.iter().any(|it| it.read_iops.is_some()));
    let ssds = || rates.disks.iter().filter(|it| it.disk.role == DiskRole::LocalSsd);
    if ssds().next().is_some() {
        seen.note_signal(Signal::SsdTemperature, ssds().all(|it| it.health.celsius.is_some()));
        seen.note_signal(Signal::SsdSmart, ssds().all(|it| it.health.smart.is_some()));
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
