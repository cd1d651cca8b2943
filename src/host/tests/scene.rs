//! A host whose counters rise at the rates that a test sets.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use crate::{
    config::Config,
    detect::{Call, Monitor, SavedVerdict},
    host::{Sampler, recording::Files, source::Source},
    model::{Cause, Finding, Gauge, Guidance, Moment, PeerMedian, Signal, State},
};

pub(super) struct Scene {
    cpus: u32,
    /// By path: a text with `{}` for each counter, and those counters with their rates.
    counters: BTreeMap<String, (String, Vec<[f64; 2]>)>,
    host: Counted,
    sampler: Sampler,
    monitor: Monitor,
    now: Moment,
}

#[derive(Default)]
struct Counted {
    files: Files,
    reads_of_pods: usize,
    reads_of_networks: usize,
}

impl Scene {
    pub(super) fn new(cpus: u32, config: &str) -> Self {
        let config = Config::parse(config).unwrap();
        let mut scene = Self {
            cpus,
            counters: BTreeMap::new(),
            host: Counted::default(),
            sampler: Sampler::new(&config),
            monitor: Monitor::new(&config, 0),
            now: Moment::START,
        };
        scene.busy(0.3);
        scene.disk(10.0, 1.0);
        scene.file("proc/1/mountinfo", "1 0 8:0 / / rw - ext4 /dev/sda rw");
        scene
    }

    pub(super) fn file(&mut self, path: &str, text: &str) {
        self.host.files.set(path, Some(text.to_owned()));
    }

    pub(super) fn cgroup_file(&mut self, path: &str, text: &str) {
        self.file(&format!("sys/fs/cgroup/{path}"), text);
    }

    pub(super) fn rising(&mut self, path: &str, text: &str, rates: &[f64]) {
        let fresh = || (text.to_owned(), vec![[0.0; 2]; rates.len()]);
        let (_, counters) = self.counters.entry(path.to_owned()).or_insert_with(fresh);
        counters.iter_mut().zip(rates).for_each(|([_, rate], new)| *rate = *new);
    }

    pub(super) fn busy(&mut self, share: f64) {
        let lines = (0..self.cpus).map(|cpu| format!("cpu{cpu} {{}} 0 0 {{}} 0 0 0 1\n"));
        let text = ["cpu  {} 0 0 {} 0 0 0 1\n".to_owned()].into_iter().chain(lines);
        let each = [100.0 * share, 100.0 * (1.0 - share)];
        let all = each.map(|ticks| ticks * f64::from(self.cpus));
        let rates = [all.to_vec(), each.repeat(self.cpus as usize)].concat();
        self.rising("proc/stat", &text.collect::<String>(), &rates);
    }

    pub(super) fn disk(&mut self, iops: f64, ms: f64) {
        let rates = [iops, 8.0 * iops, iops * ms, (iops * ms).min(1e3), iops * ms];
        self.rising("proc/diskstats", "8 0 sda {} 0 {} {} 0 0 0 0 0 {} {}\n", &rates);
    }

    pub(super) fn uses(&mut self, cgroup: &str, cpus: f64, throttled: f64) {
        let text = "usage_usec {}\nthrottled_usec {}\n";
        let path = format!("sys/fs/cgroup/{cgroup}/cpu.stat");
        self.rising(&path, text, &[1e6 * cpus, 1e6 * throttled]);
    }

    pub(super) fn reads(&mut self, cgroup: &str, iops: f64) {
        let path = format!("sys/fs/cgroup/{cgroup}/io.stat");
        self.rising(&path, "8:0 rbytes={} wbytes=0 rios={} wios=0\n", &[4096.0 * iops, iops]);
    }

    /// Of CPU, I/O and memory.
    pub(super) fn stalls(&mut self, cgroup: &str, ratios: [f64; 3]) {
        for (resource, ratio) in ["cpu", "io", "memory"].into_iter().zip(ratios) {
            let path = format!("sys/fs/cgroup/{cgroup}/{resource}.pressure");
            self.rising(&path, "some total={}\nfull total={}\n", &[1e6 * ratio; 2]);
        }
    }

    /// A process with one thread, as a container sees it from a cgroup namespace of its own.
    pub(super) fn process(&mut self, id: u32, cgroup: &str, runs: f64, waits: f64) {
        self.file(&format!("proc/{id}/cgroup"), &format!("0::/../../{cgroup}/app\n"));
        let path = format!("proc/{id}/task/{id}/schedstat");
        self.rising(&path, "{} {} {}\n", &[1e9 * runs, 1e9 * waits, 60.0]);
    }

    /// Returns each finding that was made in that time, but for those on the disk, as `cause subject`.
    pub(super) fn pass(&mut self, seconds: u32) -> Vec<String> {
        let mut found = BTreeSet::new();
        for _ in 0..seconds {
            self.second();
            let of_pods = self.findings().iter().filter(|it| it.subject != "sda");
            found.extend(of_pods.map(|it| format!("{} {}", it.cause, it.subject)));
        }
        found.into_iter().collect()
    }

    fn second(&mut self) {
        for (path, (text, counters)) in &mut self.counters {
            let mut text = text.clone();
            for [value, rate] in counters {
                *value += *rate;
                let shown = if path.ends_with("_stat") || path.ends_with("conntrack") {
                    format!("{:08x}", *value as u32)
                } else {
                    format!("{value:.0}")
                };
                text = text.replacen("{}", &shown, 1);
            }
            self.host.files.set(path, Some(text));
        }
        self.now = self.now + Duration::from_secs(1);
        self.sampler.sample_for(&mut self.monitor, &mut self.host, self.now);
    }

    fn findings(&self) -> &[Finding] {
        &self.monitor.status().report.findings
    }

    pub(super) fn message(&self, cause: Cause) -> &str {
        &self.findings().iter().find(|it| it.cause == cause).unwrap().message
    }

    pub(super) fn state(&self) -> State {
        self.monitor.status().report.verdict.state
    }

    pub(super) fn tell_of_peers(&mut self, medians: &[(Gauge, f64)]) {
        let medians = medians.iter().map(|&(gauge, median)| PeerMedian { gauge, median, nodes: 9 });
        let guidance = Guidance { peer_medians: medians.collect(), ..Guidance::default() };
        self.monitor.handle_guidance(Some(guidance));
    }

    /// With the usual settings, and with nothing but what the Node has.
    pub(super) fn restart_the_agent(&mut self) {
        let saved = SavedVerdict::parse(&self.monitor.status().saved.annotation()).unwrap();
        let config = Config::default();
        (self.sampler, self.monitor) = (Sampler::new(&config), Monitor::new(&config, 1));
        self.monitor.adopt(&saved, <_>::default());
    }

    /// Since the last call.
    pub(super) fn reads_of_networks(&mut self) -> usize {
        std::mem::take(&mut self.host.reads_of_networks)
    }

    pub(super) fn is_blind_to(&self, signal: Signal) -> bool {
        self.monitor.status().report.blind_spots.contains(&signal)
    }

    /// Since the last call.
    pub(super) fn reads_of_pods(&mut self) -> usize {
        std::mem::take(&mut self.host.reads_of_pods)
    }
}

impl Source for Counted {
    fn read(&mut self, path: &str) -> Option<Cow<'_, str>> {
        self.reads_of_pods += usize::from(path.contains("/pod"));
        self.reads_of_networks += usize::from(path.ends_with("/net/snmp"));
        self.files.read(path)
    }

    fn list(&mut self, directory: &str, wanted: fn(&str) -> bool) -> Vec<String> {
        self.files.list(directory, wanted)
    }

    fn call(&mut self, call: &Call) -> Option<Cow<'_, str>> {
        self.files.call(call)
    }
}
