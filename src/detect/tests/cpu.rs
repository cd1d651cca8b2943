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
    assert!(finding.message.contains("3 of 96 CPUs lose up to 60%"), "{}", finding.message);
    assert_eq!(finding.evidence["starved_cpus"], 3.0);
}

#[test]
fn a_busy_node_and_the_cost_of_waking_an_idle_one_are_no_finding() {
    for groups in [&[(8, 1.0, 0.0)], &[(8, 0.93, 0.07)], &[(8, 0.02, 0.02)]] {
        Node::new().pass_unaccused(120, &cpus(groups));
    }
}

#[test]
fn one_bad_second_is_no_finding() {
    let mut node = Node::new();
    for _ in 0..20 {
        node.pass_unaccused(10, &cpus(&[(2, 0.5, 0.0)]));
        node.pass_unaccused(1, &cpus(&[(2, 0.05, 0.95)]));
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
