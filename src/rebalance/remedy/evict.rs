//! Takes a pod away, and follows its replacement until that is Ready. A game server is retired in
//! the same way, by a different call.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    model::{Code, Refusal, text::duration},
    rebalance::{
        Command, Outcome,
        eligibility::{availability::Availability, movable},
        operation::{
            Declined, Note, Offer, OperationState, Progress, Remaining, ReplacementTracker, Round,
            moving::{self, ANSWER_TIMEOUT, TAINT_TIMEOUT, failure},
        },
        problem::{self, Problem},
        scheduling::Scheduling,
        step::{Action, Step},
        view::Pod,
    },
};

const TERMINATION_TIMEOUT: Duration = Duration::from_hours(1);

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
        earlier: Option<&Refusal>,
        scheduling: &Scheduling<'a>,
    ) -> Result<Offer<Self>, Declined> {
        // A pod that can surge is never taken down instead.
        if !problem.kind.calls_for_a_move() || earlier.is_some() {
            return Err(Declined::NotApplicable);
        }
        let (Problem { pod, node, .. }, inputs) = (problem, scheduling.inputs);
        let workload = movable::check(pod, node, &problem.kind, inputs)?;
        // Room is made only for a pod that could then go.
        if !problem.is_on_the_last_node() {
            problem.check_unblocked()?;
        }
        let availability =
            Availability::of(pod, node, &problem.kind, inputs).ok_or(Declined::NotApplicable)?;
        availability.check()?;
        problem.check_unblocked()?;
        let route = problem::route(problem, scheduling)?;
        let repels = route.repel_names();
        Ok(Offer {
            remedy: Self { phase: Phase::Tainting, repels, was_ready: pod.is_serving() },
            claims: moving::claims(problem, workload, &route, availability.most_at_once(), inputs),
            step: Step { to: Some(route.to.name.clone()), ..problem.step(Action::Move) },
            waits: moving::wait(problem, &route, availability.wait(), scheduling),
            timeout: TAINT_TIMEOUT,
        })
    }

    pub(super) fn advance(&mut self, operation: &mut OperationState, round: &Round) -> Progress {
        let Some(tracker) = operation.replacement.clone() else {
            return self.evict_once_tainted(operation, round);
        };
        let old = tracker.find_pod(&operation.uid, round.cluster);
        if self.phase <= Phase::Evicting {
            let has_left = old.is_none_or(|it| it.is_leaving());
            let waiting = moving::await_the_answer(
                operation,
                has_left,
                Code::Evicting,
                "The eviction",
                round,
            );
            return waiting.unwrap_or_else(|| {
                self.enter(Phase::Leaving, TERMINATION_TIMEOUT, operation);
                Progress::Acted(Note::of(operation, Outcome::Evicted))
            });
        }
        let Some(replacement) = tracker.replacement(operation.node(), round.cluster) else {
            return self.await_a_replacement(operation, &tracker, old.is_some(), round);
        };
        if self.phase != Phase::Starting {
            if let Some(node) = round.cluster.node_of(replacement) {
                if let Err(why) = moving::check_landing(node, &self.repels, operation, round) {
                    return Progress::Failed(why);
                }
                moving::note_binding(operation, replacement, node);
                self.enter(Phase::Starting, round.policy.moves.ready_timeout, operation);
            } else if self.phase == Phase::Leaving {
                self.enter(Phase::Binding, round.policy.moves.bind_timeout, operation);
            }
        }
        self.await_readiness(operation, &tracker, replacement, round)
    }

    fn evict_once_tainted(&mut self, operation: &mut OperationState, round: &Round) -> Progress {
        if let Some(progress) = moving::await_taints(&self.repels, operation, round) {
            return progress;
        }
        let Some(eviction) = operation.take_the_pod_away(round) else {
            return moving::outdated();
        };
        self.enter(Phase::Evicting, ANSWER_TIMEOUT, operation);
        Progress::Call(Code::Evicting, vec![Command::Evict(eviction)])
    }

    fn await_a_replacement(
        &mut self,
        operation: &mut OperationState,
        tracker: &ReplacementTracker,
        is_terminating: bool,
        round: &Round,
    ) -> Progress {
        if tracker.wants_no_replacement(&operation.uid, round.cluster) {
            let reason = "Its workload has shrunk or gone, and makes no replacement.";
            return Progress::superseded(Code::ScaledDown, reason);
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

fn rolling_out() -> Progress {
    Progress::superseded(Code::RollingOut, "Its workload is being rolled out.")
}
