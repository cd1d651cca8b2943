//! The rows of the result, for the terminal and for the page.

use crate::{
    backtest::{EpisodeOutcome, NodeOutcome, Outcome, PoolOutcome, RULES, Tally},
    cli::output::{or_dash, table},
    model::{
        Hardness,
        text::{age, clock, count, printable, some_of},
    },
};

const MOST_UNEVENTFUL_LISTED: usize = 20;
const TIME: &str = "%Y-%m-%d %H:%M";

pub(super) const POOLS: [&str; 9] = [
    "POOL",
    "NODES",
    "EPISODES",
    "IN BREACH",
    "TAINTS",
    "PEAK BUDGET",
    "WIDE EVENTS",
    "STEAL ALERTS",
    "DISK ALERTS",
];
pub(super) const NODES: [&str; 9] = [
    "NODE",
    "POOL",
    "OBSERVED",
    "EPISODES",
    "IN BREACH",
    "TAINTS",
    "STEAL ALERTS",
    "DISK ALERTS",
    "ADVICE ONLY",
];
pub(super) const EPISODES: [&str; 6] =
    ["MARKED AT", "LASTED", "NODE", "CAUSE", "TAINT", "EVIDENCE"];

pub(super) fn render(outcome: &Outcome, all: bool) -> String {
    let mut parts = vec![
        format!("{}\n{}\n", headline(outcome), period(outcome)),
        table("", POOLS, outcome.pools.iter().map(pool)),
    ];
    let quiet = outcome.nodes.iter().filter(|node| !node.is_eventful()).count();
    let lists_all = all || quiet <= MOST_UNEVENTFUL_LISTED;
    let listed = outcome.nodes.iter().filter(|node| lists_all || node.is_eventful());
    parts.push(table("", NODES, listed.map(node)));
    parts.extend(
        (!lists_all)
            .then(|| format!("Nothing happened on {}; --all lists them.\n", count(quiet, "node"))),
    );
    let episodes = episodes(outcome);
    parts.extend((!episodes.is_empty()).then(|| table("", EPISODES, episodes)));
    parts.push(table("", ["CANNOT JUDGE", "WHY"], limits(outcome)));
    parts.push(notes(outcome).flat_map(|note| [printable(&note), "\n".to_owned()]).collect());
    parts.join("\n")
}

pub(super) fn headline(outcome: &Outcome) -> String {
    let all: Tally = outcome.pools.iter().map(|pool| pool.tally).sum();
    let hurt = outcome.nodes.iter().filter(|node| !node.episodes.is_empty()).count();
    let caveat = if outcome.complete { "" } else { "Incomplete, since Prometheus left data out: " };
    format!(
        "{caveat}{} on {hurt} of {}, where the common alerts would have fired {}.",
        count(all.episode_count, "episode"),
        count(outcome.nodes.len(), "node"),
        count(all.alerts(), "time"),
    )
}

pub(super) fn period(Outcome { from, until, step_seconds, nodes, .. }: &Outcome) -> String {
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

pub(super) fn notes(outcome: &Outcome) -> impl Iterator<Item = String> {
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

pub(super) fn limits(outcome: &Outcome) -> impl Iterator<Item = [String; 2]> {
    outcome.cannot_judge.iter().map(|limit| {
        let causes: Vec<&str> = limit.causes.iter().map(Into::into).collect();
        [causes.join(", "), limit.reason.clone()]
    })
}

pub(super) fn pool(pool: &PoolOutcome) -> [String; 9] {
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

pub(super) fn node(node: &NodeOutcome) -> [String; 9] {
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
pub(super) fn episodes(outcome: &Outcome) -> Vec<[String; 6]> {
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
            episode
                .evidence
                .split_once(". ")
                .map_or(episode.evidence.clone(), |(measured, _)| format!("{measured}.")),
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
