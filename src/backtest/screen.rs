//! The result, for the terminal and for the page.

use super::{EpisodeOutcome, NodeOutcome, Outcome, POINTS, PoolOutcome, RULES, Tally};
use crate::{
    model::{
        Cause, Series,
        marks::Hardness,
        text::{age, clock, count, first_sentence, some_of},
    },
    present::{Block, Document, Headline, Plot, Row, or_dash},
};

const MOST_UNEVENTFUL_LISTED: usize = 20;
const TIME: &str = "%Y-%m-%d %H:%M";
const MOST_PLOTTED: usize = 60;
/// These show what usual looks like.
const QUIET_PLOTTED: usize = 3;
const MOST_ROWS: usize = 5000;

const POOLS: &[&str] = &[
    "Pool",
    "Nodes",
    "Episodes",
    "In breach",
    "Taints",
    "Peak budget",
    "Wide events",
    "Steal alerts",
    "Disk alerts",
];
const NODES: &[&str] = &[
    "Node",
    "Pool",
    "Observed",
    "Episodes",
    "In breach",
    "Taints",
    "Steal alerts",
    "Disk alerts",
    "Advice only",
];
const EPISODES: &[&str] = &["Marked at", "Lasted", "Node", "Cause", "Taint", "Evidence"];

impl Outcome {
    pub(crate) fn screen(&self, lists_all: bool, with_plots: bool) -> Document {
        let (eventful, quiet): (Vec<_>, Vec<_>) =
            self.nodes.iter().partition(|it| it.is_eventful());
        let lists_all = lists_all || quiet.len() <= MOST_UNEVENTFUL_LISTED;
        let listed = self.nodes.iter().filter(|node| lists_all || node.is_eventful());
        let mut blocks = vec![
            Block::Headline(Headline {
                words: headline(self),
                subtitle: period(self),
                ..<_>::default()
            }),
            table(POOLS, self.pools.iter().map(pool)),
            table(NODES, listed.map(node)),
        ];
        if !lists_all {
            let nodes = count(quiet.len(), "node");
            blocks
                .push(Block::Paragraph(format!("Nothing happened on {nodes}; --all lists them.")));
        }
        blocks.push(table(EPISODES, episodes(self)));
        blocks.push(table(&["Cannot judge", "Why"], limits(self)));
        if with_plots {
            let plotted = eventful.into_iter().chain(quiet.into_iter().take(QUIET_PLOTTED));
            blocks.extend(plotted.take(MOST_PLOTTED).map(|node| plots(node, self)));
        }
        Document::of(blocks.into_iter().chain(notes(self).map(Block::Paragraph)))
    }
}

fn table<const N: usize>(
    columns: &'static [&str],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Block {
    Block::table(columns, MOST_ROWS, rows.into_iter().map(|cells| Row::new(cells.concat(), cells)))
}

fn plots(node: &NodeOutcome, outcome: &Outcome) -> Block {
    let span = outcome.from..outcome.until;
    let gap = 3 * ((span.end - span.start) / POINTS + 1).max(node.spacing());
    let plot = |series: Series| {
        let subject = series.subject.as_deref().unwrap_or("cpu");
        let own = node.episodes.iter().filter(|episode| episode.subject == subject);
        Plot { shaded: own.map(|it| it.start..it.end).collect(), series, span: span.clone(), gap }
    };
    let shading = if node.episodes.is_empty() { "" } else { " · episodes are shaded" };
    let plots = Block::Plots(node.series().into_iter().map(plot).collect());
    Block::section(&node.name, format!("{}{shading}", node.pool), plots)
}

fn headline(outcome: &Outcome) -> String {
    let all: Tally = outcome.pools.iter().map(|pool| pool.tally).sum();
    let hurt = outcome.nodes.iter().filter(|node| !node.episodes.is_empty()).count();
    let caveat = if outcome.complete { "" } else { "Incomplete, since Prometheus left data out: " };
    format!(
        "{caveat}{} on {hurt} of {}, where the common alerts would have fired {}",
        count(all.episode_count, "episode"),
        count(outcome.nodes.len(), "node"),
        count(all.alerts(), "time"),
    )
}

fn period(Outcome { from, until, step_seconds, nodes, .. }: &Outcome) -> String {
    let longest = nodes.iter().map(|node| node.tally.observed_seconds).max().unwrap_or(0);
    let shortfall = if 2 * longest < until - from {
        format!(" No node has more than {} of history in that time.", age(longest))
    } else {
        String::new()
    };
    format!(
        "From {} to {} UTC, at a step of {}.{shortfall}",
        clock(*from, TIME),
        clock(*until, TIME),
        age(*step_seconds)
    )
}

fn notes(outcome: &Outcome) -> impl Iterator<Item = String> {
    let warnings = outcome.warnings.iter().map(|warning| format!("Prometheus warns: {warning}"));
    let strays = outcome.nodes.iter().filter(|node| !node.has_a_known_pool);
    let strays: Vec<_> = strays.map(|node| &node.name).collect();
    let of_pools = (!strays.is_empty()).then(|| {
        format!(
            "The pool is not known for {}, so they share the pool default and its budget. Pools \
             come from the Nodes of the kubeconfig or of --nodes, whose names must match.",
            some_of(&strays)
        )
    });
    [RULES.to_owned()].into_iter().chain(of_pools).chain(warnings)
}

fn limits(outcome: &Outcome) -> impl Iterator<Item = [String; 2]> {
    outcome.cannot_judge.iter().map(|limit| {
        let causes: Vec<&str> = limit.causes.iter().map(Cause::as_ref).collect();
        [causes.join(", "), limit.reason.clone()]
    })
}

fn pool(pool: &PoolOutcome) -> [String; 9] {
    [
        within(&pool.cluster, &pool.name),
        pool.nodes.to_string(),
        pool.tally.episode_count.to_string(),
        time(pool.tally.breached_seconds),
        taints(&pool.tally),
        format!("{} of {}", pool.peak_budget_used, pool.budget),
        pool.wide_events.to_string(),
        pool.tally.steal_alerts.to_string(),
        pool.tally.disk_alerts.to_string(),
    ]
}

fn node(node: &NodeOutcome) -> [String; 9] {
    let advice =
        node.advice_seconds.iter().map(|(cause, seconds)| format!("{cause} {}", age(*seconds)));
    [
        node.name.clone(),
        within(&node.cluster, &node.pool),
        time(node.tally.observed_seconds),
        node.tally.episode_count.to_string(),
        time(node.tally.breached_seconds),
        taints(&node.tally),
        node.tally.steal_alerts.to_string(),
        node.tally.disk_alerts.to_string(),
        or_dash(Some(advice.collect::<Vec<_>>().join(", "))),
    ]
}

/// Oldest first.
fn episodes(outcome: &Outcome) -> Vec<[String; 6]> {
    let mut all: Vec<_> = outcome
        .nodes
        .iter()
        .flat_map(|node| node.episodes.iter().map(move |it| (node, it)))
        .collect();
    all.sort_by_key(|(node, episode)| (episode.start, &node.name));
    let row = |(node, episode): (&NodeOutcome, &EpisodeOutcome)| {
        let cut_off = if episode.released.is_none() { "+" } else { "" };
        let taint =
            episode.taint.map_or("none", |it| if it == Hardness::Hard { "hard" } else { "soft" });
        [
            clock(episode.start, TIME),
            format!("{}{cut_off}", age(episode.end - episode.start)),
            node.name.clone(),
            episode.cause.to_string(),
            episode.refused.as_ref().map_or(taint.to_owned(), |why| format!("{taint} ({why})")),
            first_sentence(&episode.evidence).to_owned(),
        ]
    };
    all.into_iter().map(row).collect()
}

fn within(cluster: &str, pool: &str) -> String {
    if cluster.is_empty() { pool.to_owned() } else { format!("{cluster}/{pool}") }
}

fn time(seconds: i64) -> String {
    or_dash((seconds > 0).then(|| age(seconds)))
}

fn taints(tally: &Tally) -> String {
    let kinds = [(tally.hard_taints, "hard"), (tally.soft_taints, "soft")];
    let kinds: Vec<_> =
        kinds.iter().filter(|(n, _)| *n > 0).map(|(n, kind)| format!("{n} {kind}")).collect();
    or_dash(
        (!kinds.is_empty())
            .then(|| format!("{}, for {}", kinds.join(" and "), age(tally.tainted_seconds))),
    )
}
