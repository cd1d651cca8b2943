use std::{io::Write, sync::Arc, time::Duration};

use flate2::{Compression, write::GzEncoder};

use super::*;
use crate::{
    model::{
        Cause, Code, Episode, Gauge, Harm, Order, OrderKind, Point, Series, State, Unit, Verdict,
        marks::Hardness,
        versioned::{self, FITS_A_CONFIG_MAP},
    },
    rebalance::{
        Action, Outcome, Plan, Step,
        ledger::ActionRecord,
        view::{Node, Owner, Pod, Workload},
    },
};

const DAY: i64 = 86_400;

/// One replica's history of the node `a`, which loses 40% of its CPU time.
struct Rig {
    history: History,
    now: i64,
    node: Option<Node>,
    pods: Vec<Arc<Pod>>,
    plan: Plan,
}

fn node(name: &str) -> Node {
    let verdict = Verdict { state: State::Ok, episode: None };
    Node {
        name: name.into(),
        uid: name.into(),
        pool: "p".into(),
        fresh: true,
        verdict,
        ..<_>::default()
    }
}

fn stolen() -> Node {
    let (id, subject, evidence) = ("e1".into(), "cpu".into(), "Much is stolen. Leave.".into());
    let episode =
        Episode { hold_seconds: 60.0, ..Episode::new(id, Cause::CpuSteal, subject, evidence) };
    Node { verdict: Verdict { state: State::Breached, episode: Some(episode) }, ..node("a") }
}

fn pod(name: &str) -> Arc<Pod> {
    let workload = Workload { owner: format!("Deployment shop/{name}").into(), ..<_>::default() };
    let owner = Owner::Replicated(workload.into());
    Arc::new(Pod { namespace: "shop".into(), name: name.into(), owner, ..<_>::default() })
}

fn step(pod: &str, code: Code) -> Step {
    let [pool, node, pod, to] =
        ["p", "a", &format!("shop/{pod}"), "b"].map(|it| Some(it.to_owned()));
    Step {
        action: Action::Move,
        pool,
        node,
        pod,
        to,
        nodes: None,
        code,
        reason: "Because.".into(),
        waits: None,
        due: None,
    }
}

impl Rig {
    fn new(pods: &[&str]) -> Self {
        let pods = pods.iter().map(|name| pod(name)).collect();
        Self {
            history: <_>::default(),
            now: 100 * DAY,
            node: Some(stolen()),
            pods,
            plan: <_>::default(),
        }
    }

    fn change(&mut self, edit: impl FnOnce(&mut Node)) {
        let node = self.node.as_mut().unwrap();
        edit(node);
        node.version += 1;
        self.round();
    }

    fn round(&mut self) {
        self.now += 10;
        let Self { history, now, node, pods, .. } = self;
        history.end_what_has_gone(*now, |_, _| node.is_some());
        if let Some(node) = node {
            let (cause, subject) = (Cause::CpuSteal, "cpu".into());
            let harm = Harm {
                cause,
                subject,
                over_seconds: 100.0,
                present_seconds: 100.0,
                lost_seconds: Some(40.0),
            };
            let points = vec![Point { t: *now, value: 0.4, baseline: None }];
            let steal = Series {
                signal: Gauge::Steal,
                subject: None,
                unit: Unit::Ratio,
                limit: None,
                points,
            };
            let (plan, recent_signals) =
                (&PlanByNode::of(&self.plan, true), &|| vec![steal.clone()]);
            history.observe(&Observation {
                now: *now,
                node,
                harm: Some(harm),
                pods,
                plan,
                recent_signals,
            });
        }
        history.end_round(*now, |_| Duration::from_secs(20));
    }

    fn watch_for(&mut self, seconds: i64) {
        for step in 0..=seconds / 300 {
            self.history.end_round(self.now + 300 * step, |_| Duration::ZERO);
        }
        self.now += seconds;
    }

    fn report(&mut self, name: &str, steal: f64, times: usize) {
        for _ in 0..times {
            let interval = Interval {
                seconds: 10.0,
                cpus: 4,
                steal_ratio: Some(steal),
                is_harmed: steal > 0.1,
                ..<_>::default()
            };
            self.history.note_interval(self.now, &node(name), &interval);
            self.round();
        }
    }

    fn move_to_b(&mut self, serial: u64) {
        let pod = self.pods.remove(0);
        let step = step(&pod.name, Code::CpuSteal);
        let record = ActionRecord { serial, outcome: Outcome::Replaced, uid: String::new(), step };
        self.history.note_action(self.now, &record, None);
        self.round();
    }

    fn all(&self) -> Excerpt {
        self.history.excerpt(&Query { node: None, since: Some(0), with_signals: true })
    }

    fn incident(&self) -> Incident {
        let [incident] = &self.all().incidents[..] else { panic!("{:?}", self.all()) };
        incident.clone()
    }

    fn kinds(&self) -> String {
        self.incident().entries.iter().map(|it| it.kind.to_string()).collect::<Vec<_>>().join(" ")
    }

    fn stored(&self) -> Contents {
        Contents::unpack(&self.history.contents().pack().unwrap()).unwrap()
    }

    fn announced(&mut self) -> Vec<String> {
        let mut ids = Vec::new();
        self.history.announce(self.now, |_, entry| ids.push(entry.id.clone()));
        ids
    }
}

#[test]
fn a_move_has_helped_only_if_its_new_node_loses_less() {
    for (steal, words) in [(0.01, "yes: 40% → 1.0%"), (0.3, "no: 40% → 30%")] {
        let mut rig = Rig::new(&["web"]);
        rig.change(|node| node.taint = Some(Hardness::Hard));
        rig.move_to_b(7);
        rig.report("b", steal, 2);
        assert_eq!(rig.incident().whether_it_helped().unwrap(), "too early to say: 40% before");
        rig.report("b", steal, 1);
        assert_eq!(rig.incident().whether_it_helped().unwrap(), words);
        assert_eq!(rig.incident().what_was_done(), "quarantined, 1 pod moved");
    }
}

#[test]
fn a_recovery_is_not_credited_to_a_quarantine_nor_silence_to_a_move() {
    let mut rig = Rig::new(&["web", "db"]);
    rig.change(|node| node.taint = Some(Hardness::Hard));
    rig.report("a", 0.0, 3);
    rig.move_to_b(7);
    rig.change(|node| node.verdict.state = State::Probation);
    rig.change(|it| *it = Node { version: it.version, ..node("a") });
    rig.now += 3600;
    rig.round();
    assert_eq!(rig.kinds(), "breached quarantined moved recovering released recovered");
    let follow_ups = rig.incident().entries.into_iter().filter_map(|entry| entry.follow_up);
    assert_eq!(
        follow_ups.map(|it| it.effect).collect::<Vec<_>>(),
        [Effect::PodsStayed, Effect::Unknown]
    );
}

#[test]
fn each_pod_is_counted_by_its_fate_and_a_workload_stays_named_after_it_has_left() {
    let mut rig = Rig::new(&["gone", "next", "guarded", "pinned"]);
    rig.plan.steps.push(step("next", Code::CpuSteal));
    rig.plan.refused.push(step("guarded", Code::BlockingBudget));
    rig.plan.blockers.push(step("guarded", Code::BlockingBudget));
    rig.plan.would_stay.push(step("pinned", Code::Pinned));
    rig.round();
    rig.move_to_b(1);
    let hurt = rig.incident().hurt;
    assert_eq!(rig.incident().pods_in_words(), "1 moved, 1 to move, 1 blocked, 1 must stay");
    assert_eq!((hurt.workloads.len(), &*hurt.some_namespaces()), (4, "shop"));
    assert_eq!(rig.kinds(), "breached blocked moved");
}

#[test]
fn a_quarantine_by_hand_is_an_incident_with_its_author() {
    let mut rig = Rig { node: Some(node("a")), ..Rig::new(&["web"]) };
    let order = Order { by: Some("ada".into()), ..Order::bare(OrderKind::Quarantine) };
    rig.change(|node| node.orders = vec![order]);
    rig.change(|node| node.taint = Some(Hardness::Hard));
    rig.change(|node| node.orders.clear());
    rig.change(|node| node.taint = None);
    assert_eq!(rig.kinds(), "ordered quarantined order-ended released ended");
    assert_eq!(rig.incident().entries[0].text, "Quarantined by ada with no end.");
    assert_eq!(rig.incident().whether_it_helped().unwrap(), "there was no harm");
}

#[test]
fn a_new_leader_announces_only_what_the_last_did_not_and_tells_of_a_node_deleted_meanwhile() {
    let (mut first, mut second) = (Rig::new(&["web"]), Rig::new(&["web"]));
    first.change(|node| node.taint = Some(Hardness::Hard));
    assert_eq!(first.announced(), ["breached-1", "quarantined-1"]);
    // Its watch has not shown the taint yet.
    second.round();
    second.history.merge(first.stored());
    second.round();
    assert_eq!(second.announced(), [""; 0]);
    second.node = None;
    second.round();
    assert_eq!(second.announced(), ["deleted-1"]);
    assert_eq!(second.incident().harm_in_brief().unwrap(), "40% for 2 minutes");
}

#[test]
fn costs_are_counted_once_by_two_replicas_and_for_a_week() {
    let (mut first, mut second) = (Rig::new(&[]), Rig::new(&[]));
    [&mut first, &mut second].into_iter().for_each(|rig| rig.report("a", 0.25, 360));
    second.history.merge(first.stored());
    second.now += 6 * DAY;
    second.report("b", 0.0, 360);
    let hours = |cost: &Cost| {
        [cost.node_seconds, cost.cpu_seconds, cost.stolen_cpu_seconds].map(|it| it / 3600.0)
    };
    assert_eq!(hours(&second.all().costs[0]), [2.0, 8.0, 1.0]);
    second.now += DAY;
    second.round();
    assert_eq!(hours(&second.all().costs[0]), [1.0, 4.0, 0.0]);
    let points = &first.incident().signals[0].points;
    assert!(points.len() <= 120 && points[0].t < first.now - 3400, "{points:?}");
}

#[test]
fn a_harm_that_grows_is_counted_by_its_growth_and_a_new_one_by_no_more_than_the_interval() {
    let harm = |seconds: f64| Harm {
        cause: Cause::SlowDisk,
        subject: "sda".into(),
        over_seconds: 2.0 * seconds,
        present_seconds: seconds,
        lost_seconds: Some(seconds),
    };
    let growth =
        |earlier: Option<f64>, now| Interval::growth(earlier.map(harm).as_ref(), &harm(now), 10.0);
    assert_eq!(
        [growth(Some(50.0), 54.0), growth(None, 54.0), growth(Some(50.0), 3.0)],
        [4.0, 10.0, 3.0].map(Some)
    );
}

#[test]
fn what_is_kept_and_stored_is_bounded_and_the_newest_stays() {
    let mut rig = Rig::new(&[]);
    let mut rng = fastrand::Rng::with_seed(1);
    let incident = |at: i64| Incident {
        id: at.to_string(),
        node: format!("n{at}"),
        evidence: Some((0..3000).map(|_| rng.alphanumeric()).collect()),
        began: rig.now - at,
        ended: Some(rig.now - at),
        ..Incident::default()
    };
    rig.history.merge(Contents { incidents: (1..600).map(incident).collect(), ..<_>::default() });
    rig.round();
    assert_eq!(rig.all().incidents.len(), 501);
    assert!(rig.history.contents().pack().unwrap().len() <= FITS_A_CONFIG_MAP);
    let stored = rig.stored().incidents;
    assert!((300..500).contains(&stored.len()) && stored[0].id == "e1" && stored[1].id == "1");
    let dropped_until = |stored: Contents| stored.coverage.unwrap().dropped_until.unwrap();
    assert!(dropped_until(rig.stored()) >= stored.last().unwrap().began - 1);
    rig.watch_for(31 * DAY);
    assert_eq!(rig.incident().id, "e1");
}

#[test]
fn no_incident_is_said_only_of_a_time_that_was_watched_and_is_still_kept() {
    let mut rig = Rig { node: Some(node("a")), ..Rig::new(&[]) };
    let words = |rig: &Rig, span: i64| {
        let query =
            Query { node: Some("a".into()), since: Some(rig.now - span), with_signals: false };
        rig.history.excerpt(&query).absence_in_words(Some("a"), Some(span))
    };
    rig.watch_for(3600);
    assert_eq!(words(&rig, 1800), "No incident on a in the last 30m.");
    // The aggregator is away for a day.
    rig.now += DAY;
    rig.watch_for(3600);
    assert_eq!(
        words(&rig, 7 * DAY),
        "No incident on a in the 2h that partywall has watched of the last 7d."
    );

    let ended =
        |at: i64| Incident { node: format!("n{at}"), ended: Some(rig.now - at), ..<_>::default() };
    let incidents = (100..700).map(ended).collect();
    rig.history.merge(Contents { incidents, coverage: Some(<_>::default()), ..<_>::default() });
    rig.round();
    assert!(words(&rig, 1800).contains("are no longer kept"), "{}", words(&rig, 1800));
    assert_eq!(words(&rig, 300), "No incident on a in the last 5m.");
}

#[test]
fn a_run_with_the_clock_a_year_ahead_empties_nothing_and_hides_nothing_afterwards() {
    let mut rig = Rig::new(&[]);
    rig.report("a", 0.25, 6);
    rig.change(|it| *it = Node { version: 9, ..node("a") });
    rig.now += 400 * DAY;
    rig.report("a", 0.25, 6);
    rig.node = Some(Node { version: 20, ..stolen() });
    rig.change(|it| it.verdict.episode.as_mut().unwrap().id = "e2".into());
    rig.now -= 400 * DAY;
    // Without Kubernetes, versions come from the clock.
    rig.change(|it| *it = Node { version: 10, ..node("a") });
    let Excerpt { incidents, costs, .. } = rig.all();
    assert_eq!(incidents.iter().map(Incident::is_open).collect::<Vec<_>>(), [false, false]);
    assert_eq!(costs[0].node_seconds, 60.0);
}

#[test]
fn the_silence_of_a_rollout_is_no_blocker_until_it_lasts() {
    let mut rig = Rig::new(&["web"]);
    rig.plan.blockers.push(step("web", Code::PoolUnknown));
    (0..10).for_each(|_| rig.round());
    assert_eq!(rig.kinds(), "breached");
    (0..3).for_each(|_| rig.round());
    assert_eq!(rig.kinds(), "breached blocked");
}

#[test]
fn version_1_is_read_and_a_later_one_is_refused() {
    let packed = |text: &str| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::default());
        packer.write_all(text.as_bytes()).unwrap();
        packer.finish().unwrap()
    };
    let sample = include_str!("history-v1.json");
    let Contents { incidents, costs, .. } = Contents::unpack(&packed(sample)).unwrap();
    assert_eq!(incidents[0].whether_it_helped().unwrap(), "partly: 31% → 0.0%, 1 pod left behind");
    assert!(costs.iter().any(|(_, cost)| cost.stolen_cpu_seconds > 0.0));
    assert!(!incidents[0].signals.is_empty());
    let error = Contents::unpack(&packed(r#"{"version":2}"#)).unwrap_err();
    assert!(error.to_string().contains("later release") && Contents::unpack(b"junk").is_err());
}

#[test]
fn an_order_that_outlasts_a_fault_goes_on_by_itself_and_is_not_announced_again() {
    let (mut rig, mut told) = (Rig::new(&[]), Vec::new());
    let mut after = |edit: fn(&mut Node)| {
        rig.change(edit);
        rig.history.announce(rig.now, |_, entry| told.push(entry.kind.to_string()));
        let open = rig.history.excerpt(&Query::default()).incidents;
        open.into_iter().map(|it| (it.cause(), it.whether_it_helped())).collect::<Vec<_>>()
    };
    let ordered = after(|node| {
        (node.orders, node.taint) = (vec![Order::bare(OrderKind::Drain)], Some(Hardness::Hard));
    });
    assert_eq!(
        ordered,
        [(Some(Cause::CpuSteal), Some("it had no pod to help".into()))],
        "it was empty"
    );
    let recovered = after(|it| it.verdict = node("a").verdict);
    assert!(matches!(recovered[..], [(None, _)]), "{recovered:?}");
    assert!(after(|node| (node.orders, node.taint) = (Vec::new(), None)).is_empty());
    let expected = "breached ordered quarantined recovered order-ended released ended";
    assert_eq!(told.join(" "), expected);
}

#[test]
fn the_words_of_a_later_release_are_kept_through_a_save() {
    let sample = include_str!("history-v1.json");
    let later_words = [
        ("\"cpu-steal\"", "\"cache-thrash\""),
        ("\"steal\"", "\"cache misses\""),
        ("\"ratio\"", "\"hertz\""),
        ("\"moved\",", "\"teleported\","),
    ];
    let later =
        later_words.iter().fold(sample.to_owned(), |text, (old, new)| text.replace(old, new));
    let mut history = History::default();
    history.merge(Contents::unpack(&versioned::compress(&later).unwrap()).unwrap());

    let saved = versioned::decompress(&history.contents().pack().unwrap()).unwrap();
    for (_, word) in later_words {
        assert!(saved.contains(word), "{word} is not in {saved}");
    }
    let incidents = history.contents().incidents;
    assert_eq!(incidents[0].cause_in_words(), "cache-thrash");
}

#[test]
fn a_quarantine_is_judged_by_the_harm_that_went_on_and_not_by_its_calm_hold() {
    let mut rig = Rig::new(&["web"]);
    rig.plan.would_stay.push(step("web", Code::Pinned));
    rig.change(|node| node.taint = Some(Hardness::Hard));
    rig.report("a", 0.4, 6);
    rig.report("a", 0.0, 30);
    rig.change(|it| *it = Node { version: it.version, ..node("a") });
    assert_eq!(rig.incident().whether_it_helped().unwrap(), "no, since pods stayed: 40% → 40%");
    assert_eq!(rig.incident().pods_in_words(), "1 stayed");
}

#[test]
fn each_spell_has_its_own_beginning() {
    let mut rig = Rig::new(&[]);
    rig.round();
    let first = rig.now - 100;
    rig.change(|node| node.verdict.state = State::Probation);
    rig.now += 600;
    rig.change(|node| {
        node.verdict.state = State::Breached;
        node.verdict.episode.as_mut().unwrap().relapses = 1;
    });
    let beginnings: Vec<_> = rig.incident().spells.iter().map(|it| it.first_sign).collect();
    assert_eq!(beginnings, [Some(first), Some(rig.now - 100)]);
}

#[test]
fn an_emptied_host_is_not_said_to_have_recovered() {
    let mut rig = Rig::new(&[]);
    rig.round();
    rig.change(|node| {
        node.verdict.state = State::Probation;
        node.verdict.episode.as_mut().unwrap().is_emptied = true;
    });
    rig.round();
    assert_eq!((&*rig.kinds(), rig.incident().stopped()), ("breached emptied", None));
}
