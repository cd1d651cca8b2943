//! Keeps the condition and the annotation of hurt pods as they should be, within a bound on writes.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::sleep;

use crate::{
    aggregator::{Hub, pace::Pace, state::NodeState},
    cluster::{Cluster, WriteError},
    history::{Exposure, Exposures},
    model::{Cause, Moment, PodMark, State},
    rebalance::view::Pod,
};

/// A pod that fails sooner than this after it came to a breached node is not marked in time.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Every watcher of pods pays for each write, and a bad zone has tens of thousands of pods.
const CONDITIONS_AT_ONCE: u32 = 500;
const CONDITIONS_A_SECOND: u32 = 10;
const FIGURES_AT_ONCE: u32 = 100;
const FIGURES_A_SECOND: u32 = 5;
const CALLS_AT_ONCE: usize = 8;
/// In one look, so that a new breach never waits long behind an earlier one.
const MOST_IN_A_LOOK: usize = 100;
/// A figure is renewed when its exposure has grown by a tenth, within these seconds.
const SOONEST_RENEWAL: i64 = 8;
const LATEST_RENEWAL: i64 = 60;
/// For the watch to show a write, or before one that failed is tried again.
const BETWEEN_WRITES_OF_A_POD: Duration = Duration::from_secs(3);

pub(crate) async fn keep_marking_pods(hub: &Hub, cluster: &Cluster) -> Infallible {
    let mut writes = Writes::default();
    loop {
        sleep(LOOK_EVERY).await;
        // Until then, a figure could be less than the one that the pod has.
        let is_too_early = hub.exposures.is_unread() && hub.has_just_started();
        if is_too_early || !hub.leads() || !hub.config.config().marks_pods() {
            continue;
        }
        let due = writes.admit(hub.now(), changes(hub));
        let write = async |Change { pod, mark, .. }| {
            let result = cluster.mark_pod(&pod, &mark).await;
            hub.activity.pod_marks.count(&result);
            result
        };
        let results: Vec<_> = stream::iter(due).map(write).buffered(CALLS_AT_ONCE).collect().await;
        if let Some(Err(WriteError::Failed(error))) = results.into_iter().find(Result::is_err) {
            tracing::warn!("cannot mark a pod; will retry: {error:#}");
        }
    }
}

#[derive(Debug)]
struct Change {
    pod: Arc<Pod>,
    mark: PodMark,
    urgency: Urgency,
}

/// Declared most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    /// Its Job decides by the condition, at the moment at which the pod fails.
    ConditionOfAJob,
    Condition,
    ConditionOfADaemon,
    /// With when it was last written.
    Figure(Timestamp),
}

fn changes(hub: &Hub) -> Vec<Change> {
    let (moment, cluster) = (hub.now(), hub.cluster.lock());
    let exposures = hub.exposures.lock();
    let mut changes = Vec::new();
    let mut look_at = |pod: &Arc<Pod>, breach| {
        changes.extend(change(pod, breach, &exposures, moment.unix_seconds()));
    };
    let breach_of = |state: &NodeState| {
        let reported = state.recent(moment).map(|report| report.verdict.state);
        // A silent agent's marks say nothing of the present, and a pause stops every action.
        let is_breached = (state.node.verdict.state, reported)
            == (State::Breached, Some(State::Breached))
            && !state.node.paused
            && hub.policy().of_pool(&state.node.pool).marks_nodes();
        state.node.cause().filter(|_| is_breached)
    };
    for (name, state) in &cluster.nodes {
        if let Some(cause) = breach_of(state) {
            cluster.pods.all_on(name).iter().for_each(|pod| look_at(pod, Some(cause)));
        }
    }
    for pod in cluster.pods.marked_as_hurt() {
        let state = pod.node.as_deref().and_then(|name| cluster.nodes.get(name));
        let is_awaited = hub.has_just_started() && state.is_some_and(|it| it.is_awaited());
        if !is_awaited && state.and_then(|state| breach_of(state)).is_none() {
            look_at(pod, None);
        }
    }
    changes
}

/// `breach` is the cause by which its node is breached now.
fn change(pod: &Arc<Pod>, breach: Option<Cause>, all: &Exposures, now: i64) -> Option<Change> {
    let (exposures, present) = (all.of_pod(pod), pod.mark.as_deref());
    let hurts_it = |cause: &Cause| {
        cause.hurts_any_pod() || exposures.clone().any(|it| it.cause == *cause && it.goes_on(now))
    };
    let hurt_by = breach.filter(hurts_it).filter(|_| !pod.only_holds_room());
    let was_hurt = pod.is_marked_as_hurt();
    // A pod that is being stopped may be one that has failed of its harm.
    if hurt_by.is_none() && (!was_hurt || pod.terminating) {
        return None;
    }
    let mut mark = PodMark {
        hurt: hurt_by.is_some(),
        cause: hurt_by.or(present.map(|it| it.cause)).unwrap_or(Cause::from("unknown")),
        lost_seconds: Exposure::lost_in_all(exposures.clone()),
        over_seconds: exposures.map(Exposure::seconds).sum(),
        updated: Timestamp::from_second(now).ok()?,
    };
    // The record has lost what the pod still knows.
    if let Some(present) = present.filter(|it| it.over_seconds > mark.over_seconds) {
        (mark.lost_seconds, mark.over_seconds) = (present.lost_seconds, present.over_seconds);
    }
    let is_alike = |it: &&PodMark| {
        (it.hurt, it.cause, pod.has_the_breach_condition) == (mark.hurt, mark.cause, mark.hurt)
    };
    let urgency = match present.filter(is_alike) {
        None if pod.finishes => Urgency::ConditionOfAJob,
        None if pod.belongs_to_its_node() => Urgency::ConditionOfADaemon,
        None => Urgency::Condition,
        Some(present) => {
            let renewal = (present.over_seconds / 10).clamp(SOONEST_RENEWAL, LATEST_RENEWAL);
            let is_the_first = present.lost_seconds.is_none() && mark.lost_seconds.is_some();
            if mark.over_seconds - present.over_seconds < renewal && !is_the_first {
                return None;
            }
            Urgency::Figure(present.updated)
        }
    };
    Some(Change { pod: Arc::clone(pod), mark, urgency })
}

#[derive(Debug, Default)]
struct Writes {
    conditions: Pace,
    figures: Pace,
    /// By the pod's UID.
    recent: HashMap<String, Moment>,
}

impl Writes {
    /// The others are found again in a later look.
    fn admit(&mut self, now: Moment, mut changes: Vec<Change>) -> Vec<Change> {
        self.recent.retain(|_, at| now.since(*at) < BETWEEN_WRITES_OF_A_POD);
        changes.retain(|change| !self.recent.contains_key(&change.pod.uid));
        changes.sort_by_key(|change| change.urgency);
        let is_allowed = |change: &Change| match change.urgency {
            Urgency::Figure(_) => self.figures.allows(now, FIGURES_A_SECOND, FIGURES_AT_ONCE),
            _ => self.conditions.allows(now, CONDITIONS_A_SECOND, CONDITIONS_AT_ONCE),
        };
        let admitted: Vec<_> =
            changes.into_iter().filter(is_allowed).take(MOST_IN_A_LOOK).collect();
        self.recent.extend(admitted.iter().map(|change| (change.pod.uid.clone(), now)));
        admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(uid: usize) -> Pod {
        Pod { uid: uid.to_string(), finishes: uid.is_multiple_of(100), ..Pod::default() }
    }

    fn marked(pod: Pod, mark: &PodMark) -> Arc<Pod> {
        Arc::new(Pod {
            has_the_breach_condition: mark.hurt,
            mark: Some(mark.clone().into()),
            ..pod
        })
    }

    #[test]
    fn a_mark_follows_the_breach_and_is_put_back_but_stays_on_a_pod_that_is_ending() {
        let none = Exposures::default();
        let wanted = |pod: &Arc<Pod>, breach| change(pod, breach, &none, 9).map(|it| it.mark);
        let (plain, steal) = (Arc::new(pod(1)), Some(Cause::CpuSteal));
        assert_eq!([wanted(&plain, None), wanted(&plain, Some(Cause::NoisyPod))], [None, None]);
        let mut mark = wanted(&plain, steal).unwrap();
        assert!(mark.hurt && wanted(&marked(pod(1), &mark), steal).is_none());
        let stripped =
            Pod { has_the_breach_condition: false, ..Pod::clone(&marked(pod(1), &mark)) };
        assert_eq!(wanted(&stripped.into(), steal).as_ref(), Some(&mark));

        (mark.lost_seconds, mark.over_seconds) = (Some(4.0), 10);
        let recovered = wanted(&marked(pod(1), &mark), None).unwrap();
        assert_eq!(recovered, PodMark { hurt: false, ..mark.clone() });
        assert_eq!(wanted(&marked(pod(1), &recovered), None), None);
        assert_eq!(wanted(&marked(Pod { terminating: true, ..pod(1) }, &mark), None), None);
    }

    #[test]
    fn a_bad_zone_gets_500_writes_and_then_ten_a_second_and_its_jobs_come_first() {
        let (mut writes, none) = (Writes::default(), Exposures::default());
        let mut unmarked: Vec<_> = (0..30_000).map(pod).map(Arc::new).collect();
        for look in 0..=20 {
            let all = unmarked.iter().filter_map(|it| change(it, Some(Cause::CpuSteal), &none, 0));
            let written = writes.admit(Moment::START + LOOK_EVERY * look, all.collect());
            unmarked.retain(|pod| written.iter().all(|it| !Arc::ptr_eq(&it.pod, pod)));
            assert_eq!(unmarked.iter().any(|pod| pod.finishes), look < 2);
        }
        assert_eq!(30_000 - unmarked.len(), 600);
    }
}
