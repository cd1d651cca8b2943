use super::*;

#[test]
fn steal_counts_in_total_per_cpu_and_against_demand() {
    for groups in [
        &[(8, 0.85, 0.12)][..],
        &[(93, 0.5, 0.0), (3, 0.5, 0.5)],
        &[(8, 0.34, 0.17)],
        &[(8, 0.14, 0.07)],
    ] {
        assert_eq!(Node::new().pass(10, &cpus(groups)), ["cpu-steal cpu"], "{groups:?}");
    }
}

#[test]
fn the_evidence_names_the_starved_cpus() {
    let mut node = Node::new();
    node.pass(10, &cpus(&[(93, 0.5, 0.0), (3, 0.4, 0.6)]));
    let finding = node.finding(Cause::CpuSteal);
    assert!(finding.message.contains("up to 60% on 3 of 96 CPUs"), "{}", finding.message);
    assert_eq!(finding.evidence["starved_cpus"], 3.0);
}

#[test]
fn a_busy_node_and_the_cost_of_waking_an_idle_one_are_no_finding() {
    for groups in [&[(8, 1.0, 0.0)], &[(8, 0.93, 0.07)], &[(8, 0.02, 0.02)]] {
        Node::new().pass_unaccused(120, &cpus(groups));
    }
}

#[test]
fn a_few_bad_seconds_are_no_finding() {
    let mut node = Node::new();
    for _ in 0..20 {
        node.pass_unaccused(10, &cpus(&[(2, 0.5, 0.0)]));
        for _ in 0..2 {
            node.pass_unaccused(1, &cpus(&[(2, 0.05, 0.95)]));
            node.pass_unaccused(4, &cpus(&[(2, 0.5, 0.0)]));
        }
    }
}

#[test]
fn a_steal_clock_that_takes_every_tick_is_unknown() {
    let mut node = Node::new();
    node.pass_unaccused(120, &cpus(&[(4, 0.0, 1.0)]));
    assert_eq!(node.state(), State::Unknown);
}

#[test]
fn steal_that_was_always_zero_is_a_blind_spot_and_not_health() {
    let mut rates = cpus(&[(4, 0.5, 0.0)]);
    rates.cpu.steal_reported = false;
    let mut node = Node::new();
    node.pass(60, &rates);
    assert_eq!(node.state(), State::Unknown);
}

#[test]
fn only_a_node_that_asks_for_cpu_shows_that_steal_is_over() {
    for (busy, state) in [(0.4, State::Ok), (0.01, State::Unknown)] {
        let mut node = Node::new();
        node.pass(90, &cpus(&[(4, 0.5, 0.5)]));
        node.pass(340, &cpus(&[(4, busy, 0.0)]));
        assert_eq!(node.state(), state);
    }
}

#[test]
fn a_burst_decides_for_an_idle_node() {
    for (lost, state) in [(0.01, State::Ok), (0.25, State::Probation)] {
        let mut node = Node::new();
        node.pass(90, &cpus(&[(4, 0.5, 0.5)]));
        let mut bursts = 0;
        for _ in 0..1000 {
            let burst = node.monitor.wanted(node.now).burst.then_some(Burst { asked: 0.5, lost });
            bursts += u32::from(burst.is_some());
            node.second(&Rates { burst, ..cpus(&[(4, 0.01, 0.0)]) });
        }
        assert_eq!((node.state(), bursts), (state, if state == State::Ok { 1 } else { 3 }));
    }
}

#[test]
fn a_disk_cannot_vouch_for_a_node_whose_steal_went_out_of_sight() {
    let disk = on_disk(reads(200.0, 4.0, 0.5));
    let mut node = Node::new();
    node.pass(90, &Rates { cpu: cpus(&[(4, 0.5, 0.5)]).cpu, ..disk.clone() });
    node.pass(1000, &disk);
    assert_eq!(node.monitor.status().report.verdict, crate::model::Verdict::default());
}

#[test]
fn steal_on_a_burstable_type_is_advice() {
    let mut node = Node::new();
    node.monitor.hear(NodeFacts { instance_type: Some("t3a.medium".into()), rebaseline: None });
    assert_eq!(node.pass(300, &cpus(&[(2, 0.34, 0.66)])), ["cpu-credits cpu"]);
    assert_eq!(node.state(), State::Ok);
}

/// A guest that is told of no steal, with a few wake-ups a second.
fn probed(late_ms: f64) -> Rates {
    let mut rates = cpus(&[(2, 0.5, 0.0)]);
    rates.cpu.steal_reported = false;
    Rates { probe: Some(Lateness { wakeups: 5.0, seconds: 5.0 * late_ms / 1e3 }), ..rates }
}

#[test]
fn late_timers_are_steal_and_a_restart_does_not_learn_them() {
    let mut node = Node::new();
    node.pass_unaccused(60, &probed(0.1));
    assert_eq!(node.state(), State::Ok);
    assert_eq!(node.pass(100, &probed(1.5)), ["cpu-steal cpu"]);
    let mut node = node.restarted();
    assert_eq!(node.pass(3600, &probed(1.5)), ["cpu-steal cpu"]);
    node.pass(350, &probed(0.1));
    assert_eq!(node.state(), State::Ok);
}

#[test]
fn a_pause_or_a_deeper_sleep_state_is_no_steal() {
    let mut node = Node::new();
    for _ in 0..10 {
        node.pass_unaccused(60, &probed(0.05));
        node.pass_unaccused(1, &probed(20.0));
    }
    node.pass_unaccused(600, &probed(0.4));
}

#[test]
fn one_cpus_broken_clock_is_left_out_and_the_rest_are_still_judged() {
    Node::new().pass_unaccused(60, &cpus(&[(3, 0.5, 0.0), (1, 0.0, 1.0)]));
    Node::new().pass_unaccused(60, &cpus(&[(3, 0.5, 0.0), (1, 0.5, 2.0)]));
    assert_eq!(Node::new().pass(10, &cpus(&[(3, 0.5, 0.4), (1, 0.0, 1.0)])), ["cpu-steal cpu"]);
}

#[test]
fn heavy_own_io_excuses_half_a_cpu_of_steal_and_no_more() {
    let copying = |cpu: Rates| Rates { disks: on_disk(reads(600.0, 512.0, 0.5)).disks, ..cpu };
    Node::new().pass_unaccused(120, &copying(cpus(&[(2, 0.75, 0.22)])));
    for groups in [&[(2, 0.5, 0.5)], &[(16, 0.8, 0.15)]] {
        assert_eq!(Node::new().pass(10, &copying(cpus(groups))), ["cpu-steal cpu"]);
    }
    let mut node = Node::new();
    node.pass(60, &probed(0.1));
    node.pass_unaccused(120, &copying(probed(2.2)));
}

#[test]
fn the_probe_works_at_the_longest_sample_interval() {
    let mut node = Node::new();
    for sample in 0..60 {
        let (wakeups, late) = [(14.0, 1e-4), (16.0, 1.2e-4), (15.0, 1e-4)][sample % 3];
        let seconds = wakeups * late * if sample < 40 { 1.0 } else { 20.0 };
        node.now = node.now + Duration::from_secs(4);
        node.second(&Rates { probe: Some(Lateness { wakeups, seconds }), ..probed(0.0) });
    }
    assert_eq!(node.state(), State::Breached);
}
