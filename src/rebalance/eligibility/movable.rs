//! Pods that have to stay because of what they are, or of what came of an earlier move.

use super::consent;
use crate::{
    model::{Code, Refusal, marks::Hardness},
    rebalance::{
        Inputs,
        problem::ProblemKind,
        view::{ClusterView, ControllerKind, MoveMark, Node, Owner, Pod, Taint, Workload},
    },
};

pub(crate) fn check<'p>(
    pod: &'p Pod,
    node: &Node,
    kind: &ProblemKind,
    inputs: Inputs,
) -> Result<&'p Workload, Refusal> {
    let consent = || consent::check_move(pod, node, inputs);
    let workload = controller_of(pod).or_else(|why| match why.code {
        // An annotation is how a person says that such a pod may stay.
        Code::NoController => consent().and(Err(why)),
        _ => Err(why),
    })?;
    consent()?;
    let owner = &workload.owner.kind;
    if workload.kind == ControllerKind::Other && !consent::is_opted_in(pod, owner, node, inputs) {
        let rule = inputs.policy.of_pool(&node.pool).rule("moves.controllers");
        let reason = format!("Its {owner} is not in {rule}, and may not recreate it.");
        return Err(Refusal::new(Code::UnknownController, reason));
    }
    if workload.kind == ControllerKind::Job {
        check_job(workload, kind, inputs)?;
    }
    check_local_data(pod, node, inputs)?;
    if pod.tolerates(&taint_that_keeps_it_away(node, kind)) {
        let reason = "It tolerates the taint, so its replacement could come back.";
        return Err(Refusal::new(Code::ToleratesTaint, reason));
    }
    if let Some(constraint) = pod.rules.unevaluated {
        let reason = format!("It has {constraint}, which partywall cannot evaluate.");
        return Err(Refusal::new(Code::Unevaluated, reason));
    }
    if let Some(stop) = inputs.history.stopped.get(&workload.owner.to_string()) {
        return Err(stop.clone());
    }
    if kind.is_elective()
        && let Some(stop) = inputs.history.stopped_for_electives.get(&workload.owner.to_string())
    {
        return Err(stop.clone());
    }
    for claim in &pod.rules.claims {
        check_claim(claim, node, inputs.cluster.view)?;
    }
    Ok(workload)
}

/// Its pods say that they may be moved.
fn check_job(job: &Workload, kind: &ProblemKind, inputs: Inputs) -> Result<(), Refusal> {
    let reason = if kind.is_elective() {
        "A Job's pod would lose its work, and this move can wait."
    } else if inputs.cluster.view.catalogue.controller(job).is_none() {
        "Its Job could fail by an eviction: its podFailurePolicy must first ignore DisruptionTarget."
    } else {
        return Ok(());
    };
    Err(Refusal::new(Code::Job, reason))
}

fn taint_that_keeps_it_away(node: &Node, kind: &ProblemKind) -> Taint {
    match kind {
        ProblemKind::BadHost { .. } | ProblemKind::Drain | ProblemKind::LastingFault { .. } => {
            node.own_taint(Hardness::Hard)
        }
        ProblemKind::Offender { .. }
        | ProblemKind::DiskVictim
        | ProblemKind::Victim { .. }
        | ProblemKind::PiledUp
        | ProblemKind::AwayFromHome { .. } => node.own_taint(Hardness::Soft),
        ProblemKind::Migration => Taint {
            key: "node.kubernetes.io/unschedulable".to_owned(),
            value: String::new(),
            effect: Hardness::Hard.effect().to_owned(),
        },
    }
}

fn controller_of(pod: &Pod) -> Result<&Workload, Refusal> {
    let (code, reason) = match (&pod.owner, pod.server.as_deref()) {
        (Owner::Replicated(workload), _) => return Ok(workload),
        (Owner::None, _) => (Code::NoController, "Nothing would recreate it.".to_owned()),
        (Owner::DaemonSet(_), _) => {
            (Code::DaemonSet, "A DaemonSet's pod belongs to its node.".to_owned())
        }
        (Owner::Static, _) => (Code::StaticPod, "A static pod belongs to its node.".to_owned()),
        (Owner::Job, _) => (Code::Job, "A Job's pod would lose its work.".to_owned()),
        (Owner::GameServer(_), None) => (
            Code::GameServerUnknown,
            "Only its GameServer says whether it has players, and that is not known.".to_owned(),
        ),
        (Owner::GameServer(_), Some(server)) if server.is_in_use() => {
            (Code::GameServerInUse, format!("Its GameServer is {}.", server.state))
        }
        (Owner::GameServer(_), Some(server)) if !server.is_idle() => {
            (Code::GameServerNotReady, format!("Its GameServer is {}, not Ready.", server.state))
        }
        (Owner::GameServer(_), Some(server)) => match &server.set {
            Some(set) => return Ok(set),
            None => (Code::NoFleet, "Its GameServer has no fleet to replace it.".to_owned()),
        },
    };
    Err(Refusal::new(code, reason))
}

fn check_local_data(pod: &Pod, node: &Node, inputs: Inputs) -> Result<(), Refusal> {
    if pod.uses_host_path && !inputs.cluster.view.catalogue.has_move_mark(pod, MoveMark::Allow) {
        let reason = "It uses a hostPath volume, which would stay behind.";
        return Err(Refusal::new(Code::LocalVolume, reason));
    }
    if let Some(volume) = pod.empty_dir.as_deref()
        && !inputs.policy.of_pool(&node.pool).moves.delete_empty_dir_data
    {
        let reason = format!("The data in its emptyDir {volume} would be lost.");
        return Err(Refusal::new(Code::EmptyDir, reason));
    }
    Ok(())
}

fn check_claim(claim: &str, node: &Node, cluster: &ClusterView) -> Result<(), Refusal> {
    let Some((_, volume)) = cluster.catalogue.volume_of(claim) else {
        let reason = format!("Its claim {claim} is not known to be bound to a volume.");
        return Err(Refusal::new(Code::Unevaluated, reason));
    };
    if volume.is_local_to(node, &cluster.nodes) {
        let reason = format!("Its claim {claim} is on a local volume, which would stay behind.");
        return Err(Refusal::new(Code::LocalVolume, reason));
    }
    Ok(())
}
