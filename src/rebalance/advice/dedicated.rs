//! Whether a dedicated pool is as isolated as it is meant to be. Only advice comes of it.

use std::collections::BTreeMap;

use crate::{
    model::Code,
    rebalance::{
        plan::Plan,
        step::{Action, Step},
        view::{ClusterView, DedicatedPool, Node, Owner, Pod},
    },
};

/// The built-in classes start here. They are for the cluster's own parts, which nothing outranks.
const SYSTEM_CRITICAL: i32 = 2_000_000_000;

pub(crate) fn audit(pool: &DedicatedPool, cluster: &ClusterView, plan: &mut Plan) {
    let label = &pool.label;
    for node in &pool.members {
        let (code, reason) = if label.taint(node).is_none() {
            (Code::LabelWithoutTaint, "the label but no hard taint, so any pod may run on it")
        } else if !label.has_label(node) {
            (
                Code::TaintWithoutLabel,
                "the taint but not the label, so a pod that selects that label cannot get it",
            )
        } else {
            continue;
        };
        let reason = format!("Of {label} it has {reason}.");
        plan.steps.push(Step::new(Action::Advise, code, reason).on(node));
    }

    // One piece of advice for each workload, and one for a namespace's other pods.
    let mut faults: BTreeMap<_, (Vec<&Pod>, String)> = BTreeMap::new();
    let rival = pool.rival(cluster);
    let pods = cluster.pods.iter().filter(|pod| !pod.is_leaving() && pod.stands_for.is_none());
    for pod in pods.filter(|pod| !pod.belongs_to_its_node()) {
        for (code, reason) in pool.faults(pod, rival) {
            let key = (code, &pod.namespace, pod.workload().map(|workload| &workload.uid));
            faults.entry(key).or_insert((Vec::new(), reason)).0.push(pod);
        }
    }
    for ((code, ..), (pods, mut reason)) in faults {
        let Some(first) = pods.iter().min_by_key(|pod| &pod.name) else { continue };
        if pods.len() > 1 {
            reason = format!("{reason} The same goes for {} more.", pods.len() - 1);
        }
        let step = Step::new(Action::Advise, code, reason).of(first);
        plan.steps.push(match pool.host_of(first) {
            Some(node) => step.on(node),
            None => step.in_pool(&pool.members[0].pool),
        });
    }
}

impl DedicatedPool<'_> {
    fn faults(&self, pod: &Pod, rival: Option<i32>) -> Vec<(Code, String)> {
        let label = &self.label;
        let is_invited = label.is_named_by(pod, &self.members);
        let taint = self.host_of(pod).and_then(|node| label.taint(node));
        if !is_invited && taint.is_none() {
            return Vec::new();
        }
        let is_drawn = self.draws(pod);
        let mut faults = Vec::new();
        if let Some(taint) = taint
            && !is_invited
            && !is_drawn
        {
            let how = if pod.tolerates(taint) {
                "it tolerates every taint"
            } else {
                "it came before the taint"
            };
            faults.push((
                Code::Intruder,
                format!("It runs on a node that {label} reserves, because {how}."),
            ));
        } else if !is_drawn {
            let reason = format!(
                "It tolerates {label}, but nothing draws it there. Add a node affinity for that label."
            );
            faults.push((Code::NotDrawn, reason));
        }
        if let Some(rival) =
            rival.filter(|rival| (is_invited || is_drawn) && pod.priority <= *rival)
        {
            let (own, other) = (pod.priority, rival);
            let reason = format!(
                "Its priority of {own} is not above the {other} of the workloads that it manages, so it cannot \
                 displace them when its pool is lost. Give it a higher PriorityClass."
            );
            faults.push((Code::LowPriority, reason));
        }
        faults
    }

    /// By a selector, an affinity or a resource, some node outside is worse for it than one inside.
    fn draws(&self, pod: &Pod) -> bool {
        let appeal = |node: &&Node| {
            let offers = pod
                .requests
                .iter()
                .all(|(name, amount)| amount == 0 || node.allocatable.get(name) > 0);
            (offers && pod.selects(node)).then(|| pod.liking(node))
        };
        let best_inside = self.members.iter().map(appeal).max().flatten();
        let rules = &pod.rules;
        let terms = rules
            .node_affinity
            .iter()
            .flat_map(|all| &all.0)
            .chain(rules.preferences.iter().map(|(_, it)| it));
        let mut tests = terms.flat_map(|term| &term.labels.0).chain(&rules.node_selector.0);
        tests.any(|(key, test)| *key == self.label.key && test.passes(Some(&self.label.value)))
            || self.outside.iter().all(|node| appeal(node) < best_inside)
    }

    /// For a pool of controllers, the highest priority of what they manage.
    fn rival(&self, cluster: &ClusterView) -> Option<i32> {
        if !self.label.mentions(&["system", "controller", "controllers"]) {
            return None;
        }
        let is_managed = |pod: &Pod| {
            if self.label.key.starts_with("agones.dev/") {
                return matches!(pod.owner, Owner::GameServer(_));
            }
            (pod.priority < SYSTEM_CRITICAL && &*pod.namespace != "kube-system")
                && !pod.belongs_to_its_node()
                && (self.host_of(pod).is_none() && !self.label.is_named_by(pod, &self.members))
        };
        Some(
            cluster
                .pods
                .iter()
                .filter(|pod| is_managed(pod))
                .map(|pod| pod.priority)
                .max()
                .unwrap_or(0),
        )
    }
}
