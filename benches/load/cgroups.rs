//! Pods in real cgroups, below one of our own, which a host root shows as the top.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{fleet, support::process::Running};

const MOUNT: &str = "/sys/fs/cgroup";
const CONTAINERS: [&str; 2] = ["sandbox", "app"];

pub(crate) struct Cgroups {
    /// One in each hierarchy.
    tops: Vec<PathBuf>,
}

impl Cgroups {
    pub(crate) fn shown_in(root: &Path, pods: usize) -> Self {
        let name = format!("partywall-load-{:08x}", fastrand::u32(..));
        let is_v2 = Path::new(MOUNT).join("cgroup.controllers").exists();
        let hierarchies: &[_] =
            if is_v2 { &[""] } else { &["/cpu", "/cpuacct", "/memory", "/blkio", "/unified"] };
        let mut cgroups = Self { tops: Vec::new() };
        for hierarchy in hierarchies.iter().filter(|it| Path::new(&format!("{MOUNT}{it}")).exists())
        {
            // Too deep for an agent of the whole machine to find.
            let top = PathBuf::from(format!("{MOUNT}{hierarchy}/{name}/in/depth"));
            fs::create_dir_all(top.join("kubepods/burstable")).expect("making cgroups takes root");
            for below in
                ["../..", "..", "", "kubepods", "kubepods/burstable"].into_iter().filter(|_| is_v2)
            {
                fs::write(top.join(below).join("cgroup.subtree_control"), "+cpu +io +memory")
                    .unwrap();
            }
            let link = root.join(format!("sys/fs/cgroup{hierarchy}"));
            fs::create_dir_all(link.parent().unwrap()).unwrap();
            symlink(&top, link).unwrap();
            cgroups.tops.push(top);
        }
        (0..pods).for_each(|pod| cgroups.add(pod));
        cgroups
    }

    pub(crate) fn add(&self, pod: usize) {
        for cgroup in self.of(pod) {
            CONTAINERS.iter().for_each(|name| fs::create_dir_all(cgroup.join(name)).unwrap());
        }
        self.weigh(pod, 1000);
    }

    pub(crate) fn remove(&self, pod: usize) {
        self.of(pod).for_each(|cgroup| remove_tree(&cgroup));
    }

    /// A process in the pod that keeps the first CPU busy, for at most an hour.
    pub(crate) fn spin(&self, pod: usize, weight: u32) -> Running {
        self.weigh(pod, weight);
        let spin = ["-c", "0", "bash", "-c", "while ((SECONDS < 3600)); do :; done"];
        let process = Running::start(Command::new("taskset").args(spin));
        for cgroup in self.of(pod) {
            fs::write(cgroup.join("app/cgroup.procs"), process.id().to_string()).unwrap();
        }
        process
    }

    fn weigh(&self, pod: usize, weight: u32) {
        let files = self.of(pod).flat_map(|it| [it.join("cpu.shares"), it.join("cpu.weight")]);
        files.filter(|it| it.exists()).for_each(|it| fs::write(it, weight.to_string()).unwrap());
    }

    fn of(&self, pod: usize) -> impl Iterator<Item = PathBuf> {
        self.tops
            .iter()
            .map(move |top| top.join(format!("kubepods/burstable/pod{}", fleet::uid(pod))))
    }
}

impl Drop for Cgroups {
    fn drop(&mut self) {
        self.tops.iter().filter_map(|top| top.ancestors().nth(2)).for_each(remove_tree);
    }
}

/// A cgroup's files cannot be deleted; they go with it.
fn remove_tree(cgroup: &Path) {
    let entries = fs::read_dir(cgroup).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.filter(|path| path.is_dir()).for_each(|child| remove_tree(&child));
    let _ = fs::remove_dir(cgroup);
}
