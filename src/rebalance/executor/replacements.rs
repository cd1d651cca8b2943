//! What bounds the replacing of a pool's nodes: one at a time, so many an hour, and none after one has
//! gone wrong.

use std::{collections::btree_map::Entry, time::Duration};

use crate::{
    config::Policy,
    model::{Code, Refusal, State, text::duration},
    rebalance::{
        Command, NodeRef, Outcome,
        ledger::{Backoff, Ledger, OperationEntry, Replacements},
        operation::{Claim, Remaining},
        remedy::RemedyKind,
        step::{Action, Step},
        view::{ClusterIndex, Node},
    },
};

const HOUR: Duration = Duration::from_hours(1);
/// A later fault is the successor's own, and says nothing against replacing nodes.
const SUCCESSOR_WATCHED: Duration = Duration::from_hours(6);
const STOP: Duration = Duration::from_hours(24);

/// Why no replacement can begin in the pool now.
pub(super) fn check(pool: &str, ledger: &Ledger, policy: &Policy) -> Result<(), Refusal> {
    let turn = Claim::Replacement { pool: pool.to_owned() };
    if let Some(entry) = ledger.operations.iter().find(|entry| entry.claims().contains(&turn)) {
        let node = entry.node().unwrap_or("another node");
        let reason = format!("The replacement of {node} comes first.");
        return Err(Refusal::new(Code::EarlierReplacement, reason));
    }
    let past = ledger.replacements.get(pool);
    let backoff = turn.backoff_key().and_then(|key| ledger.backoffs.get(&key));
    if let Some(wait) = past.and_then(|it| it.stop.as_ref()).or(backoff).filter(|it| it.holds()) {
        return Err(wait.why.clone().ending_in(wait.remaining.span()));
    }
    let policy = policy.of_pool(pool);
    let per_hour = policy.remedies.replace_node.unwrap_or_default().per_hour;
    if let Some(oldest) = past.and_then(|past| past.recent.iter().nth_back(per_hour - 1)) {
        let rule = policy.rule("remedies.replaceNode.perHour");
        return Err(
            Refusal::new(Code::RateLimit, format!("{rule} is used up.")).ending_in(oldest.span())
        );
    }
    Ok(())
}

pub(super) fn count(pool: &str, ledger: &mut Ledger) {
    of_pool(pool, ledger).recent.push(Remaining::of(HOUR));
}

pub(super) fn watch_successor(pool: &str, node: &str, ledger: &mut Ledger) {
    of_pool(pool, ledger).successors.insert(node.to_owned(), Remaining::of(SUCCESSOR_WATCHED));
}

/// The node that took a bad host's pods is its successor, whenever the host itself goes.
pub(super) fn watch_nodes_launched_for_room(
    ledger: &mut Ledger,
    cluster: &ClusterIndex,
    policy: &Policy,
) {
    let mut launched = Vec::new();
    for operation in ledger.known_operations().filter(|it| it.remedy.kind() == RemedyKind::MakeRoom)
    {
        if let Some(placeholder) = cluster.placeholder_for(&operation.state.uid)
            && let Some(node) = cluster.node_of(placeholder)
            && let Some(host) = cluster.node(operation.state.node())
            && node.created >= placeholder.created
            && node.pool == host.pool
            && host.is_bad_host()
            && policy.of_pool(&host.pool).remedies.replace_node.is_some()
        {
            launched.push((node, host));
        }
    }
    for (node, host) in launched {
        if let Entry::Vacant(entry) =
            of_pool(&node.pool, ledger).launched_for.entry(node.name.clone())
        {
            entry.insert(host.name.clone());
            watch_successor(&node.pool, &node.name, ledger);
        }
    }
}

/// `step` names the node and its pool.
pub(super) fn stop(ledger: &mut Ledger, node_uid: &str, step: &Step, why: &Refusal) {
    let pool = step.pool.as_deref().unwrap_or_default();
    let reason =
        format!("{} No node of pool {pool} is replaced for {}.", why.reason, duration(STOP));
    let why = Refusal::new(why.code.clone(), reason);
    ledger.record(Outcome::Stopped, node_uid, step.held_up_by(&why));
    of_pool(pool, ledger).stop = Some(Backoff::pause(why, STOP));
}

/// The fault is then the machine type's, the zone's or the threshold's, and a third node would have it too.
pub(super) fn stop_after_bad_successors(ledger: &mut Ledger, cluster: &ClusterIndex) {
    let is_bad = |node: &&Node| node.is_bad_host() && node.verdict.state == State::Breached;
    let mut bad = Vec::new();
    for pool in ledger.replacements.values_mut() {
        bad.extend(pool.successors.keys().filter_map(|name| cluster.node(name)).filter(is_bad));
        pool.successors.retain(|name, _| bad.iter().all(|node| node.name != *name));
    }
    for node in bad {
        let cause = node.cause().map_or("a fault".to_owned(), |cause| cause.to_string());
        let reason = format!("{} has replaced a bad host, and has {cause} too.", node.name);
        let why = Refusal::new(Code::BadSuccessor, reason);
        stop(ledger, &node.uid, &Step::refusing(Action::Replace, &why).on(node), &why);
    }
}

pub(super) fn lift_stop(pool: &str, ledger: &mut Ledger) {
    if let Some(past) = ledger.replacements.get_mut(pool) {
        past.stop = None;
    }
}

pub(super) fn expire(ledger: &mut Ledger, cluster: &ClusterIndex) {
    ledger.replacements.retain(|_, past| {
        // A bad one has left `successors`, and must not be watched anew for its placeholder.
        past.launched_for.retain(|name, _| {
            past.successors.contains_key(name) || cluster.node(name).is_some_and(Node::is_bad_host)
        });
        past.recent.retain(|remaining| !remaining.is_over());
        past.successors.retain(|_, remaining| !remaining.is_over());
        past.stop.take_if(|stop| !stop.holds());
        *past != Replacements::default()
    });
}

/// For each request that no operation claims, as after a pause, a recovery or a lost ledger.
pub(super) fn withdrawals<'c>(
    cluster: &'c ClusterIndex,
    ledger: &'c Ledger,
) -> impl Iterator<Item = (&'c Node, Command)> {
    let is_claimed = |node: &Node| {
        let request = Claim::ReplacementRequest { node: node.name.clone() };
        ledger.operations.iter().flat_map(OperationEntry::claims).any(|claim| *claim == request)
    };
    let nodes = cluster.view.nodes.iter();
    let requested = nodes.filter(|node| cluster.view.catalogue.has_a_replacement_request(node));
    requested.filter(move |node| node.paused || !is_claimed(node)).map(|node| {
        let node_claim =
            if node.has_the_replacement_condition { None } else { node.node_claim.clone() };
        (node, Command::WithdrawReplacement { node: NodeRef::of(node), node_claim })
    })
}

fn of_pool<'l>(pool: &str, ledger: &'l mut Ledger) -> &'l mut Replacements {
    ledger.replacements.entry(pool.to_owned()).or_default()
}
