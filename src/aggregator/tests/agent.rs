//! A machine and its agent.

use std::time::Duration;

use serde_json::Value;

use super::{
    api::{Api, NodeObject},
    workloads::{Habit, NEEDED_MILLICORES, Workloads},
};
use crate::{
    config::Config,
    detect::{Assessment, Judge, Loss, RepelTimer, Status, wanted_marks},
    model::{Cause, Finding, Moment, Report, Resource, Signal, Victim},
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
    judge: Judge,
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

    pub(super) fn losses(
        &self,
        name: &str,
        api: &Api,
        workloads: &Workloads,
        now: u64,
    ) -> Vec<Loss> {
        if let Some(Fault { cause, loss, rhythm }) = self.host_fault(name, api, workloads) {
            if rhythm.is_some_and(|(on, off)| now % (on + off) >= on) {
                return Vec::new();
            }
            let finding = Finding::new(cause, "cpu", 2.0, String::new());
            return vec![Loss { finding, ratio: Some(loss) }];
        }
        let running = || api.pods_on(name).filter(|pod| !pod.terminating);
        let noisy = running().filter(|pod| workloads.habit_of(pod) == Habit::Noisy);
        let loss = |uid| Loss {
            finding: Finding::new(Cause::NoisyPod, uid, 2.0, String::new())
                .figure("used_cpus", 0.6),
            ratio: Some(0.5),
        };
        noisy.filter(|_| running().count() > 1).map(|pod| loss(&pod.uid)).collect()
    }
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

    /// `losses` is `None` while it is blind. `node` is `None` while it cannot be read.
    pub(super) fn sample(
        &mut self,
        seconds: u64,
        losses: Option<Vec<Loss>>,
        node: Option<&NodeObject>,
    ) {
        self.clock = self.clock + Duration::from_secs(seconds);
        self.samples += 1;
        if let Some(node) = node.filter(|_| !self.has_adopted) {
            self.judge.adopt(&node.own.saved_verdict(self.samples.into()));
            self.has_adopted = true;
        }
        let warming_up = self.samples <= 2;
        self.is_blind = losses.is_none() || warming_up;
        let mut seen = Assessment {
            usable: losses.is_some(),
            healthy: losses.as_ref().is_some_and(Vec::is_empty).then_some(true),
            blind_spots: if losses.is_some() {
                Vec::new()
            } else {
                vec![Signal::Steal, Signal::Probe]
            },
            losses: losses.filter(|_| !warming_up).unwrap_or_default(),
            warming_up,
            ..Assessment::default()
        };
        seen.findings = seen.losses.iter().map(|loss| loss.finding.clone()).collect();
        self.judge.observe(self.clock, &seen);
        let (verdict, harm) = (self.judge.verdict(), self.judge.harm());
        let report = Report { verdict, harm, findings: seen.findings, ..Report::default() };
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
