//! `makeRoom`. An autoscaler adds nodes only for Pending pods, so a placeholder waits in place of a
//! pod that fits nowhere. It is kept until the pod has gone, and the replacement preempts it.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    model::{Code, Refusal, text::duration},
    rebalance::{
        Answer, Command, Outcome, Placeholder,
        eligibility::rollout,
        operation::{
            Claim, Declined, Note, Offer, OperationState, Progress, Remaining, Retry, Round,
            Situation,
        },
        problem::Problem,
        scheduling::Scheduling,
        step::{Action, Step},
        view::{Node, Pod},
    },
};

/// A placeholder ends by itself after this, should no aggregator be left to delete it.
const LIFETIME: Duration = Duration::from_hours(1);
/// For a new placeholder to show in the view.
const TIME_TO_APPEAR: Duration = Duration::from_secs(15);
const LONGEST_BACKOFF_IN_TIMEOUTS: u32 = 8;
/// Before another placeholder, when the last was lost through no fault of the autoscaler's.
const SHORTEST_REST: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MakeRoom {
    /// Its placeholder has been seen.
    pub is_created: bool,
    #[serde(default)]
    pub was_bound: bool,
    /// Until it is sent, which is in the round that proposes it.
    #[serde(skip)]
    pub unsent: Option<Box<Placeholder>>,
}

impl MakeRoom {
    pub(super) fn propose<'a>(
        problem: &Problem<'a>,
        earlier: Option<&Refusal>,
        scheduling: &Scheduling<'a>,
    ) -> Result<Offer<Self>, Declined> {
        let Problem { pod, node, .. } = *problem;
        let policy = scheduling.inputs.policy;
        let lacks_only_room =
            earlier.is_some_and(|why| matches!(why.code, Code::NoRoom | Code::LastNode));
        if !lacks_only_room || !problem.kind.is_of_a_quarantine() {
            return Err(Declined::NotApplicable);
        }
        // A node would be bought for a pod that could not use it.
        if rollout::is_workload_stuck(pod, node, &problem.kind, scheduling.inputs) {
            return Err(Declined::NotApplicable);
        }
        let template =
            scheduling.pool_that_makes_room_for(pod, node).ok_or(Declined::NotApplicable)?;
        let rules = scheduling.placeholder_rules(pod, template).ok_or(Declined::NotApplicable)?;
        let settings = &policy.of_pool(&template.pool).placeholders;
        let requests =
            scheduling.inputs.cluster.view.catalogue.requests_of_a_replacement(pod).into();
        let placeholder = Placeholder {
            name: String::new(),
            pod: Arc::new(Pod { requests, ..Pod::clone(pod) }),
            rules,
            priority_class: settings.priority_class.clone(),
            lifetime: LIFETIME,
        };
        let step = Step::new(Action::Advise, Code::MakeRoom, "Asking for room for it.");
        Ok(Offer {
            remedy: Self { unsent: Some(Box::new(placeholder)), ..Self::default() },
            claims: vec![Claim::Placeholder { pool: template.pool.clone() }],
            step: step.on(node).of(pod).in_pool(&template.pool),
            waits: None,
            timeout: settings.timeout,
        })
    }

    pub(super) fn advance(&mut self, operation: &mut OperationState, round: &Round) -> Progress {
        if let Some(mut placeholder) = self.unsent.take() {
            placeholder.name = format!("partywall-room-{}-{}", operation.id, operation.uid);
            return Progress::Call(
                Code::Placeholder,
                vec![Command::CreatePlaceholder(placeholder)],
            );
        }
        let placeholder = round.cluster.placeholder_for(&operation.uid);
        if placeholder.is_some() && !self.is_created {
            self.is_created = true;
            return Progress::Acted(Note::of(operation, Outcome::Done));
        }
        let is_bound = placeholder.is_some_and(|placeholder| placeholder.node.is_some());
        self.was_bound |= is_bound;
        match round.situation {
            // Room has come about in some other way, such as on a node that the placeholder must avoid.
            Situation::HasBetterRemedy if !is_bound => return Progress::Done(None),
            Situation::Open | Situation::HasBetterRemedy => {}
            Situation::Solved if is_terminating(operation, round) => {
                return Progress::Wait(Code::Leaving);
            }
            Situation::Solved => return Progress::Done(None),
        }
        match placeholder {
            Some(placeholder)
                if round.cluster.node_of(placeholder).is_some_and(Node::is_bad_host) =>
            {
                try_again("The node that came for its placeholder is breached too.", round)
            }
            Some(placeholder) => await_the_move(operation, placeholder, round),
            // Another pod has preempted it, which is what a placeholder is there for.
            None if self.was_bound => {
                try_again("Another pod has taken its placeholder's room.", round)
            }
            None => self.await_the_placeholder(operation, round),
        }
    }

    pub(super) fn undo(operation: &OperationState, round: &Round) -> Vec<Command> {
        let placeholder = round.cluster.placeholder_for(&operation.uid);
        let delete =
            |it: &Pod| Command::DeletePlaceholder { name: it.name.clone(), uid: it.uid.clone() };
        placeholder.map(delete).into_iter().collect()
    }

    fn await_the_placeholder(&self, operation: &OperationState, round: &Round) -> Progress {
        let reason = match round.answer {
            Some(Answer::Denied(why)) => format!("No placeholder could be created. {}", why.reason),
            _ if self.is_created => "Its placeholder has failed or was deleted.".to_owned(),
            _ if operation.age() >= TIME_TO_APPEAR => {
                "No placeholder could be created. The aggregator's log says why.".to_owned()
            }
            _ => return Progress::Wait(Code::Placeholder),
        };
        let retry = backoff(round);
        let retry = Retry { first: retry.first.min(TIME_TO_APPEAR), ..retry };
        Progress::Deferred(Refusal::new(Code::NoPlaceholder, reason), retry)
    }
}

fn await_the_move(operation: &mut OperationState, placeholder: &Pod, round: &Round) -> Progress {
    let timeout = round.policy.placeholders.timeout;
    let is_bound = placeholder.node.is_some();
    // Pods leave one by one, so the last may have its turn long after its room came.
    if is_bound && round.node_is_draining && operation.remaining < Remaining::of(timeout / 2) {
        operation.remaining = Remaining::of(timeout);
    }
    if !operation.remaining.is_over() {
        return Progress::Wait(Code::Placeholder);
    }
    let waited = duration(timeout);
    let why = if is_bound {
        Refusal::new(
            Code::RoomUnused,
            format!("There was room, but no pod could move to it in {waited}."),
        )
    } else {
        let reason = format!("The pool has no capacity: a placeholder found no node in {waited}.");
        Refusal::new(Code::NoCapacity, reason)
    };
    Progress::Deferred(why, backoff(round))
}

fn try_again(reason: &str, round: &Round) -> Progress {
    let retry = Retry { first: SHORTEST_REST, ..backoff(round) };
    Progress::Rest(Refusal::new(Code::Placeholder, reason), retry)
}

fn is_terminating(operation: &OperationState, round: &Round) -> bool {
    let Some(node) = round.cluster.node(operation.node()) else { return false };
    round.cluster.pods_on(node).iter().any(|pod| pod.uid == operation.uid && pod.is_leaving())
}

fn backoff(round: &Round) -> Retry {
    let first = round.policy.placeholders.timeout;
    Retry { first, longest: first.saturating_mul(LONGEST_BACKOFF_IN_TIMEOUTS) }
}
