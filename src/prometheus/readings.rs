//! `node_exporter`'s series, turned back into the kernel's counters.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;

use super::{
    Grid, Prometheus,
    client::{Point, Series},
    machines::{Key, by_key},
    search::{CPU, DISK_METRICS, NETWORK_METRICS},
};
use crate::{
    detect::{Conntrack, CpuCounters, IoCounters, Softnet, Ticks},
    model::Moment,
};

const MODES: [&str; 8] = ["idle", "iowait", "steal", "user", "nice", "system", "irq", "softirq"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct DiskFacts {
    pub name: String,
    pub model: Option<String>,
    pub serial: Option<String>,
    /// What the machine has mounted from `/dev`, as device and mount point. The same for each disk.
    pub mounts: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Reading {
    /// When it was scraped, counted from the Unix epoch.
    pub at: Moment,
    pub cpu: CpuCounters,
    /// One for each of the stretch's disks.
    pub io: Vec<Option<IoCounters>>,
    pub conntrack: Option<Conntrack>,
    pub softnet: Option<Softnet>,
}

impl Reading {
    pub(crate) fn is_of_a_later_boot_than(&self, earlier: &Self) -> bool {
        // Not the sum, which falls when a CPU goes offline.
        let uptime =
            |it: &Self| it.cpu.each.first().map(|(_, ticks)| ticks.busy.saturating_add(ticks.idle));
        uptime(self).zip(uptime(earlier)).is_some_and(|(now, then)| now.saturating_add(300) < then)
    }
}

/// Values by step. One that is missing is not a number.
#[derive(Clone, Default)]
struct Column(Vec<f64>);

impl Column {
    /// Of two scrapes of one counter, the larger is the later.
    fn merge(&mut self, points: &[Point], grid: Grid) {
        self.0.resize(grid.len() as usize, f64::NAN);
        for &Point(time, value) in points {
            let step = usize::try_from((time as i64).saturating_sub(grid.start) / grid.step).ok();
            if let Some(held) = step.and_then(|step| self.0.get_mut(step)) {
                *held = held.max(value);
            }
        }
    }

    fn at(&self, step: usize) -> Option<f64> {
        self.0.get(step).copied().filter(|value| (0.0..1e17).contains(value))
    }
}

type Read = (Vec<DiskFacts>, Vec<Reading>);

pub(super) fn read(from: &Prometheus, matchers: &str, window: Grid) -> Result<BTreeMap<Key, Read>> {
    // One name at a time, since Google's managed Prometheus refuses a pattern for the name.
    let mut counters = Vec::new();
    for name in [CPU].into_iter().chain(DISK_METRICS) {
        counters.extend(from.range(&format!("{name}{{{matchers}}}"), window)?);
    }
    for name in NETWORK_METRICS {
        let sum = format!(
            r#"label_replace(sum without (cpu) ({name}{{{matchers}}}), "counter", "{name}", "", "")"#
        );
        counters.extend(from.range(&sum, window)?);
    }
    // A range query repeats the last scrape at each step, and only this says when that was.
    let clock = format!(r#"timestamp({CPU}{{cpu=~"(cpu)?0",mode="idle",{matchers}}})"#);
    let mut clocks = by_key(from.range(&clock, window)?);
    let grid = window.coarse();
    let labels_of = |metric: &str, more: &str| {
        from.range(&format!("max_over_time({metric}{{{more}{matchers}}}[{}s])", grid.step), grid)
            .map(by_key)
    };
    let infos = labels_of("node_disk_info", "")?;
    let mounts = labels_of("node_filesystem_size_bytes", r#"device=~"/dev/.*","#)?;

    let machine = |(key, series): (Key, Vec<Series>)| {
        let (names, readings) = assemble(&series, &clocks.remove(&key).unwrap_or_default(), window);
        let mount = |it: &Series| {
            (it.label("device").replacen("/dev/", "", 1), it.label("mountpoint").to_owned())
        };
        let facts = |name: String| {
            let info = infos.get(&key).into_iter().flatten().rfind(|it| it.label("device") == name);
            let label = |key: &str| info?.labels.get(key).cloned();
            let mounts = mounts.get(&key).into_iter().flatten().map(mount).collect();
            DiskFacts { model: label("model"), serial: label("serial"), mounts, name }
        };
        let disks = names.into_iter().map(facts).collect();
        (key, (disks, readings))
    };
    Ok(by_key(counters).into_iter().map(machine).collect())
}

/// Returns the names of the disks too.
fn assemble(series: &[Series], clocks: &[Series], grid: Grid) -> (Vec<String>, Vec<Reading>) {
    let mut cpus: BTreeMap<u32, [Column; MODES.len()]> = BTreeMap::new();
    let mut disks: BTreeMap<&str, [Column; DISK_METRICS.len()]> = BTreeMap::new();
    let mut network: [Column; NETWORK_METRICS.len()] = <_>::default();
    for one in series {
        let place = |names: &[&str], label| names.iter().position(|name| *name == one.label(label));
        let number = one.label("cpu").trim_start_matches("cpu").parse().ok();
        if let Some(metric) = place(&DISK_METRICS, "__name__") {
            disks.entry(one.label("device")).or_default()[metric].merge(&one.points, grid);
        } else if let Some(metric) = place(&NETWORK_METRICS, "counter") {
            network[metric].merge(&one.points, grid);
        } else if let Some((cpu, mode)) = number.zip(place(&MODES, "mode")) {
            cpus.entry(cpu).or_default()[mode].merge(&one.points, grid);
        }
    }
    let mut clock = Column::default();
    clocks.iter().for_each(|one| clock.merge(&one.points, grid));

    let reading = |step| {
        let each: Vec<_> =
            cpus.iter().filter_map(|(id, modes)| Some((*id, ticks(modes, step)?))).collect();
        let all = each.iter().map(|(_, ticks)| *ticks).reduce(|a, b| Ticks {
            busy: a.busy.saturating_add(b.busy),
            idle: a.idle.saturating_add(b.idle),
            steal: a.steal.zip(b.steal).map(|(a, b)| a.saturating_add(b)),
        })?;
        let [entries, drop, early_drop, insert_failed, processed, dropped] =
            network.each_ref().map(|column| column.at(step).map(|value| value as u64));
        Some(Reading {
            conntrack: (|| Some(Conntrack::of(entries?, drop?, early_drop?, insert_failed?)))(),
            softnet: processed
                .zip(dropped)
                .map(|(processed, dropped)| Softnet { processed, dropped }),
            at: Moment::START + Duration::from_secs_f64(clock.at(step)?),
            cpu: CpuCounters { all, each, context_switches: None },
            io: disks.values().map(|columns| io(columns, step)).collect(),
        })
    };
    let mut readings: Vec<_> = (0..grid.len() as usize).filter_map(reading).collect();
    readings.dedup_by_key(|reading| reading.at);
    (disks.into_keys().map(str::to_owned).collect(), readings)
}

fn ticks(modes: &[Column; MODES.len()], step: usize) -> Option<Ticks> {
    let [idle, iowait, steal, busy @ ..] =
        modes.each_ref().map(|it| Some((it.at(step)? * 100.0).round()));
    Some(Ticks {
        busy: busy.iter().flatten().sum::<f64>() as u64,
        idle: (idle? + iowait.unwrap_or(0.0)) as u64,
        steal: steal.map(|ticks| ticks as u64),
    })
}

/// Relabelling often drops some of these. It takes the count and the time of reads or of writes.
fn io(columns: &[Column; DISK_METRICS.len()], step: usize) -> Option<IoCounters> {
    let [
        reads,
        read_time,
        read,
        writes,
        write_time,
        written,
        discards,
        discarded,
        discard_time,
        flushes,
        now,
        busy,
        queue,
    ] = columns.each_ref().map(|column| column.at(step));
    reads.and(read_time).or(writes.and(write_time))?;
    let scaled = |value: Option<f64>, by: f64| (value.unwrap_or(0.0) * by).round() as u64;
    let waited = Some(read_time.unwrap_or(0.0) + write_time.unwrap_or(0.0));
    Some(IoCounters {
        reads: scaled(read_time.and(reads), 1.0),
        read_sectors: scaled(read, 1.0 / 512.0),
        read_ms: scaled(reads.and(read_time), 1e3),
        writes: scaled(write_time.and(writes), 1.0),
        write_sectors: scaled(written, 1.0 / 512.0),
        write_ms: scaled(writes.and(write_time), 1e3),
        discards: scaled(discards, 1.0),
        discard_sectors: scaled(discarded, 1.0),
        discard_ms: scaled(discard_time, 1e3),
        flushes: scaled(flushes, 1.0),
        in_flight: scaled(now, 1.0),
        busy_ms: scaled(busy.or(waited), 1e3),
        queue_ms: scaled(queue.or(waited), 1e3),
    })
}
