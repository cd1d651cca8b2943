//! One incident: in full for its operator, and as a ticket for its provider.

use std::ops::Range;

use crate::{
    history::{AffectedWorkloads, Entry, Incident, Spell},
    model::{
        Cause, Series,
        text::{clock, utc},
    },
    present::document::{Block, Document, Headline, Link, Plot, Row, fact},
};

/// A plot shows at least this much before an incident, and after it.
const LEAST_MARGIN_SECONDS: i64 = 60;
const LEAST_GAP_SECONDS: i64 = 35;

pub(crate) fn incident_screen(incident: &Incident, now: i64) -> Document {
    let Incident { id, node, began, harm, hurt, entries, .. } = incident;
    let row = |entry: &Entry| {
        let helped = entry
            .follow_up
            .as_ref()
            .map(|it| format!(" Did it help? {}", incident.effect_in_words(it)));
        let details = entry.sentence() + &helped.unwrap_or_default();
        let (time, what) = (clock(entry.t, "%H:%M:%S"), entry.kind.to_string());
        Row::new(&entry.id, [("UTC", time), ("What", what), ("Details", details)])
    };
    let is_cut_short = hurt.workloads.len() >= AffectedWorkloads::MOST_NAMES;
    let is_the_hosts = incident.cause().is_some_and(Cause::is_host);
    Document::of([
        Block::Headline(Headline {
            attention: None,
            words: format!("{node}: {}", incident.cause_in_words()),
            note: format!("from {} for {}", utc(*began), incident.length(now)),
            subtitle: format!("Incident {id}."),
            link: Some(Link::Node(node.clone())),
        }),
        Block::Facts(vec![
            fact("Machine", [incident.machine()]),
            fact("Harm", harm),
            fact("Spells", spells(incident)),
            fact(if incident.cause().is_some() { "Hurt" } else { "Ran there" }, &hurt.workloads),
            fact(
                "Others",
                is_cut_short.then_some(
                    "Only 50 are listed. partywall history KIND/NAMESPACE/NAME knows of each.",
                ),
            ),
            fact("Pods", [incident.pods_in_words()]),
            fact("Helped", incident.whether_it_helped()),
            fact(
                "Ticket",
                is_the_hosts.then(|| format!("partywall export {node} --incident {id}")),
            ),
        ]),
        signals(incident, now),
        Block::section("What happened", "", Block::table(usize::MAX, entries.iter().map(row))),
    ])
}

/// It names the machine, and no pod, workload or person.
pub(crate) fn ticket(incident: &Incident, now: i64) -> Document {
    let known = |fact: Option<&str>| [fact.unwrap_or("not known").to_owned()];
    let provider_id = incident.provider_id.as_deref();
    let closed = match (incident.ended, incident.stopped()) {
        (None, _) => format!("not yet, as of {}", utc(now)),
        (Some(at), Some(_)) => format!("{}, once it had stayed well", utc(at)),
        (Some(at), None) => format!("{}, with no sign that the fault had ended", utc(at)),
    };
    let words = format!("{} on {}", incident.cause_in_words(), incident.node);
    Document::of([
        Block::Headline(Headline { words, ..Headline::default() }),
        Block::Facts(vec![
            fact("Instance", known(provider_id.and_then(|id| id.rsplit('/').next()))),
            fact("Full ID", known(provider_id)),
            fact("Type", known(incident.machine_type.as_deref())),
            fact("Zone", known(incident.zone.as_deref())),
            fact("Node", [&incident.node]),
            fact("Fault", incident.cause().and_then(Cause::host_fault).map(|fault| fault.ticket)),
            fact("Began", incident.first_sign.map(|at| format!("about {}", utc(at)))),
            fact("Confirmed", [format!("{}, once it had lasted", utc(incident.began))]),
            fact("Gone by", incident.stopped().map(|at| format!("{}, after a calm", utc(at)))),
            fact("Closed", [closed]),
            fact("Harm", known(incident.harm.as_ref().map(ToString::to_string).as_deref())),
            fact("CPU-hours", incident.lost_cpu_hours().map(|it| format!("{it:.2} lost"))),
            fact("Spells", spells(incident)),
            fact("Evidence", known(incident.evidence.as_deref())),
            fact("Method", incident.cause().and_then(Cause::host_fault).map(|fault| fault.method)),
        ]),
        signals(incident, now),
    ])
}

fn span_of(spell: &Spell) -> Option<Range<i64>> {
    spell.first_sign.map(|start| start..start + spell.harm.over_seconds as i64)
}

/// Nothing if there was only one.
fn spells(incident: &Incident) -> Vec<String> {
    let in_words = |spell: &Spell| match span_of(spell) {
        Some(Range { start, end }) => {
            format!("From about {} to {}: {}", utc(start), clock(end, "%H:%M:%S"), spell.harm)
        }
        None => spell.harm.to_string(),
    };
    if incident.spells.len() > 1 {
        incident.spells.iter().map(in_words).collect()
    } else {
        Vec::new()
    }
}

/// Around the fault, however long the node stayed marked after it.
fn signals(incident: &Incident, now: i64) -> Block {
    let end = incident.ended.unwrap_or(now);
    let mut shaded: Vec<_> = incident.spells.iter().filter_map(span_of).collect();
    if shaded.is_empty() {
        shaded
            .push(incident.first_sign.unwrap_or(incident.began)..incident.stopped().unwrap_or(end));
    }
    let fault = shaded[0].start..shaded[shaded.len() - 1].end;
    let margin = LEAST_MARGIN_SECONDS.max((fault.end - fault.start) / 4);
    let span = fault.start - margin..end.min(fault.end + margin);
    // A long incident's points each stand for up to a sixtieth of it.
    let gap = LEAST_GAP_SECONDS.max((end - span.start) / 20);
    let plot = |mut series: Series| {
        series.points.retain(|point| (span.start..=span.end).contains(&point.t));
        Plot { series, span: span.clone(), gap, shaded: shaded.clone() }
    };
    let plots =
        incident.signals.iter().cloned().map(plot).filter(|it| !it.series.points.is_empty());
    Block::section("Signals", "the fault is shaded", Block::Plots(plots.collect()))
}
