//! For pods with nowhere to go: which pool to grow, and by how many nodes.

use std::{collections::BTreeMap, sync::Arc};

use super::{Action, Needs, Plan, Step, daemons::Daemons, fit::Fit, template::Template};
use crate::{
    config::Config,
    model::text::{bytes, count},
    rebalance::{
        ClusterView,
        view::{Catalogue, Node, Pod, Test},
    },
};

/// A pod for which a placeholder may ask for room.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Homeless {
    pub pod: Arc<Pod>,
    /// The one that has `makeRoom`.
    pub pool: String,
    pub needs: Needs,
}

/// Placeholders of one pool at one time.
const MOST_HOMELESS: usize = 20;

struct Candidate<'a> {
    template: Template,
    nodes: Vec<&'a Node>,
    /// How many more nodes it may have.
    headroom: usize,
    makes_room: bool,
    pods: Vec<&'a Pod>,
}

pub(super) fn advise<'a>(
    homeless: &[(&'a Node, &'a Arc<Pod>)],
    cluster: &'a ClusterView,
    config: &Config,
    fit: &Fit<'a>,
    plan: &mut Plan,
) {
    let Some((like, _)) = homeless.first() else { return };
    let mut candidates = candidates(cluster, config, like);
    let mut unplaced: BTreeMap<&str, Vec<&Pod>> = BTreeMap::new();
    for &(node, pod) in homeless {
        let able = candidates.iter_mut().filter(|(_, pool)| pool.can_take(pod, &cluster.catalogue));
        let best = able.min_by_key(|(name, pool)| {
            (!pool.makes_room, **name != node.pool, !config.pools.contains_key(**name))
        });
        let asking = if let Some((name, pool)) = best {
            pool.pods.push(pod);
            Some(*name).filter(|_| pool.makes_room)
        } else {
            unplaced.entry(&node.pool).or_default().push(pod);
            // An autoscaler such as Karpenter may have other shapes.
            let own = config.pools.get(&node.pool);
            own.is_some_and(|own| own.make_room && own.max_nodes.is_none()).then_some(&*node.pool)
        };
        let has_space = |pool: &&str| {
            plan.homeless.iter().filter(|it| it.pool == *pool).count() < MOST_HOMELESS
        };
        if let Some(pool) = asking.filter(has_space)
            && let Some(needs) =
                fit.needs(pod, candidates.get(pool).and_then(Candidate::label_test))
        {
            plan.homeless.push(Homeless { pod: Arc::clone(pod), pool: pool.to_owned(), needs });
        }
    }
    for (name, pool) in candidates.iter().filter(|(_, pool)| !pool.pods.is_empty()) {
        plan.steps.push(pool.advice().in_pool(name));
    }
    for (pool, pods) in unplaced {
        let needs_ssd =
            |pod: &&Pod| candidates.values().any(|it| it.template.lacks_an_ssd_for(pod));
        let is_capped = |pod: &&Pod| {
            candidates.values().any(|it| it.headroom < usize::MAX && it.template.takes(pod))
        };
        let remedy = if pods.iter().any(is_capped) {
            "The pools that could are at their maximum."
        } else if pods.iter().any(needs_ssd) {
            "Add a pool with local SSDs."
        } else {
            "Add a pool of another kind."
        };
        let reason = format!("No pool can grow to take {}. {remedy}", count(pods.len(), "pod"));
        plan.steps.push(Step::new(Action::Advise, "grow-pool", reason).in_pool(pool));
    }
}

fn candidates<'a>(
    cluster: &'a ClusterView,
    config: &'a Config,
    like: &Node,
) -> BTreeMap<&'a str, Candidate<'a>> {
    let daemons = Daemons::of(cluster, &[]);
    let mut pools = cluster.pools();
    config.pools.keys().for_each(|name| _ = pools.entry(name).or_default());
    let candidate = |(name, nodes): (&'a str, Vec<&'a Node>)| {
        let declared = config.pools.get(name);
        let most = declared.and_then(|declared| declared.max_nodes);
        let candidate = Candidate {
            template: Template::of_pool(name, cluster, config, like, &daemons)?,
            headroom: most.map_or(usize::MAX, |most| usize::from(most).saturating_sub(nodes.len())),
            makes_room: declared.is_some_and(|declared| declared.make_room),
            nodes,
            pods: Vec::new(),
        };
        Some((name, candidate))
    };
    pools.into_iter().filter_map(candidate).collect()
}

impl<'a> Candidate<'a> {
    fn can_take(&self, pod: &'a Pod, catalogue: &Catalogue) -> bool {
        let is_reachable =
            || self.nodes.is_empty() || self.template.reaches_volumes_of(pod, catalogue);
        let stays_below_maximum = || {
            self.headroom > self.pods.len()
                || self.template.nodes_for([&self.pods[..], &[pod]].concat()) <= self.headroom
        };
        self.template.takes(pod) && is_reachable() && stays_below_maximum()
    }

    fn label_test(&self) -> Option<(String, Test)> {
        let Node { pool, pool_label, .. } = self.template.node();
        Some((pool_label.clone()?, Test::In(vec![pool.clone()])))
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
        Step { nodes: u32::try_from(nodes).ok(), ..Step::new(Action::Advise, "grow-pool", reason) }
    }
}
