//! What pods refer to. A pod that needs a volume which is missing here cannot be evaluated.

use std::{
    collections::BTreeMap,
    ops::Bound::{Included, Unbounded},
    sync::Arc,
};

use strum::Display;

use super::{
    AttachLimits, Controller, ControllerKind, Deployment, DisruptionBudget, Labels, MoveMark, Node,
    ObjectRef, Pod, Resources, Selector, Volume, VolumeClaim, Workload,
};

/// Shared between views, since it seldom changes.
pub(crate) type ByName<T> = Arc<BTreeMap<String, T>>;

/// What lives in a namespace is found by `namespace/name`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Catalogue {
    pub namespaces: ByName<Namespace>,
    /// Their first list is still to come, so any of them may forbid moves.
    pub awaits_namespaces: bool,
    pub claims: ByName<VolumeClaim>,
    pub volumes: ByName<Volume>,
    /// By node.
    pub attach_limits: ByName<AttachLimits>,
    pub awaits_attach_limits: bool,
    pub fleets: ByName<Fleet>,
    pub disruption_budgets: ByName<DisruptionBudget>,
    /// Only the kinds that have been listed, and only those that want a pod.
    pub controllers: BTreeMap<ControllerKind, ByName<Controller>>,
    /// `None` unless they have been listed, which only `remedies.surge` calls for.
    pub deployments: Option<ByName<Deployment>>,
    pub node_claims: ByName<NodeClaim>,
    /// The nodes of each of medik8s' `NodeHealthCheck`s that heeds our condition.
    pub health_checks: ByName<Selector>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Namespace {
    pub labels: Labels,
    pub move_mark: MoveMark,
}

/// Of Agones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fleet {
    pub is_distributed: bool,
    pub move_mark: MoveMark,
}

/// How many pods a controller wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wanted {
    Replicas(usize),
    /// Its kind has not been listed.
    Unknown,
}

impl Catalogue {
    pub(crate) fn listed_namespaces(&mut self) -> &mut ByName<Namespace> {
        self.awaits_namespaces = false;
        &mut self.namespaces
    }

    pub(crate) fn listed_attach_limits(&mut self) -> &mut ByName<AttachLimits> {
        self.awaits_attach_limits = false;
        &mut self.attach_limits
    }
    /// Whether the pod's workload asks to be spread. A `Packed` fleet never does.
    pub(crate) fn spreads(&self, pod: &Pod) -> bool {
        pod.server.as_ref().map_or(pod.asks_to_spread, |server| {
            self.fleets.get(&server.fleet).map_or(server.is_distributed, |it| it.is_distributed)
        })
    }

    pub(crate) fn deployment(&self, workload: &Workload) -> Option<&Deployment> {
        self.deployments.as_ref()?.get(workload.deployment()?)
    }

    /// A Deployment copies its annotations to its ReplicaSet, but never takes one off again.
    pub(crate) fn move_mark_of_workload(&self, pod: &Pod) -> MoveMark {
        let of_fleet = pod.server.as_ref().and_then(|server| self.fleets.get(&server.fleet));
        match (of_fleet, pod.workload()) {
            (Some(fleet), _) => fleet.move_mark,
            (None, Some(workload)) => match self.deployment(workload) {
                Some(deployment) => deployment.move_mark,
                None => self.controller(workload).map(|it| it.move_mark).unwrap_or_default(),
            },
            (None, None) => MoveMark::Auto,
        }
    }

    pub(crate) fn move_mark_of_namespace(&self, pod: &Pod) -> MoveMark {
        self.namespaces.get(&*pod.namespace).map(|it| it.move_mark).unwrap_or_default()
    }

    /// On the pod, its workload or its Namespace.
    pub(crate) fn has_move_mark(&self, pod: &Pod, mark: MoveMark) -> bool {
        [pod.move_mark, self.move_mark_of_workload(pod), self.move_mark_of_namespace(pod)]
            .contains(&mark)
    }

    pub(crate) fn node_claim_of(&self, node: &Node) -> Option<&NodeClaim> {
        self.node_claims.get(node.node_claim.as_ref()?)
    }

    /// By its condition, or on its `NodeClaim`.
    pub(crate) fn has_a_replacement_request(&self, node: &Node) -> bool {
        node.has_the_replacement_condition
            || self.node_claim_of(node).is_some_and(|claim| claim.is_requested)
    }

    /// With its name.
    pub(crate) fn volume_of(&self, claim: &str) -> Option<(&str, &Volume)> {
        let name = &self.claims.get(claim)?.volume;
        Some((name, self.volumes.get(name)?))
    }

    pub(crate) fn controller(&self, workload: &Workload) -> Option<&Controller> {
        let named = self.controllers.get(&workload.kind)?.get(&workload.name)?;
        (named.uid == workload.uid).then_some(named)
    }

    /// Where people look for news of a pod: its Deployment, and not its ReplicaSet. A DaemonSet would
    /// hear of every node.
    pub(crate) fn owner_to_tell<'a>(&'a self, pod: &'a Pod) -> Option<&'a ObjectRef> {
        let set = pod.workload().filter(|it| it.kind == ControllerKind::ReplicaSet);
        let deployment = set.and_then(|set| self.controller(set)?.parent.as_deref());
        deployment.or(pod.controller.as_deref()).filter(|_| !pod.belongs_to_its_node())
    }

    /// Its requests, if it asks for more of something than the pod does.
    pub(crate) fn larger_template_of(&self, pod: &Pod) -> Option<&Resources> {
        let template = &self.controller(pod.workload()?)?.requests;
        template.beyond(&pod.requests).map(|_| template)
    }

    /// The pod's count too, since admission may add to what its template has.
    pub(crate) fn requests_of_a_replacement(&self, pod: &Pod) -> Resources {
        let mut requests = Resources::clone(&pod.requests);
        self.larger_template_of(pod).into_iter().for_each(|template| requests.raise_to(template));
        requests
    }

    pub(crate) fn has_driver(&self, node: &str, driver: &str) -> bool {
        self.attach_limits.get(node).is_some_and(|drivers| drivers.contains_key(driver))
    }

    /// The other ReplicaSets of a rollout, which need not have a pod yet.
    pub(crate) fn controllers_beside<'c>(
        &'c self,
        workload: &'c Workload,
    ) -> impl Iterator<Item = &'c Controller> {
        let without_hash = workload.name.rfind('-').map(|at| &workload.name[..=at]);
        let sets = self.controllers.get(&workload.kind).zip(without_hash);
        let alike = sets.into_iter().flat_map(|(sets, prefix)| {
            let from = sets.range::<str, _>((Included(prefix), Unbounded));
            from.take_while(move |(name, _)| name.starts_with(prefix)).map(|(_, set)| set)
        });
        alike.filter(|set| set.owner == workload.owner && set.uid != workload.uid)
    }

    pub(crate) fn wanted_by(&self, workload: &Workload) -> Wanted {
        if !self.controllers.contains_key(&workload.kind) {
            return Wanted::Unknown;
        }
        Wanted::Replicas(self.controller(workload).map_or(0, |controller| controller.replicas))
    }

    /// With their names.
    pub(crate) fn budgets_of(&self, pod: &Pod) -> Vec<(&String, &DisruptionBudget)> {
        let prefix = format!("{}/", pod.namespace);
        (self.disruption_budgets.range(prefix.clone()..))
            .take_while(|(name, _)| name.starts_with(&prefix))
            .filter(|(_, budget)| budget.pods.matches(&pod.labels))
            .collect()
    }
}

/// Karpenter's object for one node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct NodeClaim {
    /// We have changed its hash, so that Karpenter takes it for drifted.
    pub is_requested: bool,
    pub is_drifted: bool,
    /// Karpenter has begun to replace it.
    pub is_disrupted: bool,
}

const GARDENER_LABEL: &str = "worker.gardener.cloud/pool";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub(crate) enum Replacer {
    Karpenter,
    #[strum(serialize = "Cluster API")]
    ClusterApi,
    #[strum(serialize = "medik8s")]
    Medik8s,
    Gardener,
}

impl Replacer {
    pub(crate) fn of(node: &Node, catalogue: &Catalogue) -> Option<Self> {
        if node.node_claim.is_some() {
            Some(Self::Karpenter)
        } else if catalogue.health_checks.values().any(|nodes| nodes.matches(&node.labels)) {
            Some(Self::Medik8s)
        } else if node.labels.contains_key(GARDENER_LABEL) {
            Some(Self::Gardener)
        } else {
            node.has_a_cluster_api_machine.then_some(Self::ClusterApi)
        }
    }
}
