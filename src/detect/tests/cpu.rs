use super::*;
use crate::model::{Gauge, Guidance, PeerMedian};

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
        node.pass_unaccused(30, &cpus(&[(2, 0.5, 0.0)]));
        for _ in 0..2 {
            node.pass_unaccused(1, &cpus(&[(2, 0.05, 0.95)]));
            node.pass_unaccused(4, &cpus(&[(2, 0.5, 0.0)]));
        }
    }
}

/// Returns the seconds at which the node became breached. The fault begins at second 120.
fn breaches_under(seconds: u32, steal_at: impl Fn(u32) -> f64) -> (Vec<u32>, Node) {
    let mut node = Node::new();
    node.pass(120, &cpus(&[(4, 0.8, 0.01)]));
    let becomes_breached = |second: &u32| {
        let (before, steal) = (node.state(), steal_at(*second));
        node.second(&cpus(&[(4, 0.8 - steal, steal)]));
        before != State::Breached && node.state() == State::Breached
    };
    ((0..seconds).filter(becomes_breached).collect(), node)
}

#[test]
fn steady_steal_breaches_in_about_a_minute_however_heavy() {
    for steal in [0.11, 0.3, 0.79] {
        let (breaches, _) = breaches_under(300, |_| steal);
        assert!(matches!(breaches[..], [57..=67]), "{steal}: {breaches:?}");
    }
}

#[test]
fn steal_that_comes_and_goes_is_one_episode_with_its_harm_in_words() {
    for (steal, on, period, words) in [
        (0.4, 30, 60, "lost 20% of its CPU time over 20 minutes"),
        (0.6, 4, 12, "lost 20% of its CPU time over 20 minutes"),
        (0.5, 106, 120, "lost 44% of its CPU time over 20 minutes"),
        (0.5, 90, 180, "lost 27% of its CPU time over 20 minutes"),
    ] {
        let (breaches, node) =
            breaches_under(1201, |second| if second % period < on { steal } else { 0.0 });
        assert!(matches!(breaches[..], [..=90]), "{on} of {period}: {breaches:?}");
        let harm = node.monitor.status().report.harm.as_ref().unwrap().to_string();
        assert!(harm.contains(words), "{harm}");
    }
}

#[test]
fn heavy_steal_every_few_minutes_is_one_episode_and_no_row_of_relapses() {
    for (on, period, most_relapses) in [(40, 170, 0), (45, 240, 0), (90, 260, 1)] {
        let (breaches, node) =
            breaches_under(3600, |second| if second % period < on { 0.79 } else { 0.0 });
        assert!(breaches[0] < 300 && breaches.len() <= most_relapses + 1, "{period}: {breaches:?}");
        assert_eq!(node.state(), State::Breached);
    }
}

#[test]
fn two_short_blips_are_no_breach() {
    let (breaches, _) = breaches_under(300, |second| if second % 150 < 8 { 0.79 } else { 0.0 });
    assert_eq!(breaches, [0_u32; 0]);
}

#[test]
fn bursts_too_short_for_a_finding_give_one_once_they_have_lasted() {
    let (_, mut node) = breaches_under(120, |second| if second % 12 < 2 { 0.7 } else { 0.0 });
    assert_eq!(node.pass(1, &cpus(&[(4, 0.8, 0.0)])), ["cpu-steal cpu"]);
    assert!(node.pass(30, &cpus(&[(4, 0.8, 0.0)])).is_empty());
}

#[test]
fn a_blip_is_no_breach_not_even_with_a_speck_a_minute_away() {
    let steal_at = |second| match second % 1200 {
        0..19 => 0.79,
        65 => 0.6,
        _ => 0.0,
    };
    assert_eq!(breaches_under(4000, steal_at).0, [0_u32; 0]);
}

#[test]
fn one_starved_cpu_of_many_is_a_finding_and_no_breach() {
    let mut node = Node::new();
    assert_eq!(node.pass(600, &cpus(&[(95, 0.5, 0.0), (1, 0.5, 0.4)])), ["cpu-steal cpu"]);
    assert_eq!(node.state(), State::Ok);
}

#[test]
fn an_agent_that_is_restarted_again_and_again_never_calls_a_bad_node_ok() {
    for life in [5, 12, 25, 55] {
        let mut node = Node::new();
        for _ in 0..=150 / life {
            node = node.restarted();
            for _ in 0..life {
                node.second(&cpus(&[(4, 0.5, 0.4)]));
                assert_ne!(node.state(), State::Ok);
            }
        }
        assert_eq!(node.state(), State::Breached, "with lives of {life} s");
    }
}

#[test]
fn bursts_add_up_across_restarts() {
    let mut node = Node::new();
    for _ in 0..6 {
        node = node.restarted();
        node.pass(20, &cpus(&[(4, 0.5, 0.0)]));
        node.pass(20, &cpus(&[(4, 0.5, 0.4)]));
    }
    assert_eq!(node.state(), State::Breached);
}

#[test]
fn a_blip_is_written_down_only_by_a_new_agent() {
    let mut node = Node::new();
    node.pass(200, &cpus(&[(4, 0.5, 0.0)]));
    let before = node.monitor.status().saved.clone();
    node.pass(20, &cpus(&[(4, 0.5, 0.4)]));
    assert_eq!(node.monitor.status().saved, before);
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
        node.pass(440, &cpus(&[(4, busy, 0.0)]));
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
            let burst = node
                .monitor
                .extras_for(&Counters { at: node.now, ..<_>::default() })
                .burst
                .then_some(Burst { asked: 0.5, lost });
            bursts += u32::from(burst.is_some());
            node.second(&Rates { burst, ..cpus(&[(4, 0.01, 0.0)]) });
        }
        // Once it has failed one, it is tested twice a minute.
        assert_eq!((node.state(), bursts), (state, if state == State::Ok { 1 } else { 25 }));
        assert_eq!(node.monitor.status().report.is_still_bad(), state == State::Probation);
    }
}

#[test]
fn a_finding_says_what_its_peers_lose() {
    let mut node = Node::new();
    let peer_medians = vec![PeerMedian { gauge: Gauge::Steal, median: 0.004, nodes: 12 }];
    node.monitor.handle_guidance(Some(Guidance { peer_medians, ..<_>::default() }));
    node.pass(20, &cpus(&[(4, 0.5, 0.3)]));
    let message = &node.finding(Cause::CpuSteal).message;
    assert!(message.contains("The median of 12 nodes of its type is 0.4%. Move work"), "{message}");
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
    node.monitor
        .handle_node(NodeFacts { instance_type: Some("t3a.medium".into()), rebaseline: None });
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
    node.pass(450, &probed(0.1));
    assert_eq!(node.state(), State::Ok);
}

#[test]
fn the_probe_finds_a_fifth_of_hidden_steal_or_says_that_it_cannot() {
    for (usual_ms, can) in [(0.1, true), (1.0, true), (3.0, true), (9.0, false)] {
        let mut node = Node::new();
        node.pass_unaccused(120, &probed(usual_ms));
        let is_blind = node.monitor.status().report.blind_spots.contains(&Signal::Probe);
        let found = node.pass(30, &probed(0.8 * usual_ms + 0.2 * 20.0));
        assert_eq!((!is_blind, found == ["cpu-steal cpu"]), (can, can), "{usual_ms}");
    }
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
