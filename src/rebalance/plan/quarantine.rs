//! Which of a pool's breached nodes get the hard taint.

use std::cmp::Ordering;

use super::{Action, Plan, Refusal, Slots, Step, is_shut, movable::Tenants};
use crate::{
    config::QuarantineSettings,
    model::{Cause, Directive, Episode, Hardness, State},
    rebalance::view::Node,
};

const MOST_UNKNOWN_PERCENT: usize = 30;

/// A node that is quarantined or has a noisy pod, with the reason if its pods must stay.
pub(super) struct Source<'a> {
    pub node: &'a Node,
    pub episode: &'a Episode,
    pub hindrance: Option<Refusal>,
}

struct Pool<'a> {
    slots: Slots<'a>,
    unknown: usize,
    tenants: &'a Tenants<'a>,
    /// Quarantined nodes with nothing left to move, the least bad last.
    spent: Vec<&'a Node>,
}

pub(super) fn allot<'a>(
    nodes: &[&'a Node],
    tenants: &'a Tenants<'a>,
    settings: QuarantineSettings,
    plan: &mut Plan,
) -> Vec<Source<'a>> {
    let unknown = nodes.iter().filter(|node| !node.fresh || node.state() == State::Unknown).count();
    let mut pool = Pool { slots: Slots::of(nodes, settings), unknown, tenants, spent: Vec::new() };
    if pool.is_doubtful() {
        plan.doubtful.extend(nodes.first().map(|node| node.pool.clone()));
    }
    let (mut breached, others): (Vec<&Node>, Vec<&Node>) =
        nodes.iter().partition(|node| node.verdict.state.is_breached());
    for node in others {
        let unverified = node.verdict.episode.is_some();
        if unverified && node.directive == Some(Directive::Withhold) {
            let reason = "Its hold ended with no evidence, so it stays without a taint.";
            withhold(node, &Refusal::new("unverified", reason), plan);
        } else {
            pool.release(node, &Refusal::new("recovered", "It is no longer breached."), plan);
        }
    }

    // A node that has yielded must not take its slot back. Otherwise a slot does the most good on
    // one that still takes pods.
    let claim = |node: &Node| (tenants.has_yielded(node), !pool.slots.is_open(node));
    breached.sort_by(|a, b| claim(a).cmp(&claim(b)).then(worst_first(a, b)));
    let decisions = pool.decide(&breached, plan);

    let mut sources = Vec::new();
    for (node, decision) in breached.into_iter().zip(decisions) {
        let decision = decision.and_then(|episode| {
            let reason = "Nothing is left to move, so its slot goes to a node that waits.";
            let yields = plan.yielding.contains(&node.name);
            (!yields).then_some(episode).ok_or_else(|| Refusal::new("yielded", reason))
        });
        match decision {
            Ok(episode) => {
                let directive = Directive::Quarantine { episode: episode.id.clone() };
                plan.directives.insert(node.name.clone(), directive);
                plan.steps.push(pool.granted(node, episode.cause));
                sources.push(pool.source(node, episode));
            }
            Err(why) => {
                let is_withheld = plan.directives.contains_key(&node.name);
                if !is_withheld {
                    release(node, &why, plan);
                }
                if let Some(open) = node.breach().filter(|it| !it.cause.is_host() && !node.paused) {
                    let source = pool.source(node, open);
                    let hindrance = is_withheld.then(|| why.clone()).or(source.hindrance);
                    sources.push(Source { hindrance, ..source });
                }
                plan.refused.push(Step::refusing(Action::Quarantine, &why).on(node));
            }
        }
        if let Some(Episode { cause, relapses, .. }) = chronic(node) {
            let reason = format!("{cause} has come back {relapses} times. Replace the node.");
            plan.steps.push(Step::new(Action::Advise, "replace-node", reason).on(node));
        }
    }
    sources
}

impl<'a> Pool<'a> {
    fn decide(
        &mut self,
        breached: &[&'a Node],
        plan: &mut Plan,
    ) -> Vec<Result<&'a Episode, Refusal>> {
        let slots = &self.slots;
        let is_closed = slots.usable == 0;
        // If a pool has no usable node left, the least bad of the quarantined ones is opened again.
        let reopened = (breached.iter().rev())
            .find(|node| is_closed && slots.is_open(node) && holds_slot(node))
            .map(|node| &node.name);
        self.spent = breached
            .iter()
            .copied()
            .filter(|node| self.is_spent(node, plan) && !is_closed)
            .collect();

        let decide = |node: &&'a Node| {
            let was_withheld = node.directive == Some(Directive::Withhold);
            let is_last = self.slots.is_last(node)
                || reopened == Some(&node.name)
                || self.slots.usable == 0 && self.slots.is_open(node) && was_withheld;
            match reason_to_withhold(node, is_last, plan) {
                Some(why) => {
                    withhold(node, &why, plan);
                    Err(why)
                }
                None => self.grant(node, plan),
            }
        };
        breached.iter().map(decide).collect()
    }

    fn grant(&mut self, node: &'a Node, plan: &mut Plan) -> Result<&'a Episode, Refusal> {
        let refuse = |code, reason: &str| Err(Refusal::new(code, reason));
        let has_yielded = self.tenants.has_yielded(node);
        let episode = match &node.verdict.episode {
            _ if node.paused => return refuse("paused", "An operator has paused this node."),
            None => return refuse("unknown-cause", "Its marks name no cause that is known."),
            Some(episode) if !episode.cause.is_host() => {
                return refuse("not-the-host", "A pod is the cause, so the soft taint is enough.");
            }
            // Until its taint is off, it would seem to hold the slot that it has given up.
            Some(_) if has_yielded && is_shut(node) => {
                return refuse("yielded", "It has given its slot to a node that waited.");
            }
            Some(episode) if holds_slot(node) => return Ok(episode),
            Some(episode) => episode,
        };
        if let Some(doubt) = self.doubt(node) {
            return Err(doubt);
        } else if !node.ready {
            return refuse("not-ready", "It is not Ready, so it takes no pods as it is.");
        }
        let deserves_one = !has_yielded && !episode.is_chronic() && self.tenants.any_may_move(node);
        if self.slots.take(node).is_ok() {
            return Ok(episode);
        } else if let Some(&spent) = self.spent.last().filter(|_| deserves_one)
            && self.slots.hand_over(spent, node)
        {
            plan.yielding.insert(spent.name.clone());
            self.spent.pop();
            return Ok(episode);
        }
        self.slots.take(node).map(|()| episode)
    }

    /// On Karpenter's nodes there is no soft taint to fall back on.
    fn is_spent(&self, node: &Node, plan: &Plan) -> bool {
        let is_drained = chronic(node).is_some() || !self.tenants.any_may_move(node);
        (node.taint == Some(Hardness::Hard) && holds_slot(node) && is_drained)
            && (node.fresh && node.ready && !node.paused && !node.soft_taint_is_hard)
            && node.cause().is_some_and(Cause::is_host)
            && !self.tenants.awaits_replacement(node)
            && reason_to_withhold(node, false, plan).is_none()
    }

    /// A directive that has not led to a taint frees its slot at once.
    fn release(&mut self, node: &Node, why: &Refusal, plan: &mut Plan) {
        if is_shut(node) && node.taint.is_none() && !self.tenants.awaits_replacement(node) {
            self.slots.give_back(node);
        }
        release(node, why, plan);
    }

    fn granted(&self, node: &Node, cause: Cause) -> Step {
        let Slots { budget, size, .. } = self.slots;
        let reason = format!("It is breached by {cause}. The pool's budget is {budget} of {size}.");
        Step::new(Action::Quarantine, cause.into(), reason).on(node)
    }

    fn is_doubtful(&self) -> bool {
        100 * self.unknown > MOST_UNKNOWN_PERCENT * self.slots.size
    }

    /// What speaks against any new action on this node.
    fn doubt(&self, node: &Node) -> Option<Refusal> {
        let (unknown, size) = (self.unknown, self.slots.size);
        if !node.fresh {
            Some(Refusal::new("silent", "No recent report confirms its marks."))
        } else if self.is_doubtful() {
            let reason = format!("The state of {unknown} of the pool's {size} nodes is unknown.");
            Some(Refusal::new("pool-unknown", reason))
        } else if node.verdict.state == State::Probation {
            let reason = "The cause is no longer seen, and the node is on probation.";
            Some(Refusal::new("probation", reason))
        } else {
            None
        }
    }

    fn source(&self, node: &'a Node, episode: &'a Episode) -> Source<'a> {
        let hindrance = self.doubt(node).or_else(|| {
            if !node.ready {
                Some(Refusal::new("not-ready", "Its node is not Ready, and may never let it go."))
            } else if episode.is_chronic() {
                let reason = "The node keeps relapsing. Replace it instead of draining it again.";
                Some(Refusal::new("relapses", reason))
            } else {
                None
            }
        });
        Source { node, episode, hindrance }
    }
}

fn reason_to_withhold(node: &Node, is_last: bool, plan: &Plan) -> Option<Refusal> {
    if node.paused {
        None
    } else if let Some(scope) = plan.wide_event_of(node) {
        Some(Refusal::new("wide-event", format!("There is a wide event in {}.", scope.describe())))
    } else {
        is_last.then(|| Refusal::new("last-node", "It is the last usable node of its pool."))
    }
}

fn withhold(node: &Node, why: &Refusal, plan: &mut Plan) {
    plan.directives.insert(node.name.clone(), Directive::Withhold);
    plan.steps.push(Step::refusing(Action::Withhold, why).on(node));
}

/// A `repel` belongs to the executor, which takes it off when the move has ended.
fn release(node: &Node, why: &Refusal, plan: &mut Plan) {
    let is_directed = !matches!(node.directive, None | Some(Directive::Repel { .. }));
    if is_directed || plan.yielding.contains(&node.name) {
        plan.steps.push(Step::refusing(Action::Release, why).on(node));
    }
}

fn chronic(node: &Node) -> Option<&Episode> {
    node.verdict.episode.as_ref().filter(|episode| episode.is_chronic())
}

/// A snapshot may show the taint and leave out the annotations.
fn holds_slot(node: &Node) -> bool {
    match &node.directive {
        Some(directive) => node.breach().is_some_and(|open| directive.quarantines(&open.id)),
        None => node.taint == Some(Hardness::Hard),
    }
}

pub(super) fn worst_first(a: &Node, b: &Node) -> Ordering {
    let rank = |node: &Node| (node.verdict.state != State::Breached, node.cause());
    rank(a).cmp(&rank(b)).then(b.severity.total_cmp(&a.severity)).then(a.name.cmp(&b.name))
}
