//! What pods refer to. A pod that needs a volume which is missing here cannot be evaluated.

use std::{
    collections::BTreeMap,
    ops::Bound::{Included, Unbounded},
    sync::Arc,
};

use super::{
    AttachLimits, Controller, ControllerKind, DisruptionBudget, Labels, Pod, Volume, VolumeClaim,
    Workload,
};

/// Shared between views, since it seldom changes.
pub(crate) type ByName<T> = Arc<BTreeMap<String, T>>;

/// What lives in a namespace is found by `namespace/name`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Catalogue {
    pub namespaces: ByName<Labels>,
    pub claims: ByName<VolumeClaim>,
    pub volumes: ByName<Volume>,
    /// By node.
    pub attach_limits: ByName<AttachLimits>,
    /// Whether each Agones Fleet is `Distributed`.
    pub fleets: ByName<bool>,
    pub disruption_budgets: ByName<DisruptionBudget>,
    /// Only the kinds that have been listed, and only those that want a pod.
    pub controllers: BTreeMap<ControllerKind, ByName<Controller>>,
}

/// How many pods a controller wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wanted {
    Replicas(usize),
    /// Its kind has not been listed.
    Unknown,
}

impl Catalogue {
    /// Whether the pod's workload asks to be spread. A `Packed` fleet never does.
    pub(crate) fn spreads(&self, pod: &Pod) -> bool {
        pod.server.as_ref().map_or(pod.asks_to_spread, |server| {
            self.fleets.get(&server.fleet).copied().unwrap_or(server.is_distributed)
        })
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
