//! Where the pods' cgroups are, and which pod each belongs to.

use std::collections::VecDeque;

use crate::host::Source;

pub(in crate::host) const MOUNT: &str = "sys/fs/cgroup";
/// Deep enough for kind's `kubelet.slice/`, and for a kubelet inside a service's cgroup.
const DEEPEST_ROOT: usize = 3;
const MOST_SEARCHED: usize = 256;

/// Each directory is the one that holds all pods, in one hierarchy.
#[derive(Debug)]
pub(super) struct Layout {
    pub cpu: String,
    /// The only one with pressure files.
    pub unified: Option<String>,
    pub v1: Option<Controllers>,
}

#[derive(Debug)]
pub(super) struct Controllers {
    pub cpuacct: String,
    pub memory: String,
    pub blkio: String,
    pub cpuset: String,
}

#[derive(Debug)]
pub(super) struct PodCgroup {
    pub uid: String,
    /// Below the directory that holds all pods.
    pub path: String,
    pub qos: Qos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Qos {
    Guaranteed,
    Burstable,
    BestEffort,
}

impl Layout {
    pub(super) fn find(source: &mut impl Source) -> Option<Self> {
        let top = source.list(MOUNT, is_cgroup);
        let first_of = |names: &[&'static str]| {
            names.iter().copied().find(|name| top.iter().any(|t| t == name))
        };
        let Some(cpu) = first_of(&["cpu,cpuacct", "cpu", "unified"]) else {
            let root = format!("{MOUNT}/{}", search(source, MOUNT)?);
            return Some(Self { cpu: root.clone(), unified: Some(root), v1: None });
        };
        let root = search(source, &format!("{MOUNT}/{cpu}"))?;
        let under = |hierarchy: &str| format!("{MOUNT}/{hierarchy}/{root}");
        Some(Self {
            cpu: under(cpu),
            unified: first_of(&["unified"]).map(under),
            v1: (cpu != "unified").then(|| Controllers {
                cpuacct: under(first_of(&["cpu,cpuacct", "cpuacct"]).unwrap_or(cpu)),
                memory: under("memory"),
                blkio: under("blkio"),
                cpuset: under("cpuset"),
            }),
        })
    }

    pub(super) fn pods(&self, source: &mut impl Source) -> Vec<PodCgroup> {
        let mut pods = Vec::new();
        for name in source.list(&self.cpu, |name| is_class(name) || pod_uid(name).is_some()) {
            if let Some(uid) = pod_uid(&name) {
                pods.push(PodCgroup { uid, path: name, qos: Qos::Guaranteed });
                continue;
            }
            let qos = if name.contains("besteffort") { Qos::BestEffort } else { Qos::Burstable };
            let class = format!("{}/{name}", self.cpu);
            for pod in source.list(&class, |name| pod_uid(name).is_some()) {
                let path = format!("{name}/{pod}");
                pods.extend(pod_uid(&pod).map(|uid| PodCgroup { uid, path, qos }));
            }
        }
        pods
    }
}

/// Breadth first, for the shallowest `kubepods` that is not empty: a change of driver leaves one.
fn search(source: &mut impl Source, hierarchy: &str) -> Option<String> {
    let mut next = VecDeque::from([(String::new(), 1)]);
    for _ in 0..MOST_SEARCHED {
        let (above, depth) = next.pop_front()?;
        let directory = format!("{hierarchy}/{above}");
        for name in source.list(directory.trim_end_matches('/'), is_cgroup) {
            let is_root = without_slice(&name).ends_with("kubepods");
            if is_root && has_a_pod(source, &format!("{directory}{name}")) {
                return Some(above + &name);
            } else if !is_root && depth < DEEPEST_ROOT {
                next.push_back((format!("{above}{name}/"), depth + 1));
            }
        }
    }
    None
}

fn has_a_pod(source: &mut impl Source, root: &str) -> bool {
    let classes = source.list(root, is_class).into_iter().map(|class| format!("{root}/{class}"));
    let mut parents = classes.chain([root.to_owned()]);
    parents.any(|parent| !source.list(&parent, |name| pod_uid(name).is_some()).is_empty())
}

fn without_slice(name: &str) -> &str {
    name.strip_suffix(".slice").unwrap_or(name)
}

/// As opposed to a control file, by name alone: a recording has no file types.
pub(super) fn is_cgroup(name: &str) -> bool {
    match name.rsplit_once('.') {
        Some((_, unit)) => matches!(unit, "slice" | "scope" | "service"),
        None => !matches!(name, "tasks" | "notify_on_release" | "release_agent"),
    }
}

fn is_class(name: &str) -> bool {
    matches!(without_slice(name).rsplit('-').next(), Some("burstable" | "besteffort"))
}

/// systemd turns a UID's dashes into underscores. A static pod's UID is a hash with neither.
fn pod_uid(name: &str) -> Option<String> {
    let uid = match name.strip_suffix(".slice") {
        Some(unit) => unit.rsplit_once("-pod")?.1,
        None => name.strip_prefix("pod")?,
    };
    let is_uid =
        !uid.is_empty() && uid.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
    is_uid.then(|| uid.replace('_', "-"))
}
