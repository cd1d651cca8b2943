//! The cluster, with the room that earlier proposals have left.

use std::{
    cell::{OnceCell, RefCell},
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ptr,
};

use super::{
    filters::{self, FilterCache, Filters, NodeFilters, Requests},
    growth::Growth,
    memo::Memo,
    node_info::NodeInfo,
    pod_affinity,
    snapshot::{OldPod, PlacedPod, Snapshot},
    volumes::Volumes,
};
use crate::{
    model::{Code, Directive, FastMap, Refusal},
    rebalance::{
        Inputs,
        eligibility::movable,
        move_history::ExpectedPod,
        plan::Plan,
        problem::ProblemKind,
        scheduling::filters::emptiness,
        step::Step,
        view::{Node, Pod, Resources},
    },
};

pub(crate) struct Scheduling<'a> {
    pub inputs: Inputs<'a>,
    pub(super) snapshot: Snapshot<'a>,
    cache: FilterCache<'a>,
    /// The healthy nodes of each pool, the best first.
    destinations: BTreeMap<&'a str, BTreeSet<Rank>>,
    /// By place: it is healthy, repelling or not, and nothing speaks against a `repel` there.
    can_repel: Vec<bool>,
    /// The places of nodes that are breached and have no taint, nor are about to get one.
    untainted_breached: Vec<usize>,
    /// The places of healthy nodes that are slow hosts.
    slow: Vec<usize>,
    /// The places of nodes that have pause pods, that do not run Linux, and that lack a CSI driver.
    pub(super) with_headroom: Vec<usize>,
    pub(super) of_other_systems: Vec<usize>,
    pub(super) without_driver: Memo<&'a str, Vec<usize>>,
    /// Replacements for which room is kept, each with the place of its node.
    pub(super) kept: Vec<(&'a ExpectedPod, usize)>,
    /// By place, the room of those nodes without them.
    pub(super) room_before_keeping: FastMap<usize, Resources>,
    /// By address, the pods that earlier proposals move.
    assumed: FastMap<*const Pod, &'a Node>,
    /// By `NodeFilters::identity` and requests.
    no_room_for: RefCell<FastMap<(usize, Requests<'a>), Refusal>>,
    growth: OnceCell<Growth<'a>>,
}

/// Slow hosts last, and otherwise the emptiest first. With the node's place in the snapshot.
type Rank = ((bool, Reverse<u64>), usize);

impl<'a> Scheduling<'a> {
    /// `plan` has its wide events. `gets_hard_taint` tells the nodes that are about to.
    pub(crate) fn new(
        inputs: Inputs<'a>,
        plan: &Plan,
        gets_hard_taint: impl Fn(&Node) -> bool,
    ) -> Self {
        let history = inputs.history;
        let is_unmarked = |node: &Node| inputs.policy.leaves_unmarked(&node.pool);
        let gets_hard_taint = |node: &Node| {
            (gets_hard_taint(node) || node.is_quarantined_by_hand()) && !is_unmarked(node)
        };
        let is_quarantined = |node: &Node| node.has_hard_taint() || gets_hard_taint(node);
        let mut scheduling = Self {
            inputs,
            snapshot: Snapshot::take(inputs.cluster.view, is_quarantined),
            cache: FilterCache::default(),
            destinations: BTreeMap::new(),
            can_repel: Vec::new(),
            untainted_breached: Vec::new(),
            slow: Vec::new(),
            with_headroom: Vec::new(),
            of_other_systems: Vec::new(),
            without_driver: Memo::default(),
            kept: Vec::new(),
            room_before_keeping: FastMap::default(),
            assumed: FastMap::default(),
            no_room_for: RefCell::default(),
            growth: OnceCell::new(),
        };
        history.expected.iter().for_each(|expected| scheduling.keep_room_for(expected));
        for host in &scheduling.snapshot.hosts {
            let node = host.node;
            let is_healthy = is_healthy(node, plan);
            if is_healthy && node.taint.is_none() && !history.repelling.contains(&node.name) {
                scheduling.destinations.entry(&node.pool).or_default().insert(rank(host));
            }
            if node.verdict.state.is_breached() && node.taint.is_none() && !gets_hard_taint(node) {
                scheduling.untainted_breached.push(host.at);
            }
            if is_healthy && node.is_slow() {
                scheduling.slow.push(host.at);
            }
            if host.headroom.is_some() {
                scheduling.with_headroom.push(host.at);
            }
            if node.operating_system() != "linux" {
                scheduling.of_other_systems.push(host.at);
            }
            scheduling.can_repel.push(
                is_healthy
                    && !is_unmarked(node)
                    && !plan.unknown_pools.contains_key(&node.pool)
                    && !history.halted.contains_key(&node.pool)
                    && !history.unwritable.contains_key(&node.name),
            );
        }
        scheduling
    }

    fn keep_room_for(&mut self, expected: &'a ExpectedPod) {
        let Some(host) = self.snapshot.host(&expected.node) else { return };
        // A replacement from a changed template may have no use for that node.
        if expected.like.as_ref().is_some_and(|like| !like.selects(host.node)) {
            return;
        }
        let at = host.at;
        self.room_before_keeping.entry(at).or_insert_with(|| host.room.clone());
        match &expected.like {
            Some(like) => self.snapshot.expect(like, at),
            None => self.snapshot.hosts[at].take(&expected.requests),
        }
        self.kept.push((expected, at));
    }

    /// The healthy node that would take the replacement: that of its placeholder, or the emptiest,
    /// in `pool` if one there would.
    pub(crate) fn find(&self, pod: &'a Pod, pool: &str) -> Result<&'a Node, Refusal> {
        // More room would not help with this, so it is named first.
        Volumes::of(pod, &self.snapshot)?;
        let node = self
            .find_free_room(pod, pool)
            .or_else(|why| self.find_by_preemption(pod, pool).ok_or(why))?;
        self.check_dependants(pod)?;
        Ok(node)
    }

    fn find_free_room(&self, pod: &'a Pod, pool: &str) -> Result<&'a Node, Refusal> {
        self.check_for_any_room(pod, pool)?;
        let filters = self.filters(pod)?;
        let held = self.snapshot.holding_room_for(pod).filter(|host| {
            self.is_destination(host.node)
                && !self.is_too_stolen_for(pool, host.node)
                && filters.misfit(&self.snapshot, host).is_none()
        });
        let at = match held.map(|host| host.at).min() {
            Some(at) => at,
            None => self.emptiest(&filters, pool)?,
        };
        Ok(self.snapshot.hosts[at].node)
    }

    /// Where the replacement fits while the pod still runs: on `preferred`, or else the emptiest node.
    pub(crate) fn find_beside(&self, pod: &'a Pod, preferred: &'a Node) -> Option<&'a Node> {
        let filters = Filters::of(pod, OldPod::Running, &self.snapshot, &self.cache).ok()?;
        if filters.misfit(&self.snapshot, self.snapshot.host(&preferred.name)?).is_none() {
            return Some(preferred);
        }
        Some(self.snapshot.hosts[self.emptiest(&filters, &preferred.pool).ok()?].node)
    }

    /// What no pod has requested, and no replacement is expected to take.
    pub(crate) fn room_on(&self, node: &Node) -> Option<&Resources> {
        Some(&self.snapshot.host(&node.name)?.room)
    }

    /// Counts a request as raised by so much.
    pub(crate) fn assume_resized(&mut self, node: &str, more: &Resources) {
        let Some(before @ (_, at)) = self.snapshot.host(node).map(rank) else { return };
        let host = &mut self.snapshot.hosts[at];
        host.take(more);
        if let Some(ranks) = self.destinations.get_mut(&*host.node.pool)
            && ranks.remove(&before)
        {
            ranks.insert(rank(host));
        }
    }

    /// By labels, taints and requests alone. Many pods ask alike and moves only take room, so a
    /// refusal is remembered. In a full cluster each pod would otherwise try every node.
    fn check_for_any_room(&self, pod: &'a Pod, pool: &str) -> Result<(), Refusal> {
        if self.snapshot.holding_room_for(pod).next().is_some() {
            return Ok(());
        }
        let filters = NodeFilters::of(pod, &self.snapshot, &self.cache);
        let like = (filters.identity(), filters.requests);
        if let Some(why) = self.no_room_for.borrow().get(&like) {
            return Err(why.clone());
        }
        let mut misfits = BTreeMap::new();
        let others = self.destinations.iter().filter(|(name, _)| **name != pool);
        let pools = self.destinations.get(pool).into_iter().chain(others.map(|(_, ranks)| ranks));
        for (_, at) in pools.flatten() {
            let Some(misfit) = filters.misfit_by_requests(&self.snapshot.hosts[*at]) else {
                return Ok(());
            };
            *misfits.entry(misfit).or_default() += 1;
        }
        let why = filters::no_room(&misfits);
        self.no_room_for.borrow_mut().insert(like, why.clone());
        Err(why)
    }

    fn emptiest(&self, filters: &Filters<'a>, pool: &str) -> Result<usize, Refusal> {
        let mut misfits = BTreeMap::new();
        let mut first_fit = |ranks: &BTreeSet<Rank>| {
            for &rank @ (_, at) in ranks {
                if self.is_too_stolen_for(pool, self.snapshot.hosts[at].node) {
                    continue;
                }
                match filters.misfit(&self.snapshot, &self.snapshot.hosts[at]) {
                    Some(misfit) => *misfits.entry(misfit).or_default() += 1,
                    None => return Some(rank),
                }
            }
            None
        };
        let others = self.destinations.iter().filter(|(name, _)| **name != pool);
        let own = self.destinations.get(pool).and_then(&mut first_fit);
        let found = own.or_else(|| others.filter_map(|(_, ranks)| first_fit(ranks)).min());
        found.map(|(_, at)| at).ok_or_else(|| filters::no_room(&misfits))
    }

    /// Its own pool puts up with steal that would breach a node of `pool`.
    pub(crate) fn is_too_stolen_for(&self, pool: &str, node: &Node) -> bool {
        let threshold = |pool| self.inputs.policy.of_pool(pool).cpu.steal_threshold;
        let steal = node.evidence.as_ref().and_then(|evidence| evidence.cpu_steal_ratio);
        node.pool != pool
            && steal
                .is_some_and(|it| it >= threshold(pool) && threshold(&node.pool) > threshold(pool))
    }

    /// The slow hosts that the scheduler might choose.
    pub(crate) fn slow_nodes_for(&self, pod: &'a Pod) -> Vec<&'a Node> {
        if self.slow.is_empty() {
            return Vec::new();
        }
        let hosts = self.slow.iter().map(|at| &self.snapshot.hosts[*at]);
        self.feasible_among(pod, hosts).map(|host| host.node).collect()
    }

    pub(crate) fn has_a_laxer_pool_than(&self, pool: &str) -> bool {
        let threshold = |pool| self.inputs.policy.of_pool(pool).cpu.steal_threshold;
        self.destinations.keys().any(|other| threshold(other) > threshold(pool))
    }

    /// Counts the pod as moved.
    pub(crate) fn assume(&mut self, pod: &'a Pod, to: &str) {
        let Some(before @ (_, at)) = self.snapshot.host(to).map(rank) else { return };
        self.snapshot.relocate(pod, at);
        let host = &self.snapshot.hosts[at];
        let ranks = self.destinations.entry(&host.node.pool).or_default();
        ranks.remove(&before);
        ranks.insert(rank(host));
        self.assumed.insert(ptr::from_ref(pod), host.node);
    }

    pub(crate) fn planned_node_of(&self, pod: &'a Pod) -> Option<&'a str> {
        let assumed = self.assumed.get(&ptr::from_ref(pod));
        assumed.map(|node| &*node.name).or(pod.node.as_deref())
    }

    /// The pool in which a placeholder could ask for room for a pod that fits nowhere.
    pub(crate) fn pool_that_makes_room_for(&self, pod: &'a Pod, from: &'a Node) -> Option<&Node> {
        self.growth(from).template_that_makes_room_for(pod, from)
    }

    /// Counts the pod among those that need a new node.
    pub(crate) fn assume_unschedulable(&mut self, pod: &'a Pod, from: &'a Node) {
        self.growth(from);
        if let Some(growth) = self.growth.get_mut() {
            growth.add(pod, from);
        }
    }

    pub(crate) fn growth_advice(&self) -> Vec<Step> {
        self.growth.get().map(Growth::advice).unwrap_or_default()
    }

    fn growth(&self, like: &Node) -> &Growth<'a> {
        self.growth.get_or_init(|| Growth::of(self.inputs, like))
    }

    pub(crate) fn node_that_can_repel(&self, name: &str) -> Option<&'a Node> {
        let host = self.snapshot.host(name)?;
        self.can_repel[host.at].then_some(host.node)
    }

    pub(crate) fn is_destination(&self, node: &Node) -> bool {
        match (self.destinations.get(&*node.pool), self.snapshot.host(&node.name)) {
            (Some(ranks), Some(host)) => ranks.contains(&rank(host)),
            _ => false,
        }
    }

    pub(crate) fn destinations(&self) -> impl Iterator<Item = &'a Node> {
        self.destinations.values().flatten().map(|(_, at)| self.snapshot.hosts[*at].node)
    }

    /// Every node that the scheduler might choose, healthy or not, with the room on it.
    pub(crate) fn feasible_nodes(
        &self,
        pod: &'a Pod,
    ) -> impl Iterator<Item = (&'a Node, &Resources)> {
        self.feasible_among(pod, self.snapshot.hosts.iter()).map(|host| (host.node, &host.room))
    }

    pub(crate) fn untainted_breached_node_for(
        &self,
        pod: &'a Pod,
        counts: impl Fn(&Node) -> bool,
    ) -> Option<&'a Node> {
        let hosts = self.untainted_breached.iter().map(|at| &self.snapshot.hosts[*at]);
        let mut hosts = hosts.filter(|host| counts(host.node)).peekable();
        hosts.peek()?;
        self.feasible_among(pod, hosts).next().map(|host| host.node)
    }

    pub(super) fn feasible_among<'s>(
        &'s self,
        pod: &'a Pod,
        hosts: impl Iterator<Item = &'s NodeInfo<'a>>,
    ) -> impl Iterator<Item = &'s NodeInfo<'a>> {
        let filters = self.filters(pod).ok();
        hosts.filter(move |host| {
            let node = host.node;
            filters.as_ref().is_some_and(|all| all.misfit(&self.snapshot, host).is_none())
                && node.takes_pods()
                && !pod.is_on(&node.name)
        })
    }

    /// The scheduler would not mind parting a pod from one whose affinity only it meets.
    pub(crate) fn check_dependants(&self, pod: &'a Pod) -> Result<(), Refusal> {
        // Those that one label keeps close all have the pod's own value of it.
        let mut tried = BTreeSet::new();
        for (dependant, key) in pod_affinity::dependants(pod, &self.snapshot) {
            if self.will_follow(&dependant, pod) || !tried.insert(key) {
                continue;
            }
            let topology = self.snapshot.topology(key);
            let is_apart =
                |host: &&NodeInfo| topology.domain(host.at) != topology.domain(dependant.host);
            if self
                .feasible_among(pod, self.snapshot.hosts.iter().filter(is_apart))
                .next()
                .is_some()
            {
                let reason = format!("Pod {} must run near it.", dependant.pod.full_name());
                return Err(Refusal::new(Code::NeededNearby, reason));
            }
        }
        Ok(())
    }

    /// One that is being drained from the same node is drawn after the pod.
    fn will_follow(&self, dependant: &PlacedPod, pod: &Pod) -> bool {
        let NodeInfo { node, hard_taint, .. } = &self.snapshot.hosts[dependant.host];
        let kind = match node.cause() {
            _ if node.is_drained_by_hand() => ProblemKind::Drain,
            Some(cause) if hard_taint.is_some() => ProblemKind::BadHost { cause },
            _ if node.cordoned => ProblemKind::Migration,
            _ => return false,
        };
        pod.is_on(&node.name) && movable::check(dependant.pod, node, &kind, self.inputs).is_ok()
    }

    pub(super) fn filters(&self, pod: &'a Pod) -> Result<Filters<'a>, Refusal> {
        Filters::of(pod, OldPod::Gone, &self.snapshot, &self.cache)
    }
}

fn rank(host: &NodeInfo) -> Rank {
    ((host.node.is_slow(), Reverse(emptiness(host))), host.at)
}

fn is_healthy(node: &Node, plan: &Plan) -> bool {
    node.is_well()
        && !node.cordoned
        && !node.paused
        && !node.is_tainted_for_a_cause()
        && node.directive != Some(Directive::Unknown)
        && plan.wide_event_around(node).is_none()
}
