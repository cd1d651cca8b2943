//! What the aggregator publishes: the plan, and a log of the latest changes for those who watch.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use prost::Message;
use tokio::sync::watch;

use crate::{
    rebalance::Plan,
    rpc::v1::{self, watch_response::Item},
};

/// More than the largest cluster has nodes, which can all change at once.
const CHANGES_KEPT: usize = 8192;
/// Bytes. With `CHANGES_KEPT` it bounds the log.
const LARGEST_CHANGE_KEPT: usize = 4096;
const ACTIONS_KEPT: usize = 1024;

#[derive(Debug, smart_default::SmartDefault)]
pub(crate) struct Feed {
    /// Tells its cursors from those of other replicas, and of earlier runs.
    #[default(fastrand::u64(..))]
    id: u64,
    /// `None` until both watches have caught up.
    plan: watch::Sender<Option<Arc<Plan>>>,
    log: Mutex<Log>,
    has_grown: watch::Sender<()>,
}

/// A position is the number of changes before it.
#[derive(derive_more::Debug, Default)]
#[debug("changes from {start}")]
struct Log {
    changes: VecDeque<(Change, Option<Box<PoolChange>>)>,
    /// That of the oldest change that is kept.
    start: u64,
    /// By node, at the end of the log.
    pools: BTreeMap<String, String>,
    /// They are kept apart, since a consumer that lists again still wants them.
    actions: VecDeque<v1::Deed>,
    /// None with a higher serial is missing. `None` until the ledger has been read.
    actions_complete_after: Option<u64>,
}

/// A node that came, went or changed pools, with the pool that it had.
type PoolChange = (String, Option<String>);

/// Small, so that the log does not keep old plans alive.
#[derive(Clone)]
pub(crate) enum Change {
    Item(Arc<Item>),
    /// Its name. It is looked up when its turn comes, as the plan is.
    LargeNode(String),
    Plan,
}

/// That position is no longer in the log.
pub(crate) struct Expired;

/// The log's end, with the actions that a consumer has asked for.
pub(crate) struct Present {
    pub position: u64,
    pub actions: Vec<v1::Deed>,
    pub synced: v1::Synced,
}

impl Feed {
    pub(crate) fn plan(&self) -> Option<Arc<Plan>> {
        self.plan.borrow().clone()
    }

    pub(crate) async fn first_plan(&self) {
        let _ = self.plan.subscribe().wait_for(Option::is_some).await;
    }

    pub(crate) fn publish_plan(&self, plan: &Arc<Plan>) {
        if self.plan.send_replace(Some(Arc::clone(plan))).is_none_or(|earlier| earlier != *plan) {
            self.append(&mut self.log.lock(), Change::Plan, None);
        }
    }

    pub(crate) fn publish_node(&self, node: v1::Node) {
        let log = &mut *self.log.lock();
        let earlier = log.pools.insert(node.name.clone(), node.pool.clone());
        let pool_change =
            (earlier.as_ref() != Some(&node.pool)).then(|| (node.name.clone(), earlier));
        let change = if node.encoded_len() <= LARGEST_CHANGE_KEPT {
            Change::Item(Arc::new(Item::Node(node)))
        } else {
            Change::LargeNode(node.name)
        };
        self.append(log, change, pool_change);
    }

    pub(crate) fn publish_removal(&self, name: String) {
        let log = &mut *self.log.lock();
        let pool_change = (name.clone(), log.pools.remove(&name));
        self.append(log, Change::Item(Arc::new(Item::RemovedNode(name))), Some(pool_change));
    }

    pub(crate) fn publish_action(&self, action: v1::Deed) {
        let log = &mut *self.log.lock();
        if log.actions.len() == ACTIONS_KEPT {
            log.actions_complete_after = log.actions.pop_front().map(|oldest| oldest.serial);
        }
        log.actions.push_back(action.clone());
        self.append(log, Change::Item(Arc::new(Item::Deed(action))), None);
    }

    /// Those from before this replica started.
    pub(crate) fn recall_actions(
        &self,
        actions: impl Iterator<Item = v1::Deed>,
        complete_after: u64,
    ) {
        let log = &mut *self.log.lock();
        (log.actions, log.actions_complete_after) = (actions.collect(), Some(complete_after));
    }

    pub(crate) fn present(&self, actions_after: Option<u64>) -> Present {
        let log = self.log.lock();
        let is_wanted =
            |action: &&v1::Deed| actions_after.is_some_and(|serial| action.serial > serial);
        let is_incomplete = |serial| log.actions_complete_after.is_none_or(|known| serial < known);
        Present {
            position: log.end(),
            actions: log.actions.iter().filter(is_wanted).cloned().collect(),
            synced: v1::Synced {
                serial: log.actions.back().map_or(0, |action| action.serial),
                deeds_missing: actions_after.is_some_and(is_incomplete),
            },
        }
    }

    /// `None` at the end of the log.
    pub(crate) fn change_at(&self, position: u64) -> Result<Option<Change>, Expired> {
        let log = self.log.lock();
        Ok(log.changes.get(log.index_of(position)?).map(|(change, _)| change.clone()))
    }

    /// The nodes that there were, with their pools.
    pub(crate) fn nodes_at(&self, position: u64) -> Result<BTreeMap<String, String>, Expired> {
        let log = self.log.lock();
        let mut pools = log.pools.clone();
        let since = log.changes.range(log.index_of(position)?..);
        for (node, earlier) in since.rev().filter_map(|(_, it)| it.as_deref()) {
            match earlier {
                Some(pool) => pools.insert(node.clone(), pool.clone()),
                None => pools.remove(node),
            };
        }
        Ok(pools)
    }

    pub(crate) fn cursor(&self, position: u64) -> String {
        format!("{:x}-{position}", self.id)
    }

    pub(crate) fn position_of(&self, cursor: &str) -> Result<u64, Expired> {
        let position = cursor.strip_prefix(&format!("{:x}-", self.id));
        position.and_then(|position| position.parse().ok()).ok_or(Expired)
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<()> {
        self.has_grown.subscribe()
    }

    pub(crate) fn watchers(&self) -> usize {
        self.has_grown.receiver_count()
    }

    fn append(&self, log: &mut Log, change: Change, pool_change: Option<PoolChange>) {
        if log.changes.len() == CHANGES_KEPT {
            log.changes.pop_front();
            log.start += 1;
        }
        log.changes.push_back((change, pool_change.map(Box::new)));
        self.has_grown.send_replace(());
    }
}

impl Log {
    fn end(&self) -> u64 {
        self.start + self.changes.len() as u64
    }

    fn index_of(&self, position: u64) -> Result<usize, Expired> {
        let is_kept = (self.start..=self.end()).contains(&position);
        is_kept.then(|| (position - self.start) as usize).ok_or(Expired)
    }
}
