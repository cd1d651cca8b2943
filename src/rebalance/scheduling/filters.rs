//! The scheduler's filters, prepared for one pod.

use std::{cell::OnceCell, collections::BTreeMap, rc::Rc};

use super::{
    memo::Memo,
    node_info::NodeInfo,
    pod_affinity::Neighbours,
    snapshot::{OldPod, Snapshot},
    spread::{Counted, Reach, Tally},
    volumes::Volumes,
};
use crate::{
    model::{Code, Refusal},
    rebalance::view::{Catalogue, NodeAffinity, Pod, Resources, Selector, Toleration},
};

pub(super) struct Filters<'a> {
    pod: &'a Pod,
    of_nodes: NodeFilters<'a>,
    pub volumes: Volumes<'a>,
    pub neighbours: Neighbours<'a>,
    pub spreads: Vec<Tally<'a>>,
}

/// Those that look at no other pod and no volume.
pub(super) struct NodeFilters<'a> {
    pod: &'a Pod,
    pub requests: Requests<'a>,
    /// Room that pause pods hold counts as free.
    preempts: bool,
    admissions: Rc<Admissions>,
}

/// What a pod asks of a node's labels and taints. Most workloads ask the same.
type Demands<'a> = (&'a Selector, &'a Option<NodeAffinity>, &'a [Toleration]);

/// By host, once it has been tried: whether its labels meet the demands, and whether its taints do.
type Admissions = Vec<OnceCell<(bool, bool)>>;

/// What the filters of many pods have in common.
#[derive(Default)]
pub(super) struct FilterCache<'a> {
    admissions: Memo<Demands<'a>, Admissions>,
    counted: Memo<Reach<'a>, Counted>,
}

/// Why one node will not do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub(super) enum Misfit<'a> {
    #[display("short of {_0}")]
    Short(&'a str),
    #[display("with its host port taken")]
    Port,
    #[display("at the limit of attached volumes")]
    Attachments,
    #[display("outside its node selector or affinity")]
    Selector,
    #[display("with a taint that it does not tolerate")]
    Taint,
    #[display("that its volume cannot reach")]
    Volume,
    #[display("without the pods that it must run near")]
    Affinity,
    #[display("ruled out by an anti-affinity")]
    AntiAffinity,
    #[display("ruled out by its topology spread")]
    Spread,
    /// The scheduler does not check this one.
    #[display("without the CSI driver of its volume")]
    Driver,
}

impl<'a> NodeFilters<'a> {
    pub(super) fn of(pod: &'a Pod, snapshot: &Snapshot<'a>, cache: &FilterCache<'a>) -> Self {
        let demands = (&pod.rules.node_selector, &pod.rules.node_affinity, &*pod.rules.tolerations);
        let untried = || vec![OnceCell::new(); snapshot.hosts.len()];
        let requests = Requests::of(pod, snapshot.catalogue);
        Self { pod, requests, preempts: false, admissions: cache.admissions.get(demands, untried) }
    }

    /// The same for pods that ask the same of labels and taints.
    pub(super) fn identity(&self) -> usize {
        Rc::as_ptr(&self.admissions).addr()
    }

    pub(super) fn misfit_by_requests(&self, host: &NodeInfo) -> Option<Misfit<'a>> {
        self.misfit(host).or_else(|| self.shortage(host).map(Misfit::Short))
    }

    /// The pod's own placeholder will give way to it.
    fn shortage(&self, host: &NodeInfo) -> Option<&'a str> {
        let room = match host.room_for(self.pod) {
            Some(room) if self.preempts => room,
            _ => &host.room,
        };
        let lacking = self.requests.beyond(room)?;
        (!host.holds_room_for(self.pod)).then_some(lacking)
    }

    fn misfit(&self, host: &NodeInfo) -> Option<Misfit<'a>> {
        let try_it = || (self.pod.selects(host.node), host.admits(self.pod));
        match self.admissions[host.at].get_or_init(try_it) {
            (false, _) => Some(Misfit::Selector),
            (true, false) => Some(Misfit::Taint),
            (true, true) => None,
        }
    }
}

impl<'a> Filters<'a> {
    pub(super) fn of(
        pod: &'a Pod,
        old: OldPod,
        snapshot: &Snapshot<'a>,
        cache: &FilterCache<'a>,
    ) -> Result<Self, Refusal> {
        Ok(Self {
            pod,
            of_nodes: NodeFilters::of(pod, snapshot, cache),
            volumes: Volumes::of(pod, snapshot)?,
            neighbours: Neighbours::of(pod, old, snapshot),
            spreads: pod
                .rules
                .spreads
                .iter()
                .map(|rule| Tally::of(pod, old, rule, snapshot, &cache.counted))
                .collect(),
        })
    }

    pub(super) fn preempting(mut self) -> Self {
        self.of_nodes.preempts = true;
        self
    }

    /// What a further node of the same kind would not cure is named first.
    pub(super) fn misfit(&self, snapshot: &Snapshot<'a>, host: &NodeInfo) -> Option<Misfit<'a>> {
        let (pod, node) = (self.pod, host.node);
        Some(if let Some(misfit) = self.of_nodes.misfit(host) {
            misfit
        } else if !self.volumes.reach(node) {
            Misfit::Volume
        } else if !self.neighbours.attract(host) {
            Misfit::Affinity
        } else if self.neighbours.repel(host) {
            Misfit::AntiAffinity
        } else if !self.spreads.iter().all(|tally| tally.allows(host)) {
            Misfit::Spread
        } else if let Some(resource) = self.of_nodes.shortage(host) {
            Misfit::Short(resource)
        } else if !has_free_ports(snapshot, host, pod) {
            Misfit::Port
        } else if !self.volumes.can_attach(snapshot, host) {
            Misfit::Attachments
        } else if !self
            .volumes
            .needed_drivers()
            .all(|it| snapshot.catalogue.has_driver(&node.name, it))
        {
            Misfit::Driver
        } else {
            return None;
        })
    }
}

impl Misfit<'_> {
    /// No pod that comes or goes changes it.
    pub(super) fn is_lasting(self) -> bool {
        matches!(self, Self::Selector | Self::Taint | Self::Volume)
    }
}

/// `misfits` counts the healthy nodes.
pub(super) fn no_room(misfits: &BTreeMap<Misfit, usize>) -> Refusal {
    let parts: Vec<_> = misfits.iter().map(|(misfit, nodes)| format!("{nodes} {misfit}")).collect();
    let reason = if parts.is_empty() {
        "There is no healthy node.".to_owned()
    } else {
        format!("No healthy node can take it: {}.", parts.join(", "))
    };
    Refusal::new(Code::NoRoom, reason)
}

pub(super) fn has_free_ports(snapshot: &Snapshot, host: &NodeInfo, pod: &Pod) -> bool {
    pod.lasting_ports().iter().all(|wanted| {
        let others = snapshot.on(host).filter(|placed| !placed.is(pod));
        !others.flat_map(|other| &other.pod.rules.host_ports).any(|taken| wanted.clashes(taken))
    })
}

/// What a pod's replacement asks for: no less than the pod, and no less than its template.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Requests<'a> {
    of_the_pod: &'a Resources,
    /// Only if it asks for more of something, as after the pod was shrunk in place.
    of_its_template: Option<&'a Resources>,
}

impl<'a> Requests<'a> {
    pub(super) fn of(pod: &'a Pod, catalogue: &'a Catalogue) -> Self {
        Self { of_the_pod: &pod.requests, of_its_template: catalogue.larger_template_of(pod) }
    }

    /// A resource that there is too little of.
    pub(super) fn beyond(self, room: &Resources) -> Option<&'a str> {
        self.of_the_pod.beyond(room).or_else(|| self.of_its_template?.beyond(room))
    }
}

/// Like the scheduler's default score: the free shares of CPU and memory, added. In millionths.
pub(super) fn emptiness(host: &NodeInfo) -> u64 {
    let free = |name| host.room.get(name) as f64 / host.node.allocatable.get(name).max(1) as f64;
    ((free("cpu") + free("memory")) * 1e6) as u64
}
