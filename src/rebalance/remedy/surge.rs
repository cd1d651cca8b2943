//! `remedies.surge`. One annotation on its template has a Deployment start a second pod, and end the
//! first once that is Ready. Kubernetes never rolls back, so at a deadline the annotation is put back.

use serde::{Deserialize, Serialize};

use crate::{
    model::{Code, Refusal, text::duration},
    rebalance::{
        Answer, Command, Outcome, TemplateEdit,
        eligibility::{movable, rollout},
        operation::{
            Attempts, Declined, Note, Offer, OperationState, Progress, Remaining,
            ReplacementTracker, Round,
            moving::{self, ANSWER_TIMEOUT, TAINT_TIMEOUT, failure},
        },
        problem::{self, Problem},
        scheduling::Scheduling,
        step::{Action, Step},
        view::{ClusterIndex, Deployment, Pod, Workload, WorkloadPods},
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Surge {
    phase: Phase,
    /// The nodes that must have a soft taint before the call.
    repels: Vec<String>,
    /// As `namespace/name`.
    deployment: String,
    /// These three are as they were before the call.
    generation: i64,
    template: String,
    earlier_mark: Option<String>,
    /// What has gone wrong, and stops the workload once the rollout has ended.
    failure: Option<Refusal>,
    attempts: Attempts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Phase {
    Tainting,
    /// The call may have been made.
    Patching,
    Binding,
    Starting,
    Undoing,
    Undone,
}

impl Surge {
    pub(super) fn propose<'a>(
        problem: &Problem<'a>,
        scheduling: &Scheduling<'a>,
    ) -> Result<Offer<Self>, Declined> {
        let (Problem { pod, node, kind, .. }, inputs) = (problem, scheduling.inputs);
        if !kind.calls_for_a_move() || !inputs.policy.of_pool(&node.pool).remedies.surge {
            return Err(Declined::NotApplicable);
        }
        let workload = movable::check(pod, node, kind, inputs)?;
        let deployment = rollout::check(pod, node, inputs)?;
        problem.check_unblocked()?;
        let mut route = problem::route(problem, scheduling)?;
        // Any healthy node will do for a drain. The other problems have chosen theirs with care.
        let is_as_good = |to: &&_| {
            std::ptr::eq(*to, route.to) || kind.drains_the_node() && to.pool == route.to.pool
        };
        route.to = (scheduling.find_beside(pod, route.to).filter(is_as_good))
            .ok_or_else(|| rollout::cannot_surge("no second pod fits while it runs"))?;
        let remedy = Self {
            phase: Phase::Tainting,
            repels: route.repel_names(),
            deployment: workload.deployment().unwrap_or_default().to_owned(),
            generation: deployment.generation,
            template: deployment.template.clone(),
            earlier_mark: deployment.surge_mark.clone(),
            failure: None,
            attempts: Attempts::default(),
        };
        let step = Step {
            to: Some(route.to.name.clone()),
            reason: format!("{} A surge has its replacement Ready first.", problem.reason),
            ..problem.step(Action::Move)
        };
        let rollout = wait_for_a_rollout(workload, deployment, inputs.cluster);
        Ok(Offer {
            remedy,
            claims: moving::claims(problem, workload, &route, 1, inputs),
            step,
            waits: moving::wait(problem, &route, rollout, scheduling),
            timeout: TAINT_TIMEOUT,
        })
    }

    pub(super) fn advance(&mut self, operation: &mut OperationState, round: &Round) -> Progress {
        let Some(tracker) = operation.replacement.clone() else {
            return self.patch_once_tainted(operation, round);
        };
        let catalogue = &round.cluster.view.catalogue;
        let deployment = catalogue.deployment(&tracker.controller);
        // An older generation is a cache that lags.
        let changed = deployment.filter(|it| it.generation > self.generation);
        let is_marked = changed.map(|it| it.surge_mark.as_ref() == Some(&operation.uid));
        let replacement = tracker.replacement(operation.node(), round.cluster);
        match self.phase {
            Phase::Tainting | Phase::Patching => {
                self.await_the_answer(operation, is_marked == Some(true), round)
            }
            Phase::Undone => self.fail(round),
            Phase::Undoing if round.answer == Some(&Answer::Done) || is_marked == Some(false) => {
                self.phase = Phase::Undone;
                let reason = "Its Deployment has its earlier template again.".to_owned();
                Progress::Acted(Note { reason, ..Note::of(operation, Outcome::Undone) })
            }
            _ if catalogue.deployments.is_some()
                && deployment.is_none_or(|it| it.replicas == 0) =>
            {
                Progress::superseded(Code::ScaledDown, "Its Deployment wants no pod any more.")
            }
            _ if changed.is_some_and(|it| it.template != self.template) => {
                Progress::superseded(Code::RollingOut, "Its Deployment has got another template.")
            }
            _ if is_marked == Some(false) => {
                let reason =
                    "Something has put its Deployment's template back, so it is not surged again.";
                Progress::superseded(Code::Reverted, reason)
            }
            Phase::Binding | Phase::Starting => {
                self.follow(operation, &tracker, is_marked.is_some(), round)
            }
            // It was late, but has taken over before the rollout could be undone.
            Phase::Undoing
                if replacement.is_some_and(|it| has_taken_over(it, operation, round)) =>
            {
                replaced(operation, replacement.and_then(|it| it.node_name()))
            }
            Phase::Undoing => self.undo(operation),
        }
    }

    fn patch_once_tainted(&mut self, operation: &mut OperationState, round: &Round) -> Progress {
        if let Some(progress) = moving::await_taints(&self.repels, operation, round) {
            return progress;
        }
        let Some(eviction) = operation.take_the_pod_away(round) else {
            return moving::outdated();
        };
        if let Some(tracker) = &mut operation.replacement {
            tracker.by_rollout = true;
        }
        (self.phase, operation.remaining) = (Phase::Patching, Remaining::of(ANSWER_TIMEOUT));
        let edit = self.edit(self.earlier_mark.clone(), Some(operation.uid.clone()));
        Progress::Call(Code::Surging, vec![Command::Surge(eviction, edit)])
    }

    fn await_the_answer(
        &mut self,
        operation: &mut OperationState,
        is_marked: bool,
        round: &Round,
    ) -> Progress {
        let waiting =
            moving::await_the_answer(operation, is_marked, Code::Surging, "The rollout", round);
        waiting.unwrap_or_else(|| {
            self.phase = Phase::Binding;
            operation.remaining = Remaining::of(round.policy.moves.bind_timeout);
            Progress::Acted(Note::of(operation, Outcome::Surged))
        })
    }

    /// `is_in_view` says that the Deployment is seen as it has been since the call.
    fn follow(
        &mut self,
        operation: &mut OperationState,
        tracker: &ReplacementTracker,
        is_in_view: bool,
        round: &Round,
    ) -> Progress {
        let moves = &round.policy.moves;
        let replacement = tracker.replacement(operation.node(), round.cluster);
        if self.phase == Phase::Binding
            && let Some(pod) = replacement
            && let Some(node) = round.cluster.node_of(pod)
        {
            // To undo a bad landing would race with the pod's start, and could cost a third pod.
            self.failure = moving::check_landing(node, &self.repels, operation, round).err();
            moving::note_binding(operation, pod, node);
            (self.phase, operation.remaining) =
                (Phase::Starting, Remaining::of(moves.ready_timeout));
        }
        let is_late = operation.remaining.is_over();
        // With a long `minReadySeconds`, Kubernetes ends the old pod later by itself.
        if let Some(pod) = replacement.filter(|pod| pod.is_serving())
            && (is_late || has_taken_over(pod, operation, round))
        {
            return match self.failure.take() {
                Some(why) => Progress::Failed(why),
                None => replaced(operation, pod.node_name()),
            };
        }
        let (waits, code, what, waited) = match (self.phase, replacement) {
            (Phase::Starting, _) => {
                (Code::Starting, Code::ReplacementUnready, "not Ready", moves.ready_timeout)
            }
            (_, Some(_)) => {
                (Code::Binding, Code::ReplacementPending, "still Pending", moves.bind_timeout)
            }
            (_, None) => (Code::Binding, Code::NoReplacement, "not there", moves.bind_timeout),
        };
        if !is_late {
            return Progress::Wait(waits);
        }
        let what = format!("was {what} after {}, so the surge was undone", duration(waited));
        // Someone may have put the template back unseen, and then no pod was due.
        let is_to_blame = is_in_view || replacement.is_some();
        self.failure = is_to_blame.then(|| failure(operation, code, &what));
        self.phase = Phase::Undoing;
        self.undo(operation)
    }

    fn undo(&mut self, operation: &mut OperationState) -> Progress {
        let edit = self.edit(Some(operation.uid.clone()), self.earlier_mark.clone());
        self.attempts.make(Command::UndoSurge(edit), Code::Undoing, operation).unwrap_or_else(|| {
            let (namespace, name) = self.deployment.split_once('/').unwrap_or_default();
            let reason = format!(
                "The surge of {} did not finish, and could not be undone. Undo it with: kubectl \
                 rollout undo -n {namespace} deployment/{name}.",
                operation.pod_name()
            );
            Progress::Failed(Refusal::new(Code::NotUndone, reason))
        })
    }

    /// An eviction is not tried next: its replacement could fail in the same way, with no pod left.
    fn fail(&mut self, round: &Round) -> Progress {
        if let Some(why) = self.failure.take() {
            return Progress::Failed(why);
        }
        let why = Refusal::new(Code::Unconfirmed, "The rollout was not seen, so it was undone.");
        Progress::Deferred(why, moving::backoff(round))
    }

    fn edit(&self, from: Option<String>, to: Option<String>) -> TemplateEdit {
        TemplateEdit {
            deployment: self.deployment.clone(),
            template: self.template.clone(),
            from,
            to,
        }
    }
}

fn wait_for_a_rollout(
    workload: &Workload,
    deployment: &Deployment,
    cluster: &ClusterIndex,
) -> Option<Refusal> {
    let pods = cluster.workload(&workload.uid).map_or(0, WorkloadPods::not_leaving);
    (deployment.is_rolling_out || pods > 1)
        .then(|| Refusal::new(Code::RollingOut, format!("{} is being rolled out.", workload.owner)))
}

fn has_taken_over(replacement: &Pod, operation: &OperationState, round: &Round) -> bool {
    let tracker = operation.replacement.as_ref();
    let old = tracker.and_then(|tracker| tracker.find_pod(&operation.uid, round.cluster));
    replacement.is_serving() && old.is_none_or(|old| old.is_leaving())
}

fn replaced(operation: &OperationState, node: Option<String>) -> Progress {
    let node = node.unwrap_or_default();
    let reason = format!("Its replacement is on {node}, and was Ready first.");
    Progress::Done(Some(Note { reason, ..Note::of(operation, Outcome::Replaced) }))
}
