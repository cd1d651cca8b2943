//! Paces the writes to each Node, so that one which fails holds up no other.

use std::{collections::BTreeMap, time::Duration};

use super::store::PendingResult;
use crate::{
    model::{Code, Moment},
    rebalance::{
        Answer, Command, NodeRef,
        ledger::Ledger,
        view::{ClusterIndex, Node},
    },
};

const BETWEEN_TRIES: Duration = Duration::from_secs(5);
/// Calls that have failed for this long are as good as refused.
const LONGEST_FAILURE: Duration = Duration::from_secs(30);
/// Longer than the API server works on one request.
const LATE_WRITES: Duration = Duration::from_secs(90);

#[derive(Debug, Default)]
pub(super) struct NodeWrites {
    /// The version of each Node at which a write was answered. Another would only conflict.
    answered: BTreeMap<String, u64>,
    failing: BTreeMap<String, Failing>,
}

#[derive(Clone, Copy, Debug)]
struct Failing {
    since: Moment,
    last: Moment,
}

impl NodeWrites {
    pub(super) fn forget_what_is_past(&mut self, now: Moment, cluster: &ClusterIndex) {
        self.answered
            .retain(|name, version| cluster.node(name).is_some_and(|it| it.version == *version));
        // An outage is not the Node's doing.
        let is_outage = cluster.view.api_outage.is_some();
        self.failing.retain(|_, failing| !is_outage && now.since(failing.last) < LONGEST_FAILURE);
    }

    pub(super) fn may_write(&self, now: Moment, node: &Node) -> bool {
        let has_just_failed =
            self.failing.get(&node.name).is_some_and(|it| now.since(it.last) < BETWEEN_TRIES);
        !has_just_failed && !self.answered.contains_key(&node.name)
    }

    /// A dry run shows when a Node can be patched again, and takes no slot from another meanwhile.
    pub(super) fn trials(
        &self,
        now: Moment,
        ledger: &Ledger,
        cluster: &ClusterIndex,
    ) -> Vec<Command> {
        let mut trials = Vec::new();
        for (name, unwritable) in &ledger.unwritable {
            if let Some(node) = cluster.node(name).filter(|node| self.may_write(now, node)) {
                let directive = unwritable.directive.clone();
                trials.push(Command::TryDirective { node: NodeRef::of(node), directive });
            }
        }
        trials
    }

    /// Returns what the ledger should say of it.
    pub(super) fn handle_answer(
        &mut self,
        now: Moment,
        command: Command,
        answer: &Answer,
    ) -> Option<PendingResult> {
        let (Command::SetDirective { node, .. }
        | Command::TryDirective { node, .. }
        | Command::RemoveMarks { node, .. }
        | Command::EndOrder { node, .. }
        | Command::WithdrawReplacement { node, .. }) = &command
        else {
            return None;
        };
        let (reason, is_refused) = match answer {
            Answer::Denied(why) => (why.reason.clone(), why.code == Code::Forbidden),
            Answer::Unknown(error) => (format!("The call failed: {error}."), false),
            Answer::Done | Answer::Saved(_) | Answer::Outdated => {
                self.failing.remove(&node.name);
                return self.succeeded(command, answer);
            }
        };
        let failing =
            self.failing.entry(node.name.clone()).or_insert(Failing { since: now, last: now });
        failing.last = now;
        let is_hopeless = is_refused || now.since(failing.since) >= LONGEST_FAILURE;
        match command {
            Command::SetDirective { node, directive, .. } if is_hopeless => {
                let is_first_try = failing.since == now;
                let late_writes =
                    if is_refused && is_first_try { Duration::ZERO } else { LATE_WRITES };
                Some(PendingResult::NodeUnwritable { node, directive, reason, late_writes })
            }
            _ => None,
        }
    }

    fn succeeded(&mut self, command: Command, answer: &Answer) -> Option<PendingResult> {
        let (node, step) = match command {
            Command::TryDirective { node, .. } if *answer == Answer::Done => {
                return Some(PendingResult::NodeWritable { name: node.name });
            }
            Command::TryDirective { node, .. }
            | Command::WithdrawReplacement { node, node_claim: None } => (node, None),
            Command::SetDirective { node, step, .. } => (node, step),
            Command::RemoveMarks { node, step } | Command::EndOrder { node, step, .. } => {
                (node, Some(step))
            }
            _ => return None,
        };
        self.answered.insert(node.name, node.version);
        match step {
            Some(step) if *answer == Answer::Done => {
                Some(PendingResult::NodePatched { uid: node.uid, step })
            }
            _ => None,
        }
    }
}
