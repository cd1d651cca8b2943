//! Pods that are never moved, whatever room there is.

use std::sync::Arc;

use super::{FastMap, Refusal, fit::shared_claim};
use crate::{
    model::Hardness,
    rebalance::{
        ClusterView,
        view::{Catalogue, Node, Owner, Pod, Taint, Workload},
    },
};

/// The pods of breached nodes.
pub(super) struct Tenants<'a> {
    cluster: &'a ClusterView,
    by_node: FastMap<&'a str, Vec<&'a Arc<Pod>>>,
}

impl<'a> Tenants<'a> {
    pub(super) fn of(cluster: &'a ClusterView) -> Self {
        let breached = cluster.nodes.iter().filter(|node| node.verdict.state.is_breached());
        let mut by_node: FastMap<_, _> = breached.map(|node| (&*node.name, Vec::new())).collect();
        let any = !by_node.is_empty();
        for pod in cluster.pods.iter().take_while(|_| any) {
            let pods = pod.node.as_deref().and_then(|node| by_node.get_mut(node));
            if let Some(pods) = pods.filter(|_| !pod.is_leaving() && pod.stands_for.is_none()) {
                pods.push(pod);
            }
        }
        Self { cluster, by_node }
    }

    pub(super) fn on(&self, node: &Node) -> &[&'a Arc<Pod>] {
        self.by_node.get(&*node.name).map_or(&[], Vec::as_slice)
    }

    /// Given room.
    pub(super) fn any_may_move(&self, node: &Node) -> bool {
        let pods = || self.on(node).iter().map(|pod| &***pod);
        pods().any(|pod| {
            check(pod, node, Hardness::Hard, self.cluster).is_ok()
                && shared_claim(pod, pods(), &self.cluster.catalogue).is_none()
        })
    }

    pub(super) fn awaits_replacement(&self, node: &Node) -> bool {
        self.cluster.past.sources.contains(&node.name)
    }

    pub(super) fn has_yielded(&self, node: &Node) -> bool {
        self.cluster.past.yielded.contains(&node.name)
    }
}

/// `hardness` is that of the taint which would keep the replacement away from `node`.
pub(super) fn check(
    pod: &Pod,
    node: &Node,
    hardness: Hardness,
    cluster: &ClusterView,
) -> Result<(), Refusal> {
    check_against(pod, &node.own_taint(hardness), cluster)
}

pub(super) fn check_elective(pod: &Pod, node: &Node, cluster: &ClusterView) -> Result<(), Refusal> {
    check(pod, node, Hardness::Soft, cluster)?;
    let given_up = pod.workload().and_then(|workload| cluster.past.given_up.get(&workload.uid));
    given_up.cloned().map_or(Ok(()), Err)
}

pub(super) fn check_against(
    pod: &Pod,
    taint: &Taint,
    cluster: &ClusterView,
) -> Result<(), Refusal> {
    let workload = replacer(pod)?;
    // Agones marks every game server's pod so, since an autoscaler cannot see whether it is in use.
    let is_agones_own =
        |annotation: &&str| pod.server.is_some() && annotation.ends_with("/safe-to-evict");
    if let Some(annotation) = pod.pinned_by.filter(|annotation| !is_agones_own(annotation)) {
        refuse("pinned", &format!("Its annotation {annotation} forbids it."))
    } else if pod.uses_host_path {
        refuse("local-volume", "It uses a hostPath volume, which would stay behind.")
    } else if pod.tolerates(taint) {
        refuse("tolerates-taint", "It tolerates the taint, so its replacement could come back.")
    } else if let Some(constraint) = pod.rules.unevaluated {
        refuse("unevaluated", &format!("It has {constraint}, which partywall cannot evaluate."))
    } else if let Some(stop) = cluster.past.stopped.get(&workload.uid) {
        Err(stop.clone())
    } else {
        pod.rules.claims.iter().try_for_each(|claim| check_claim(claim, pod, &cluster.catalogue))
    }
}

fn replacer(pod: &Pod) -> Result<&Workload, Refusal> {
    match (&pod.owner, pod.server.as_deref()) {
        (Owner::Replicated(workload), _) => Ok(workload),
        (Owner::None, _) => refuse("no-controller", "Nothing would recreate it."),
        (Owner::DaemonSet(_), _) => refuse("daemon-set", "A DaemonSet's pod belongs to its node."),
        (Owner::Static, _) => refuse("static-pod", "A static pod belongs to its node."),
        (Owner::Job, _) => refuse("job", "A Job's pod would lose its work."),
        (Owner::Other(kind), _) => {
            refuse("unknown-controller", &format!("Its {} may not recreate it.", **kind))
        }
        (Owner::GameServer(_), None) => refuse(
            "game-server-unknown",
            "Only its GameServer says whether it has players, and that is not known.",
        ),
        (_, Some(server)) if server.is_in_use() => {
            refuse("game-server-in-use", &format!("Its GameServer is {}.", server.state))
        }
        (_, Some(server)) if !server.is_idle() => refuse(
            "game-server-not-ready",
            &format!("Its GameServer is {}, not Ready.", server.state),
        ),
        (_, Some(server)) => match &server.set {
            Some(set) => Ok(set),
            None => refuse("no-fleet", "Its GameServer has no fleet to replace it."),
        },
    }
}

fn refuse<T>(code: &str, reason: &str) -> Result<T, Refusal> {
    Err(Refusal::new(code, reason))
}

fn check_claim(claim: &str, pod: &Pod, catalogue: &Catalogue) -> Result<(), Refusal> {
    let refuse = |code, why| Err(Refusal::new(code, format!("Its claim {claim} {why}.")));
    match catalogue.volume_of(claim) {
        None => refuse("unevaluated", "is not known to be bound to a volume"),
        Some((_, volume)) if pod.node.as_ref().is_some_and(|node| volume.is_local_to(node)) => {
            refuse("local-volume", "is on a local volume, which would stay behind")
        }
        Some(_) => Ok(()),
    }
}
