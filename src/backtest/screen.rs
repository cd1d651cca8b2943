//! The result, for the terminal and for the page.

use super::{EpisodeOutcome, NodeOutcome, Outcome, POINTS, PoolOutcome, RULES, Tally};
use crate::{
    backtest::outcome::Limit,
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
            Block::table(MOST_ROWS, self.pools.iter().map(pool)),
            Block::table(MOST_ROWS, listed.map(node)),
        ];
        if !lists_all {
            let nodes = count(quiet.len(), "node");
            blocks
                .push(Block::Paragraph(format!("Nothing happened on {nodes}; --all lists them.")));
        }
        blocks.push(Block::table(MOST_ROWS, episodes(self)));
        blocks.push(Block::table(MOST_ROWS, self.cannot_judge.iter().map(limit)));
        if with_plots {
            let plotted = eventful.into_iter().chain(quiet.into_iter().take(QUIET_PLOTTED));
            blocks.extend(plotted.take(MOST_PLOTTED).map(|node| plots(node, self)));
        }
        Document::of(blocks.into_iter().chain(notes(self).map(Block::Paragraph)))
    }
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

fn limit(Limit { causes, reason }: &Limit) -> Row {
    let causes: Vec<&str> = causes.iter().map(Cause::as_ref).collect();
    Row::new(reason, [("Cannot judge", causes.join(", ")), ("Why", reason.clone())])
}

fn pool(pool: &PoolOutcome) -> Row {
    let cells = [
        ("Pool", within(&pool.cluster, &pool.name)),
        ("Nodes", pool.nodes.to_string()),
        ("Episodes", pool.tally.episode_count.to_string()),
        ("In breach", time(pool.tally.breached_seconds)),
        ("Taints", taints(&pool.tally)),
        ("Peak budget", format!("{} of {}", pool.peak_budget_used, pool.budget)),
        ("Wide events", pool.wide_events.to_string()),
        ("Steal alerts", pool.tally.steal_alerts.to_string()),
        ("Disk alerts", pool.tally.disk_alerts.to_string()),
    ];
    Row::new(within(&pool.cluster, &pool.name), cells)
}

fn node(node: &NodeOutcome) -> Row {
    let advice = node.advice_seconds.iter().map(|(cause, it)| format!("{cause} {}", age(*it)));
    let cells = [
        ("Node", node.name.clone()),
        ("Pool", within(&node.cluster, &node.pool)),
        ("Observed", time(node.tally.observed_seconds)),
        ("Episodes", node.tally.episode_count.to_string()),
        ("In breach", time(node.tally.breached_seconds)),
        ("Taints", taints(&node.tally)),
        ("Steal alerts", node.tally.steal_alerts.to_string()),
        ("Disk alerts", node.tally.disk_alerts.to_string()),
        ("Advice only", advice.collect::<Vec<_>>().join(", ")),
    ];
    Row::new(within(&node.cluster, &node.name), cells)
}

/// Oldest first.
fn episodes(outcome: &Outcome) -> Vec<Row> {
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
        let why = episode.refused.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
        let cells = [
            ("Marked at", clock(episode.start, TIME)),
            ("Lasted", format!("{}{cut_off}", age(episode.end - episode.start))),
            ("Node", node.name.clone()),
            ("Cause", episode.cause.to_string()),
            ("Taint", format!("{taint}{why}")),
            ("Evidence", first_sentence(&episode.evidence).to_owned()),
        ];
        Row::new(format!("{} {}", node.name, episode.start), cells)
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
