//! The one way from a plan to a hard taint or an eviction. What passes is reserved in the ledger.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Eviction, NodeRef,
    follow::{self, Follower, Kin},
    holdings::{self, NodesByName},
    ledger::{Ledger, Left, Newest, Passage, Phase, Slot},
};
use crate::{
    config::{Config, MoveSettings},
    model::{Directive, Hardness},
    rebalance::{
        ClusterView, Plan,
        plan::{Move, Purpose, Recheck, Refusal, Route, Slots, shuts},
        view::{Node, Pod},
    },
};

/// A fleet may lack a quarter of its Ready servers at once, up to this many.
const MOST_RETIRING: usize = 3;
/// Keeps the ledger small.
const MOST_IN_FLIGHT: usize = 100;

pub(super) struct Gate<'a> {
    pub ledger: &'a mut Ledger,
    cluster: &'a ClusterView,
    nodes: NodesByName<'a>,
    pools: BTreeMap<&'a str, Slots<'a>>,
    settings: MoveSettings,
    max_skew: usize,
}

impl<'a> Gate<'a> {
    pub(super) fn new(ledger: &'a mut Ledger, cluster: &'a ClusterView, config: &Config) -> Self {
        let slots = |(name, nodes): (_, Vec<_>)| (name, Slots::of(&nodes, config.quarantine));
        let pools = cluster.pools().into_iter().map(slots).collect();
        Self {
            ledger,
            cluster,
            nodes: holdings::by_name(cluster),
            pools,
            settings: config.moves,
            max_skew: config.spread.max_skew,
        }
    }

    /// The plan counts on taints coming off. This counts only those that have.
    pub(super) fn admit(&mut self, node: &Node, directive: &Directive) -> Result<(), Refusal> {
        let slot = Slot { version: node.version, directive: Some(directive.clone()) };
        if shuts(directive, node) && self.ledger.slots.get(&node.name) != Some(&slot) {
            self.pools.get_mut(&*node.pool).expect("every node has its pool").take(node)?;
            self.ledger.slots.insert(node.name.clone(), slot);
            self.ledger.yielded.remove(&node.name);
        }
        Ok(())
    }

    /// Begins the first move that may begin, or takes it further, and notes in the plan what each
    /// waits for. Returns the eviction, if one is due.
    pub(super) fn admit_a_move(
        &mut self,
        plan: &mut Plan,
        has_settled: impl Fn(&Move) -> bool,
    ) -> Option<Eviction> {
        let workloads = plan.moves.iter().map(workload).collect::<BTreeSet<_>>();
        self.ledger.rests.retain(|workload, rest| {
            !rest.left_ms.is_over() || rest.setbacks > 0 && workloads.contains(&**workload)
        });
        self.drop_unplanned(plan);
        let kin = follow::kin(self.cluster, workloads.into_iter());
        let pods = self.cluster.pods.iter().take_while(|_| !self.ledger.rooms.is_empty());
        let unplaced: BTreeSet<_> =
            pods.filter(|it| it.node.is_none()).filter_map(|it| it.stands_for.as_ref()).collect();
        let (mut recheck, mut eviction) = (None, None);
        let waits = plan.moves.iter().map(|wanted| {
            let from = self.nodes[wanted.pod.node.as_deref().unwrap_or_default()];
            let begun = self.ledger.moves.iter().position(|it| it.uid == wanted.pod.uid);
            let wait = match begun.map(|at| self.ledger.moves[at].phase) {
                Some(Phase::Tainting) => None,
                Some(phase) => Some(phase.into()),
                None if !has_settled(wanted) => Some("settling"),
                None if unplaced.contains(&wanted.pod.uid) => Some("placeholder"),
                None => self.wait(wanted, from, &kin, plan),
            };
            if let Some(wait) = wait {
                return wait.to_owned();
            }
            let recheck =
                recheck.get_or_insert_with(|| Recheck::new(self.cluster, plan, self.max_skew));
            let route = match recheck.route(wanted, from) {
                Ok(route) => route,
                Err(why) if why.code == "could-land-badly" => return why.code,
                Err(_) => return "earlier-move".to_owned(),
            };
            match begun.map_or_else(|| self.begin(wanted, from, &route, plan), Ok) {
                Ok(at) => {
                    eviction = self.proceed(at, wanted, from, &route, &kin);
                    <&str>::from(self.ledger.moves[at].phase).to_owned()
                }
                Err(why) => why.code,
            }
        });
        for (at, wait) in waits.collect::<Vec<_>>().into_iter().enumerate() {
            plan.steps[plan.moves[at].step].waits = Some(wait);
        }
        eviction
    }

    fn drop_unplanned(&mut self, plan: &Plan) {
        let is_unplanned = |it: &mut Passage| {
            it.phase == Phase::Tainting && !plan.moves.iter().any(|wanted| wanted.pod.uid == it.uid)
        };
        for passage in self.ledger.moves.extract_if(.., is_unplanned).collect::<Vec<_>>() {
            let why = Refusal::new("outdated", "The plan no longer has this move.");
            Follower { ledger: self.ledger, settings: self.settings }.defer(&passage, &why);
        }
    }

    fn wait(&self, wanted: &Move, from: &Node, kin: &Kin, plan: &Plan) -> Option<&str> {
        let Ledger { moves, evictions, rests, .. } = &*self.ledger;
        let (workload, limits) = (workload(wanted), self.settings.per_minute);
        let is_over_rate = evictions.len() >= limits.cluster
            || evictions.iter().filter(|spent| spent.pool == from.pool).count() >= limits.pool
            || evictions.iter().filter(|spent| spent.node == from.name).count() >= limits.node;
        let in_flight = moves.iter().filter(|passage| passage.workload == workload);
        let most_in_flight = most_in_flight(&wanted.pod, &kin[workload], in_flight.clone().count());
        if !is_closed(from, &wanted.purpose) {
            Some("tainting")
        } else if let Some(rest) = rests.get(workload).filter(|rest| !rest.left_ms.is_over()) {
            Some(&rest.code)
        } else if most_in_flight == 0 {
            Some("ready-buffer")
        } else if in_flight.clone().count() >= most_in_flight
            || in_flight.clone().any(|it| it.phase < Phase::Starting)
        {
            Some("workload-moving")
        } else if is_over_rate {
            Some("rate-limit")
        } else if moves.len() >= MOST_IN_FLIGHT || moves.iter().any(Passage::has_the_floor) {
            Some("earlier-move")
        } else if rests.get(workload).is_some_and(|rest| rest.setbacks % 2 == 1)
            && has_a_sick_sibling(wanted, plan)
        {
            // A budget that refuses a Ready pod may let an unready one go, so they take turns.
            Some("earlier-move")
        } else {
            shortfall(&wanted.pod, &kin[workload])
        }
    }

    /// Returns its place among the ledger's moves.
    fn begin(
        &mut self,
        wanted: &Move,
        from: &Node,
        route: &Route,
        plan: &Plan,
    ) -> Result<usize, Refusal> {
        let (pod, step) = (&wanted.pod, &plan.steps[wanted.step]);
        let mut passage = Passage {
            serial: self.ledger.serial + 1,
            pool: from.pool.clone(),
            from: from.name.clone(),
            to: String::new(),
            pod: pod.full_name(),
            uid: pod.uid.clone(),
            workload: workload(wanted).to_owned(),
            code: step.code.clone(),
            reason: step.reason.clone(),
            is_offender: matches!(wanted.purpose, Purpose::Offender(_)),
            is_elective: wanted.purpose.is_elective(),
            repels: Vec::new(),
            home: if let Purpose::Home(home) = &wanted.purpose { Some(home.clone()) } else { None },
            replacement: None,
            was_ready: pod.is_serving(),
            newest: Newest::default(),
            phase: Phase::Tainting,
            left_ms: Left::default(),
            renewals: 0,
            renew_ms: Left::default(),
        };
        passage.await_taint();
        if let Some(repel) = passage.repel() {
            // Unless every node can repel, none may keep its slot.
            let slots = self.ledger.slots.clone();
            let admitted = route.repels.iter().try_for_each(|node| self.admit(node, &repel));
            admitted.inspect_err(|_| self.ledger.slots = slots)?;
        }
        self.ledger.next_serial();
        self.ledger.moves.push(passage);
        Ok(self.ledger.moves.len() - 1)
    }

    fn proceed(
        &mut self,
        at: usize,
        wanted: &Move,
        from: &Node,
        Route { to, repels }: &Route,
        kin: &Kin,
    ) -> Option<Eviction> {
        let passage = &mut self.ledger.moves[at];
        passage.to.clone_from(&to.name);
        passage.repels = repels.iter().map(|node| node.name.clone()).collect();
        (is_closed(from, &wanted.purpose) && repels.iter().all(|node| is_repelling(node))).then(
            || {
                passage.evict(&kin[workload(wanted)]);
                let neighbours = self.cluster.pods.iter().filter(|pod| pod.is_on(&to.name));
                Eviction {
                    serial: passage.serial,
                    pod: wanted.pod.clone(),
                    from: NodeRef::of(from),
                    to: NodeRef::of(to),
                    neighbours: neighbours.map(|pod| pod.uid.clone()).collect(),
                }
            },
        )
    }
}

/// As far as the purpose asks for it, and with the directive that keeps the taint there.
fn is_closed(node: &Node, purpose: &Purpose) -> bool {
    match purpose {
        Purpose::Quarantine => {
            node.taint == Some(Hardness::Hard)
                && matches!(node.directive, Some(Directive::Quarantine { .. }))
        }
        Purpose::Drain => node.cordoned,
        Purpose::Offender(_) | Purpose::Spread | Purpose::Home(_) => true,
    }
}

fn is_repelling(node: &Node) -> bool {
    node.taint == Some(Hardness::Soft) && matches!(node.directive, Some(Directive::Repel { .. }))
}

fn has_a_sick_sibling(wanted: &Move, plan: &Plan) -> bool {
    let is_sick = |other: &Move| !other.pod.is_serving() && workload(other) == workload(wanted);
    wanted.pod.is_serving() && plan.moves.iter().any(is_sick)
}

/// What is amiss with its workload that would make an eviction worse.
fn shortfall(pod: &Pod, kin: &[&Pod]) -> Option<&'static str> {
    let precedes = |other: &Pod| (other.name.len(), &other.name) < (pod.name.len(), &pod.name);
    let blocks =
        |other: &&Pod| (!other.ready || other.terminating) && (pod.ready || precedes(other));
    if kin.iter().any(|other| other.node.is_none() && !other.is_leaving()) {
        Some("workload-pending")
    } else {
        (pod.workload()?.is_ordered && kin.iter().any(blocks)).then_some("workload-unready")
    }
}

/// A fleet never gives up its last Ready server.
fn most_in_flight(pod: &Pod, kin: &[&Pod], in_flight: usize) -> usize {
    let ready = kin
        .iter()
        .filter(|it| !it.terminating && it.server.as_ref().is_some_and(|it| it.is_idle()));
    match ready.count() {
        _ if pod.server.is_none() => 1,
        0 | 1 => 0,
        ready => ((ready + in_flight) / 4).clamp(1, MOST_RETIRING),
    }
}

fn workload(wanted: &Move) -> &str {
    wanted.pod.workload().map_or("", |workload| &workload.uid)
}

impl NodeRef {
    pub(super) fn of(node: &Node) -> Self {
        Self { name: node.name.clone(), uid: node.uid.clone(), version: node.version }
    }
}
