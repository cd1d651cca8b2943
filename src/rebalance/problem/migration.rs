//! The pods of nodes that an operator is emptying.

use std::sync::Arc;

use super::{kind::ProblemKind, statement::Problem};
use crate::{
    model::{Code, Refusal},
    rebalance::view::{Node, Owner, Pod},
};

/// `None` for a pod that goes with its node.
pub(crate) fn problem<'a>(pod: &'a Arc<Pod>, node: &'a Node) -> Option<Problem<'a>> {
    if pod.belongs_to_its_node() {
        return None;
    }
    let reason = "Its pool is being emptied.".to_owned();
    Some(Problem { pod, node, kind: ProblemKind::Migration, reason, blocked_by: None })
}

/// A pod that ends by itself is waited for, and needs no remedy.
pub(crate) fn check_unfinished(pod: &Pod) -> Result<(), Refusal> {
    let ends_by_itself = match (&pod.owner, &pod.server) {
        // Agones replaces a fleet's server that has failed, and one that is starting becomes Ready.
        (_, Some(server)) => server.is_in_use() || !server.is_idle() && server.set.is_some(),
        (Owner::GameServer(_), None) => false,
        (owner, None) => pod.finishes || *owner == Owner::Job,
    };
    if pod.is_leaving() || ends_by_itself {
        return Err(Refusal::new(Code::Finishing, "It ends by itself, and is waited for."));
    }
    Ok(())
}
