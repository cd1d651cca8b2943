//! How fast pods are taken away. The limits are there for mistakes, so those that are left at `auto`
//! ease while a drain's replacements come up Ready on healthy nodes.

use std::{cmp::Reverse, time::Duration};

use crate::{
    config::{OrAuto, PoolPolicy},
    model::{Code, Refusal},
    rebalance::{
        ledger::{Backoff, Ledger, OperationEntry, Streak},
        operation::{Claim, OperationState, Remaining},
        view::{ClusterIndex, Node},
    },
};

pub(super) const RATE_WINDOW: Duration = Duration::from_mins(1);
/// Where each replacement must be Ready before the next pod goes. A pod that dies at once shows by then.
pub(super) const SHORT_COOL_DOWN: Duration = Duration::from_secs(2);
const MOST_IN_FLIGHT_FROM_A_NODE: usize = 10;
const STREAK_KEPT: Duration = Duration::from_mins(2);
/// A move is late after twice as long as the slowest of its streak, and this much more.
const LEEWAY: Duration = Duration::from_secs(10);

/// For an operation that is done.
pub(super) fn extend_streak(state: &OperationState, cluster: &ClusterIndex, ledger: &mut Ledger) {
    let replacement = state.replacement.as_ref().and_then(|tracker| tracker.bound.as_ref());
    let Some(replacement) = replacement else { return };
    if !state.problem.is_of_a_quarantine() || ledger.slowed.contains_key(state.node()) {
        return;
    }
    if !is_well(replacement, cluster) {
        return slow_down(state.node(), ledger);
    }
    let streak = ledger.streaks.entry(state.node().to_owned()).or_default();
    streak.replacements.insert(0, replacement.clone());
    streak.replacements.truncate(MOST_IN_FLIGHT_FROM_A_NODE);
    streak.slowest_ms = streak.slowest_ms.max(state.age_ms);
    streak.remaining = Remaining::of(STREAK_KEPT);
}

/// Something has gone wrong. The moves still in flight may end well, but must not start a new streak.
pub(super) fn slow_down(node: &str, ledger: &mut Ledger) {
    ledger.streaks.remove(node);
    ledger.slowed.insert(node.to_owned(), Remaining::of(RATE_WINDOW));
}

pub(super) fn end_doubtful_streaks(cluster: &ClusterIndex, ledger: &mut Ledger) {
    ledger.streaks.retain(|node, streak| {
        !streak.remaining.is_over() && cluster.node(node).is_some_and(Node::is_quarantined)
    });
    for (node, streak) in ledger.streaks.clone() {
        if has_a_late_move(&node, &streak, ledger)
            || !streak.replacements.iter().all(|uid| is_well(uid, cluster))
        {
            slow_down(&node, ledger);
        }
    }
}

fn has_a_late_move(node: &str, streak: &Streak, ledger: &Ledger) -> bool {
    let slowest = Duration::from_millis(streak.slowest_ms);
    let patience = slowest.saturating_mul(2).saturating_add(LEEWAY);
    let mut moves = ledger.operations.iter().filter(|entry| is_a_move_from(node, entry));
    moves.any(|entry| entry.known().is_none_or(|it| it.state.age() > patience))
}

fn is_well(pod_uid: &str, cluster: &ClusterIndex) -> bool {
    cluster.pod(pod_uid).is_some_and(|pod| {
        pod.is_serving() && !pod.is_leaving() && cluster.node_of(pod).is_some_and(Node::is_well)
    })
}

fn is_a_move_from(node: &str, entry: &OperationEntry) -> bool {
    entry.node() == Some(node) && is_a_move(entry)
}

fn is_a_move(entry: &OperationEntry) -> bool {
    entry.claims().iter().any(|claim| matches!(claim, Claim::Workload { .. }))
}

/// After a move. Kubernetes' own `minReadySeconds` says how long a replacement takes to prove itself.
pub(super) fn cool_down(state: &OperationState, policy: &PoolPolicy) -> Backoff {
    let why = Refusal::new(Code::CoolDown, "Its workload has just been moved.");
    let mut pause = Backoff::pause(why, policy.moves.cool_down());
    if policy.moves.cool_down == OrAuto::Auto {
        let min_ready = state.replacement.as_ref().and_then(|it| it.min_ready_seconds);
        let shortest = SHORT_COOL_DOWN.max(Duration::from_secs(min_ready.unwrap_or(0)));
        pause.optional = Some(Remaining::of(policy.moves.cool_down().saturating_sub(shortest)));
    }
    pause
}

/// How much longer a back-off holds up a move from `node`.
pub(super) fn wait_left(
    backoff: &Backoff,
    node: &str,
    policy: &PoolPolicy,
    ledger: &Ledger,
) -> Duration {
    let left = backoff.remaining.span();
    let is_eased = policy.moves.cool_down == OrAuto::Auto && ledger.streaks.contains_key(node);
    match backoff.optional {
        Some(optional) if is_eased => left.saturating_sub(optional.span()),
        _ => left,
    }
}

/// One pod that counts against a limit.
struct Counted<'a> {
    pool: &'a str,
    node: &'a str,
    /// `None` for a move that counts until it ends.
    for_how_long: Option<Duration>,
}

pub(super) fn check_rate(
    pool: &str,
    node: &str,
    policy: &PoolPolicy,
    others: &[&OperationEntry],
    ledger: &Ledger,
) -> Result<(), Refusal> {
    let limits = policy.moves.per_minute;
    let mut of_the_node = limits.node();
    if limits.node == OrAuto::Auto {
        let in_flight = others.iter().filter(|other| is_a_move_from(node, other)).count();
        if in_flight >= MOST_IN_FLIGHT_FROM_A_NODE {
            let reason = format!("{in_flight} moves from its node are under way.");
            return Err(Refusal::new(Code::EarlierMove, reason));
        }
        of_the_node += ledger.streaks.get(node).map_or(0, |streak| streak.replacements.len());
    }

    let counted = |limit| counted(limit, others, ledger).into_iter();
    // Each limit has room again once the last that fills it has stopped counting.
    let fillers = [
        counted(limits.cluster).nth(limits.cluster() - 1),
        counted(limits.pool).filter(|it| it.pool == pool).nth(limits.pool() - 1),
        counted(limits.node).filter(|it| it.node == node).nth(of_the_node - 1),
    ];
    let Some(filler) = fillers.into_iter().flatten().min_by_key(longest_first) else {
        return Ok(());
    };
    let Some(wait) = filler.for_how_long else {
        return Err(Refusal::new(Code::EarlierMove, "The moves under way must end first."));
    };
    let rule = policy.rule("moves.perMinute");
    Err(Refusal::new(Code::RateLimit, format!("{rule} is used up.")).ending_in(wait))
}

/// The evictions of the last minute. Under `auto`, a drain that goes well has only its moves in flight.
fn counted<'a>(
    limit: OrAuto<usize>,
    others: &[&'a OperationEntry],
    ledger: &'a Ledger,
) -> Vec<Counted<'a>> {
    let goes_well = |node: &str| limit == OrAuto::Auto && ledger.streaks.contains_key(node);
    let mut counted = Vec::new();
    for eviction in ledger.evictions.iter().filter(|it| !goes_well(&it.node)) {
        let for_how_long = Some(eviction.remaining.span());
        counted.push(Counted { pool: &eviction.pool, node: &eviction.node, for_how_long });
    }
    for other in others {
        if let Some(state) = other.known().map(|it| &it.state)
            && is_a_move(other)
            && goes_well(state.node())
        {
            counted.push(Counted { pool: state.pool(), node: state.node(), for_how_long: None });
            continue;
        }
        for claim in other.claims() {
            if let Claim::Rate { pool, node } = claim {
                counted.push(Counted { pool, node, for_how_long: Some(RATE_WINDOW) });
            }
        }
    }
    counted.sort_by_key(longest_first);
    counted
}

fn longest_first(counted: &Counted) -> Reverse<Duration> {
    Reverse(counted.for_how_long.unwrap_or(Duration::MAX))
}
