//! Synthetic history in the shape of `node_exporter`'s, as Prometheus blocks.

use std::{collections::BTreeMap, fmt::Write, fs, ops::Range, path::Path};

use fastrand::Rng;

use super::{process::Finish, tool};

const BLOCK_SECONDS: i64 = 7200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Event {
    /// The share of CPU time.
    Steal(f64),
    /// By how many times.
    SlowDisk(f64),
    /// The node's own work fills its disk.
    OwnLoad,
    FullConntrack,
    NotScraped,
    /// Not scraped either, and its counters start again.
    Reboot,
}

/// Two CPUs and one disk.
#[derive(Clone, Debug, Default)]
pub(crate) struct Machine {
    pub name: String,
    /// Those of its target, each followed by a comma.
    pub labels: String,
    pub product: &'static str,
    /// The name of its Node, where `kube-state-metrics` tells of it.
    pub node: Option<String>,
    pub scrape_seconds: i64,
    pub hides_steal: bool,
    /// In minutes from the start.
    pub events: Vec<(Range<i64>, Event)>,
    counters: BTreeMap<String, f64>,
}

impl Machine {
    pub(crate) fn new(name: &str, pool: &str, scrape_seconds: i64) -> Self {
        let labels = format!(r#"job="node",pool="{pool}","#);
        Self {
            name: name.to_owned(),
            labels,
            product: "m6i.large",
            scrape_seconds,
            ..Self::default()
        }
    }

    #[must_use]
    pub(crate) fn with(mut self, minutes: Range<i64>, event: Event) -> Self {
        self.events.push((minutes, event));
        self
    }

    /// Returns whether it is scraped.
    fn live(&mut self, second: i64, rng: &mut Rng) -> bool {
        let event = self
            .events
            .iter()
            .find(|(minutes, _)| minutes.contains(&(second / 60)))
            .map(|(_, event)| *event);
        let mut noise = |spread: f64| 1.0 + spread * (2.0 * rng.f64() - 1.0);
        let tide = 1.0 + 0.4 * (second as f64 / 14_000.0).sin();
        let steal = if let Some(Event::Steal(share)) = event {
            share * noise(0.1)
        } else {
            0.004 * noise(0.9)
        };
        let (busy, steal) = (0.35 * tide * noise(0.1), if self.hides_steal { 0.0 } else { steal });
        let (iops, latency) = match event {
            Some(Event::OwnLoad) => (3000.0, 0.011),
            Some(Event::SlowDisk(times)) => (90.0 * tide, 0.0006 * times),
            _ => (90.0 * tide, 0.0006),
        };
        let (iops, latency) = (iops * noise(0.1), latency * noise(0.15));
        let span = self.scrape_seconds as f64;
        let mut add =
            |series: String, rate: f64| *self.counters.entry(series).or_default() += rate * span;
        let modes = [
            ("user", 0.8 * busy),
            ("system", 0.2 * busy),
            ("steal", steal),
            ("idle", 1.0 - busy - steal),
        ];
        for (mode, share) in
            modes.into_iter().chain(["iowait", "irq", "nice", "softirq"].map(|mode| (mode, 0.0)))
        {
            (0..2).for_each(|cpu| {
                add(format!(r#"node_cpu_seconds_total{{cpu="{cpu}",mode="{mode}","#), share);
            });
        }
        for (name, rate) in [
            ("reads_completed_total", 0.7 * iops),
            ("read_time_seconds_total", 0.7 * iops * latency),
            ("read_bytes_total", 0.7 * iops * 8192.0),
            ("writes_completed_total", 0.3 * iops),
            ("write_time_seconds_total", 0.3 * iops * latency),
            ("written_bytes_total", 0.3 * iops * 8192.0),
            ("discards_completed_total", 0.0),
            ("discard_time_seconds_total", 0.0),
            ("flush_requests_total", 0.0),
            ("io_now", 0.0),
            ("io_time_seconds_total", 1.0 - (-iops * latency).exp()),
            ("io_time_weighted_seconds_total", iops * latency),
        ] {
            add(format!(r#"node_disk_{name}{{device="nvme0n1","#), rate);
        }
        // Those that fail to insert are booked as drops too, and are no sign of a full table.
        let refused = if event == Some(Event::FullConntrack) { 40.0 } else { 0.0 };
        for (name, rate) in [
            ("entries", 0.0),
            ("stat_drop", 3.0 + refused),
            ("stat_early_drop", 0.0),
            ("stat_insert_failed", 3.0),
        ] {
            add(format!("node_nf_conntrack_{name}{{"), rate);
        }
        if event == Some(Event::Reboot) {
            self.counters.clear();
        }
        !matches!(event, Some(Event::NotScraped | Event::Reboot))
    }
}

/// Returns the Unix seconds that the blocks span. They end over three hours ago, clear of the head.
pub(crate) fn write_blocks(machines: &mut [Machine], hours: i64, directory: &Path) -> Range<i64> {
    let end = (jiff::Timestamp::now().as_second() / BLOCK_SECONDS - 2) * BLOCK_SECONDS;
    let (start, mut rng) = (end - hours * 3600, Rng::with_seed(7));
    // promtool reads its whole input again for each block.
    for block in (start..end).step_by(BLOCK_SECONDS as usize) {
        let mut text = String::new();
        for (number, machine) in (0..).zip(&mut *machines) {
            let target = format!(r#"{}instance="10.0.0.{number}:9100"}}"#, machine.labels);
            for scrape in (block..block + BLOCK_SECONDS).step_by(machine.scrape_seconds as usize) {
                if machine.live(scrape - start, &mut rng) {
                    let at = scrape + number % machine.scrape_seconds;
                    for (series, value) in &machine.counters {
                        writeln!(text, "{series}{target} {value:.3} {at}").unwrap();
                    }
                    writeln!(text, "node_uname_info{{nodename={:?},{target} 1 {at}", machine.name)
                        .unwrap();
                    writeln!(
                        text,
                        "node_dmi_info{{product_name={:?},{target} 1 {at}",
                        machine.product
                    )
                    .unwrap();
                    if let Some(node) = &machine.node {
                        let labels = format!(r#"node="{node}",internal_ip="10.0.0.{number}""#);
                        let target = r#"job="kube-state-metrics",instance="10.1.0.1:8080""#;
                        writeln!(text, "kube_node_info{{{labels},{target}}} 1 {at}").unwrap();
                    }
                }
            }
        }
        let input = directory.join("input");
        fs::write(&input, text + "# EOF\n").unwrap();
        tool("promtool")
            .args(["tsdb", "create-blocks-from", "openmetrics"])
            .args([&input, directory])
            .succeeds();
        fs::remove_file(input).unwrap();
    }
    start..end
}
