//! How soon the pods of a bad host leave, and what the plan says of that.

use super::*;

/// It has had a ledger for a while, and its first node has just been breached.
fn just_breached(pods: Vec<Pod>, yaml: &str, harm: f64) -> Rig {
    let mut rig = Rig::new(pods).configured(yaml);
    let breached = std::mem::replace(&mut rig.nodes, pool("a", 10));
    rig.after(0);
    rig.after(3600);
    rig.nodes = breached;
    rig.nodes[0].harm = harm;
    rig.nodes[0].fault_age = Some(Duration::from_mins(1));
    rig.nodes[0].marked_since = Some(rig.now.unix_seconds());
    rig
}

impl Rig {
    fn seconds_until_an_eviction(&mut self) -> u64 {
        let evicts = |calls: Vec<String>| calls.iter().any(|it| it.starts_with("evict"));
        (0..600).find(|second| evicts(self.after(u64::from(*second > 0)))).unwrap()
    }

    fn seconds_until_due(&self) -> i64 {
        self.plan.steps.iter().find_map(|step| step.due).unwrap() - self.now.unix_seconds()
    }
}

#[test]
fn the_wait_is_in_proportion_to_the_harm_and_counts_from_the_faults_beginning() {
    for (yaml, harm, after_the_breach) in [
        ("", 0.07, 240),
        ("", 0.2, 90),
        ("", 0.35, 26),
        ("", 0.9, 0),
        ("cpu: {stealThreshold: 20%}", 0.4, 90),
        ("moves: {after: 2m}", 0.9, 120),
    ] {
        let mut rig = just_breached(replicas(2), yaml, harm);
        assert_eq!(rig.seconds_until_an_eviction(), after_the_breach, "{yaml} {harm}");
    }
}

#[test]
fn a_wait_goes_on_through_a_restart() {
    for (yaml, left) in [("", 40), ("moves: {after: 2m}", 70)] {
        let mut rig = just_breached(replicas(2), yaml, 0.2);
        rig.after(0);
        rig.after(50);
        rig.nodes[0].fault_age = Some(Duration::from_secs(110));
        rig.restart();
        assert_eq!(rig.seconds_until_an_eviction(), left, "{yaml}");
    }
}

#[test]
fn a_node_whose_clock_is_behind_cannot_skip_a_fixed_wait() {
    let mut rig = just_breached(replicas(2), "moves: {after: 5m}", 0.9);
    rig.nodes[0].marked_since = Some(rig.now.unix_seconds() - 3000);
    assert_eq!(rig.seconds_until_an_eviction(), 240);
}

#[test]
fn after_the_loss_of_the_ledger_even_the_worst_host_waits_for_what_was_forgotten() {
    let mut rig = just_breached(replicas(2), "", 0.9);
    rig.ledger = None;
    rig.restart();
    assert_eq!(rig.seconds_until_an_eviction(), 60);
}

#[test]
fn the_plan_says_when_each_timed_wait_ends() {
    let mut rig = just_breached(replicas(2), "", 0.2);
    assert_eq!((rig.waits_after(0), rig.seconds_until_due()), (Code::Settling, 90));
    assert_eq!((rig.waits_after(89), rig.seconds_until_due()), (Code::Settling, 1));
    assert_eq!(rig.after(1), ["evict web-0"]);
    rig.replace("a01", true);
    rig.after(1);
    assert_eq!((rig.waits_after(20), rig.seconds_until_due()), (Code::CoolDown, 40));
    assert_eq!(rig.seconds_until_an_eviction(), 40);

    let mut rig = just_breached(singletons(2), "moves: {perMinute: {node: 1}}", 0.9);
    rig.after(0);
    rig.replace("a01", true);
    rig.after(0);
    assert_eq!((rig.waits_after(15), rig.seconds_until_due()), (Code::RateLimit, 45));
    let waiting = rig.plan.steps.iter().find(|step| step.due.is_some()).unwrap();
    assert!(waiting.sentence().contains("(rate-limit) until "));
    assert_eq!(rig.seconds_until_an_eviction(), 45);
}
