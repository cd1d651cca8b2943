//! The one way from a plan to a hard taint or an eviction. What passes is reserved in the ledger.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Eviction, NodeRef,
    follow::{self, Follower, Kin},
    holdings::{self, NodesByName},
    ledger::{Ledger, Left, Newest, Passage, Phase, Slot},
    pacing::{is_closed, wait, workload},
};
use crate::{
    config::{Config, MoveSettings},
    model::{Directive, Hardness},
    rebalance::{
        ClusterView, Plan,
        plan::{Move, Purpose, Recheck, Refusal, Route, Slots, shuts},
        view::Node,
    },
};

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
            pods.filter(|it| it.node.is_none()).filter_map(|it| it.stands_for.as_deref()).collect();
        let (mut recheck, mut eviction) = (None, None);
        let waits = plan.moves.iter().map(|wanted| {
            let from = self.nodes[wanted.pod.node.as_deref().unwrap_or_default()];
            let begun = self.ledger.moves.iter().position(|it| it.uid == wanted.pod.uid);
            let wait = match begun.map(|at| self.ledger.moves[at].phase) {
                Some(Phase::Tainting) => None,
                Some(phase) => Some(phase.into()),
                None if !has_settled(wanted) => Some("settling"),
                None if unplaced.contains(&wanted.pod.uid) => Some("placeholder"),
                None => wait(wanted, from, &kin, plan, self.ledger, self.settings),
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
            let before =
                (self.pools.clone(), self.ledger.slots.clone(), self.ledger.yielded.clone());
            let admitted = route.repels.iter().try_for_each(|node| self.admit(node, &repel));
            admitted
                .inspect_err(|_| (self.pools, self.ledger.slots, self.ledger.yielded) = before)?;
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

fn is_repelling(node: &Node) -> bool {
    node.taint == Some(Hardness::Soft) && matches!(node.directive, Some(Directive::Repel { .. }))
}

impl NodeRef {
    pub(super) fn of(node: &Node) -> Self {
        Self { name: node.name.clone(), uid: node.uid.clone(), version: node.version }
    }
}
