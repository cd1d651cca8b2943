//! Finds the devices that do their own I/O, and what each is for.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{
    Sensors, models, mounts,
    names::{self, multipath_head, sys_block, whole_disk},
    stack::{self, Stack},
    uses::{Use, Uses},
};
use crate::{
    config::{DiskSettings, RoleOverride},
    detect::{Call, Disk},
    host::source::Source,
    model::DiskRole,
};

#[derive(Debug, Default)]
pub(crate) struct Devices {
    /// Sorted by name.
    pub leaves: Vec<Device>,
    /// By `major:minor`, the name under which a cgroup's I/O counts. Stacked I/O is listed at each
    /// layer, so the upper ones have none.
    pub accounts: BTreeMap<String, Option<Arc<str>>>,
    pub sees_mounts: bool,
    /// With no host mounts, process 1 is of the agent's own pod, and not of the node.
    pub sees_only_its_pod: bool,
    /// For each configured mount.
    pub holders: Vec<Option<String>>,
}

impl Devices {
    fn role_of(&self, name: &str) -> Option<DiskRole> {
        Some(self.leaves.iter().find(|leaf| *leaf.disk.name == *name)?.disk.role)
    }
}

#[derive(Debug)]
pub(crate) struct Device {
    pub disk: Arc<Disk>,
    /// With `queue/iostats` off, the counters stand still and would look like an idle disk.
    pub accounted: bool,
    pub sensors: Sensors,
}

/// `listed` has the numbers and names in `proc/diskstats`, which is all that some hosts offer.
/// Those that are `at_work` have requests in flight. `earlier` is what was last found.
pub(crate) fn discover(
    source: &mut impl Source,
    listed: &[(String, &str)],
    at_work: &BTreeSet<&str>,
    earlier: &Devices,
    settings: &DiskSettings,
) -> Devices {
    let all: BTreeSet<&str> = listed.iter().map(|(_, name)| *name).collect();
    let by_number =
        listed.iter().map(|(number, name)| (number.clone(), (*name).to_owned())).collect();
    let stack = Stack::read(source, &all);
    let table = mounts::read_table(source);
    let sees_only_its_pod = table.as_deref().is_some_and(mounts::is_of_a_pod);
    let sees_mounts = table.is_some() && !sees_only_its_pod;
    let text = table.unwrap_or_default();
    let mounts = mounts::Mounts::parse(&text, &by_number);
    let holder = |path| mounts::device_under(&text, &by_number, path);
    let holders = settings.mounts.iter().map(|mount| holder(mount.path())).collect();
    let uses = Uses::of(source, &stack, &mounts, sees_mounts);
    let raid_sets: Vec<_> = (all.iter())
        .filter(|name| names::has_driver(name, &["md"]) && !stack::is_partition(name, &all))
        .map(|&set| (set, stack.down_from(set)))
        .collect();

    let mut leaves = Vec::new();
    for &name in &all {
        let raid_set =
            raid_sets.iter().find(|(set, members)| *set != name && members.contains(name));
        let used = match uses.of_disk(name) {
            // No driver of pods' volumes builds a RAID set.
            Use::Hidden if raid_set.is_some() => Use::Unknown,
            used => used,
        };
        let Some(mut disk) = leaf(source, name, &stack, used, settings) else { continue };
        if disk.role == DiskRole::System
            && let Some(model) = disk.model.as_deref()
            && overridden(name, true, Some(model), settings).is_none()
        {
            // A file of the queue takes a lock that a hung queue can hold.
            let known = earlier.role_of(name).filter(|_| at_work.contains(name));
            let is_an_ssd = match known {
                Some(role) => role == DiskRole::LocalSsd,
                None => models::is_physical_ssd(source, name, model),
            };
            disk.role = if is_an_ssd { DiskRole::LocalSsd } else { DiskRole::System };
        }
        let disk = Disk { raid_set: raid_set.map(|(set, _)| Arc::from(*set)), ..disk };
        leaves.extend(describe(source, disk, at_work.contains(name), settings));
    }

    let accounts: BTreeSet<_> = leaves.iter().map(|leaf| Arc::clone(&leaf.disk.account)).collect();
    let account = |name: &str| accounts.get(name).cloned();
    Devices {
        accounts: listed.iter().map(|(number, name)| (number.clone(), account(name))).collect(),
        sees_mounts,
        sees_only_its_pod,
        holders,
        leaves,
    }
}

/// With no RAID set or identity yet. `None` for a device that is not to be judged.
pub(crate) fn leaf(
    source: &mut impl Source,
    name: &str,
    stack: &Stack,
    used: Use,
    settings: &DiskSettings,
) -> Option<Disk> {
    let is_leaf = stack.is_leaf(name);
    let model = is_leaf.then(|| model(source, name)).flatten();
    let overridden = overridden(name, is_leaf, model.as_deref(), settings);
    let role = match overridden {
        Some(RoleOverride::System) => DiskRole::System,
        Some(RoleOverride::LocalSsd) => DiskRole::LocalSsd,
        Some(RoleOverride::Volume) => DiskRole::Volume,
        None if is_leaf => role(source, name, model.as_deref(), used),
        Some(RoleOverride::Ignore) | None => return None,
    };
    Some(Disk {
        name: name.into(),
        account: multipath_head(name).as_deref().unwrap_or(name).into(),
        role,
        model: model.map(Arc::from),
        raid_set: None,
        serial: None,
        sectors: None,
        is_unmounted: matches!(used, Use::Unmounted | Use::PerhapsRawVolume),
        may_be_the_nodes: used == Use::Hidden && overridden.is_none(),
    })
}

fn overridden(
    name: &str,
    is_leaf: bool,
    model: Option<&str>,
    settings: &DiskSettings,
) -> Option<RoleOverride> {
    let rule = settings.overrides.iter().find(|rule| {
        // A pattern such as `sd*` must not bring in partitions beside their disks.
        let by_name = is_leaf || whole_disk(name).is_none_or(|whole| !rule.device.matches(whole));
        by_name && rule.device.matches(name)
            || model.is_some_and(|model| rule.device.matches(model))
    });
    rule.map(|rule| rule.role)
}

fn role(source: &mut impl Source, name: &str, model: Option<&str>, used: Use) -> DiskRole {
    if model.is_some_and(|model| models::is_local_ssd(source, name, model)) {
        return DiskRole::LocalSsd;
    }
    let is_volume = match used {
        Use::ByTheNode => false,
        Use::AsVolume | Use::PerhapsRawVolume | Use::Hidden => true,
        Use::CarvedIntoVolumes | Use::Unmounted | Use::Unknown => models::is_remote(source, name),
    };
    if is_volume { DiskRole::Volume } else { DiskRole::System }
}

fn model(source: &mut impl Source, name: &str) -> Option<String> {
    let mut of = |name: &str| source.attribute(&format!("{}/device/model", sys_block(name)));
    of(name).or_else(|| of(&multipath_head(name)?))
}

/// `None` for a device with nothing attached.
fn describe(
    source: &mut impl Source,
    mut disk: Disk,
    is_at_work: bool,
    settings: &DiskSettings,
) -> Option<Device> {
    let sys = sys_block(&disk.name);
    disk.sectors = source.attribute(&format!("{sys}/size")).and_then(|size| size.parse().ok());
    if disk.sectors == Some(0) {
        return None;
    }
    disk.serial = serial(source, &disk.name).map(Arc::from);
    // Requests in flight show that it is on. The file takes a lock that a hung queue can hold.
    let accounted =
        is_at_work || source.attribute(&format!("{sys}/queue/iostats")).as_deref() != Some("0");
    let sensors = Sensors::find(source, &disk, settings.nvme_logs);
    Some(Device { accounted, sensors, disk: Arc::new(disk) })
}

/// The kernel keeps the ids of NVMe and SCSI disks. For virtio it asks the device on each read, and
/// waits for ever, so that answer is fetched aside and comes with a later discovery.
fn serial(source: &mut impl Source, name: &str) -> Option<String> {
    let sys = sys_block(name);
    if name.starts_with("vd") {
        let answer = source.call(&Call::File(format!("{sys}/serial"), Duration::from_mins(2)))?;
        return Some(answer.trim().to_owned()).filter(|serial| !serial.is_empty());
    }
    ["wwid", "device/wwid"].into_iter().find_map(|file| source.attribute(&format!("{sys}/{file}")))
}
