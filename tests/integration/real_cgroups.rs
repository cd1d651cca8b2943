//! Real processes in real cgroups, outside Kubernetes.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread::{available_parallelism, sleep},
    time::{Duration, Instant},
};

use crate::support::{process::Running, standalone::Site, wait_until};

const MOUNT: &str = "/sys/fs/cgroup";
const TENANTS: [&str; 3] = ["sbx-build", "sbx-game", "sbx-idle"];

/// The parent of the tenants, in each hierarchy.
struct Parent(Vec<PathBuf>);

impl Parent {
    fn create(name: &str) -> Self {
        let is_v2 = Path::new(MOUNT).join("cgroup.controllers").exists();
        let hierarchies: &[_] = if is_v2 { &[""] } else { &["cpu", "cpuacct", "unified"] };
        let parent =
            Self(hierarchies.iter().map(|it| Path::new(MOUNT).join(it).join(name)).collect());
        for directory in &parent.0 {
            TENANTS.iter().for_each(|it| fs::create_dir_all(directory.join(it)).unwrap());
            if is_v2 {
                fs::write(directory.join("cgroup.subtree_control"), "+cpu").unwrap();
            }
        }
        parent
    }

    fn spin(&self, tenant: &str) -> Running {
        let spin = ["-c", "while ((SECONDS < 600)); do :; done"];
        let process = Running::start(Command::new("bash").args(spin));
        for directory in &self.0 {
            fs::write(directory.join(tenant).join("cgroup.procs"), process.id().to_string())
                .unwrap();
        }
        process
    }

    fn weigh(&self, tenant: &str, times_the_default: f64) {
        for (file, default) in [("cpu.shares", 1024.0), ("cpu.weight", 100.0)] {
            let path = self.0[0].join(tenant).join(file);
            if path.exists() {
                fs::write(path, format!("{:.0}", default * times_the_default)).unwrap();
            }
        }
    }

    /// By the kernel's count, over five seconds.
    fn stall_of(&self, tenant: &str) -> f64 {
        let micros = || -> f64 {
            let text = fs::read_to_string(self.0.last().unwrap().join(tenant).join("cpu.pressure"));
            text.unwrap().trim().rsplit('=').next().unwrap().parse().unwrap()
        };
        let (start, before) = (Instant::now(), micros());
        sleep(Duration::from_secs(5));
        (micros() - before) / 1e6 / start.elapsed().as_secs_f64()
    }
}

impl Drop for Parent {
    fn drop(&mut self) {
        for directory in &self.0 {
            TENANTS.iter().chain(&[""]).for_each(|it| _ = fs::remove_dir(directory.join(it)));
        }
    }
}

#[test]
#[ignore = "it takes root and fills every CPU, so scripts/test runs it by itself"]
fn a_tenant_that_stalls_another_is_named_and_the_advice_helps() {
    let name = format!("partywall-test-{}", std::process::id());
    let parent = Parent::create(&name);
    let mut site =
        Site::new(&format!("tenants: [{{cgroup: {name}/sbx-*}}]\ncpu: {{probe: false}}"));
    let (_aggregator, _agent) = (site.aggregator(), site.agent("a", "/"));
    wait_until("the host", || site.nodes_where(|node| node["state"] == "ok") == ["a"]);
    // Long enough for the agent to have stopped reading them.
    sleep(Duration::from_secs(10));

    parent.weigh("sbx-game", 0.1);
    let start = Instant::now();
    let build = (0..2 * available_parallelism().unwrap().get()).map(|_| parent.spin("sbx-build"));
    let _processes: Vec<_> = build.chain([parent.spin("sbx-game")]).collect();
    let explanation = || site.operate(&["explain", "a"]);
    wait_until("the offender", || explanation().contains("Offender sbx-build"));
    println!("named after {:.1?}: {}", start.elapsed(), explanation());
    for words in
        ["Tenant sbx-build uses", "Victims sbx-game waits for cpu", "Raise the weight of each"]
    {
        wait_until(words, || explanation().contains(words));
    }
    assert!(!explanation().contains("sbx-idle"));

    let before = parent.stall_of("sbx-game");
    parent.weigh("sbx-game", 5.0);
    let after = parent.stall_of("sbx-game");
    println!("the victim waited {before:.2} of the time, and then {after:.2}");
    assert!(after < before / 2.0);
    wait_until("the finding to end", || !explanation().contains("noisy-pod: Tenant"));
}
