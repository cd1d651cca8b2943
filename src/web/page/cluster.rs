//! Every pool as a heat map, the nodes that need attention, and the plan.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use strum::VariantArray;

use super::{
    Wanted,
    parts::{badge, glyph, link, named, steps},
};
use crate::{
    config::Mode,
    model::text::{age, count},
    rebalance::{
        Plan, Step,
        overview::{MADE_UP, NodeSummary, Overview, PoolSummary, Standing},
    },
    web::html::{table, text},
};

const MOST_BLOCKERS: usize = 5;
/// With more nodes than this in view, tiles lose their names.
const MOST_NAMED: usize = 60;
/// With more than this, healthy nodes shrink.
const MOST_LARGE: usize = 400;
const MOST_ROWS: usize = 25;
const MOST_ROWS_WHEN_ASKED: usize = 500;

pub(super) fn headline(overview: &Overview) -> String {
    let nodes = |is: fn(&&NodeSummary) -> bool| overview.nodes.iter().filter(is).count();
    let all = count(overview.nodes.len(), "node");
    match (nodes(|it| it.state.is_breached()), nodes(|it| it.standing() <= Standing::Unknown)) {
        (0, 0) => format!("No breach on {all}"),
        (0, unknown) => format!("No breach seen, and {unknown} of {all} unknown"),
        (breached, _) => format!("{breached} of {all} breached"),
    }
}

pub(super) fn render(overview: &Overview, plan: &Plan, wanted: &Wanted, now: i64) -> Markup {
    let words = wanted.q.to_lowercase();
    let is_wanted = |node: &&NodeSummary| {
        wanted.pool.as_ref().is_none_or(|pool| *pool == node.pool)
            && wanted.standing.as_ref().is_none_or(|it| *it == node.standing().to_string())
            && words.split_whitespace().all(|word| description(node).to_lowercase().contains(word))
    };
    let nodes: Vec<_> = overview.nodes.iter().filter(is_wanted).collect();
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
    let (banners, planned): (Vec<_>, Vec<_>) =
        (plan.steps.iter().filter(is_in_view)).partition(|step| step.is_of_a_wide_event());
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
        @for step in banners { p.banner { b { "Wide event. " } (text(&step.reason)) } }
        @for step in overview.blockers.iter().filter(is_in_view).take(MOST_BLOCKERS) {
            p.banner { b { "Blocked" @if let Some(node) = &step.node { " on " (text(node)) } ". " } (text(&step.reason)) }
        }
        @if is_narrowed {
            p { "Showing " (count(nodes.len(), "node")) ". " a href="./" { "Show all" } }
        }
        (legend(&nodes))
        div class={ "pools " (size) } {
            @for pool in &overview.pools {
                @let nodes = by_pool.get(&*pool.name).map(Vec::as_slice).unwrap_or_default();
                @if !is_narrowed || !nodes.is_empty() { (heat_map(pool, overview.mode, nodes, size == "named")) }
            }
        }
        @if !listed.is_empty() {
            h2 { @if is_narrowed { "Nodes " } @else { "Needs attention " } span.muted { (listed.len()) } }
            (table(
                ["Node", "Pool", "State", "For", "Cause", "Taint", "Evidence"],
                listed.iter().map(|node| row(node, now)),
                if is_narrowed { MOST_ROWS_WHEN_ASKED } else { MOST_ROWS },
            ))
        }
        (steps("Plan", planned))
        (steps("Refused", plan.refused.iter().filter(is_in_view)))
    }
}

fn description(node: &NodeSummary) -> String {
    let (zone, cause) = (node.zone.as_deref().unwrap_or_default(), node.worst_cause());
    let cause = cause.map_or("", Into::into);
    format!("{} {} {zone} {} {} {cause}", node.name, node.pool, node.standing(), node.state)
}

fn legend(nodes: &[&NodeSummary]) -> Markup {
    html! {
        nav.legend aria-label="Nodes by state" {
            @for &standing in Standing::VARIANTS {
                @let amount = nodes.iter().filter(|node| node.standing() == standing).count();
                @if amount > 0 || standing != Standing::Unmeasured {
                    a.none[amount == 0] href=(link("standing", &standing.to_string())) title=(meaning(standing)) {
                        (badge(standing)) b { (amount) } (standing)
                    }
                }
            }
        }
    }
}

fn meaning(standing: Standing) -> &'static str {
    match standing {
        Standing::Breached => "Breached, and new pods can still land on it",
        Standing::Quarantined => "Breached, with the hard taint",
        Standing::Probation => "The cause is no longer seen, and the marks stay for the hold",
        Standing::Silent => "Its agent does not report",
        Standing::Unknown => "Its agent has no signal to judge by",
        Standing::Unmeasured => "It can run no agent, so it is not judged",
        Standing::Finding => "Something is found that has not breached it",
        Standing::Warm => "Steal or a disk's latency is halfway to its limit",
        Standing::Ok => "The signals that it offers show no breach",
    }
}

fn heat_map(pool: &PoolSummary, mode: Mode, nodes: &[&NodeSummary], is_named: bool) -> Markup {
    let is_spent = pool.budget_used >= pool.budget;
    html! {
        section.pool.wide[nodes.len() > MOST_LARGE] {
            h3 {
                (named("pool", Some(&pool.name)))
                span.muted { (count(pool.nodes as usize, "node")) @if pool.kind != "shared" { ", " (text(&pool.kind)) } @if pool.mode != mode { ", mode " (pool.mode) } }
                span.budget.spent[is_spent] title="Nodes that are quarantined or unready, of those that may be" {
                    "budget " (pool.budget_used) " of " (pool.budget) @if is_spent { ", spent" }
                }
            }
            div.tiles {
                @for node in nodes {
                    @let (standing, cause) = (node.standing(), node.worst_cause());
                    a class={ "tile " (standing) } href=(link("node", &node.name))
                        title={ (text(&node.name)) ": " (standing) @if let Some(cause) = cause { ", " (cause) } } {
                        @if is_named {
                            b { (text(&node.name)) }
                            span { (glyph(standing)) " " (cause.map_or(standing.to_string(), |it| it.to_string())) }
                        } @else { (glyph(standing)) }
                    }
                }
            }
        }
    }
}

fn row(node: &NodeSummary, now: i64) -> [Markup; 7] {
    [
        html! { (badge(node.standing())) (named("node", Some(&node.name))) },
        named("pool", Some(&node.pool)),
        html! { (node.state_in_words()) },
        html! { (age(now - node.since)) },
        html! { @if let Some(cause) = node.worst_cause() { code { (cause) } } },
        text(node.taint.as_deref().unwrap_or_default()),
        text(&node.measured().unwrap_or_default()),
    ]
}
