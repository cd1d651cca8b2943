//! What earlier rounds leave for this one's plan. A snapshot has none.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    operation::Claim,
    step::Step,
    view::{ClusterIndex, Pod, Resources, Scope},
};
use crate::{
    config::Policy,
    model::{Cause, Code, Refusal},
    rebalance::view::TopOwner,
};

/// Workloads are named by their top controller, so that a rollout is the same workload.
#[derive(Clone, Debug, Default)]
pub(crate) struct MoveHistory {
    /// An event takes more to begin than to go on.
    pub wide_events: BTreeSet<Scope>,
    /// Nodes that must keep a taint until a replacement is bound.
    pub repelling: BTreeSet<String>,
    /// Nodes that a pod is leaving now, or that are being replaced.
    pub draining: BTreeSet<String>,
    /// Nodes that a pod has left within the last minute.
    pub lately_drained: BTreeSet<String>,
    /// Hosts that pods had to leave in the last hours. No move that can wait is aimed at them.
    pub evacuated: BTreeSet<String>,
    /// Nodes that the API server does not let us patch.
    pub unwritable: BTreeMap<String, Refusal>,
    /// Nodes whose agent was granted the hard taint, and did not set it.
    pub untainted: BTreeSet<String>,
    pub expected: Vec<ExpectedPod>,
    /// By the UID of its pod, each move whose call has been made or is about to be.
    pub under_way: BTreeMap<String, Step>,
    /// The workloads of those.
    pub moving: BTreeSet<TopOwner>,
    /// By `Claim::backoff_key`, what waits after a failure.
    pub backed_off: BTreeMap<String, Refusal>,
    /// The same, with those that may be tried again and whose failure is still remembered.
    pub lately_failed: BTreeMap<String, Refusal>,
    pub stopped: BTreeMap<String, Refusal>,
    /// The same, but only for moves that can wait.
    pub stopped_for_electives: BTreeMap<String, Refusal>,
    /// By pool.
    pub halted: BTreeMap<String, Refusal>,
    /// By a replacement's UID: whether its predecessor was moved as a noisy pod, or as a starved one.
    pub moved_as: BTreeMap<String, Cause>,
    /// The UIDs of pods for which room is being made, or a surge is under way.
    pub being_remedied: BTreeSet<String>,
    /// By the UID of its pod or node, each resize and replacement that has begun.
    pub ongoing: BTreeMap<String, Step>,
    /// By pool, why no replacement of a node can begin now.
    pub replacement_holds: BTreeMap<String, Refusal>,
    /// By pool, those among them that last until a person acts.
    pub replacement_stops: BTreeMap<String, Refusal>,
    /// Nodes that have been bad for long enough to be replaced.
    pub due_for_replacement: BTreeSet<String>,
    /// By node: the bad host for whose pods it was launched.
    pub launched_for: BTreeMap<String, String>,
}

impl MoveHistory {
    /// Its last placeholder brought no room.
    pub(crate) fn has_failed_to_grow(&self, pool: &str) -> bool {
        has_a_failed_placeholder(&self.backed_off, pool)
    }

    pub(crate) fn has_lately_failed_to_grow(&self, pool: &str) -> bool {
        has_a_failed_placeholder(&self.lately_failed, pool)
    }
}

fn has_a_failed_placeholder(failures: &BTreeMap<String, Refusal>, pool: &str) -> bool {
    let key = Claim::Placeholder { pool: pool.to_owned() }.backoff_key();
    key.and_then(|key| failures.get(&key)).is_some_and(|why| why.code != Code::Placeholder)
}

/// A replacement that is not bound yet.
#[derive(Clone, Debug)]
pub(crate) struct ExpectedPod {
    /// The replacement, or else the pod that it replaces. `None` between the two.
    pub like: Option<Arc<Pod>>,
    pub requests: Resources,
    /// The one that it should get.
    pub node: String,
}

/// All that a plan is made from.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub cluster: &'a ClusterIndex<'a>,
    pub policy: &'a Policy,
    pub history: &'a MoveHistory,
}
