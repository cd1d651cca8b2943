//! The invariants of `docs/rebalancing.md`, by number. They are judged from what reaches the API
//! server, with arithmetic of their own.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    api::{Api, NodeObject},
    config,
    replica::Replica,
    workloads::{fits, owner},
};
use crate::{
    model::{Directive, Hardness, State, marks::TAINT_KEY},
    rebalance::{Action, Plan, execute::Eviction, view::Node},
};

#[derive(Debug)]
pub(super) struct Violation {
    pub invariant: u8,
    pub what: String,
}

pub(super) type Checked = Result<(), Violation>;

pub(super) fn require(invariant: u8, holds: bool, what: impl FnOnce() -> String) -> Checked {
    holds.then_some(()).ok_or_else(|| Violation { invariant, what: what() })
}

#[derive(Default)]
pub(super) struct Referee {
    /// With every Node present.
    pub pool_sizes: BTreeMap<String, usize>,
    /// The Node UIDs and episodes that were granted.
    grants: BTreeSet<(String, String)>,
    /// The last second at which each node was breached, with a finding.
    pub last_breached: BTreeMap<String, u64>,
    evictions: Vec<Evicted>,
    /// Of the last eviction or change of a hard taint.
    pub last_upheaval: u64,
}

struct Evicted {
    second: u64,
    workload: String,
    node: String,
    pool: String,
}

fn is_closed(node: &Node) -> bool {
    let repels = matches!(node.directive, Some(Directive::Repel { .. })) || node.taint.is_some();
    node.taint == Some(Hardness::Hard)
        || matches!(node.directive, Some(Directive::Quarantine { .. }))
        || repels && node.labels.contains_key("karpenter.sh/nodepool")
}

fn pool<'a>(api: &'a Api, name: &'a str) -> impl Iterator<Item = &'a Node> {
    api.nodes.values().map(|object| &object.view).filter(move |node| node.pool == name)
}

impl Referee {
    fn budget(&self, pool: &str) -> usize {
        ((self.pool_sizes[pool] as f64 * config().quarantine.budget) as usize).max(1)
    }

    /// After any write to a Node by an agent or an aggregator.
    pub(super) fn node_written(&mut self, api: &Api, before: &NodeObject, now: u64) -> Checked {
        let after = &api.nodes[&before.view.name];
        let (old, new) = (&before.view, &after.view);
        let closed = pool(api, &new.pool).filter(|node| is_closed(node)).count();
        let (budget, size) = (self.budget(&new.pool), self.pool_sizes[&new.pool]);
        require(1, closed <= budget && closed < size, || {
            format!(
                "{closed} of {size} nodes are closed with a budget of {budget}, last {}",
                new.name
            )
        })?;

        if let Some(Directive::Quarantine { episode }) = &new.directive {
            self.grants.insert((new.uid.clone(), episode.clone()));
        }
        let [was_hard, is_hard] = [old, new].map(|node| node.taint == Some(Hardness::Hard));
        let episode = new.verdict.episode.as_ref().map(|open| open.id.clone()).unwrap_or_default();
        let is_granted = old.directive == Some(Directive::Quarantine { episode: episode.clone() })
            && self.grants.contains(&(new.uid.clone(), episode));
        require(2, was_hard || !is_hard || is_granted, || format!("{} has no grant", new.name))?;
        if was_hard != is_hard {
            self.last_upheaval = now;
        }

        let foreign = |object: &NodeObject| -> Vec<Value> {
            let taints = object.json["spec"]["taints"].as_array().into_iter().flatten();
            taints.filter(|taint| taint["key"] != TAINT_KEY).cloned().collect()
        };
        require(7, foreign(before) == foreign(after), || format!("{} lost a taint", new.name))
    }

    /// With a cache that is up to date, unready and cordoned nodes must have been counted too.
    pub(super) fn slot_reserved(&self, api: &Api, node: &Node) -> Checked {
        let others = || pool(api, &node.pool).filter(|other| other.name != node.name);
        let used = others().filter(|other| is_closed(other) || !other.ready).count();
        require(1, used < self.budget(&node.pool), || format!("{} is over budget", node.name))?;
        let is_usable = |other: &Node| other.ready && !other.cordoned && !is_closed(other);
        require(1, others().any(is_usable), || format!("{} is the last usable node", node.name))
    }

    pub(super) fn agent_wrote(&self, old: &Node, new: &Node, is_blind: bool, now: u64) -> Checked {
        let is_ok = new.verdict.state == State::Ok;
        require(4, !(is_ok && is_blind), || format!("{} is ok with no evidence", new.name))?;
        let is_released = old.verdict.state.is_breached() && !new.verdict.state.is_breached();
        let served = now - self.last_breached.get(&new.name).unwrap_or(&0);
        require(5, !is_released || served >= config().verdict.hold.as_secs(), || {
            format!("{} was released after a hold of {served} s", new.name)
        })
    }

    pub(super) fn evicting(&mut self, api: &Api, by: &Replica, it: &Eviction, now: u64) -> Checked {
        let name = &it.pod.name;
        let ledger: Value =
            serde_json::from_str(&api.ledgers[by.ledger].last().unwrap().1).unwrap();
        let is_reservation =
            |entry: &Value| entry["uid"] == *it.pod.uid && entry["phase"] == "evicting";
        let is_reserved = ledger["moves"].as_array().unwrap().iter().any(is_reservation);
        require(3, is_reserved, || format!("{name} has no reservation"))?;
        let pod = api.pods.get(name).filter(|pod| pod.uid == it.pod.uid && !pod.terminating);
        require(3, pod.is_some(), || format!("{name} is evicted again"))?;
        let (from, to) = (api.node(&it.from.name), api.node(&it.to.name));
        let is_tainted = from.is_some_and(|from| from.taint.is_some() && it.pod.is_on(&from.name));
        require(3, is_tainted, || format!("the node of {name} has no taint"))?;
        let is_healthy =
            |to: &Node| to.verdict.state == State::Ok && to.taint.is_none() && !to.paused;
        let has_home = to.is_some_and(|to| is_healthy(to) && fits(api, &it.pod, to));
        require(3, has_home, || format!("{name} has nowhere to go"))?;

        // A report is fresh for 35 s, and a leader acts for up to 10 s after its round.
        let says = |node: &String, state| {
            by.heard.get(node).is_some_and(|&(at, said)| now - at < 45 && said == state)
        };
        let is_vouched = from.is_some_and(|from| {
            says(&from.name, if from.breach().is_some() { State::Breached } else { State::Ok })
        }) && says(&it.to.name, State::Ok);
        require(4, is_vouched, || format!("{name} is evicted on stale evidence"))?;

        let (workload, node) = (owner(&it.pod).to_owned(), it.from.name.clone());
        let this = Evicted { second: now, workload, node, pool: from.unwrap().pool.clone() };
        self.paced(&this)?;
        self.evictions.push(this);
        self.last_upheaval = now;
        Ok(())
    }

    fn paced(&self, this: &Evicted) -> Checked {
        let settings = config().moves;
        let within =
            |seconds| self.evictions.iter().filter(move |it| this.second - it.second < seconds);
        let limits = settings.per_minute;
        let is_slow = within(60).count() < limits.cluster
            && within(60).filter(|it| it.pool == this.pool).count() < limits.pool
            && within(60).filter(|it| it.node == this.node).count() < limits.node;
        require(5, is_slow, || format!("too many evictions in a minute, last from {}", this.node))?;
        let has_rested =
            within(settings.cool_down.as_secs()).all(|it| it.workload != this.workload);
        require(5, has_rested, || format!("{} is moved within its cool-down", this.workload))
    }
}

pub(super) fn planned(by: &Replica, plan: &Plan, now: u64) -> Checked {
    for node in by.nodes(now) {
        let is_heard =
            by.heard.get(&node.name).is_some_and(|&(at, said)| now - at < 35 && said == State::Ok);
        require(4, node.state() != State::Ok || is_heard, || {
            format!("{} is ok unheard", node.name)
        })?;
        let steps = plan.steps.iter().chain(&plan.refused);
        let verdicts = steps
            .filter(|it| it.action == Action::Quarantine && it.node.as_ref() == Some(&node.name));
        require(8, verdicts.count() == usize::from(node.verdict.state.is_breached()), || {
            format!("{} has neither a slot nor a refusal, or both", node.name)
        })?;
    }
    Ok(())
}

/// Doing nothing would keep every other rule. At rest, a step may wait only for the cluster.
pub(super) fn at_rest(plan: &Plan) -> Checked {
    let is_retrying = plan
        .steps
        .iter()
        .any(|step| matches!(step.waits.as_deref(), Some("evicting" | "tainting")));
    let stuck = plan.steps.iter().find(|step| match (step.action, step.waits.as_deref()) {
        (_, None)
        | (
            Action::Move,
            Some(
                "disruption-budget" | "workload-pending" | "workload-unready" | "could-land-badly"
                | "budget" | "last-node",
            ),
        ) => false,
        (Action::Move, Some("evicting" | "tainting" | "workload-moving" | "earlier-move")) => {
            !is_retrying
        }
        _ => true,
    });
    require(8, stuck.is_none(), || format!("{stuck:?} waits for ever"))
}
