//! Pods are read only when their parent cgroup has something to explain, and none is named later
//! for that.

use super::*;
use crate::detect::neighbours::{CpuCounters, PodCounters, PodsReading, Ticks};

#[derive(Clone, Copy)]
struct Host {
    cpus: u32,
    pods: usize,
    shows_the_parent: bool,
    /// From this second, the first pod fills one CPU and the second waits for it.
    onset: u64,
    stall: f64,
}

impl Host {
    /// The other CPUs are half busy, and the kernel's average weighs them so.
    fn counters(self, second: u64) -> Counters {
        let late = second.saturating_sub(self.onset);
        let ticks = |busy| Ticks { busy, idle: 100 * second - busy, steal: Some(1) };
        let each: Vec<_> = (0..self.cpus)
            .map(|cpu| (cpu, ticks(50 * second + if cpu == 0 { 50 * late } else { 0 })))
            .collect();
        let sum = |of: fn(&Ticks) -> u64| each.iter().map(|(_, ticks)| of(ticks)).sum();
        let all = Ticks { busy: sum(|it| it.busy), idle: sum(|it| it.idle), steal: Some(1) };
        let pressure = stalls(late, self.stall / (0.5 + f64::from(self.cpus) / 2.0));
        Counters {
            at: Moment::START + Duration::from_secs(second),
            cpu: Some(CpuCounters { all, each, context_switches: None }),
            pressure,
            pressure_of_pods: if self.shows_the_parent { pressure } else { [None; 3] },
            ..Counters::default()
        }
    }

    fn pods(self, second: u64) -> Vec<PodCounters> {
        let late = second.saturating_sub(self.onset);
        let background = f64::from(self.cpus - 1) / 2.0 / (self.pods - 2) as f64;
        let pod = |at: usize| {
            let (request, cpu_seconds, stall) = match at {
                0 => (0.1, 0.4 * second as f64 + 0.5 * late as f64, 0.0),
                1 => (0.1, 0.1 * second as f64, self.stall),
                _ => (1.0, background * second as f64, 0.0),
            };
            PodCounters {
                uid: format!("{at:04}").into(),
                cpu_request: Some(request),
                cpu_micros: 1 + (1e6 * cpu_seconds) as u64,
                stalls: stalls(late, stall),
                ..PodCounters::default()
            }
        };
        (0..self.pods).map(pod).collect()
    }

    /// Returns how often the pods were read before the onset, and the seconds until one was named.
    fn run(self) -> (u32, u64) {
        let (mut monitor, mut readings) = (Monitor::new(&Config::default(), 0), 0);
        for second in 0..self.onset + 600 {
            let mut counters = self.counters(second);
            if monitor.extras_for(&counters).pods.is_some() {
                counters.pods = Some(PodsReading { at: counters.at, pods: self.pods(second) });
                readings += u32::from(second <= self.onset);
            }
            monitor.sample(counters);
            if monitor.status().report.findings.iter().any(|it| it.cause == Cause::NoisyPod) {
                return (readings, second - self.onset);
            }
        }
        panic!("no pod was named");
    }
}

fn stalls(seconds: u64, cpu_ratio: f64) -> [Option<StallCounters>; 3] {
    [cpu_ratio, 0.0, 0.0].map(|ratio| {
        let micros = (1e6 * ratio * seconds as f64) as u64;
        Some(StallCounters { some_micros: micros, full_micros: Some(micros) })
    })
}

#[test]
fn a_calm_host_reads_its_pods_twice_and_names_an_offender_as_soon_as_a_timer_would() {
    for (cpus, pods) in [(2, 10), (8, 30), (32, 110), (192, 250), (192, 1000)] {
        for stall in [0.27, 0.5, 0.9] {
            let delays = |shows_the_parent| {
                let mut seconds = 0;
                // The timer's delay depends on where in its period the trouble begins.
                for onset in (200..280).step_by(7) {
                    let (readings, delay) =
                        Host { cpus, pods, shows_the_parent, onset, stall }.run();
                    assert_eq!(readings == 2, shows_the_parent, "{cpus} CPUs: {readings}");
                    seconds += delay;
                }
                seconds
            };
            let [by_the_parent, by_the_timer] = [true, false].map(delays);
            assert!(
                by_the_parent <= by_the_timer,
                "{cpus} {stall}: {by_the_parent} {by_the_timer}"
            );
        }
    }
}

#[test]
fn pods_that_were_all_replaced_during_a_calm_leave_no_blind_spot() {
    let host = Host { cpus: 8, pods: 30, shows_the_parent: true, onset: 300, stall: 0.5 };
    let mut monitor = Monitor::new(&Config::default(), 0);
    for second in 0..320 {
        let mut counters = host.counters(second);
        if monitor.extras_for(&counters).pods.is_some() {
            let mut pods = host.pods(second);
            pods.iter_mut().for_each(|it| it.uid = format!("{}-{}", second / 100, it.uid).into());
            counters.pods = Some(PodsReading { at: counters.at, pods });
        }
        monitor.sample(counters);
        let is_blind = monitor.status().report.blind_spots.contains(&Signal::PodPressure);
        assert_eq!(is_blind, second == 0, "at {second}");
    }
    assert_eq!(monitor.status().report.findings[0].subject, "3-0000");
}
