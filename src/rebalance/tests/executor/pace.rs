//! How soon the pods of a bad host leave, and what the plan says of that.

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::rebalance::view::{Evidence, Offender};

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

    pub(super) fn seconds_until_due(&self) -> i64 {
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
    let mut rig = just_breached(replicas(2), "moves: {coolDown: 1m}", 0.2);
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

/// A drain of `workloads` with `each` replicas, all on the bad host. Replacements are bound at once.
struct Drain {
    rig: Rig,
    /// The pods that are not Ready yet, and for how many more seconds.
    starting: BTreeMap<String, u64>,
    most_in_flight: usize,
}

impl Drain {
    fn of(workloads: usize, each: usize, yaml: &str) -> Self {
        let replica = |at: usize| {
            let name = format!("app-{}-{at}", at % workloads);
            let pod = pod(&format!("app-{}", at % workloads), "a00", 10);
            Pod { uid: name.clone(), name, ..pod }
        };
        let rig = just_breached((0..workloads * each).map(replica).collect(), yaml, 0.9);
        Self { rig, starting: BTreeMap::new(), most_in_flight: 0 }
    }

    /// One second, in which each evicted pod gets a replacement that takes `start_up` seconds.
    fn step(&mut self, start_up: u64) -> usize {
        let calls = self.rig.after(1);
        self.starting.values_mut().for_each(|left| *left -= 1);
        self.starting.retain(|_, left| *left > 0);
        let evicted: Vec<_> = calls.iter().filter_map(|it| it.strip_prefix("evict ")).collect();
        for name in &evicted {
            let at = self.rig.pods.iter().position(|pod| pod.name == *name).unwrap();
            self.rig.pods[..=at].rotate_right(1);
            self.rig.replace("a01", false);
            self.starting.insert(format!("{name}-new"), start_up);
        }
        for pod in &mut self.rig.pods {
            pod.ready = !self.starting.contains_key(&pod.name);
        }
        self.most_in_flight = self.most_in_flight.max(self.starting.len());
        let short = self.rig.pods.iter().filter(|pod| !pod.ready);
        let workloads: BTreeSet<_> = short.map(|pod| &pod.workload().unwrap().uid).collect();
        assert_eq!(workloads.len(), self.starting.len(), "a workload is short of two pods");
        evicted.len()
    }

    fn evictions_in(&mut self, seconds: u64, start_up: u64) -> usize {
        (0..seconds).map(|_| self.step(start_up)).sum()
    }

    fn seconds_to_finish(&mut self, start_up: u64) -> u64 {
        let has_ended = |_: &u64| {
            self.step(start_up);
            self.rig.pods.iter().all(|pod| pod.node.as_deref() != Some("a00"))
        };
        (1..3600).find(has_ended).unwrap()
    }
}

const NEVER: u64 = u64::MAX;

#[test]
fn a_drain_speeds_up_while_its_replacements_come_up() {
    let old_pace = "moves: {coolDown: 1m, perMinute: {node: 3, pool: 10, cluster: 20}}";
    for (workloads, each) in [(20, 1), (10, 2), (4, 5)] {
        let [auto, fixed] =
            ["", old_pace].map(|it| Drain::of(workloads, each, it).seconds_to_finish(5));
        assert!(auto <= 45 && fixed >= 360, "{workloads} of {each}: {auto} s and {fixed} s");
    }
}

#[test]
fn a_limit_that_is_a_number_holds_however_well_a_drain_goes() {
    for (yaml, in_a_minute) in [
        ("moves: {perMinute: {node: 4}}", 4),
        ("moves: {perMinute: {pool: 5}}", 5),
        ("moves: {perMinute: {cluster: 7}}", 7),
        ("moves: {coolDown: 1m}", 8),
    ] {
        assert_eq!(Drain::of(8, 5, yaml).evictions_in(59, 2), in_a_minute, "{yaml}");
    }
}

#[test]
fn when_replacements_stop_coming_up_at_most_ten_pods_are_in_flight() {
    for (good_seconds, bad_seconds) in [(0, 300), (8, 200), (15, 100), (22, 100), (30, 100)] {
        let mut drain = Drain::of(30, 2, "");
        drain.evictions_in(good_seconds, 5);
        drain.evictions_in(bad_seconds, NEVER);
        assert_eq!(drain.most_in_flight, 10, "after {good_seconds} s");
    }
}

#[test]
fn the_first_sign_of_trouble_brings_the_old_pace_back_in_that_round() {
    type Trouble = fn(&mut Drain);
    let troubles: [(&str, Trouble); 4] = [
        ("none", |_| {}),
        ("a replacement crashes", |drain| {
            let moved = drain.rig.pods.iter_mut().find(|it| it.ready && it.name.ends_with("-new"));
            let moved = moved.unwrap();
            moved.ready = false;
            drain.starting.insert(moved.name.clone(), NEVER);
        }),
        ("their node is not Ready", |drain| drain.rig.nodes[1].ready = false),
        ("the bad host recovers", |drain| drain.rig.nodes[0] = pool("a", 1).remove(0)),
    ];
    for (trouble, cause) in troubles {
        let mut drain = Drain::of(40, 2, "");
        assert!(drain.evictions_in(15, 5) > 3);
        cause(&mut drain);
        assert_eq!(drain.evictions_in(40, 5) > 0, trouble == "none", "{trouble}");
    }
}

#[test]
fn one_replacement_that_is_late_slows_the_whole_drain() {
    let mut drain = Drain::of(60, 2, "");
    drain.evictions_in(15, 5);
    *drain.starting.values_mut().next().unwrap() = NEVER;
    drain.evictions_in(25, 5);
    assert_eq!(drain.evictions_in(30, 5), 0);
    assert!((1..=6).contains(&drain.evictions_in(90, 5)));
}

#[test]
fn a_refused_eviction_slows_the_whole_drain() {
    let mut drain = Drain::of(40, 2, "");
    drain.evictions_in(15, 5);
    drain.rig.eviction_answer = Answer::Denied(Refusal::new(Code::Throttled, "Too many requests."));
    while drain.rig.after(1).is_empty() {}
    drain.rig.eviction_answer = Answer::Done;
    assert_eq!(drain.evictions_in(40, 5), 0);
}

#[test]
fn a_new_leader_goes_on_at_the_faster_pace() {
    let mut drain = Drain::of(40, 2, "");
    drain.evictions_in(15, 5);
    drain.rig.restart();
    assert!(drain.evictions_in(20, 5) > 10);
}

#[test]
fn a_workloads_next_pod_waits_for_its_min_ready_seconds() {
    for (min_ready_seconds, seconds) in [(None, 2), (Some(45), 45), (Some(600), 60)] {
        let mut rig = just_breached(replicas(2), "", 0.9);
        let sets = rig.catalogue.controllers.get_mut(&ControllerKind::ReplicaSet).unwrap();
        Arc::make_mut(sets).get_mut("shop/web").unwrap().min_ready_seconds = min_ready_seconds;
        assert_eq!(rig.after(0), ["evict web-0"]);
        rig.replace("a01", true);
        assert_eq!(rig.seconds_until_an_eviction(), seconds);
    }
}

fn flooded(node: &mut Node, victim: &str) {
    *node = pool("a", 10).into_iter().find(|it| it.name == node.name).unwrap();
    breach(node, Cause::NoisyPod);
    let offenders = vec![Offender { uid: "app-0".into(), uses: Resources::default() }];
    let disk_victims = vec![victim.into()];
    node.evidence = Some(Arc::new(Evidence { offenders, disk_victims, ..Evidence::default() }));
    (node.harm, node.fault_age) = (0.25, Some(Duration::from_mins(1)));
}

#[test]
fn a_pod_that_joins_an_old_breach_has_a_wait_of_its_own() {
    for (yaml, harm, seconds) in [("", 0.25, 120), ("", 0.9, 60), ("moves: {after: 5m}", 0.9, 300)]
    {
        let mut rig = just_breached(replicas(2), yaml, harm);
        flooded(&mut rig.nodes[0], "gone");
        rig.after(0);
        rig.after(900);
        flooded(&mut rig.nodes[0], "web-0");
        rig.nodes[0].harm = harm;
        assert_eq!((rig.waits_after(1), rig.seconds_until_due()), (Code::Settling, seconds));
    }
}

#[test]
fn the_victims_of_a_disk_hog_leave_by_their_harm_and_once_in_half_an_hour() {
    let mut rig = just_breached([replicas(2), singletons(1)].concat(), "", 0.25);
    flooded(&mut rig.nodes[0], "web-0");
    assert_eq!((rig.waits_after(0), rig.seconds_until_due()), (Code::Settling, 60));
    assert_eq!(rig.after(60), ["repel a00"]);
    rig.apply_directives();
    assert_eq!(rig.after(1), ["evict web-0"]);
    rig.replace("a01", true);
    rig.after(1);

    flooded(&mut rig.nodes[1], "web-0-new");
    assert!((0..600).all(|_| rig.after(1).iter().all(|call| !call.starts_with("evict"))));
    assert_eq!(
        brief(&rig.plan.refused)[2..],
        ["move shop/app-0 single-replica", "move shop/web-0-new moved-before"]
    );
    rig.after(1200);
    assert_eq!(brief(&rig.plan.steps).last().unwrap(), "move shop/web-0-new a02");
}

#[test]
fn only_the_offender_that_the_breach_names_waits_by_the_faults_age() {
    for (subject, seconds) in [("web-0", 60), ("another", 120)] {
        let mut rig = just_breached(replicas(2), "", 0.25);
        let node = &mut rig.nodes[0];
        *node = pool("a", 1).remove(0);
        breach(node, Cause::NoisyPod);
        node.verdict.episode.as_mut().unwrap().subject = subject.into();
        let uses = [("cpu", 900)].into_iter().collect();
        let offenders = vec![Offender { uid: "web-0".into(), uses }];
        node.evidence = Some(Arc::new(Evidence { offenders, ..Evidence::default() }));
        (node.harm, node.fault_age) = (0.25, Some(Duration::from_mins(1)));
        assert_eq!((rig.waits_after(0), rig.seconds_until_due()), (Code::Settling, seconds));
    }
}

#[test]
fn no_move_that_can_wait_is_aimed_at_a_node_that_a_disk_hogs_victim_had_to_leave() {
    let mut rig = just_breached(replicas(2), "", 0.9);
    flooded(&mut rig.nodes[0], "web-0");
    rig.after(0);
    assert_eq!(rig.after(300), ["repel a00"]);
    rig.apply_directives();
    assert_eq!(rig.after(1), ["evict web-0"]);
    rig.replace("a01", true);
    rig.after(1);
    assert!(rig.ledger().evacuated.contains_key("a00"));
}
