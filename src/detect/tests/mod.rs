//! Synthetic nodes, through the whole monitor. Real recordings are in the integration tests.

mod calm_pods;
mod cpu;
mod disks;
mod pauses;
mod pods;
mod properties;
mod simulated_disk;
mod slow_disks;
mod speed;
mod ssds;
mod uneven_work;
mod week;

use std::{sync::Arc, time::Duration};

use super::{
    Burst, CpuTime, Disk, DiskHealth, IoWork, Lateness, Monitor, NodeFacts, SavedBaselines,
    SavedVerdict,
    counters::Counters,
    neighbours::{CpuRates, DiskRates},
    rates::Rates,
    stall::{StallCounters, StallTime},
};
use crate::{
    config::Config,
    model::{Cause, DiskRole, Finding, Guidance, Health, Moment, Signal, State},
};

struct Node {
    monitor: Monitor,
    now: Moment,
}

impl Node {
    fn new() -> Self {
        Self { monitor: Monitor::new(&Config::default(), 0), now: Moment::START }
    }

    fn restarted(&self) -> Self {
        let mut next = Self::new();
        let status = self.monitor.status();
        let baselines = status.baselines.annotation().map(|it| SavedBaselines::parse(&it).unwrap());
        let verdict = SavedVerdict::parse(&status.saved.annotation()).unwrap();
        next.monitor.adopt(&verdict, baselines.unwrap_or_default());
        next
    }

    fn second(&mut self, rates: &Rates) -> &[Finding] {
        self.now = self.now + Duration::from_secs(1);
        self.monitor.observe(self.now, rates);
        &self.monitor.status().report.findings
    }

    /// Returns the findings of the last second, as `cause subject`.
    fn pass(&mut self, seconds: u32, rates: &Rates) -> Vec<String> {
        (1..seconds).for_each(|_| _ = self.second(rates));
        self.second(rates)
            .iter()
            .map(|found| format!("{} {}", found.cause, found.subject))
            .collect()
    }

    #[track_caller]
    fn pass_unaccused(&mut self, seconds: u32, rates: &Rates) {
        for second in 0..seconds {
            let findings = self.second(rates);
            assert!(!findings.iter().any(|found| found.cause.breaches()), "{second}: {findings:?}");
        }
    }

    fn state(&self) -> State {
        self.monitor.status().report.verdict.state
    }

    fn finding(&self, cause: Cause) -> &Finding {
        self.monitor.status().report.findings.iter().find(|found| found.cause == cause).unwrap()
    }
}

/// Groups of CPUs, as how many, their busy share and their stolen share.
fn cpus(groups: &[(u32, f64, f64)]) -> Rates {
    let times = groups.iter().flat_map(|&(count, busy, steal)| {
        (0..count).map(move |_| CpuTime {
            busy,
            steal,
            idle: (1.0 - busy - steal).max(0.0),
            capacity: 1.0,
        })
    });
    let (all, each) = (Some(times.clone().sum()), (0..).zip(times).collect());
    let cpu = CpuRates {
        all,
        each,
        has_steal_column: true,
        steal_reported: true,
        context_switches: None,
    };
    Rates { cpu, ..Rates::default() }
}

/// One second of reads that arrive at random, on a device that serves them side by side.
fn reads(iops: f64, kib: f64, ms: f64) -> IoWork {
    let time = iops * ms / 1e3;
    IoWork {
        span: 1.0,
        reads: iops,
        read_bytes: iops * kib * 1024.0,
        read_time: time,
        busy_time: 1.0 - (-time).exp(),
        queue_time: time,
        ..IoWork::default()
    }
}

fn disk(name: &str, role: DiskRole, work: IoWork) -> DiskRates {
    let disk = Disk {
        name: name.into(),
        account: name.into(),
        role,
        model: Some("m".into()),
        raid_set: None,
        serial: Some("1".into()),
        sectors: Some(100),
        is_unmounted: false,
        may_be_the_nodes: false,
    };
    DiskRates {
        disk: Arc::new(disk),
        work: Some(work),
        in_flight: 0,
        health: DiskHealth::default(),
    }
}

fn on_disk(work: IoWork) -> Rates {
    Rates { disks: vec![disk("sda", DiskRole::System, work)], ..Rates::default() }
}

#[test]
fn a_version_1_verdict_keeps_its_episode_and_what_its_disk_had_learned() {
    let stored = include_str!("verdict-v1.json").trim();
    let saved = SavedVerdict::parse(stored).unwrap();
    let mut node = Node::new();
    node.monitor.adopt(&saved, SavedBaselines::default());
    for _ in 0..2 {
        assert_eq!(node.pass(600, &on_disk(reads(200.0, 4.0, 8.0))), ["slow-disk sda"]);
        assert!(node.finding(Cause::SlowDisk).message.contains("at this load is 0.50 ms"));
        let now = &node.monitor.status().saved;
        assert_eq!((now.state, &now.episode), (State::Breached, &saved.episode));
        node = node.restarted();
    }
    assert_eq!(SavedVerdict::parse(&stored.replace(r#""version":1"#, r#""version":2"#)), None);
    assert_eq!(SavedVerdict::parse(&stored.replace("slow-disk", "ssd-full")), None);
}

#[test]
fn damaged_baselines_accuse_no_disk() {
    let stored = include_str!("baselines-v1.json").trim();
    let run = r#""sustained":{"span":0.0,"reads":9.0,"readBytes":36864.0,"readTime":9.0,"busyTime":1.0},"usual""#;
    let damaged = stored.replace(r#""busy":["#, r#""busy":[-"#).replace(r#""usual""#, run);
    let mut node = Node::new();
    node.monitor.adopt(&SavedVerdict::default(), SavedBaselines::parse(&damaged).unwrap());
    node.pass_unaccused(120, &on_disk(reads(200.0, 4.0, 80.0)));
}

#[test]
fn version_1_baselines_are_adopted_whole() {
    let stored = include_str!("baselines-v1.json").trim();
    let mut node = Node::new();
    node.monitor.adopt(&SavedVerdict::default(), SavedBaselines::parse(stored).unwrap());
    assert_eq!(node.pass(10, &on_disk(reads(200.0, 4.0, 8.0))), ["slow-disk sda"]);
    let json = |text: &str| text.parse::<serde_json::Value>().unwrap();
    assert_eq!(json(&node.monitor.status().baselines.annotation().unwrap()), json(stored));
    assert_eq!(SavedBaselines::parse(&stored.replace(r#""version":1"#, r#""version":2"#)), None);
}

#[test]
fn the_disk_of_an_emptied_host_is_judged_by_whatever_work_is_left() {
    let (slow_trickle, usual_trickle) = (reads(3.0, 4.0, 8.0), reads(3.0, 4.0, 0.5));
    for (work, health, state) in [
        (slow_trickle, Health::StillBad, State::Probation),
        (reads(0.0, 4.0, 0.0), Health::Unknown, State::Probation),
        (usual_trickle, Health::Unknown, State::Ok),
    ] {
        let mut node = Node::new();
        node.pass(300, &on_disk(reads(200.0, 4.0, 0.5)));
        node.pass(90, &on_disk(reads(200.0, 4.0, 8.0)));
        let emptied_episode = Some(node.monitor.status().saved.episode.clone().unwrap().id);
        node.monitor.handle_guidance(Some(Guidance { emptied_episode, ..<_>::default() }));
        node.pass(2000, &on_disk(work));
        let report = &node.monitor.status().report;
        assert_eq!((report.health, node.state()), (health, state));
        assert_eq!(report.is_still_bad(), state == State::Probation);
    }
}

#[test]
fn an_agent_drops_an_episode_that_only_a_later_release_can_judge() {
    let stored = include_str!("verdict-v1.json").replace("slow-disk", "cache-thrash");
    let saved = SavedVerdict::parse(&stored).unwrap();
    assert_eq!(saved.cause().unwrap().to_string(), "cache-thrash");
    let mut node = Node::new();
    node.monitor.adopt(&saved, SavedBaselines::default());
    node.pass(20, &cpus(&[(4, 0.5, 0.0)]));
    assert_eq!(node.state(), State::Ok);
}
