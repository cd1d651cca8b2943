//! `remedies.resize`. CPU is shared in proportion to requests, so a starved pod's request is raised
//! while it runs. Its wait is then measured again, and the request is put back unless that has fallen.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    model::{
        Code, Refusal, Resource, State,
        text::{duration, percent},
    },
    rebalance::{
        Answer, Command, CpuEdit, Inputs, Outcome,
        eligibility::consent,
        operation::{
            Attempts, Claim, Declined, Note, Offer, OperationState, Progress, Remaining, Retry,
            Round,
            moving::{self, ANSWER_TIMEOUT},
        },
        problem::{Problem, ProblemKind},
        scheduling::Scheduling,
        step::{Action, Step},
        view::{ContainerCpu, CpuRequest, Evidence, Node, Pod},
    },
};

/// A smaller raise would not show in the pod's wait.
const LEAST_GROWTH: f64 = 1.25;
/// It has helped if no more than this share of the wait is left.
const MOST_WAIT_LEFT: f64 = 2.0 / 3.0;
/// For a report to follow a measurement.
const BETWEEN_REPORTS: Duration = Duration::from_secs(15);
/// Without evidence for this long beyond the usual, it is not known to have helped.
const LONGEST_SILENCE: Duration = Duration::from_mins(10);
/// A replica that has just taken over may not have seen a young pod yet, or its resize.
const LONGEST_LAG: Duration = Duration::from_mins(2);
/// Agents report no shorter wait, and no more pods than this.
const LEAST_REPORTED_WAIT: f64 = 0.25;
const MOST_REPORTED_PODS: usize = 10;
const AFTER_NO_HELP: Retry =
    Retry { first: Duration::from_hours(1), longest: Duration::from_hours(24) };

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Resize {
    phase: Phase,
    container: String,
    /// In millicores.
    from: u64,
    to: u64,
    /// The share of its time for which the pod waited.
    stall_before: f64,
    /// The greatest since, if there was enough to be reported.
    stall_after: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Phase {
    Proposed,
    /// The call may have been made.
    Patching,
    /// The kubelet has yet to confirm it.
    Applying,
    /// Findings still rest on what was measured before.
    Settling,
    Measuring,
    PuttingBack {
        why: Refusal,
        attempts: Attempts,
    },
}

impl Resize {
    pub(super) fn propose<'a>(
        problem: &Problem<'a>,
        scheduling: &Scheduling<'a>,
    ) -> Result<Offer<Self>, Declined> {
        let (Problem { pod, node, .. }, inputs) = (problem, scheduling.inputs);
        let ProblemKind::Victim { needs, greatest_user } = &problem.kind else {
            return Err(Declined::NotApplicable);
        };
        consent::check_namespace(pod, node, inputs)?;
        let container = match &*pod.cpu_request {
            CpuRequest::Resizable(container) => container,
            CpuRequest::Fixed(why) => return Err(Refusal::new(Code::CannotResize, *why).into()),
        };
        if let Some(why) = inputs.history.backed_off.get(&Claim::key_of_a_resize(&pod.uid)) {
            return Err(why.clone().into());
        }
        check_not_lowered(pod, container, inputs)?;
        problem.check_unblocked()?;
        let room = scheduling.room_on(node).map_or(0, |room| room.get("cpu"));
        let more = raise_for(pod, container, *needs, room)?;
        let stall = node.evidence.as_ref().and_then(|it| it.cpu_stall_of(pod.cgroup_uid()));
        let (from, to) = (container.requested, container.requested + more);
        let reason = format!(
            "{} The request of its container {} goes from {from}m to {to}m.",
            problem.reason, container.name
        );
        let claims = vec![
            Claim::Resize {
                node: node.name.clone(),
                pod_uid: pod.uid.clone(),
                rival: greatest_user.clone(),
                millicores: Some(to),
            },
            Claim::Room {
                node: node.name.clone(),
                requests: [("cpu", more)].into_iter().collect(),
            },
        ];
        let remedy = Self {
            phase: Phase::Proposed,
            container: container.name.clone(),
            from,
            to,
            stall_before: stall.ok_or(Declined::NotApplicable)?,
            stall_after: None,
        };
        let step = Step { reason, ..problem.step(Action::Resize) };
        Ok(Offer { remedy, claims, step, waits: None, timeout: ANSWER_TIMEOUT })
    }

    pub(super) fn advance(&mut self, operation: &mut OperationState, round: &Round) -> Progress {
        let pod = round.cluster.pod(&operation.uid);
        if pod.is_none() && operation.age() < LONGEST_LAG {
            return Progress::Wait(Code::Resizing);
        }
        let pod = pod.filter(|pod| !pod.is_leaving());
        let Some((pod, CpuRequest::Resizable(container))) = pod.map(|it| (it, &*it.cpu_request))
        else {
            return Progress::superseded(Code::PodChanged, "The pod has gone.");
        };
        let is_raised = container.requested == self.to;
        let was_raised = matches!(self.phase, Phase::Settling | Phase::Measuring);
        let is_as_before = container.requested == self.from;
        if was_raised && is_as_before && operation.age() < LONGEST_LAG {
            return Progress::Wait(Code::Resizing);
        }
        if container.name != self.container || !is_raised && (was_raised || !is_as_before) {
            let why = Refusal::new(Code::PodChanged, "Someone else has resized the pod.");
            return Progress::Deferred(why, AFTER_NO_HELP);
        }
        if is_raised {
            operation.claims.retain(|claim| !matches!(claim, Claim::Room { .. }));
        }
        match self.phase {
            Phase::Proposed => {
                self.phase = Phase::Patching;
                Progress::Call(Code::Resizing, vec![self.command(operation, self.from, self.to)])
            }
            Phase::Patching => {
                let waiting = moving::await_the_answer(
                    operation,
                    is_raised,
                    Code::Resizing,
                    "The resize",
                    round,
                );
                waiting.unwrap_or_else(|| {
                    self.enter(Phase::Applying, round.policy.moves.bind_timeout, operation);
                    Progress::Acted(Note::of(operation, Outcome::Resized))
                })
            }
            Phase::Applying => self.await_the_kubelet(operation, container, round),
            Phase::Settling | Phase::Measuring => self.measure(operation, pod, round),
            Phase::PuttingBack { .. } => self.put_back(operation, is_raised, round.answer),
        }
    }

    fn await_the_kubelet(
        &mut self,
        operation: &mut OperationState,
        container: &ContainerCpu,
        round: &Round,
    ) -> Progress {
        if container.granted == Some(self.to) {
            self.enter(Phase::Settling, settling_time(round), operation);
            return Progress::Wait(Code::Measuring);
        }
        if !operation.remaining.is_over() {
            return Progress::Wait(Code::Resizing);
        }
        let waited = duration(round.policy.moves.bind_timeout);
        let what = format!("Its kubelet did not apply a request of {}m in {waited}", self.to);
        self.begin_to_put_back(operation, Code::NotApplied, &what)
    }

    fn measure(&mut self, operation: &mut OperationState, pod: &Pod, round: &Round) -> Progress {
        let window = round.policy.verdict.breach_after;
        let Some(evidence) = round.cluster.node_of(pod).and_then(evidence_of_pods) else {
            if operation.age() > round.policy.moves.bind_timeout + window + LONGEST_SILENCE {
                let what = "Its wait could not be measured again";
                return self.begin_to_put_back(operation, Code::NoEvidence, what);
            }
            // Not in every round, since each change of a wait is a write of the ledger.
            if self.phase == Phase::Measuring || operation.remaining.is_over() {
                self.enter(Phase::Settling, settling_time(round), operation);
            }
            return Progress::Wait(Code::NoEvidence);
        };
        if self.phase == Phase::Settling {
            if !operation.remaining.is_over() {
                return Progress::Wait(Code::Measuring);
            }
            self.enter(Phase::Measuring, window, operation);
        }
        let mut stall = evidence.cpu_stall_of(pod.cgroup_uid());
        // A full list may have left it out, for waits that are all at least as long.
        let waits: Vec<_> = evidence
            .victims
            .iter()
            .filter(|it| it.resource == Resource::Cpu)
            .map(|it| it.stall_ratio)
            .collect();
        if stall.is_none() && waits.len() >= MOST_REPORTED_PODS {
            stall = waits.into_iter().reduce(f64::min);
        }
        if stall > self.stall_after {
            self.stall_after = stall;
        }
        if operation.remaining.is_over() {
            self.judge(operation)
        } else {
            Progress::Wait(Code::Measuring)
        }
    }

    fn judge(&mut self, operation: &mut OperationState) -> Progress {
        let (Self { from, to, .. }, before) = (&*self, percent(self.stall_before));
        let after = match self.stall_after {
            Some(after) if after > MOST_WAIT_LEFT * self.stall_before => {
                let after = percent(after);
                let what = format!("With {to}m it waited {after} of the time, and {before} before");
                return self.begin_to_put_back(operation, Code::NoHelp, &what);
            }
            Some(after) => format!("waits at most {}", percent(after)),
            None if LEAST_REPORTED_WAIT > MOST_WAIT_LEFT * self.stall_before => {
                let reason = format!(
                    "It waited for CPU {before} of the time, and with {to}m less than {}, where agents \
                     stop reporting. It keeps that request, but the gain is not known.",
                    percent(LEAST_REPORTED_WAIT)
                );
                return Progress::superseded(Code::Unmeasured, &reason);
            }
            None => "is no longer stalled".to_owned(),
        };
        let reason = format!(
            "It waited for CPU {before} of the time, and with {to}m {after}. Put that request in \
             its template, or the next pod starts with {from}m again."
        );
        Progress::Done(Some(Note { reason, ..Note::of(operation, Outcome::Helped) }))
    }

    fn begin_to_put_back(
        &mut self,
        operation: &mut OperationState,
        code: Code,
        what: &str,
    ) -> Progress {
        let why = Refusal::new(code, format!("{what}, so its request is {}m again.", self.from));
        self.phase = Phase::PuttingBack { why, attempts: Attempts::default() };
        self.put_back(operation, true, None)
    }

    fn put_back(
        &mut self,
        operation: &mut OperationState,
        is_raised: bool,
        answer: Option<&Answer>,
    ) -> Progress {
        let command = self.command(operation, self.to, self.from);
        let Phase::PuttingBack { why, attempts } = &mut self.phase else {
            return moving::outdated();
        };
        // Without an answer, the pod shows it once the call has had its time.
        let is_shown =
            !is_raised && operation.remaining.is_over() && operation.age() >= LONGEST_LAG;
        if answer == Some(&Answer::Done) || is_shown {
            return Progress::Undone(why.clone(), AFTER_NO_HELP);
        }
        attempts.make(command, Code::Undoing, operation).unwrap_or_else(|| {
            let reason = format!("Its request could not be put back to {}m.", self.from);
            Progress::Deferred(Refusal::new(Code::NotUndone, reason), AFTER_NO_HELP)
        })
    }

    fn enter(&mut self, phase: Phase, timeout: Duration, operation: &mut OperationState) {
        (self.phase, operation.remaining) = (phase, Remaining::of(timeout));
    }

    fn command(&self, operation: &OperationState, from: u64, to: u64) -> Command {
        let (pod, uid) = (operation.pod_name().to_owned(), operation.uid.clone());
        Command::Resize(CpuEdit { pod, uid, container: self.container.clone(), from, to })
    }
}

/// An agent names no stalled pod while it is blind or warms up, nor while CPU is stolen.
fn evidence_of_pods(node: &Node) -> Option<&Evidence> {
    let can_tell = node.state() != State::Unknown && !node.is_bad_host();
    node.evidence.as_deref().filter(|evidence| can_tell && !evidence.blames_the_host)
}

/// Whatever has lowered it would do so again.
fn check_not_lowered(pod: &Pod, container: &ContainerCpu, inputs: Inputs) -> Result<(), Refusal> {
    let prefix = Claim::key_of_a_raised_request(&pod.uid);
    for (key, why) in inputs.history.backed_off.range(prefix.clone()..) {
        let Some(raised_to) = key.strip_prefix(&prefix) else { break };
        if raised_to.parse().is_ok_and(|raised_to: u64| container.requested < raised_to) {
            return Err(why.clone());
        }
    }
    Ok(())
}

/// By how many millicores the container's request should grow.
fn raise_for(pod: &Pod, container: &ContainerCpu, needs: u64, room: u64) -> Result<u64, Refusal> {
    let has = pod.requests.get("cpu");
    let wanted = needs.saturating_sub(has);
    let least = ((has as f64 * (LEAST_GROWTH - 1.0)) as u64).max(10);
    // At its limit the pod could become Guaranteed, which Kubernetes refuses.
    let below_limit = container.limit.map(|limit| limit.saturating_sub(container.requested + 1));
    if wanted < least {
        let reason = format!("It requests nearly the {needs}m that it needs.");
        Err(Refusal::new(Code::CannotResize, reason))
    } else if below_limit.is_some_and(|more| more < least) {
        Err(Refusal::new(Code::CannotResize, "Its CPU limit leaves no room for a higher request."))
    } else if room < least {
        let reason = format!("It needs {needs}m, and its node has only {room}m unrequested.");
        Err(Refusal::new(Code::NoRoomToResize, reason))
    } else {
        Ok(wanted.min(room).min(below_limit.unwrap_or(wanted)))
    }
}

fn settling_time(round: &Round) -> Duration {
    round.policy.verdict.finding_reach() + BETWEEN_REPORTS
}
