//! A machine and its agent.

use std::time::Duration;

use serde_json::Value;

use super::{
    api::{Api, NodeObject},
    workloads::{Habit, NEEDED_MILLICORES, Workloads, owner},
};
use crate::{
    config::Config,
    detect::{Assessment, Judge, Loss, RepelTimer, Status, wanted_marks},
    model::{Cause, Finding, Health, Moment, Report, Resource, Signal, Victim},
    rebalance::view::Pod,
};

/// Each `_until` is a second of the history.
#[derive(Default)]
pub(super) struct Machine {
    /// Its Node, as the kubelet registers it.
    pub template: Value,
    pub fault: Option<Fault>,
    /// Whose patches of its Node an admission policy rejects.
    pub rejects: Rejects,
    pub release: Release,
    pub agent: Option<Agent>,
    pub down_until: u64,
    pub absent_until: u64,
    pub blind_until: u64,
    pub cut_from_api_until: u64,
    pub cut_from_replica_until: [u64; 2],
    /// How many nonsensical reports it sends in a tick.
    pub lies: usize,
    /// When its replacer first saw a request for it.
    pub requested_at: Option<u64>,
    /// It did harm until the last of its work left it under quarantine.
    pub was_emptied: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Fault {
    pub cause: Cause,
    /// The share of its time that work loses.
    pub loss: f64,
    /// The seconds for which it lasts, and then stays away.
    pub rhythm: Option<(u64, u64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Rejects {
    #[default]
    Nobody,
    Aggregator,
    Everyone,
}

/// Of the agent.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Release {
    /// Its reports tell of no harm.
    Earlier,
    #[default]
    This,
    /// It has another word for steal.
    Later,
}

pub(super) struct Agent {
    pub judge: Judge,
    repel: RepelTimer,
    pub clock: Moment,
    pub has_jumped: bool,
    samples: u32,
    has_adopted: bool,
    pub status: Status,
    /// The last sample had no usable signal.
    pub is_blind: bool,
}

impl Machine {
    /// Its own, or one that a pod has brought.
    pub(super) fn host_fault(&self, name: &str, api: &Api, workloads: &Workloads) -> Option<Fault> {
        self.fault.or_else(|| {
            let carried = Fault { cause: Cause::SlowDisk, loss: 0.5, rhythm: None };
            let mut running = api.pods_on(name).filter(|pod| !pod.terminating);
            running.any(|pod| workloads.habit_of(pod) == Habit::CarriesTheFault).then_some(carried)
        })
    }

    /// The fault that work, or a test, would meet now.
    pub(super) fn fault_at(
        &self,
        name: &str,
        api: &Api,
        workloads: &Workloads,
        now: u64,
    ) -> Option<Fault> {
        let fault = self.host_fault(name, api, workloads)?;
        fault.rhythm.is_none_or(|(on, off)| now % (on + off) < on).then_some(fault)
    }

    pub(super) fn losses(
        &self,
        name: &str,
        api: &Api,
        workloads: &Workloads,
        now: u64,
    ) -> Vec<Loss> {
        if self.host_fault(name, api, workloads).is_some() {
            // Harm follows load. Only an SSD tells of its fault by itself.
            let harms =
                |fault: &Fault| fault.cause == Cause::FailingSsd || has_work(name, api, workloads);
            let loss = |Fault { cause, loss, .. }| Loss {
                finding: Finding::new(cause, "cpu", 2.0, String::new()),
                ratio: Some(loss),
            };
            return Vec::from_iter(
                self.fault_at(name, api, workloads, now).filter(harms).map(loss),
            );
        }
        let running = || api.pods_on(name).filter(|pod| !pod.terminating);
        let noisy = running().filter(|pod| workloads.habit_of(pod) == Habit::Noisy);
        let loss = |pod: &Pod| {
            let mut finding = Finding::new(Cause::NoisyPod, &pod.uid, 2.0, String::new());
            if fills_the_disk(pod) {
                let others = running().filter(|other| other.uid != pod.uid);
                let victim = |other: &Pod| Victim {
                    uid: other.uid.clone(),
                    pod: None,
                    resource: Resource::Io,
                    stall_ratio: 0.5,
                };
                finding.victims = others.map(victim).collect();
            } else {
                finding = finding.figure("used_cpus", 0.6);
            }
            Loss { finding, ratio: Some(0.5) }
        };
        noisy.filter(|_| running().count() > 1).map(loss).collect()
    }
}

/// Half of the noisy workloads do. The others take CPU.
fn fills_the_disk(pod: &Pod) -> bool {
    owner(pod).bytes().last().is_some_and(|digit| digit % 2 == 0)
}

pub(super) fn has_work(name: &str, api: &Api, workloads: &Workloads) -> bool {
    api.pods_on(name)
        .any(|pod| !matches!(workloads.habit_of(pod), Habit::Daemon | Habit::Placeholder))
}

/// What one sample has met.
pub(super) struct Met {
    pub losses: Vec<Loss>,
    pub has_work: bool,
    /// A burst would find steal.
    pub is_stolen: bool,
}

/// Findings that breach no node.
pub(super) fn starved_pods(name: &str, api: &Api, workloads: &Workloads) -> Vec<Finding> {
    let starved = api.pods_on(name).filter(|pod| workloads.is_starved(pod));
    let finding = |pod: &Pod| {
        let uid = pod.uid.clone();
        let victim = Victim { uid, pod: None, resource: Resource::Cpu, stall_ratio: 0.5 };
        let finding = Finding::new(Cause::StarvedPod, &pod.uid, 2.0, String::new());
        Finding {
            victims: vec![victim],
            ..finding.figure("needed_cpus", NEEDED_MILLICORES as f64 / 1e3)
        }
    };
    starved.map(finding).collect()
}

impl Agent {
    pub(super) fn start(config: &Config, seed: u64) -> Self {
        let judge = Judge::new(config, seed);
        let status = Status { warming_up: true, ..Status::default() };
        Self {
            judge,
            repel: RepelTimer::default(),
            clock: Moment::START,
            has_jumped: false,
            samples: 0,
            has_adopted: false,
            status,
            is_blind: true,
        }
    }

    /// `met` is `None` while it is blind. `node` is `None` while it cannot be read.
    pub(super) fn sample(&mut self, seconds: u64, met: Option<Met>, node: Option<&NodeObject>) {
        self.clock = self.clock + Duration::from_secs(seconds);
        self.samples += 1;
        if let Some(node) = node
            && !self.has_adopted
        {
            self.judge.adopt(&node.own.saved_verdict(self.samples.into()));
            self.has_adopted = true;
        }
        let warming_up = self.samples <= 2;
        self.is_blind = met.is_none() || warming_up;
        let mut seen = Assessment { warming_up, ..Assessment::default() };
        [Signal::Steal, Signal::Probe]
            .into_iter()
            .for_each(|it| seen.note_signal(it, met.is_some()));
        if let Some(Met { losses, has_work, is_stolen }) = met {
            let bursts = self.judge.cause_to_test() == Some(Cause::CpuSteal);
            let takes_work = self
                .judge
                .episode()
                .is_some_and(|it| matches!(it.cause, Cause::CpuSteal | Cause::SlowDisk));
            seen.health = match (bursts, losses.is_empty()) {
                (true, _) if is_stolen => Health::StillBad,
                (_, true) if bursts || has_work || !takes_work => Health::Well,
                _ => Health::Unknown,
            };
            seen.losses = if warming_up { Vec::new() } else { losses };
        }
        seen.findings = seen.losses.iter().map(|loss| loss.finding.clone()).collect();
        self.judge.observe(self.clock, &seen);
        let mut report = Report { findings: seen.findings, ..Report::default() };
        self.judge.describe(&mut report);
        self.status = Status { report, saved: self.judge.saved(), warming_up, ..Status::default() };
    }

    pub(super) fn patch(
        &mut self,
        node: &NodeObject,
        config: &Config,
        release: Release,
    ) -> Option<Value> {
        let steering = self.repel.apply(self.clock, node.own.steering());
        let mut patch = node.own.patch_for(&wanted_marks(&self.status, &steering, config.mode))?;
        if release == Release::Later
            && let Some(cause) = patch.pointer_mut("/metadata/labels/partywall.io~1cause")
            && cause == "cpu-steal"
        {
            *cause = "cache-thrash".into();
        }
        Some(patch)
    }
}
