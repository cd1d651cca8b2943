//! The one way from a plan to a hard taint or an eviction. What passes is reserved in the ledger.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Eviction, NodeRef,
    follow::{self, Follower, Kin},
    holdings::{self, NodesByName},
    ledger::{Ledger, Left, Newest, Passage, Phase, Slot},
    watches::Stopwatches,
};
use crate::{
    config::{Config, MoveSettings},
    model::{Directive, Hardness, Moment},
    rebalance::{
        ClusterView, Plan,
        plan::{Move, Recheck, Refusal, Slots, shuts},
        view::Node,
    },
};

/// Keeps the ledger small.
const MOST_IN_FLIGHT: usize = 100;

pub(super) struct Gate<'a> {
    pub ledger: &'a mut Ledger,
    cluster: &'a ClusterView,
    nodes: NodesByName<'a>,
    pools: BTreeMap<&'a str, Slots<'a>>,
    settings: MoveSettings,
}

impl<'a> Gate<'a> {
    pub(super) fn new(ledger: &'a mut Ledger, cluster: &'a ClusterView, config: &Config) -> Self {
        let slots = |(name, nodes): (_, Vec<_>)| (name, Slots::of(&nodes, config.quarantine));
        let pools = cluster.pools().into_iter().map(slots).collect();
        Self { ledger, cluster, nodes: holdings::by_name(cluster), pools, settings: config.moves }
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

    /// Begins the first move that may begin, or takes it further. Returns its eviction, if that is
    /// due, and what each move of the plan waits for.
    pub(super) fn admit_a_move(
        &mut self,
        now: Moment,
        plan: &Plan,
        settling: &Stopwatches,
    ) -> (Option<Eviction>, Vec<String>) {
        let workloads = plan.moves.iter().map(workload).collect::<BTreeSet<_>>();
        self.ledger.rests.retain(|workload, rest| {
            !rest.left_ms.is_over() || rest.setbacks > 0 && workloads.contains(&**workload)
        });
        self.drop_unplanned(plan);
        let kin = follow::kin(self.cluster, workloads.into_iter());
        let mut recheck = None;
        let mut eviction = None;
        let waits = plan.moves.iter().map(|wanted| {
            let from = self.nodes[wanted.pod.node.as_deref().unwrap_or_default()];
            let begun = self.ledger.moves.iter().position(|it| it.uid == wanted.pod.uid);
            match begun.map(|at| self.ledger.moves[at].phase) {
                Some(Phase::Tainting) if is_tainted(from, wanted.taint()) => {}
                Some(phase) => return <&str>::from(phase).to_owned(),
                None if settling.elapsed(now, &from.name) < self.settings.after => {
                    return "settling".to_owned();
                }
                None => {
                    if let Some(wait) = self.wait(wanted, from, &kin) {
                        return wait.to_owned();
                    }
                }
            }
            let recheck = recheck.get_or_insert_with(|| Recheck::new(self.cluster, plan));
            let Ok(to) = recheck.destination(wanted, from) else {
                return "earlier-move".to_owned();
            };
            match begun.map_or_else(|| self.begin(wanted, from, plan), Ok) {
                Ok(at) => {
                    eviction = self.proceed(at, wanted, [from, to], &kin);
                    <&str>::from(self.ledger.moves[at].phase).to_owned()
                }
                Err(why) => why.code,
            }
        });
        let waits = waits.collect();
        (eviction, waits)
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

    fn wait(&self, wanted: &Move, from: &Node, kin: &Kin) -> Option<&str> {
        let Ledger { moves, evictions, rests, .. } = &*self.ledger;
        let (workload, limits) = (workload(wanted), self.settings.per_minute);
        let is_over_rate = evictions.len() >= limits.cluster
            || evictions.iter().filter(|spent| spent.pool == from.pool).count() >= limits.pool
            || evictions.iter().filter(|spent| spent.node == from.name).count() >= limits.node;
        if wanted.taint() == Hardness::Hard && !is_tainted(from, Hardness::Hard) {
            Some("tainting")
        } else if let Some(rest) = rests.get(workload).filter(|rest| !rest.left_ms.is_over()) {
            Some(&rest.code)
        } else if moves.iter().any(|passage| passage.workload == workload) {
            Some("workload-moving")
        } else if is_over_rate {
            Some("rate-limit")
        } else if moves.len() >= MOST_IN_FLIGHT || moves.iter().any(Passage::has_the_floor) {
            Some("earlier-move")
        } else {
            let is_short = kin[workload].iter().any(|pod| pod.node.is_none() && !pod.terminating);
            is_short.then_some("workload-pending")
        }
    }

    /// Returns its place among the ledger's moves.
    fn begin(&mut self, wanted: &Move, from: &Node, plan: &Plan) -> Result<usize, Refusal> {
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
            is_offender: wanted.uses.is_some(),
            was_ready: pod.ready,
            newest: Newest::default(),
            phase: Phase::Tainting,
            left_ms: Left::default(),
            renewals: 0,
            renew_ms: Left::default(),
        };
        passage.await_taint();
        if let Some(repel) = passage.repel().filter(|_| wanted.taint() == Hardness::Soft) {
            self.admit(from, &repel)?;
        }
        self.ledger.next_serial();
        self.ledger.moves.push(passage);
        Ok(self.ledger.moves.len() - 1)
    }

    fn proceed(
        &mut self,
        at: usize,
        wanted: &Move,
        [from, to]: [&Node; 2],
        kin: &Kin,
    ) -> Option<Eviction> {
        let passage = &mut self.ledger.moves[at];
        passage.to.clone_from(&to.name);
        is_tainted(from, wanted.taint()).then(|| {
            passage.evict(&kin[workload(wanted)]);
            let neighbours = self.cluster.pods.iter().filter(|pod| pod.is_on(&to.name));
            Eviction {
                serial: passage.serial,
                pod: wanted.pod.clone(),
                from: NodeRef::of(from),
                to: NodeRef::of(to),
                neighbours: neighbours.map(|pod| pod.uid.clone()).collect(),
            }
        })
    }
}

/// With the directive that keeps the taint there.
fn is_tainted(node: &Node, hardness: Hardness) -> bool {
    node.taint == Some(hardness)
        && matches!(
            (hardness, &node.directive),
            (Hardness::Hard, Some(Directive::Quarantine { .. }))
                | (Hardness::Soft, Some(Directive::Repel { .. }))
        )
}

fn workload(wanted: &Move) -> &str {
    wanted.pod.workload().map_or("", |workload| &workload.uid)
}

impl NodeRef {
    pub(super) fn of(node: &Node) -> Self {
        Self { name: node.name.clone(), uid: node.uid.clone(), version: node.version }
    }
}
