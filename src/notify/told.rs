//! What one receiver was last told of each node. The difference from the taints is what it is sent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{backoff::Backoff, subscription::Subscription};
use crate::{config::NoticeType, model::Moment, rebalance::view::Node};

/// By node. The receiver takes any other for open.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ToldNodes(pub BTreeMap<String, NodeNotice>);

/// The latest word on one node.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NodeNotice {
    pub pool: String,
    pub is_closed: bool,
    /// Nothing has changed, but it is not known what the receiver believes.
    pub is_a_repeat: bool,
    pub is_delivered: bool,
    #[serde(flatten)]
    pub stamp: Stamp,
    #[serde(skip)]
    pub(super) backoff: Backoff,
}

/// Of one change to the outbox.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stamp {
    /// No other change has it, in any process.
    pub id: String,
    pub unix_seconds: i64,
    /// 0 for one that was read from the store.
    #[serde(skip)]
    pub(super) revision: u64,
}

pub(crate) type NodesByName<'a> = BTreeMap<&'a str, &'a Node>;

impl NodeNotice {
    fn new(pool: &str, is_closed: bool, wishes: &Subscription, stamp: &Stamp) -> Self {
        Self {
            pool: pool.to_owned(),
            is_closed,
            is_delivered: !wishes.wants_type(NoticeType::of_node(is_closed)),
            stamp: stamp.clone(),
            ..Self::default()
        }
    }
}

impl ToldNodes {
    /// Tells it how a node stands, unless it has a word on that node already.
    pub(super) fn repeat(&mut self, node: &Node, wishes: &Subscription, stamp: &Stamp) {
        let is_closed = node.has_hard_taint();
        if wishes.wants_pool(&node.pool) && (is_closed || wishes.wants_open_nodes()) {
            let notice = NodeNotice::new(&node.pool, is_closed, wishes, stamp);
            self.0.entry(node.name.clone()).or_insert(NodeNotice { is_a_repeat: true, ..notice });
        }
    }

    /// It may be the same scheduler under a new URL, with a node closed that has since gone. Under
    /// the same URL it is, so it also hears of the release of a node that it no longer asks for.
    pub(super) fn inherit(
        &mut self,
        (key, earlier): (&str, &Self),
        wishes: &Subscription,
        stamp: &Stamp,
    ) {
        let is_owed =
            |told: &NodeNotice| wishes.wants_pool(&told.pool) || wishes.has_the_url_of(key);
        for (name, told) in earlier.0.iter().filter(|(_, told)| is_owed(told)) {
            let notice = NodeNotice::new(&told.pool, told.is_closed, wishes, stamp);
            self.0.entry(name.clone()).or_insert(notice);
        }
    }

    /// Returns whether anything has changed. While `awaits_nodes`, one that is missing may yet come.
    pub(super) fn follow(
        &mut self,
        nodes: &NodesByName,
        awaits_nodes: bool,
        wishes: &Subscription,
        stamp: &Stamp,
    ) -> bool {
        self.0.retain(|_, told| told.is_closed || !told.is_delivered);
        let mut has_changed = false;
        for (name, told) in &mut self.0 {
            let node = nodes.get(&**name);
            let is_closed = node.is_some_and(|node| node.has_hard_taint());
            if is_closed != told.is_closed && (node.is_some() || !awaits_nodes) {
                let pool = node.map_or(&told.pool, |node| &node.pool);
                *told = NodeNotice::new(pool, is_closed, wishes, stamp);
                has_changed = true;
            }
        }
        for node in nodes.values().filter(|node| node.has_hard_taint()) {
            if wishes.wants_pool(&node.pool) && !self.0.contains_key(&node.name) {
                self.0.insert(node.name.clone(), NodeNotice::new(&node.pool, true, wishes, stamp));
                has_changed = true;
            }
        }
        has_changed
    }

    pub(super) fn undelivered(&self) -> impl Iterator<Item = (&String, &NodeNotice)> {
        self.0.iter().filter(|(_, told)| !told.is_delivered)
    }

    /// A node that the receiver refuses goes to the back. Releases come before quarantines, so that
    /// the receiver keeps within the budget too.
    pub(super) fn next(
        &self,
        now: Moment,
        may_be_sent: impl Fn(&NodeNotice) -> bool,
    ) -> Option<(&String, &NodeNotice)> {
        let due = self.undelivered().filter(|(_, it)| it.backoff.is_over(now) && may_be_sent(it));
        due.min_by_key(|(_, it)| {
            (it.is_a_repeat && !it.is_closed, it.backoff.failures, it.is_closed)
        })
    }
}
