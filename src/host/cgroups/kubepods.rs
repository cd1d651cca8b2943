//! Where the kubelet keeps its pods' cgroups, and which pod each belongs to.

use std::collections::VecDeque;

use super::files::{Class, PodCgroup, is_cgroup};
use crate::host::source::Source;

/// Deep enough for kind's `kubelet.slice/`, and for a kubelet inside a service's cgroup.
const DEEPEST_ROOT: usize = 3;
const MOST_SEARCHED: usize = 256;

pub(super) fn pods(source: &mut impl Source, root: &str) -> Vec<PodCgroup> {
    let mut pods = Vec::new();
    for name in source.list(root, |name| is_class(name) || pod_uid(name).is_some()) {
        if let Some(uid) = pod_uid(&name) {
            pods.push(PodCgroup { uid, path: name, class: Class::Guaranteed });
            continue;
        }
        let class = if name.contains("besteffort") { Class::BestEffort } else { Class::Burstable };
        for pod in source.list(&format!("{root}/{name}"), |name| pod_uid(name).is_some()) {
            let path = format!("{name}/{pod}");
            pods.extend(pod_uid(&pod).map(|uid| PodCgroup { uid, path, class }));
        }
    }
    pods
}

/// Breadth first, for the shallowest `kubepods` that is not empty: a change of driver leaves one.
pub(super) fn search(source: &mut impl Source, hierarchy: &str) -> Option<String> {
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
