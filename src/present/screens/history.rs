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
    let columns = &[
        "Pool",
        "Zone",
        "Machine type",
        "Node time",
        "CPU-hours stolen",
        "Of all CPU",
        "Disk time lost",
    ];
    Document::of([
        incident_list(&excerpt.incidents, MOST_ROWS, now),
        reach(excerpt, None, span),
        Block::section(
            "What neighbours on the hosts have cost",
            "in the node time that was watched, of the last seven days",
            Block::table(columns, MOST_ROWS, excerpt.costs.iter().map(cost)),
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
            clock(incident.began, "%b %d %H:%M"),
            incident.node.clone(),
            incident.pool.clone(),
            incident.cause_in_words(),
            incident.length(now),
            incident.harm_in_brief().unwrap_or_default(),
            incident.what_was_done(),
            incident.whether_it_helped().unwrap_or_default(),
        ];
        incident_row(incident, cells).linking(1, Link::Node)
    };
    let columns =
        &["Began (UTC)", "Node", "Pool", "Cause", "Lasted", "Time lost", "Done", "Did it help"];
    Block::table(columns, most, incidents.into_iter().map(row))
}

/// Its first cell links to the incident.
pub(super) fn incident_row(
    Incident { node, id, .. }: &Incident,
    cells: impl IntoIterator<Item = String>,
) -> Row {
    Row::new(format!("{node}/{id}"), cells)
        .linking(0, |_| Link::Incident { node: node.clone(), id: id.clone() })
}

/// What was not measured is a dash, and never zero.
fn cost(cost: &Cost) -> Row {
    let has_steal = cost.cpu_seconds > 0.0;
    let has_disks = cost.disk_observed_seconds > 0.0 || cost.lost_disk_seconds > 0.0;
    let cells = [
        cost.place.pool.clone(),
        or_dash(cost.place.zone.as_ref()),
        or_dash(cost.place.machine_type.as_ref()),
        age(cost.node_seconds as i64),
        or_dash(has_steal.then(|| format!("{:.2}", cost.stolen_cpu_seconds / 3600.0))),
        or_dash(has_steal.then(|| percent(cost.stolen_cpu_seconds / cost.cpu_seconds))),
        or_dash(has_disks.then(|| age(cost.lost_disk_seconds as i64))),
    ];
    Row::new(cells[..3].join(" "), cells)
}
