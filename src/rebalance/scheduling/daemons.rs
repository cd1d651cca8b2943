//! The DaemonSets that a new node would have to run, as far as their pods tell.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::rebalance::{
    ClusterView,
    view::{Owner, Pod},
};

/// By `namespace/name`.
pub(crate) struct Daemons<'a>(pub(super) BTreeMap<String, Daemon<'a>>);

pub(super) struct Daemon<'a> {
    /// Its largest, freed from its node.
    pub pod: Pod,
    /// Where it runs. `None` for one that is only planned.
    pub pools: Option<BTreeSet<&'a str>>,
}

impl<'a> Daemons<'a> {
    pub(crate) fn of(cluster: &'a ClusterView, planned: &[&'a Pod]) -> Self {
        let pools: HashMap<_, _> = cluster.nodes.iter().map(|it| (&*it.name, &*it.pool)).collect();
        let running = cluster.pods.iter().map(|pod| (&**pod, false));
        let mut samples = BTreeMap::new();
        for (pod, is_planned) in running.chain(planned.iter().map(|pod| (*pod, true))) {
            if let Owner::DaemonSet(name) = &pod.owner {
                let (largest, seen) = samples
                    .entry((&pod.namespace, &**name))
                    .or_insert((pod, Some(BTreeSet::new())));
                *largest = std::cmp::max_by_key(*largest, pod, |pod| pod.size());
                seen.take_if(|_| is_planned);
                let pool = pod.node.as_deref().and_then(|node| pools.get(node).copied());
                seen.iter_mut().for_each(|seen| seen.extend(pool));
            }
        }
        let daemons = samples.into_iter().map(|((namespace, name), (pod, pools))| {
            let pools = pools.filter(|pools| !pools.is_empty());
            (format!("{namespace}/{name}"), Daemon { pod: freed(pod), pools })
        });
        Self(daemons.collect())
    }
}

fn freed(pod: &Pod) -> Pod {
    let mut pod = pod.clone();
    let affinity = &mut pod.rules.node_affinity;
    affinity.iter_mut().flat_map(|all| &mut all.0).for_each(|term| term.name.clear());
    affinity.take_if(|all| all.0.iter().any(|term| term.labels.0.is_empty()));
    pod
}
