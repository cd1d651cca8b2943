//! A disk's temperature and its NVMe log pages. Each read is a command to the device.

use std::time::Duration;

use super::{
    models::{AWS_EBS, AWS_INSTANCE_STORE},
    names::{multipath_head, sys_block},
};
use crate::{
    detect::{Call, Disk, DiskHealth, LogPage, Smart},
    host::source::Source,
    model::DiskRole,
};

const SMART_PAGE: u8 = 0x02;
const AWS_PAGE: u8 = 0xd0;

#[derive(Debug, Default)]
pub(crate) struct Sensors {
    /// The temperature, its two limits and its alarm.
    hwmon: Option<[Call; 4]>,
    smart: Option<Call>,
    aws: Option<Call>,
    raid_action: Option<Call>,
}

impl Sensors {
    pub(super) fn find(source: &mut impl Source, disk: &Disk, nvme_logs: bool) -> Self {
        let is_local_ssd = disk.role == DiskRole::LocalSsd;
        let hwmon = is_local_ssd.then(|| hwmon(source, &disk.name)).flatten();
        // A path has no device node; its head does.
        let device = multipath_head(&disk.name).unwrap_or_else(|| disk.name.to_string());
        let has_logs = nvme_logs && device.starts_with("nvme");
        let is_aws = matches!(disk.model.as_deref(), Some(AWS_EBS | AWS_INSTANCE_STORE));
        let page = |id, namespace, length| {
            Call::LogPage(LogPage { device: device.clone(), id, namespace, length })
        };
        Self {
            hwmon: hwmon.map(|hwmon| {
                ["input", "max", "crit", "alarm"]
                    .map(|end| Call::File(format!("{hwmon}/temp1_{end}"), Duration::from_secs(15)))
            }),
            raid_action: disk.raid_set.as_ref().map(|set| {
                Call::File(format!("{}/md/sync_action", sys_block(set)), Duration::from_secs(5))
            }),
            smart: (has_logs && is_local_ssd).then(|| page(SMART_PAGE, u32::MAX, 512)),
            aws: (has_logs && is_aws).then(|| {
                let namespace = source.attribute(&format!("{}/nsid", sys_block(&device)));
                page(AWS_PAGE, namespace.and_then(|id| id.parse().ok()).unwrap_or(1), 4096)
            }),
        }
    }

    pub(crate) fn read(&self, source: &mut impl Source) -> DiskHealth {
        let mut page =
            |call: &Option<Call>| hex::decode(source.call(call.as_ref()?)?.as_bytes()).ok();
        let smart = page(&self.smart).and_then(|page| smart(&page));
        let over_limit_micros = page(&self.aws).and_then(|page| over_limit_micros(&page));
        let mut number = |call: &Call| source.call(call)?.trim().parse::<i32>().ok();
        let [millidegrees, limit, critical, alarm] =
            self.hwmon.as_ref().map_or([None; 4], |calls| calls.each_ref().map(&mut number));
        let raid_action = self.raid_action.as_ref().and_then(|call| source.call(call));
        let celsius = |millidegrees: Option<i32>| plausible(f64::from(millidegrees?) / 1e3);
        DiskHealth {
            celsius: celsius(millidegrees).or(smart.and_then(|(_, celsius)| celsius)),
            limit_celsius: celsius(limit).or(celsius(critical)),
            heat_alarm: alarm == Some(1),
            smart: smart.map(|(smart, _)| smart),
            over_limit_micros,
            is_resyncing: raid_action.is_some_and(|it| !matches!(it.trim(), "idle" | "frozen")),
        }
    }
}

/// Virtual devices answer with zero kelvin or with all ones.
fn plausible(celsius: f64) -> Option<f64> {
    (celsius > 0.0 && celsius < 200.0).then_some(celsius)
}

/// Below the controller on newer kernels, and below its PCI device on older ones.
fn hwmon(source: &mut impl Source, name: &str) -> Option<String> {
    ["device", "device/hwmon", "device/device/hwmon"].into_iter().find_map(|place| {
        let directory = format!("{}/{place}", sys_block(name));
        let found = source.list(&directory, |entry| entry.starts_with("hwmon") && entry != "hwmon");
        Some(format!("{directory}/{}", found.first()?))
    })
}

fn little_endian<const BYTES: usize>(page: &[u8], at: usize) -> Option<u64> {
    let bytes = page.get(at..at + BYTES)?;
    Some(bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte)))
}

/// With its temperature in Celsius.
fn smart(page: &[u8]) -> Option<(Smart, Option<f64>)> {
    let smart = Smart {
        warnings: *page.first()?,
        spare_percent: *page.get(3)?,
        worn_percent: *page.get(5)?,
        media_errors: little_endian::<8>(page, 160)?,
        throttled_seconds: little_endian::<4>(page, 224)? + little_endian::<4>(page, 228)?,
    };
    Some((smart, plausible(little_endian::<2>(page, 1)? as f64 - 273.15)))
}

/// Time above the limits of the volume and of the instance. An instance store has only the latter.
fn over_limit_micros(page: &[u8]) -> Option<u64> {
    let offsets: &[usize] = match little_endian::<4>(page, 0)? {
        0x3c23_b510 => &[56, 64, 72, 80],
        0xec2c_0d7e => &[72, 80],
        _ => return None,
    };
    offsets.iter().try_fold(0_u64, |sum, at| sum.checked_add(little_endian::<8>(page, *at)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(fields: &[(usize, &[u8])]) -> Vec<u8> {
        let mut page = vec![0; 256];
        fields.iter().for_each(|(at, bytes)| page[*at..][..bytes.len()].copy_from_slice(bytes));
        page
    }

    #[test]
    fn the_smart_log_is_read_at_its_offsets() {
        let page =
            page(&[(0, &[4, 0x5d, 1, 90, 10, 101]), (160, &[1, 1]), (224, &[7]), (228, &[2])]);
        let (log, celsius) = smart(&page).unwrap();
        let expected = Smart {
            warnings: 4,
            spare_percent: 90,
            worn_percent: 101,
            media_errors: 257,
            throttled_seconds: 9,
        };
        assert_eq!((log, celsius.unwrap().round()), (expected, 76.0));
        assert_eq!(smart(&[0; 256]).unwrap().1, None);
        assert_eq!(smart(&page[..231]), None);
    }

    #[test]
    fn an_instance_store_has_no_volume_limits() {
        let with = |magic: u32| {
            over_limit_micros(&page(&[
                (0, &magic.to_le_bytes()),
                (56, &[1]),
                (64, &[2]),
                (72, &[4]),
                (80, &[8]),
            ]))
        };
        assert_eq!([0x3c23_b510, 0xec2c_0d7e, 0].map(with), [Some(15), Some(12), None]);
    }
}
