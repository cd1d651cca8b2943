//! All of a period's bad hosts, for their provider. It names no pod, workload or person.

use std::collections::BTreeSet;

use super::costs::Prices;
use crate::{
    history::Incident,
    model::text::{age, clock, count},
    present::document::{Block, Document, Headline, Row, fact},
};

/// `watched` is the time that it covers, in words.
pub(crate) fn bad_instances(
    incidents: &[Incident],
    watched: &str,
    prices: &Prices,
    now: i64,
) -> Document {
    let lost = |incident: &Incident| incident.harm.as_ref()?.lost_seconds;
    let total = |of: &dyn Fn(&Incident) -> Option<f64>| {
        incidents.iter().filter_map(of).reduce(|a, b| a + b)
    };
    let instances: BTreeSet<_> = incidents.iter().map(|it| (&it.node, &it.provider_id)).collect();
    let (all, instances) = (count(incidents.len(), "incident"), count(instances.len(), "instance"));
    let row = |it: &Incident| {
        let instance = it.provider_id.as_deref().and_then(|id| id.rsplit('/').next());
        let cells = [
            ("Began (UTC)", clock(it.first_sign.unwrap_or(it.began), "%Y-%m-%d %H:%M")),
            ("Instance", instance.unwrap_or(&it.node).to_owned()),
            ("Type", it.machine_type.clone().unwrap_or_default()),
            ("Zone", it.zone.clone().unwrap_or_default()),
            ("Cause", it.cause_in_words()),
            ("Lasted", it.length(now)),
            ("Time lost", it.harm_in_brief().unwrap_or_default()),
            ("CPU-hours", it.lost_cpu_hours().map(|it| format!("{it:.2}")).unwrap_or_default()),
        ];
        Row::new(format!("{}/{}", it.node, it.id), cells)
    };
    Document::of([
        Block::Headline(Headline {
            words: format!("{all} on {instances}, {watched}"),
            ..<_>::default()
        }),
        Block::table(usize::MAX, incidents.iter().rev().map(row)),
        Block::Facts(vec![
            fact("Time lost", total(&lost).map(|it| age(it.round() as i64))),
            fact("CPU-hours", total(&Incident::lost_cpu_hours).map(|it| format!("{it:.2} lost"))),
            fact(
                "Money",
                total(&|it| prices.worth(&it.pool, lost(it)?)).map(|it| format!("{it:.2} lost")),
            ),
            fact(
                "Samples",
                [
                    "One about every ten seconds. An incident of over an hour keeps only the highest of each stretch.",
                ],
            ),
        ]),
    ])
}
