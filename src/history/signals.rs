//! The signals that bear an incident out, thinned so that one of any length takes the same room.

use crate::model::{Cause, Episode, Point, Series};

const MOST_POINTS: usize = 120;

/// `recent` are the node's last minutes, which may overlap what is `kept`.
pub(super) fn extend(kept: &mut Vec<Series>, recent: Vec<Series>, episode: &Episode) {
    for series in recent.into_iter().filter(|series| bears_on(series, episode)) {
        let title = series.title();
        let at = kept.iter().position(|it| it.title() == title).unwrap_or_else(|| {
            kept.push(Series { points: Vec::new(), ..series.clone() });
            kept.len() - 1
        });
        let points = &mut kept[at].points;
        let last = points.last().map(|point| point.t);
        points.extend(series.points.iter().filter(|point| Some(point.t) > last).map(rounded));
        if points.len() > MOST_POINTS {
            *points = thinned(points);
        }
    }
}

fn bears_on(series: &Series, episode: &Episode) -> bool {
    match episode.cause {
        Cause::CpuSteal => matches!(&*series.signal, "steal" | "wake lateness"),
        Cause::NoisyPod => series.signal.ends_with("pressure"),
        _ => series.subject.as_ref() == Some(&episode.subject) || series.signal == "io pressure",
    }
}

/// To about half as many, each the mean of an equal time.
fn thinned(points: &[Point]) -> Vec<Point> {
    let (first, last) = (points[0].t, points[points.len() - 1].t);
    let width = 2 * (last - first) / MOST_POINTS.cast_signed() as i64 + 1;
    let spans = points.chunk_by(|a, b| (a.t - first) / width == (b.t - first) / width);
    let mean = |span: &[Point]| {
        let value = span.iter().map(|point| point.value).sum::<f64>() / span.len() as f64;
        rounded(&Point { value, ..span[span.len() - 1] })
    };
    spans.map(mean).collect()
}

/// Further digits are noise, which does not compress.
fn rounded(point: &Point) -> Point {
    let round = |value: f64| format!("{value:.2e}").parse().unwrap_or(value);
    Point { t: point.t, value: round(point.value), baseline: point.baseline.map(round) }
}
