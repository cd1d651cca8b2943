//! The kinds of slow disk, on a disk that is simulated request by request.

use super::{
    simulated_disk::{Hardware, Load, NORMAL, Pace, Rig},
    *,
};

/// Under both ways of counting busy time, and at each distance between samples.
fn rigs() -> impl Iterator<Item = (Rig, String)> {
    [(false, 1), (true, 1), (false, 15), (true, 30), (false, 60)].into_iter().map(|(old, step)| {
        let hardware = Hardware { old_kernel: old, ..Hardware::CLOUD };
        (Rig::new(hardware, step, 7), format!("old kernel: {old}, step: {step} s"))
    })
}

#[track_caller]
fn is_breached_within(seconds: u32, before: Load, during: Load, pace: Pace) {
    for (mut rig, which) in rigs() {
        rig.run(600, before, NORMAL);
        rig.run(600, during, pace);
        assert!(
            matches!(rig.breaches[..], [at] if at <= 600 + seconds),
            "{which}: {:?}",
            rig.breaches
        );
        assert_eq!(rig.node.state(), State::Breached, "{which}");
    }
}

#[test]
fn a_quiet_disk_that_crawls_is_breached() {
    let quiet = Load::random_reads(4.0);
    is_breached_within(120, quiet, quiet, Pace::Times(150.0));
}

#[test]
fn a_slowdown_that_arrives_with_more_load_is_breached() {
    let (before, during) = (Load::random_reads(100.0), Load::random_reads(250.0));
    is_breached_within(120, before, during, Pace::Times(8.0));
}

#[test]
fn a_deep_queue_under_a_load_that_the_disk_used_to_carry_is_breached() {
    for (mut rig, which) in rigs() {
        rig.run(180, Load::random_reads(400.0), NORMAL);
        rig.run(900, Load::random_reads(100.0), NORMAL);
        rig.run(180, Load::random_reads(250.0), Pace::Times(25.0));
        assert_eq!(rig.node.state(), State::Breached, "{which}");
    }
}

#[test]
fn a_slow_tail_is_breached() {
    let load = Load::random_reads(60.0);
    is_breached_within(120, load, load, Pace::Tail(60.0));
}

#[test]
fn a_ramp_over_an_hour_is_breached_before_the_disk_is_six_times_slower() {
    for (mut rig, which) in rigs() {
        let load = Load::random_reads(100.0);
        rig.run(600, load, NORMAL);
        for step in 1..=60 {
            rig.run(60, load, Pace::Times(1.0 + f64::from(step) / 12.0));
        }
        assert_eq!(rig.node.state(), State::Breached, "{which}");
    }
}

#[test]
fn a_slowdown_that_nobody_waits_for_is_no_breach() {
    for (mut rig, which) in rigs() {
        rig.run(600, Load::random_reads(3.0), NORMAL);
        rig.run(1800, Load::random_reads(3.0), Pace::Times(8.0));
        assert_eq!((&rig.breaches[..], rig.node.state()), (&[][..], State::Ok), "{which}");
    }
}

#[test]
fn the_marks_go_when_the_harm_ends_though_the_disk_stays_slow_and_learning_resumes() {
    let (mut rig, slow) = (Rig::new(Hardware::CLOUD, 1, 7), Pace::Times(6.0));
    let usual_latency = |rig: &Rig| {
        rig.node.monitor.status().report.signals.disks[0].baseline_await_seconds.unwrap()
    };
    rig.run(300, Load::random_reads(100.0), NORMAL);
    rig.run(300, Load::random_reads(100.0), slow);
    assert_eq!(rig.node.state(), State::Breached);
    assert!(usual_latency(&rig) < 1.2e-3);
    rig.run(780, Load::random_reads(4.0), slow);
    assert_eq!(rig.node.state(), State::Ok);
    rig.run(7200, Load::random_reads(4.0), slow);
    assert!(usual_latency(&rig) > 4e-3, "{}", usual_latency(&rig));
}

#[test]
fn what_a_healthy_disk_costs_survives_a_restart_and_is_rarely_saved() {
    let (mut rig, load) = (Rig::new(Hardware::CLOUD, 1, 7), Load::random_reads(30.0));
    let mut saves = Vec::new();
    for _ in 0..24 * 60 {
        rig.run(60, load, NORMAL);
        saves.extend(rig.node.monitor.status().baselines.annotation());
        saves.dedup();
    }
    assert!((1..=5).contains(&saves.len()) && saves[0].len() < 700, "{saves:?}");
    rig.node = rig.node.restarted();
    rig.run(70, load, Pace::Times(20.0));
    assert_eq!(rig.node.state(), State::Breached);
}

#[test]
fn a_slow_disk_is_breached_though_no_agent_lives_for_half_a_minute() {
    let (mut rig, load) = (Rig::new(Hardware::CLOUD, 1, 7), Load::random_reads(100.0));
    rig.run(100, load, NORMAL);
    for _ in 0..6 {
        rig.run(20, load, Pace::Times(10.0));
        rig.node = rig.node.restarted();
    }
    assert_eq!(rig.node.state(), State::Breached);
}
