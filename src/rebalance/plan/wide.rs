//! Many bad hosts at once are an outage or a wrong threshold, and moving pods would add to it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Action, Plan, Step};
use crate::{model::Cause, rebalance::view::Node};

const LEAST_NODES: usize = 3;
const BEGINS_AT_PERCENT: usize = 30;
const ENDS_BELOW_PERCENT: usize = 15;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scope {
    Pool(String),
    Zone(String),
    Cluster,
}

impl Scope {
    pub(crate) fn around(node: &Node) -> impl Iterator<Item = Self> {
        let pool = Some(Self::Pool(node.pool.clone()));
        [pool, node.zone.clone().map(Self::Zone), Some(Self::Cluster)].into_iter().flatten()
    }

    pub(crate) fn kind_and_name(&self) -> (&'static str, &str) {
        match self {
            Self::Pool(name) => ("pool", name),
            Self::Zone(name) => ("zone", name),
            Self::Cluster => ("cluster", ""),
        }
    }

    pub(super) fn describe(&self) -> String {
        match self.kind_and_name() {
            (kind, "") => format!("the {kind}"),
            (kind, name) => format!("{kind} {name}"),
        }
    }
}

impl Plan {
    pub(super) fn wide_event_around(&self, node: &Node) -> Option<Scope> {
        // Naming the scopes takes allocations, and there is seldom an event.
        let scopes = (!self.wide_events.is_empty()).then(|| Scope::around(node));
        scopes?.find(|scope| self.wide_events.contains(scope))
    }

    /// The event that the node's own breach is part of.
    pub(crate) fn wide_event_of(&self, node: &Node) -> Option<Scope> {
        self.wide_event_around(node).filter(|_| node.cause().is_some_and(Cause::is_host))
    }
}

pub(super) fn recognise(nodes: &[&Node], ongoing: &BTreeSet<Scope>, plan: &mut Plan) {
    let mut scopes: BTreeMap<Scope, (usize, Vec<&str>)> = BTreeMap::new();
    for node in nodes {
        for scope in Scope::around(node) {
            let (size, breached) = scopes.entry(scope).or_default();
            *size += 1;
            breached.extend(node.cause().is_some_and(Cause::is_host).then_some(&*node.name));
        }
    }
    let mut told = BTreeSet::new();
    for (scope, (size, breached)) in scopes {
        let reaches = |percent: usize| 100 * breached.len() >= percent * size;
        let begins = breached.len() >= LEAST_NODES && reaches(BEGINS_AT_PERCENT);
        // In a small pool one node is over 15%, and would stay untainted for ever.
        let goes_on = ongoing.contains(&scope) && breached.len() > 1 && reaches(ENDS_BELOW_PERCENT);
        if !begins && !goes_on {
            continue;
        }
        let reason = format!(
            "Host causes breach {} of {size} nodes in {}. That is not one bad host, so nothing \
             there is tainted or moved. Check the provider's status.",
            breached.len(),
            scope.describe(),
        );
        // The same nodes, seen again as a zone or as the cluster, are not a second event.
        if told.insert(breached) {
            let advice = Step::new(Action::Advise, "wide-event", reason);
            plan.steps.push(if let Scope::Pool(pool) = &scope {
                advice.in_pool(pool)
            } else {
                advice
            });
        }
        plan.wide_events.insert(scope);
    }
}
