//! What the moves off bad hosts have saved. It rests on an assumption, since nobody saw what the pods
//! would have lost.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    incident::{AffectedWorkloads, Entry, EntryKind, Incident},
    period::Period,
};
use crate::model::Cause;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Saving {
    pub pool: String,
    pub moves: u32,
    /// Those whose harm was measured both before and after. The others count as no saving.
    pub measured_moves: u32,
    /// Below zero if the moves did harm.
    pub pod_seconds: f64,
    /// The same, with each pod as an equal share of its node.
    pub node_seconds: f64,
}

impl Saving {
    pub(crate) const ASSUMPTION: &str = "This assumes that a moved pod would have gone on losing what it \
        lost before, until the fault was seen to end or an emptied node was released. Each pod counts as an \
        equal share of its node, and the cost of restarting it is left out.";

    /// Of the moves that were made in the period.
    pub(super) fn by_pool(incidents: &[Incident], period: Period, now: i64) -> Vec<Self> {
        let mut pools = BTreeMap::<&str, Self>::new();
        for incident in incidents.iter().filter(|it| it.cause().is_some_and(Cause::is_host)) {
            let AffectedWorkloads { moved, to_move, blocked, staying, .. } = incident.hurt;
            let left_behind = to_move + blocked + staying;
            // A host with no work shows no fault, so its calm is no sign that the fault had ended.
            let seen_to_end = incident.stopped().filter(|_| left_behind > 0);
            let end = seen_to_end.or(incident.ended).unwrap_or(now);
            let moves = incident.entries_of(EntryKind::Moved);
            for entry in moves.filter(|it| period.overlaps(it.t, Some(it.t))) {
                let saving = pools.entry(&incident.pool).or_default();
                saving.moves += 1;
                if let Some(seconds) = seconds_saved(entry, end) {
                    saving.measured_moves += 1;
                    saving.pod_seconds += seconds;
                    saving.node_seconds += seconds / f64::from((moved + left_behind).max(1));
                }
            }
        }
        pools.into_iter().map(|(pool, saving)| Self { pool: pool.to_owned(), ..saving }).collect()
    }
}

fn seconds_saved(moved: &Entry, end_of_the_fault: i64) -> Option<f64> {
    let follow_up = moved.follow_up.as_ref()?;
    Some((follow_up.before? - follow_up.after?) * (end_of_the_fault - moved.t).max(0) as f64)
}
