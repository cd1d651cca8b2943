//! `makeRoom`. An autoscaler adds nodes only for Pending pods, so placeholders wait in place of the
//! pods that must move. Each is kept until its pod has gone, and the replacement preempts it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{
    Command, Placeholder,
    ledger::{Ledger, Left, Outcome, Phase, Room},
};
use crate::{
    config::PlaceholderSettings,
    model::{
        Directive,
        text::{count, duration},
    },
    rebalance::{Action, ClusterView, Plan, Step, plan::Refusal, view::Pod},
};

/// A placeholder ends by itself after this, should no aggregator be left to delete it.
const LIFETIME: Duration = Duration::from_hours(1);
const MOST_DOUBLINGS: u32 = 3;

/// By the UID of the pod that each stands for.
fn placeholders(cluster: &ClusterView) -> impl Iterator<Item = (&String, &Arc<Pod>)> {
    cluster.pods.iter().filter_map(|pod| Some((pod.stands_for.as_deref()?, pod)))
}

pub(super) fn surplus(ledger: &Ledger, cluster: &ClusterView) -> impl Iterator<Item = Command> {
    let is_wanted = |uid: &String| ledger.rooms.values().any(|room| room.pods.contains(uid));
    let surplus =
        placeholders(cluster).filter(move |(uid, pod)| !is_wanted(uid) && !pod.terminating);
    surplus.map(|(_, pod)| Command::Vacate { name: pod.name.clone(), uid: pod.uid.clone() })
}

/// Begins and ends attempts, and returns the placeholders that are missing.
pub(super) fn make(
    ledger: &mut Ledger,
    cluster: &ClusterView,
    plan: &mut Plan,
    settings: &PlaceholderSettings,
    has_settled: impl Fn(&Pod) -> bool,
) -> Vec<Command> {
    if ledger.rooms.is_empty() && plan.homeless.is_empty() {
        return Vec::new();
    }
    let present: BTreeMap<_, _> = placeholders(cluster).collect();
    review(ledger, cluster, plan, &present, settings.timeout);

    let mut needy: BTreeMap<&String, Vec<&Pod>> = BTreeMap::new();
    for homeless in plan.homeless.iter().filter(|homeless| has_settled(&homeless.pod)) {
        needy.entry(&homeless.pool).or_default().push(&homeless.pod);
    }
    ledger.rooms.retain(|pool, room| !room.left_ms.is_over() || needy.contains_key(pool));
    for (pool, pods) in needy {
        let earlier = ledger.rooms.get(pool);
        if earlier.is_none_or(|room| room.left_ms.is_over()) {
            let failures = earlier.map_or(0, |room| room.failures);
            let reason = format!("Asking for room for {}.", count(pods.len(), "pod"));
            ledger.note(
                Outcome::Done,
                &pods[0].uid,
                about(pods[0], pool, &Refusal::new("make-room", reason)),
            );
            let (serial, left_ms) = (ledger.serial, Left::of(settings.timeout));
            let pods = pods.iter().map(|pod| pod.uid.clone()).collect();
            ledger
                .rooms
                .insert(pool.clone(), Room { serial, pods, failures, failure: None, left_ms });
        }
    }
    for (pool, room) in &ledger.rooms {
        plan.steps.extend(
            room.failure.iter().map(|why| Step::refusing(Action::Advise, why).in_pool(pool)),
        );
    }

    let missing =
        plan.homeless.iter().filter(|it| !present.contains_key(&it.pod.uid)).filter_map(|it| {
            let room = ledger.rooms.values().find(|room| room.pods.contains(&it.pod.uid))?;
            Some(Command::Hold(Box::new(Placeholder {
                name: format!("partywall-room-{}-{}", room.serial, it.pod.uid),
                pod: Arc::clone(&it.pod),
                needs: it.needs.clone(),
                priority_class: settings.priority_class.clone(),
                lifetime: LIFETIME,
            })))
        });
    missing.collect()
}

/// An attempt lasts for as long as its pods keep moving. It outlasts a passing refusal, since the
/// nodes that it brings are unknown at first.
fn review(
    ledger: &mut Ledger,
    cluster: &ClusterView,
    plan: &Plan,
    present: &BTreeMap<&String, &Arc<Pod>>,
    timeout: Duration,
) {
    let is_quarantined =
        |node: &str| matches!(plan.directives.get(node), Some(Directive::Quarantine { .. }));
    let waiting = cluster
        .pods
        .iter()
        .filter(|pod| !pod.is_leaving() && pod.node.as_deref().is_some_and(is_quarantined));
    let mut waiting: BTreeMap<_, _> = waiting.map(|pod| (&pod.uid, pod)).collect();
    // Room has come about in some other way, such as on a node that the placeholder must avoid.
    for wanted in &plan.moves {
        if present.get(&wanted.pod.uid).is_none_or(|placeholder| placeholder.node.is_none()) {
            waiting.remove(&wanted.pod.uid);
        }
    }
    let leaving = ledger.moves.iter().filter(|it| it.phase <= Phase::Leaving);
    let leaving: BTreeSet<_> = leaving.map(|it| it.uid.clone()).collect();
    for (pool, mut room) in std::mem::take(&mut ledger.rooms) {
        let before = room.pods.len();
        room.pods.retain(|uid| waiting.contains_key(uid) || leaving.contains(uid));
        let stuck =
            room.pods.iter().find_map(|uid| waiting.get(uid).filter(|_| !leaving.contains(uid)));
        if room.pods.len() < before {
            room.left_ms = Left::of(timeout);
        } else if room.left_ms.is_over() && room.failure.is_none() {
            let why = failure(&room, present, timeout);
            if let Some(pod) = stuck {
                ledger.note(Outcome::Deferred, &pod.uid, about(pod, &pool, &why));
                room.failure = Some(why);
            }
            room.left_ms = Left::of(timeout.saturating_mul(1 << room.failures.min(MOST_DOUBLINGS)));
            (room.pods, room.failures) = (BTreeSet::new(), room.failures.saturating_add(1));
        }
        if !room.pods.is_empty() || room.failure.is_some() {
            ledger.rooms.insert(pool, room);
        }
    }
}

fn failure(room: &Room, present: &BTreeMap<&String, &Arc<Pod>>, timeout: Duration) -> Refusal {
    let placeholders = || room.pods.iter().filter_map(|uid| present.get(uid));
    let (unbound, waited) =
        (placeholders().filter(|pod| pod.node.is_none()).count(), duration(timeout));
    if placeholders().next().is_none() {
        Refusal::new(
            "no-placeholder",
            "No placeholder could be created. The aggregator's log says why.",
        )
    } else if unbound > 0 {
        let reason = format!(
            "The pool has no capacity: {} found no node in {waited}.",
            count(unbound, "placeholder")
        );
        Refusal::new("no-capacity", reason)
    } else {
        Refusal::new(
            "room-unused",
            format!("There was room, but no pod could move to it in {waited}."),
        )
    }
}

fn about(pod: &Pod, pool: &str, what: &Refusal) -> Step {
    Step { node: pod.node_name(), ..Step::refusing(Action::Advise, what).in_pool(pool).of(pod) }
}
