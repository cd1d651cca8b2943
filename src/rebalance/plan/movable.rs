//! Pods that are never moved, whatever room there is.

use std::{collections::BTreeMap, sync::Arc};

use super::Refusal;
use crate::{
    model::Hardness,
    rebalance::{
        ClusterView,
        view::{Catalogue, Node, Owner, Pod},
    },
};

/// The pods of breached nodes.
pub(super) struct Tenants<'a> {
    cluster: &'a ClusterView,
    by_node: BTreeMap<&'a str, Vec<&'a Arc<Pod>>>,
}

impl<'a> Tenants<'a> {
    pub(super) fn of(cluster: &'a ClusterView) -> Self {
        let breached = cluster.nodes.iter().filter(|node| node.verdict.state.is_breached());
        let mut by_node: BTreeMap<_, _> = breached.map(|node| (&*node.name, Vec::new())).collect();
        for pod in cluster.pods.iter().filter(|pod| !pod.terminating) {
            if let Some(pods) = pod.node.as_deref().and_then(|node| by_node.get_mut(node)) {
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
        self.on(node).iter().any(|pod| check(pod, node, Hardness::Hard, self.cluster).is_ok())
    }

    pub(super) fn awaits_replacement(&self, node: &Node) -> bool {
        self.cluster.past.sources.contains(&node.name)
    }

    pub(super) fn has_yielded(&self, node: &Node) -> bool {
        self.cluster.past.yielded.contains(&node.name)
    }
}

/// `taint` is what would keep the replacement away from `node`.
pub(super) fn check(
    pod: &Pod,
    node: &Node,
    taint: Hardness,
    cluster: &ClusterView,
) -> Result<(), Refusal> {
    let refuse = |code, reason: &str| Err(Refusal::new(code, reason));
    let workload = match &pod.owner {
        Owner::Replicated(workload) => workload,
        Owner::None => return refuse("no-controller", "Nothing would recreate it."),
        Owner::DaemonSet => return refuse("daemon-set", "A DaemonSet's pod belongs to its node."),
        Owner::Static => return refuse("static-pod", "A static pod belongs to its node."),
        Owner::Job => return refuse("job", "A Job's pod would lose its work."),
        Owner::Other(kind) => {
            return refuse("unknown-controller", &format!("Its {kind} may not recreate it."));
        }
    };
    if let Some(annotation) = pod.pinned_by {
        refuse("pinned", &format!("Its annotation {annotation} forbids it."))
    } else if pod.uses_host_path {
        refuse("local-volume", "It uses a hostPath volume, which would stay behind.")
    } else if pod.tolerates(&node.own_taint(taint)) {
        refuse("tolerates-taint", "It tolerates the taint, so its replacement could come back.")
    } else if let Some(constraint) = pod.rules.unevaluated {
        refuse("unevaluated", &format!("It has {constraint}, which partywall cannot evaluate."))
    } else if let Some(stop) = cluster.past.stopped.get(&workload.uid) {
        Err(stop.clone())
    } else {
        pod.rules.claims.iter().try_for_each(|claim| check_claim(claim, &cluster.catalogue))
    }
}

fn check_claim(claim: &str, catalogue: &Catalogue) -> Result<(), Refusal> {
    let refuse = |code, why| Err(Refusal::new(code, format!("Its claim {claim} {why}.")));
    match catalogue.volume_of(claim) {
        None => refuse("unevaluated", "is not known to be bound to a volume"),
        Some((_, volume)) if volume.local => {
            refuse("local-volume", "is on a local volume, which would stay behind")
        }
        Some(_) => Ok(()),
    }
}
