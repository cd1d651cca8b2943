//! Decides which Events are written, when there are more than the API server should get.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::events::{self, JUDGE};
use crate::{
    aggregator::{
        pace::Pace,
        state::{ClusterState, Pods},
    },
    cluster::Event,
    config::Policy,
    model::{Episode, Harm, Moment, Report, State, text::first_sentence},
    rebalance::{
        ledger::ActionRecord,
        view::{Node, Pod},
    },
};

const LENGTH: usize = 1024;
/// Events of noise come again with the next report, so they leave this much room for actions.
const KEPT_FOR_ACTIONS: usize = 896;

#[derive(Debug)]
pub(crate) struct EventQueue {
    queue: mpsc::Sender<Event>,
    breaches: Mutex<BreachEvents>,
}

impl EventQueue {
    pub(crate) fn new() -> (Self, mpsc::Receiver<Event>) {
        let (queue, events) = mpsc::channel(LENGTH);
        (Self { queue, breaches: Mutex::default() }, events)
    }

    pub(crate) fn tell_of_an_action(&self, record: &ActionRecord) {
        self.send([events::of_action(record)]);
    }

    /// `report` has its pods named.
    pub(crate) fn tell_of_findings(&self, report: &Report, node: &str, pods: &Pods) {
        self.send(events::of_report(report, node, pods).into_iter().take(self.room()));
    }

    pub(crate) fn tell_of_breaches(&self, now: Moment, cluster: &ClusterState, policy: &Policy) {
        let mut breaches = Vec::new();
        for state in cluster.nodes.values().filter(|it| it.node.verdict.state == State::Breached) {
            if policy.of_pool(&state.node.pool).marks_nodes()
                && let Some(report) = state.recent(now)
            {
                let pods = cluster.pods.all_on(&state.node.name).iter().map(|pod| &**pod);
                let pods = pods.filter(|pod| !pod.is_leaving()).collect();
                breaches.push(Breach { node: state.node.clone(), harm: report.harm.clone(), pods });
            }
        }
        self.send(self.breaches.lock().due(now, &breaches, self.room()));
    }

    fn room(&self) -> usize {
        self.queue.capacity().saturating_sub(KEPT_FOR_ACTIONS)
    }

    fn send(&self, events: impl IntoIterator<Item = Event>) {
        events.into_iter().for_each(|event| _ = self.queue.try_send(event));
    }
}

/// A bad zone has tens of thousands of pods, which would fill etcd when it is needed most.
const AT_ONCE: u32 = 1000;
const A_SECOND: u32 = 1;

#[derive(Debug, Default)]
pub(crate) struct BreachEvents {
    /// By the UID of a Node: its episode, and the UIDs of the pods that have been told of it.
    told: BTreeMap<String, (String, BTreeSet<String>)>,
    pace: Pace,
}

/// A node whose harm goes on, with its pods.
pub(crate) struct Breach<'a> {
    pub node: Node,
    pub harm: Option<Harm>,
    pub pods: Vec<&'a Pod>,
}

impl BreachEvents {
    /// Up to `room`. The others come in a later round, the pods of DaemonSets last.
    pub(crate) fn due(&mut self, now: Moment, breaches: &[Breach], room: usize) -> Vec<Event> {
        let mut earlier = std::mem::take(&mut self.told);
        let mut untold = Vec::new();
        for breach in breaches {
            let Some(episode) = breach.node.breach() else { continue };
            let told = earlier.remove(&breach.node.uid).filter(|(id, _)| *id == episode.id);
            let (id, mut told) = told.unwrap_or((episode.id.clone(), BTreeSet::new()));
            told.retain(|uid| breach.pods.iter().any(|pod| pod.uid == *uid));
            let pods = breach.pods.iter().filter(|pod| !told.contains(&pod.uid));
            untold.extend(pods.map(|pod| (breach, episode, *pod)));
            self.told.insert(breach.node.uid.clone(), (id, told));
        }
        untold.sort_by_key(|(_, _, pod)| pod.belongs_to_its_node());
        let mut due = Vec::new();
        for (breach, episode, pod) in untold.into_iter().take(room) {
            if !self.pace.allows(now, A_SECOND, AT_ONCE) {
                break;
            }
            self.told.entry(breach.node.uid.clone()).or_default().1.insert(pod.uid.clone());
            due.push(notice(breach, episode, pod));
        }
        due
    }
}

fn notice(Breach { node, harm, .. }: &Breach, episode: &Episode, pod: &Pod) -> Event {
    let harm = harm.as_ref().map(|harm| format!(" {harm}")).unwrap_or_default();
    let (name, cause, evidence) = (&node.name, episode.cause, first_sentence(&episode.evidence));
    Event {
        node: name.clone(),
        pod: Some(pod.full_name()),
        uid: pod.uid.clone(),
        is_warning: true,
        action: JUDGE,
        reason: "NodeIsolationBreached",
        note: format!(
            "This pod may run slowly: node {name} is breached by {cause}.{harm} {evidence}"
        ),
        once_in: Some(episode.id.clone()),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{
        model::{Cause, State, Verdict},
        rebalance::view::Owner,
    };

    fn breach<'a>(node: usize, id: &str, pods: &'a [Pod]) -> Breach<'a> {
        let (id, cause, [subject, evidence]) = (id.into(), Cause::CpuSteal, <_>::default());
        let episode =
            Some(Episode { hold_seconds: 0.0, ..Episode::new(id, cause, subject, evidence) });
        let verdict = Verdict { state: State::Breached, episode };
        let node = Node { uid: node.to_string(), verdict, ..Node::default() };
        Breach { node, harm: None, pods: pods.iter().collect() }
    }

    fn pod(at: usize) -> Pod {
        let owner = if at == 0 { Owner::Static } else { Owner::Job };
        Pod { uid: at.to_string(), owner, ..Pod::default() }
    }

    #[test]
    fn a_pod_is_told_once_an_episode_also_if_it_comes_later() {
        let (mut events, pods) = (BreachEvents::default(), [0, 1, 2].map(pod));
        let mut told =
            |episode, pods| events.due(Moment::START, &[breach(0, episode, pods)], 9).len();
        let counts =
            [told("e", &pods[..2]), told("e", &pods[..2]), told("e", &pods), told("f", &pods)];
        assert_eq!(counts, [2, 0, 1, 3]);
    }

    #[test]
    fn a_bad_zone_gets_a_thousand_and_then_one_a_second_and_its_daemons_come_last() {
        let (mut events, pods) = (BreachEvents::default(), (0..30).map(pod).collect::<Vec<_>>());
        let zone: Vec<_> = (0..300).map(|node| breach(node, "e", &pods)).collect();
        let rounds = (0..=60).map(|at| Moment::START + Duration::from_secs(5 * at));
        let due: Vec<_> = rounds.flat_map(|now| events.due(now, &zone, 128)).collect();
        assert_eq!((due.len(), due.iter().filter(|it| it.uid == "0").count()), (1300, 0));
    }
}
