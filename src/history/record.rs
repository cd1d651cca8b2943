//! All incidents and costs, within their bounds.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use serde::Serialize;

use super::{
    actions,
    costs::{Cost, Costs},
    coverage::{Coverage, Reach},
    exposures::Exposure,
    follow_up::Meters,
    format::Contents,
    incident::{Effect, Entry, EntryKind, FollowUp, Incident, IncidentKind},
    interval::Interval,
    observation::Observation,
    period::Period,
    savings::Saving,
};
use crate::{
    model::{DAY, Episode, Harm, Report, State, Verdict},
    rebalance::{
        ledger::ActionRecord,
        view::{Node, Pod},
    },
};

const MOST_ENDED: usize = 500;
/// A resize whose outcome was lost with the ledger.
const LONGEST_RESIZE: i64 = 24 * 3600;
/// What is older is no news any more.
const ANNOUNCED_WITHIN: i64 = 600;

#[derive(Debug, Default)]
pub(crate) struct History {
    by_node: BTreeMap<String, Vec<Incident>>,
    costs: Costs,
    meters: Meters,
    coverage: Coverage,
    /// Of the last round.
    now: i64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Query {
    pub node: Option<String>,
    pub pool: Option<String>,
    pub period: Period,
    pub with_signals: bool,
    /// Costs for each day, and not summed over them.
    pub by_day: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Excerpt {
    /// Newest first.
    pub incidents: Vec<Incident>,
    /// Of each day in UTC that the period touches.
    pub costs: Vec<Cost>,
    /// From the start of the first of those days that has a cost, to the end of the last.
    pub costs_since: Option<i64>,
    pub costs_until: Option<i64>,
    /// By pool.
    pub savings: Vec<Saving>,
    /// Why it will not outlive the replica that answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_stored: Option<String>,
    #[serde(flatten)]
    pub reach: Reach,
}

impl History {
    pub(crate) fn has_an_open_incident(&self, node: &str) -> bool {
        self.by_node.get(node).is_some_and(|incidents| incidents.iter().any(Incident::is_open))
    }

    pub(crate) fn observe(&mut self, seen: &Observation) {
        seen.apply(self.by_node.entry(seen.node.name.clone()).or_default());
    }

    /// `subject` is the action's node and pod, while both are there.
    pub(crate) fn note_action(
        &mut self,
        now: i64,
        record: &ActionRecord,
        subject: Option<(&Node, &Pod)>,
    ) {
        if let Some(node) = &record.step.node {
            actions::note(self.by_node.entry(node.clone()).or_default(), now, record, subject);
        }
    }

    pub(crate) fn note_interval(&mut self, now: i64, node: &Node, interval: &Interval) {
        self.costs.add(now, node, interval);
        self.meters.add(&node.name, interval);
    }

    pub(crate) fn note_harm(&mut self, node: &str, episode: &Episode, harm: Harm) {
        let mut incidents = self.by_node.get_mut(node).into_iter().flatten();
        if let Some(incident) = incidents.find(|it| it.id == episode.id && it.harm.is_some())
            && incident.kind == IncidentKind::Episode(harm.cause)
        {
            incident.count_harm(episode.relapses, harm, None);
        }
    }

    /// Resizes are left out.
    pub(crate) fn latest_of(&self, node: &str) -> Option<&Incident> {
        let incidents = self.by_node.get(node)?.iter().filter(|it| it.kind != IncidentKind::Resize);
        incidents.max_by_key(|it| (it.is_open(), it.ended))
    }

    /// As its agent last reported it.
    pub(crate) fn open_episode(&self, node: &str, uid: &str) -> Option<Report> {
        let incident = self.latest_of(node).filter(|it| it.is_open() && it.node_uid == uid)?;
        let (&relapses, harm) = incident.bookkeeping.harms.last_key_value()?;
        let (id, subject) = (incident.id.clone(), harm.subject.clone());
        let episode = Episode {
            relapses,
            ..Episode::new(id, harm.cause, subject, incident.evidence.clone()?)
        };
        let state = if incident.stopped().is_some() { State::Probation } else { State::Breached };
        let verdict = Verdict { state, episode: Some(episode) };
        Some(Report { verdict, harm: Some(harm.clone()), ..Report::default() })
    }

    /// `exists` takes the name and the UID of a Node. Call it before the round's observations.
    pub(crate) fn end_what_has_gone(&mut self, now: i64, exists: impl Fn(&str, &str) -> bool) {
        for incident in self.by_node.values_mut().flatten().filter(|it| it.is_open()) {
            if !exists(&incident.node, &incident.node_uid) {
                incident.end(now, EntryKind::Deleted, "The Node was found to be gone.");
            } else if incident.kind == IncidentKind::Resize && now > incident.began + LONGEST_RESIZE
            {
                let follow_ups = incident.entries.iter_mut().filter_map(|it| it.follow_up.as_mut());
                follow_ups.for_each(|follow_up| follow_up.effect = Effect::Unknown);
                incident.end(now, EntryKind::Ended, "What came of it is not known.");
            }
        }
    }

    /// `window_of` is for how long the harm after an action is measured in a pool.
    pub(crate) fn end_round(&mut self, now: i64, window_of: impl Fn(&str) -> Duration) {
        self.meters.conclude(now, self.by_node.values_mut().flatten(), window_of);
        self.costs.forget_what_is_old();
        self.now = now;
        self.coverage.watch([now, now]);
        let ends = self.all().filter_map(|incident| incident.ended).collect();
        let last_dropped = self.coverage.drop_the_oldest(ends, MOST_ENDED, now).unwrap_or(i64::MIN);
        self.by_node.retain(|_, incidents| {
            incidents.retain(|incident| incident.ended.is_none_or(|end| end > last_dropped));
            !incidents.is_empty()
        });
    }

    /// Hands over each entry once, whichever replica leads.
    pub(crate) fn announce(&mut self, now: i64, mut tell: impl FnMut(&Incident, &Entry)) {
        for incident in self.by_node.values_mut().flatten() {
            let is_news = |entry: &&Entry| {
                now < entry.t + ANNOUNCED_WITHIN
                    && !incident.bookkeeping.announced.contains(&entry.id)
            };
            let news = incident.entries.iter().filter(is_news).inspect(|it| tell(incident, it));
            let ids: Vec<_> = news.map(|entry| entry.id.clone()).collect();
            incident.bookkeeping.announced.extend(ids);
        }
    }

    /// Changes when an entry is added, concluded or announced, and not with the figures. A new value calls for a save.
    pub(crate) fn revision(&self) -> usize {
        let entries = || self.all().flat_map(|incident| &incident.entries);
        let concluded =
            entries().filter_map(|it| it.follow_up.as_ref()).filter(|it| !it.is_pending());
        let announced = self.all().map(|incident| incident.bookkeeping.announced.len());
        entries().count() + concluded.count() + announced.sum::<usize>()
    }

    pub(crate) fn excerpt(&self, query: &Query) -> Excerpt {
        let Query { node, pool, period, with_signals, by_day } = query;
        let is_wanted = |it: &&Incident| {
            node.as_ref().is_none_or(|node| *node == it.node)
                && pool.as_ref().is_none_or(|pool| *pool == it.pool)
                && period.overlaps(it.began, it.ended)
        };
        let mut incidents: Vec<_> =
            self.all().filter(is_wanted).map(|it| it.shown(*with_signals)).collect();
        incidents.sort_by_key(|incident| Reverse(incident.began));
        let daily = self.costs.within(*period, pool.as_deref(), self.now);
        let days = || daily.iter().filter_map(|cost| cost.day);
        Excerpt {
            savings: Saving::by_pool(&incidents, *period, self.now),
            incidents,
            costs_since: days().min(),
            costs_until: days().max().map(|day| self.now.min(day + DAY)),
            costs: if *by_day { daily } else { Cost::by_place(daily) },
            not_stored: None,
            reach: self.coverage.reach(*period, self.now),
        }
    }

    /// Adds its incident, and what was done for its pod. No other pod is named.
    pub(crate) fn explain(&self, exposure: &mut Exposure) {
        let incidents = self.by_node.get(&exposure.node).into_iter().flatten();
        let span = exposure.span();
        let is_its_own = |it: &&Incident| {
            it.cause() == Some(exposure.cause)
                && it.first_sign.unwrap_or(it.began) <= span.end
                && it.ended.is_none_or(|ended| ended >= span.start)
        };
        for incident in incidents.filter(is_its_own) {
            let done = incident.done_for(&exposure.pod);
            if incident.kind != IncidentKind::Resize || !done.is_empty() {
                exposure.incident = Some(incident.id.clone());
            }
            exposure.done.extend(done);
        }
    }

    pub(crate) fn contents(&self) -> Contents {
        let (costs, coverage) = (self.costs.by_day(), Some(self.coverage.clone()));
        Contents { incidents: self.all().cloned().collect(), costs, coverage }
    }

    pub(crate) fn merge(&mut self, stored: Contents) {
        self.costs.merge(stored.costs);
        self.coverage.merge(stored.coverage.unwrap_or_else(|| coverage_of(&stored.incidents)));
        for theirs in stored.incidents {
            let incidents = self.by_node.entry(theirs.node.clone()).or_default();
            match incidents.iter_mut().find(|ours| ours.id == theirs.id) {
                Some(ours) => *ours = merged(theirs, std::mem::take(ours)),
                None => incidents.push(theirs),
            }
        }
    }

    fn all(&self) -> impl Iterator<Item = &Incident> {
        self.by_node.values().flatten()
    }
}

/// For a history that does not say what it covers.
fn coverage_of(incidents: &[Incident]) -> Coverage {
    let mut coverage = Coverage::default();
    let times = || incidents.iter().map(|it| it.ended.unwrap_or(it.began));
    if let Some((first, last)) = times().min().zip(times().max()) {
        coverage.watch([first, last]);
        if incidents.len() >= MOST_ENDED {
            coverage.note_dropped(first);
        }
    }
    coverage
}

/// What is stored counts first, so that all replicas tell the same.
fn merged(mut stored: Incident, ours: Incident) -> Incident {
    for entry in ours.entries {
        match stored.entries.iter_mut().find(|theirs| theirs.id == entry.id) {
            Some(theirs) if theirs.follow_up.as_ref().is_some_and(FollowUp::is_pending) => {
                theirs.follow_up = entry.follow_up.or(theirs.follow_up.take());
            }
            Some(_) => {}
            None => stored.add(entry),
        }
    }
    stored.entries.sort_by_key(|entry| entry.t);
    for (relapses, harm) in ours.bookkeeping.harms {
        stored.count_harm(relapses, harm, ours.bookkeeping.first_signs.get(&relapses).copied());
    }
    stored.ended = stored.ended.or(ours.ended);
    if stored.signals.is_empty() {
        stored.signals = ours.signals;
    }
    let book = &mut stored.bookkeeping;
    book.announced.extend(ours.bookkeeping.announced);
    book.last_seen = book.last_seen.max(ours.bookkeeping.last_seen);
    book.node_version = book.node_version.max(ours.bookkeeping.node_version);
    stored
}
