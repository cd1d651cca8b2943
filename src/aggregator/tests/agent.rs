//! A machine and its agent.

use std::time::Duration;

use serde_json::Value;

use super::{
    api::{Api, NodeObject},
    workloads::{Habit, Workloads, owner},
};
use crate::{
    config::Config,
    detect::{Assessment, Judge, Loss, RepelTimer, Status, wanted_marks},
    model::{Cause, Finding, Moment, Report, Signal},
};

/// Each `_until` is a second of the history.
#[derive(Default)]
pub(super) struct Machine {
    /// Its Node, as the kubelet registers it.
    pub template: Value,
    pub fault: Option<Cause>,
    pub agent: Option<Agent>,
    pub down_until: u64,
    pub absent_until: u64,
    pub blind_until: u64,
    pub cut_from_api_until: u64,
    pub cut_from_replica_until: [u64; 2],
    /// How many nonsensical reports it sends in a tick.
    pub lies: usize,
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
    pub(super) fn findings(&self, name: &str, api: &Api, workloads: &Workloads) -> Vec<Finding> {
        if let Some(cause) = self.fault {
            return vec![Finding::new(cause, "cpu", 2.0, String::new())];
        }
        let running = || api.pods_on(name).filter(|pod| !pod.terminating);
        let noisy = running().filter(|pod| workloads.by_uid[owner(pod)].habit == Habit::Noisy);
        let finding =
            |uid| Finding::new(Cause::NoisyPod, uid, 2.0, String::new()).figure("used_cpus", 0.6);
        noisy.filter(|_| running().count() > 1).map(|pod| finding(&pod.uid)).collect()
    }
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

    /// `findings` is `None` while it is blind. `node` is `None` while it cannot be read.
    pub(super) fn sample(
        &mut self,
        seconds: u64,
        findings: Option<Vec<Finding>>,
        node: Option<&NodeObject>,
    ) {
        self.clock = self.clock + Duration::from_secs(seconds);
        self.samples += 1;
        if let Some(node) = node.filter(|_| !self.has_adopted) {
            self.judge.adopt(&node.own.saved_verdict(self.samples.into()));
            self.has_adopted = true;
        }
        let warming_up = self.samples <= 2;
        self.is_blind = findings.is_none() || warming_up;
        let mut seen = Assessment {
            usable: findings.is_some(),
            healthy: findings.as_ref().is_some_and(Vec::is_empty).then_some(true),
            blind_spots: if findings.is_some() {
                Vec::new()
            } else {
                vec![Signal::Steal, Signal::Probe]
            },
            findings: findings.filter(|_| !warming_up).unwrap_or_default(),
            warming_up,
            ..Assessment::default()
        };
        let loss = |finding: &Finding| Loss { finding: finding.clone(), ratio: Some(0.5) };
        seen.losses = seen.findings.iter().map(loss).collect();
        self.judge.observe(self.clock, &seen);
        let report =
            Report { verdict: self.judge.verdict(), findings: seen.findings, ..Report::default() };
        self.status = Status { report, saved: self.judge.saved(), warming_up, ..Status::default() };
    }

    pub(super) fn patch(&mut self, node: &NodeObject, config: &Config) -> Option<Value> {
        let steering = self.repel.apply(self.clock, node.own.steering());
        node.own.patch_for(&wanted_marks(&self.status, &steering, config.mode))
    }
}
