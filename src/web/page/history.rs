//! Incidents, with what was done and whether it helped, and what neighbours have cost.

use maud::{Markup, html};

use super::parts::{element_id, entry, link, named};
use crate::{
    history::{Cost, Entry, Excerpt, FollowUp, Incident},
    model::text::{clock, utc},
    web::{
        html::{table, text},
        plot::incident_plots,
    },
};

const MOST_ROWS: usize = 1000;

pub(super) fn render(excerpt: &Excerpt, now: i64) -> Markup {
    html! {
        h1 { "History" }
        @if let Some(why) = &excerpt.not_stored { p.banner { (text(why)) } }
        @if excerpt.incidents.is_empty() {
            p { (excerpt.absence_in_words(None, None)) }
        } @else if let Some(dropped) = excerpt.dropped_in_words() {
            p.muted { (dropped) }
        }
        (incidents("Incidents", &excerpt.incidents, MOST_ROWS, now))
        @if !excerpt.costs.is_empty() {
            section #costs {
                h2 { "What neighbours on the hosts have cost " span.muted { (Cost::SPAN) } }
                (table(Cost::TITLES, excerpt.costs.iter().map(|it| it.cells().map(|cell| text(&cell))), MOST_ROWS))
            }
        }
    }
}

/// Nothing if there are none.
pub(super) fn incidents<'a>(
    title: &str,
    incidents: impl IntoIterator<Item = &'a Incident>,
    most: usize,
    now: i64,
) -> Markup {
    let row = |incident: &Incident| {
        [
            link_to(incident, "past", &clock(incident.began, "%b %d %H:%M")),
            named("node", Some(&incident.node)),
            html! { code { (incident.cause_in_words()) } },
            text(&incident.length(now)),
            text(&incident.harm_in_brief().unwrap_or_default()),
            text(&incident.what_was_done()),
            text(&incident.whether_it_helped().unwrap_or_default()),
        ]
    };
    let mut incidents = incidents.into_iter().peekable();
    let header = ["Began (UTC)", "Node", "Cause", "Lasted", "Time lost", "Done", "Did it help?"];
    html! {
        @if incidents.peek().is_some() {
            section #incidents { h2 { (title) } (table(header, incidents.map(row), most)) }
        }
    }
}

pub(super) fn hurt(incidents: &[&Incident], most: usize) -> Markup {
    let row = |incident: &&Incident| {
        let hurt = &incident.hurt;
        let [workloads, namespaces, pods] =
            [hurt.some_workloads(), hurt.some_namespaces(), hurt.pods_in_words()]
                .map(|it| text(&it));
        [link_to(incident, "hurt", &incident.node), namespaces, pods, workloads]
    };
    html! {
        @if !incidents.is_empty() {
            section #hurt {
                h2 { "Who is hurt" }
                (table(["Node", "Namespaces", "Pods", "Workloads"], incidents.iter().map(row), most))
            }
        }
    }
}

fn link_to(Incident { node, id, .. }: &Incident, list: &str, words: &str) -> Markup {
    let address = format!("{}&{}", link("node", node), &link("incident", id)[1..]);
    html! { a id=(element_id(list, &format!("{node}/{id}"))) href=(address) { (text(words)) } }
}

pub(super) fn in_full(incident: &Incident, now: i64) -> Markup {
    let Incident { id, node, began, harm, hurt, entries, .. } = incident;
    let row = |entry: &Entry| {
        let helped = entry.follow_up.as_ref().map(FollowUp::in_words).unwrap_or_default();
        [clock(entry.t, "%H:%M:%S"), entry.kind.to_string(), helped, entry.sentence()]
            .map(|it| text(&it))
    };
    let export = format!("partywall export {node} --incident {id}");
    html! {
        h1 {
            (incident.cause_in_words()) " on " (named("node", Some(node))) " "
            span.muted { "from " (utc(*began)) " for " (incident.length(now)) }
        }
        dl {
            (entry("Machine", [incident.machine()]))
            (entry("Harm", harm.as_ref().map(ToString::to_string)))
            (entry("Hurt", &hurt.workloads))
            (entry("Pods", Some(hurt.pods_in_words()).filter(|words| !words.is_empty())))
            (entry("Helped", incident.whether_it_helped()))
            (entry("Ticket", incident.cause.filter(|cause| cause.is_host()).map(|_| export)))
        }
        @if !incident.signals.is_empty() {
            section #signals { h2 { "Signals " span.muted { "the incident is shaded" } } (incident_plots(incident, now)) }
        }
        section #entries {
            h2 { "What happened" }
            (table(["UTC", "What", "Did it help?", "Details"], entries.iter().map(row), usize::MAX))
        }
    }
}
