//! A move of any purpose, and where it leads.

use std::sync::Arc;

use super::{Action, Plan, Refusal, Reservation, Step, dedicated, fit::Fit, offenders, spread};
use crate::rebalance::{
    ClusterView, Resources,
    view::{Node, Pod},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Move {
    /// Its place among the plan's steps.
    pub step: usize,
    pub pod: Arc<Pod>,
    pub purpose: Purpose,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Purpose {
    Quarantine,
    /// With what it really uses.
    Offender(Resources),
    Spread,
    Home(Reservation),
    /// Its node is cordoned, for a migration.
    Drain,
}

impl Purpose {
    /// No breach and no operator calls for it.
    pub(crate) fn is_elective(&self) -> bool {
        matches!(self, Self::Spread | Self::Home(_))
    }
}

pub(crate) struct Route<'a> {
    pub to: &'a Node,
    /// The nodes that must repel the replacement.
    pub repels: Vec<&'a Node>,
}

impl<'a> Route<'a> {
    /// From a node that takes no pods as it is.
    pub(super) fn to(to: &'a Node) -> Self {
        Self { to, repels: Vec::new() }
    }
}

impl Plan {
    /// `step` names its node.
    pub(super) fn add_move(&mut self, step: Step, pod: &Arc<Pod>, route: &Route, purpose: Purpose) {
        for node in route.repels.iter().filter(|node| self.repelling.insert(node.name.clone())) {
            let reason = "The replacement of a moved pod must not come here.";
            self.steps.push(Step::new(Action::Repel, &step.code, reason).on(node));
        }
        self.moves.push(Move { step: self.steps.len(), pod: Arc::clone(pod), purpose });
        self.steps.push(Step { to: Some(route.to.name.clone()), ..step.of(pod) });
    }
}

/// Judges moves one by one. The plan lets each count on those before it, which may have to wait.
pub(crate) struct Recheck<'a> {
    cluster: &'a ClusterView,
    fit: Fit<'a>,
    max_skew: usize,
}

impl<'a> Recheck<'a> {
    pub(crate) fn new(cluster: &'a ClusterView, plan: &Plan, max_skew: usize) -> Self {
        Self { cluster, fit: Fit::new(cluster, plan), max_skew }
    }

    pub(crate) fn route(&self, wanted: &'a Move, from: &'a Node) -> Result<Route<'a>, Refusal> {
        let (fit, pod) = (&self.fit, &*wanted.pod);
        fit.check_landings(pod)?;
        match &wanted.purpose {
            Purpose::Quarantine | Purpose::Drain => fit.find(pod, &from.pool).map(Route::to),
            Purpose::Offender(uses) => offenders::route(fit, pod, uses, from),
            Purpose::Home(reservation) => dedicated::route(fit, pod, from, reservation),
            Purpose::Spread => {
                let mut piles = spread::piles(self.cluster, self.max_skew);
                let pile = pod.workload().and_then(|workload| piles.remove(&*workload.uid));
                pile.unwrap_or_default().route(fit, pod, from, self.max_skew)
            }
        }
    }
}
