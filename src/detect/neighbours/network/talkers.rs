//! Who loses packets. Only TCP tells, by what it sends again, and only where it sends enough.
//!
//! A pod that has always lost some, as to its players' Wi-Fi, loses nothing to the node.

use std::{collections::BTreeMap, sync::Arc};

use super::rates::{Flow, PodFlow};

/// Inside a data centre, a hundredth of this is usual.
pub(super) const LEAST_LOSS: f64 = 0.005;
/// Times what a talker usually loses.
const LOSS_FACTOR: f64 = 3.0;
/// Fewer can be one probe for a late answer.
const LEAST_RESENT: f64 = 3.0;
const ENOUGH_SEGMENTS: f64 = 50.0;
const ENOUGH_SEGMENTS_A_SECOND: f64 = 10.0;
/// Among so many, a loss at the threshold would nearly always show.
const TELLING_SEGMENTS: f64 = 500.0;
const MEMORY_SECONDS: f64 = 120.0;

/// A pod that sends enough to tell, or all that is on the host's network.
#[derive(Clone, Debug)]
pub(super) struct Talker {
    /// `None` for the host's network.
    pub uid: Option<Arc<str>>,
    pub flow: Flow,
    pub usual_loss: f64,
}

impl Talker {
    pub(super) fn loses(&self) -> bool {
        self.flow.segments_resent >= LEAST_RESENT
            && self.flow.loss() >= LEAST_LOSS.max(LOSS_FACTOR * self.usual_loss)
    }
}

/// Half of them or more lose packets, and fewer lose none at all. So it is not the trouble of one
/// remote service.
pub(super) fn is_widespread(talkers: &[Talker]) -> bool {
    let losers = losers(talkers).count();
    let untouched = talkers.iter().filter(|talker| talker.flow.segments_resent == 0.0).count();
    2 * losers >= talkers.len() && losers > untouched
}

/// The host's own connections, as to the API server, stay in the data centre. `host` is their last minute.
pub(super) fn lose_further_away(talkers: &[Talker], host: Option<Flow>) -> bool {
    const EXPECTED_RESENT: f64 = 5.0;
    let loss = median(talkers.iter().filter(|it| it.uid.is_some()).map(|it| it.flow.loss()));
    loss.zip(host).is_some_and(|(loss, host)| {
        host.segments_resent == 0.0 && loss * without_probes(&host) >= EXPECTED_RESENT
    })
}

/// The host's segments that cross the link. The kubelet's probes do not, and each is a new connection.
fn without_probes(host: &Flow) -> f64 {
    const SEGMENTS_OF_A_PROBE: f64 = 8.0;
    host.segments() - SEGMENTS_OF_A_PROBE * host.connections_opened
}

pub(super) fn losers(talkers: &[Talker]) -> impl Iterator<Item = &Talker> {
    talkers.iter().filter(|talker| talker.loses())
}

/// Enough was sent, and it arrived. On an emptied node only the host's last minute is enough.
pub(super) fn are_clean(talkers: &[Talker], host: Option<Flow>) -> bool {
    let of_pods = talkers.iter().filter(|it| it.uid.is_some()).map(|it| it.flow.segments()).sum();
    let is_clean = |segments: f64, loss| segments >= TELLING_SEGMENTS && loss < LEAST_LOSS / 2.0;
    median_loss(talkers).is_some_and(|loss| is_clean(of_pods, loss))
        || host.is_some_and(|host| is_clean(without_probes(&host), host.loss()))
}

pub(super) fn median_loss(talkers: &[Talker]) -> Option<f64> {
    median(talkers.iter().map(|talker| talker.flow.loss()))
}

pub(super) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len().saturating_sub(1) / 2).copied()
}

/// What each usually loses.
#[derive(Debug, Default)]
pub(super) struct Habits(BTreeMap<Option<Arc<str>>, Habit>);

#[derive(Clone, Copy, Debug, Default)]
struct Habit {
    loss: f64,
    watched_seconds: f64,
}

impl Habits {
    pub(super) fn talkers(
        &self,
        host: Option<Flow>,
        pods: &BTreeMap<Arc<str>, PodFlow>,
    ) -> Vec<Talker> {
        let pods = pods.iter().map(|(uid, pod)| (Some(Arc::clone(uid)), pod.flow));
        let all = host.map(|flow| (None, flow)).into_iter().chain(pods);
        let talker = |(uid, flow): (_, Flow)| {
            let habit = self.0.get(&uid);
            let sends_enough =
                flow.segments() >= ENOUGH_SEGMENTS.max(ENOUGH_SEGMENTS_A_SECOND * flow.span);
            // A heavy loss leaves next to nothing of what it used to send.
            let is_choked = habit.is_some() && flow.segments_resent >= LEAST_RESENT;
            let usual_loss = habit.map_or(0.0, |habit| habit.loss);
            (sends_enough || is_choked).then_some(Talker { uid, flow, usual_loss })
        };
        all.filter_map(talker).collect()
    }

    /// Slowly, or those that feel a fault first would have learned it before the rest have felt it.
    /// What most of them lose may be the node's doing, and is learned only if it `is_excused`.
    pub(super) fn learn(&mut self, talkers: &[Talker], seconds: f64, is_excused: bool) {
        let in_common = match median_loss(talkers) {
            Some(loss) if talkers.len() > 1 && !is_excused => loss,
            Some(_) | None => 0.0,
        };
        for Talker { uid, flow, .. } in talkers {
            let habit = self.0.entry(uid.clone()).or_default();
            habit.watched_seconds = (habit.watched_seconds + seconds).min(MEMORY_SECONDS);
            let weight = seconds / habit.watched_seconds.max(MEMORY_SECONDS / 4.0);
            // It keeps what it has learned for as long as it loses as much.
            let own = (flow.loss() - in_common).max(habit.loss.min(flow.loss()));
            habit.loss += (own - habit.loss) * weight.min(0.25);
        }
    }

    /// `uids` are sorted.
    pub(super) fn keep_only(&mut self, uids: &[Arc<str>]) {
        self.0.retain(|uid, _| uid.as_ref().is_none_or(|uid| uids.binary_search(uid).is_ok()));
    }
}
