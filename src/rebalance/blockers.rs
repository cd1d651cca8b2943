//! What holds the work up until a person acts, and what that person should do.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    plan::Plan,
    step::{Action, Step},
    view::ClusterIndex,
};
use crate::model::{Code, Platform, text::count};

/// Picks the blockers among the plan's refusals and `waits`: one for each node and code, with what to do.
pub(super) fn among(waits: &[Step], plan: &Plan, cluster: &ClusterIndex) -> Vec<Step> {
    let gets_room = |step: &&Step| step.waits == Some(Code::Placeholder);
    let nodes_getting_room: BTreeSet<_> =
        plan.refused.iter().filter(gets_room).map(|it| &it.node).collect();
    let moves = plan.steps.iter().filter(|step| step.action == Action::Move);
    let nodes_being_emptied: BTreeSet<_> = moves.map(|step| &step.node).collect();
    let is_in_hand = |step: &Step| match step.code {
        Code::NoRoom => gets_room(&step),
        Code::LastNode => nodes_getting_room.contains(&step.node),
        Code::Occupied => {
            nodes_being_emptied.contains(&step.node) || nodes_getting_room.contains(&step.node)
        }
        _ => false,
    };
    let mut groups: BTreeMap<_, (&Step, usize)> = BTreeMap::new();
    for step in waits.iter().chain(&plan.refused).filter(|step| !is_in_hand(step)) {
        // A move that can wait is no incident.
        let is_of_a_healthy_node = step.pod.is_some()
            && (step.node.as_deref().and_then(|name| cluster.node(name))).is_some_and(|node| {
                !node.verdict.state.is_breached() && !node.is_drained_by_hand()
            });
        if !is_of_a_healthy_node {
            let (_, pods) = groups.entry((&step.pool, &step.node, &step.code)).or_insert((step, 0));
            *pods += usize::from(step.pod.is_some());
        }
    }
    let blocker = |(first, pods): (&Step, usize)| {
        let instruction = match cluster.view.platform {
            Platform::Kubernetes => instruction(first)?,
            Platform::Nomad | Platform::Standalone => standalone_instruction(first)?,
        };
        let who = match (&first.pod, pods) {
            (None, _) => String::new(),
            (Some(pod), _) if first.action == Action::Resize => format!("{pod} is not resized. "),
            (Some(pod), 1) => format!("{pod} stays. "),
            (Some(pod), _) => format!("{pod} stays, like {}. ", count(pods - 1, "other pod")),
        };
        let reason = format!("{who}{} {instruction}", first.reason).trim_end().to_owned();
        Some(Step { reason, to: None, waits: None, ..first.clone() })
    };
    groups.into_values().filter_map(blocker).collect()
}

fn standalone_instruction(step: &Step) -> Option<String> {
    let own = match step.code {
        Code::StateUnwritable | Code::LedgerUnwritable | Code::NodeUnwritable => {
            "Make room on the disk of --state-dir, or mend it. Nodes are still released."
        }
        Code::NomadUnreachable | Code::NomadFailed => {
            "Check the keys under nomad, and that the token has the node policy write."
        }
        Code::NotInNomad => "Give its agent the name that nomad node status shows, as --node-name.",
        Code::SharedName => "Give each host its own --node-name.",
        Code::CertificateExpired => "Issue it a new one, and restart its agent.",
        Code::AgentStopped => {
            "Start its agent. Nomad places no job on an ineligible node, so if the agent is one, \
             run partywall pause with --for 1m."
        }
        Code::CannotPlace => "Mend that, and the drain follows. Or run nomad node drain yourself.",
        Code::NotPlaced => {
            "nomad job status says why. Add room, or run partywall pause to let it back on this node."
        }
        Code::PoolUnknown => {
            "partywall status names the silent hosts. Those that have left go after deadAgentAfter."
        }
        _ => return instruction(step),
    };
    Some(own.to_owned())
}

/// `None` for what passes by itself, or is as the operator wants it.
fn instruction(step: &Step) -> Option<String> {
    let (code, node) = (&step.code, step.node.as_deref().unwrap_or("NODE"));
    let (is_of_a_pool, is_waiting) = (step.node.is_none(), step.waits.is_some());
    let retry = format!("partywall retry {node}");
    Some(match code {
        Code::Budget => {
            "Replace the pool's quarantined or unready nodes, or raise quarantine.budget.".into()
        }
        Code::LastNode => "Add a node to its pool, so that work has somewhere to go.".into(),
        Code::PoolUnknown => "After an upgrade this passes within a minute. Otherwise run \
            partywall doctor, which names the silent agents."
            .into(),
        Code::NodeUnwritable => {
            "Let partywall patch this Node: look at the admission policies and webhooks.".into()
        }
        Code::NoTaint => format!("Read the log of the agent on {node}."),
        Code::UnknownDirective | Code::UnknownCause => "Upgrade the aggregator.".into(),
        Code::NoRoom => "Add a node: partywall plan says to which pool.".into(),
        Code::NoCapacity | Code::NoPlaceholder | Code::RoomUnused => {
            "Look at the autoscaler, or add a node yourself.".into()
        }
        Code::EmptyDir => "If that is safe, annotate it \
            cluster-autoscaler.kubernetes.io/safe-to-evict=true, or set moves.deleteEmptyDirData."
            .into(),
        Code::BlockingBudget => {
            "Mend this budget: lower its minAvailable, or raise its maxUnavailable.".into()
        }
        Code::SeveralBudgets => "Change their selectors so that only one does.".into(),
        Code::DisruptionBudget => "Make the other pods that it selects Ready.".into(),
        Code::LastReadyPod | Code::WorkloadUnready | Code::WorkloadPending => {
            "Find out why with kubectl describe. The move follows once that is mended.".into()
        }
        Code::UnknownController => {
            "If it would, list it there. Otherwise move the pod yourself, or \
            annotate it partywall.io/move=never to let it stay."
                .into()
        }
        Code::LocalVolume
        | Code::SharedVolume
        | Code::NeededNearby
        | Code::ToleratesTaint
        | Code::Unevaluated
        | Code::NoController => {
            "Move it yourself, or annotate it partywall.io/move=never to let it stay.".into()
        }
        Code::Throttled => "Look at the API server's load and its admission webhooks.".into(),
        Code::ReadyBuffer => "Scale the fleet up.".into(),
        Code::CouldLandBadly => "Cordon that node, or resume it if it is paused.".into(),
        Code::CouldLeavePool => "Give it a node selector for its pool.".into(),
        Code::RollingOut => "If that is stuck, mend it or roll it back.".into(),
        Code::Occupied => {
            format!(
                "It is replaced once that has gone: partywall explain {node} says what keeps it."
            )
        }
        // Their reasons end with what to do.
        Code::NoReplacer | Code::CouldNotStart => String::new(),
        Code::Quota => "Raise that ResourceQuota.".into(),
        Code::MovedTooOften => format!("To move it once more: {retry}"),
        Code::NotReplaced | Code::NoDrift | Code::NoSuccessor | Code::BadSuccessor => {
            if is_of_a_pool {
                "Mend the cause, and then run partywall retry with any node of the pool.".into()
            } else if *code == Code::NotReplaced && is_waiting {
                "Or replace the node yourself.".into()
            } else {
                return None;
            }
        }
        Code::Forbidden | Code::NoNodeClaim => {
            "Run partywall doctor, and look at the admission webhooks.".into()
        }
        Code::CameBack
        | Code::LandedBadly
        | Code::ReplacementPending
        | Code::ReplacementUnready
        | Code::NoReplacement
        | Code::NotUndone
        | Code::PoolHalted => format!("Mend the cause, and then run: {retry}"),
        Code::FaultFollowsPod => {
            format!("Look at what that pod does. To move it all the same: {retry}")
        }
        Code::UnknownOperation => format!("Upgrade the aggregator, or drop it with: {retry}"),
        Code::ApiUnreachable => "Check the API server, and the network between the two.".into(),
        Code::LedgerUnreadable => "If a later release wrote it, upgrade. Otherwise delete \
            ConfigMap partywall-ledger, and the leader writes it again."
            .into(),
        Code::LedgerUnwritable | Code::FreezeUnread | Code::GameServerUnwritable => {
            "Run partywall doctor, which checks the aggregator's rights.".into()
        }
        Code::ReceiverFailing => "Mend that, or its entry under notify. Quarantines and releases \
            are sent until they arrive."
            .into(),
        Code::LedgerAhead => "If it was restored from another cluster, wait.".into(),
        _ => return None,
    })
}
