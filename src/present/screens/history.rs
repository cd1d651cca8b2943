//! `history`, and the page's lists of incidents.

use super::incident::incident_screen;
use crate::{
    history::{Cost, Excerpt, Incident},
    model::text::{age, clock, percent},
    present::{
        document::{Block, Document, Link, Row},
        text::or_dash,
    },
};

const MOST_ROWS: usize = 1000;

/// `span` is how far back was asked for, in seconds.
pub(crate) fn history_screen(excerpt: &Excerpt, span: Option<i64>, now: i64) -> Document {
    Document::of([
        incident_list(&excerpt.incidents, MOST_ROWS, now),
        reach(excerpt, None, span),
        Block::section(
            "What neighbours on the hosts have cost",
            "in the node time that was watched, of the last seven days",
            Block::table(MOST_ROWS, excerpt.costs.iter().map(cost)),
        ),
    ])
}

/// Each incident of one node in full, oldest first.
pub(crate) fn history_of_a_node(excerpt: &Excerpt, node: &str, span: i64, now: i64) -> Document {
    let incidents = excerpt.incidents.iter().rev().flat_map(|it| incident_screen(it, now).blocks);
    Document::of([reach(excerpt, Some(node), Some(span))].into_iter().chain(incidents))
}

fn reach(excerpt: &Excerpt, node: Option<&str>, span: Option<i64>) -> Block {
    Block::Paragraph(match excerpt.incidents[..] {
        [] => excerpt.absence_in_words(node, span),
        _ => excerpt.dropped_in_words().unwrap_or_default(),
    })
}

pub(crate) fn incident_list<'a>(
    incidents: impl IntoIterator<Item = &'a Incident>,
    most: usize,
    now: i64,
) -> Block {
    let row = |incident: &Incident| {
        let cells = [
            ("Began (UTC)", clock(incident.began, "%b %d %H:%M")),
            ("Node", incident.node.clone()),
            ("Pool", incident.pool.clone()),
            ("Cause", incident.cause_in_words()),
            ("Lasted", incident.length(now)),
            ("Time lost", incident.harm_in_brief().unwrap_or_default()),
            ("Done", incident.what_was_done()),
            ("Did it help", incident.whether_it_helped().unwrap_or_default()),
        ];
        let row = Row::new(format!("{}/{}", incident.node, incident.id), cells);
        row.linking("Began (UTC)", |_| incident.link()).linking("Node", Link::Node)
    };
    Block::table(most, incidents.into_iter().map(row))
}

/// What was not measured is a dash, and never zero.
fn cost(cost: &Cost) -> Row {
    let has_steal = cost.cpu_seconds > 0.0;
    let has_disks = cost.disk_observed_seconds > 0.0 || cost.lost_disk_seconds > 0.0;
    let when = |is_measured: bool, text: String| or_dash(is_measured.then_some(text));
    let others = cost
        .other_lost_seconds
        .iter()
        .map(|(cause, lost)| format!("{cause} {}", age(*lost as i64)));
    let cells = [
        ("Pool", cost.place.pool.clone()),
        ("Zone", cost.place.zone.clone().unwrap_or_default()),
        ("Machine type", cost.place.machine_type.clone().unwrap_or_default()),
        ("Node time", age(cost.node_seconds as i64)),
        ("CPU-hours stolen", when(has_steal, format!("{:.2}", cost.stolen_cpu_seconds / 3600.0))),
        ("Of all CPU", when(has_steal, percent(cost.stolen_cpu_seconds / cost.cpu_seconds))),
        ("Disk time lost", when(has_disks, age(cost.lost_disk_seconds as i64))),
        ("Other time lost", others.collect::<Vec<_>>().join(", ")),
    ];
    Row::new(format!("{:?}", cost.place), cells)
}
