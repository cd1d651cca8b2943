//! The result as one page.

use maud::{Markup, html};

use super::tables;
use crate::{
    backtest::{NodeOutcome, Outcome, POINTS},
    web::{
        html::{standalone, table, text},
        plot::plot,
    },
};

const MOST_PLOTTED: usize = 60;
const MOST_ROWS: usize = 5000;

pub(super) fn render(outcome: &Outcome) -> Markup {
    let eventful = outcome.nodes.iter().filter(|node| node.is_eventful()).count();
    let mut plotted: Vec<_> = outcome.nodes.iter().collect();
    plotted.sort_by_key(|node| !node.is_eventful());
    // A few quiet nodes show what usual looks like.
    plotted.truncate((eventful + 3).min(MOST_PLOTTED));
    let episodes = tables::episodes(outcome);
    let body = html! {
        header { span.brand { "partywall backtest" } span.muted { (tables::period(outcome)) } }
        h1 { (tables::headline(outcome)) }
        (section("Pools", tables::POOLS, outcome.pools.iter().map(tables::pool)))
        @if !episodes.is_empty() { (section("Episodes", tables::EPISODES, episodes)) }
        (section("What this data cannot judge", ["CAUSE", "WHY"], tables::limits(outcome)))
        @for node in plotted { (plots(node, outcome)) }
        (section("Nodes", tables::NODES, outcome.nodes.iter().map(tables::node)))
        @for note in tables::notes(outcome) { p.muted { (text(&note)) } }
    };
    standalone("partywall backtest", &body)
}

fn section<const N: usize>(
    title: &str,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Markup {
    let rows = rows.into_iter().map(|row| row.map(|cell| text(&cell)));
    html! { h2 { (title) } (table(header, rows, MOST_ROWS)) }
}

fn plots(node: &NodeOutcome, outcome: &Outcome) -> Markup {
    let span = outcome.from..outcome.until;
    let gap = 3 * ((span.end - span.start) / POINTS + 1).max(node.spacing());
    let episodes_of = |subject: &str| {
        let own = node.episodes.iter().filter(|episode| episode.subject == subject);
        own.map(|episode| episode.start..episode.end).collect::<Vec<_>>()
    };
    html! {
        h2 {
            (text(&node.name)) " "
            span.muted { (text(&node.pool)) @if !node.episodes.is_empty() { " · episodes are shaded" } }
        }
        div.plots {
            @for series in node.series() {
                (plot(&series, &span, gap, &episodes_of(series.subject.as_deref().unwrap_or("cpu"))))
            }
        }
    }
}
