//! What replaces a pool's machines, and adds one for a placeholder.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    agent::{Fault, Machine},
    api::Api,
};
use crate::{model::Cause, rebalance::view::NodeClaim};

const SECONDS_TO_CORDON: u64 = 20;
const SECONDS_TO_DELETE: u64 = 40;
const SECONDS_TO_BOOT: u64 = 30;
const MOST_ADDED: usize = 2;

#[derive(Default)]
pub(super) struct Providers {
    pub by_pool: BTreeMap<String, Provider>,
}

pub(super) struct Provider {
    pub is_karpenter: bool,
    pub replacer: Replacer,
    successor: Successor,
    added: usize,
    /// By the id of its operation, when each replacement was first seen in the ledger.
    pub turns: BTreeMap<u64, u64>,
    /// Machines that have replaced another, and are bad too.
    pub bad_successors: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Replacer {
    Works,
    /// It is installed, and not set up to heed a request.
    Ignores,
    Absent,
}

#[derive(Clone, Copy)]
enum Successor {
    Good,
    Bad,
    NeverComes,
}

impl Provider {
    pub(super) fn draw(rng: &mut Rng) -> Self {
        use {Replacer::*, Successor::*};
        let is_karpenter = rng.u8(..5) == 0;
        let other = if is_karpenter { Works } else { Absent };
        Self {
            is_karpenter,
            replacer: rng.choice([Works, Works, Works, Works, Ignores, other]).unwrap(),
            successor: rng.choice([Good, Good, Bad, NeverComes]).unwrap(),
            added: 0,
            turns: BTreeMap::new(),
            bad_successors: BTreeSet::new(),
        }
    }

    /// A Node, as its kubelet registers it.
    pub(super) fn node(&self, pool: &str, name: &str, zone: &str) -> Value {
        let key = if self.is_karpenter { "karpenter.sh/nodepool" } else { "agentpool" };
        let labels = json!({ key: pool, "host": name, "topology.kubernetes.io/zone": zone });
        let mut metadata = json!({ "name": name, "labels": labels });
        if self.is_karpenter {
            metadata["ownerReferences"] = json!([{ "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "name": name, "uid": name }]);
        } else if self.replacer != Replacer::Absent {
            metadata["annotations"] = json!({ "cluster.x-k8s.io/machine": name });
        }
        let ready = json!({ "type": "Ready", "status": "True" });
        let status = json!({ "allocatable": { "cpu": "4", "pods": "110" }, "conditions": [ready] });
        json!({ "metadata": metadata, "status": status })
    }

    /// With a margin, since the ledger's time stands still in an outage.
    pub(super) fn turns_in_the_hour_to(&self, now: u64) -> usize {
        self.turns.values().filter(|at| now - **at < 3600 + 600).count()
    }
}

impl Providers {
    /// A successor takes the name of the node that it replaces.
    pub(super) fn replace(
        &mut self,
        api: &mut Api,
        machines: &mut BTreeMap<String, Machine>,
        now: u64,
    ) {
        for (name, machine) in machines {
            let Some(node) = api.node(name).cloned() else {
                machine.requested_at = None;
                continue;
            };
            let provider = self.by_pool.get_mut(&node.pool).unwrap();
            let has_begun = machine.requested_at.is_some_and(|at| now - at >= SECONDS_TO_CORDON);
            let is_requested = api.catalogue.has_a_replacement_request(&node);
            if provider.is_karpenter {
                let is_disrupted = has_begun && provider.replacer == Replacer::Works;
                api.put_node_claim(
                    name,
                    NodeClaim { is_requested, is_drifted: is_requested, is_disrupted },
                );
            }
            if provider.replacer != Replacer::Works || !is_requested && !has_begun {
                machine.requested_at = None;
            } else if now - *machine.requested_at.get_or_insert(now) >= SECONDS_TO_DELETE {
                api.delete_node(name);
                *machine = Machine { template: machine.template.clone(), ..Machine::default() };
                machine.absent_until = now + SECONDS_TO_BOOT;
                match provider.successor {
                    Successor::Good => {}
                    Successor::Bad => {
                        machine.fault =
                            Some(Fault { cause: Cause::CpuSteal, loss: 0.5, rhythm: None });
                        provider.bad_successors.insert(name.clone());
                    }
                    Successor::NeverComes => machine.absent_until = u64::MAX,
                }
            } else if has_begun {
                api.patch_node(name, None, &json!({ "spec": { "unschedulable": true } }));
            }
        }
    }

    /// Adds a machine for a placeholder that has waited. Returns its pool.
    pub(super) fn autoscale(
        &mut self,
        api: &Api,
        machines: &mut BTreeMap<String, Machine>,
    ) -> Option<String> {
        let waiting =
            api.pods.values().filter(|pod| pod.stands_for.is_some() && pod.node.is_none());
        let placeholder = waiting
            .filter(|pod| api.wall_clock - pod.created >= 20)
            .min_by_key(|pod| pod.created)?;
        let wanted = placeholder.rules.node_affinity.as_ref()?;
        let (pool, provider) = self.by_pool.iter_mut().find(|(pool, provider)| {
            let template = crate::cluster::OwnNode::of(&provider.node(pool, "new", "x"));
            provider.added < MOST_ADDED && wanted.admits(&template.project())
        })?;
        provider.added += 1;
        let name = format!("{pool}-new{}", provider.added);
        let template = provider.node(pool, &name, "x");
        machines.insert(name, Machine { template, ..Machine::default() });
        Some(pool.clone())
    }
}
