//! The time that work has lost so far, under each approach, as SVG.

use super::{
    schedule::{Pool, Schedule},
    score::Score,
    site::Approach,
};

const LEFT: f64 = 60.0;
const RIGHT: f64 = 780.0;
const TOP: f64 = 35.0;
const BOTTOM: f64 = 300.0;

pub(super) fn svg(schedule: &Schedule, scores: &[(Approach, Score)]) -> String {
    let length = schedule.end - schedule.start;
    let most = scores.iter().map(|(_, score)| score.lost()).fold(0.0, f64::max);
    let x = |seconds: f64| LEFT + (RIGHT - LEFT) * seconds / length;
    let y = |lost: f64| BOTTOM - (BOTTOM - TOP) * lost / most;
    let mut parts = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 385" font-family="sans-serif" font-size="12">"#.to_owned(),
        r#"<rect width="900" height="385" fill="white"/>"#.to_owned(),
        label(LEFT, 18.0, "start", "Seconds that all programs have lost so far"),
    ];
    for lost in (0..=most as u32).step_by(1000).map(f64::from) {
        parts.push(format!(r#"<path d="M{LEFT} {:.0}H{RIGHT}" stroke="gainsboro"/>"#, y(lost)));
        parts.push(label(LEFT - 6.0, y(lost) + 4.0, "end", &lost.to_string()));
    }
    for minute in (0..=length as u32 / 60).step_by(5).map(f64::from) {
        parts.push(label(x(60.0 * minute), BOTTOM + 16.0, "middle", &format!("{minute} min")));
    }
    for episode in &schedule.episodes {
        let [from, to] = [episode.time.start, episode.time.end].map(|it| x(it - schedule.start));
        let row = BOTTOM + if episode.pool == Pool::Games { 44.0 } else { 72.0 };
        parts.push(format!(
            r#"<path d="M{from:.0} {row}H{to:.0}" stroke="gray" stroke-width="4"/>"#
        ));
        parts.push(label(from.midpoint(to), row - 6.0, "middle", episode.trouble.name()));
    }
    let mut highest_first: Vec<_> = scores.iter().collect();
    highest_first.sort_by(|a, b| b.1.lost().total_cmp(&a.1.lost()));
    let mut label_at = 0.0_f64;
    for (approach, score) in highest_first {
        let mut so_far = 0.0;
        let points = score.lost_by_second.chunks(10).enumerate().map(|(at, lost)| {
            so_far += lost.iter().sum::<f64>();
            format!("{:.0},{:.1}", x((10 * at + lost.len()) as f64), y(so_far))
        });
        let (points, colour) = (points.collect::<Vec<_>>().join(" "), colour(*approach));
        parts.push(format!(
            r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>"#
        ));
        label_at = (label_at + 14.0).max(y(score.lost()) + 4.0);
        let name = label(RIGHT + 8.0, label_at, "start", approach.name());
        parts.push(format!(r#"<g fill="{colour}">{name}</g>"#));
    }
    parts.join("\n") + "\n</svg>\n"
}

fn label(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!(r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}">{text}</text>"#)
}

fn colour(approach: Approach) -> &'static str {
    match approach {
        Approach::Nothing => "dimgray",
        Approach::Recipe => "chocolate",
        Approach::Taint => "mediumpurple",
        Approach::Rebalance => "teal",
    }
}
