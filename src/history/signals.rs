//! The signals that bear an incident out, thinned so that one of any length takes the same room.

use crate::model::{Episode, Point, Series};

/// An hour of reports.
const MOST_POINTS: usize = 360;
/// Seconds before its first sign, which show what was usual.
const LEAD_IN: i64 = 300;

/// `recent` are the node's last minutes, which may overlap what is `kept`.
pub(super) fn extend(kept: &mut Vec<Series>, recent: Vec<Series>, episode: &Episode, began: i64) {
    for series in recent.into_iter().filter(|series| bears_on(series, episode)) {
        let title = series.title();
        let at = kept.iter().position(|it| it.title() == title).unwrap_or_else(|| {
            kept.push(Series { points: Vec::new(), ..series.clone() });
            kept.len() - 1
        });
        let points = &mut kept[at].points;
        let last = points.last().map_or(began - LEAD_IN, |point| point.t);
        points.extend(series.points.iter().filter(|point| point.t > last).map(rounded));
        if points.len() > MOST_POINTS {
            *points = thinned(points);
        }
    }
}

fn bears_on(series: &Series, episode: &Episode) -> bool {
    // It is not known which gauges bear out a cause of a later release.
    let is_its_gauge =
        episode.cause.info().gauges.contains(&series.signal) || !episode.cause.is_known();
    is_its_gauge && series.subject.as_ref().is_none_or(|subject| *subject == episode.subject)
}

/// To about half as many, each the highest of an equal time.
fn thinned(points: &[Point]) -> Vec<Point> {
    let (first, last) = (points[0].t, points[points.len() - 1].t);
    let width = 2 * (last - first) / MOST_POINTS.cast_signed() as i64 + 1;
    let spans = points.chunk_by(|a, b| (a.t - first) / width == (b.t - first) / width);
    spans
        .filter_map(|span| span.iter().max_by(|a, b| a.value.total_cmp(&b.value)).copied())
        .collect()
}

/// Further digits are noise, which does not compress.
fn rounded(point: &Point) -> Point {
    let round = |value: f64| format!("{value:.2e}").parse().unwrap_or(value);
    Point { t: point.t, value: round(point.value), baseline: point.baseline.map(round) }
}
