//! `explain`, and a node's page.

use super::{history::incident_list, status::demo_banner};
use crate::{
    history::Incident,
    model::text::{age, count},
    present::{
        document::{Block, Document, Headline, Link, Plot, fact},
        explanation::{Explanation, PastAction},
        summary::NodeSummary,
    },
    rebalance::Step,
};

/// A node is silent after this long, too.
const GAP_SECONDS: i64 = 35;
const SHORTEST_PLOT_SECONDS: i64 = 60;
/// Between the clock of a node and that of the aggregator.
const SKEW_SECONDS: i64 = 3;

/// `incidents` are its own, where they have been asked for.
pub(crate) fn node_screen(explanation: &Explanation, incidents: &[Incident], now: i64) -> Document {
    let Explanation { node, done, plan, blind_spots, .. } = explanation;
    let open =
        incidents.iter().find(|it| node.episode.as_ref().is_some_and(|open| open.id == it.id));
    // An earlier breach has an incident of its own.
    let done =
        done.iter().filter(|it| !node.state.is_breached() || it.t + SKEW_SECONDS >= node.since);
    let done = done.map(|PastAction { t, record }| {
        format!("{} ago, {}: {}", age(now - t), record.outcome, step_in_words(&record.step))
    });
    let blocks = vec![
        demo_banner(explanation.demo),
        Block::Headline(headline(explanation, now)),
        Block::Facts(vec![
            fact("By hand", node.order.as_ref().map(|order| order.with_time_left(now))),
            fact("Harm", explanation.harm()),
            fact("Why", explanation.reasons()),
            fact("Offender", explanation.offenders()),
            fact("Victims", explanation.victims()),
            fact("Hurt", open.map(|incident| incident.hurt.some_workloads())),
        ]),
        signals(explanation, open.and_then(Incident::stopped).unwrap_or(now), now),
        Block::Facts(vec![
            fact("Done", [explanation.marks().to_owned()].into_iter().chain(done)),
            fact("Planned", explanation.planned().map(step_in_words)),
            fact("Refused", plan.refused.iter().map(step_in_words)),
            fact("Policy", &explanation.pool_rules),
        ]),
        Block::section("Incidents", "", incident_list(incidents, usize::MAX, now)),
        Block::Facts(vec![fact(
            "Blind to",
            blind_spots.iter().map(|it| format!("{}: {}", it.signal, it.remedy)),
        )]),
    ];
    Document { blocks, next: explanation.next.clone() }
}

fn headline(Explanation { node, mode, host, .. }: &Explanation, now: i64) -> Headline {
    let NodeSummary { name, pool, zone, episode, .. } = node;
    let cause = node.cause().map(|cause| format!(": {cause}")).unwrap_or_default();
    let relapses = match episode.as_ref().map_or(0, |episode| episode.relapses) {
        0 => String::new(),
        relapses => format!(", after {}", count(relapses as usize, "relapse")),
    };
    let zone = zone.as_ref().map(|zone| format!(", zone {zone}")).unwrap_or_default();
    let host = host.as_ref().map(|host| format!(" {host}.")).unwrap_or_default();
    Headline {
        attention: Some(node.attention()),
        words: format!("{name} is {}{cause}", node.state_in_words()),
        note: format!("for {}{relapses}", node.age(now)),
        subtitle: format!("Pool {pool}{zone}, mode {mode}.{host}"),
        link: Some(Link::Pool(pool.clone())),
    }
}

fn signals(Explanation { node, history, .. }: &Explanation, stopped: i64, now: i64) -> Block {
    let first = history.iter().filter_map(|series| Some(series.points.first()?.t)).min();
    let span = first.unwrap_or(now).min(now - SHORTEST_PLOT_SECONDS)..now;
    let breach = Vec::from_iter(node.state.is_breached().then_some(node.since..stopped));
    let note = if breach.is_empty() { "" } else { "the breach is shaded" };
    let plot =
        |series| Plot { series, span: span.clone(), gap: GAP_SECONDS, shaded: breach.clone() };
    Block::section("Signals", note, Block::Plots(history.iter().cloned().map(plot).collect()))
}

/// Such as `move shop/web-1 to b (cpu-steal): ...`.
pub(crate) fn step_in_words(step: &Step) -> String {
    let pod = step.pod.as_ref().map(|pod| format!(" {pod}")).unwrap_or_default();
    let to = step.to.as_ref().map(|to| format!(" to {to}")).unwrap_or_default();
    format!("{}{pod}{to} ({}): {}", step.action, step.code, step.sentence())
}
