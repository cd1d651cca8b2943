//! Controllers and kubelets, written apart from the planner's idea of them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::{
    api::Api,
    deployment::Rollouts,
    rules::{GUARDED_NAMESPACE, OPERATOR},
    scheduler,
};
use crate::rebalance::{
    Resources,
    view::{
        self, Amount, BudgetRule, BudgetStatus, ContainerCpu, Controller, ControllerKind,
        CpuRequest, Deployment, DisruptionBudget, MoveMark, Owner, Pod, PodTerm, Selector,
    },
};

/// What a starved pod asks for at first, and what its agent says that it needs.
pub(super) const STARVED_MILLICORES: u64 = 100;
pub(super) const NEEDED_MILLICORES: u64 = 600;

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
    /// As `Stateful`, but of an operator.
    Operated,
    /// Waits for CPU until its request is raised.
    Starves,
    /// Waits for CPU whatever it requests.
    StarvesAnyway,
    /// One of partywall's own.
    Placeholder,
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
        matches!(
            self,
            Daemon | Placeholder | ComesBack | StaysPending | NeverReady | CarriesTheFault
        )
    }

    fn is_stateful(self) -> bool {
        matches!(self, Self::Stateful | Self::Operated)
    }
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(super) struct Workload {
    pub habit: Habit,
    pub replicas: usize,
    pub rollouts: Rollouts,
    /// Its rollout is one that partywall has begun.
    pub is_surging: bool,
    pub move_mark: MoveMark,
    /// An operator or a vertical autoscaler puts back what partywall changes, and says so nowhere.
    pub is_managed: bool,
    /// The pods of the newest template do not become Ready.
    pub is_broken: bool,
    pub was_ever_broken: bool,
    pub was_ever_scaled_down: bool,
    millicores: u64,
    /// By a disruption budget.
    pub least_ready: usize,
    pub home: Option<String>,
}

pub(super) struct Workloads {
    pub by_name: BTreeMap<String, Workload>,
    pub has_started: bool,
    /// The workloads whose surge has been put back, and the pods whose resize has.
    pub put_back: BTreeSet<String>,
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
        let rare = [ComesBack, StaysPending, NeverReady, CarriesTheFault];
        let habits = [&usual[..], &[Operated, Starves, StarvesAnyway], &rare].concat();
        let heaviest = rng.choice([400, 900, 1800]).unwrap();
        let workload = |at| {
            let habit = *rng.choice(&habits).unwrap();
            let (replicas, millicores) = match habit {
                Noisy => (2, 100),
                CarriesTheFault => (1, 100),
                Starves | StarvesAnyway => (rng.usize(1..=2), STARVED_MILLICORES),
                _ => (rng.usize(0..=6).max(1), rng.u64(100..heaviest)),
            };
            let least_ready = rng.choice([0, 0, 0, replicas - 1, replicas]).unwrap();
            let move_mark = match rng.u8(..24) {
                0 => MoveMark::Never,
                1 => MoveMark::NotUnderstood,
                2..6 => MoveMark::Allow,
                _ => MoveMark::Auto,
            };
            let rollouts = Rollouts::new(replicas, rng.u8(..4) > 0);
            let workload = Workload {
                habit,
                replicas,
                rollouts,
                move_mark,
                is_managed: rng.u8(..5) == 0,
                millicores,
                least_ready,
                ..<_>::default()
            };
            (format!("w{at}"), workload)
        };
        let by_name = (0..nodes.min(7)).map(workload).collect();
        Self { by_name, has_started: false, put_back: BTreeSet::new() }
    }

    pub(super) fn habit_of(&self, pod: &Pod) -> Habit {
        self.by_name.get(owner(pod)).map_or(Habit::Placeholder, |workload| workload.habit)
    }

    pub(super) fn is_starved(&self, pod: &Pod) -> bool {
        let CpuRequest::Resizable(container) = &*pod.cpu_request else { return false };
        let is_cured = self.habit_of(pod) == Habit::Starves
            && container.granted >= Some(NEEDED_MILLICORES / 2);
        pod.ready && !pod.terminating && !is_cured
    }

    pub(super) fn start(&mut self, api: &mut Api, rng: &mut Rng) {
        (0..8).for_each(|_| self.tick(api, rng));
        self.has_started = true;
    }

    pub(super) fn tick(&mut self, api: &mut Api, rng: &mut Rng) {
        self.run_kubelets(api, rng);
        self.put_back_our_changes(api, rng);
        apply_resizes(api);
        for (name, workload) in &mut self.by_name {
            workload.roll_on(name, api);
            (0..workload.rollouts.sets.len()).for_each(|set| workload.reconcile(name, set, api));
            workload.publish(name, api);
        }
        scheduler::schedule(api, self, rng);
    }

    fn put_back_our_changes(&mut self, api: &mut Api, rng: &mut Rng) {
        for (name, workload) in &mut self.by_name {
            if !workload.is_managed || rng.bool() {
                continue;
            }
            if workload.is_surging {
                workload.rollouts.set_surge_mark(None);
                workload.is_surging = false;
                self.put_back.insert(name.clone());
            }
            for mut pod in
                api.pods.values().filter(|it| owner(it) == name).cloned().collect::<Vec<_>>()
            {
                let CpuRequest::Resizable(container) = &*pod.cpu_request else { continue };
                if container.requested != workload.millicores {
                    let lowered =
                        ContainerCpu { requested: workload.millicores, ..container.clone() };
                    pod.cpu_request = CpuRequest::Resizable(lowered).into();
                    pod.requests.set("cpu", workload.millicores);
                    self.put_back.insert(pod.name.clone());
                    api.put_pod(pod);
                }
            }
        }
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
            let habit = self.habit_of(&pod);
            let lingers = habit.is_stateful() && rng.u8(..3) > 0;
            let is_broken = (self.by_name.get(owner(&pod))).is_some_and(|it| {
                it.is_broken && it.rollouts.has_the_present_template(set_of(&pod))
            });
            let cannot_start = habit == Habit::NeverReady && self.has_started || is_broken;
            if is_orphan || pod.terminating && !lingers {
                api.delete_pod(&pod.name);
            } else if pod.node.is_some() && !pod.ready && !cannot_start {
                api.edit_pod(&pod.name, |pod| pod.ready = true);
            }
        }
    }
}

/// A kubelet defers one that its node has no room for.
fn apply_resizes(api: &mut Api) {
    let mut resized = Vec::new();
    for pod in api.pods.values() {
        if let CpuRequest::Resizable(container) = &*pod.cpu_request
            && container.granted != Some(container.requested)
            && pod
                .node
                .as_deref()
                .and_then(|it| api.node(it))
                .is_some_and(|it| scheduler::has_room(api, pod, it))
        {
            let granted = Some(container.requested);
            resized.push((pod.name.clone(), ContainerCpu { granted, ..container.clone() }));
        }
    }
    for (name, container) in resized {
        api.edit_pod(&name, |pod| pod.cpu_request = CpuRequest::Resizable(container).into());
    }
}

pub(super) fn namespace_of(workload: &str) -> &'static str {
    if workload == "w3" { GUARDED_NAMESPACE } else { "default" }
}

fn set_of(pod: &Pod) -> usize {
    pod.name.split('-').nth(1).unwrap().parse().unwrap()
}

impl Workload {
    pub(super) fn scale_to(&mut self, replicas: usize) {
        self.rollouts.scale(self.replicas, replicas);
        self.was_ever_scaled_down |= replicas < self.replicas;
        self.replicas = replicas;
    }

    pub(super) fn roll_out(&mut self, is_broken: bool) {
        if matches!(self.habit, Habit::Plain | Habit::Loner | Habit::Piles | Habit::NeverReady) {
            self.rollouts.change_the_template();
            (self.is_broken, self.is_surging) = (is_broken, false);
            self.was_ever_broken |= is_broken;
        }
    }

    /// `None` for one of another kind.
    pub(super) fn deployment(&self) -> Option<Deployment> {
        (!self.habit.is_stateful() && self.habit != Habit::Daemon)
            .then(|| self.rollouts.as_deployment(self.replicas, self.move_mark))
    }

    pub(super) fn can_surge(&self) -> bool {
        let lets_it = self.deployment().is_some_and(|it| it.cannot_surge.is_none());
        self.replicas == 1 && lets_it && !self.is_managed
    }

    fn roll_on(&mut self, name: &str, api: &Api) {
        let mut ready = vec![0; self.rollouts.sets.len()];
        for pod in
            api.pods.values().filter(|pod| pod.ready && !pod.terminating && owner(pod) == name)
        {
            ready[set_of(pod)] += 1;
        }
        self.rollouts.roll_on(self.replicas, &ready);
        self.is_surging &= self.rollouts.is_rolling_out();
    }

    pub(super) fn controller(&self, name: &str, set: usize) -> view::Workload {
        let namespace = namespace_of(name);
        let (kind, top) = match self.habit {
            Habit::Operated => (ControllerKind::Other, OPERATOR),
            Habit::Stateful => (ControllerKind::ReplicaSet, "StatefulSet"),
            _ => (ControllerKind::ReplicaSet, "Deployment"),
        };
        view::Workload {
            kind,
            name: format!("{namespace}/{name}-{set}"),
            uid: format!("{name}-{set}"),
            owner: format!("{top} {namespace}/{name}").into(),
        }
    }

    fn reconcile(&self, name: &str, set: usize, api: &mut Api) {
        let counts = |pod: &&Pod| !pod.terminating || self.habit.is_stateful();
        let wanted = self.rollouts.sets[set].replicas;
        let prefix = format!("{name}-{set}-");
        let named = api.pods.range(prefix.clone()..).take_while(|(it, _)| it.starts_with(&prefix));
        let mut present: Vec<_> = named.map(|(_, pod)| pod).filter(counts).collect();
        present.sort_by_key(|pod| (pod.terminating, !pod.ready, pod.node.is_none()));
        let surplus = present.iter().skip(wanted).filter(|pod| !pod.terminating);
        let surplus: Vec<_> = surplus.map(|pod| pod.name.clone()).collect();
        for _ in present.len()..wanted {
            let pod = self.pod(name, set, format!("{prefix}{}", api.next_revision()));
            api.put_pod(Pod { created: api.wall_clock, ..pod });
        }
        for pod in surplus {
            api.edit_pod(&pod, |pod| pod.terminating = true);
        }
    }

    fn publish(&self, name: &str, api: &mut Api) {
        let full_name = format!("{}/{name}", namespace_of(name));
        if let Some(deployment) = self.deployment() {
            api.put_deployment(full_name.clone(), deployment);
        }
        let sets = self.rollouts.sets.iter().filter(|_| self.habit != Habit::Operated);
        for (set, replicas) in sets.map(|set| set.replicas).enumerate() {
            let view::Workload { name, uid, owner, .. } = self.controller(name, set);
            let move_mark = self.move_mark;
            let is_ordered = self.habit == Habit::Stateful;
            api.put_controller(
                name,
                (replicas > 0).then_some(Controller {
                    uid,
                    owner,
                    replicas,
                    is_ordered,
                    move_mark,
                    ..Controller::default()
                }),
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
            api.put_budget(full_name, budget);
        }
    }

    fn pod(&self, workload: &str, set: usize, name: String) -> Pod {
        let mut pod = Pod {
            namespace: namespace_of(workload).into(),
            uid: name.clone(),
            name,
            labels: view::Labels::from_iter([("app", workload)]).into(),
            owner: if self.habit == Habit::Daemon {
                Owner::DaemonSet(workload.into())
            } else {
                Owner::Replicated(self.controller(workload, set).into())
            },
            requests: Resources::from_iter([("cpu", self.millicores), ("pods", 1)]).into(),
            asks_to_spread: matches!(self.habit, Habit::Piles | Habit::ComesBack),
            ..Pod::default()
        };
        // An operator's own object is never read.
        if self.habit == Habit::Operated {
            pod.move_mark = self.move_mark;
        }
        if matches!(self.habit, Habit::Starves | Habit::StarvesAnyway) {
            let (name, requested) = ("app".to_owned(), self.millicores);
            let container = ContainerCpu { name, requested, granted: Some(requested), limit: None };
            pod.cpu_request = CpuRequest::Resizable(container).into();
        }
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

fn selector(workload: &str) -> Selector {
    Selector::exactly([(&"app".to_owned(), &workload.to_owned())])
}
