//! What holds the work up until a person acts, and what that person should do.

use std::collections::BTreeMap;

use super::{
    code::Code,
    step::{Action, Step},
    view::ClusterIndex,
};
use crate::model::{Platform, text::count};

/// Picks the blockers among refusals and waits: one for each node and code, with what to do.
pub(super) fn among<'s>(
    steps: impl Iterator<Item = &'s Step>,
    cluster: &ClusterIndex,
) -> Vec<Step> {
    let mut groups: BTreeMap<_, (&Step, usize)> = BTreeMap::new();
    for step in steps {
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
        Code::Occupied => "partywall leaves that there, so move or delete it yourself.".into(),
        // Its reason ends with the command.
        Code::NoReplacer => String::new(),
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
        Code::LedgerAhead => "If it was restored from another cluster, wait.".into(),
        _ => return None,
    })
}
