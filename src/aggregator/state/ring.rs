//! A node's last 20 minutes, in fixed memory. Prometheus keeps the rest.

use std::collections::VecDeque;

use crate::model::{Point, Reading, Report, Series};

const SLOTS: usize = 120;
/// Of several reports within this many seconds, the highest values count.
const SLOT_SECONDS: u32 = 10;
const MOST_TRACKS: usize = 24;
const MOST_OF_A_GAUGE: usize = 3;

#[derive(Debug, Default)]
pub(crate) struct Ring {
    /// The Unix time of each slot.
    times: VecDeque<u32>,
    tracks: Vec<Track>,
}

#[derive(Debug)]
struct Track {
    /// Without its points.
    series: Series,
    values: Slots,
    /// Most gauges never have one.
    baselines: Option<Slots>,
}

/// A figure for each of the ring's times, and NaN where it is unknown.
#[derive(Debug)]
struct Slots(VecDeque<f32>);

impl Slots {
    fn unknown(count: usize) -> Self {
        // All at once: growing by steps would leave holes in the heap.
        let mut slots = VecDeque::with_capacity(SLOTS);
        slots.resize(count, f32::NAN);
        Self(slots)
    }

    fn advance(&mut self) {
        if self.0.len() == SLOTS {
            self.0.pop_front();
        }
        self.0.push_back(f32::NAN);
    }

    fn at(&self, slot: usize) -> Option<f64> {
        self.0.get(slot).filter(|it| it.is_finite()).map(|it| f64::from(*it))
    }
}

impl Track {
    /// Into the last slot.
    fn note(&mut self, value: f64, reading: &Reading) {
        let count = self.values.0.len();
        let highest = &mut self.values.0[count - 1];
        *highest = highest.max(value as f32);
        if reading.baseline.is_some() && self.baselines.is_none() {
            self.baselines = Some(Slots::unknown(count));
        }
        if let Some(baselines) = &mut self.baselines {
            baselines.0[count - 1] = reading.baseline.map_or(f32::NAN, |it| it as f32);
        }
        self.series.limit = if reading.baseline.is_none() { reading.limit } else { None };
    }
}

impl Ring {
    pub(crate) fn add(&mut self, unix_seconds: u32, report: &Report) {
        let slot = unix_seconds / SLOT_SECONDS;
        if self.times.pop_back_if(|last| *last / SLOT_SECONDS == slot).is_none() {
            for track in &mut self.tracks {
                track.values.advance();
                track.baselines.iter_mut().for_each(Slots::advance);
            }
        }
        if self.times.len() == SLOTS {
            self.times.pop_front();
        }
        self.times.push_back(unix_seconds);
        for reading in &report.signals.readings {
            if let Some(track) = self.track_for(reading, report)
                && let Some(value) = reading.value
            {
                track.note(value, reading);
            }
        }
    }

    /// A subject with a finding takes the place of one that has none, or has gone.
    fn track_for(&mut self, reading: &Reading, report: &Report) -> Option<&mut Track> {
        if let Some(at) = self.tracks.iter().position(|track| track.series.is_of(reading)) {
            return Some(&mut self.tracks[at]);
        }
        let weight = |series: &Series| {
            let is_there = report.signals.readings.iter().any(|it| series.is_of(it));
            let is_found =
                report.findings.iter().any(|it| series.subject.as_ref() == Some(&it.subject));
            (is_there, is_found)
        };
        let series = Series::like(reading);
        let rivals =
            || self.tracks.iter().enumerate().filter(|(_, it)| it.series.signal == reading.gauge);
        if rivals().count() == MOST_OF_A_GAUGE || self.tracks.len() == MOST_TRACKS {
            let (at, least) = rivals().rev().min_by_key(|(_, it)| weight(&it.series))?;
            if weight(&least.series) >= weight(&series) {
                return None;
            }
            self.tracks.remove(at);
        }
        let values = Slots::unknown(self.times.len());
        self.tracks.reserve_exact(1);
        Some(self.tracks.push_mut(Track { series, values, baselines: None }))
    }

    /// Those that were ever known, in the order of their gauges.
    pub(crate) fn series(&self) -> Vec<Series> {
        let filled = self.tracks.iter().map(|Track { series, values, baselines }| {
            let point = |(slot, &t): (usize, &u32)| {
                let baseline = baselines.as_ref().and_then(|it| it.at(slot));
                Some(Point { t: t.into(), value: values.at(slot)?, baseline })
            };
            let points = self.times.iter().enumerate().filter_map(point).collect();
            Series { points, ..series.clone() }
        });
        let mut all: Vec<_> = filled.filter(|series| !series.points.is_empty()).collect();
        all.sort_by_key(|series| series.signal);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Cause, Finding, Gauge};

    fn report(steal: Option<f64>, disks: &[&str], found: &str) -> Report {
        let disk = |name: &&str| Reading {
            subject: Some((*name).into()),
            ..Reading::of(Gauge::Await, 0.5)
        };
        let mut report = Report::default();
        report.signals.readings =
            disks.iter().map(disk).chain([Reading::of(Gauge::Steal, steal)]).collect();
        report.findings.push(Finding::new(Cause::SlowDisk, found, 1.0, String::new()));
        report
    }

    #[test]
    fn it_keeps_twenty_minutes_however_often_it_hears_and_leaves_the_unknown_out() {
        let mut ring = Ring::default();
        for second in 0..3600 {
            let steal = if second == 3003 { 0.75 } else { 0.5 };
            ring.add(second, &report((second < 3590).then_some(steal), &[], ""));
        }
        let [steal] = &ring.series()[..] else { panic!() };
        assert_eq!((steal.points.len(), steal.points[0].t, steal.peak()), (119, 2409, 0.75));
    }

    #[test]
    fn a_disk_with_a_finding_takes_a_place_but_not_the_history_that_was_there() {
        let (mut ring, disks) = (Ring::default(), ["a", "b", "c", "d"]);
        ring.add(0, &report(None, &disks, ""));
        ring.add(10, &report(None, &disks, "d"));
        let shown: Vec<_> = ring.series().iter().map(|it| (it.title(), it.points.len())).collect();
        assert_eq!(shown, [("a await".into(), 2), ("b await".into(), 2), ("d await".into(), 1)]);
    }

    #[test]
    fn a_baseline_that_comes_late_and_goes_again_stays_with_its_own_points() {
        let (mut ring, mut report) = (Ring::default(), report(Some(0.5), &[], ""));
        for slot in 0..130 {
            report.signals.readings[0].baseline = (slot == 128).then_some(0.25);
            ring.add(slot * SLOT_SECONDS, &report);
        }
        let points = ring.series().remove(0).points;
        let with_one: Vec<_> = points.iter().filter_map(|it| Some((it.t, it.baseline?))).collect();
        assert_eq!(with_one, [(1280, 0.25)]);
    }

    #[test]
    fn no_agent_can_grow_it_beyond_its_bound() {
        let (mut ring, mut report) = (Ring::default(), Report::default());
        let gauges = (0..100).map(|at| Gauge::from(&*format!("gauge-{at}")));
        report.signals.readings = gauges.map(|gauge| Reading::of(gauge, 1.0)).collect();
        ring.add(0, &report);
        assert_eq!(ring.series().len(), MOST_TRACKS);
    }
}
