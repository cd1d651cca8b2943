//! What a person should do about each thing that holds the work up.

use super::{Code, Platform};

impl Code {
    /// `None` for what passes by itself, or is as the operator wants it. With no `node`, the step
    /// concerns a whole pool, or the cluster.
    pub(crate) fn instruction(
        &self,
        platform: Platform,
        node: Option<&str>,
        is_waiting: bool,
    ) -> Option<String> {
        let own = if platform.has_pods_and_nodes() { None } else { standalone_instruction(self) };
        own.map(str::to_owned).or_else(|| instruction(self, node, is_waiting))
    }
}

fn standalone_instruction(code: &Code) -> Option<&'static str> {
    Some(match code {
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
        _ => return None,
    })
}

fn instruction(code: &Code, node: Option<&str>, is_waiting: bool) -> Option<String> {
    let (is_of_a_pool, node) = (node.is_none(), node.unwrap_or("NODE"));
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
