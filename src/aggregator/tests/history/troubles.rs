//! What goes wrong.

use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use super::History;
use crate::{
    aggregator::tests::{
        invariants::{Checked, require},
        replica::Replica,
    },
    model::{Cause, marks::PAUSE_ANNOTATION},
    rpc::v1,
};

const HOST_CAUSES: [Cause; 3] = [Cause::CpuSteal, Cause::CpuSteal, Cause::SlowDisk];

impl History {
    pub(super) fn first_troubles(&mut self) {
        let share = self.rng.choice([0.1, 0.2, 0.3, 0.5]).unwrap();
        for machine in self.machines.values_mut() {
            machine.fault = self.rng.choice(HOST_CAUSES).filter(|_| self.rng.f64() < share);
        }
        // One node alone is not allowed enough reports to leave a consumer far behind.
        let floods = self.rng.u8(..100) == 0;
        let (liars, lies) =
            if floods { (2, 150) } else { (1, self.rng.choice([0, 0, 0, 2]).unwrap()) };
        self.machines.values_mut().take(liars).for_each(|machine| machine.lies = lies);
    }

    pub(super) fn trouble(&mut self) {
        let until = self.now + self.rng.u64(5..90);
        let name = self.rng.choice(self.machines.keys()).unwrap().clone();
        let at = self.rng.usize(..2);
        match self.rng.u8(..8) {
            0 => self.trouble_a_machine(&name, at, until),
            1 => self.trouble_a_node(&name, until),
            2 | 3 => self.trouble_a_replica(at, until),
            _ => {}
        }
    }

    fn trouble_a_machine(&mut self, name: &str, replica: usize, until: u64) {
        let machine = self.machines.get_mut(name).unwrap();
        match self.rng.u8(..10) {
            0 | 1 => machine.fault = self.rng.choice(HOST_CAUSES),
            2 | 3 => machine.fault = None,
            4 => machine.agent = None,
            5 => (machine.agent, machine.down_until) = (None, until + self.rng.u64(..150)),
            6 => machine.blind_until = until,
            7 => machine.cut_from_api_until = until,
            8 => machine.cut_from_replica_until[replica] = until,
            _ => {
                if let Some(agent) = machine.agent.as_mut().filter(|agent| !agent.has_jumped) {
                    (agent.clock, agent.has_jumped) = (agent.clock + Duration::from_hours(1), true);
                }
            }
        }
    }

    /// By operators and other controllers. Most changes are undone more often than they are made.
    fn trouble_a_node(&mut self, name: &str, until: u64) {
        let Some(node) = self.api.nodes.get(name).filter(|_| self.api_down_until <= self.now)
        else {
            return;
        };
        let is_on = self.rng.u8(..3) == 0;
        let patch = match self.rng.u8(..8) {
            0 => json!({ "spec": { "unschedulable": is_on } }),
            1 => {
                json!({ "status": { "conditions": [{ "type": "Ready", "status": if is_on { "False" } else { "True" } }] } })
            }
            2 => json!({ "metadata": { "annotations": { PAUSE_ANNOTATION: is_on.to_string() } } }),
            3 | 4 => {
                let mut taints =
                    node.json["spec"]["taints"].as_array().cloned().unwrap_or_default();
                let effect = if is_on { "NoSchedule" } else { "PreferNoSchedule" };
                taints.push(json!({ "key": format!("t{}", self.now), "effect": effect }));
                json!({ "spec": { "taints": taints } })
            }
            5 => {
                let workload = self.rng.choice(self.workloads.by_uid.values_mut()).unwrap();
                return workload.replicas += 1;
            }
            6 => return self.workloads.wall_clock += self.rng.i64(-3600..3600),
            _ => {
                // The Node comes back under its name: on the same machine, or on a new one.
                self.api.delete_node(name);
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
            0 => self.api_down_until = self.now + self.rng.u64(5..40),
            1 => replica.cut_from_api_until = until,
            2 => replica.paused_until = until,
            3..8 => replica.usurps_until = until + 60,
            8..14 => replica.stale_until[self.rng.usize(..3)] = until,
            _ => {
                let lag = self.rng.choice([0, 2, 10]).unwrap();
                self.replicas[at] = self.new_replica(at, lag);
                self.replicas[at].stale_until = [if lag > 0 { until } else { 0 }; 3];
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
    require(9, others(replica) == before, || format!("{node} has changed another node"))
}
