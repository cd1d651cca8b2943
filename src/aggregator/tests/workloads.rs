//! Controllers, kubelets and a scheduler, written apart from the planner's idea of them.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::api::Api;
use crate::{
    model::Hardness,
    rebalance::{
        Resources,
        view::{self, Node, Owner, Pod, PodTerm, Selector},
    },
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Habit {
    Plain,
    /// Replaces a pod only once it has gone, which takes a while.
    Stateful,
    /// One to a node.
    Loner,
    /// Stalls whatever runs beside it.
    Noisy,
    Daemon,
    /// Asks to be spread, and the scheduler piles it up.
    Piles,
    /// The three that a running pod does not show.
    ComesBack,
    StaysPending,
    NeverReady,
}

pub(super) struct Workload {
    pub habit: Habit,
    pub replicas: usize,
    millicores: u64,
    /// By a disruption budget.
    pub least_ready: usize,
    home: Option<String>,
}

pub(super) struct Workloads {
    pub by_uid: BTreeMap<String, Workload>,
    /// The API server's, in seconds. It can jump.
    pub wall_clock: i64,
    has_started: bool,
}

pub(super) fn owner(pod: &Pod) -> &str {
    pod.labels.get("app").unwrap()
}

pub(super) fn fits(api: &Api, pod: &Pod, node: &Node) -> bool {
    let others = || api.pods_on(&node.name).filter(|other| other.uid != pod.uid);
    let requested: u64 = others().map(|other| other.requests.get("cpu")).sum();
    let is_loner = !pod.rules.anti_affinity.is_empty();
    (node.ready && !node.cordoned && node.taint != Some(Hardness::Hard))
        && node.foreign_taints.iter().all(|taint| taint.effect == "PreferNoSchedule")
        && requested + pod.requests.get("cpu") <= node.allocatable.get("cpu")
        && !(is_loner && others().any(|other| owner(other) == owner(pod)))
}

impl Workloads {
    pub(super) fn generate(rng: &mut Rng, nodes: usize) -> Self {
        use Habit::*;
        let habits = [Plain, Plain, Plain, Plain, Stateful, Loner, Noisy, Daemon, Piles];
        let habits =
            habits.into_iter().chain([ComesBack, StaysPending, NeverReady]).collect::<Vec<_>>();
        let heaviest = rng.choice([400, 900, 1800]).unwrap();
        let workload = |at| {
            let (habit, replicas) = (*rng.choice(&habits).unwrap(), rng.usize(1..=6));
            let replicas = if habit == Habit::Noisy { 1 } else { replicas };
            let millicores = if habit == Habit::Noisy { 100 } else { rng.u64(100..heaviest) };
            let least_ready = rng.choice([0, 0, 0, replicas - 1, replicas]).unwrap();
            (format!("w{at}"), Workload { habit, replicas, millicores, least_ready, home: None })
        };
        let by_uid = (0..nodes.min(7)).map(workload).collect();
        Self { by_uid, wall_clock: 1_000_000, has_started: false }
    }

    pub(super) fn start(&mut self, api: &mut Api, rng: &mut Rng) {
        (0..8).for_each(|_| self.tick(api, rng, 1));
        self.has_started = true;
    }

    pub(super) fn tick(&mut self, api: &mut Api, rng: &mut Rng, seconds: u64) {
        self.wall_clock += seconds.cast_signed();
        for pod in api.pods.values().cloned().collect::<Vec<_>>() {
            let habit = self.by_uid[owner(&pod)].habit;
            let is_flawed = |flaw| habit == flaw && self.has_started;
            let stays = habit == Habit::Stateful && rng.u8(..3) > 0;
            match pod.node.as_deref().map(|node| api.nodes.contains_key(node)) {
                Some(false) => api.delete_pod(&pod.name),
                _ if pod.terminating && !stays => api.delete_pod(&pod.name),
                Some(true) if !pod.ready && !is_flawed(Habit::NeverReady) => {
                    api.edit_pod(&pod.name, |pod| pod.ready = true);
                }
                _ => {}
            }
        }
        for (uid, workload) in &self.by_uid {
            let counts = |pod: &&Pod| !pod.terminating || workload.habit == Habit::Stateful;
            let present = api.pods.values().filter(|pod| owner(pod) == uid).filter(counts).count();
            for _ in present..workload.replicas {
                let name = format!("{uid}-{}", api.next_revision());
                api.put_pod(Pod { created: self.wall_clock, ..workload.pod(uid, &name) });
            }
        }
        self.schedule(api, rng);
    }

    /// Mostly the emptiest node, and one with a soft taint only if no other will do.
    fn schedule(&mut self, api: &mut Api, rng: &mut Rng) {
        for pod in api.pods.values().filter(|pod| pod.node.is_none()).cloned().collect::<Vec<_>>() {
            let workload = self.by_uid.get_mut(owner(&pod)).unwrap();
            let nodes = api.nodes.values().map(|object| &object.view);
            let mut load = |node: &Node| match workload.habit {
                Habit::Piles => usize::MAX - api.pods_on(&node.name).count(),
                _ => api.pods_on(&node.name).count() + rng.usize(..3),
            };
            let best = nodes
                .filter(|node| fits(api, &pod, node))
                .min_by_key(|node| (node.taint, load(node)));
            let chosen = match workload.habit {
                Habit::StaysPending if self.has_started => None,
                Habit::ComesBack if workload.home.is_some() => workload.home.clone(),
                _ => best.map(|node| node.name.clone()),
            };
            if let Some(node) = chosen.filter(|node| api.nodes.contains_key(node)) {
                workload.home = Some(node.clone());
                api.edit_pod(&pod.name, |pod| pod.node = Some(node.into()));
            }
        }
    }
}

impl Workload {
    fn pod(&self, uid: &str, name: &str) -> Pod {
        let workload = view::Workload {
            uid: uid.to_owned(),
            title: uid.to_owned(),
            is_ordered: self.habit == Habit::Stateful,
        };
        let mut pod = Pod {
            namespace: "default".into(),
            name: name.to_owned(),
            uid: name.to_owned(),
            labels: view::Labels::from_iter([("app", uid)]).into(),
            owner: if self.habit == Habit::Daemon {
                Owner::DaemonSet(uid.into())
            } else {
                Owner::Replicated(workload.into())
            },
            requests: Resources::from_iter([("cpu", self.millicores), ("pods", 1)]).into(),
            asks_to_spread: matches!(self.habit, Habit::Piles | Habit::ComesBack),
            ..Pod::default()
        };
        if self.habit == Habit::Loner {
            pod.rules.anti_affinity.push(PodTerm {
                pods: Selector::exactly([(&"app".to_owned(), &uid.to_owned())]),
                namespaces: vec![pod.namespace.to_string()],
                namespace_selector: None,
                topology_key: "host".to_owned(),
            });
        }
        pod
    }
}
