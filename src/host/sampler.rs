//! One reading of everything.

use std::{sync::Arc, time::Duration};

use super::{
    Source,
    devices::{self, Device},
    kernel,
};
use crate::{
    config::{Config, DiskOverride},
    detect::counters::{Counters, DiskCounters},
    model::Moment,
};

/// A device that comes or goes is noticed at once. This is for one that is resized or remounted.
const REDISCOVER_EVERY: Duration = Duration::from_secs(30);
const PRESSURE: [&str; 3] = ["proc/pressure/cpu", "proc/pressure/io", "proc/pressure/memory"];

#[derive(Debug)]
pub(crate) struct Sampler {
    overrides: Vec<DiskOverride>,
    /// Every name in `proc/diskstats`, in its order.
    names: Vec<String>,
    /// Sorted by name.
    devices: Vec<Device>,
    discovered: Moment,
    diskstats: String,
}

impl Sampler {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            overrides: config.disks.overrides.clone(),
            names: Vec::new(),
            devices: Vec::new(),
            discovered: Moment::START,
            diskstats: String::new(),
        }
    }

    pub(crate) fn sample(&mut self, source: &mut impl Source, now: Moment) -> Counters {
        Counters {
            at: now,
            cpu: source.poll("proc/stat").and_then(|text| kernel::cpu_counters(&text)),
            pressure: PRESSURE.map(|path| kernel::stall_counters(&source.poll(path)?)),
            disks: self.disks(source, now),
        }
    }

    fn disks(&mut self, source: &mut impl Source, now: Moment) -> Vec<DiskCounters> {
        self.diskstats.clear();
        self.diskstats.push_str(&source.poll("proc/diskstats").unwrap_or_default());
        let names = || kernel::disk_lines(&self.diskstats).map(|(name, _)| name);
        // After a failed read the disks are still there, only unknown.
        let readable = names().next().is_some();
        if readable && (!names().eq(&self.names) || now.since(self.discovered) >= REDISCOVER_EVERY)
        {
            self.names = names().map(str::to_owned).collect();
            self.devices = devices::discover(source, &self.names, &self.overrides);
            self.discovered = now;
        }

        let unknown = |device: &Device| DiskCounters { disk: Arc::clone(&device.disk), io: None };
        let mut disks: Vec<_> = self.devices.iter().map(unknown).collect();
        for (name, line) in kernel::disk_lines(&self.diskstats) {
            if let Ok(at) = self.devices.binary_search_by_key(&name, |device| &device.disk.name)
                && self.devices[at].accounted
            {
                disks[at].io = kernel::io_counters(line);
            }
        }
        disks
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::recording::Files;

    const VDA: &str = "254 0 vda 10 0 80 5 20 0 160 9 1 12 14\n";

    fn known(sampler: &mut Sampler, files: &[(&str, &str)]) -> Vec<(String, bool)> {
        let counters = sampler.sample(&mut Files::of(files), Moment::START);
        counters.disks.iter().map(|disk| (disk.disk.name.to_string(), disk.io.is_some())).collect()
    }

    #[test]
    fn one_damaged_line_or_file_leaves_the_rest_known() {
        let mut sampler = Sampler::new(&Config::default());
        let diskstats = format!("254 16 vdb 1 2\n{VDA}");
        let files = [("proc/diskstats", &*diskstats), ("proc/stat", "garbage")];
        assert_eq!(known(&mut sampler, &files), [("vda".into(), true), ("vdb".into(), false)]);
        assert_eq!(known(&mut sampler, &[]), [("vda".into(), false), ("vdb".into(), false)]);
        assert_eq!(known(&mut sampler, &[("proc/diskstats", VDA)]), [("vda".into(), true)]);
    }

    #[test]
    fn a_disk_with_accounting_off_is_unknown() {
        let files = [("proc/diskstats", VDA), ("sys/block/vda/queue/iostats", "0\n")];
        assert_eq!(known(&mut Sampler::new(&Config::default()), &files), [("vda".into(), false)]);
    }
}
