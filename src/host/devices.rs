//! Which block devices are leaves, and what each is for.

use std::{collections::BTreeSet, sync::Arc};

use super::{Source, models};
use crate::{
    config::{DiskOverride, RoleOverride},
    detect::counters::Disk,
    model::DiskRole,
};

/// Layers above other devices, memory, and removable media.
const NOT_DISKS: [&str; 10] =
    ["bcache", "dm-", "drbd", "fd", "loop", "md", "ram", "sr", "zd", "zram"];
const NETWORK_DRIVERS: [&str; 2] = ["nbd", "rbd"];

#[derive(Debug)]
pub(super) struct Device {
    pub disk: Arc<Disk>,
    /// With `queue/iostats` off, the counters stand still and would look like an idle disk.
    pub accounted: bool,
}

/// `names` are those in `proc/diskstats`, which is all that a host without `sys/block` offers.
pub(super) fn discover(
    source: &mut impl Source,
    names: &[String],
    overrides: &[DiskOverride],
) -> Vec<Device> {
    let all: BTreeSet<&str> = names.iter().map(String::as_str).collect();
    let heads: BTreeSet<String> = all.iter().filter_map(|name| multipath_head(name)).collect();
    let mut devices = Vec::new();
    for &name in &all {
        let sys = sys_block(name);
        let may_be_leaf = !heads.contains(name)
            && !has_driver(name, &NOT_DISKS)
            && whole_disk(name).is_none_or(|whole| !all.contains(whole));
        let model = may_be_leaf.then(|| model(source, name)).flatten();
        let overridden = overrides.iter().find(|rule| {
            // A pattern such as `sd*` must not bring in partitions beside their disks.
            let by_name =
                may_be_leaf || whole_disk(name).is_none_or(|whole| !rule.device.matches(whole));
            by_name && rule.device.matches(name)
                || model.as_deref().is_some_and(|model| rule.device.matches(model))
        });
        let role = match overridden.map(|rule| rule.role) {
            Some(RoleOverride::System) => DiskRole::System,
            Some(RoleOverride::LocalSsd) => DiskRole::LocalSsd,
            Some(RoleOverride::Volume) => DiskRole::Volume,
            Some(RoleOverride::Ignore) => continue,
            None if !may_be_leaf || !source.list(&format!("{sys}/slaves"), |_| true).is_empty() => {
                continue;
            }
            None if model.as_deref().is_some_and(models::is_local_ssd) => DiskRole::LocalSsd,
            None if has_driver(name, &NETWORK_DRIVERS) => DiskRole::Volume,
            None => DiskRole::System,
        };
        let mut attribute = |file: &str| source.attribute(&format!("{sys}/{file}"));
        let size = attribute("size");
        if size.as_deref() == Some("0") {
            continue;
        }
        let serial = ["wwid", "serial", "device/wwid"].into_iter().find_map(&mut attribute);
        let identity = [&model, &serial, &size].map(|part| part.as_deref().unwrap_or("")).join("/");
        devices.push(Device {
            accounted: attribute("queue/iostats").as_deref() != Some("0"),
            disk: Arc::new(Disk { name: name.into(), role, model, identity }),
        });
    }
    devices
}

fn sys_block(name: &str) -> String {
    format!("sys/block/{}", name.replace('/', "!"))
}

fn model(source: &mut impl Source, name: &str) -> Option<String> {
    let mut of = |name: &str| source.attribute(&format!("{}/device/model", sys_block(name)));
    of(name).or_else(|| of(&multipath_head(name)?))
}

pub(super) fn is_number_or_empty(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn has_driver(name: &str, drivers: &[&str]) -> bool {
    let numbered = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit() || c == '_');
    drivers.iter().any(|driver| name.strip_prefix(driver).is_some_and(numbered))
}

/// `sda` for `sda1`, and `nvme0n1` for `nvme0n1p2`. It is a partition if that device exists.
fn whole_disk(name: &str) -> Option<&str> {
    let is_digit = |c: char| c.is_ascii_digit();
    let stem = name.trim_end_matches(is_digit);
    let before_p = stem.strip_suffix('p').filter(|disk| disk.ends_with(is_digit));
    (stem != name).then(|| before_p.unwrap_or(stem))
}

/// `nvme0n1` for its path `nvme0c2n1`. Paths are counted on every kernel; the head only on new ones.
fn multipath_head(name: &str) -> Option<String> {
    let (subsystem, rest) = name.strip_prefix("nvme")?.split_once('c')?;
    let (_, namespace) = rest.split_once('n')?;
    Some(format!("nvme{subsystem}n{namespace}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{config::Config, host::recording::Files};

    fn found(names: &str, files: &[(&str, &str)], config: &str) -> String {
        let names: Vec<_> = names.split(' ').map(str::to_owned).collect();
        let overrides = Config::parse(config).unwrap().disks.overrides;
        let devices = discover(&mut Files::of(files), &names, &overrides);
        let describe = |device: &Device| format!("{}:{}", device.disk.name, device.disk.role);
        devices.iter().map(describe).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn names_alone_tell_leaves_from_partitions_and_layers() {
        let names =
            "loop0 sda sda1 sdaa sdp sdp1 xvda1 nvme0n1 nvme0n1p1 nvme0n10 md127 dm-0 zram0 sr0";
        let leaves = "nvme0n1 nvme0n10 sda sdaa sdp xvda1".replace(' ', ":system ") + ":system";
        assert_eq!(found(names, &[], ""), leaves);
    }

    #[test]
    fn a_multipath_namespace_is_counted_once() {
        let files = [("sys/block/nvme0n1/device/model", "Amazon EC2 NVMe Instance Storage    \n")];
        assert_eq!(found("nvme0c0n1 nvme0n1 nvme0n1p1", &files, ""), "nvme0c0n1:local-ssd");
    }

    #[test]
    fn a_layer_of_an_unknown_kind_and_an_empty_device_are_left_out() {
        let files = [("sys/block/cache0/slaves/sda/size", "8"), ("sys/block/nbd1/size", "0\n")];
        assert_eq!(found("cache0 sda nbd0 nbd1", &files, ""), "nbd0:volume sda:system");
    }

    #[test]
    fn overrides_opt_devices_in_and_out_by_name_or_model() {
        let config = "disks: {overrides: [{device: /dev/loop3, role: system}, \
            {device: 'Samsung*', role: local-ssd}, {device: sdc, role: ignore}, \
            {device: 'sd*', role: volume}]}";
        let files = [("sys/block/sda/device/model", "Samsung SSD 870\n")];
        let found = found("loop2 loop3 sda sdb sdb1 sdc", &files, config);
        assert_eq!(found, "loop3:system sda:local-ssd sdb:volume");
    }
}
