use std::time::Duration;

use Second::*;
use proptest::{prelude::*, test_runner::RngSeed};

use super::Judge;
use crate::{
    config::Config,
    detect::{Assessment, Loss, SavedVerdict},
    model::{Cause, Episode, Finding, Health, Moment, Signal, State, Verdict},
};

/// What each second of a stretch looks like.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Second {
    WarmingUp,
    /// Under load, and served.
    Healthy,
    /// Too idle to tell.
    Silent,
    NoSignal,
    Found(Cause),
}
const STEAL: Second = Found(Cause::CpuSteal);

struct Run {
    judge: Judge,
    now: Moment,
}

impl Run {
    fn new() -> Self {
        Self { judge: Judge::new(&Config::default(), 0), now: Moment::START }
    }

    fn breached() -> Self {
        let mut run = Self::new();
        run.pass(10, Healthy);
        assert_eq!(run.pass(62, STEAL), State::Breached);
        run
    }

    fn restarted(&self) -> Self {
        let mut next = Self { judge: Judge::new(&Config::default(), 1000), now: Moment::START };
        next.judge.adopt(&SavedVerdict::parse(&self.judge.saved().annotation()).unwrap());
        next
    }

    fn pass(&mut self, seconds: u32, like: Second) -> State {
        let mut seen = Assessment {
            losses: match like {
                Found(cause) => {
                    let finding = Finding::new(cause, "x", 2.0, String::new());
                    vec![Loss { finding, ratio: Some(0.5) }]
                }
                _ => Vec::new(),
            },
            health: if like == Healthy { Health::Well } else { Health::Unknown },
            warming_up: like == WarmingUp,
            ..Assessment::default()
        };
        seen.signals.offered.extend((like != NoSignal).then_some(Signal::Steal));
        for _ in 0..seconds {
            self.now = self.now + Duration::from_secs(1);
            self.judge.observe(self.now, &seen);
        }
        self.judge.verdict().state
    }

    fn seconds_until(&mut self, state: State, like: Second) -> u32 {
        (1..10_000).find(|_| self.pass(1, like) == state).expect("the state never came")
    }

    fn episode(&self) -> Episode {
        self.judge.episode().unwrap().clone()
    }
}

#[test]
fn a_node_is_unknown_until_it_has_a_usable_signal() {
    let mut run = Run::new();
    assert_eq!(run.pass(5, WarmingUp), State::Unknown);
    assert_eq!(run.pass(1, Silent), State::Ok);
    assert_eq!(run.pass(1, NoSignal), State::Unknown);
}

#[test]
fn a_breach_takes_a_minute_and_release_takes_the_hold() {
    let mut run = Run::new();
    run.pass(10, Healthy);
    assert_eq!(run.seconds_until(State::Breached, STEAL), 60);
    assert_eq!(run.seconds_until(State::Probation, Healthy), 120);
    assert_eq!(run.seconds_until(State::Ok, Healthy), 300);
    assert_eq!(run.judge.episode(), None);
}

#[test]
fn a_lull_is_no_recovery_and_so_its_end_is_no_relapse() {
    let mut run = Run::breached();
    for _ in 0..10 {
        assert_eq!(run.pass(100, Healthy), State::Breached);
        run.pass(30, STEAL);
    }
    assert_eq!(run.episode().relapses, 0);
}

#[test]
fn the_window_scales_with_the_setting() {
    let mut config = Config::default();
    config.verdict.breach_after = Duration::from_mins(10);
    let mut run = Run { judge: Judge::new(&config, 0), now: Moment::START };
    assert!((590..=620).contains(&run.seconds_until(State::Breached, STEAL)));
    assert!((1100..=1200).contains(&run.seconds_until(State::Probation, Healthy)));
}

#[test]
fn a_pods_relapses_are_not_the_hosts() {
    let mut run = Run::new();
    for relapses in 0..5 {
        run.seconds_until(State::Breached, Found(Cause::NoisyPod));
        assert_eq!((run.episode().relapses, run.episode().is_chronic()), (relapses, false));
        run.seconds_until(State::Probation, Healthy);
    }
    run.seconds_until(State::Breached, STEAL);
    assert_eq!((run.episode().relapses, run.episode().hold_seconds), (0, 300.0));
}

#[test]
fn advice_never_breaches() {
    assert_eq!(Run::new().pass(3600, Found(Cause::DiskSaturated)), State::Ok);
}

#[test]
fn each_relapse_doubles_the_hold_up_to_the_cap_within_one_episode() {
    let mut run = Run::breached();
    let id = run.episode().id;
    for hold in [600.0, 1200.0, 2400.0, 3600.0, 3600.0] {
        assert_eq!(run.pass(250, Healthy), State::Probation);
        assert_eq!(run.seconds_until(State::Breached, STEAL), 60);
        assert_eq!((run.episode().hold_seconds, run.episode().id), (hold, id.clone()));
    }
    assert!(run.episode().is_chronic());
}

#[test]
fn a_breach_soon_after_release_is_a_relapse_and_a_late_one_is_not() {
    for (gap, relapses) in [(600, 1), (3700, 0)] {
        let mut run = Run::breached();
        let id = run.episode().id;
        run.seconds_until(State::Ok, Healthy);
        run = run.restarted();
        run.pass(gap, Healthy);
        run.pass(62, STEAL);
        assert_eq!(run.episode().relapses, relapses);
        assert_ne!(run.episode().id, id);
    }
}

#[test]
fn silence_is_not_recovery() {
    let mut run = Run::breached();
    run.seconds_until(State::Probation, Healthy);
    assert_eq!(run.seconds_until(State::Unknown, Silent), 300);
    assert!(run.judge.episode().is_some(), "the soft taint goes with the episode");
    assert_eq!(run.seconds_until(State::Ok, Silent), 300);
}

#[test]
fn evidence_ends_the_wait_of_an_unverified_node() {
    let mut run = Run::breached();
    run.seconds_until(State::Unknown, Silent);
    assert_eq!(run.pass(1, Healthy), State::Ok);
}

#[test]
fn a_lost_signal_lifts_the_marks_in_the_end_but_never_gives_ok() {
    let mut run = Run::breached();
    assert!((0..1000).all(|_| run.pass(1, NoSignal) != State::Ok));
    assert_eq!(run.judge.verdict(), Verdict::default());
}

#[test]
fn a_last_sign_of_trouble_starts_the_hold_again() {
    let mut run = Run::breached();
    run.pass(360, Healthy);
    run.pass(5, STEAL);
    assert_eq!(run.pass(300, Silent), State::Probation);
}

#[test]
fn a_worse_cause_takes_over_and_a_pod_does_not_displace_a_host() {
    let mut run = Run::new();
    run.pass(62, Found(Cause::NoisyPod));
    run.pass(62, STEAL);
    assert_eq!((run.episode().cause, run.episode().relapses), (Cause::CpuSteal, 0));
    assert_eq!(run.pass(200, Found(Cause::NoisyPod)), State::Probation);
    assert_eq!(run.episode().cause, Cause::CpuSteal);
}

#[test]
fn a_noisy_pod_after_release_is_no_relapse_of_the_node() {
    let mut run = Run::new();
    for _ in 0..2 {
        run.pass(62, Found(Cause::NoisyPod));
        assert_eq!(run.episode().relapses, 0);
        run.seconds_until(State::Ok, Healthy);
    }
}

#[test]
fn a_restart_keeps_the_episode_and_counts_no_relapse() {
    let before = Run::breached();
    let mut after = before.restarted();
    assert_eq!(after.pass(20, WarmingUp), State::Breached);
    after.pass(100, STEAL);
    assert_eq!(after.judge.verdict(), before.judge.verdict());
}

#[test]
fn a_pause_of_the_process_does_not_serve_the_hold() {
    let mut run = Run::breached();
    run.seconds_until(State::Probation, Healthy);
    run.now = run.now + Duration::from_hours(2);
    assert_eq!(run.seconds_until(State::Ok, Healthy), 299);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_happens_no_release_comes_within_a_hold_of_a_breach(
        history in prop::collection::vec((1..200_u32, 0..5_usize, prop::bool::weighted(0.2)), 1..20),
    ) {
        let mut run = Run::new();
        let mut since_breached = None;
        for (seconds, kind, restart) in history {
            if restart {
                run = run.restarted();
            }
            let like = [Healthy, Silent, NoSignal, STEAL, Found(Cause::SlowDisk)][kind];
            for _ in 0..seconds {
                let state = run.pass(1, like);
                since_breached = if state == State::Breached { Some(0) } else { since_breached.map(|s| s + 1) };
                prop_assert!(state.is_breached() || since_breached.is_none_or(|seconds| seconds > 300));
                prop_assert!(state != State::Ok || like != NoSignal);
            }
        }
    }
}

#[test]
fn an_emptied_host_outlasts_silence_and_a_restart_and_is_released_once_it_is_shown_well() {
    let mut run = Run::breached();
    let id = run.episode().id;
    run.judge.set_emptied(Some(&id));
    assert_eq!(run.pass(5000, Silent), State::Probation);
    assert_eq!(run.judge.cause_to_test(), Some(Cause::CpuSteal));
    assert_eq!(run.restarted().pass(5000, Silent), State::Probation);

    let mut not_to_be_replaced = run.restarted();
    not_to_be_replaced.judge.set_emptied(Some("another episode"));
    assert_eq!(not_to_be_replaced.pass(302, Silent), State::Unknown);

    assert_eq!(run.pass(1, Healthy), State::Ok);
}
