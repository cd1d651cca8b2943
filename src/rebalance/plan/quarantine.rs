//! Which of a pool's breached nodes get the hard taint.

use std::cmp::Ordering;

use super::{Action, Plan, Refusal, Scope, Step};
use crate::{
    config::QuarantineSettings,
    model::{Cause, Directive, Episode, Hardness, State},
    rebalance::view::{Node, Taint},
};

const MOST_UNKNOWN_PERCENT: usize = 30;

/// A quarantined node, with the reason if its pods must stay all the same.
pub(super) struct Source<'a> {
    pub node: &'a Node,
    pub hindrance: Option<Refusal>,
}

struct Slots<'a> {
    doors: &'a Doors<'a>,
    size: usize,
    budget: usize,
    /// By hard taints, directives for them, and nodes that are not Ready.
    used: usize,
    /// Nodes that can still take a new pod.
    usable: usize,
    unknown: usize,
}

/// Tells which nodes take a pool's usual pods, were it not for our own taint.
struct Doors<'a> {
    /// Taints on all of its nodes reserve a pool. Any other shuts one node.
    pool_taints: Vec<&'a Taint>,
}

impl<'a> Doors<'a> {
    fn of(pool: &[&'a Node]) -> Self {
        let is_everywhere =
            |taint: &&Taint| pool.iter().all(|node| node.foreign_taints.contains(taint));
        Self {
            pool_taints: pool
                .iter()
                .take(1)
                .flat_map(|node| &node.foreign_taints)
                .filter(is_everywhere)
                .collect(),
        }
    }

    fn is_open(&self, node: &Node) -> bool {
        let shuts = |taint: &Taint| {
            taint.effect != Hardness::Soft.effect() && !self.pool_taints.contains(&taint)
        };
        node.ready && !node.cordoned && !node.foreign_taints.iter().any(shuts)
    }
}

pub(super) fn allot<'a>(
    pool: &[&'a Node],
    settings: QuarantineSettings,
    plan: &mut Plan,
) -> Vec<Source<'a>> {
    let doors = &Doors::of(pool);
    let count = |counts: &dyn Fn(&Node) -> bool| pool.iter().filter(|node| counts(node)).count();
    let mut slots = Slots {
        doors,
        size: pool.len(),
        // The nudge keeps 29% of 100 from rounding down to 28.
        budget: ((pool.len() as f64 * settings.budget + 1e-9) as usize).max(1),
        used: count(&|node| is_shut(node) || !node.ready),
        usable: count(&|node| doors.is_open(node) && !is_shut(node)),
        unknown: count(&|node| !node.fresh || node.state() == State::Unknown),
    };
    let (mut breached, others): (Vec<&Node>, Vec<&Node>) =
        pool.iter().partition(|node| node.verdict.state.is_breached());
    for node in others {
        let unverified = node.verdict.episode.is_some();
        if unverified && node.directive == Some(Directive::Withhold) {
            let reason = "Its hold ended with no evidence, so it stays without a taint.";
            withhold(node, &Refusal::new("unverified", reason), plan);
        } else {
            release(node, &Refusal::new("recovered", "It is no longer breached."), plan);
        }
    }

    // A slot does the most good on a node that still takes pods.
    breached.sort_by(|a, b| doors.is_open(b).cmp(&doors.is_open(a)).then(worst_first(a, b)));
    // If a pool has no usable node left, the least bad of the quarantined ones is opened again.
    let reopened = (breached.iter().rev())
        .find(|node| slots.usable == 0 && doors.is_open(node) && holds_slot(node))
        .map(|node| &node.name);

    let mut sources = Vec::new();
    for &node in &breached {
        let is_last = slots.usable == 1 && doors.is_open(node) && !is_shut(node)
            || reopened == Some(&node.name)
            || slots.usable == 0
                && doors.is_open(node)
                && node.directive == Some(Directive::Withhold);
        let decision = match reason_to_withhold(node, is_last, plan) {
            Some(why) => {
                withhold(node, &why, plan);
                Err(why)
            }
            None => slots.grant(node).inspect_err(|why| release(node, why, plan)),
        };
        match decision {
            Ok(episode) => {
                let directive = Directive::Quarantine { episode: episode.id.clone() };
                plan.directives.insert(node.name.clone(), directive);
                plan.steps.push(slots.granted(node, episode.cause));
                sources.push(Source { node, hindrance: slots.hindrance(node, episode) });
            }
            Err(why) => plan.refused.push(Step::refusing(Action::Quarantine, &why).on(node)),
        }
        if let Some(Episode { cause, relapses, .. }) = chronic(node) {
            let reason = format!("{cause} has come back {relapses} times. Replace the node.");
            plan.steps.push(Step::new(Action::Advise, "replace-node", reason).on(node));
        }
    }
    sources
}

impl Slots<'_> {
    fn grant<'a>(&mut self, node: &'a Node) -> Result<&'a Episode, Refusal> {
        let refuse = |code, reason: &str| Err(Refusal::new(code, reason));
        let episode = match &node.verdict.episode {
            _ if node.paused => return refuse("paused", "An operator has paused this node."),
            None => return refuse("unknown-cause", "Its marks name no cause that is known."),
            Some(episode) if !episode.cause.is_host() => {
                return refuse("not-the-host", "A pod is the cause, so the soft taint is enough.");
            }
            Some(episode) if holds_slot(node) => return Ok(episode),
            Some(episode) => episode,
        };
        if let Some(doubt) = self.doubt(node) {
            return Err(doubt);
        } else if !node.ready {
            return refuse("not-ready", "It is not Ready, so it takes no pods as it is.");
        } else if self.usable == 0 {
            return refuse("last-node", "Its pool has no usable node.");
        } else if self.used >= self.budget {
            let Self { budget, size, used, .. } = self;
            return refuse(
                "budget",
                &format!(
                    "The pool's budget is {budget} of {size}, with {used} quarantined or unready."
                ),
            );
        }
        self.used += usize::from(!is_shut(node));
        self.usable -= usize::from(self.doors.is_open(node) && !is_shut(node));
        Ok(episode)
    }

    fn granted(&self, node: &Node, cause: Cause) -> Step {
        let Self { budget, size, .. } = self;
        let reason = format!("It is breached by {cause}. The pool's budget is {budget} of {size}.");
        Step::new(Action::Quarantine, cause.into(), reason).on(node)
    }

    /// What speaks against any new action on this node.
    fn doubt(&self, node: &Node) -> Option<Refusal> {
        let Self { unknown, size, .. } = self;
        if !node.fresh {
            Some(Refusal::new("silent", "No recent report confirms its marks."))
        } else if 100 * unknown > MOST_UNKNOWN_PERCENT * size {
            let reason = format!("The state of {unknown} of the pool's {size} nodes is unknown.");
            Some(Refusal::new("pool-unknown", reason))
        } else if node.verdict.state == State::Probation {
            Some(Refusal::new(
                "probation",
                "The cause is no longer seen, and the node is on probation.",
            ))
        } else {
            None
        }
    }

    fn hindrance(&self, node: &Node, episode: &Episode) -> Option<Refusal> {
        let reason = "The node keeps relapsing. Replace it instead of draining it again.";
        self.doubt(node).or_else(|| episode.is_chronic().then(|| Refusal::new("relapses", reason)))
    }
}

fn reason_to_withhold(node: &Node, is_last: bool, plan: &Plan) -> Option<Refusal> {
    let by_host = node.cause().is_some_and(Cause::is_host);
    let event = Scope::around(node).find(|scope| by_host && plan.wide_events.contains(scope));
    if node.paused {
        None
    } else if let Some(scope) = event {
        Some(Refusal::new("wide-event", format!("There is a wide event in {}.", scope.describe())))
    } else {
        is_last.then(|| Refusal::new("last-node", "It is the last usable node of its pool."))
    }
}

fn withhold(node: &Node, why: &Refusal, plan: &mut Plan) {
    plan.directives.insert(node.name.clone(), Directive::Withhold);
    plan.steps.push(Step::refusing(Action::Withhold, why).on(node));
}

fn release(node: &Node, why: &Refusal, plan: &mut Plan) {
    if node.directive.is_some() {
        plan.steps.push(Step::refusing(Action::Release, why).on(node));
    }
}

fn chronic(node: &Node) -> Option<&Episode> {
    node.verdict.episode.as_ref().filter(|episode| episode.is_chronic() && episode.cause.is_host())
}

/// It has the hard taint, or may get it at any moment.
fn is_shut(node: &Node) -> bool {
    node.taint == Some(Hardness::Hard) || has_grant(node)
}

fn has_grant(node: &Node) -> bool {
    let grant = node.directive.as_ref().zip(node.verdict.episode.as_ref());
    grant.is_some_and(|(directive, episode)| directive.quarantines(&episode.id))
}

/// A snapshot may show the taint and leave out the annotations.
fn holds_slot(node: &Node) -> bool {
    has_grant(node) || node.taint == Some(Hardness::Hard) && node.directive.is_none()
}

pub(super) fn worst_first(a: &Node, b: &Node) -> Ordering {
    let rank = |node: &Node| (node.verdict.state != State::Breached, node.cause());
    rank(a).cmp(&rank(b)).then(b.severity.total_cmp(&a.severity)).then(a.name.cmp(&b.name))
}
