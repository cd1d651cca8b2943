//! What one `Watch` call gets of the changes.

use std::collections::{BTreeMap, BTreeSet};

use crate::rpc::v1::{self, watch_response::Item};

#[derive(Debug, Default)]
pub(crate) struct Filter {
    pools: BTreeSet<String>,
    nodes: BTreeSet<String>,
    /// The nodes that the consumer has been told of, with their pools.
    told: BTreeMap<String, String>,
    plan: Option<v1::Plan>,
}

impl Filter {
    pub(crate) fn new(pools: Vec<String>, nodes: Vec<String>) -> Self {
        Self {
            pools: BTreeSet::from_iter(pools),
            nodes: BTreeSet::from_iter(nodes),
            ..<_>::default()
        }
    }

    /// For a consumer that resumes. `nodes` are all that there were, with their pools.
    pub(crate) fn assume_told_of(&mut self, mut nodes: BTreeMap<String, String>) {
        nodes.retain(|name, pool| allows(&self.pools, pool) && allows(&self.nodes, name));
        self.told = nodes;
    }

    pub(crate) fn pass(&mut self, item: Item) -> Option<Item> {
        if self.pools.is_empty() && self.nodes.is_empty() {
            return Some(item);
        }
        match item {
            Item::Node(node)
                if allows(&self.pools, &node.pool) && allows(&self.nodes, &node.name) =>
            {
                self.told.insert(node.name.clone(), node.pool.clone());
                Some(Item::Node(node))
            }
            Item::Node(v1::Node { name, .. }) | Item::RemovedNode(name) => {
                self.told.remove(&name).map(|_| Item::RemovedNode(name))
            }
            Item::Plan(mut plan) => {
                plan.steps.retain(|step| self.concerns(step));
                plan.refused.retain(|step| self.concerns(step));
                plan.blockers.retain(|step| self.concerns(step));
                if self.plan.as_ref() == Some(&plan) {
                    return None;
                }
                self.plan = Some(plan.clone());
                Some(Item::Plan(plan))
            }
            Item::Deed(deed) => self.concerns(deed.step.as_ref()?).then_some(Item::Deed(deed)),
            Item::Synced(_) => Some(item),
        }
    }

    fn concerns(&self, step: &v1::Step) -> bool {
        match (&step.node, &step.pool) {
            (Some(node), _) => {
                [node].into_iter().chain(&step.to).any(|it| self.told.contains_key(it))
            }
            (None, Some(pool)) if self.nodes.is_empty() => self.pools.contains(pool),
            (None, Some(pool)) => self.told.values().any(|its| its == pool),
            (None, None) => true,
        }
    }
}

fn allows(names: &BTreeSet<String>, name: &str) -> bool {
    names.is_empty() || names.contains(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(name: &str, pool: &str) -> Item {
        Item::Node(v1::Node { name: name.into(), pool: pool.into(), ..v1::Node::default() })
    }

    fn plan(places: &[[&str; 2]]) -> Item {
        let step = |place: &[&str; 2]| {
            let [pool, node] = place.map(|it| (!it.is_empty()).then(|| it.to_owned()));
            v1::Step { pool, node, ..v1::Step::default() }
        };
        Item::Plan(v1::Plan { steps: places.iter().map(step).collect(), ..v1::Plan::default() })
    }

    #[test]
    fn a_node_that_leaves_the_pool_is_removed_and_one_that_was_never_sent_is_not() {
        let mut filter = Filter::new(vec!["p".into()], vec![]);
        let removed = |name: &str| Item::RemovedNode(name.into());
        let items = [node("a", "p"), node("b", "q"), node("a", "q"), removed("a"), removed("b")];
        let passed: Vec<_> = items.into_iter().filter_map(|item| filter.pass(item)).collect();
        assert_eq!(passed, [node("a", "p"), removed("a")]);
    }

    #[test]
    fn the_plan_is_cut_down_and_sent_only_when_that_part_changes() {
        let mut filter = Filter::new(vec![], vec!["a".into()]);
        filter.pass(node("a", "p"));
        let own = [["p", "a"], ["p", ""], ["", ""]];
        let whole = plan(&[&own[..], &[["p", "b"], ["q", ""]]].concat());
        assert_eq!([filter.pass(whole), filter.pass(plan(&own))], [Some(plan(&own)), None]);
    }
}
