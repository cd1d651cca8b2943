//! A series as SVG. Its lines differ in their dashes as well as their colour.

use maud::{Markup, html};

use super::Plot;
use crate::model::{
    Point,
    text::{clock, printable},
};

const LEFT: f64 = 72.0;
const RIGHT: f64 = 472.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = 108.0;

pub(super) fn figure(Plot { series, span, gap, shaded }: &Plot) -> Markup {
    let (ceiling, length) = (series.ceiling(), (span.end - span.start).max(1));
    let x =
        |t: i64| LEFT + (RIGHT - LEFT) * ((t - span.start) as f64 / length as f64).clamp(0.0, 1.0);
    let y = |value: f64| BOTTOM - (BOTTOM - TOP) * (value / ceiling).clamp(0.0, 1.0);
    let path = |of: fn(&Point) -> Option<f64>| {
        let mut last = None;
        let parts = series.points.iter().filter_map(|point| {
            let at = format!("{:.1} {:.1}", x(point.t), y(of(point)?));
            let joins = last.replace(point.t).is_some_and(|last| point.t - last <= *gap);
            // A stroke of no length is drawn as a dot.
            Some(if joins { format!("L{at}") } else { format!("M{at}h0") })
        });
        parts.collect::<Vec<_>>().concat()
    };
    let pattern = match length {
        ..600 => "%H:%M:%S",
        600..86_400 => "%H:%M",
        _ => "%b %d %H:%M",
    };
    let show = |value| series.unit.show(value);
    html! {
        figure {
            figcaption {
                b { (printable(&series.title())) }
                @if let Some(last) = series.points.last() { span { "last " (show(last.value)) } }
                span { "peak " (show(series.peak())) }
                @if let Some(yardstick) = series.yardstick() { span.yardstick { (yardstick) } }
            }
            svg viewBox="0 0 480 134" role="img" aria-label=(printable(&series.title())) {
                @for episode in shaded {
                    @let width = (x(episode.end) - x(episode.start)).max(2.0);
                    rect.episode x=(x(episode.start).round()) y=(TOP) width=(width.round()) height=(BOTTOM - TOP) {}
                }
                @for value in [0.0, ceiling / 2.0, ceiling] {
                    path.grid d={ "M" (LEFT) " " (y(value)) "H" (RIGHT) } {}
                    text x=(LEFT - 6.0) y=(y(value) + 4.0) text-anchor="end" {
                        @if value > 0.0 { (show(value)) } @else { "0" }
                    }
                }
                @if let Some(limit) = series.limit {
                    path.yardstick d={ "M" (LEFT) " " (y(limit).round()) "H" (RIGHT) } {}
                }
                path.yardstick d=(path(|point| point.baseline)) {}
                path.value d=(path(|point| Some(point.value))) {}
                text x=(LEFT) y="128" { (clock(span.start, pattern)) }
                text x=(RIGHT) y="128" text-anchor="end" { (clock(span.end, pattern)) " UTC" }
            }
        }
    }
}
