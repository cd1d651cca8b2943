//! For pods with nowhere to go: which pool to grow, and by how many nodes.

use std::collections::BTreeMap;

use super::{daemons::Daemons, template::Template};
use crate::{
    config::{Policy, PoolPolicy},
    model::{
        Code,
        text::{bytes, count},
    },
    rebalance::{
        Inputs,
        step::{Action, Step},
        view::{Catalogue, Node, Pod},
    },
};

pub(super) struct Growth<'a> {
    catalogue: &'a Catalogue,
    policy: &'a Policy,
    pools: BTreeMap<&'a str, GrowablePool<'a>>,
    /// Pods that no pool can take, by the pool that they are in.
    left_over: BTreeMap<&'a str, Vec<&'a Pod>>,
}

struct GrowablePool<'a> {
    template: Template,
    policy: &'a PoolPolicy,
    size: usize,
    pods: Vec<&'a Pod>,
}

impl<'a> Growth<'a> {
    /// A pool with no nodes is taken to share the zone and architecture of `like`.
    pub(super) fn of(inputs: Inputs<'a>, like: &Node) -> Self {
        let cluster = inputs.cluster.view;
        let daemons = Daemons::of(cluster, &[]);
        let mut nodes_by_pool = cluster.pools();
        for name in inputs.policy.declared_pools() {
            nodes_by_pool.entry(name).or_default();
        }
        let mut pools = BTreeMap::new();
        for (name, nodes) in nodes_by_pool {
            if let Some(template) = Template::of_pool(name, &nodes, inputs.policy, like, &daemons) {
                let policy = inputs.policy.of_pool(name);
                pools.insert(
                    name,
                    GrowablePool { template, policy, size: nodes.len(), pods: Vec::new() },
                );
            }
        }
        Self {
            catalogue: &cluster.catalogue,
            policy: inputs.policy,
            pools,
            left_over: BTreeMap::new(),
        }
    }

    pub(super) fn add(&mut self, pod: &'a Pod, from: &'a Node) {
        match self.best_pool(pod, from).and_then(|name| self.pools.get_mut(name)) {
            Some(pool) => pool.pods.push(pod),
            None => self.left_over.entry(&from.pool).or_default().push(pod),
        }
    }

    pub(super) fn template_that_makes_room_for(&self, pod: &'a Pod, from: &Node) -> Option<&Node> {
        let pool = match self.best_pool(pod, from) {
            Some(name) => &self.pools[name],
            // An autoscaler such as Karpenter may have other shapes.
            None => self.pools.get(&*from.pool).filter(|own| own.policy.max_nodes().is_none())?,
        };
        pool.policy.makes_room().then(|| pool.template.node())
    }

    /// One with `makeRoom`, then the pod's own, then a declared one.
    fn best_pool(&self, pod: &'a Pod, from: &Node) -> Option<&'a str> {
        let is_fenced = !self.policy.of_pool(&from.pool).moves.across_pools;
        let mut best = None;
        for (&name, pool) in self.pools.iter().filter(|(name, _)| !is_fenced || **name == from.pool)
        {
            let rank =
                (!pool.policy.makes_room(), name != from.pool, pool.policy.declared.is_none());
            if best.is_none_or(|(best, _)| rank < best) && pool.can_take(pod, self.catalogue) {
                best = Some((rank, name));
            }
        }
        best.map(|(_, name)| name)
    }

    pub(super) fn advice(&self) -> Vec<Step> {
        let growing = self.pools.iter().filter(|(_, pool)| !pool.pods.is_empty());
        let mut steps: Vec<_> = growing.map(|(name, pool)| pool.advice().in_pool(name)).collect();
        for (pool, pods) in &self.left_over {
            let reason = format!(
                "No pool can grow to take {}. {}",
                count(pods.len(), "pod"),
                self.what_is_lacking(pods)
            );
            steps.push(Step::new(Action::Advise, Code::GrowPool, reason).in_pool(pool));
        }
        steps
    }

    fn what_is_lacking(&self, pods: &[&Pod]) -> &'static str {
        let any = |holds: fn(&GrowablePool, &Pod) -> bool| {
            pods.iter().any(|pod| self.pools.values().any(|pool| holds(pool, pod)))
        };
        if any(|pool, pod| pool.policy.max_nodes().is_some() && pool.template.takes(pod)) {
            "The pools that could are at their maximum."
        } else if any(|pool, pod| pool.template.lacks_an_ssd_for(pod)) {
            "Add a pool with local SSDs."
        } else {
            "Add a pool of another kind."
        }
    }
}

impl<'a> GrowablePool<'a> {
    fn can_take(&self, pod: &'a Pod, catalogue: &Catalogue) -> bool {
        if !self.template.takes(pod) {
            return false;
        }
        if self.size > 0 && !self.template.reaches_volumes_of(pod, catalogue) {
            return false;
        }
        let Some(most) = self.policy.max_nodes() else { return true };
        let headroom = most.saturating_sub(self.size);
        headroom > self.pods.len()
            || self.template.nodes_for([&self.pods[..], &[pod]].concat()) <= headroom
    }

    fn advice(&self) -> Step {
        let (nodes, room) = (self.template.nodes_for(self.pods.clone()), self.template.room());
        let reason = format!(
            "No healthy node can take {}. Grow the pool by {}: each has {}m of CPU and {} after DaemonSets.",
            count(self.pods.len(), "pod"),
            count(nodes, "node"),
            room.get("cpu"),
            bytes(room.get("memory") as f64),
        );
        let advice = Step::new(Action::Advise, Code::GrowPool, reason);
        Step { nodes: u32::try_from(nodes).ok(), ..advice }
    }
}
