//! Controllers and kubelets, written apart from the planner's idea of them.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::{api::Api, scheduler};
use crate::rebalance::{
    Resources,
    view::{
        self, Amount, BudgetRule, BudgetStatus, Controller, ControllerKind, DisruptionBudget,
        Owner, Pod, PodTerm, Selector,
    },
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Habit {
    #[default]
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
    /// The four that a running pod does not show.
    ComesBack,
    StaysPending,
    NeverReady,
    CarriesTheFault,
}

impl Habit {
    /// A pod of it is no better off for being evicted.
    pub(super) fn is_hopeless(self) -> bool {
        use Habit::*;
        matches!(self, Daemon | ComesBack | StaysPending | NeverReady | CarriesTheFault)
    }
}

#[derive(Default)]
pub(super) struct Workload {
    pub habit: Habit,
    pub replicas: usize,
    /// How many pods each of its controllers wants. The last has the newest template.
    sets: Vec<usize>,
    /// The pods of the newest template do not become Ready.
    pub is_broken: bool,
    pub was_ever_broken: bool,
    millicores: u64,
    /// By a disruption budget.
    pub least_ready: usize,
    pub home: Option<String>,
}

pub(super) struct Workloads {
    pub by_name: BTreeMap<String, Workload>,
    pub has_started: bool,
}

pub(super) fn owner(pod: &Pod) -> &str {
    pod.labels.get("app").unwrap()
}

pub(super) fn ready_pods(api: &Api, workload: &str) -> usize {
    api.pods.values().filter(|pod| pod.ready && !pod.terminating && owner(pod) == workload).count()
}

impl Workloads {
    pub(super) fn generate(rng: &mut Rng, nodes: usize) -> Self {
        use Habit::*;
        let usual = [Plain, Plain, Plain, Plain, Plain, Stateful, Loner, Noisy, Daemon, Piles];
        let habits = [&usual[..], &[ComesBack, StaysPending, NeverReady, CarriesTheFault]].concat();
        let heaviest = rng.choice([400, 900, 1800]).unwrap();
        let workload = |at| {
            let habit = *rng.choice(&habits).unwrap();
            let (replicas, millicores) = match habit {
                Noisy => (2, 100),
                CarriesTheFault => (1, 100),
                _ => (rng.usize(1..=6), rng.u64(100..heaviest)),
            };
            let least_ready = rng.choice([0, 0, 0, replicas - 1, replicas]).unwrap();
            let sets = vec![replicas];
            (
                format!("w{at}"),
                Workload { habit, replicas, sets, millicores, least_ready, ..Workload::default() },
            )
        };
        Self { by_name: (0..nodes.min(7)).map(workload).collect(), has_started: false }
    }

    pub(super) fn habit_of(&self, pod: &Pod) -> Habit {
        self.by_name[owner(pod)].habit
    }

    pub(super) fn start(&mut self, api: &mut Api, rng: &mut Rng) {
        (0..8).for_each(|_| self.tick(api, rng));
        self.has_started = true;
    }

    pub(super) fn tick(&mut self, api: &mut Api, rng: &mut Rng) {
        self.run_kubelets(api, rng);
        for (name, workload) in &mut self.by_name {
            workload.roll_on(ready_pods(api, name));
            (0..workload.sets.len()).for_each(|set| workload.reconcile(name, set, api));
            workload.publish(name, api);
        }
        scheduler::schedule(api, self, rng);
    }

    fn run_kubelets(&self, api: &mut Api, rng: &mut Rng) {
        let has_lost_its_node =
            |pod: &Pod| pod.node.as_deref().is_some_and(|node| !api.nodes.contains_key(node));
        let changing = api.pods.values();
        let changing =
            changing.filter(|pod| !pod.ready || pod.terminating || has_lost_its_node(pod));
        for (is_orphan, pod) in
            changing.map(|it| (has_lost_its_node(it), it.clone())).collect::<Vec<_>>()
        {
            let workload = &self.by_name[owner(&pod)];
            let lingers = workload.habit == Habit::Stateful && rng.u8(..3) > 0;
            let cannot_start = workload.habit == Habit::NeverReady && self.has_started
                || workload.is_broken && set_of(&pod) == workload.sets.len() - 1;
            if is_orphan || pod.terminating && !lingers {
                api.delete_pod(&pod.name);
            } else if pod.node.is_some() && !pod.ready && !cannot_start {
                api.edit_pod(&pod.name, |pod| pod.ready = true);
            }
        }
    }
}

fn set_of(pod: &Pod) -> usize {
    pod.name.split('-').nth(1).unwrap().parse().unwrap()
}

impl Workload {
    pub(super) fn scale_to(&mut self, replicas: usize) {
        for _ in replicas..self.replicas {
            *self.sets.iter_mut().find(|wanted| **wanted > 0).unwrap() -= 1;
        }
        *self.sets.last_mut().unwrap() += replicas.saturating_sub(self.replicas);
        self.replicas = replicas;
    }

    pub(super) fn roll_out(&mut self, is_broken: bool) {
        if matches!(self.habit, Habit::Plain | Habit::Loner | Habit::Piles | Habit::NeverReady) {
            self.sets.push(0);
            self.is_broken = is_broken;
            self.was_ever_broken |= is_broken;
        }
    }

    /// As a Deployment with a surge of one, and one pod that may be unavailable.
    fn roll_on(&mut self, ready: usize) {
        let total: usize = self.sets.iter().sum();
        let (newest, old) = self.sets.split_last_mut().unwrap();
        if total <= self.replicas && *newest < self.replicas {
            *newest += 1;
        } else if let Some(old) = old.iter_mut().find(|wanted| **wanted > 0)
            && ready >= self.replicas
        {
            *old -= 1;
        }
    }

    fn reconcile(&self, name: &str, set: usize, api: &mut Api) {
        let counts = |pod: &&Pod| !pod.terminating || self.habit == Habit::Stateful;
        let prefix = format!("{name}-{set}-");
        let named = api.pods.range(prefix.clone()..).take_while(|(it, _)| it.starts_with(&prefix));
        let mut present: Vec<_> = named.map(|(_, pod)| pod).filter(counts).collect();
        present.sort_by_key(|pod| (pod.terminating, !pod.ready, pod.node.is_none()));
        let surplus = present.iter().skip(self.sets[set]).filter(|pod| !pod.terminating);
        let surplus: Vec<_> = surplus.map(|pod| pod.name.clone()).collect();
        for _ in present.len()..self.sets[set] {
            let pod = self.pod(name, set, format!("{prefix}{}", api.next_revision()));
            api.put_pod(Pod { created: api.wall_clock, ..pod });
        }
        for pod in surplus {
            api.edit_pod(&pod, |pod| pod.terminating = true);
        }
    }

    fn publish(&self, name: &str, api: &mut Api) {
        for (set, &replicas) in self.sets.iter().enumerate() {
            let view::Workload { name, uid, owner, .. } = controller(name, set);
            let is_ordered = self.habit == Habit::Stateful;
            api.put_controller(
                name,
                (replicas > 0).then_some(Controller { uid, owner, replicas, is_ordered }),
            );
        }
        if self.least_ready > 0 {
            let ready = ready_pods(api, name);
            let status = BudgetStatus {
                expected_pods: self.replicas,
                allows_a_disruption: ready > self.least_ready,
                is_met: ready >= self.least_ready,
            };
            let budget = DisruptionBudget {
                pods: selector(name),
                rule: BudgetRule::MinAvailable(Amount::Pods(self.least_ready)),
                always_allows_unready: false,
                status: Some(status),
            };
            api.put_budget(format!("default/{name}"), budget);
        }
    }

    fn pod(&self, workload: &str, set: usize, name: String) -> Pod {
        let mut pod = Pod {
            namespace: "default".into(),
            uid: name.clone(),
            name,
            labels: view::Labels::from_iter([("app", workload)]).into(),
            owner: if self.habit == Habit::Daemon {
                Owner::DaemonSet(workload.into())
            } else {
                Owner::Replicated(controller(workload, set).into())
            },
            requests: Resources::from_iter([("cpu", self.millicores), ("pods", 1)]).into(),
            asks_to_spread: matches!(self.habit, Habit::Piles | Habit::ComesBack),
            ..Pod::default()
        };
        if self.habit == Habit::Loner {
            pod.rules.anti_affinity.push(PodTerm {
                pods: selector(workload),
                namespaces: vec![pod.namespace.to_string()],
                namespace_selector: None,
                topology_key: "host".to_owned(),
            });
        }
        pod
    }
}

pub(super) fn controller(workload: &str, set: usize) -> view::Workload {
    view::Workload {
        kind: ControllerKind::ReplicaSet,
        name: format!("default/{workload}-{set}"),
        uid: format!("{workload}-{set}"),
        owner: workload.to_owned(),
    }
}

fn selector(workload: &str) -> Selector {
    Selector::exactly([(&"app".to_owned(), &workload.to_owned())])
}
