//! What goes wrong.

use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use super::History;
use crate::{
    aggregator::tests::{
        agent::{Fault, Rejects, Release},
        invariants::{Checked, Rule, require},
        replica::Replica,
    },
    config::{Config, Mode},
    model::{
        Cause,
        marks::{PAUSE_ANNOTATION, RETRY_ANNOTATION},
    },
    rebalance::view::Pod,
    rpc::v1,
};

fn fault(rng: &mut Rng) -> Fault {
    Fault {
        cause: rng.choice([Cause::CpuSteal, Cause::CpuSteal, Cause::SlowDisk]).unwrap(),
        loss: rng.choice([0.3, 0.4, 0.5, 0.95]).unwrap(),
        rhythm: rng.choice([None, None, None, Some((30, 20)), Some((40, 50))]).unwrap(),
    }
}

impl History {
    pub(super) fn first_troubles(&mut self) {
        let share = self.rng.choice([0.1, 0.2, 0.3, 0.5]).unwrap();
        for machine in self.machines.values_mut() {
            machine.fault = Some(fault(&mut self.rng)).filter(|_| self.rng.f64() < share);
            if self.rng.u8(..10) == 0 {
                machine.release = Release::Earlier;
            }
        }
        // One node alone is not allowed enough reports to leave a consumer far behind.
        let floods = self.rng.u8(..100) == 0;
        let (liars, lies) =
            if floods { (2, 150) } else { (1, self.rng.choice([0, 0, 0, 2]).unwrap()) };
        self.machines.values_mut().take(liars).for_each(|machine| machine.lies = lies);
    }

    /// Rollouts end, partywall's own too. Pauses, cordons and admission policies stay. Some faults
    /// end and one begins, so that there is work to get done.
    pub(super) fn calm_down(&mut self) {
        let busy = self.rng.choice(self.api.pods.values()).and_then(Pod::node_name);
        for (name, machine) in &mut self.machines {
            if Some(name) == busy.as_ref() {
                machine.fault = Some(fault(&mut self.rng));
            } else if self.rng.bool() {
                machine.fault = None;
            }
            machine.lies = 0;
            if machine.release == Release::Later {
                (machine.release, machine.agent) = (Release::This, None);
            }
        }
        self.workloads.by_name.values_mut().for_each(|workload| workload.is_broken = false);
        self.finish_as_a_later_release();
        for at in 0..self.replicas.len() {
            if self.replicas[at].only_observes() {
                self.replicas[at] = self.new_replica(at, 0);
            }
        }
        if self.rng.bool() {
            self.may_miss_a_successor = true;
            let retry = json!({ "metadata": { "annotations": { RETRY_ANNOTATION: "1" } } });
            self.machines.keys().for_each(|name| _ = self.api.patch_node(name, None, &retry));
        }
    }

    pub(super) fn trouble(&mut self) {
        let until = self.now + self.rng.u64(5..90);
        let name = self.rng.choice(self.machines.keys()).unwrap().clone();
        let at = self.rng.usize(..2);
        let is_up = self.api_down_until <= self.now;
        match self.rng.u8(..40) {
            0..5 => self.trouble_a_machine(&name, at, until),
            5..9 if is_up => self.trouble_a_node(&name, until),
            9..17 => self.trouble_a_replica(at, until),
            17 if is_up => {
                let workload = self.rng.choice(self.workloads.by_name.keys()).unwrap().clone();
                self.trouble_a_workload(&workload);
            }
            18 if is_up => self.trouble_the_ledger_or_the_versions(&name, at),
            19..23 => self.trouble_a_receiver(at, until),
            _ => {}
        }
    }

    pub(super) fn trouble_a_workload(&mut self, name: &str) {
        let workload = self.workloads.by_name.get_mut(name).unwrap();
        match self.rng.u8(..8) {
            0 | 1 => workload.scale_to(workload.replicas + 1),
            2 | 3 => workload.scale_to(workload.replicas.saturating_sub(1)),
            4 => workload.scale_to(0),
            kind => workload.roll_out(kind == 5),
        }
    }

    fn trouble_the_ledger_or_the_versions(&mut self, node: &str, at: usize) {
        match self.rng.u8(..8) {
            kind @ (0 | 1) => {
                self.count("ledger lost");
                self.progress.has_lost_the_ledger = true;
                self.api.ledgers[0].push(None);
                self.later_release.has_added_to_the_ledger = false;
                if kind == 1 {
                    self.replicas = (0..2).map(|at| self.new_replica(at, 0)).collect();
                }
            }
            2 => {
                self.count("observer");
                let config = Config { mode: Mode::Observe, ..self.config.clone() };
                self.replicas[at] =
                    Replica::start(&config, &mut self.api, self.now, 0, self.genesis, 0);
            }
            3 => {
                let machine = self.machines.get_mut(node).unwrap();
                (machine.release, machine.agent) = (Release::Later, None);
            }
            4 => self.direct_as_a_later_release(node),
            5 => self.begin_as_a_later_release(),
            _ => {}
        }
    }

    fn trouble_a_machine(&mut self, name: &str, replica: usize, until: u64) {
        let machine = self.machines.get_mut(name).unwrap();
        match self.rng.u8(..11) {
            0 | 1 => machine.fault = Some(fault(&mut self.rng)),
            2 | 3 => machine.fault = None,
            4 => machine.agent = None,
            5 => (machine.agent, machine.down_until) = (None, until + self.rng.u64(..150)),
            6 => machine.blind_until = until,
            7 => machine.cut_from_api_until = until,
            8 => machine.cut_from_replica_until[replica] = until,
            9 => {
                let whom = [Rejects::Nobody, Rejects::Aggregator, Rejects::Everyone];
                machine.rejects = self.rng.choice(whom).unwrap();
            }
            _ => {
                if let Some(agent) = machine.agent.as_mut().filter(|agent| !agent.has_jumped) {
                    (agent.clock, agent.has_jumped) = (agent.clock + Duration::from_hours(1), true);
                }
            }
        }
    }

    /// By operators and other controllers. Most changes are undone more often than they are made.
    fn trouble_a_node(&mut self, name: &str, until: u64) {
        let Some(node) = self.api.nodes.get(name) else { return };
        let is_on = self.rng.u8(..3) == 0;
        let patch = match self.rng.u8(..8) {
            0 => json!({ "spec": { "unschedulable": is_on } }),
            1 => {
                json!({ "status": { "conditions": [{ "type": "Ready", "status": if is_on { "False" } else { "True" } }] } })
            }
            2 | 5 => {
                json!({ "metadata": { "annotations": { PAUSE_ANNOTATION: is_on.to_string() } } })
            }
            3 | 4 => {
                let mut taints =
                    node.json["spec"]["taints"].as_array().cloned().unwrap_or_default();
                let effect = if is_on { "NoSchedule" } else { "PreferNoSchedule" };
                taints.push(json!({ "key": format!("t{}", self.now), "effect": effect }));
                json!({ "spec": { "taints": taints } })
            }
            6 => {
                let jump = self.rng.i64(-3600..3600);
                self.api.has_turned_its_clock_back |= jump < 0;
                self.may_miss_a_successor |= jump < 0;
                return self.api.wall_clock += jump;
            }
            _ => {
                // The Node comes back under its name: on the same machine, or on a new one.
                self.api.delete_node(name);
                self.may_miss_a_successor = true;
                let machine = self.machines.get_mut(name).unwrap();
                machine.absent_until = if is_on { until } else { 0 };
                if self.rng.bool() {
                    machine.agent = None;
                }
                return;
            }
        };
        self.api.patch_node(name, None, &patch);
    }

    fn trouble_a_replica(&mut self, at: usize, until: u64) {
        let replica = &mut self.replicas[at];
        match self.rng.u8(..16) {
            0 => self.api_down_until = until,
            1 => replica.cut_from_api_until = until,
            2 => replica.paused_until = until,
            3..8 => replica.usurps_until = until + 60,
            8..14 => replica.stale_until[self.rng.usize(..4)] = until,
            _ => {
                let lag = self.rng.choice([0, 2, 10]).unwrap();
                self.replicas[at] = self.new_replica(at, lag);
                self.replicas[at].stale_until = [if lag > 0 { until } else { 0 }; 4];
            }
        }
    }
}

/// A faulty agent sends nonsense, about its own node and about nodes that do not exist.
pub(super) fn lie(
    replica: &mut Replica,
    node: &str,
    times: usize,
    rng: &mut Rng,
    now: u64,
) -> Checked {
    if times == 0 {
        return Ok(());
    }
    let others = |replica: &Replica| {
        replica.nodes(now).into_iter().filter(|other| other.name != node).collect::<Vec<_>>()
    };
    let before = others(replica);
    for _ in 0..times {
        let finding = v1::Finding {
            cause: rng.i32(0..12),
            subject: format!("w0-{}", rng.u16(..)),
            severity: rng.choice([-1.0, 1e300]).unwrap(),
            evidence: [("used_cpus".to_owned(), rng.choice([f64::NAN, -3.0, 1e300]).unwrap())]
                .into(),
            ..v1::Finding::default()
        };
        let report =
            v1::Report { state: rng.i32(0..6), findings: vec![finding], ..v1::Report::default() };
        replica.hear(now, node, &report);
        replica.hear(now, &format!("nowhere-{}", rng.u32(..)), &report);
    }
    require(Rule::Isolation, others(replica) == before, || {
        format!("{node} has changed another node")
    })
}
