//! A closed loop in virtual time. The verdict, the marks and their patches, the hub, the election,
//! the planner and the executor are the real ones. Findings, the API server, the scheduler and the
//! controllers are models.

mod agent;
mod api;
mod deployment;
mod history;
mod invariants;
mod progress;
mod providers;
mod replica;
mod rules;
mod scheduler;
mod workloads;

use std::{collections::BTreeMap, thread};

use history::{History, Sabotage};
use invariants::{Rule, Violation};

/// How often each thing happened.
type Tally = BTreeMap<String, usize>;

#[test]
fn the_invariants_hold_and_the_work_gets_done_in_1000_histories() {
    const THREADS: u64 = 2;
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (first, count) = (number("FIRST_HISTORY", 0), number("HISTORIES", 1000));
    let run = |offset| {
        let mut tally = Tally::new();
        for seed in (first + offset..first + count).step_by(THREADS as usize) {
            let outcome = History::new(seed, None).run();
            let violated = |found| [(format!("history {seed}: {found:?}"), 1)].into();
            let seen = outcome.unwrap_or_else(violated);
            seen.into_iter().for_each(|(what, times)| *tally.entry(what).or_default() += times);
        }
        tally
    };
    let mut tally = Tally::new();
    thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|offset| scope.spawn(move || run(offset))).collect();
        for (what, times) in threads.into_iter().flat_map(|thread| thread.join().unwrap()) {
            *tally.entry(what).or_default() += times;
        }
    });
    println!("{tally:#?}");
    assert_eq!(tally.keys().find(|what| what.starts_with("history")), None);
    if count < 1000 {
        return;
    }
    // Invariants prove little about what never happens.
    for what in [
        "evicted cpu-steal",
        "evicted noisy-pod",
        "evicted starved-pod",
        "evicted from an intermittent fault",
        "evicted beside a paused node",
        "evicted an operator's pod",
        "evicted at a faster pace",
        "evicted behind a fence",
        "evicted to a placeholder",
        "surged cpu-steal",
        "surged past a blocking budget",
        "undone cpu-steal",
        "resized starved-pod",
        "helped starved-pod",
        "undone no-help",
        "requested by condition",
        "requested by drift",
        "requested for cpu-steal with no harm left",
        "requested for slow-disk with no harm left",
        "replaced a node",
        "undone withdrawn",
        "stopped no-successor",
        "stopped bad-successor",
        "refused excluded",
        "refused pinned",
        "breached in mode taint",
        "breached in mode observe",
        "replaced cpu-steal",
        "replaced spread",
        "superseded scaled-down",
        "superseded rolling-out",
        "deferred throttled",
        "deferred outdated",
        "deferred unconfirmed",
        "stopped came-back",
        "stopped fault-follows-pod",
        "stopped replacement-pending",
        "stopped replacement-unready",
        "done yielded",
        "done last-node",
        "done dead-agent",
        "waits rate-limit",
        "waits cool-down",
        "waits budget",
        "blocked api-unreachable",
        "blocked blocking-budget",
        "blocked last-ready-pod",
        "blocked node-unwritable",
        "blocked unknown-cause",
        "blocked unknown-directive",
        "blocked unknown-operation",
        "wide event",
        "two leaders",
        "observer",
        "ledger conflict",
        "ledger lost",
        "late write",
        "consumer cut off",
        "notice delivered",
        "notice failed",
        "notice refused",
        "answer to a notice lost",
        "receiver moved",
        "record of notices lost",
        "surge put back",
        "resize put back",
        "superseded reverted",
    ] {
        assert!(tally.get(what) >= Some(&3), "{what}");
    }
}

#[test]
fn a_rule_that_is_broken_on_purpose_is_caught() {
    for (sabotage, rule, words) in [
        (Sabotage::Budget, Rule::Budget, "budget"),
        (Sabotage::PrivateLedgers, Rule::Budget, "budget"),
        (Sabotage::CoolDown, Rule::Pace, "cool-down"),
        (Sabotage::RateLimit, Rule::Pace, "a minute"),
        (Sabotage::Hold, Rule::Pace, "hold"),
        (Sabotage::NoFreshRead, Rule::Eviction, ""),
        (Sabotage::NoMoves, Rule::Progress, "could have been helped"),
        (Sabotage::PoolModes, Rule::Policy, "mode"),
        (Sabotage::Exclusions, Rule::Policy, "may not be moved"),
        (Sabotage::Fences, Rule::Policy, "fence"),
        (Sabotage::NoSecondAttempt, Rule::Notices, "takes"),
        (Sabotage::NoRemedies, Rule::Availability, "could surge"),
        (Sabotage::NoRemedies, Rule::Progress, "could have been resized"),
        (Sabotage::NoRemedies, Rule::Progress, "could have been replaced"),
    ] {
        let is_it = |found: &Violation| found.rule == rule && found.what.contains(words);
        let mut outcomes = (0..1000).map(|seed| History::new(seed, Some(sabotage)).run());
        assert!(
            outcomes.any(|outcome| outcome.as_ref().is_err_and(is_it)),
            "{sabotage:?}: {words}"
        );
    }
}
