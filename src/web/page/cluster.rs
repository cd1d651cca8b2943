//! Every pool as a heat map, the nodes that need attention, and the plan.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use strum::VariantArray;

use crate::{
    config::Mode,
    history::Incident,
    model::{Cause, Code, text::count},
    present::{
        Attention, Block, Document, Headline, Link, NodeSummary, Overview, PoolSummary, banners,
        html::{badge, element_id, glyph, text},
        incident_list, node_list, steps_by_pool, troubles,
    },
    rebalance::{Action, Plan, Step},
};

/// With more nodes than this in view, tiles lose their names.
const MOST_NAMED: usize = 60;
/// With more than this, healthy nodes shrink.
const MOST_LARGE: usize = 400;
const MOST_ROWS: usize = 25;
const MOST_RECENT: usize = 5;
const MOST_ROWS_WHEN_ASKED: usize = 500;

pub(super) fn headline(overview: &Overview) -> String {
    let nodes = |attention| overview.nodes.iter().filter(|it| it.counts_as(attention)).count();
    let all = count(overview.nodes.len(), "node");
    let (breached, unknown) =
        (nodes(Attention::Breached), nodes(Attention::Silent) + nodes(Attention::Unknown));
    let mut headline = match (breached, unknown) {
        (0, 0) => format!("No breach on {all}"),
        (0, _) => format!("No breach seen on {all}"),
        _ => format!("{breached} of {all} breached"),
    };
    for attention in [Attention::Recovering, Attention::Silent, Attention::Unknown] {
        if nodes(attention) > 0 {
            headline = format!("{headline}, {} {attention}", nodes(attention));
        }
    }
    headline
}

/// Which nodes are in view.
#[derive(Debug, Default)]
pub(super) struct Narrowing {
    pub pool: Option<String>,
    pub attention: Option<Attention>,
    /// Each is part of a name, pool, zone, state or cause.
    pub words: String,
}

impl Narrowing {
    pub(super) fn finds(&self, description: &str) -> bool {
        let description = description.to_lowercase();
        self.words.to_lowercase().split_whitespace().all(|word| description.contains(word))
    }
}

/// `incidents` are the open ones, and those that have ended lately.
pub(super) fn render(
    mut overview: Overview,
    plan: &Plan,
    mut incidents: Vec<Incident>,
    wanted: &Narrowing,
    now: i64,
) -> Markup {
    let headline = Headline {
        words: headline(&overview),
        note: format!("mode {}", overview.mode),
        ..<_>::default()
    };
    let is_narrowed =
        wanted.pool.is_some() || wanted.attention.is_some() || !wanted.words.trim().is_empty();
    overview.nodes.retain(|node| {
        wanted.pool.as_ref().is_none_or(|pool| *pool == node.pool)
            && wanted.finds(&description(node))
    });
    let legend = legend(&overview.nodes, wanted);
    overview.nodes.retain(|node| wanted.attention.is_none_or(|it| node.counts_as(it)));
    let nodes: BTreeSet<_> = overview.nodes.iter().map(|node| node.name.clone()).collect();
    if is_narrowed {
        let pools: BTreeSet<_> = overview.nodes.iter().map(|node| node.pool.clone()).collect();
        overview.keep_pools(|pool| pools.contains(pool));
        overview.blockers.retain(|step| step.node.as_ref().is_none_or(|it| nodes.contains(it)));
        incidents.retain(|incident| nodes.contains(&incident.node));
    }
    let is_in_view = |step: &&Step| match (&step.node, &step.pool) {
        (Some(node), _) => nodes.contains(node),
        (None, Some(pool)) => overview.pools.iter().any(|it| it.name == *pool),
        (None, None) => true,
    };
    let mut steps: Vec<_> = plan.steps.iter().filter(is_in_view).cloned().collect();
    let mut refused: Vec<_> =
        plan.refused.iter().chain(&plan.would_stay).filter(is_in_view).cloned().collect();
    let above = Document::of(
        [Block::Headline(headline)].into_iter().chain(banners(&overview, &steps, now)),
    );

    let quarantined: BTreeSet<_> =
        overview.nodes.iter().filter(|it| it.is_quarantined()).map(|it| &it.name).collect();
    steps.retain(|step| match step.action {
        Action::Quarantine => !step.node.as_ref().is_some_and(|node| quarantined.contains(node)),
        Action::Advise => !matches!(step.code, Code::WideEvent | Code::Frozen),
        _ => true,
    });
    // The plan's own order follows the harm, which changes with each report.
    for steps in [&mut steps, &mut refused] {
        steps.sort_by(|a, b| (&a.node, &a.pod).cmp(&(&b.node, &b.pod)));
    }
    let listed: Vec<_> =
        overview.nodes.iter().filter(|it| is_narrowed || it.needs_attention()).collect();
    let (title, most) =
        if is_narrowed { ("Nodes", MOST_ROWS_WHEN_ASKED) } else { ("Needs attention", MOST_ROWS) };
    let mut below =
        vec![Block::section(title, listed.len().to_string(), node_list(listed, most, now))];
    below.extend(troubles(&overview, &incidents, now));
    below.push(Block::Section {
        title: "Plan".to_owned(),
        note: String::new(),
        blocks: steps_by_pool(&steps, &refused, &<_>::default()),
    });
    let ended = incidents.iter().filter(|incident| !incident.is_open());
    below.push(Block::section("Ended in the last day", "", incident_list(ended, MOST_RECENT, now)));
    html! {
        (above.html())
        @if is_narrowed { p { "Showing " (count(nodes.len(), "node")) ". " a #all href="./" { "Show all" } } }
        (legend)
        (heat_maps(&overview))
        (Document::of(below).html())
    }
}

fn heat_maps(Overview { mode, pools, nodes, .. }: &Overview) -> Markup {
    let mut by_pool: BTreeMap<_, _> =
        pools.iter().map(|pool| (&pool.name, (pool, Vec::new()))).collect();
    for node in nodes {
        by_pool.entry(&node.pool).and_modify(|(_, nodes)| nodes.push(node));
    }
    let size = match nodes.len() {
        nodes if nodes <= MOST_NAMED => "named",
        nodes if nodes <= MOST_LARGE => "large",
        _ => "small",
    };
    html! {
        div #pools class={ "pools " (size) } {
            @for (pool, nodes) in by_pool.values() { (heat_map(pool, *mode, nodes, size == "named")) }
        }
    }
}

fn description(node: &NodeSummary) -> String {
    let (zone, cause) = (node.zone.as_deref().unwrap_or_default(), node.worst_cause());
    let cause = cause.as_ref().map_or("", Cause::as_ref);
    format!("{} {} {zone} {} {} {cause}", node.name, node.pool, node.attention(), node.state)
}

fn legend(nodes: &[NodeSummary], wanted: &Narrowing) -> Markup {
    let narrowed_to = |attention: Attention| {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(wanted.pool.iter().map(|pool| ("pool", pool)));
        query.extend_pairs((!wanted.words.is_empty()).then_some(("q", &wanted.words)));
        format!("?{}", query.append_pair("standing", &attention.to_string()).finish())
    };
    html! {
        nav #legend .legend aria-label="Nodes by state" {
            @for &attention in Attention::VARIANTS {
                @let amount = nodes.iter().filter(|node| node.counts_as(attention)).count();
                @if amount > 0 || attention != Attention::Unmeasured {
                    a.none[amount == 0] id={ "legend-" (attention) } href=(narrowed_to(attention)) {
                        (badge(attention)) b { (amount) } (attention)
                    }
                }
            }
        }
        details #meanings {
            summary { "What these mean" }
            @for &attention in Attention::VARIANTS { p { (badge(attention)) b { (attention) } ": " (meaning(attention)) "." } }
            p { b { "budget" } ": how many of a pool's nodes are quarantined or unready, of those that may be." }
        }
    }
}

fn meaning(attention: Attention) -> &'static str {
    match attention {
        Attention::Breached => "its work loses time to a neighbour or a bad disk",
        Attention::Quarantined => {
            "the hard taint keeps new pods off. It counts as breached or recovering too, if it is"
        }
        Attention::Recovering => {
            "the cause is no longer seen, and the marks stay for the hold. Programs know it as probation"
        }
        Attention::Silent => "its agent does not report",
        Attention::Unknown => "its agent has no signal to judge by",
        Attention::Unmeasured => "it can run no agent, so it is not judged",
        Attention::Finding => "something is found that has not breached it",
        Attention::Warm => "a signal is halfway from what is usual to its limit",
        Attention::Ok => "the signals that it offers show no breach",
    }
}

fn heat_map(pool: &PoolSummary, mode: Mode, nodes: &[&NodeSummary], is_named: bool) -> Markup {
    let is_spent = pool.budget_used >= pool.budget;
    html! {
        section.pool.wide[nodes.len() > MOST_LARGE] id=(element_id("pool", &pool.name)) {
            h3 {
                a href=(Link::Pool(pool.name.clone()).address()) { (text(&pool.name)) }
                span.muted { (count(pool.nodes as usize, "node")) @if pool.kind != "shared" { ", " (text(&pool.kind)) } @if pool.mode != mode { ", mode " (pool.mode) } }
                span.budget.spent[is_spent] {
                    "budget " (pool.budget_used) " of " (pool.budget) @if is_spent { ", spent" }
                }
            }
            div.tiles {
                @for node in nodes {
                    @let (attention, cause) = (node.attention(), node.worst_cause());
                    a id=(element_id("tile", &node.name)) class={ "tile " (attention) } href=(Link::Node(node.name.clone()).address()) title={ (text(&node.name)) ": " (attention) @if let Some(cause) = cause { ", " (cause) } } {
                        @if is_named {
                            b { (text(&node.name)) }
                            span { (glyph(attention)) " " (caption(node)) }
                        } @else { (glyph(attention)) }
                    }
                }
            }
        }
    }
}

fn caption(node: &NodeSummary) -> String {
    let cause = if node.is_recovering() { None } else { node.worst_cause() };
    let words = cause.map_or(node.attention().to_string(), |cause| cause.to_string());
    let notes = [(node.paused, ", paused"), (node.cordoned, ", cordoned")];
    notes.into_iter().filter(|(is, _)| *is).fold(words, |words, (_, note)| words + note)
}
