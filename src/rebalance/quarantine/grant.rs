//! Gives a pool's slots to its breached nodes.

use super::{
    autoscaled,
    budget::{Budget, uses_budget},
    doubt::doubt_about,
    priority::Candidate,
};
use crate::{
    model::{Code, Directive, Refusal},
    rebalance::{
        Inputs,
        plan::Plan,
        step::{Action, Step},
        view::{Node, worst_first},
    },
};

#[derive(Clone, Debug, PartialEq)]
enum Decision {
    Quarantine,
    /// It deserves a slot, if there is one.
    Wait,
    Refuse(Refusal),
    /// Not even the soft taint is set.
    Withhold,
}

/// `can_drain` says whether a pod of that node could be moved now, were the node quarantined.
pub(crate) fn grant_in_pool(
    nodes: &[&Node],
    inputs: Inputs,
    can_drain: &mut dyn FnMut(&Node) -> bool,
    plan: &mut Plan,
) {
    let Some(policy) = nodes.first().map(|node| inputs.policy.of_pool(&node.pool)) else { return };
    let mut budget = Budget::of(nodes, policy);
    let (mut breached, recovered): (Vec<&Node>, Vec<&Node>) =
        nodes.iter().partition(|node| node.verdict.state.is_breached());
    for node in recovered {
        release_recovered(node, &mut budget, inputs, plan);
    }

    breached.sort_by(|a, b| worst_first(a, b));
    let mut decisions: Vec<_> =
        breached.into_iter().map(|node| (node, standing(node, inputs, plan))).collect();
    let is_reopened = nodes.iter().any(|node| node.directive == Some(Directive::Withhold));
    if budget.usable == 0 && (is_reopened || !autoscaled::will_grow(nodes, inputs)) {
        reopen_a_closed_pool(&mut decisions, &budget);
    }
    share_out(&mut decisions, &mut budget, inputs, can_drain, plan);
    for (node, decision) in decisions {
        let is_last = budget.is_last_usable(node) && !node.paused;
        let keeps_its_taint = decision == Decision::Quarantine || has_unknown_directive(node);
        let decision = if is_last && !keeps_its_taint { Decision::Withhold } else { decision };
        write_down(node, &decision, &budget, plan);
    }
    for node in nodes {
        if let Some(order) = node.order().filter(|order| order.action.closes_the_node()) {
            plan.steps
                .push(Step::new(Action::Quarantine, Code::ByHand, order.to_string()).on(node));
        }
    }
}

fn release_recovered(node: &Node, budget: &mut Budget, inputs: Inputs, plan: &mut Plan) {
    if node.verdict.episode.is_some() && node.directive == Some(Directive::Withhold) {
        let reason = "Its hold ended with no evidence, so it stays without a taint.";
        return withhold(node, &Refusal::new(Code::Unverified, reason), plan);
    }
    // A directive that has not led to a taint frees its slot at once.
    let history = inputs.history;
    let keeps_it = node.is_quarantined_by_hand()
        || history.repelling.contains(&node.name)
        || history.unwritable.contains_key(&node.name);
    if uses_budget(node) && node.taint.is_none() && !keeps_it {
        budget.give_back(node);
    }
    release(node, &Refusal::new(Code::Recovered, "It is no longer breached."), plan);
}

/// What follows from the node alone, before any slot changes hands.
fn standing(node: &Node, inputs: Inputs, plan: &Plan) -> Decision {
    let refuse = |code, reason: &str| Decision::Refuse(Refusal::new(code, reason));
    if node.paused {
        return refuse(Code::Paused, "An operator has paused this node.");
    }
    if has_unknown_directive(node) {
        return refuse(Code::UnknownDirective, "Its directive is of a later release.");
    }
    if !node.is_bad_host() {
        return refuse(Code::NotTheHost, "A pod is the cause, so the soft taint is enough.");
    }
    if let Some(why) = inputs.history.unwritable.get(&node.name)
        && !node.has_hard_taint()
    {
        return Decision::Refuse(why.clone());
    }
    if holds_a_slot(node) {
        return Decision::Quarantine;
    }
    if node.breach().is_none() {
        return refuse(Code::UnknownCause, "Its marks name no cause that this release knows.");
    }
    let freeze = inputs.cluster.view.freezes.whole().refusal_in(&node.pool);
    freeze.or_else(|| doubt_about(node, plan)).map_or(Decision::Wait, Decision::Refuse)
}

fn has_unknown_directive(node: &Node) -> bool {
    node.directive == Some(Directive::Unknown)
}

fn holds_a_slot(node: &Node) -> bool {
    match (&node.directive, node.breach()) {
        (Some(Directive::Quarantine { episode }), Some(open)) => *episode == open.id,
        // Its cause is not known, so neither is its episode.
        (Some(Directive::Quarantine { .. }), None) => true,
        (Some(Directive::Withhold | Directive::Repel { .. } | Directive::Unknown), _) => false,
        // A snapshot may show the taint and leave out the annotations.
        (None, _) => node.has_hard_taint() && !node.is_quarantined_by_hand(),
    }
}

/// If a pool has no usable node left and will get none, the least bad of its quarantined ones takes pods again.
fn reopen_a_closed_pool(decisions: &mut [(&Node, Decision)], budget: &Budget) {
    let is_reopened = |node: &Node| node.directive == Some(Directive::Withhold);
    let least_bad = (decisions.iter_mut())
        .filter(|(node, _)| budget.is_schedulable(node) && !node.paused)
        .filter(|(node, _)| !node.is_quarantined_by_hand())
        .filter(|(node, decision)| *decision == Decision::Quarantine || is_reopened(node))
        .max_by_key(|(node, _)| is_reopened(node));
    if let Some((_, decision)) = least_bad {
        *decision = Decision::Withhold;
    }
}

/// Leaves no node waiting: each gets a free slot, the slot of another, or a refusal.
fn share_out(
    decisions: &mut [(&Node, Decision)],
    budget: &mut Budget,
    inputs: Inputs,
    can_drain: &mut dyn FnMut(&Node) -> bool,
    plan: &mut Plan,
) {
    let places_of = |wanted: Decision| -> Vec<usize> {
        (0..decisions.len()).filter(|at| decisions[*at].1 == wanted).collect()
    };
    let (waiting, mut holding) = (places_of(Decision::Wait), places_of(Decision::Quarantine));
    // A wide event lifts no taint, also where only a part of the pool is in it.
    holding.retain(|at| plan.wide_event_around(decisions[*at].0).is_none());
    let is_contested = !waiting.is_empty() && budget.used + waiting.len() > budget.slots;
    let mut ranked = |places: Vec<usize>| {
        let candidate = |at: usize| {
            let node = decisions[at].0;
            // Finding that out takes a simulation of the scheduler.
            let can_drain = is_contested && can_drain(node);
            (at, Candidate::new(node, can_drain, budget.is_schedulable(node), inputs))
        };
        let mut candidates: Vec<_> = places.into_iter().map(candidate).collect();
        candidates.sort_by(|(_, a), (_, b)| a.most_deserving_first(b));
        candidates
    };
    let (waiting, mut holding) = (ranked(waiting), ranked(holding));

    for (at, candidate) in waiting {
        let Err(why) = budget.take(candidate.node) else {
            decisions[at].1 = Decision::Quarantine;
            continue;
        };
        let yielder =
            holding.iter().enumerate().rev().find_map(|(place, (_, holder))| {
                Some((place, holder.reason_to_yield_to(&candidate)?))
            });
        if let Some((place, reason)) = yielder
            && budget.hand_over(holding[place].1.node, candidate.node)
        {
            let (held_at, holder) = holding.remove(place);
            plan.yielding.insert(holder.node.name.clone());
            decisions[held_at].1 = Decision::Refuse(Refusal::new(Code::Yielded, reason));
            decisions[at].1 = Decision::Quarantine;
        } else {
            decisions[at].1 = Decision::Refuse(why);
        }
    }
}

fn write_down(node: &Node, decision: &Decision, budget: &Budget, plan: &mut Plan) {
    let last_node = || Refusal::new(Code::LastNode, "It is the last usable node of its pool.");
    match decision {
        Decision::Quarantine => quarantine(node, budget, plan),
        Decision::Wait => unreachable!("slots have been shared out"),
        Decision::Refuse(why) => {
            release(node, why, plan);
            if !node.is_quarantined_by_hand() {
                plan.refused.push(Step::refusing(Action::Quarantine, why).on(node));
            } else if node.is_bad_host() && !node.is_drained_by_hand() {
                let reason = format!("Its pods are moved only once it has a slot. {}", why.reason);
                plan.refused.push(Step::new(Action::Move, why.code.clone(), reason).on(node));
            }
        }
        Decision::Withhold => {
            withhold(node, &last_node(), plan);
            plan.refused.push(Step::refusing(Action::Quarantine, &last_node()).on(node));
        }
    }
}

fn quarantine(node: &Node, budget: &Budget, plan: &mut Plan) {
    let Some(episode) = node.breach() else {
        plan.directives.extend(node.directive.clone().map(|kept| (node.name.clone(), kept)));
        let reason = "Its marks name no cause that this release knows, so its quarantine stays.";
        return plan.steps.push(Step::new(Action::Quarantine, Code::UnknownCause, reason).on(node));
    };
    let (cause, Budget { slots, size, .. }) = (episode.cause, budget);
    let reason =
        format!("It is breached by {cause}. Its pool of {size} may have {slots} quarantined.");
    plan.steps.push(Step::new(Action::Quarantine, cause.into(), reason).on(node));
    let directive = Directive::Quarantine { episode: episode.id.clone() };
    plan.directives.insert(node.name.clone(), directive);
}

fn withhold(node: &Node, why: &Refusal, plan: &mut Plan) {
    plan.directives.insert(node.name.clone(), Directive::Withhold);
    plan.steps.push(Step::refusing(Action::Withhold, why).on(node));
}

fn release(node: &Node, why: &Refusal, plan: &mut Plan) {
    let has_something_to_release = match &node.directive {
        Some(Directive::Unknown) if !node.paused => {
            plan.directives.insert(node.name.clone(), Directive::Unknown);
            false
        }
        Some(Directive::Quarantine { .. } | Directive::Withhold | Directive::Unknown) => true,
        // A `repel` is an operation's, and goes when that has ended.
        Some(Directive::Repel { .. }) | None => plan.yielding.contains(&node.name),
    };
    if has_something_to_release {
        plan.steps.push(Step::refusing(Action::Release, why).on(node));
    }
}
