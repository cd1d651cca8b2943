//! `remedies.replaceNode`. An emptied host is handed to whatever manages the pool's machines, and
//! followed until its successor is Ready and healthy. partywall itself never deletes a node.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    model::{
        Code, Episode, Refusal, State,
        marks::REPLACEMENT_CONDITION,
        text::{duration, some_of},
    },
    rebalance::{
        Answer, Command, Inputs, NodeRef, Outcome, ReplacementRequest,
        advice::hosts::how_to_replace,
        operation::{
            Attempts, Claim, Declined, Note, Offer, OperationState, Progress, Remaining, Retry,
            Round, Situation,
        },
        problem::{HostProblem, lasting_fault::is_of_the_control_plane, migration},
        step::{Action, Step},
        view::{ClusterIndex, Node, Replacer},
    },
};

/// Karpenter takes about two seconds.
const TIME_TO_DRIFT: Duration = Duration::from_mins(1);
/// For a call that is on its way, a replacer that has just begun, or a node that Karpenter launches.
const GRACE: Duration = Duration::from_mins(2);
const RETRY: Retry = Retry { first: Duration::from_mins(2), longest: Duration::from_hours(1) };

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ReplaceNode {
    phase: Phase,
    /// Karpenter launches a node only if pods need one.
    needs_a_successor: bool,
    /// When the pool's newest nodes were made, and their UIDs. Any newer one is a successor.
    newest_created: i64,
    newest_uids: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", rename_all_fields = "camelCase")]
enum Phase {
    Requesting {
        attempts: Attempts,
    },
    /// The request stands, and the Node is still there.
    Requested,
    /// The node may go all the same. `stops` says that the request had been ignored.
    Withdrawing {
        why: Refusal,
        stops: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_told: bool,
    },
    Gone,
}

impl ReplaceNode {
    pub(super) fn propose(problem: &HostProblem, inputs: Inputs) -> Result<Offer<Self>, Declined> {
        let (HostProblem { node, cause, .. }, cluster) = (problem, inputs.cluster);
        let policy = inputs.policy.of_pool(&node.pool);
        let settings = policy.remedies.replace_node.ok_or(Declined::NotApplicable)?;
        if is_of_the_control_plane(node, cluster) {
            return Err(Refusal::new(Code::ControlPlane, "It is of the control plane.").into());
        }
        let stop = inputs.history.replacement_stops.get(&node.pool);
        if let Some(why) = stop.or(problem.blocked_by.as_ref()) {
            return Err(why.clone().into());
        }
        let replacer = Replacer::of(node, &cluster.view.catalogue);
        let when = if node.breach().is_some_and(Episode::is_chronic) {
            "keeps coming back".to_owned()
        } else {
            let rule = policy.rule("remedies.replaceNode.after");
            format!("has lasted {} ({rule})", duration(settings.after))
        };
        let what = match replacer {
            Some(replacer) => format!("{replacer} is asked to replace it."),
            None => format!("it gets the condition {REPLACEMENT_CONDITION}. {}", by_hand(node)),
        };
        let reason = format!("Once it is empty and {cause} {when}, {what}");

        let pool = || cluster.view.nodes.iter().filter(|other| other.pool == node.pool);
        let newest_created = pool().map(|other| other.created).max().unwrap_or_default();
        let newest = pool().filter(|other| other.created == newest_created);
        let remedy = Self {
            phase: Phase::Requesting { attempts: Attempts::default() },
            needs_a_successor: replacer != Some(Replacer::Karpenter),
            newest_created,
            newest_uids: newest.map(|other| other.uid.clone()).collect(),
        };
        let claims = vec![
            Claim::Replacement { pool: node.pool.clone() },
            Claim::ReplacementRequest { node: node.name.clone() },
        ];
        let step = Step::new(Action::Replace, (*cause).into(), reason).on(node);
        Ok(Offer { remedy, claims, step, waits: wait(node, inputs), timeout: Duration::ZERO })
    }

    pub(super) fn advance(&mut self, operation: &mut OperationState, round: &Round) -> Progress {
        let timeout = round.policy.remedies.replace_node.unwrap_or_default().timeout;
        let node = round.cluster.node(operation.node()).filter(|node| node.uid == operation.uid);
        match (node, &mut self.phase) {
            (_, Phase::Gone) => self.await_a_successor(operation, timeout, round),
            // A replacer can be quicker than the next round, so the request may never be seen to stand.
            (_, Phase::Requesting { attempts })
                if attempts.have_begun() && has_arrived(node, round) =>
            {
                (self.phase, operation.remaining) = (Phase::Requested, Remaining::of(timeout));
                let catalogue = &round.cluster.view.catalogue;
                operation.step.reason = match node.map(|node| (node, Replacer::of(node, catalogue)))
                {
                    Some((_, Some(replacer))) => {
                        format!("{replacer} has been asked to replace it.")
                    }
                    Some((node, None)) => {
                        format!("It is empty, and should be replaced. {}", by_hand(node))
                    }
                    None => "Its replacement was requested, and it went at once.".to_owned(),
                };
                Progress::Acted(Note::of(operation, Outcome::Requested))
            }
            (None, _) => {
                drop_the_request(operation);
                "It has gone, and its pool waits for a successor."
                    .clone_into(&mut operation.step.reason);
                let wait = if self.needs_a_successor { timeout } else { GRACE.min(timeout) };
                (self.phase, operation.remaining) = (Phase::Gone, Remaining::of(wait));
                self.await_a_successor(operation, timeout, round)
            }
            (Some(node), Phase::Withdrawing { why, stops, is_told }) => {
                let claim = round.cluster.view.catalogue.node_claim_of(node);
                let is_leaving = node.cordoned || claim.is_some_and(|it| it.is_disrupted);
                if !operation.remaining.is_over() || is_leaving && operation.age() < timeout {
                    Progress::Wait(Code::Undoing)
                } else if *stops {
                    Progress::Failed(why.clone())
                } else if *is_told {
                    Progress::Rest(why.clone(), RETRY)
                } else {
                    Progress::Undone(why.clone(), RETRY)
                }
            }
            (Some(node), Phase::Requesting { .. } | Phase::Requested) => {
                self.keep_requesting(node, operation, timeout, round)
            }
        }
    }

    fn keep_requesting(
        &mut self,
        node: &Node,
        operation: &mut OperationState,
        timeout: Duration,
        round: &Round,
    ) -> Progress {
        let is_overdue = self.phase == Phase::Requested && operation.remaining.is_over();
        let replacer = Replacer::of(node, &round.cluster.view.catalogue);
        let has_been_ignored = if is_overdue { replacer } else { None };
        if let Some(why) = reason_to_withdraw(node, round) {
            let ignored = has_been_ignored.map(|it| ignored_by(it, node, timeout));
            let stops = ignored.is_some();
            return self.withdraw(operation, ignored.unwrap_or(why), stops);
        }
        let stands = round.cluster.view.catalogue.has_a_replacement_request(node);
        if let Phase::Requesting { attempts } = &mut self.phase {
            let why = match round.answer {
                Some(Answer::Denied(why)) => return Progress::Deferred(why.clone(), RETRY),
                _ => match attempts.make(request(node, round), Code::Requesting, operation) {
                    Some(progress) => return progress,
                    None => Refusal::new(Code::Unconfirmed, "The request could not be made."),
                },
            };
            return self.withdraw(operation, why, false);
        }
        let has_drifted = round.cluster.view.catalogue.node_claim_of(node).map(|it| it.is_drifted);
        let waited = timeout.saturating_sub(operation.remaining.span());
        if has_drifted == Some(false) && waited >= TIME_TO_DRIFT.min(timeout) {
            let reason = format!("Karpenter has not taken {} for drifted.", node.name);
            return self.withdraw(operation, Refusal::new(Code::NoDrift, reason), true);
        }
        // A cache that lags behind another leader's may not show the request yet.
        if !stands && node.node_claim.is_none() && waited >= GRACE.min(timeout) {
            let why = Refusal::new(Code::Withdrawn, "Someone has taken the request off.");
            return self.withdraw(operation, why, false);
        }
        if let Some(replacer) = has_been_ignored {
            operation.step.reason = ignored_by(replacer, node, timeout).reason;
            return Progress::Wait(Code::NotReplaced);
        }
        Progress::Wait(if replacer.is_some() { Code::Replacing } else { Code::NoReplacer })
    }

    /// The executor takes off each request that is not claimed.
    fn withdraw(&mut self, operation: &mut OperationState, why: Refusal, stops: bool) -> Progress {
        drop_the_request(operation);
        operation.step.reason.clone_from(&why.reason);
        // Whoever was told to delete the machine must hear of this at once.
        let is_told = self.phase == Phase::Requested;
        let note =
            Note { outcome: Outcome::Undone, code: Code::Withdrawn, reason: why.reason.clone() };
        (self.phase, operation.remaining) =
            (Phase::Withdrawing { why, stops, is_told }, Remaining::of(GRACE));
        if is_told { Progress::Acted(note) } else { Progress::Wait(Code::Undoing) }
    }

    fn await_a_successor(
        &self,
        operation: &mut OperationState,
        timeout: Duration,
        round: &Round,
    ) -> Progress {
        let is_a_successor = |node: &&Node| {
            let is_new =
                node.created >= self.newest_created && !self.newest_uids.contains(&node.uid);
            let takes_its_place = match round.launched_for.get(&node.name) {
                // Any other replacer makes a machine of its own.
                Some(host) => host == operation.node() && !self.needs_a_successor,
                None => is_new,
            };
            node.pool == operation.pool()
                && node.ready
                && node.uid != operation.uid
                && takes_its_place
        };
        let nodes = round.cluster.view.nodes.iter();
        let successor = nodes.filter(is_a_successor).min_by_key(|node| (node.created, &node.name));
        let is_late = operation.remaining.is_over();
        let reason = match successor {
            // The next node waits for its verdict, since a successor that is bad too stops the pool.
            Some(node) if node.state() != State::Unknown || is_late => {
                operation.step.to = Some(node.name.clone());
                format!("Its successor is {}.", node.name)
            }
            None if is_late && self.needs_a_successor => {
                let (name, waited) = (operation.node(), duration(timeout));
                let reason = format!("{name} has gone, and no new node was Ready after {waited}.");
                return Progress::Failed(Refusal::new(Code::NoSuccessor, reason));
            }
            None if is_late => "It has gone, and Karpenter has needed no new node.".to_owned(),
            Some(_) | None => return Progress::Wait(Code::AwaitingSuccessor),
        };
        Progress::Done(Some(Note { reason, ..Note::of(operation, Outcome::Replaced) }))
    }
}

fn has_arrived(node: Option<&Node>, round: &Round) -> bool {
    match (round.answer, node) {
        (Some(Answer::Done), _) => true,
        (_, Some(node)) => round.cluster.view.catalogue.has_a_replacement_request(node),
        (answer, None) => !matches!(answer, Some(Answer::Outdated | Answer::Denied(_))),
    }
}

fn wait(node: &Node, inputs: Inputs) -> Option<Refusal> {
    let (cluster, history) = (inputs.cluster, inputs.history);
    let catalogue = &cluster.view.catalogue;
    if let Some(why) = occupants(node, cluster) {
        return Some(why);
    }
    if history.repelling.contains(&node.name) {
        return Some(Refusal::new(Code::Finishing, "A move from it is under way."));
    }
    if node.node_claim.is_some() && catalogue.node_claim_of(node).is_none() {
        return Some(Refusal::new(Code::NoNodeClaim, "Its NodeClaim has not been listed."));
    }
    if let Some(why) = history.replacement_holds.get(&node.pool) {
        return Some(why.clone());
    }
    // Judged from the cluster, so that it holds without the ledger.
    let mut pool = cluster.view.nodes.iter().filter(|other| other.pool == node.pool);
    let other = pool.find(|other| catalogue.has_a_replacement_request(other))?;
    let reason = format!("The request to replace {} still stands.", other.name);
    Some(Refusal::new(Code::EarlierReplacement, reason))
}

/// No replacer is as careful with a pod as a move is, so none may be left.
fn occupants(node: &Node, cluster: &ClusterIndex) -> Option<Refusal> {
    let pods =
        cluster.pods_on(node).iter().filter(|pod| !pod.belongs_to_its_node() && !pod.is_headroom);
    let (staying, ending): (Vec<&&_>, Vec<_>) =
        pods.partition(|pod| migration::check_unfinished(pod).is_ok());
    if !staying.is_empty() {
        let names: Vec<_> = staying.iter().map(|pod| pod.full_name()).collect();
        let reason = format!("It cannot be replaced while it has {}.", some_of(&names));
        return Some(Refusal::new(Code::Occupied, reason));
    }
    let catalogue = &cluster.view.catalogue;
    let is_here = |claim: &&String| {
        catalogue.volume_of(claim).is_some_and(|(_, volume)| {
            volume.is_local_to(node, &cluster.view.nodes)
                && volume.affinity.as_ref().is_some_and(|nodes| nodes.admits(node))
        })
    };
    if let Some(claim) = catalogue.claims.keys().find(is_here) {
        let reason = format!("It cannot be replaced while it holds the data of claim {claim}.");
        return Some(Refusal::new(Code::Occupied, reason));
    }
    let reason = format!("Pod {} has yet to end.", ending.first()?.full_name());
    Some(Refusal::new(Code::Finishing, reason))
}

fn reason_to_withdraw(node: &Node, round: &Round) -> Option<Refusal> {
    let reason = if node.paused {
        "An operator has paused it."
    } else if round.situation == Situation::Solved {
        "It has recovered, has lost its quarantine, or may no longer be replaced."
    } else {
        occupants(node, round.cluster)?;
        "A pod has come to it."
    };
    Some(Refusal::new(Code::Withdrawn, format!("The request to replace it is withdrawn. {reason}")))
}

fn request(node: &Node, round: &Round) -> Command {
    let on_it = round.cluster.view.pods.iter().filter(|pod| pod.is_on(&node.name));
    let cause = node.cause().map_or("a fault".to_owned(), |cause| cause.to_string());
    Command::RequestReplacement(ReplacementRequest {
        node: NodeRef::of(node),
        node_claim: node.node_claim.clone(),
        pods: on_it.map(|pod| pod.uid.clone()).collect(),
        message: format!("The host keeps having {cause}, and partywall has emptied it."),
    })
}

fn drop_the_request(operation: &mut OperationState) {
    operation.claims.retain(|claim| !matches!(claim, Claim::ReplacementRequest { .. }));
}

fn by_hand(node: &Node) -> String {
    let nobody = "No Karpenter, Cluster API, medik8s or Gardener is known to manage it.";
    format!("{nobody} {}", how_to_replace(node))
}

fn ignored_by(replacer: Replacer, node: &Node, timeout: Duration) -> Refusal {
    let where_to_look = match replacer {
        Replacer::Karpenter => "its NodePool's disruption budgets, and do-not-disrupt on the Node",
        Replacer::ClusterApi => "its MachineHealthCheck, which must name the condition",
        Replacer::Medik8s => "its NodeHealthCheck's minHealthy and remediation template",
        Replacer::Gardener => "its worker's nodeConditions, which must name the condition",
    };
    let (name, waited) = (&node.name, duration(timeout));
    let reason =
        format!("{replacer} has not replaced {name} in {waited}. Look at {where_to_look}.");
    Refusal::new(Code::NotReplaced, reason)
}
