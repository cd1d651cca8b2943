use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{
    step::Step,
    view::{Node, Scope},
};
use crate::model::Directive;

/// Complete, with the moves that follow from its own quarantines.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    pub refused: Vec<Step>,
    /// What holds the work up until a person acts, each with what to do.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Step>,
    /// What would keep the pods of a node that has no slot from leaving, if it had one.
    #[serde(skip)]
    pub would_stay: Vec<Step>,
    /// What each node's directive should be. The others should have none.
    #[serde(skip)]
    pub directives: BTreeMap<String, Directive>,
    /// By node, the episode for which it stands empty to be replaced.
    #[serde(skip)]
    pub emptied: BTreeMap<String, String>,
    #[serde(skip)]
    pub wide_events: BTreeSet<Scope>,
    /// Nodes that give their slot to another.
    #[serde(skip)]
    pub yielding: BTreeSet<String>,
    /// Pools of which too much is unknown, with how many of how many nodes.
    #[serde(skip)]
    pub unknown_pools: BTreeMap<String, (usize, usize)>,
}

impl Plan {
    pub(crate) fn wide_event_around(&self, node: &Node) -> Option<&Scope> {
        self.wide_events.iter().find(|scope| scope.includes(node))
    }

    /// The event that the node's own breach is part of.
    pub(crate) fn wide_event_of(&self, node: &Node) -> Option<&Scope> {
        if node.is_bad_host() { self.wide_event_around(node) } else { None }
    }

    /// Without its steps.
    pub(super) fn taints_only(&self) -> Self {
        Self {
            directives: self.directives.clone(),
            wide_events: self.wide_events.clone(),
            unknown_pools: self.unknown_pools.clone(),
            ..Self::default()
        }
    }

    /// For a drain by hand, which goes on in a wide event.
    pub(super) fn without_wide_events(&self) -> Self {
        Self { wide_events: BTreeSet::new(), ..self.taints_only() }
    }

    pub(crate) fn quarantines(&self, node: &Node) -> bool {
        matches!(self.directives.get(&node.name), Some(Directive::Quarantine { .. }))
    }
}
