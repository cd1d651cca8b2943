//! What the config and the annotations say of changing a pod. One that forbids it always wins.

use crate::{
    model::{Code, Refusal, marks::MOVE_ANNOTATION},
    rebalance::{
        Inputs,
        view::{Catalogue, ControllerKind, MoveMark, Node, Pod, Wanted},
    },
};

/// Until then, an annotation or a replica could be overlooked.
pub(crate) fn check_listed(pod: &Pod, catalogue: &Catalogue) -> Result<(), Refusal> {
    let controller = pod.workload().filter(|it| it.kind != ControllerKind::Other);
    let kind = match controller {
        _ if catalogue.awaits_namespaces => "Namespace",
        Some(it) if catalogue.wanted_by(it) == Wanted::Unknown => it.kind.into(),
        Some(_) | None => return Ok(()),
    };
    Err(Refusal::new(Code::Forbidden, format!("partywall has not been able to list {kind}s.")))
}

/// No pod of an excluded namespace is changed in any way.
pub(crate) fn check_namespace(pod: &Pod, node: &Node, inputs: Inputs) -> Result<(), Refusal> {
    let policy = inputs.policy.of_pool(&node.pool);
    if policy.moves.exclude_namespaces.iter().any(|name| name.0 == *pod.namespace) {
        let reason = format!("Its namespace is in {}.", policy.rule("moves.excludeNamespaces"));
        return Err(Refusal::new(Code::Excluded, reason));
    }
    let mark = inputs.cluster.view.catalogue.move_mark_of_namespace(pod);
    check_mark(mark, "Its Namespace's", Code::Excluded)
}

pub(super) fn check_move(pod: &Pod, node: &Node, inputs: Inputs) -> Result<(), Refusal> {
    check_namespace(pod, node, inputs)?;
    check_mark(pod.move_mark, "Its", Code::Pinned)?;
    let of_its_workload = inputs.cluster.view.catalogue.move_mark_of_workload(pod);
    check_mark(of_its_workload, "Its workload's", Code::Pinned)?;
    let Some(annotation) = pod.pinned_by else { return Ok(()) };
    if pod.pinned_until.is_some_and(|end| end < inputs.cluster.view.unix_seconds) {
        return Ok(());
    }
    // Agones marks every game server's pod so, since an autoscaler cannot see whether it is in use.
    if pod.server.is_some() && annotation.ends_with("/safe-to-evict") {
        return Ok(());
    }
    Err(Refusal::new(Code::Pinned, format!("Its annotation {annotation} forbids it.")))
}

/// Someone has said that `kind`, an operator's, would recreate the pod.
pub(super) fn is_opted_in(pod: &Pod, kind: &str, node: &Node, inputs: Inputs) -> bool {
    let listed = &inputs.policy.of_pool(&node.pool).moves.controllers;
    listed.iter().any(|it| it.0 == kind)
        || inputs.cluster.view.catalogue.has_move_mark(pod, MoveMark::Allow)
}

fn check_mark(mark: MoveMark, whose: &str, code: Code) -> Result<(), Refusal> {
    let what = match mark {
        MoveMark::Auto | MoveMark::First | MoveMark::Allow => return Ok(()),
        MoveMark::Never => "forbids it",
        MoveMark::NotUnderstood => "is none of never, first, allow and auto, and counts as never",
    };
    Err(Refusal::new(code, format!("{whose} annotation {MOVE_ANNOTATION} {what}.")))
}
