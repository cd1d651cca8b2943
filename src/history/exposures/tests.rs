//! Reports are made from the truth. The cluster tests have a real agent.

use std::sync::Arc;

use super::*;
use crate::{
    history::Period,
    model::{Cause, Episode, RecentLoss, Report, State, Verdict, versioned},
    rebalance::view::{Node, ObjectRef, Owner, Pod},
};

const START: i64 = 1_800_000_000;

fn job(name: &str, stay: std::ops::Range<i64>) -> Resident {
    let controller = ObjectRef { kind: "Job".into(), name: name.into(), ..<_>::default() };
    let pod = Pod {
        namespace: "ci".into(),
        name: format!("{name}-x"),
        uid: name.into(),
        owner: Owner::Job,
        controller: Some(controller.into()),
        created: START + stay.start,
        scheduled: START + stay.start,
        ..Pod::default()
    };
    Resident { pod: Arc::new(pod), left: Some(START + stay.end) }
}

/// A node whose loss in each second is known. It is breached from second 60 until 300.
struct World {
    loss: fn(i64) -> u32,
    victim: Option<&'static str>,
    pods: Vec<Resident>,
}

impl World {
    fn report(&self, to: &mut Exposures, second: i64, agent_started: i64) {
        let cause = if self.victim.is_some() { Cause::NoisyPod } else { Cause::CpuSteal };
        let end = second - RecentLoss::LAG_SECONDS;
        let mut thousandths: Vec<_> =
            (agent_started.max(end - 180)..end).rev().map(self.loss).collect();
        while thousandths.pop_if(|it| *it == 0).is_some() {}
        let victim = self.victim.map(Into::into);
        let episode = Episode::new("e".into(), cause, String::new(), String::new());
        let state = if (60..300).contains(&second) { State::Breached } else { State::Ok };
        let report = Report {
            verdict: Verdict { state, episode: Some(episode) },
            recent_losses: vec![RecentLoss { cause, victim, is_measured: true, thousandths }],
            recent_seconds: (end - agent_started).clamp(1, 180) as u32,
            ..Report::default()
        };
        to.note_report(START + second, &Node::default(), &report, || self.pods.clone());
        to.end_round(START + second);
    }

    fn run(&self, to: &mut Exposures, seconds: std::ops::Range<i64>) {
        seconds.step_by(10).for_each(|second| self.report(to, second, 0));
    }

    fn truth(&self, Resident { pod, left }: &Resident) -> f64 {
        let seconds = pod.scheduled - START..left.unwrap() - START;
        f64::from(seconds.map(self.loss).sum::<u32>()) / 1000.0
    }
}

fn ask(exposures: &Exposures, name: &str) -> WorkloadHistory {
    exposures.answer(&WorkloadQuery {
        workload: name.parse().unwrap(),
        period: Period::EVER,
        pool: None,
    })
}

fn bursts(second: i64) -> u32 {
    if second < 280 && second % 14 < 9 { 150 + second as u32 } else { 0 }
}

fn stored(exposures: &Exposures) -> StoredExposures {
    StoredExposures::unpack(&exposures.contents().pack().unwrap()).unwrap()
}

#[test]
fn each_of_a_thousand_short_jobs_gets_what_was_lost_while_it_was_there_also_before_the_breach() {
    let mut rng = fastrand::Rng::with_seed(1);
    let stay = |at: usize| {
        let start = rng.i64(0..270);
        job(&format!("j{at}"), start..start + rng.i64(7..40))
    };
    let world = World { loss: bursts, victim: None, pods: (0..1000).map(stay).collect() };
    let mut exposures = Exposures::default();
    world.run(&mut exposures, 0..600);
    for resident in &world.pods {
        let lost = ask(&exposures, &format!("job/ci/{}", resident.pod.uid)).lost_seconds.unwrap();
        assert!((lost - world.truth(resident)).abs() < 0.03, "{lost} {resident:?}");
    }
    let metric: f64 = exposures.lost_seconds().iter().map(|(_, lost)| lost).sum();
    assert!((metric - Exposure::lost_in_all(exposures.all()).unwrap()).abs() < 1e-6);
}

#[test]
fn a_crash_loses_nothing_and_two_replicas_count_nothing_twice_whenever_the_store_is_read() {
    let world = World { loss: bursts, victim: None, pods: vec![job("long", 0..500)] };
    for reads_first in [true, false] {
        let [mut first, mut follower, mut successor] = <[Exposures; 3]>::default();
        world.run(&mut first, 0..110);
        world.run(&mut follower, 3..600);
        let saved = || stored(&first);
        if reads_first {
            successor.merge(saved());
        }
        world.run(&mut successor, 240..250);
        successor.merge(saved());
        world.run(&mut successor, 250..600);
        follower.merge(stored(&successor));
        for replica in [&successor, &follower] {
            let history = ask(replica, "pod/ci/long-x");
            let error = history.lost_seconds.unwrap() / world.truth(&world.pods[0]) - 1.0;
            assert!(history.exposures.len() == 1 && error.abs() < 0.1, "{error} {history:?}");
            assert!(!reads_first || error.abs() < 0.001, "{error}");
            assert!((replica.lost_seconds()[0].1 / world.truth(&world.pods[0]) - 1.0).abs() < 0.1);
        }
    }
}

#[test]
fn a_short_time_between_two_agents_is_estimated_and_a_long_one_or_a_calm_shows_as_a_gap() {
    let world = World { loss: |_| 400, victim: None, pods: vec![job("a", 0..280)] };
    for (restart, expected) in [(120, &[112.0][..]), (200, &[32.0, 39.2])] {
        let mut exposures = Exposures::default();
        world.run(&mut exposures, 0..110);
        (restart + 3..300)
            .step_by(10)
            .for_each(|second| world.report(&mut exposures, second, restart));
        let all = ask(&exposures, "job/ci/a").exposures;
        assert_eq!(all.iter().filter_map(|it| it.lost_seconds).collect::<Vec<_>>(), expected);
        assert!(all[0].pod_left);
    }
    let loss =
        |second| if (400..430).contains(&second) || (500..530).contains(&second) { 500 } else { 0 };
    let mut exposures = Exposures::default();
    World { loss, victim: None, pods: vec![job("a", 0..900)] }.run(&mut exposures, 400..800);
    let all = ask(&exposures, "job/ci/a").exposures;
    assert_eq!(
        all.iter().map(|it| (it.seconds(), it.lost_seconds)).collect::<Vec<_>>(),
        [(30, Some(15.0)); 2]
    );
}

#[test]
fn only_a_victim_loses_to_a_noisy_pod_and_a_blip_is_no_harm() {
    let pods = vec![job("victim", 0..500), job("other", 0..500)];
    let mut exposures = Exposures::default();
    World { loss: |_| 400, victim: Some("victim"), pods: pods.clone() }.run(&mut exposures, 0..110);
    assert_eq!(ask(&exposures, "job/ci/victim").lost_seconds, Some(39.2));
    assert_eq!(ask(&exposures, "job/ci/other").exposures, []);

    let unconfirmed = |loss| {
        let mut exposures = Exposures::default();
        World { loss, victim: None, pods: pods.clone() }.run(&mut exposures, 400..600);
        ask(&exposures, "job/ci/other").lost_seconds
    };
    assert_eq!(unconfirmed(|second| if (420..430).contains(&second) { 500 } else { 0 }), None);
    assert_eq!(
        unconfirmed(|second| if (420..460).contains(&second) { 500 } else { 0 }),
        Some(20.0)
    );
}

#[test]
fn a_breach_whose_agent_tells_of_no_losses_is_shared_and_not_measured() {
    let episode = Episode::new("e".into(), Cause::SlowDisk, String::new(), String::new());
    let verdict = Verdict { state: State::Breached, episode: Some(episode) };
    let (report, mut exposures) = (Report { verdict, ..<_>::default() }, Exposures::default());
    for second in [100, 110, 120] {
        exposures.note_report(START + second, &Node::default(), &report, || vec![job("a", 0..500)]);
    }
    let history = ask(&exposures, "job/ci/a");
    let [exposure] = &history.exposures[..] else { panic!("{history:?}") };
    assert_eq!((exposure.seconds(), history.lost_seconds), (21, None));
}

#[test]
fn a_workload_goes_by_any_name_that_kubectl_takes_and_a_cron_job_by_its_jobs() {
    let name = format!("nightly-{}", START / 60);
    let world = World {
        loss: bursts,
        victim: None,
        pods: vec![job(&name, 0..99), job("b-20270104", 0..99)],
    };
    let mut exposures = Exposures::default();
    world.run(&mut exposures, 0..100);
    let finds = |name: &str| ask(&exposures, name).exposures.len();
    let its_job = format!("Jobs.batch/ci/{name}");
    assert_eq!(["cronjob/ci/nightly", "cj/ci/nightly", &its_job].map(finds), [1, 1, 1]);
    assert_eq!(["cronjob/ci/b", "job/ci/nightly", "cronjob/c/nightly"].map(finds), [0, 0, 0]);
    assert!(["job/x", "job//x", "job/ci/x/y"].iter().all(|it| it.parse::<WorkloadName>().is_err()));
}

#[test]
fn the_bound_fits_a_config_map_and_an_answer_says_when_it_was_reached() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut word = |length| (0..length).map(|_| rng.lowercase()).collect::<String>();
    let mut exposures = Exposures::default();
    // Seventy incidents, each on a node of short Jobs with names that nothing can compress.
    for incident in 0..70 {
        let node = Node { name: format!("gke-ci-pool-{}", word(12)), ..Node::default() };
        let pods: Vec<_> = (0..300)
            .map(|at| {
                let (name, start) = (format!("runner-{}", word(10)), 1000 * incident + at / 2);
                let Resident { pod, left } = job(&name, start..start + 10 + at % 17);
                Resident {
                    pod: Pod { name: format!("{name}-{}", word(5)), ..Pod::clone(&pod) }.into(),
                    left,
                }
            })
            .collect();
        let thousandths = (0..180).map(|at| 300 + at * 7 % 190).collect();
        let loss =
            RecentLoss { cause: Cause::CpuSteal, victim: None, is_measured: true, thousandths };
        let report = Report { recent_losses: vec![loss], recent_seconds: 180, ..Report::default() };
        exposures.note_report(START + 1000 * incident + 180, &node, &report, || pods);
    }
    let lost: f64 = exposures.all().filter_map(|it| it.lost_seconds).sum();
    let series = exposures.lost_seconds();
    assert!(series.len() <= 2001 && series.iter().map(|(_, it)| it).sum::<f64>() < lost);
    assert_eq!(ask(&exposures, "job/ci/a").reach.dropped_until, None);

    exposures.end_round(START + 80_000);
    let kept = exposures.all().count();
    assert!((Exposures::MOST..Exposures::MOST + 10).contains(&kept), "{kept}");
    assert_eq!(stored(&exposures).exposures.len(), kept);
    assert!(ask(&exposures, "job/ci/a").dropped_in_words().unwrap().contains("latest 20000"));
}

#[test]
fn a_zone_of_workloads_beyond_the_metrics_bound_is_still_counted_by_namespace() {
    let pods = (0..2500).map(|at| job(&format!("j{at}"), 0..100)).collect();
    let mut exposures = Exposures::default();
    World { loss: |_| 500, victim: None, pods }.run(&mut exposures, 0..120);
    let series = exposures.lost_seconds();
    assert_eq!(series.len(), 2001);
    assert_eq!(series[2000], (["ci", "", "", "cpu-steal"].map(String::from), 500.0 * 50.0));
}

#[test]
fn version_1_is_read_with_the_causes_of_a_later_release_and_a_later_version_is_refused() {
    let unpack = |text: &str| StoredExposures::unpack(&versioned::compress(text).unwrap());
    let mut exposures = Exposures::default();
    exposures.merge(
        unpack(&include_str!("exposures-v1.json").replace("cpu-steal", "cache-thrash")).unwrap(),
    );
    let history = ask(&exposures, "deployment/shop/web");
    assert!(history.lost_seconds > Some(0.0) && history.reach.dropped_until.is_none());
    assert!(stored(&exposures).exposures.iter().all(|it| it.cause.as_ref() == "cache-thrash"));
    assert!(unpack(r#"{"version":2}"#).unwrap_err().to_string().contains("later release"));
}
