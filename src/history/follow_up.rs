//! Measures the harm after an action, where the work then runs.

use std::{collections::BTreeMap, time::Duration};

use super::{
    incident::{Effect, EntryKind, FollowUp, Incident, IncidentKind},
    interval::Interval,
};
use crate::model::Cause;

/// An action has helped if no more than this share of the harm is left.
const HELPED_AT: f64 = 0.5;
/// Seconds beyond its window, for a node that does not report.
const GIVEN_UP_AFTER: i64 = 1800;

/// They are not stored, so a restart begins each measurement again. By the node that is measured, and
/// then by incident and entry.
#[derive(Debug, Default)]
pub(super) struct Meters(BTreeMap<String, BTreeMap<[String; 3], Meter>>);

#[derive(Debug)]
struct Meter {
    cause: Cause,
    /// For a quarantine, which is judged by what the pods that stay go on losing. Its calm hold would
    /// water that down.
    counts_only_harm: bool,
    /// The first report reaches back before the action, and does not count.
    has_begun: bool,
    seconds: f64,
    /// `None` once the fault has been seen in a form whose cost cannot be measured.
    lost_seconds: Option<f64>,
}

impl Meter {
    fn lost_ratio(&self) -> Option<f64> {
        let lost = self.lost_seconds?;
        (self.seconds > 0.0).then(|| (lost / self.seconds).min(1.0))
    }
}

impl Meters {
    pub(super) fn add(&mut self, node: &str, interval: &Interval) {
        for meter in self.0.get_mut(node).into_iter().flat_map(BTreeMap::values_mut) {
            let counts = meter.has_begun && (interval.is_harmed || !meter.counts_only_harm);
            meter.has_begun = true;
            if counts {
                let lost = meter.lost_seconds.zip(interval.seconds_lost_to(meter.cause));
                meter.lost_seconds = lost.map(|(so_far, more)| so_far + more);
                meter.seconds += interval.seconds;
            }
        }
    }

    /// Concludes what is due, and keeps a meter for the rest. `window_of` takes a pool.
    pub(super) fn conclude<'a>(
        &mut self,
        now: i64,
        incidents: impl Iterator<Item = &'a mut Incident>,
        window_of: impl Fn(&str) -> Duration,
    ) {
        let mut earlier = std::mem::take(&mut self.0);
        for incident in incidents {
            let IncidentKind::Episode(cause) = incident.kind else { continue };
            let marks = incident.last_of(&[EntryKind::Quarantined, EntryKind::Released]);
            let is_quarantined = incident.is_open() && marks == Some(EntryKind::Quarantined);
            let window = window_of(&incident.pool);
            for entry in &mut incident.entries {
                let Some(follow_up) = entry.follow_up.as_mut().filter(|it| it.is_pending()) else {
                    continue;
                };
                let key = [&incident.node, &incident.id, &entry.id].map(String::clone);
                let meter = earlier.get_mut(&follow_up.node).and_then(|it| it.remove(&key));
                let counts_only_harm = entry.kind == EntryKind::Quarantined;
                let new = Meter {
                    cause,
                    counts_only_harm,
                    has_begun: false,
                    seconds: 0.0,
                    lost_seconds: Some(0.0),
                };
                let meter = meter.unwrap_or(new);
                let is_late = now > entry.t + window.as_secs().cast_signed() + GIVEN_UP_AFTER;
                follow_up.effect = match entry.kind {
                    EntryKind::Quarantined if is_quarantined => Effect::Pending,
                    EntryKind::Quarantined => Effect::PodsStayed,
                    _ if meter.seconds >= window.as_secs_f64() => {
                        effect(follow_up.before, meter.lost_ratio())
                    }
                    _ if is_late => Effect::Unknown,
                    _ => Effect::Pending,
                };
                // A quarantine can last for days, so its figure is kept as it goes.
                if !follow_up.is_pending() || entry.kind == EntryKind::Quarantined {
                    follow_up.after = meter.lost_ratio().or(follow_up.after);
                }
                if follow_up.is_pending() {
                    self.0.entry(follow_up.node.clone()).or_default().insert(key, meter);
                }
            }
        }
    }
}

/// Where the harm before could not be measured, only the fault's absence shows that it helped.
fn effect(before: Option<f64>, after: Option<f64>) -> Effect {
    let has_helped = after.is_some_and(|after| after <= HELPED_AT * before.unwrap_or(0.0));
    if has_helped { Effect::Helped } else { Effect::NoHelp }
}

impl FollowUp {
    pub(super) fn is_pending(&self) -> bool {
        self.effect == Effect::Pending
    }
}

impl Incident {
    pub(super) fn pending_quarantines(&mut self) -> impl Iterator<Item = &mut FollowUp> {
        let entries = self.entries.iter_mut().filter(|entry| entry.kind == EntryKind::Quarantined);
        entries.filter_map(|entry| entry.follow_up.as_mut()).filter(|it| it.is_pending())
    }
}
