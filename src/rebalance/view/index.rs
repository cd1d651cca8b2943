//! A view's nodes by name, and its pods by node and by workload.

use std::{cell::OnceCell, ptr, sync::Arc};

use super::{Catalogue, ClusterView, Node, Pod, Workload};
use crate::{model::FastMap, rebalance::view::TopOwner};

pub(crate) struct ClusterIndex<'a> {
    pub view: &'a ClusterView,
    nodes: FastMap<&'a str, &'a Node>,
    /// Made when it is first needed, which in a healthy cluster is never.
    pods: OnceCell<PodIndex<'a>>,
}

#[derive(Default)]
struct PodIndex<'a> {
    /// Only of nodes that are breached, cordoned or drained by hand, or have a starved pod.
    by_node: FastMap<&'a str, Vec<&'a Arc<Pod>>>,
    workloads: Vec<WorkloadPods<'a>>,
    /// Places in `workloads`.
    by_controller_uid: FastMap<&'a str, usize>,
    by_owner: FastMap<&'a TopOwner, usize>,
    /// By the UID of the pod that each holds room for.
    placeholders: FastMap<&'a str, &'a Pod>,
}

/// The pods of one top controller, such as those of all the ReplicaSets of a Deployment.
#[derive(Default)]
pub(crate) struct WorkloadPods<'a> {
    pub all: Vec<&'a Arc<Pod>>,
    /// Those that are unbound, not Ready or terminating.
    pub unavailable: Vec<&'a Pod>,
    controllers: Vec<&'a Workload>,
}

impl<'a> ClusterIndex<'a> {
    pub(crate) fn of(view: &'a ClusterView) -> Self {
        let nodes = view.nodes.iter().map(|node| (&*node.name, node)).collect();
        Self { view, nodes, pods: OnceCell::new() }
    }

    pub(crate) fn node(&self, name: &str) -> Option<&'a Node> {
        self.nodes.get(name).copied()
    }

    pub(crate) fn node_of(&self, pod: &Pod) -> Option<&'a Node> {
        self.node(pod.node.as_deref()?)
    }

    /// Of a node that is breached, cordoned or drained by hand, or has a starved pod. Placeholders are
    /// left out.
    pub(crate) fn pods_on(&self, node: &Node) -> &[&'a Arc<Pod>] {
        self.pods().by_node.get(&*node.name).map_or(&[], Vec::as_slice)
    }

    /// The whole workload that this controller is part of, if the controller has a pod.
    pub(crate) fn workload(&self, controller_uid: &str) -> Option<&WorkloadPods<'a>> {
        let pods = self.pods();
        pods.by_controller_uid.get(controller_uid).map(|&at| &pods.workloads[at])
    }

    /// By its top controller, such as `Deployment shop/web`.
    pub(crate) fn workload_named(&self, owner: &TopOwner) -> Option<&WorkloadPods<'a>> {
        let pods = self.pods();
        pods.by_owner.get(owner).map(|&at| &pods.workloads[at])
    }

    /// It looks at every pod.
    pub(crate) fn pod(&self, uid: &str) -> Option<&'a Arc<Pod>> {
        self.view.pods.iter().find(|pod| pod.uid == uid)
    }

    /// The pods of this controller alone.
    pub(crate) fn pods_of(&self, controller_uid: &str) -> Vec<&'a Arc<Pod>> {
        let all = self.workload(controller_uid).into_iter().flat_map(|workload| &workload.all);
        let is_its_own =
            |pod: &&Arc<Pod>| pod.workload().is_some_and(|it| it.uid == controller_uid);
        all.copied().filter(is_its_own).collect()
    }

    pub(crate) fn placeholder_for(&self, pod_uid: &str) -> Option<&'a Pod> {
        self.pods().placeholders.get(pod_uid).copied()
    }

    pub(crate) fn placeholders(&self) -> impl Iterator<Item = &'a Pod> {
        self.pods().placeholders.values().copied()
    }

    fn pods(&self) -> &PodIndex<'a> {
        self.pods.get_or_init(|| PodIndex::of(self.view))
    }
}

impl<'a> PodIndex<'a> {
    fn of(view: &'a ClusterView) -> Self {
        let sources = (view.nodes.iter())
            .filter(|it| {
                it.verdict.state.is_breached()
                    || it.cordoned
                    || it.is_drained_by_hand()
                    || !it.cpu_needs().is_empty()
            })
            .map(|node| (&*node.name, Vec::new()));
        let mut index = Self { by_node: sources.collect(), ..Self::default() };
        // Pods share the name of their node and their workload, so each text is read only once.
        let mut is_source = FastMap::default();
        let mut workloads = FastMap::default();
        for pod in &view.pods {
            if let Some(uid) = pod.stands_for.as_deref() {
                if !pod.terminating {
                    index.placeholders.insert(uid, pod);
                }
                continue;
            }
            if let Some(node) = pod.node.as_deref()
                && *is_source
                    .entry(node.as_ptr())
                    .or_insert_with(|| index.by_node.contains_key(node))
            {
                index.by_node.entry(node).or_default().push(pod);
            }
            if let Some(workload) = pod.workload() {
                let at = workloads.entry(ptr::from_ref(workload));
                let at = *at.or_insert_with(|| index.place_of(workload));
                index.workloads[at].add(pod);
            }
        }
        for pods in index.by_node.values_mut() {
            pods.sort_by_key(|pod| (&pod.namespace, &pod.name));
        }
        index
    }

    fn place_of(&mut self, workload: &'a Workload) -> usize {
        let at = *self.by_owner.entry(&workload.owner).or_insert_with(|| {
            self.workloads.push(WorkloadPods::default());
            self.workloads.len() - 1
        });
        if self.by_controller_uid.insert(&workload.uid, at).is_none() {
            self.workloads[at].controllers.push(workload);
        }
        at
    }
}

impl<'a> WorkloadPods<'a> {
    fn add(&mut self, pod: &'a Arc<Pod>) {
        self.all.push(pod);
        if pod.node.is_none() || !pod.is_serving() || pod.is_leaving() {
            self.unavailable.push(pod);
        }
    }

    pub(crate) fn available(&self) -> usize {
        self.all.len() - self.unavailable.len()
    }

    /// What keeps the workload up while a Ready `pod` is replaced. A fleet has a rule of its own.
    pub(crate) fn ready_sibling_of(&self, pod: &Pod) -> Option<&'a Arc<Pod>> {
        if !pod.ready || pod.server.is_some() {
            return None;
        }
        let mut others = self.all.iter().copied().filter(|other| other.name != pod.name);
        others.find(|other| other.ready && !other.terminating)
    }

    pub(crate) fn not_leaving(&self) -> usize {
        self.all.len() - self.unavailable.iter().filter(|pod| pod.is_leaving()).count()
    }

    /// What its controllers ask for, if they are known.
    pub(crate) fn wanted(&self, catalogue: &Catalogue) -> Option<usize> {
        let with_pods = self.controllers.iter().filter_map(|it| catalogue.controller(it));
        let without = catalogue
            .controllers_beside(self.controllers.first()?)
            .filter(|set| self.controllers.iter().all(|it| it.uid != set.uid));
        with_pods.chain(without).map(|controller| controller.replicas).reduce(usize::saturating_add)
    }

    /// Without its controllers, a terminating pod has to count as a replica.
    pub(crate) fn replicas(&self, catalogue: &Catalogue) -> usize {
        self.wanted(catalogue).map_or(self.all.len(), |wanted| wanted.max(self.not_leaving()))
    }

    pub(crate) fn has_several_controllers(&self) -> bool {
        self.controllers.len() > 1
    }
}
