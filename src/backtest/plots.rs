//! A node's signals at the width of a plot. Each point is the worst of the time that it stands for.

use crate::{
    model::{Cause, Point, Report, Series},
    prometheus::Grid,
};

pub(crate) const POINTS: i64 = 400;
/// Unless a further one has a finding.
const MOST_LINES: usize = 9;

/// The number of the point, its value, and its baseline.
type Line = Vec<(u16, f32, Option<f32>)>;

#[derive(Debug)]
pub(crate) struct Plots {
    grid: Grid,
    lines: Vec<(Series, Line)>,
}

impl Plots {
    pub(super) fn new(grid: Grid) -> Self {
        Self { grid, lines: Vec::new() }
    }

    pub(super) fn add(&mut self, at: i64, Report { signals, findings, .. }: &Report) {
        let number = ((at - self.grid.start) / self.width()).clamp(0, POINTS) as u16;
        for reading in &signals.readings {
            let Some(value) = reading.value else { continue };
            let point = (number, value as f32, reading.baseline.map(|it| it as f32));
            if let Some((_, line)) = self.lines.iter_mut().find(|(it, _)| it.is_of(reading)) {
                match line.last_mut().filter(|last| last.0 == number) {
                    Some(last) if last.1 < point.1 => *last = point,
                    Some(_) => {}
                    None => line.push(point),
                }
                continue;
            }
            let is_found = findings
                .iter()
                .any(|it| it.cause.breaches() && reading.subject.as_deref() == Some(&it.subject));
            let bears_one_out = Cause::known().any(|it| it.info().gauges.contains(&reading.gauge));
            if bears_one_out && (self.lines.len() < MOST_LINES || is_found) {
                self.lines.push((Series::like(reading), vec![point]));
            }
        }
    }

    pub(super) fn series(&self) -> impl Iterator<Item = Series> {
        let point = |&(number, value, baseline): &(u16, f32, Option<f32>)| Point {
            t: self.grid.start + i64::from(number) * self.width(),
            value: value.into(),
            baseline: baseline.map(f64::from),
        };
        (self.lines.iter()).map(move |(series, line)| Series {
            points: line.iter().map(point).collect(),
            ..series.clone()
        })
    }

    fn width(&self) -> i64 {
        (self.grid.end - self.grid.start) / POINTS + 1
    }
}
