//! `status`. The page's overview is made of the same parts, with a heat map for the table of pools.

use super::plan::blockers;
use crate::{
    history::Incident,
    model::text::{age, count, percent},
    present::{
        Tone,
        document::{Block, Document, Link, Row},
        summary::{NodeSummary, Overview, PoolSummary, freezes_in_words},
    },
    rebalance::Step,
};

/// More would push the nodes that matter off the screen.
const MOST_HEALTHY_LISTED: usize = 20;
const MOST_ROWS: usize = 25;

/// `incidents` are the open ones, and `steps` those of the plan.
pub(crate) fn status_screen(
    overview: &Overview,
    incidents: &[Incident],
    steps: &[Step],
    lists_all: bool,
    now: i64,
) -> Document {
    let healthy = overview.nodes.iter().filter(|node| !node.needs_attention()).count();
    let unlisted = if lists_all || healthy <= MOST_HEALTHY_LISTED { 0 } else { healthy };
    let listed = overview.nodes.iter().filter(|node| unlisted == 0 || node.needs_attention());

    let mut blocks = banners(overview, steps, now);
    blocks.push(Block::table(usize::MAX, overview.pools.iter().map(pool)));
    blocks.push(node_list(listed, usize::MAX, now));
    blocks.extend(troubles(overview, incidents, now));
    blocks.push(Block::Paragraph(footer(overview, unlisted)));
    Document::of(blocks)
}

/// It stands above whatever `partywall demo` shows.
pub(crate) fn demo_banner(is_a_demo: bool) -> Block {
    let words = if is_a_demo {
        "This is a demo. Its nodes, pods and measurements are made up."
    } else {
        ""
    };
    Block::Banner(Tone::Warning, words.to_owned())
}

/// What concerns more than a node.
pub(crate) fn banners(overview: &Overview, steps: &[Step], now: i64) -> Vec<Block> {
    let alarm =
        |title, step: &Step| Block::Banner(Tone::Alarm, format!("{title}. {}", step.reason));
    let mut banners = vec![demo_banner(overview.demo)];
    banners.extend(
        overview.blockers.iter().filter(|it| it.pool.is_none()).map(|it| alarm("Blocked", it)),
    );
    banners.extend(
        steps.iter().filter(|it| it.is_of_a_wide_event()).map(|it| alarm("Wide event", it)),
    );
    banners.extend(
        freezes_in_words(&overview.freezes, now).map(|it| Block::Banner(Tone::Warning, it)),
    );
    banners.extend(
        freezes_in_words(&overview.later_freezes, now).map(|it| Block::Banner(Tone::Plain, it)),
    );
    banners.extend(overview.upkeep.missing_leader().map(|it| Block::Banner(Tone::Alarm, it)));
    let unmatched = overview.upkeep.unmatched_pools.iter();
    let unmatched = unmatched
        .map(|pool| format!("The pool {pool} matches no node, so its policy holds nowhere."));
    banners.extend(unmatched.map(|it| Block::Banner(Tone::Warning, it)));
    let config = &overview.config;
    banners.extend(config.refusals_in_words().into_iter().map(|it| Block::Banner(Tone::Alarm, it)));
    banners.extend(config.delays_in_words().into_iter().map(|it| Block::Banner(Tone::Warning, it)));
    banners
}

fn mixed_cpu_models(overview: &Overview) -> Block {
    let mixed = overview.pools.iter().filter(|pool| pool.cpu_models.len() > 1);
    let rows = mixed.flat_map(|PoolSummary { name, cpu_models, .. }| {
        cpu_models.iter().map(move |(model, nodes)| {
            let cells = [
                ("Pool", name.clone()),
                ("Nodes", nodes.to_string()),
                ("CPU model", model.clone()),
            ];
            Row::new(format!("{name}/{model}"), cells).linking("Pool", Link::Pool)
        })
    });
    let note = "The same work may take longer on some nodes of these pools.";
    Block::section("Mixed CPU models", note, Block::table(MOST_ROWS, rows))
}

pub(crate) fn node_list<'a>(
    nodes: impl IntoIterator<Item = &'a NodeSummary>,
    most: usize,
    now: i64,
) -> Block {
    let row = |node: &NodeSummary| {
        let cells = [
            ("Node", node.name.clone()),
            ("Pool", node.pool.clone()),
            ("State", node.state_in_words()),
            ("For", node.age(now)),
            ("Cause", node.worst_cause().map(|cause| cause.to_string()).unwrap_or_default()),
            ("Taint", node.taint.map(|taint| taint.to_string()).unwrap_or_default()),
            ("Evidence", node.measured().unwrap_or_default()),
        ];
        let row =
            Row::new(&node.name, cells).linking("Node", Link::Node).linking("Pool", Link::Pool);
        Row { tone: Tone::of(node.attention()), badge: Some(node.attention()), ..row }
    };
    Block::table(most, nodes.into_iter().map(row))
}

/// Who is hurt, what was ordered and what is blocked, in the order of the nodes. Then the pools
/// whose nodes are not alike.
pub(crate) fn troubles(overview: &Overview, incidents: &[Incident], now: i64) -> [Block; 4] {
    // A healthy node hurts nobody, unless its drain is still going on.
    let hurts = |it: &&Incident| it.cause().is_some() || it.hurt.to_move + it.hurt.blocked > 0;
    let open = incidents.iter().filter(|it| it.is_open() && !it.hurt.workloads.is_empty());
    let mut hurting: Vec<_> = open.filter(hurts).collect();
    hurting.sort_by_cached_key(|it| overview.nodes.iter().position(|node| node.name == it.node));
    let hurt = hurting.into_iter().map(|it| {
        let cells = [
            ("Node", it.node.clone()),
            ("Workloads", it.hurt.some_workloads()),
            ("Namespaces", it.hurt.some_namespaces()),
            ("Pods", it.pods_in_words()),
        ];
        Row::new(format!("{}/{}", it.node, it.id), cells).linking("Node", |_| it.link())
    });
    let orders = overview.nodes.iter().filter_map(|NodeSummary { name, order, .. }| {
        let cells = [("Node", name.clone()), ("Order", order.as_ref()?.with_time_left(now))];
        Some(Row::new(name, cells).linking("Node", Link::Node))
    });
    [
        Block::section("Who is hurt", "", Block::table(MOST_ROWS, hurt)),
        Block::section("By hand", "", Block::table(MOST_ROWS, orders)),
        blockers(overview.blockers.iter().filter(|step| step.pool.is_some())),
        mixed_cpu_models(overview),
    ]
}

fn pool(pool: &PoolSummary) -> Row {
    let causes = pool.ratio_by_cause().map(|(cause, ratio)| format!("{cause} {}", percent(ratio)));
    let of_most = pool.max_nodes.map(|most| format!(" of {most}")).unwrap_or_default();
    let cells = [
        ("Pool", pool.name.clone()),
        ("Kind", pool.kind.clone()),
        ("Nodes", format!("{}{of_most}", pool.nodes)),
        ("Breached", pool.breached_nodes.to_string()),
        ("Quarantined", pool.quarantined_nodes.to_string()),
        ("Unknown", pool.unknown_nodes.to_string()),
        ("Budget", format!("{} of {}", pool.budget_used, pool.budget)),
        ("Node time", age(pool.observed_seconds as i64)),
        ("Stolen", pool.stolen_ratio().map(percent).unwrap_or_default()),
        ("In breach", pool.breached_ratio().map(percent).unwrap_or_default()),
        ("By cause", causes.collect::<Vec<_>>().join(", ")),
    ];
    let tone = if pool.breached_nodes > 0 { Tone::Alarm } else { Tone::Plain };
    Row { tone, ..Row::new(&pool.name, cells) }
}

fn footer(Overview { mode, pools, nodes, blockers, .. }: &Overview, unlisted: usize) -> String {
    let mut modes = vec![format!("Mode {mode}")];
    for PoolSummary { name, mode, nodes, .. } in pools.iter().filter(|pool| pool.mode != *mode) {
        let doubt = if *nodes == 0 { " (which has no node: is its name right?)" } else { "" };
        modes.push(format!("{mode} in pool {name}{doubt}"));
    }
    let mut sentences = vec![modes.join(", ") + "."];
    if unlisted > 0 {
        sentences.push(format!("{} ok and not listed; --all lists them.", count(unlisted, "node")));
    }
    let is_blocked =
        |node: &&NodeSummary| blockers.iter().any(|it| it.node.as_ref() == Some(&node.name));
    if let Some(worst) =
        nodes.iter().find(is_blocked).or(nodes.first().filter(|it| it.needs_attention()))
    {
        sentences.push(format!("For what to do: partywall explain {}", worst.name));
    }
    sentences.join(" ")
}
