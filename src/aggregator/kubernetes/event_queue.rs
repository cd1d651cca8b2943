//! Decides which Events are written, when there are more than the API server should get.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::{
    events::{self, JUDGE},
    loss_events::LossEvents,
};
use crate::{
    aggregator::{
        pace::Pace,
        state::{ClusterState, Pods},
    },
    cluster::Event,
    config::Policy,
    history::{Exposure, History},
    model::{Cause, Episode, Harm, Moment, Report, State, text::first_sentence},
    rebalance::{
        ledger::ActionRecord,
        view::{Catalogue, Node, ObjectRef, Pod},
    },
};

const LENGTH: usize = 1024;
/// Events of noise come again with the next report, so they leave this much room for actions.
const KEPT_FOR_ACTIONS: usize = 896;

#[derive(Debug)]
pub(crate) struct EventQueue {
    queue: mpsc::Sender<Event>,
    breaches: Mutex<BreachEvents>,
    losses: Mutex<LossEvents>,
}

impl EventQueue {
    pub(crate) fn new() -> (Self, mpsc::Receiver<Event>) {
        let (queue, events) = mpsc::channel(LENGTH);
        (Self { queue, breaches: Mutex::default(), losses: Mutex::default() }, events)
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
                let pods = pods.filter(|pod| !pod.is_leaving());
                // A noisy pod hurts only its victims, whose owners hear of what they lose.
                let hurts_all = state.node.cause().is_some_and(Cause::hurts_any_pod);
                let owner_of = |pod| Some((pod, Some(cluster.catalogue.owner_to_tell(pod)?)));
                let owners = pods.clone().filter(|_| hurts_all).filter_map(owner_of);
                let to_tell = pods.map(|pod| (pod, None)).chain(owners).collect();
                let mut node = state.node.clone();
                // By its name it can be told from a pod of another namespace.
                if let Some(episode) = node.verdict.episode.as_mut().filter(|_| !hurts_all) {
                    let offender = cluster.pods.on_node(&node.name, &episode.subject);
                    let name = offender.map_or("(gone)".to_owned(), |pod| pod.full_name());
                    episode.evidence = episode.evidence.replacen(&episode.subject, &name, 1);
                }
                breaches.push(Breach { node, harm: report.harm.clone(), to_tell });
            }
        }
        self.send(self.breaches.lock().due(now, &breaches, self.room()));
    }

    pub(crate) fn follow_losses(&self, exposed: Vec<(Arc<Pod>, Exposure)>, catalogue: &Catalogue) {
        let mut losses = self.losses.lock();
        exposed.into_iter().for_each(|(pod, exposure)| losses.follow(&pod, exposure, catalogue));
    }

    pub(crate) fn recall_losses<'a>(
        &self,
        now: Moment,
        stored: impl Iterator<Item = &'a Exposure>,
    ) {
        self.losses.lock().recall(now.unix_seconds(), stored);
    }

    pub(crate) fn tell_of_losses(&self, now: Moment, history: &History) {
        self.send(self.losses.lock().due(now, history, self.room()));
    }

    pub(crate) fn leave_losses_to_the_leader(&self, now: Moment) {
        self.losses.lock().forget_what_is_old(now.unix_seconds(), false);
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
    /// By the UID of a Node: its episode, and the UIDs of the objects that have been told of it.
    told: BTreeMap<String, (String, BTreeSet<String>)>,
    pace: Pace,
}

/// A pod, or else the owner of that pod.
type Addressee<'a> = (&'a Pod, Option<&'a ObjectRef>);

fn uid_of<'a>((pod, owner): &Addressee<'a>) -> &'a String {
    owner.map_or(&pod.uid, |owner| &owner.uid)
}

/// A node whose harm goes on.
pub(crate) struct Breach<'a> {
    pub node: Node,
    pub harm: Option<Harm>,
    pub to_tell: Vec<Addressee<'a>>,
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
            let mut to_tell: BTreeMap<_, _> =
                breach.to_tell.iter().map(|it| (uid_of(it), *it)).collect();
            told.retain(|uid| to_tell.remove(uid).is_some());
            untold.extend(to_tell.into_values().map(|addressee| (breach, episode, addressee)));
            self.told.insert(breach.node.uid.clone(), (id, told));
        }
        untold.sort_by_key(|(_, _, (pod, _))| pod.belongs_to_its_node());
        let mut due = Vec::new();
        for (breach, episode, addressee) in untold.into_iter().take(room) {
            if !self.pace.allows(now, A_SECOND, AT_ONCE) {
                break;
            }
            self.told
                .entry(breach.node.uid.clone())
                .or_default()
                .1
                .insert(uid_of(&addressee).clone());
            due.push(notice(breach, episode, addressee));
        }
        due
    }
}

fn notice(Breach { node, harm, .. }: &Breach, episode: &Episode, (pod, owner): Addressee) -> Event {
    let who = if owner.is_some() { "Some of its pods" } else { "This pod" };
    let harm = harm.as_ref().map(|harm| format!(" {harm}")).unwrap_or_default();
    let (name, cause, evidence) = (&node.name, episode.cause, first_sentence(&episode.evidence));
    Event {
        node: name.clone(),
        pod: Some(pod.full_name()),
        uid: pod.uid.clone(),
        is_warning: true,
        action: JUDGE,
        reason: "NodeIsolationBreached",
        note: format!("{who} may run slowly: node {name} is breached by {cause}.{harm} {evidence}"),
        once_in: Some(episode.id.clone()),
        owner: owner.cloned(),
        exposure: None,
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
        Breach { node, harm: None, to_tell: pods.iter().map(|pod| (pod, None)).collect() }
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
