//! The invariants of `docs/architecture.md`, in their order. They are judged from what reaches the API
//! server, with arithmetic of their own.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    api::{Api, NodeObject},
    replica::Replica,
    rules::{PoolRules, Rules},
    scheduler::{fits, fits_as_it_is},
    workloads::{Habit, Workloads, namespace_of, owner, ready_pods},
};
use crate::{
    config::Mode,
    model::{
        Directive, State,
        marks::{Hardness, TAINT_KEY},
    },
    rebalance::{
        Action, Eviction, Plan,
        view::{MoveMark, Node, Pod},
    },
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Rule {
    Budget,
    Grant,
    Eviction,
    Evidence,
    Pace,
    Rest,
    Cleanup,
    Answer,
    Isolation,
    Availability,
    Blame,
    Versions,
    Policy,
    Replacement,
    Notices,
    Deference,
    Progress,
}

#[derive(Debug)]
pub(super) struct Violation {
    pub rule: Rule,
    pub what: String,
}

pub(super) type Checked = Result<(), Violation>;

pub(super) fn require(rule: Rule, holds: bool, what: impl FnOnce() -> String) -> Checked {
    holds.then_some(()).ok_or_else(|| Violation { rule, what: what() })
}

#[derive(Default)]
pub(super) struct Referee {
    pub rules: Rules,
    /// With every Node present.
    pub pool_sizes: BTreeMap<String, usize>,
    /// The Node UIDs and episodes that were granted.
    grants: BTreeSet<(String, String)>,
    /// The last second at which each node was breached, with a finding.
    pub last_breached: BTreeMap<String, u64>,
    evictions: Vec<Evicted>,
    /// Of the last change to a pod, a quarantine or a request to replace a node.
    pub last_upheaval: u64,
}

struct Evicted {
    second: u64,
    workload: String,
    node: String,
    pool: String,
    is_of_a_drain: bool,
    /// The UIDs of its workload's pods at the time.
    siblings: BTreeSet<String>,
}

impl Evicted {
    fn has_a_ready_replacement(&self, api: &Api) -> bool {
        let mut pods = pods_of(api, &self.workload);
        pods.any(|pod| pod.is_serving() && !self.siblings.contains(&pod.uid))
    }
}

fn pods_of<'a>(api: &'a Api, workload: &'a str) -> impl Iterator<Item = &'a Pod> {
    let pods = api.pods.values();
    pods.filter(move |pod| pod.workload().is_some_and(|it| it.owner.to_string() == workload))
}

fn is_quarantined(node: &Node) -> bool {
    matches!(node.directive, Some(Directive::Quarantine { .. }))
}

pub(super) fn is_closed(node: &Node) -> bool {
    let repels = matches!(node.directive, Some(Directive::Repel { .. })) || node.taint.is_some();
    node.taint == Some(Hardness::Hard)
        || is_quarantined(node)
        || repels && node.labels.contains_key("karpenter.sh/nodepool")
}

impl Referee {
    pub(super) fn rules_of(&self, node: &Node) -> PoolRules {
        self.rules.pools[&node.pool]
    }

    fn budget(&self, pool: &str) -> usize {
        self.rules.pools[pool].slots(self.pool_sizes[pool])
    }

    pub(super) fn is_excluded(&self, pod: &Pod) -> bool {
        self.rules.exclusion.is_some() && namespace_of(owner(pod)) != "default"
    }

    /// By the policy and the annotations.
    pub(super) fn may_be_moved(&self, pod: &Pod, workloads: &Workloads) -> bool {
        let Some(workload) = workloads.by_name.get(owner(pod)) else { return false };
        let is_opted_in = self.rules.lists_the_operator || workload.move_mark == MoveMark::Allow;
        !self.is_excluded(pod)
            && !matches!(workload.move_mark, MoveMark::Never | MoveMark::NotUnderstood)
            && (workload.habit != Habit::Operated || is_opted_in)
    }

    pub(super) fn acting_on(&self, node: &Node, is_turned_on: bool) -> Checked {
        require(Rule::Policy, self.rules_of(node).mode == Mode::Rebalance, || {
            format!("the mode of {} allows no such thing", node.name)
        })?;
        require(Rule::Policy, is_turned_on, || format!("that remedy is off on {}", node.name))
    }

    /// After any write to a Node by an agent or an aggregator.
    pub(super) fn node_written(&mut self, api: &Api, before: &NodeObject, now: u64) -> Checked {
        let after = &api.nodes[&before.view.name];
        let (old, new) = (&before.view, &after.view);
        let is_marked =
            new.has_marks || new.directive.as_ref().is_some_and(|it| *it != Directive::Unknown);
        require(Rule::Policy, self.rules_of(new).mode != Mode::Observe || !is_marked, || {
            format!("{} is marked in mode observe", new.name)
        })?;
        let closed = api.pool(&new.pool).filter(|node| is_closed(node)).count();
        let (budget, size) = (self.budget(&new.pool), self.pool_sizes[&new.pool]);
        require(Rule::Budget, closed <= budget && closed < size, || {
            format!(
                "{closed} of {size} nodes are closed with a budget of {budget}, last {}",
                new.name
            )
        })?;

        if let Some(Directive::Quarantine { episode }) = &new.directive {
            self.grants.insert((new.uid.clone(), episode.clone()));
        }
        let [was_hard, is_hard] = [old, new].map(|node| node.taint == Some(Hardness::Hard));
        let episode = after.own.saved_verdict(0).episode.map(|open| open.id).unwrap_or_default();
        let is_granted = old.directive == Some(Directive::Quarantine { episode: episode.clone() })
            && self.grants.contains(&(new.uid.clone(), episode));
        require(Rule::Grant, was_hard || !is_hard || is_granted, || {
            format!("{} has no grant", new.name)
        })?;
        if was_hard != is_hard || is_quarantined(old) != is_quarantined(new) {
            self.last_upheaval = now;
        }

        let foreign = |object: &NodeObject| -> Vec<Value> {
            let taints = object.json["spec"]["taints"].as_array().into_iter().flatten();
            taints.filter(|taint| taint["key"] != TAINT_KEY).cloned().collect()
        };
        require(Rule::Cleanup, foreign(before) == foreign(after), || {
            format!("{} lost a taint", new.name)
        })
    }

    /// With a cache that is up to date, unready and cordoned nodes must have been counted too.
    pub(super) fn slot_reserved(&self, api: &Api, node: &Node) -> Checked {
        let others = || api.pool(&node.pool).filter(|other| other.name != node.name);
        let used = others().filter(|other| is_closed(other) || !other.ready).count();
        require(Rule::Budget, used < self.budget(&node.pool), || {
            format!("{} is over budget", node.name)
        })?;
        let is_usable = |other: &Node| other.ready && !other.cordoned && !is_closed(other);
        require(Rule::Budget, others().any(is_usable), || {
            format!("{} is the last usable node", node.name)
        })
    }

    pub(super) fn agent_wrote(&self, old: &Node, new: &Node, is_blind: bool, now: u64) -> Checked {
        let is_ok = new.verdict.state == State::Ok;
        require(Rule::Evidence, !(is_ok && is_blind), || {
            format!("{} is ok with no evidence", new.name)
        })?;
        let is_released = old.verdict.state.is_breached() && !new.verdict.state.is_breached();
        let served = now - self.last_breached.get(&new.name).unwrap_or(&0);
        require(Rule::Pace, !is_released || served >= self.rules_of(new).hold, || {
            format!("{} was released after a hold of {served} s", new.name)
        })
    }

    /// An eviction, or a surge in place of one.
    pub(super) fn moving(
        &mut self,
        api: &Api,
        workloads: &Workloads,
        by: &Replica,
        (it, is_a_surge): (&Eviction, bool),
        now: u64,
    ) -> Checked {
        let name = &it.pod.name;
        let ledger = api.ledgers[by.ledger].iter().flatten().last().unwrap();
        let ledger: Value = serde_json::from_str(&ledger.text).unwrap();
        let phase = if is_a_surge { "patching" } else { "evicting" };
        let is_reservation =
            |entry: &Value| entry["podUid"] == *it.pod.uid && entry["remedy"]["phase"] == phase;
        let is_reserved = ledger["operations"].as_array().unwrap().iter().any(is_reservation);
        require(Rule::Eviction, is_reserved, || format!("{name} has no reservation"))?;
        let pod = api.pods.get(name).filter(|pod| pod.uid == it.pod.uid && !pod.terminating);
        require(Rule::Eviction, pod.is_some(), || format!("{name} is evicted again"))?;
        let (from, to) = (api.node(&it.from.name), api.node(&it.to.name));
        let is_tainted = from.is_some_and(|from| from.taint.is_some() && it.pod.is_on(&from.name));
        require(Rule::Eviction, is_tainted, || format!("the node of {name} has no taint"))?;
        let is_healthy = |to: &Node| {
            let is_ok = to.verdict.state == State::Ok || self.rules_of(to).mode == Mode::Observe;
            is_ok && to.taint.is_none() && !to.paused
        };
        let has_home = to.is_some_and(|to| is_healthy(to) && fits(api, &it.pod, to));
        require(Rule::Eviction, has_home, || format!("{name} has nowhere to go"))?;

        let is_ok = |node: &String| {
            by.heard.get(node).is_some_and(|heard| now - heard.at < 35 && heard.state == State::Ok)
        };
        // A finding rests on the last 15 s.
        let is_harmed = by.heard.get(&it.from.name).is_some_and(|heard| {
            let finds_harm = heard.state == State::Breached
                && heard.has_a_finding
                && heard.returned.is_some_and(|returned| heard.at - returned >= 15);
            let is_to_be_replaced =
                heard.has_failed_a_test && self.rules_of(from.unwrap()).replaces.is_some();
            now - heard.at < 15 && (finds_harm || is_to_be_replaced)
        });
        let is_of_a_breach = from.is_some_and(|from| from.verdict.state.is_breached());
        let is_vouched =
            is_ok(&it.to.name) && if is_of_a_breach { is_harmed } else { is_ok(&it.from.name) };
        require(Rule::Evidence, is_vouched, || format!("{name} is evicted on stale evidence"))?;

        let (workload, node) = (owner(&it.pod).to_owned(), it.from.name.clone());
        let is_last = it.pod.ready && ready_pods(api, &workload) == 1;
        let is_drained = from.is_some_and(|from| from.taint == Some(Hardness::Hard));
        let is_single = workloads.by_name[&workload].replicas <= 1;
        // One that has just been scaled up is known to be so only once the watch has told.
        let may_go = is_drained && (is_single || !by.is_up_to_date(api));
        require(Rule::Availability, !is_last || may_go || is_a_surge, || {
            format!("{name} is the last Ready pod")
        })?;
        let rules = self.rules_of(from.unwrap());
        let could_surge = rules.surges && is_last && workloads.by_name[&workload].can_surge();
        require(Rule::Availability, is_a_surge || !could_surge || !by.is_up_to_date(api), || {
            format!("{name} is evicted, though it could surge")
        })?;

        self.acting_on(from.unwrap(), rules.surges || !is_a_surge)?;
        require(Rule::Policy, self.may_be_moved(&it.pod, workloads), || {
            format!("{name} may not be moved")
        })?;
        let is_outside = |node: &&Node| node.pool != from.unwrap().pool;
        let makes_way = it.placeholders_in_the_way.iter().any(|own| own.is_on(&it.to.name));
        let must_preempt = !makes_way && !fits_as_it_is(api, &it.pod, to.unwrap());
        let is_open = |node: &Node| {
            node.taint.is_none() && fits_as_it_is(api, &it.pod, node)
                || must_preempt && fits(api, &it.pod, node)
        };
        let could_cross = to.as_ref().is_some_and(is_outside)
            || by.is_up_to_date(api) && api.all_nodes().filter(is_outside).any(is_open);
        require(Rule::Policy, !rules.is_fenced || !could_cross, || {
            format!("{name} could cross its pool's fence")
        })?;

        let workload = it.pod.workload().unwrap().owner.to_string();
        let siblings = pods_of(api, &workload).map(|pod| pod.uid.clone()).collect();
        let pool = from.unwrap().pool.clone();
        let this =
            Evicted { second: now, workload, node, pool, is_of_a_drain: is_drained, siblings };
        self.paced(&this, api, by.is_up_to_date(api))?;
        self.evictions.push(this);
        self.last_upheaval = now;
        Ok(())
    }

    /// Whether the last eviction came sooner than the usual cool-down or rate limit would allow.
    pub(super) fn has_just_sped_up(&self) -> bool {
        let Some((last, earlier)) = self.evictions.split_last() else { return false };
        let recent = || earlier.iter().filter(|it| last.second - it.second < 60);
        self.rules.speeds_up
            && (recent().any(|it| it.workload == last.workload)
                || recent().filter(|it| it.node == last.node).count() >= 3)
    }

    fn paced(&self, this: &Evicted, api: &Api, is_up_to_date: bool) -> Checked {
        let within =
            |seconds| self.evictions.iter().filter(move |it| this.second - it.second < seconds);
        let goes_well = |node: &str| {
            let mut earlier = within(600).filter(|it| it.node == node && it.is_of_a_drain);
            earlier.any(|it| !is_up_to_date || it.has_a_ready_replacement(api))
        };
        let keeps = |(limit, may_ease): (usize, bool), shares_it: &dyn Fn(&Evicted) -> bool| {
            let is_excused = |it: &Evicted| may_ease && goes_well(&it.node);
            within(60).filter(|it| shares_it(it) && !is_excused(it)).count() < limit
        };
        let [on_a_node, in_a_pool, in_all] = self.rules.rate_limits(&this.pool);
        let is_slow = keeps(in_all, &|_| true)
            && keeps(in_a_pool, &|it| it.pool == this.pool)
            && keeps(on_a_node, &|it| it.node == this.node);
        require(Rule::Pace, is_slow, || {
            format!("too many evictions in a minute, last from {}", this.node)
        })?;
        let is_eased = self.rules.speeds_up && goes_well(&this.node);
        let cool_down = if is_eased { 2 } else { self.rules.cool_down() };
        let has_rested = within(cool_down).all(|it| it.workload != this.workload);
        require(Rule::Pace, has_rested, || {
            format!("{} is moved within its cool-down", this.workload)
        })
    }
}

pub(super) fn planned(by: &Replica, plan: &Plan, now: u64) -> Checked {
    for node in by.nodes(now) {
        let is_heard =
            by.heard.get(&node.name).is_some_and(|it| now - it.at < 35 && it.state == State::Ok);
        require(Rule::Evidence, node.state() != State::Ok || is_heard, || {
            format!("{} is ok unheard", node.name)
        })?;
        let steps = plan.steps.iter().chain(&plan.refused);
        let verdicts = steps
            .filter(|it| it.action == Action::Quarantine && it.node.as_ref() == Some(&node.name));
        require(
            Rule::Answer,
            verdicts.count() == usize::from(node.verdict.state.is_breached()),
            || format!("{} has neither a slot nor a refusal, or both", node.name),
        )?;
    }
    Ok(())
}
