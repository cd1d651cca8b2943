//! `history`, and the page's lists of incidents.

use super::{
    costs::{Prices, cost_summary},
    incident::incident_screen,
};
use crate::{
    history::{Excerpt, Incident, Query},
    model::text::{clock, count},
    present::document::{Block, Document, Link, Row},
};

const MOST_ROWS: usize = 1000;

pub(crate) fn history_screen(
    excerpt: &Excerpt,
    query: &Query,
    prices: &Prices,
    now: i64,
) -> Document {
    let incidents = [incident_list(&excerpt.incidents, MOST_ROWS, now), reach(excerpt, query, now)];
    Document::of(incidents.into_iter().chain(cost_summary(excerpt, prices)))
}

/// Each incident of one node in full, oldest first.
pub(crate) fn history_of_a_node(excerpt: &Excerpt, query: &Query, now: i64) -> Document {
    let incidents = excerpt.incidents.iter().rev().flat_map(|it| incident_screen(it, now).blocks);
    Document::of([reach(excerpt, query, now)].into_iter().chain(incidents))
}

fn reach(excerpt: &Excerpt, query: &Query, now: i64) -> Block {
    if excerpt.incidents.is_empty() {
        return Block::Paragraph(excerpt.absence_in_words(query, now));
    }
    let incidents = count(excerpt.incidents.len(), "incident");
    let watched = excerpt.reach.time_in_words(query.period, now);
    let dropped = excerpt.dropped_in_words().map(|it| format!(" {it}")).unwrap_or_default();
    Block::Paragraph(format!("{incidents} {watched}.{dropped}"))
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
