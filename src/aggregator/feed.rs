//! What the aggregator publishes: the plan, and each change for those who watch.

use std::sync::Arc;

use prost::Message;
use tokio::sync::{broadcast, watch};

use crate::{
    rebalance::Plan,
    rpc::v1::{self, watch_response::Item},
};

/// More than the largest cluster has nodes, which can all change at once.
const CHANGES_KEPT: usize = 8192;
/// Bytes. With `CHANGES_KEPT` it bounds what a stalled consumer keeps alive.
const LARGEST_CHANGE_KEPT: usize = 4096;

#[derive(Debug)]
pub(super) struct Feed {
    /// `None` until both watches have caught up.
    plan: watch::Sender<Option<Arc<Plan>>>,
    changes: broadcast::Sender<Change>,
}

/// Small, so that changes which wait for a stalled consumer do not keep old plans alive.
#[derive(Clone, Debug)]
pub(super) enum Change {
    Item(Arc<Item>),
    /// Its name. It is looked up when its turn comes, as the plan is.
    LargeNode(String),
    Plan,
}

impl Feed {
    pub(super) fn new() -> Self {
        Self { plan: watch::Sender::new(None), changes: broadcast::Sender::new(CHANGES_KEPT) }
    }

    pub(super) fn plan(&self) -> Option<Arc<Plan>> {
        self.plan.borrow().clone()
    }

    pub(super) async fn first_plan(&self) {
        let _ = self.plan.subscribe().wait_for(Option::is_some).await;
    }

    pub(super) fn publish_plan(&self, plan: &Arc<Plan>) {
        if self.plan.send_replace(Some(Arc::clone(plan))).is_none_or(|earlier| earlier != *plan) {
            self.send(Change::Plan);
        }
    }

    pub(super) fn publish_node(&self, node: v1::Node) {
        if node.encoded_len() <= LARGEST_CHANGE_KEPT {
            self.publish(Item::Node(node));
        } else {
            self.send(Change::LargeNode(node.name));
        }
    }

    pub(super) fn publish(&self, item: Item) {
        self.send(Change::Item(Arc::new(item)));
    }

    pub(super) fn subscribe(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }

    pub(super) fn watchers(&self) -> usize {
        self.changes.receiver_count()
    }

    fn send(&self, change: Change) {
        // It fails only when nobody is watching.
        let _ = self.changes.send(change);
    }
}
