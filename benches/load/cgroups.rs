//! Pods or sandboxes in real cgroups, below one of our own, which a host root shows as the top.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{fleet, support::process::Running};

const MOUNT: &str = "/sys/fs/cgroup";
const CONTAINERS: [&str; 2] = ["sandbox", "app"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Pods,
    Sandboxes,
}

impl Kind {
    fn parent(self) -> &'static str {
        match self {
            Self::Pods => "kubepods/burstable",
            Self::Sandboxes => "e2b",
        }
    }
}

pub(crate) struct Cgroups {
    kind: Kind,
    /// One in each hierarchy.
    tops: Vec<PathBuf>,
}

impl Cgroups {
    pub(crate) fn shown_in(root: &Path, kind: Kind, pods: usize) -> Self {
        let name = format!("partywall-load-{:08x}", fastrand::u32(..));
        let is_v2 = Path::new(MOUNT).join("cgroup.controllers").exists();
        let hierarchies: &[_] =
            if is_v2 { &[""] } else { &["/cpu", "/cpuacct", "/memory", "/blkio", "/unified"] };
        let mut cgroups = Self { kind, tops: Vec::new() };
        for hierarchy in hierarchies.iter().filter(|it| Path::new(&format!("{MOUNT}{it}")).exists())
        {
            // Too deep for an agent of the whole machine to find.
            let top = PathBuf::from(format!("{MOUNT}{hierarchy}/{name}/in/depth"));
            fs::create_dir_all(top.join(kind.parent())).expect("making cgroups takes root");
            let mut levels: Vec<_> = Path::new(kind.parent()).ancestors().collect();
            levels.extend(["..", "../.."].map(Path::new));
            for below in levels.into_iter().rev().filter(|_| is_v2) {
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
        if self.kind == Kind::Sandboxes {
            return self.of(pod).for_each(|cgroup| fs::create_dir(cgroup).unwrap());
        }
        for cgroup in self.of(pod) {
            CONTAINERS.iter().for_each(|name| fs::create_dir_all(cgroup.join(name)).unwrap());
        }
        self.weigh(pod, 1000);
    }

    pub(crate) fn remove(&self, pod: usize) {
        self.evict(&fleet::uid(pod));
    }

    /// Makes a pod that requests 100m, and puts the process in it.
    pub(crate) fn admit(&self, uid: &str, process: u32) {
        for cgroup in self.of_uid(uid) {
            fs::create_dir_all(cgroup.join("app")).unwrap();
            for (file, weight) in [("cpu.shares", "102"), ("cpu.weight", "17")] {
                if cgroup.join(file).exists() {
                    fs::write(cgroup.join(file), weight).unwrap();
                }
            }
            fs::write(cgroup.join("app/cgroup.procs"), process.to_string()).unwrap();
        }
    }

    pub(crate) fn evict(&self, uid: &str) {
        self.of_uid(uid).for_each(|cgroup| remove_tree(&cgroup));
    }

    /// The top in cgroup v2, which has the pressure.
    pub(crate) fn unified(&self) -> &Path {
        self.tops.last().unwrap()
    }

    /// Version 1 counts a device's requests only once some cgroup has a limit on it. Zero is none.
    pub(crate) fn count_io_on(&self, device: &str) {
        let limits = self.tops.iter().map(|top| top.join("blkio.throttle.read_bps_device"));
        limits
            .filter(|it| it.exists())
            .for_each(|it| fs::write(it, format!("{device} 0")).unwrap());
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

    /// A process with a network of its own, that does a little work or that wants more than its limit allows.
    pub(crate) fn work(&self, pod: usize, is_throttled: bool) -> Running {
        let micros = if is_throttled { "4000" } else { "200" };
        let program = std::env::current_exe().unwrap();
        let process = Running::start(
            Command::new("unshare").arg("--net").arg(program).args(["worker", micros]),
        );
        for container in self.of(pod).map(|cgroup| cgroup.join("app")) {
            fs::write(container.join("cgroup.procs"), process.id().to_string()).unwrap();
            for (file, quota) in [("cpu.cfs_quota_us", "1000"), ("cpu.max", "1000 100000")] {
                if is_throttled && container.join(file).exists() {
                    fs::write(container.join(file), quota).unwrap();
                }
            }
        }
        process
    }

    /// A process in the sandbox that does nothing, for at most an hour.
    pub(crate) fn sleep(&self, sandbox: usize) -> Running {
        let script = r#"for cgroup; do echo $$ > "$cgroup/cgroup.procs"; done; exec sleep 3600"#;
        Running::start(Command::new("sh").args(["-c", script, "sh"]).args(self.of(sandbox)))
    }

    fn weigh(&self, pod: usize, weight: u32) {
        let files = self.of(pod).flat_map(|it| [it.join("cpu.shares"), it.join("cpu.weight")]);
        files.filter(|it| it.exists()).for_each(|it| fs::write(it, weight.to_string()).unwrap());
    }

    fn of(&self, pod: usize) -> impl Iterator<Item = PathBuf> {
        self.of_uid(&fleet::uid(pod))
    }

    fn of_uid<'a>(&'a self, uid: &str) -> impl Iterator<Item = PathBuf> + use<'a> {
        let prefix = if self.kind == Kind::Pods { "pod" } else { "sbx-" };
        let path = format!("{}/{prefix}{uid}", self.kind.parent());
        self.tops.iter().map(move |top| top.join(&path))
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
