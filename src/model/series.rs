use serde::{Deserialize, Serialize};

use super::{Gauge, Reading, Unit};

/// One signal through time, for people to look at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Series {
    pub signal: Gauge,
    /// A device name.
    pub subject: Option<String>,
    pub unit: Unit,
    /// A value above this is a finding.
    pub limit: Option<f64>,
    /// Oldest first. Where the signal was unknown there is none.
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Point {
    /// Unix seconds.
    pub t: i64,
    pub value: f64,
    pub baseline: Option<f64>,
}

impl Series {
    /// With no points yet.
    pub(crate) fn like(reading: &Reading) -> Self {
        Self {
            signal: reading.gauge,
            subject: reading.subject.as_deref().map(str::to_owned),
            unit: reading.unit,
            // One that follows a baseline is no straight line.
            limit: if reading.baseline.is_none() { reading.limit } else { None },
            points: Vec::new(),
        }
    }

    pub(crate) fn is_of(&self, reading: &Reading) -> bool {
        self.signal == reading.gauge && self.subject.as_deref() == reading.subject.as_deref()
    }
    pub(crate) fn title(&self) -> String {
        self.subject.as_ref().map_or(self.signal.to_string(), |it| format!("{it} {}", self.signal))
    }

    pub(crate) fn peak(&self) -> f64 {
        self.points.iter().map(|point| point.value).fold(0.0, f64::max)
    }

    /// The top of a plot. It leaves room above what is usual, so that noise does not look like news.
    pub(crate) fn ceiling(&self) -> f64 {
        let usual = self.points.iter().filter_map(|point| point.baseline).fold(0.0, f64::max);
        let least = match self.unit {
            Unit::Ratio => self.limit.map_or(1.0, |limit| (2.0 * limit).min(1.0)),
            Unit::Seconds if usual > 0.0 && usual < 1e-6 => 2.0 * usual,
            Unit::BytesPerSecond | Unit::PerSecond => usual.max(1.0),
            Unit::Seconds | Unit::Other(_) => {
                (3.0 * usual).max(self.limit.map_or(1e-3, |limit| 2.0 * limit))
            }
        };
        self.peak().max(least)
    }

    /// What its latest value is judged against, such as `limit 10%`.
    pub(crate) fn yardstick(&self) -> Option<String> {
        let usual = self.points.iter().rev().find_map(|point| point.baseline);
        let usual = usual.map(|usual| format!("usual {}", self.unit.show(usual)));
        usual.or_else(|| Some(format!("limit {}", self.unit.show(self.limit?))))
    }
}
