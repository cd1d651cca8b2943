//! A node's signals at the width of a plot. Each point is the worst of the time that it stands for.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    model::{Point, Report, Series, Unit},
    prometheus::Grid,
};

pub(crate) const POINTS: i64 = 400;
const MOST_DISKS: usize = 8;

/// The number of the point, its value, and its baseline.
type Line = Vec<(u16, f32, Option<f32>)>;

#[derive(Debug)]
pub(crate) struct Plots {
    grid: Grid,
    pub(super) steal_limit: f64,
    steal: Line,
    disks: BTreeMap<Arc<str>, Line>,
}

impl Plots {
    pub(super) fn new(grid: Grid, steal_limit: f64) -> Self {
        Self { grid, steal_limit, steal: Line::new(), disks: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, at: i64, Report { signals, findings, .. }: &Report) {
        let number = ((at - self.grid.start) / self.width()).clamp(0, POINTS) as u16;
        let add = |line: &mut Line, value: f64, baseline: Option<f64>| {
            let point = (number, value as f32, baseline.map(|it| it as f32));
            match line.last_mut().filter(|last| last.0 == number) {
                Some(last) if last.1 < point.1 => *last = point,
                Some(_) => {}
                None => line.push(point),
            }
        };
        signals.cpu.steal_ratio.into_iter().for_each(|ratio| add(&mut self.steal, ratio, None));
        for disk in &signals.disks {
            let has_room = self.disks.len() < MOST_DISKS
                || self.disks.contains_key(&disk.name)
                || findings.iter().any(|it| it.cause.breaches() && *it.subject == *disk.name);
            if let Some(latency) = disk.await_seconds().filter(|_| has_room) {
                add(
                    self.disks.entry(Arc::clone(&disk.name)).or_default(),
                    latency,
                    disk.baseline_await_seconds,
                );
            }
        }
    }

    pub(super) fn series(&self) -> impl Iterator<Item = Series> {
        let points = |line: &Line| {
            let point = |&(number, value, baseline): &(u16, f32, Option<f32>)| Point {
                t: self.grid.start + i64::from(number) * self.width(),
                value: value.into(),
                baseline: baseline.map(f64::from),
            };
            line.iter().map(point).collect()
        };
        let limit = Some(self.steal_limit);
        let steal = Series {
            signal: "steal".into(),
            subject: None,
            unit: Unit::Ratio,
            limit,
            points: points(&self.steal),
        };
        let disks = self.disks.iter().map(move |(name, line)| Series {
            signal: "await".into(),
            subject: Some(name.to_string()),
            unit: Unit::Seconds,
            limit: None,
            points: points(line),
        });
        [steal].into_iter().chain(disks).filter(|series| !series.points.is_empty())
    }

    fn width(&self) -> i64 {
        (self.grid.end - self.grid.start) / POINTS + 1
    }
}
