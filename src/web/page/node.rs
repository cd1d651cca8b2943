//! One node: why, what is left to do, its signals, and what was done.

use maud::{Markup, html};

use super::{
    history,
    parts::{badge, entry, named, steps},
};
use crate::{
    history::Incident,
    model::{
        State,
        text::{age, clock, count},
    },
    rebalance::overview::{Explanation, MADE_UP, PastAction},
    web::{
        html::{table, text},
        plot::plot,
    },
};

/// A node is silent after this long, too.
const GAP_SECONDS: i64 = 35;
const SHORTEST_PLOT_SECONDS: i64 = 60;

pub(super) fn render(explanation: &Explanation, incidents: &[Incident], now: i64) -> Markup {
    let Explanation { node, history: signals, done, blind_spots, next, .. } = explanation;
    let first = signals.iter().filter_map(|series| Some(series.points.first()?.t)).min();
    let span = first.unwrap_or(now).min(now - SHORTEST_PLOT_SECONDS)..now;
    let open = incidents.iter().find(|incident| Some(&incident.id) == node.episode.as_ref());
    let stopped = open.and_then(Incident::stopped).unwrap_or(now);
    let breach = Vec::from_iter(node.state.is_breached().then_some(node.since..stopped));
    let offenders = explanation.offenders();
    html! {
        @if explanation.demo { p.banner { (MADE_UP) } }
        h1 {
            (badge(node.standing())) (text(&node.name)) " is " (node.state_in_words())
            @if let Some(cause) = node.cause { ": " (cause) }
            " " span.muted {
                @if node.state == State::Probation { "in an episode of " } @else { "for " }
                (age(now - node.since))
                @if node.relapses > 0 { ", after " (count(node.relapses as usize, "relapse")) }
            }
        }
        p.muted {
            "Pool " (named("pool", Some(&node.pool)))
            @if let Some(zone) = &node.zone { ", zone " (text(zone)) }
            @if let Some(host) = &explanation.host { ". " (text(host)) } "."
        }
        dl {
            (entry("By hand", node.order.as_ref().map(|order| order.with_time_left(now))))
            (entry("Harm", explanation.harm()))
            (entry("Why", explanation.reasons()))
            (entry("Offender", offenders))
            (entry("Victims", explanation.victims()))
            (entry("Hurt", open.map(|it| it.hurt.some_workloads()).filter(|it| !it.is_empty())))
            (entry("Marks", [explanation.marks()]))
            (entry("Policy", &explanation.pool_rules))
            div.next { (entry("Next", next)) }
        }
        @if !signals.is_empty() {
            section #signals {
                h2 { "Signals " @if !breach.is_empty() { span.muted { "the breach is shaded" } } }
                div.plots { @for series in signals { (plot(series, &span, GAP_SECONDS, &breach)) } }
            }
        }
        @if !done.is_empty() {
            section #done {
                h2 { "Done" }
                (table(["UTC", "Action", "Outcome", "Pod", "Reason"], done.iter().map(deed), usize::MAX))
            }
        }
        (steps("Plan", explanation.planned()))
        (steps("Refused", &explanation.refused))
        (history::incidents("Incidents", incidents, usize::MAX, now))
        @if !blind_spots.is_empty() {
            section #blind-spots {
                h2 { "Blind spots" }
                (table(["Signal", "What it costs"], blind_spots.iter().map(|it| [text(&it.signal), text(it.remedy)]), usize::MAX))
            }
        }
    }
}

fn deed(PastAction { t, outcome, step, .. }: &PastAction) -> [Markup; 5] {
    let pod = step.pod.as_deref().unwrap_or_default();
    [&*clock(*t, "%H:%M:%S"), step.action.into(), *outcome, pod, &step.reason].map(text)
}
