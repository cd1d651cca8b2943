//! One reading of everything.

use std::{sync::Arc, time::Duration};

use super::{
    cgroups::Cgroups,
    devices::{Devices, discover},
    kernel,
    network::Network,
    source::Source,
};
use crate::{
    config::{Config, DiskSettings},
    detect::{
        Call, Counters, DiskCounters, Extras, Monitor, PodsWanted, Rates, Selection, detectors,
    },
    model::Moment,
};

/// A device that comes or goes is noticed at once. This is for one that is resized or remounted.
const REDISCOVER_EVERY: Duration = Duration::from_secs(30);
const PRESSURE: [&str; 3] = ["proc/pressure/cpu", "proc/pressure/io", "proc/pressure/memory"];

#[derive(Debug, Default)]
pub(crate) struct Sampler {
    interval: Duration,
    may_probe: bool,
    settings: DiskSettings,
    calls: Vec<Call>,
    /// Every name in `proc/diskstats`, in its order.
    names: Vec<String>,
    devices: Devices,
    discovered: Moment,
    diskstats: String,
    cgroups: Cgroups,
    network: Network,
}

impl Sampler {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            interval: config.sample_interval,
            may_probe: config.cpu.probe,
            settings: config.disks.clone(),
            calls: detectors(config).iter().flat_map(|detector| detector.calls()).collect(),
            cgroups: Cgroups::new(&config.tenants),
            ..Self::default()
        }
    }

    /// Reads what `monitor` needs, and has it judge that.
    pub(crate) fn sample_for(
        &mut self,
        monitor: &mut Monitor,
        source: &mut impl Source,
        now: Moment,
    ) -> Rates {
        let mut counters = self.glance(source, now);
        let extras = monitor.extras_for(&counters);
        self.add(extras, &mut counters, source);
        monitor.sample(counters)
    }

    pub(crate) fn sample_all(&mut self, source: &mut impl Source, now: Moment) -> Counters {
        let mut counters = self.glance(source, now);
        let (pods, network) = (Some(PodsWanted::EVERYTHING), Some(Selection::All));
        self.add(Extras { pods, network, loops: true, burst: false }, &mut counters, source);
        counters
    }

    fn add(&mut self, extras: Extras, counters: &mut Counters, source: &mut impl Source) {
        counters.burst = source.burst(self.may_probe && extras.burst);
        if self.may_probe && extras.loops {
            counters.loops = source.loops();
        }
        if let Some(wanted) = extras.pods {
            let accounts = &self.devices.accounts;
            counters.pods = Some(self.cgroups.read(source, counters.at, accounts, &wanted));
        }
        self.network.ask_ena(source);
        if let Some(wanted) = extras.network
            && !self.devices.sees_only_its_pod
        {
            counters.network =
                Some(self.network.read(source, counters.at, &mut self.cgroups, &wanted));
        }
    }

    /// What is cheap to read.
    fn glance(&mut self, source: &mut impl Source, now: Moment) -> Counters {
        let cpu = source.poll("proc/stat").and_then(|text| kernel::cpu_counters(&text));
        let hides_steal = cpu.as_ref().is_some_and(|cpu| cpu.all.steal.unwrap_or(0) == 0);
        Counters {
            at: now,
            cpu,
            delay: source.delay(self.interval),
            pressure: PRESSURE.map(|path| kernel::stall_counters(&source.poll(path)?)),
            disks: self.disks(source, now),
            sees_mounts: self.devices.sees_mounts,
            devices_of_mounts: self.devices.holders.clone(),
            answers: (self.calls.iter())
                .filter_map(|call| Some((call.clone(), source.call(call)?.into_owned())))
                .collect(),
            probe: source.probe(self.may_probe && hides_steal),
            pressure_of_pods: self.cgroups.pressure(source, now),
            ..Counters::default()
        }
    }

    fn disks(&mut self, source: &mut impl Source, now: Moment) -> Vec<DiskCounters> {
        self.diskstats.clear();
        self.diskstats.push_str(&source.poll("proc/diskstats").unwrap_or_default());
        let lines = || kernel::disk_lines(&self.diskstats);
        let names = || lines().map(|(name, _)| name);
        // After a failed read the disks are still there, only unknown.
        let readable = names().next().is_some();
        if readable && (!names().eq(&self.names) || now.since(self.discovered) >= REDISCOVER_EVERY)
        {
            let listed: Vec<_> =
                lines().map(|(name, line)| (kernel::device_number(line), name)).collect();
            let has_requests = |line| kernel::io_counters(line).is_some_and(|io| io.in_flight > 0);
            let at_work = lines().filter(|(_, line)| has_requests(line)).map(|(name, _)| name);
            let at_work = at_work.collect();
            self.devices = discover(source, &listed, &at_work, &self.devices, &self.settings);
            self.names = names().map(str::to_owned).collect();
            self.discovered = now;
        }

        let leaves = &self.devices.leaves;
        let mut disks: Vec<_> = (leaves.iter())
            .map(|leaf| DiskCounters {
                disk: Arc::clone(&leaf.disk),
                io: None,
                health: leaf.sensors.read(source),
            })
            .collect();
        for (name, line) in lines() {
            if let Ok(at) = leaves.binary_search_by_key(&name, |leaf| &leaf.disk.name)
                && leaves[at].accounted
            {
                disks[at].io = kernel::io_counters(line);
            }
        }
        disks
    }
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;

    use super::*;
    use crate::host::recording::Files;

    const VDA: &str = "254 0 vda 10 0 80 5 20 0 160 9 0 12 14\n";

    fn known(sampler: &mut Sampler, files: &[(&str, &str)]) -> Vec<(String, bool)> {
        let counters = sampler.sample_all(&mut Files::of(files), Moment::START);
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

    /// A host on which the files that wait for a hung disk may only be asked for aside.
    struct Hung(Files);

    impl Source for Hung {
        fn read(&mut self, path: &str) -> Option<Cow<'_, str>> {
            assert!(!path.ends_with("/serial") && !path.contains("/queue/"), "{path} would block");
            self.0.read(path)
        }

        fn list(&mut self, directory: &str, wanted: fn(&str) -> bool) -> Vec<String> {
            self.0.list(directory, wanted)
        }

        fn call(&mut self, call: &Call) -> Option<Cow<'_, str>> {
            self.0.call(call)
        }
    }

    #[test]
    fn nothing_that_a_hung_disk_can_block_is_read_while_sampling() {
        let diskstats = ("proc/diskstats", "254 0 vda 10 0 80 5 20 0 160 9 4 12 14\n");
        let mut host = Hung(Files::of(&[diskstats, ("sys/block/vda/serial", "disk-1\n")]));
        let mut sampler = Sampler::new(&Config::default());
        let disks = sampler.sample_all(&mut host, Moment::START).disks;
        assert_eq!(disks[0].disk.serial.as_deref(), Some("disk-1"));
        assert_eq!(disks[0].io.unwrap().in_flight, 4);
    }

    #[test]
    fn a_disk_with_accounting_off_is_unknown() {
        let files = [("proc/diskstats", VDA), ("sys/block/vda/queue/iostats", "0\n")];
        assert_eq!(known(&mut Sampler::new(&Config::default()), &files), [("vda".into(), false)]);
    }
}
