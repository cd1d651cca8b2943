//! Keeps the ledger's slots in step with the Nodes.

use super::store::PendingResult;
use crate::rebalance::{
    Outcome,
    ledger::{Ledger, Slot, UnwritableNode},
    operation::Remaining,
    quarantine::uses_budget,
    view::{ClusterIndex, Node},
};

pub(super) fn note_node_writes(results: &[PendingResult], ledger: &mut Ledger) {
    for result in results {
        match result.clone() {
            PendingResult::NodePatched { uid, step } => ledger.record(Outcome::Done, &uid, step),
            PendingResult::NodeUnwritable { node, directive, reason, late_writes } => {
                // Or a replica that still sees the reserved version would take its write for failed.
                if let Some(slot) = ledger.slots.get_mut(&node.name)
                    && slot.version < node.version
                {
                    *slot = Slot { version: node.version, directive: None };
                }
                let late_writes = Remaining::of(late_writes);
                ledger
                    .unwritable
                    .insert(node.name, UnwritableNode { reason, directive, late_writes });
            }
            PendingResult::NodeWritable { name } => _ = ledger.unwritable.remove(&name),
            PendingResult::Answered { .. } => {}
        }
    }
}

pub(super) fn reconcile(ledger: &mut Ledger, cluster: &ClusterIndex) {
    ledger.unwritable.retain(|name, _| cluster.node(name).is_some());
    ledger.slots.retain(|name, slot| {
        let Some(node) = cluster.node(name) else { return false };
        let cannot_arrive = ledger.unwritable.get(name).is_some_and(|it| it.late_writes.is_over());
        uses_budget(node) || node.version == slot.version && !cannot_arrive
    });
    for node in cluster.view.nodes.iter().filter(|node| uses_budget(node)) {
        let slot = Slot { version: node.version, directive: None };
        ledger.slots.entry(node.name.clone()).or_insert(slot);
    }
}

/// A reserved directive counts as written, for as long as it still may be.
pub(super) fn assume_reserved(ledger: &Ledger, nodes: &mut [Node]) {
    for node in nodes {
        if let Some(Slot { version, directive: Some(directive) }) = ledger.slots.get(&node.name)
            && *version == node.version
        {
            node.directive = Some(directive.clone());
        }
    }
}
