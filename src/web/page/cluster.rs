//! Every pool as a heat map, the nodes that need attention, and the plan.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use strum::VariantArray;

use super::{
    Wanted, history,
    parts::{badge, element_id, glyph, link, named, steps},
};
use crate::{
    config::Mode,
    history::Incident,
    model::{
        Code,
        text::{age, count},
    },
    rebalance::{
        Action, Plan, Step,
        overview::{Attention, MADE_UP, NodeSummary, Overview, PoolSummary},
    },
    web::html::{table, text},
};

const MOST_BLOCKERS: usize = 5;
/// With more nodes than this in view, tiles lose their names.
const MOST_NAMED: usize = 60;
/// With more than this, healthy nodes shrink.
const MOST_LARGE: usize = 400;
const MOST_ROWS: usize = 25;
const MOST_RECENT: usize = 5;
const MOST_ROWS_WHEN_ASKED: usize = 500;

pub(super) fn headline(overview: &Overview) -> String {
    let nodes = |standing| overview.nodes.iter().filter(|it| it.counts_as(standing)).count();
    let all = count(overview.nodes.len(), "node");
    let (breached, unknown) =
        (nodes(Attention::Breached), nodes(Attention::Silent) + nodes(Attention::Unknown));
    let mut headline = match (breached, unknown) {
        (0, 0) => format!("No breach on {all}"),
        (0, _) => format!("No breach seen on {all}"),
        _ => format!("{breached} of {all} breached"),
    };
    for standing in [Attention::Recovering, Attention::Silent, Attention::Unknown] {
        if nodes(standing) > 0 {
            headline = format!("{headline}, {} {standing}", nodes(standing));
        }
    }
    headline
}

/// `incidents` are the open ones, and those that have ended lately.
pub(super) fn render(
    overview: &Overview,
    plan: &Plan,
    incidents: &[Incident],
    wanted: &Wanted,
    now: i64,
) -> Markup {
    let words = wanted.q.to_lowercase();
    let is_wanted = |node: &&NodeSummary| {
        wanted.pool.as_ref().is_none_or(|pool| *pool == node.pool)
            && words.split_whitespace().all(|word| description(node).to_lowercase().contains(word))
    };
    let of_any_standing: Vec<_> = overview.nodes.iter().filter(is_wanted).collect();
    let mut nodes = of_any_standing.clone();
    nodes.retain(|node| wanted.standing.is_none_or(|standing| node.counts_as(standing)));
    let mut by_pool: BTreeMap<&str, Vec<&NodeSummary>> = BTreeMap::new();
    nodes.iter().for_each(|node| by_pool.entry(&node.pool).or_default().push(node));
    let is_narrowed =
        wanted.pool.is_some() || wanted.standing.is_some() || !words.trim().is_empty();
    let names: BTreeSet<_> = nodes.iter().map(|node| &node.name).collect();
    let is_in_view = |step: &&Step| match (&step.node, &step.pool) {
        (Some(node), _) => names.contains(node),
        (None, Some(pool)) => !is_narrowed || by_pool.contains_key(&**pool),
        (None, None) => true,
    };
    let quarantined: BTreeSet<_> =
        nodes.iter().filter(|it| it.is_quarantined()).map(|it| &it.name).collect();
    let is_to_come = |step: &&Step| match step.action {
        Action::Quarantine => !step.node.as_ref().is_some_and(|node| quarantined.contains(node)),
        Action::Advise => !matches!(step.code, Code::WideEvent | Code::Frozen),
        _ => true,
    };
    let (open, ended): (Vec<_>, Vec<_>) = (incidents.iter())
        .filter(|incident| !is_narrowed || names.contains(&incident.node))
        .partition(|incident| incident.is_open());
    let hurting: Vec<_> = open.into_iter().filter(|it| !it.hurt.workloads.is_empty()).collect();
    let mut pools: Vec<_> = overview.pools.iter().collect();
    pools.sort_by_key(|pool| &pool.name);
    let listed: Vec<_> =
        nodes.iter().filter(|node| is_narrowed || node.needs_attention()).collect();
    let size = match nodes.len() {
        nodes if nodes <= MOST_NAMED => "named",
        nodes if nodes <= MOST_LARGE => "large",
        _ => "small",
    };
    html! {
        @if overview.demo { p.banner { (MADE_UP) } }
        h1 { (headline(overview)) " " span.muted { "mode " (overview.mode) } }
        div #banners {
            @for freeze in &overview.freezes { p.banner { (text(&freeze.sentence(now))) } }
            @for step in plan.steps.iter().filter(is_in_view).filter(|it| it.is_of_a_wide_event()) {
                p.banner { b { "Wide event. " } (text(&step.reason)) }
            }
            @for step in overview.blockers.iter().filter(is_in_view).take(MOST_BLOCKERS) {
                p.banner { b { "Blocked" @if let Some(node) = &step.node { " on " (text(node)) } ". " } (text(&step.reason)) }
            }
        }
        @if is_narrowed {
            p { "Showing " (count(nodes.len(), "node")) ". " a #all href="./" { "Show all" } }
        }
        (legend(&of_any_standing, wanted))
        div #pools class={ "pools " (size) } {
            @for pool in pools {
                @let nodes = by_pool.get(&*pool.name).map(Vec::as_slice).unwrap_or_default();
                @if !is_narrowed || !nodes.is_empty() { (heat_map(pool, overview.mode, nodes, size == "named")) }
            }
        }
        @if !listed.is_empty() {
            section #nodes {
                h2 { @if is_narrowed { "Nodes " } @else { "Needs attention " } span.muted { (listed.len()) } }
                (table(
                    ["Node", "Pool", "State", "For", "Cause", "Taint", "Evidence"],
                    listed.iter().map(|node| row(node, now)),
                    if is_narrowed { MOST_ROWS_WHEN_ASKED } else { MOST_ROWS },
                ))
            }
        }
        (history::hurt(&hurting, MOST_ROWS))
        (steps("Plan", plan.steps.iter().filter(is_in_view).filter(is_to_come)))
        (steps("Refused", plan.refused.iter().chain(&plan.would_stay).filter(is_in_view)))
        (history::incidents("Ended in the last day", ended, MOST_RECENT, now))
    }
}

fn description(node: &NodeSummary) -> String {
    let (zone, cause) = (node.zone.as_deref().unwrap_or_default(), node.worst_cause());
    let cause = cause.map_or("", Into::into);
    format!("{} {} {zone} {} {} {cause}", node.name, node.pool, node.standing(), node.state)
}

fn legend(nodes: &[&NodeSummary], wanted: &Wanted) -> Markup {
    let narrowed_to = |standing: Attention| {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(wanted.pool.iter().map(|pool| ("pool", pool)));
        query.extend_pairs((!wanted.q.is_empty()).then_some(("q", &wanted.q)));
        format!("?{}", query.append_pair("standing", &standing.to_string()).finish())
    };
    html! {
        nav #legend .legend aria-label="Nodes by state" {
            @for &standing in Attention::VARIANTS {
                @let amount = nodes.iter().filter(|node| node.counts_as(standing)).count();
                @if amount > 0 || standing != Attention::Unmeasured {
                    a.none[amount == 0] id={ "legend-" (standing) } href=(narrowed_to(standing)) {
                        (badge(standing)) b { (amount) } (standing)
                    }
                }
            }
        }
        details #meanings {
            summary { "What these mean" }
            @for &standing in Attention::VARIANTS { p { (badge(standing)) b { (standing) } ": " (meaning(standing)) "." } }
            p { b { "budget" } ": how many of a pool's nodes are quarantined or unready, of those that may be." }
        }
    }
}

fn meaning(standing: Attention) -> &'static str {
    match standing {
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
        Attention::Warm => "steal or a disk's latency is halfway to its limit",
        Attention::Ok => "the signals that it offers show no breach",
    }
}

fn heat_map(pool: &PoolSummary, mode: Mode, nodes: &[&NodeSummary], is_named: bool) -> Markup {
    let is_spent = pool.budget_used >= pool.budget;
    html! {
        section.pool.wide[nodes.len() > MOST_LARGE] id=(element_id("pool", &pool.name)) {
            h3 {
                (named("pool", Some(&pool.name)))
                span.muted { (count(pool.nodes as usize, "node")) @if pool.kind != "shared" { ", " (text(&pool.kind)) } @if pool.mode != mode { ", mode " (pool.mode) } }
                span.budget.spent[is_spent] {
                    "budget " (pool.budget_used) " of " (pool.budget) @if is_spent { ", spent" }
                }
            }
            div.tiles {
                @for node in nodes {
                    @let (standing, cause) = (node.standing(), node.worst_cause());
                    a id=(element_id("tile", &node.name)) class={ "tile " (standing) } href=(link("node", &node.name))
                        title={ (text(&node.name)) ": " (standing) @if let Some(cause) = cause { ", " (cause) } } {
                        @if is_named {
                            b { (text(&node.name)) }
                            span { (glyph(standing)) " " (caption(node)) }
                        } @else { (glyph(standing)) }
                    }
                }
            }
        }
    }
}

fn caption(node: &NodeSummary) -> String {
    let cause = node.worst_cause().filter(|_| node.standing() != Attention::Recovering);
    let words = cause.map_or(node.standing().to_string(), |cause| cause.to_string());
    let notes = [(node.paused, ", paused"), (node.cordoned, ", cordoned")];
    notes.into_iter().filter(|(is, _)| *is).fold(words, |words, (_, note)| words + note)
}

fn row(node: &NodeSummary, now: i64) -> [Markup; 7] {
    let evidence = [node.order.as_ref().map(|order| order.with_time_left(now)), node.measured()];
    [
        html! {
            (badge(node.standing()))
            a id=(element_id("row", &node.name)) href=(link("node", &node.name)) { (text(&node.name)) }
        },
        named("pool", Some(&node.pool)),
        html! { (node.state_in_words()) },
        html! { (age(now - node.since)) },
        html! { @if let Some(cause) = node.worst_cause() { code { (cause) } } },
        text(node.taint.as_deref().unwrap_or_default()),
        text(&evidence.into_iter().flatten().collect::<Vec<_>>().join(" ")),
    ]
}
