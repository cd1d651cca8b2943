//! A node's last 20 minutes, in fixed memory. Prometheus keeps the rest.

use std::collections::VecDeque;

use crate::{
    config::PoolPolicy,
    model::{Point, Series, Unit, mean_await},
    rpc::v1,
};

const READINGS: usize = 120;
/// Of several reports within this many seconds, the last counts.
const SLOT_SECONDS: u32 = 10;
const DISKS: usize = 3;
const RATIOS: [&str; 5] = ["steal", "busy", "cpu pressure", "io pressure", "memory pressure"];

#[derive(Debug, Default)]
pub(crate) struct Ring {
    readings: VecDeque<Reading>,
    /// The disks that are followed.
    disks: Vec<String>,
}

/// What is unknown is not a number.
#[derive(Debug)]
struct Reading {
    unix_seconds: u32,
    ratios: [f32; RATIOS.len()],
    lateness: Judged,
    awaits: [Judged; DISKS],
}

/// A value and its baseline.
type Judged = [f32; 2];

const UNKNOWN: Judged = [f32::NAN; 2];

impl Ring {
    pub(crate) fn add(&mut self, unix_seconds: u32, report: &v1::Report) {
        let Some(signals) = &report.signals else { return };
        self.follow(&signals.disks, &report.findings);
        let stored = |value: Option<f64>| value.map_or(f32::NAN, |value| value as f32);
        let pressure = |resource| {
            signals.pressure.iter().find(|it| it.resource == resource).map(|it| it.some_ratio)
        };
        let [cpu, io, memory] = ["cpu", "io", "memory"].map(pressure);
        let awaits = std::array::from_fn(|at| {
            let disk = signals.disks.iter().find(|disk| Some(&disk.name) == self.disks.get(at));
            disk.map_or(UNKNOWN, |disk| [await_of(disk), disk.baseline_await_seconds].map(stored))
        });
        let slot = unix_seconds / SLOT_SECONDS;
        self.readings.pop_back_if(|last| last.unix_seconds / SLOT_SECONDS == slot);
        if self.readings.len() == READINGS {
            self.readings.pop_front();
        }
        // All at once: growing by steps would leave holes in the heap.
        self.readings.reserve_exact(READINGS - self.readings.len());
        self.readings.push_back(Reading {
            unix_seconds,
            ratios: [signals.cpu_steal_ratio, signals.cpu_busy_ratio, cpu, io, memory].map(stored),
            lateness: [signals.wake_lateness_seconds, signals.baseline_wake_lateness_seconds]
                .map(stored),
            awaits,
        });
    }

    /// A disk takes the place of one that matters less.
    fn follow(&mut self, disks: &[v1::Disk], findings: &[v1::Finding]) {
        let weight = |name: &str| {
            let disk = disks.iter().find(|disk| disk.name == name)?;
            let is_found = findings.iter().any(|finding| finding.subject == name);
            Some((is_found, disk.role != "volume"))
        };
        for disk in disks {
            if self.disks.contains(&disk.name) {
                continue;
            }
            if self.disks.len() < DISKS {
                self.disks.push(disk.name.clone());
            } else if let Some(at) = (0..DISKS).min_by_key(|at| weight(&self.disks[*at]))
                && weight(&self.disks[at]) < weight(&disk.name)
            {
                self.disks[at].clone_from(&disk.name);
                self.readings.iter_mut().for_each(|reading| reading.awaits[at] = UNKNOWN);
            }
        }
    }

    /// The greatest share of its limit that a signal has now. What is usual counts as none.
    pub(crate) fn heat(&self, policy: &PoolPolicy) -> f64 {
        let Some(last) = self.readings.back() else { return 0.0 };
        let rise = |[value, usual]: &Judged| {
            (f64::from(value / usual) - 1.0) / (policy.disks.slow_factor - 1.0)
        };
        let steal = f64::from(last.ratios[0]) / policy.cpu.steal_threshold;
        last.awaits.iter().map(rise).chain([steal]).fold(0.0, f64::max)
    }

    /// Those that were ever known, the ones that can breach a node first.
    pub(crate) fn series(&self, policy: &PoolPolicy) -> Vec<Series> {
        let series = |signal: &str, unit, of: &dyn Fn(&Reading) -> Judged| {
            let points = self.readings.iter().filter_map(|reading| {
                let [value, baseline] = of(reading).map(|it| it.is_finite().then_some(it.into()));
                Some(Point { t: reading.unix_seconds.into(), value: value?, baseline })
            });
            Series {
                signal: signal.into(),
                subject: None,
                unit,
                limit: None,
                points: points.collect(),
            }
        };
        let ratio = |at: usize| series(RATIOS[at], Unit::Ratio, &|it| [it.ratios[at], f32::NAN]);
        let disks = self.disks.iter().enumerate().map(|(at, name)| Series {
            subject: Some(name.clone()),
            ..series("await", Unit::Seconds, &|it| it.awaits[at])
        });
        let steal = Series { limit: Some(policy.cpu.steal_threshold), ..ratio(0) };
        let cpu = [steal, series("wake lateness", Unit::Seconds, &|it| it.lateness)];
        let all = cpu.into_iter().chain(disks).chain((1..RATIOS.len()).map(ratio));
        all.filter(|series| !series.points.is_empty()).collect()
    }
}

fn await_of(disk: &v1::Disk) -> Option<f64> {
    mean_await([
        (disk.read_iops, disk.read_await_seconds),
        (disk.write_iops, disk.write_await_seconds),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Config, Policy};

    fn report(steal: Option<f64>, disks: &[&str], found: &str) -> v1::Report {
        let disk = |name: &&str| v1::Disk {
            name: (*name).to_owned(),
            read_iops: Some(30.0),
            read_await_seconds: Some(0.25),
            write_iops: Some(10.0),
            write_await_seconds: Some(1.25),
            ..v1::Disk::default()
        };
        let disks = disks.iter().map(disk).collect();
        v1::Report {
            signals: Some(v1::Signals { cpu_steal_ratio: steal, disks, ..v1::Signals::default() }),
            findings: vec![v1::Finding { subject: found.to_owned(), ..v1::Finding::default() }],
            ..v1::Report::default()
        }
    }

    #[test]
    fn it_keeps_twenty_minutes_however_often_it_hears_and_leaves_the_unknown_out() {
        let mut ring = Ring::default();
        for second in 0..3600 {
            ring.add(second, &report((second < 3590).then_some(0.5), &[], ""));
        }
        let [steal] = &ring.series(Policy::resolve(&Config::default()).of_pool(""))[..] else {
            panic!()
        };
        assert_eq!((steal.points.len(), steal.points[0].t, steal.peak()), (119, 2409, 0.5));
    }

    #[test]
    fn a_disk_with_a_finding_takes_a_place_but_not_the_history_that_was_there() {
        let (mut ring, disks) = (Ring::default(), ["a", "b", "c", "d"]);
        ring.add(0, &report(None, &disks, ""));
        ring.add(10, &report(None, &disks, "d"));
        let series = ring.series(Policy::resolve(&Config::default()).of_pool(""));
        let shown: Vec<_> = series.iter().map(|it| (it.title(), it.points.len())).collect();
        assert_eq!(shown, [("d await".into(), 1), ("b await".into(), 2), ("c await".into(), 2)]);
        assert_eq!(series[0].peak(), 0.5);
    }
}
