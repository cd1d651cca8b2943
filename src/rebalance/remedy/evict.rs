//! Takes a pod away, and follows its replacement until that is Ready. A game server is retired in
//! the same way, by a different call.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    model::{Directive, Hardness, text::duration},
    rebalance::{
        claim::Claim,
        code::{Code, Refusal},
        command::Answer,
        eligibility::{availability::Availability, movable},
        operation::{Declined, Note, Offer, OperationState, Progress, Retry, Round},
        problem::{self, Problem, ProblemKind, Route},
        remaining::Remaining,
        replacement::ReplacementTracker,
        scheduling::Scheduling,
        step::{Action, Outcome, Step},
        view::{Node, Pod},
    },
};

const TAINT_TIMEOUT: Duration = Duration::from_secs(30);
/// Longer than a deposed leader may go on, with the timeouts of its calls.
const ANSWER_TIMEOUT: Duration = Duration::from_mins(1);
const TERMINATION_TIMEOUT: Duration = Duration::from_hours(1);
const LONGEST_BACKOFF: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Evict {
    pub phase: Phase,
    /// The nodes that must have a soft taint before the call.
    pub repels: Vec<String>,
    /// If not, its replacement need not become Ready either.
    pub was_ready: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    /// The soft taints have yet to show.
    Tainting,
    /// The call may have been made. Whoever finds this must not make it again.
    Evicting,
    /// The pod is terminating. A StatefulSet replaces it only after that.
    Leaving,
    Binding,
    Starting,
}

impl Evict {
    pub(super) fn propose<'a>(
        problem: &Problem<'a>,
        scheduling: &Scheduling<'a>,
    ) -> Result<Offer<Self>, Declined> {
        let (Problem { pod, node, .. }, inputs) = (problem, scheduling.inputs);
        let workload = movable::check(pod, node, &problem.kind, inputs)?;
        if let Some(why) = &problem.blocked_by {
            return Err(why.clone().into());
        }
        let availability =
            Availability::of(pod, node, &problem.kind, inputs).ok_or(Declined::NotApplicable)?;
        availability.check()?;
        let Route { to, repels } = problem::route(problem, scheduling)?;

        let repels: Vec<_> = repels.iter().map(|node| node.name.clone()).collect();
        let mut claims = vec![
            Claim::Workload {
                owner: workload.owner.clone(),
                controller_uid: workload.uid.clone(),
                most_at_once: availability.most_at_once(),
            },
            Claim::Rate { pool: node.pool.clone(), node: node.name.clone() },
            Claim::Placement { node: to.name.clone(), requests: (*pod.requests).clone() },
        ];
        claims.extend(repels.iter().map(|node| Claim::Repel { node: node.clone() }));
        // Should the node recover or give up its slot, the replacement must still not come back.
        if let ProblemKind::BadHost { .. } = problem.kind {
            claims.push(Claim::Repel { node: node.name.clone() });
        }
        Ok(Offer {
            remedy: Self { phase: Phase::Tainting, repels, was_ready: pod.is_serving() },
            claims,
            step: Step { to: Some(to.name.clone()), ..problem.step(Action::Move) },
            waits: wait(problem, &availability, scheduling),
            timeout: TAINT_TIMEOUT,
        })
    }

    pub(super) fn advance(&mut self, operation: &mut OperationState, round: &Round) -> Progress {
        let Some(tracker) = operation.replacement.clone() else {
            return self.evict_once_tainted(operation, round);
        };
        let old = tracker.find_pod(&operation.pod_uid, round.cluster);
        if self.phase <= Phase::Evicting {
            return self.await_the_answer(operation, old.is_some_and(|it| !it.is_leaving()), round);
        }
        let Some(replacement) = tracker.replacement(operation.node(), round.cluster) else {
            return self.await_a_replacement(operation, &tracker, old.is_some(), round);
        };
        if self.phase != Phase::Starting {
            if let Some(node) = round.cluster.node_of(replacement) {
                if let Err(why) = self.check_landing(operation, node) {
                    return Progress::Failed(why);
                }
                self.note_binding(operation, replacement, node, round);
            } else if self.phase == Phase::Leaving {
                self.enter(Phase::Binding, round.policy.moves.bind_timeout, operation);
            }
        }
        self.await_readiness(operation, &tracker, replacement, round)
    }

    fn evict_once_tainted(&mut self, operation: &mut OperationState, round: &Round) -> Progress {
        let cluster = round.cluster;
        if !self.repels.iter().all(|name| cluster.node(name).is_some_and(is_repelling)) {
            if operation.remaining.is_over() {
                let why = Refusal::new(Code::NoTaint, "Its node was not tainted in time.");
                return Progress::Deferred(why, backoff(round));
            }
            return Progress::Wait(Code::Tainting);
        }
        let Some(eviction) = operation.take_the_pod_away(cluster) else {
            return Progress::Cancelled(outdated());
        };
        self.enter(Phase::Evicting, ANSWER_TIMEOUT, operation);
        Progress::Call(Code::Evicting, vec![eviction])
    }

    fn await_the_answer(
        &mut self,
        operation: &mut OperationState,
        is_running: bool,
        round: &Round,
    ) -> Progress {
        let ending = match round.answer {
            // As when a game server has just been allocated.
            Some(Answer::Outdated) => Some(Progress::Cancelled(outdated())),
            Some(Answer::Denied(why)) if why.code == Code::Unconfirmed => {
                Some(Progress::Cancelled(why.clone()))
            }
            Some(Answer::Denied(why)) => Some(Progress::Deferred(why.clone(), backoff(round))),
            Some(Answer::Done | Answer::Saved(_) | Answer::Unknown(_)) | None => None,
        };
        if let Some(ending) = ending {
            operation.replacement = None;
            return ending;
        }
        if round.answer == Some(&Answer::Done) || !is_running {
            self.enter(Phase::Leaving, TERMINATION_TIMEOUT, operation);
            let Step { code, reason, .. } = operation.step.clone();
            return Progress::Acted(Note { outcome: Outcome::Evicted, code, reason });
        }
        if operation.remaining.is_over() {
            let why = Refusal::new(Code::Unconfirmed, "The eviction did not take place.");
            return Progress::Cancelled(why);
        }
        Progress::Wait(Code::Evicting)
    }

    fn await_a_replacement(
        &mut self,
        operation: &mut OperationState,
        tracker: &ReplacementTracker,
        is_terminating: bool,
        round: &Round,
    ) -> Progress {
        if tracker.wants_no_replacement(&operation.pod_uid, round.cluster) {
            let reason = "Its workload has shrunk or gone, and makes no replacement.";
            return superseded(Code::ScaledDown, reason);
        }
        if self.phase == Phase::Leaving && !is_terminating {
            self.enter(Phase::Binding, round.policy.moves.bind_timeout, operation);
        }
        if !operation.remaining.is_over() {
            return Progress::Wait(self.phase.code());
        }
        if tracker.is_rolling_out(None, round.cluster) {
            return rolling_out();
        }
        let waited = duration(self.timeout(round));
        Progress::Failed(failure(
            operation,
            Code::NoReplacement,
            &format!("was not there after {waited}"),
        ))
    }

    fn await_readiness(
        &self,
        operation: &OperationState,
        tracker: &ReplacementTracker,
        replacement: &Pod,
        round: &Round,
    ) -> Progress {
        if self.phase == Phase::Starting && (replacement.is_serving() || !self.was_ready) {
            let node = operation.step.to.as_deref().unwrap_or_default();
            return Progress::Done(Some(Note {
                outcome: Outcome::Replaced,
                code: operation.step.code.clone(),
                reason: format!("Its replacement is on {node}."),
            }));
        }
        if !operation.remaining.is_over() {
            return Progress::Wait(self.phase.code());
        }
        if tracker.is_rolling_out(Some(replacement), round.cluster) {
            return rolling_out();
        }
        let waited = duration(self.timeout(round));
        Progress::Failed(if self.phase == Phase::Starting {
            failure(operation, Code::ReplacementUnready, &format!("was not Ready after {waited}"))
        } else {
            failure(
                operation,
                Code::ReplacementPending,
                &format!("was still Pending after {waited}"),
            )
        })
    }

    fn note_binding(
        &mut self,
        operation: &mut OperationState,
        pod: &Pod,
        node: &Node,
        round: &Round,
    ) {
        operation.step.to = Some(node.name.clone());
        if let Some(tracker) = &mut operation.replacement {
            tracker.bound = Some(pod.uid.clone());
        }
        operation.claims.retain(|it| !matches!(it, Claim::Placement { .. } | Claim::Repel { .. }));
        self.enter(Phase::Starting, round.policy.moves.ready_timeout, operation);
    }

    /// A breached node with no taint is a risk that was taken knowingly, and no failure.
    fn check_landing(&self, operation: &OperationState, node: &Node) -> Result<(), Refusal> {
        let name = &node.name;
        if name == operation.node() && !node.paused {
            return Err(failure(operation, Code::CameBack, &format!("came back to {name}")));
        }
        let flaw = match &operation.problem {
            _ if node.verdict.state.is_breached() && node.taint.is_some() => "is breached",
            _ if self.repels.contains(name) && !node.paused => "has as many",
            ProblemKind::AwayFromHome { home } if !home.includes(node) => "is outside its pool",
            _ => return Ok(()),
        };
        Err(failure(operation, Code::LandedBadly, &format!("got {name}, which {flaw}")))
    }

    fn enter(&mut self, phase: Phase, timeout: Duration, operation: &mut OperationState) {
        self.phase = phase;
        operation.remaining = Remaining::of(timeout);
    }

    fn timeout(&self, round: &Round) -> Duration {
        match self.phase {
            Phase::Tainting => TAINT_TIMEOUT,
            Phase::Evicting => ANSWER_TIMEOUT,
            Phase::Leaving => TERMINATION_TIMEOUT,
            Phase::Binding => round.policy.moves.bind_timeout,
            Phase::Starting => round.policy.moves.ready_timeout,
        }
    }
}

impl Phase {
    fn code(self) -> Code {
        match self {
            Self::Tainting => Code::Tainting,
            Self::Evicting => Code::Evicting,
            Self::Leaving => Code::Leaving,
            Self::Binding => Code::Binding,
            Self::Starting => Code::Starting,
        }
    }
}

fn wait<'a>(
    problem: &Problem<'a>,
    availability: &Availability,
    scheduling: &Scheduling<'a>,
) -> Option<Refusal> {
    let placeholder = scheduling.inputs.cluster.placeholder_for(&problem.pod.uid);
    if placeholder.is_some_and(|placeholder| placeholder.node.is_none()) {
        return Some(Refusal::new(Code::Placeholder, "Its placeholder is not bound."));
    }
    availability.wait().or_else(|| problem::wait_for_a_safe_landing(problem, scheduling))
}

fn is_repelling(node: &Node) -> bool {
    node.taint == Some(Hardness::Soft) && matches!(node.directive, Some(Directive::Repel { .. }))
}

fn backoff(round: &Round) -> Retry {
    let first = round.policy.moves.cool_down;
    Retry { first, longest: LONGEST_BACKOFF.max(first) }
}

fn outdated() -> Refusal {
    Refusal::new(Code::Outdated, "The pod or a node had just changed.")
}

fn rolling_out() -> Progress {
    superseded(Code::RollingOut, "Its workload is being rolled out.")
}

fn superseded(code: Code, reason: &str) -> Progress {
    Progress::Done(Some(Note { outcome: Outcome::Superseded, code, reason: reason.to_owned() }))
}

fn failure(operation: &OperationState, code: Code, what: &str) -> Refusal {
    Refusal::new(code, format!("The replacement of {} {what}.", operation.pod_name()))
}
