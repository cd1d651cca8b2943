//! What a Pod requires of the node that it runs on.

use k8s_openapi::{api::core::v1 as k8s, apimachinery::pkg::apis::meta::v1::LabelSelector};
use kube::ResourceExt;

use super::local_volumes::is_declared_safe;
use crate::{
    cluster::objects::{requests::is_sidecar, selector},
    rebalance::view::{
        HostPort, Labels, PodTerm, Requirement, Rules, Selector, Spread, Toleration,
    },
};

/// Names under which kube-scheduler runs with its usual filters. The last two, of GKE and of
/// Gardener, only prefer the fullest node.
const SCHEDULERS: [&str; 4] =
    ["", "default-scheduler", "gke.io/optimize-utilization-scheduler", "bin-packing-scheduler"];

pub(super) fn of(pod: &k8s::Pod, spec: &k8s::PodSpec, namespace: &str, labels: &Labels) -> Rules {
    let name = pod.name_any();
    let mut reader = Reader { namespace, labels, is_puzzled: false };
    let stated = spec.affinity.as_ref();
    let to_nodes = (stated.and_then(|stated| stated.node_affinity.as_ref()))
        .and_then(|rules| rules.required_during_scheduling_ignored_during_execution.as_ref());
    let preferred = (stated.and_then(|stated| stated.node_affinity.as_ref()))
        .and_then(|rules| rules.preferred_during_scheduling_ignored_during_execution.as_ref());
    let preference =
        |it: &k8s::PreferredSchedulingTerm| Some((it.weight, selector::of_term(&it.preference)?));
    let to_pods = (stated.and_then(|stated| stated.pod_affinity.as_ref()))
        .and_then(|rules| rules.required_during_scheduling_ignored_during_execution.as_ref());
    let from_pods = (stated.and_then(|stated| stated.pod_anti_affinity.as_ref()))
        .and_then(|rules| rules.required_during_scheduling_ignored_during_execution.as_ref());
    let spreads = spec.topology_spread_constraints.iter().flatten();
    let spreads = spreads.filter(|rule| rule.when_unsatisfiable != "ScheduleAnyway");
    let claim = |volume: &k8s::Volume| match (&volume.persistent_volume_claim, &volume.ephemeral) {
        (Some(claim), _) => Some(format!("{namespace}/{}", claim.claim_name)),
        (_, ephemeral) => ephemeral.as_ref().map(|_| format!("{namespace}/{name}-{}", volume.name)),
    };
    Rules {
        node_selector: Selector::exactly(spec.node_selector.iter().flatten()),
        node_affinity: to_nodes.map(|stated| reader.known(selector::of_nodes(stated))),
        preferences: preferred.into_iter().flatten().filter_map(preference).collect(),
        tolerations: spec.tolerations.iter().flatten().filter_map(toleration).collect(),
        host_ports: host_ports(spec),
        affinity: to_pods.into_iter().flatten().map(|term| reader.term(term)).collect(),
        anti_affinity: from_pods.into_iter().flatten().map(|term| reader.term(term)).collect(),
        spreads: spreads.map(|rule| reader.spread(rule)).collect(),
        claims: spec.volumes.iter().flatten().filter_map(claim).collect(),
        unevaluated: unevaluated(pod, spec)
            .or(reader.is_puzzled.then_some("a selector of a new kind")),
    }
}

struct Reader<'a> {
    namespace: &'a str,
    labels: &'a Labels,
    is_puzzled: bool,
}

impl Reader<'_> {
    /// A selector that cannot be read matches every pod, so that an anti-affinity still protects.
    fn known<T: Default>(&mut self, read: Option<T>) -> T {
        self.is_puzzled |= read.is_none();
        read.unwrap_or_default()
    }

    fn term(&mut self, term: &k8s::PodAffinityTerm) -> PodTerm {
        let mut pods = self.pods(term.label_selector.as_ref());
        self.narrow(&mut pods, term.match_label_keys.as_deref(), Requirement::In);
        self.narrow(&mut pods, term.mismatch_label_keys.as_deref(), Requirement::NotIn);
        let namespace_selector =
            term.namespace_selector.as_ref().map(|stated| self.known(selector::of_labels(stated)));
        let mut namespaces = term.namespaces.clone().unwrap_or_default();
        if namespaces.is_empty() && namespace_selector.is_none() {
            namespaces.push(self.namespace.to_owned());
        }
        PodTerm { pods, namespaces, namespace_selector, topology_key: term.topology_key.clone() }
    }

    fn spread(&mut self, rule: &k8s::TopologySpreadConstraint) -> Spread {
        let mut pods = self.pods(rule.label_selector.as_ref());
        self.narrow(&mut pods, rule.match_label_keys.as_deref(), Requirement::In);
        Spread {
            pods,
            topology_key: rule.topology_key.clone(),
            max_skew: rule.max_skew.try_into().unwrap_or(0),
            min_domains: rule.min_domains.unwrap_or(1).try_into().unwrap_or(1),
            honours_affinity: rule.node_affinity_policy.as_deref() != Some("Ignore"),
            honours_taints: rule.node_taints_policy.as_deref() == Some("Honor"),
        }
    }

    fn pods(&mut self, stated: Option<&LabelSelector>) -> Selector {
        stated.map_or_else(Selector::nothing, |stated| self.known(selector::of_labels(stated)))
    }

    /// By the pod's own values for `keys`.
    fn narrow(
        &self,
        pods: &mut Selector,
        keys: Option<&[String]>,
        test: fn(Vec<String>) -> Requirement,
    ) {
        let own = keys.into_iter().flatten().filter_map(|key| Some((key, self.labels.get(key)?)));
        pods.0.extend(own.map(|(key, value)| (key.clone(), test(vec![value.to_owned()]))));
    }
}

fn toleration(stated: &k8s::Toleration) -> Option<Toleration> {
    let value = match stated.operator.as_deref().unwrap_or_default() {
        "Exists" => None,
        "" | "Equal" => Some(stated.value.clone().unwrap_or_default()),
        // Numeric comparisons never match our taint, and leaving one out only narrows fit.
        _ => return None,
    };
    let (key, effect) = (stated.key.clone(), stated.effect.clone());
    Some(Toleration { key: key.unwrap_or_default(), value, effect: effect.unwrap_or_default() })
}

fn host_ports(spec: &k8s::PodSpec) -> Vec<HostPort> {
    let sidecars = spec.init_containers.iter().flatten().filter(|init| is_sidecar(init));
    let ports = spec.containers.iter().chain(sidecars).flat_map(|c| c.ports.iter().flatten());
    let on_host = |stated: &k8s::ContainerPort| {
        let of_host_network = (spec.host_network == Some(true)).then_some(stated.container_port);
        Some(HostPort {
            port: stated.host_port.filter(|port| *port > 0).or(of_host_network)?,
            address: stated.host_ip.clone().filter(|ip| !matches!(&**ip, "" | "0.0.0.0")),
            protocol: stated.protocol.clone().unwrap_or_else(|| "TCP".to_owned()),
        })
    };
    ports.filter_map(on_host).collect()
}

fn unevaluated(pod: &k8s::Pod, spec: &k8s::PodSpec) -> Option<&'static str> {
    let scheduler = spec.scheduler_name.as_deref().unwrap_or_default();
    if !SCHEDULERS.contains(&scheduler) {
        Some("a scheduler of its own")
    } else if spec.resource_claims.iter().flatten().next().is_some() {
        Some("a resource claim")
    } else if !spec.volumes.iter().flatten().all(|volume| is_understood(pod, volume)) {
        Some("an inline or ephemeral volume")
    } else {
        None
    }
}

fn is_understood(pod: &k8s::Pod, volume: &k8s::Volume) -> bool {
    volume.persistent_volume_claim.is_some()
        || volume.config_map.is_some()
        || volume.secret.is_some()
        || volume.projected.is_some()
        || volume.downward_api.is_some()
        || volume.empty_dir.is_some()
        || volume.image.is_some()
        || volume.nfs.is_some()
        || volume.host_path.is_some()
        || volume.csi.is_some() && is_declared_safe(pod, &volume.name)
}
