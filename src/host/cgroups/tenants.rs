//! The cgroups that the patterns of `tenants` name.

use std::collections::{BTreeMap, BTreeSet};

use super::files::{Class, PodCgroup, is_cgroup};
use crate::{
    config::{CgroupPattern, NamePattern},
    host::source::Source,
};

/// The agent itself, and the monitor that podman runs beside each container.
const NO_TENANTS: [&str; 2] = ["partywall-agent.service", "libpod-conmon-"];

pub(super) fn matching(
    source: &mut impl Source,
    hierarchy: &str,
    patterns: &[CgroupPattern],
) -> Vec<PodCgroup> {
    let mut by_name: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for path in patterns.iter().flat_map(|pattern| paths(source, hierarchy, &pattern.names)) {
        let name = path.rsplit('/').next().unwrap_or_default();
        if !NO_TENANTS.iter().any(|prefix| name.starts_with(prefix)) {
            by_name.entry(name.to_owned()).or_default().insert(path);
        }
    }
    let mut tenants = Vec::new();
    for (name, paths) in by_name {
        let is_unique = paths.len() == 1;
        for path in paths {
            let uid = if is_unique { name.clone() } else { path.clone() };
            tenants.push(PodCgroup { uid, path, class: Class::Tenant });
        }
    }
    tenants
}

/// Those that exist, and lie in no other.
pub(super) fn parents(
    source: &mut impl Source,
    hierarchy: &str,
    patterns: &[CgroupPattern],
) -> Vec<String> {
    let all: BTreeSet<_> = patterns.iter().map(CgroupPattern::parent).collect();
    let holds = |outer: &String, inner: &String| {
        outer != inner && (outer.is_empty() || inner.starts_with(&format!("{outer}/")))
    };
    let outermost = all.iter().filter(|inner| !all.iter().any(|outer| holds(outer, inner)));
    let exists = |path: &&String| {
        path.is_empty() || source.read(&format!("{hierarchy}/{path}/cpu.stat")).is_some()
    };
    outermost.filter(exists).cloned().collect()
}

fn paths(source: &mut impl Source, hierarchy: &str, names: &[NamePattern]) -> Vec<String> {
    let mut found = vec![String::new()];
    for name in names {
        let mut below = Vec::new();
        for above in &found {
            let children = match name {
                NamePattern::Exact(name) => vec![name.clone()],
                NamePattern::Between { .. } => {
                    source.list(&format!("{hierarchy}{above}"), is_cgroup)
                }
            };
            let matches = children.into_iter().filter(|child| name.matches(child));
            below.extend(matches.map(|child| format!("{above}/{child}")));
        }
        found = below;
    }
    found.iter().map(|path| path.trim_start_matches('/').to_owned()).collect()
}
