//! The scheduler's filters, prepared for one pod.

use std::{cell::OnceCell, collections::BTreeMap, fmt, rc::Rc};

use super::{
    NO_ROOM,
    census::{Census, Host},
    node_affinity::selects,
    pod_affinity::Neighbours,
    ports, requests,
    spread::Tally,
    taints,
    volumes::Volumes,
};
use crate::rebalance::{
    plan::Refusal,
    view::{NodeAffinity, Pod, Selector, Toleration},
};

pub(super) struct Filters<'a> {
    pod: &'a Pod,
    admissions: Rc<Admissions>,
    pub volumes: Volumes<'a>,
    pub neighbours: Neighbours<'a>,
    pub spreads: Vec<Tally<'a>>,
}

/// What a pod asks of a node's labels and taints. Most workloads ask the same.
pub(super) type Demands<'a> = (&'a Selector, &'a Option<NodeAffinity>, &'a [Toleration]);

/// By host, once it has been tried: whether its labels meet the demands, and whether its taints do.
pub(super) type Admissions = Vec<OnceCell<(bool, bool)>>;

/// Why one node will not do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Misfit<'a> {
    Short(&'a str),
    Port,
    Attachments,
    Selector,
    Taint,
    Volume,
    Affinity,
    AntiAffinity,
    Spread,
}

impl<'a> Filters<'a> {
    pub(super) fn of(pod: &'a Pod, census: &Census<'a>) -> Result<Self, Refusal> {
        let demands = (&pod.rules.node_selector, &pod.rules.node_affinity, &*pod.rules.tolerations);
        Ok(Self {
            pod,
            admissions: census
                .admissions
                .get(demands, || vec![OnceCell::new(); census.hosts.len()]),
            volumes: Volumes::of(pod, census)?,
            neighbours: Neighbours::of(pod, census),
            spreads: pod.rules.spreads.iter().map(|rule| Tally::of(pod, rule, census)).collect(),
        })
    }

    /// Then only its own rules and requests decide, and moves can only take room from it.
    pub(super) fn ignore_other_pods(&self) -> bool {
        let rules = &self.pod.rules;
        self.neighbours.rule_nothing_out()
            && (rules.spreads.is_empty() && rules.host_ports.is_empty() && rules.claims.is_empty())
    }

    /// What a further node of the same kind would not cure is named first.
    pub(super) fn misfit(&self, census: &Census<'a>, host: &Host) -> Option<Misfit<'a>> {
        let (pod, node) = (self.pod, host.node);
        let (is_selected, is_tolerated) = *self.admissions[host.at]
            .get_or_init(|| (selects(pod, node), taints::admit(host, pod)));
        Some(if !is_selected {
            Misfit::Selector
        } else if !is_tolerated {
            Misfit::Taint
        } else if !self.volumes.reach(node) {
            Misfit::Volume
        } else if !self.neighbours.attract(host) {
            Misfit::Affinity
        } else if self.neighbours.repel(host) {
            Misfit::AntiAffinity
        } else if !self.spreads.iter().all(|tally| tally.allows(host)) {
            Misfit::Spread
        } else if let Some(resource) = requests::shortage(pod, host) {
            Misfit::Short(resource)
        } else if !ports::are_free(census, host, pod) {
            Misfit::Port
        } else if !self.volumes.can_attach(census, host) {
            Misfit::Attachments
        } else {
            return None;
        })
    }
}

impl fmt::Display for Misfit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Short(resource) => return write!(f, "short of {resource}"),
            Self::Port => "with its host port taken",
            Self::Attachments => "at the limit of attached volumes",
            Self::Selector => "outside its node selector or affinity",
            Self::Taint => "with a taint that it does not tolerate",
            Self::Volume => "that its volume cannot reach",
            Self::Affinity => "without the pods that it must run near",
            Self::AntiAffinity => "ruled out by an anti-affinity",
            Self::Spread => "ruled out by its topology spread",
        })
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
    Refusal::new(NO_ROOM, reason)
}
