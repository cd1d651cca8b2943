//! Where the hierarchies are mounted, and which cgroups in them are read.

use super::{
    files::{PodCgroup, is_cgroup},
    kubepods, tenants,
};
use crate::{config::CgroupPattern, host::source::Source};

pub(in crate::host) const MOUNT: &str = "sys/fs/cgroup";

/// Each directory is that of one hierarchy, below which all pods or tenants are.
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

impl Layout {
    /// With no `patterns`, it is that of the kubelet's pods.
    pub(super) fn find(source: &mut impl Source, patterns: &[CgroupPattern]) -> Option<Self> {
        let top = source.list(MOUNT, is_cgroup);
        let first_of = |names: &[&'static str]| {
            names.iter().copied().find(|name| top.iter().any(|t| t == name))
        };
        let mut root_in = |hierarchy: &str| match patterns {
            [] => kubepods::search(source, hierarchy).map(|root| format!("/{root}")),
            _ => Some(String::new()),
        };
        let Some(cpu) = first_of(&["cpu,cpuacct", "cpu", "unified"]) else {
            let root = format!("{MOUNT}{}", root_in(MOUNT)?);
            return Some(Self { cpu: root.clone(), unified: Some(root), v1: None });
        };
        let root = root_in(&format!("{MOUNT}/{cpu}"))?;
        let under = |hierarchy: &str| format!("{MOUNT}/{hierarchy}{root}");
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

    pub(super) fn pods(
        &self,
        source: &mut impl Source,
        patterns: &[CgroupPattern],
    ) -> Vec<PodCgroup> {
        match patterns {
            [] => kubepods::pods(source, &self.cpu),
            _ => tenants::matching(source, &self.cpu, patterns),
        }
    }

    /// The directories of the cgroups that hold them all. Only the unified hierarchy has their pressure.
    pub(super) fn parents(
        &self,
        source: &mut impl Source,
        patterns: &[CgroupPattern],
    ) -> Vec<String> {
        match (&self.unified, patterns) {
            (None, _) => Vec::new(),
            (Some(unified), []) => vec![unified.clone()],
            (Some(unified), _) => {
                let parents = tenants::parents(source, &self.cpu, patterns).into_iter();
                parents.map(|it| format!("{unified}/{it}").trim_end_matches('/').into()).collect()
            }
        }
    }
}
