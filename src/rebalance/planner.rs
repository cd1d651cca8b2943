//! Makes a plan: first the quarantines, then the problems, and for each problem the gentlest remedy
//! that will have it.

use std::{cell::OnceCell, collections::BTreeSet};

use strum::VariantArray;

use super::{
    advice, blockers,
    eligibility::rollout,
    move_history::{Inputs, MoveHistory},
    operation::{Claim, Declined, Offer},
    plan::Plan,
    problem::{
        HostProblem, Problem, ProblemKind, away_from_home, bad_host, disk_victim, drain,
        lasting_fault, offender, piled_up, victim, wait_for_a_safe_landing,
    },
    quarantine,
    remedy::{Remedy, RemedyKind},
    scheduling::Scheduling,
    step::{Action, Step},
    view::{ClusterIndex, ClusterView, DedicatedPool, Node, Replacer},
};
use crate::{
    config::Policy,
    model::{Code, Directive, Refusal},
};

/// A plan, with what the executor needs to carry it out.
#[derive(Default)]
pub(super) struct Planning<'a> {
    pub plan: Plan,
    /// In the order in which to begin them.
    pub proposals: Vec<Proposal<'a>>,
    /// Those for which no remedy made an offer.
    pub unsolved: Vec<Problem<'a>>,
    /// Each host that stays bad, with the offer to replace it unless that has begun or is refused.
    pub bad_hosts: Vec<(HostProblem<'a>, Option<HostProposal>)>,
    /// What holds up an operation that has begun, or would keep the pods of a node that has no slot
    /// from leaving if it got one.
    pub obstacles: Vec<Step>,
    /// So that the plan names each node that repels once.
    repelling: BTreeSet<String>,
}

pub(super) struct Proposal<'a> {
    pub problem: Problem<'a>,
    pub offer: Offer<Remedy>,
    /// Its place among the plan's steps, unless it is only advice.
    pub step: Option<usize>,
}

pub(super) struct HostProposal {
    pub offer: Offer<Remedy>,
    /// Its place among the plan's steps.
    pub step: usize,
}

/// For a cluster with no history. The same view gives the same plan, in whatever order it lists
/// nodes and pods.
pub(crate) fn plan(cluster: &ClusterView, policy: &Policy) -> Plan {
    let (cluster, history) = (&ClusterIndex::of(cluster), &MoveHistory::default());
    let Planning { mut plan, mut obstacles, proposals, bad_hosts, .. } =
        Planning::make(Inputs { cluster, policy, history });
    let of_pods = proposals.into_iter().filter_map(|it| Some((it.offer, it.step?)));
    let of_hosts = bad_hosts.into_iter().filter_map(|(_, it)| it.map(|it| (it.offer, it.step)));
    for (offer, at) in of_pods.chain(of_hosts) {
        if let Some(why) = offer.waits {
            obstacles.push(offer.step.held_up_by(&why));
            plan.steps[at].waits = Some(why.code);
        }
    }
    plan.blockers = blockers::among(&obstacles, &plan, cluster);
    plan
}

/// Only the part of a plan that decides on taints.
pub(crate) fn plan_quarantines(
    cluster: &ClusterView,
    policy: &Policy,
    history: &MoveHistory,
) -> Plan {
    quarantines(Inputs { cluster: &ClusterIndex::of(cluster), policy, history }).0
}

/// Also returns what would keep the pods of the nodes that got no slot from leaving.
fn quarantines(inputs: Inputs) -> (Plan, Vec<Step>) {
    let cluster = inputs.cluster.view;
    let pools = cluster.pools();
    let mut plan = Plan::default();
    quarantine::note_wide_events(&cluster.nodes, &inputs.history.wide_events, &mut plan);
    quarantine::note_unknown_pools(&pools, &mut plan);

    for (pool, freeze) in cluster.freezes.iter() {
        let effect = if freeze.only_moves {
            "Bad hosts are still quarantined"
        } else {
            "Nothing new is begun, and the taints stay"
        };
        let reason = format!("{freeze} {effect}.");
        let advice = Step::new(Action::Advise, Code::Frozen, reason);
        plan.steps.push(Step { pool: pool.map(str::to_owned), ..advice });
    }

    let (before_grants, scheduling) = (plan.taints_only(), OnceCell::new());
    let mut obstacles = Vec::new();
    let mut can_drain = |node: &Node| {
        let Some(node) = inputs.cluster.node(&node.name) else { return false };
        if is_ready_to_be_replaced(node, inputs, &before_grants) {
            return true;
        }
        let may_be_quarantined = |node: &Node| {
            node.is_bad_host()
                && !node.paused
                && node.directive != Some(Directive::Withhold)
                && !inputs.history.unwritable.contains_key(&node.name)
        };
        let simulate = || Scheduling::new(inputs, &before_grants, may_be_quarantined);
        let mut own = Vec::new();
        for problem in bad_host::on(node, inputs, &before_grants) {
            let Err(refusals) = check_solvable(&problem, scheduling.get_or_init(simulate)) else {
                return true;
            };
            let step = |why| Step::refusing(Action::Move, why).on(node).of(problem.pod);
            own.extend(refusals.iter().map(step));
        }
        obstacles.extend(own);
        false
    };
    for nodes in pools.values() {
        quarantine::grant_in_pool(nodes, inputs, &mut can_drain, &mut plan);
    }
    let node_of = |step: &Step| inputs.cluster.node(step.node.as_deref()?);
    obstacles.retain(|step| node_of(step).is_some_and(|node| !plan.quarantines(node)));
    obstacles.retain(|step| !node_of(step).is_some_and(Node::is_drained_by_hand));
    plan.would_stay.clone_from(&obstacles);
    (plan, obstacles)
}

/// That takes a slot as a drain does, so an empty node must not wait for one for ever.
fn is_ready_to_be_replaced(node: &Node, inputs: Inputs, plan: &Plan) -> bool {
    inputs.history.due_for_replacement.contains(&node.name)
        && inputs.policy.of_pool(&node.pool).moves_pods()
        && Replacer::of(node, &inputs.cluster.view.catalogue).is_some()
        && lasting_fault::on(node, inputs, plan).is_some_and(|problem| {
            Remedy::propose_for_a_host(&problem, inputs).is_ok_and(|offer| offer.waits.is_none())
        })
}

/// Whether some remedy is at work on it, or could be soon.
fn check_solvable<'a>(
    problem: &Problem<'a>,
    scheduling: &Scheduling<'a>,
) -> Result<(), Vec<Refusal>> {
    let history = scheduling.inputs.history;
    if history.being_remedied.contains(&problem.pod.uid) {
        return Ok(());
    }
    let mut refusals = Vec::new();
    let Some(offer) = first_offer(problem, scheduling, &mut refusals) else { return Err(refusals) };
    let mut keys = offer.claims.iter().filter_map(Claim::backoff_key);
    if let Some(why) = keys.find_map(|key| history.backed_off.get(&key)) {
        return Err(vec![why.clone()]);
    }
    match offer.waits {
        None => Ok(()),
        Some(why) if why.code == Code::WorkloadMoving => Ok(()),
        // A budget's status lags behind the move that has just ended.
        Some(_) if history.lately_drained.contains(&problem.node.name) => Ok(()),
        Some(why) => Err(vec![why]),
    }
}

/// It cannot go now, and that is not because of a move of ours.
fn is_stuck<'a>(problem: &Problem<'a>, scheduling: &Scheduling<'a>) -> bool {
    let (Problem { pod, node, kind, .. }, inputs) = (problem, scheduling.inputs);
    pod.workload().is_some_and(|it| inputs.history.backed_off.contains_key(&it.owner.to_string()))
        || inputs.history.untainted.contains(&node.name)
        || rollout::is_workload_stuck(pod, node, kind, inputs)
        || wait_for_a_safe_landing(problem, scheduling).is_some()
}

fn first_offer<'a>(
    problem: &Problem<'a>,
    scheduling: &Scheduling<'a>,
    refusals: &mut Vec<Refusal>,
) -> Option<Offer<Remedy>> {
    let mut remark = None;
    let remarked = |reason: String, remark: Option<String>| match remark {
        Some(remark) => format!("{reason} {remark}"),
        None => reason,
    };
    for &kind in RemedyKind::VARIANTS {
        match Remedy::propose(kind, problem, refusals.last(), scheduling) {
            Ok(mut offer) => {
                offer.step.reason = remarked(offer.step.reason, remark);
                return Some(offer);
            }
            Err(Declined::Refused(why)) => {
                refusals.push(Refusal { reason: remarked(why.reason, remark.take()), ..why });
            }
            Err(Declined::Unsuitable(sentence)) => remark = Some(sentence),
            Err(Declined::NotApplicable) => {}
        }
    }
    None
}

/// Nobody need add a node then.
fn makes_room(offer: &Offer<Remedy>, from: &Node, inputs: Inputs) -> bool {
    // Also during the next try, or the blocker and its alert would come and go.
    let has_failed_lately = |pool: &String| inputs.history.has_lately_failed_to_grow(pool);
    offer.remedy.kind() == RemedyKind::MakeRoom
        && inputs.policy.of_pool(&from.pool).moves_pods()
        && !offer.step.pool.as_ref().is_some_and(has_failed_lately)
}

impl<'a> Planning<'a> {
    pub(super) fn make(inputs: Inputs<'a>) -> Self {
        let cluster = inputs.cluster.view;
        let (plan, obstacles) = quarantines(inputs);
        let mut planning = Self { plan, obstacles, ..Self::default() };
        let dedicated = DedicatedPool::all_among(&cluster.nodes);
        planning.list_what_has_begun(inputs);
        planning.solve_all(&dedicated, inputs);
        planning.propose_replacements(inputs);

        let plan = &mut planning.plan;
        for pool in &dedicated {
            advice::dedicated::audit(pool, cluster, plan);
        }
        let nodes: Vec<_> = cluster.pools().into_values().flatten().collect();
        advice::hosts::advise(&nodes, inputs.policy, plan);
        advice::peers::advise(&nodes, plan);
        planning
    }

    fn list_what_has_begun(&mut self, inputs: Inputs) {
        for step in inputs.history.ongoing.values() {
            self.plan.steps.push(step.clone());
            self.obstacles.extend(step.waits.clone().map(|code| Step { code, ..step.clone() }));
        }
        for (pool, why) in &inputs.history.replacement_stops {
            self.obstacles.push(Step::refusing(Action::Replace, why).in_pool(pool));
        }
    }

    fn propose_replacements(&mut self, inputs: Inputs<'a>) {
        for node in &inputs.cluster.view.nodes {
            if self.plan.quarantines(node)
                && let Some(episode) = lasting_fault::emptied_episode(node, inputs)
            {
                self.plan.emptied.insert(node.name.clone(), episode.id.clone());
            }
        }
        for problem in lasting_fault::find(inputs, &self.plan) {
            let mut proposal = None;
            if !inputs.history.ongoing.contains_key(&problem.node.uid) {
                match Remedy::propose_for_a_host(&problem, inputs) {
                    Ok(offer) => {
                        self.plan.steps.push(offer.step.clone());
                        proposal = Some(HostProposal { offer, step: self.plan.steps.len() - 1 });
                    }
                    Err(Declined::Refused(why)) => {
                        let refusal = Step::refusing(Action::Replace, &why).on(problem.node);
                        self.plan.refused.push(refusal);
                    }
                    Err(Declined::NotApplicable | Declined::Unsuitable(_)) => {}
                }
            }
            self.bad_hosts.push((problem, proposal));
        }
    }

    /// A higher request for its victim is gentler than a move, and may make that needless.
    fn wait_for_resizes(&self, problem: &mut Problem) {
        let is_a_resize_here = |step: &Step| {
            step.action == Action::Resize && step.node.as_ref() == Some(&problem.node.name)
        };
        if matches!(problem.kind, ProblemKind::Offender { .. })
            && self.plan.steps.iter().any(is_a_resize_here)
        {
            let reason = "A pod that it stalls gets a higher request first.";
            problem.blocked_by.get_or_insert(Refusal::new(Code::ResizeFirst, reason));
        }
    }

    /// Only their pods may go to the healthy nodes of such an event. Returns those that are left.
    fn solve_drains_apart_in_a_wide_event(&mut self, inputs: Inputs<'a>) -> Vec<Problem<'a>> {
        let drains = drain::find(inputs);
        if drains.is_empty() || self.plan.wide_events.is_empty() {
            return drains;
        }
        let plan = self.plan.without_wide_events();
        let scheduling = &mut Scheduling::new(inputs, &plan, |it| plan.quarantines(it));
        drains.into_iter().for_each(|problem| self.solve(problem, scheduling));
        self.plan.steps.extend(scheduling.growth_advice());
        Vec::new()
    }

    fn solve_all(&mut self, dedicated: &[DedicatedPool], inputs: Inputs<'a>) {
        let mut of_breaches = self.solve_drains_apart_in_a_wide_event(inputs);
        of_breaches.extend(bad_host::find(inputs, &self.plan));
        of_breaches.extend(offender::find(inputs, &self.plan));
        of_breaches.extend(disk_victim::find(inputs, &self.plan));
        let victims = victim::find(inputs, &self.plan);
        let misplaced = away_from_home::misplaced_pods(dedicated, inputs.cluster.view);
        let distributions = piled_up::distributions(inputs);
        // Taking stock of every pod is the costly part.
        if of_breaches.is_empty()
            && victims.is_empty()
            && misplaced.is_empty()
            && distributions.is_empty()
        {
            return;
        }
        let scheduling = &mut Scheduling::new(inputs, &self.plan, |it| self.plan.quarantines(it));
        // What is stuck must not keep room from what could go now.
        of_breaches.sort_by_cached_key(|problem| {
            let lacks_evidence = problem.kind.cause().is_some() && !problem.node.harm_goes_on;
            (is_stuck(problem, scheduling), lacks_evidence)
        });
        // Room goes to the pods of bad hosts first.
        let (of_hosts, of_noise): (Vec<_>, Vec<_>) =
            of_breaches.into_iter().partition(|problem| problem.kind.drains_the_node());
        let mut problems: Vec<_> = of_hosts.into_iter().chain(victims).chain(of_noise).collect();
        // Nor must a move that is only shown, in a pool that moves nothing.
        problems.sort_by_key(|problem| !inputs.policy.of_pool(&problem.node.pool).moves_pods());
        for mut problem in problems {
            self.wait_for_resizes(&mut problem);
            self.solve(problem, scheduling);
        }
        self.plan.steps.extend(scheduling.growth_advice());

        // A workload is moved for one purpose at a time.
        let busy = self.workloads_with_a_proposal();
        for (pod, home) in misplaced {
            if pod.workload().is_none_or(|workload| !busy.contains(&*workload.uid))
                && let Some(problem) = away_from_home::problem(pod, home, scheduling)
            {
                self.solve(problem, scheduling);
            }
        }
        let busy = self.workloads_with_a_proposal();
        for (_, distribution) in distributions.into_iter().filter(|(it, _)| !busy.contains(it)) {
            let (problems, advice) = distribution.problems(scheduling);
            self.plan.steps.extend(advice);
            self.solve_alike(problems, scheduling);
        }
    }

    /// Of one workload, so each reason to refuse is given once.
    fn solve_alike(&mut self, problems: Vec<Problem<'a>>, scheduling: &mut Scheduling<'a>) {
        let others = self.plan.refused.len();
        for problem in problems {
            self.solve(problem, scheduling);
        }
        let mut codes = BTreeSet::new();
        let own = self.plan.refused.split_off(others);
        self.plan.refused.extend(own.into_iter().filter(|step| codes.insert(step.code.clone())));
    }

    pub(super) fn solve(&mut self, problem: Problem<'a>, scheduling: &mut Scheduling<'a>) {
        let (Problem { pod, node, .. }, inputs) = (&problem, scheduling.inputs);
        if let Some(step) = inputs.history.under_way.get(&pod.uid) {
            let waits = step.waits.clone().or(Some(Code::Evicting));
            self.plan.steps.push(Step { waits, ..step.clone() });
            return self.unsolved.push(problem);
        }
        let mut refusals = Vec::new();
        let offer = first_offer(&problem, scheduling, &mut refusals);
        let action = if problem.kind.calls_for_a_move() { Action::Move } else { Action::Resize };
        let gets_room = offer.as_ref().is_some_and(|offer| makes_room(offer, node, inputs));
        for why in &refusals {
            let waits = gets_room.then_some(Code::Placeholder);
            self.plan.refused.push(Step { waits, ..Step::refusing(action, why).on(node).of(pod) });
            if why.code == Code::NoRoom && problem.kind.is_of_a_quarantine() {
                scheduling.assume_unschedulable(pod, node);
            }
        }
        let Some(offer) = offer else {
            if let ProblemKind::Offender { uses } = &problem.kind {
                advice::noisy_pods::advise(pod, uses, node, inputs.cluster, &mut self.plan);
            }
            return self.unsolved.push(problem);
        };
        for claim in &offer.claims {
            if let Claim::Placement { node, .. } = claim {
                scheduling.assume(pod, node);
            } else if let Claim::Room { node, requests } = claim {
                scheduling.assume_resized(node, requests);
            } else if let Claim::Repel { node } = claim {
                self.list_repel(node, &problem, &offer.step.code, scheduling);
            }
        }
        let mut step = None;
        if offer.step.action != Action::Advise {
            step = Some(self.plan.steps.len());
            self.plan.steps.push(offer.step.clone());
        }
        self.proposals.push(Proposal { problem, offer, step });
    }

    fn list_repel(&mut self, name: &str, problem: &Problem, code: &Code, scheduling: &Scheduling) {
        let (inputs, from) = (scheduling.inputs, &problem.node.pool);
        let policy = inputs.policy.of_pool(from);
        if let Some(node) = inputs.cluster.node(name)
            && !self.plan.quarantines(node)
            && !node.is_quarantined_by_hand()
            && self.repelling.insert(name.to_owned())
        {
            let key = if scheduling.is_too_stolen_for(from, node) {
                Some("cpu.stealThreshold")
            } else {
                (node.pool != *from && problem.kind.is_fenced(policy))
                    .then_some("moves.acrossPools")
            };
            let reason = match key.map(|key| policy.rule(key)) {
                Some(rule) => {
                    format!("Pods that leave {} must not come here, by {rule}.", problem.node.name)
                }
                None if node.is_slow() => {
                    "A moved pod is better off elsewhere, since this is a slow-host.".to_owned()
                }
                None => "The replacement of a moved pod must not come here.".to_owned(),
            };
            self.plan.steps.push(Step::new(Action::Repel, code.clone(), reason).on(node));
        }
    }

    fn workloads_with_a_proposal(&self) -> BTreeSet<&'a str> {
        let workloads = self.proposals.iter().filter_map(|it| it.problem.pod.workload());
        workloads.map(|workload| &*workload.uid).collect()
    }

    pub(super) fn problems(&self) -> impl Iterator<Item = &Problem<'a>> {
        self.proposals.iter().map(|proposal| &proposal.problem).chain(&self.unsolved)
    }
}
