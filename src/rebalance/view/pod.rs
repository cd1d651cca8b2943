use std::sync::Arc;

use super::{
    ControllerKind, GameServer, Labels, MoveMark, Node, NodeAffinity, NodeTerm, ObjectRef,
    Resources, Selector, Shared, Taint, TopOwner, Workload,
};
use crate::model::PodMark;

/// A pod that has not finished.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(crate) struct Pod {
    /// `None` until it is bound.
    pub node: Option<Arc<str>>,
    /// The `GameServer` that owns it, where that is known.
    pub server: Option<Box<GameServer>>,
    pub ready: bool,
    pub terminating: bool,
    /// Its containers are not restarted once they succeed.
    pub finishes: bool,
    pub move_mark: MoveMark,
    pub asks_to_spread: bool,
    /// One that nobody has declared safe to leave behind.
    pub uses_host_path: bool,
    pub namespace: Arc<str>,
    pub labels: Shared<Labels>,
    /// With one of the node's `pods` among them.
    pub requests: Shared<Resources>,
    pub cpu_request: Shared<CpuRequest>,
    pub rules: Shared<Rules>,
    /// For a placeholder, the UID of the pod that it holds room for.
    pub stands_for: Option<Shared<String>>,
    pub owner: Owner,
    /// The same, as its owner reference has it.
    pub controller: Option<Shared<ObjectRef>>,
    pub name: String,
    pub uid: String,
    /// For the mirror of a static pod.
    pub static_hash: Option<Shared<String>>,
    /// In seconds, by the API server's clock. It only orders the pods of one workload.
    pub created: i64,
    /// When it came to its node, by the same clock.
    pub scheduled: i64,
    /// Our annotation, and whether our condition is `True`.
    pub mark: Option<Box<PodMark>>,
    pub has_the_breach_condition: bool,
    /// Where the scheduler keeps room for it until it is bound.
    pub nominated: Option<Arc<str>>,
    /// An autoscaler's annotation that forbids moving it.
    pub pinned_by: Option<&'static str>,
    /// When that runs out, in Unix seconds.
    pub pinned_until: Option<i64>,
    /// A pause pod of a negative priority, which only holds spare room.
    pub is_headroom: bool,
    pub never_preempts: bool,
    /// The name of a disk-backed `emptyDir` whose data nobody has declared safe to lose.
    pub empty_dir: Option<Shared<String>>,
    pub priority: i32,
}

impl Pod {
    /// What the kubelet names its cgroup after.
    pub(crate) fn cgroup_uid(&self) -> &str {
        self.static_hash.as_deref().unwrap_or(&self.uid)
    }

    pub(crate) fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub(crate) fn node_name(&self) -> Option<String> {
        self.node.as_deref().map(str::to_owned)
    }

    pub(crate) fn is_on(&self, node: &str) -> bool {
        self.node.as_deref() == Some(node)
    }

    /// What would make its replacement.
    pub(crate) fn workload(&self) -> Option<&Workload> {
        match &self.owner {
            Owner::Replicated(workload) => Some(workload),
            _ => self.server.as_ref()?.set.as_ref(),
        }
    }

    /// With `server`, if that is its owner: a name can be used again.
    #[must_use]
    pub(crate) fn joined(self, server: Option<&GameServer>) -> Self {
        let owns = |server: &&GameServer| matches!(&self.owner, Owner::GameServer(uid) if **uid == server.uid);
        Self { server: server.filter(owns).cloned().map(Box::new), ..self }
    }

    /// One of partywall's own.
    pub(crate) fn is_an_agent(&self) -> bool {
        self.has_the_role("agent")
    }

    pub(crate) fn is_an_aggregator(&self) -> bool {
        self.has_the_role("aggregator")
    }

    fn has_the_role(&self, role: &str) -> bool {
        self.labels.get("app.kubernetes.io/name") == Some("partywall")
            && self.labels.get("app.kubernetes.io/component") == Some(role)
    }

    pub(crate) fn is_serving(&self) -> bool {
        self.server.as_ref().map_or(self.ready, |server| server.is_idle() || server.is_in_use())
    }

    /// A DaemonSet's pod or a static one, which has nowhere else to run.
    pub(crate) fn belongs_to_its_node(&self) -> bool {
        matches!(self.owner, Owner::DaemonSet(_) | Owner::Static)
    }

    /// It could run elsewhere, and is not on its way out.
    pub(crate) fn is_a_guest(&self) -> bool {
        !self.belongs_to_its_node() && !self.is_leaving() && self.stands_for.is_none()
    }

    /// What people know it by, such as `Deployment shop/web` or `Job ci/build-7`.
    pub(crate) fn top_owner(&self) -> TopOwner {
        let above_a_job = || {
            let job = &self.controller.as_ref().filter(|it| it.kind == "Job")?.name;
            let set = self.labels.get("jobset.sigs.k8s.io/jobset-name");
            let set = set.map(|name| self.named("JobSet", name));
            set.or_else(|| Some(self.named("CronJob", cron_job_of(job, self.created)?)))
        };
        above_a_job()
            .or_else(|| Some(self.workload()?.owner.clone()))
            .or_else(|| self.direct_owner())
            .unwrap_or_else(|| self.named("Pod", &self.name))
    }

    /// Such as `ReplicaSet shop/web-5f7b` or `GameServer games/arena-x2`.
    pub(crate) fn direct_owner(&self) -> Option<TopOwner> {
        match &self.owner {
            Owner::Static => None,
            Owner::Replicated(it) if it.kind == ControllerKind::Other => Some(it.owner.clone()),
            _ => self.controller.as_ref().map(|it| self.named(&it.kind, &it.name)),
        }
    }

    fn named(&self, kind: &str, name: &str) -> TopOwner {
        TopOwner { kind: kind.to_owned(), name: format!("{}/{name}", self.namespace) }
    }

    pub(crate) fn is_marked_as_hurt(&self) -> bool {
        self.has_the_breach_condition || self.mark.as_ref().is_some_and(|mark| mark.hurt)
    }

    /// It does no work, so it has none to lose.
    pub(crate) fn only_holds_room(&self) -> bool {
        self.stands_for.is_some() || self.is_headroom
    }

    /// For ordering pods, CPU first.
    pub(crate) fn size(&self) -> (u64, u64) {
        (self.requests.get("cpu"), self.requests.get("memory"))
    }

    /// Which template of its StatefulSet it was made from.
    pub(crate) fn revision(&self) -> Option<&str> {
        self.labels.get("controller-revision-hash")
    }

    pub(crate) fn is_leaving(&self) -> bool {
        self.terminating || self.server.as_ref().is_some_and(|server| server.state == "Shutdown")
    }

    /// The host ports that its replacement asks for again.
    pub(crate) fn lasting_ports(&self) -> &[HostPort] {
        match &self.server {
            Some(server) if !server.has_static_port => &[],
            _ => &self.rules.host_ports,
        }
    }

    /// The weights of its preferences that `node` meets.
    pub(crate) fn liking(&self, node: &Node) -> i32 {
        let met = self.rules.preferences.iter().filter(|(_, term)| term.admits(node));
        met.fold(0, |sum, (weight, _)| sum.saturating_add(*weight))
    }

    /// By its node selector and its required node affinity.
    pub(crate) fn selects(&self, node: &Node) -> bool {
        self.rules.node_selector.matches(&node.labels)
            && self.rules.node_affinity.as_ref().is_none_or(|affinity| affinity.admits(node))
    }

    /// Were the node empty, and without our taint.
    pub(crate) fn could_run_on(&self, node: &Node) -> bool {
        self.selects(node)
            && self.passes(&node.foreign_taints)
            && self.requests.beyond(&node.allocatable).is_none()
    }

    /// None of them keeps it out.
    pub(crate) fn passes<'a>(&self, taints: impl IntoIterator<Item = &'a Taint>) -> bool {
        taints.into_iter().all(|taint| !taint.is_hard() || self.tolerates(taint))
    }

    pub(crate) fn tolerates(&self, taint: &Taint) -> bool {
        self.rules.tolerations.iter().any(|toleration| {
            (toleration.effect.is_empty() || toleration.effect == taint.effect)
                && (toleration.key.is_empty() || toleration.key == taint.key)
                && toleration.value.as_ref().is_none_or(|value| *value == taint.value)
        })
    }
}

/// A CronJob names each Job after itself and the minute since 1970 for which it was due.
fn cron_job_of(job: &str, pod_created: i64) -> Option<&str> {
    const MINUTES_IN_A_WEEK: i64 = 7 * 24 * 60;
    let (name, minute) = job.rsplit_once('-')?;
    let minutes_late = pod_created / 60 - i64::from(minute.parse::<u32>().ok()?);
    (minute.len() == 8 && (-1..MINUTES_IN_A_WEEK).contains(&minutes_late)).then_some(name)
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Owner {
    #[default]
    None,
    /// A ReplicaSet, StatefulSet or replication controller, or an operator that may act like one.
    Replicated(Shared<Workload>),
    /// With its name.
    DaemonSet(Shared<String>),
    /// With its UID.
    GameServer(Shared<String>),
    Job,
    /// The kubelet, from a file.
    Static,
}

/// Where the scheduler may put a pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Rules {
    pub node_selector: Selector,
    pub node_affinity: Option<NodeAffinity>,
    /// Preferred node affinity, with weights.
    pub preferences: Vec<(i32, NodeTerm)>,
    pub tolerations: Vec<Toleration>,
    pub host_ports: Vec<HostPort>,
    pub affinity: Vec<PodTerm>,
    pub anti_affinity: Vec<PodTerm>,
    pub spreads: Vec<Spread>,
    /// As `namespace/name`.
    pub claims: Vec<String>,
    /// A constraint that fit cannot evaluate, in words.
    pub unevaluated: Option<&'static str>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Toleration {
    /// Empty for every key.
    pub key: String,
    /// `None` for every value.
    pub value: Option<String>,
    /// Empty for every effect.
    pub effect: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct HostPort {
    /// `None` for every address.
    pub address: Option<String>,
    pub protocol: String,
    pub port: i32,
}

impl HostPort {
    pub(crate) fn clashes(&self, other: &Self) -> bool {
        (self.port, &self.protocol) == (other.port, &other.protocol)
            && self.address.as_ref().zip(other.address.as_ref()).is_none_or(|(a, b)| a == b)
    }
}

/// Some pods, and the node label whose values make up their neighbourhoods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct PodTerm {
    pub pods: Selector,
    pub namespaces: Vec<String>,
    /// It adds to `namespaces`.
    pub namespace_selector: Option<Selector>,
    pub topology_key: String,
}

impl PodTerm {
    pub(crate) fn names(&self, namespace: &str) -> bool {
        self.namespaces.iter().any(|named| named == namespace)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Spread {
    /// Of the pod's own namespace.
    pub pods: Selector,
    pub topology_key: String,
    pub max_skew: usize,
    pub min_domains: usize,
    /// Nodes outside the pod's node selector and affinity are not counted.
    pub honours_affinity: bool,
    /// Nor are those with a taint that it does not tolerate.
    pub honours_taints: bool,
}

/// The CPU request of a pod, as far as it can be changed while the pod runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, smart_default::SmartDefault)]
pub(crate) enum CpuRequest {
    Resizable(ContainerCpu),
    /// With why, as a sentence.
    #[default]
    Fixed(#[default("It has no container.")] &'static str),
}

/// Of the container that requests the most. In millicores.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ContainerCpu {
    pub name: String,
    pub requested: u64,
    /// What the kubelet says that it runs with.
    pub granted: Option<u64>,
    pub limit: Option<u64>,
}
