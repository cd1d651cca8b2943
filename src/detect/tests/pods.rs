use super::*;
use crate::detect::neighbours::{PodRates, PodTime, PodUsage};

pub(super) fn pod(
    uid: &str,
    request: f64,
    cpus: f64,
    change: impl FnOnce(&mut PodUsage),
) -> PodUsage {
    let time = PodTime { span: 1.0, cpu: cpus, ..PodTime::default() };
    let mut pod = PodUsage {
        uid: uid.into(),
        cpu_request: Some(request),
        has_run: true,
        has_pressure: true,
        time,
        ..PodUsage::default()
    };
    change(&mut pod);
    pod
}

pub(super) fn with_pods(mut rates: Rates, mut usage: Vec<PodUsage>) -> Rates {
    usage.sort_by(|a, b| a.uid.cmp(&b.uid));
    rates.pods = Some(PodRates { found: usage.len(), usage });
    rates
}

fn on_full_cpus(pods: Vec<PodUsage>) -> Rates {
    with_pods(cpus(&[(4, 1.0, 0.0)]), pods)
}

fn starved() -> PodUsage {
    pod("victim", 0.1, 0.3, |pod| pod.time.cpu_stall = 0.6)
}

fn idle() -> PodUsage {
    pod("idle", 2.8, 0.0, |_| {})
}

fn unexplained(node: &Node) -> Vec<&str> {
    node.monitor.status().report.signals.stalled_pods.iter().map(|pod| &*pod.uid).collect()
}

#[test]
fn the_offender_is_the_pod_beyond_its_request_and_not_the_largest() {
    let entitled = pod("large", 2.8, 2.2, |_| {});
    let mut node = Node::new();
    let rates = on_full_cpus(vec![entitled, pod("greedy", 0.05, 1.5, |_| {}), starved()]);
    assert_eq!(node.pass(70, &rates), ["noisy-pod greedy", "starved-pod victim"]);
    assert_eq!(node.finding(Cause::NoisyPod).victims[0].uid, "victim");
    assert_eq!(node.state(), State::Breached);
}

#[test]
fn two_pods_are_enough_and_an_idle_third_changes_nothing() {
    let findings = |others: &[PodUsage]| {
        let pods = [&[pod("hog", 1.0, 3.7, |_| {}), starved()], others].concat();
        let mut node = Node::new();
        assert_eq!(node.pass(70, &on_full_cpus(pods)), ["noisy-pod hog", "starved-pod victim"]);
        node.monitor.status().report.findings.clone()
    };
    assert_eq!(findings(&[]), findings(&[idle()]));
}

#[test]
fn a_victim_is_named_with_the_greatest_users_even_if_none_is_beyond_its_request() {
    let large = pod("large", 3.5, 3.2, |pod| pod.time.cpu_stall = 0.4);
    let mut node = Node::new();
    let rates = on_full_cpus(vec![large, pod("small", 0.4, 0.5, |_| {}), starved(), idle()]);
    assert_eq!(node.pass(300, &rates), ["starved-pod victim"]);
    assert_eq!(node.state(), State::Ok);
    let finding = node.finding(Cause::StarvedPod);
    let users: Vec<_> = finding.users.iter().map(|it| (&*it.uid, it.request, it.used)).collect();
    assert_eq!(users, [("large", Some(3.5), 3.2), ("small", Some(0.4), 0.5)]);
    assert!(
        finding.message.contains("Raise the waiting pod's CPU request to 1000m."),
        "{}",
        finding.message
    );
}

#[test]
fn a_small_pod_that_waits_is_no_offender_for_being_beyond_a_tiny_request() {
    let waiting = |uid, request, cpus| pod(uid, request, cpus, |pod| pod.time.cpu_stall = 0.6);
    let pods = vec![pod("a", 3.2, 3.4, |_| {}), waiting("b", 0.1, 0.36), waiting("c", 0.05, 0.18)];
    assert_eq!(Node::new().pass(70, &on_full_cpus(pods)), ["starved-pod b", "starved-pod c"]);
}

#[test]
fn a_pod_on_exclusive_cpus_takes_nothing_from_one_that_daemons_stall() {
    let exclusive = pod("exclusive", 12.0, 12.0, |pod| pod.has_exclusive_cpus = true);
    let mut node = Node::new();
    let rates = with_pods(cpus(&[(16, 1.0, 0.0)]), vec![exclusive, starved()]);
    assert_eq!(node.pass(70, &rates), ["starved-pod victim"]);
    let Finding { message, users, .. } = node.finding(Cause::StarvedPod);
    assert!(users.is_empty() && message.contains("processes outside pods use 3.70 CPUs"));
    assert!(!message.contains("Raise"), "{message}");
}

#[test]
fn an_offender_that_comes_and_goes_breaches_once() {
    let mut node = Node::new();
    for _ in 0..5 {
        node.pass(15, &on_full_cpus(vec![pod("hog", 1.0, 3.7, |_| {}), starved()]));
        node.pass(20, &on_full_cpus(vec![pod("hog", 1.0, 0.1, |_| {})]));
    }
    let episode = node.monitor.status().report.verdict.episode.as_ref().unwrap();
    assert_eq!(
        (node.state(), episode.cause, episode.relapses),
        (State::Breached, Cause::NoisyPod, 0)
    );
}

#[test]
fn two_offenders_are_both_named_and_a_crowd_is_not() {
    let crowd = |size: u32| {
        let greedy = (0..size).map(|n| pod(&format!("g{n}"), 0.02, 3.7 / f64::from(size), |_| {}));
        on_full_cpus(greedy.chain([starved(), idle()]).collect())
    };
    assert_eq!(
        Node::new().pass(10, &crowd(2)),
        ["noisy-pod g0", "noisy-pod g1", "starved-pod victim"]
    );
    let mut node = Node::new();
    node.pass_unaccused(70, &crowd(8));
    assert_eq!(unexplained(&node), ["victim"]);
}

#[test]
fn no_pod_is_blamed_for_steal_for_the_system_or_while_cpu_is_spare() {
    let pods = |cpus| vec![pod("busy", 0.2, cpus, |_| {}), starved(), idle()];
    assert_eq!(
        Node::new().pass(30, &with_pods(cpus(&[(8, 0.5, 0.5)]), pods(3.7))),
        ["cpu-steal cpu"]
    );
    Node::new().pass_unaccused(30, &on_full_cpus(pods(0.9)));
    Node::new().pass_unaccused(30, &with_pods(cpus(&[(8, 0.5, 0.0)]), pods(3.7)));
}

#[test]
fn a_pod_at_its_own_limit_is_no_victim_and_is_not_told_to_lift_it_while_it_offends() {
    let limited = |cpus| {
        pod("limited", 0.1, cpus, |pod| {
            (pod.time.cpu_stall, pod.time.throttled) = (0.85, 5.0 * cpus);
        })
    };
    let mut node = Node::new();
    let beside_a_busy_pod =
        on_full_cpus(vec![limited(0.15), pod("busy", 0.2, 3.8, |_| {}), idle()]);
    assert_eq!(node.pass(120, &beside_a_busy_pod), ["self-throttled limited"]);
    assert_eq!(node.state(), State::Ok);
    assert_eq!(
        node.pass(120, &on_full_cpus(vec![limited(3.7), starved(), idle()])),
        ["noisy-pod limited", "starved-pod victim"]
    );
}

fn doing_io(uid: &str, device: &str, cost: f64, stall: f64) -> PodUsage {
    pod(uid, 0.5, 0.1, |pod| (pod.io, pod.time.io_stall) = ([(device.into(), cost)].into(), stall))
}

#[test]
fn the_dominant_user_of_a_full_disk_is_named_only_for_victims_on_that_disk() {
    let full = IoWork { busy_time: 1.0, ..reads(1000.0, 4.0, 32.0) };
    let with_victim_on = |device, work| {
        with_pods(
            on_disk(work),
            vec![doing_io("bulk", "sda", 1000.0, 0.0), doing_io("db", device, 30.0, 0.6)],
        )
    };
    assert_eq!(
        Node::new().pass(10, &with_victim_on("sda", full)),
        ["noisy-pod bulk", "disk-saturated sda", "starved-pod db"]
    );
    Node::new().pass_unaccused(60, &with_victim_on("sdb", full));
    Node::new().pass_unaccused(60, &with_victim_on("sda", reads(1000.0, 4.0, 0.2)));
}

#[test]
fn no_pod_is_blamed_for_a_slow_disk() {
    let at = |ms, stall| {
        let pods = vec![doing_io("bulk", "sda", 970.0, 0.0), doing_io("db", "sda", 30.0, stall)];
        with_pods(on_disk(reads(1000.0, 4.0, ms)), pods)
    };
    let mut node = Node::new();
    node.pass(60, &at(0.3, 0.01));
    assert_eq!(node.pass(60, &at(20.0, 0.6)), ["slow-disk sda"]);
}

#[test]
fn thrashing_is_blamed_on_who_holds_the_memory_unless_it_is_the_pods_own_limit() {
    let rates = |at_own_limit| {
        let hog = pod("hog", 0.5, 0.1, |pod| pod.memory_bytes = Some(9e9));
        let mut cache = doing_io("cache", "sda", 5000.0, 0.7);
        (cache.memory_bytes, cache.time.memory_stall) = (Some(1e9), 0.5);
        cache.time.at_memory_limit = at_own_limit;
        with_pods(Rates::default(), vec![hog, cache])
    };
    assert_eq!(Node::new().pass(10, &rates(0.0)), ["noisy-pod hog", "starved-pod cache"]);
    assert_eq!(Node::new().pass(10, &rates(1.0)), ["self-throttled cache"]);

    // The pod that was pushed out is not blamed for reading its files back.
    let mut rates = rates(0.0);
    rates.pods.as_mut().unwrap().usage[1].time.io_stall = 0.4;
    assert!(!Node::new().pass(10, &rates).contains(&"noisy-pod cache".to_owned()));
}

#[test]
fn a_pod_that_thrashes_at_its_limit_is_blamed_for_the_disk_that_it_fills() {
    let mut thrashing = doing_io("thrashing", "sda", 980.0, 0.9);
    (thrashing.time.memory_stall, thrashing.time.at_memory_limit) = (0.8, 1.0);
    let full = IoWork { busy_time: 1.0, ..reads(1000.0, 4.0, 32.0) };
    let mut node = Node::new();
    node.pass(10, &with_pods(on_disk(full), vec![thrashing, doing_io("db", "sda", 20.0, 0.7)]));
    assert_eq!(node.finding(Cause::NoisyPod).subject, "thrashing");
    for cause in [Cause::NoisyPod, Cause::StarvedPod] {
        assert!(node.finding(cause).message.ends_with("the memory limit of the greatest user."));
    }
}

#[test]
fn a_guaranteed_pod_is_not_blamed_for_the_memory_that_it_asked_for() {
    let large = pod("large", 1.0, 0.1, |pod| {
        (pod.memory_bytes, pod.is_within_memory_request) = (Some(9e9), true);
    });
    let short =
        pod("short", 1.0, 0.1, |pod| (pod.memory_bytes, pod.time.memory_stall) = (Some(1e9), 0.5));
    let rates = with_pods(Rates::default(), vec![large, short]);
    assert_eq!(Node::new().pass(10, &rates), ["starved-pod short"]);
}

#[test]
fn cgroups_that_hold_no_process_are_a_blind_spot() {
    let mut node = Node::new();
    node.pass(10, &on_full_cpus(vec![pod("a", 1.0, 0.0, |pod| pod.has_run = false)]));
    let blind_spots = &node.monitor.status().report.blind_spots;
    assert!(blind_spots.contains(&Signal::PodUsage) && blind_spots.contains(&Signal::PodPressure));
}

#[test]
fn without_pressure_files_noisy_pod_is_a_stated_blind_spot() {
    let mut node = Node::new();
    node.pass(10, &on_full_cpus(vec![pod("a", 1.0, 4.0, |pod| pod.has_pressure = false)]));
    let report = &node.monitor.status().report;
    assert!(report.blind_spots.contains(&Signal::PodPressure));
    assert!(report.signals.offered.contains(&Signal::PodUsage));
}

#[test]
fn with_no_parent_to_go_by_pods_are_read_every_five_seconds_and_each_second_under_new_pressure() {
    let reads_in = |seconds: u32, pods: u32, is_pressed: fn(u32) -> bool| {
        let usage: Vec<_> = (0..pods).map(|n| pod(&n.to_string(), 0.001, 0.01, |_| {})).collect();
        let stall = |some_micros| StallCounters { some_micros, full_micros: None };
        let mut node = Node::new();
        let read = (0..seconds).filter(|second| {
            let (mut rates, stalled) = (Rates::default(), 500_000 * u64::from(is_pressed(*second)));
            rates.pressure[0] =
                StallTime::between(stall(0), stall(stalled), Duration::from_secs(1));
            let at = node.now + Duration::from_secs(1);
            let wanted =
                node.monitor.extras_for(&Counters { at, ..Counters::default() }).pods.is_some();
            node.second(&if wanted { with_pods(rates, usage.clone()) } else { rates });
            wanted
        });
        read.count()
    };
    assert_eq!([reads_in(600, 30, |_| false), reads_in(600, 250, |_| false)], [121, 31]);
    assert_eq!([reads_in(20, 30, |_| true), reads_in(621, 30, |_| true)], [20, 140]);
    assert!(reads_in(621, 30, |second| second % 10 != 0) <= 140, "it hovers");
    let with_a_lull = |seconds| reads_in(seconds, 30, |second| !(100..170).contains(&second));
    assert_eq!(with_a_lull(190) - with_a_lull(171), 19);
}

#[test]
fn a_wide_pod_that_only_brushes_its_limit_is_still_an_offender() {
    let wide = pod("wide", 0.05, 30.0, |pod| pod.time.throttled = 0.32);
    let rates = with_pods(cpus(&[(32, 0.95, 0.0)]), vec![wide, starved(), idle()]);
    assert_eq!(Node::new().pass(10, &rates), ["noisy-pod wide", "starved-pod victim"]);
}

#[test]
fn a_pod_within_its_request_on_a_large_idle_node_is_not_blamed() {
    let pods = vec![pod("pinned", 1.0, 1.0, |_| {}), starved(), idle()];
    Node::new().pass_unaccused(30, &with_pods(cpus(&[(1, 1.0, 0.0), (63, 0.005, 0.0)]), pods));
}

#[test]
fn a_pod_that_fills_its_own_volume_hurts_nobody() {
    let volume =
        disk("sdb", DiskRole::Volume, IoWork { busy_time: 1.0, ..reads(1000.0, 4.0, 32.0) });
    let pods = vec![
        doing_io("bulk", "sdb", 1000.0, 0.0),
        pod("on-nfs", 0.5, 0.1, |pod| pod.time.io_stall = 0.6),
    ];
    Node::new()
        .pass_unaccused(30, &with_pods(Rates { disks: vec![volume], ..Rates::default() }, pods));
}
