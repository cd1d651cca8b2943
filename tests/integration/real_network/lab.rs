//! Real packets between real network namespaces. Only the cgroups and the CPUs are synthetic.
//!
//! ```text
//! pods ── node ── provider ── servers
//! ```
//!
//! Limits and losses are at the provider, where no counter of the node shows them.

use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use nix::sched::{CloneFlags, setns};

use super::traffic::{self, Work};
use crate::support::{
    host::{self, Host},
    process::{Finish, Running},
    tool, wait_until,
};

/// It lives as long as the process that holds it.
pub(super) struct Namespace(Running);

impl Namespace {
    fn new() -> Self {
        let holder = Running::start(Command::new("unshare").args(["--net", "sleep", "900"]));
        let of = |process: &str| fs::read_link(format!("/proc/{process}/ns/net")).unwrap();
        wait_until("a namespace", || of(&holder.id().to_string()) != of("self"));
        let namespace = Self(holder);
        namespace.run("ip link set lo up");
        namespace
    }

    pub(super) fn command(&self, program: &str) -> Command {
        let mut command = tool("nsenter");
        command.args(["--net", "--target", &self.0.id().to_string(), program]);
        command
    }

    #[track_caller]
    pub(super) fn run(&self, script: &str) {
        self.command("sh").args(["-ec", script]).succeeds();
    }

    /// A socket stays in the namespace in which it was made.
    pub(super) fn within<T: Send>(&self, make: impl FnOnce() -> T + Send) -> T {
        let namespace = File::open(format!("/proc/{}/ns/net", self.0.id())).unwrap();
        let enter = || setns(namespace, CloneFlags::CLONE_NEWNET).map(|()| make()).unwrap();
        thread::scope(|scope| scope.spawn(enter).join().unwrap())
    }

    /// Makes this one the router of `other`. They get `prefix.1` and `prefix.2`.
    fn connect(&self, interface: &str, other: &Self, prefix: &str) {
        self.run(&format!(
            "ip link add {interface} type veth peer name eth0 netns {}
             ip address add {prefix}.1/24 dev {interface}
             ip link set {interface} up
             echo 1 >/proc/sys/net/ipv4/ip_forward",
            other.0.id()
        ));
        other.run(&format!(
            "ip address add {prefix}.2/24 dev eth0
             ip link set eth0 up
             ip route add default via {prefix}.1"
        ));
    }

    /// As a CNI plugin does it, with a token bucket.
    pub(super) fn limit(&self, interface: &str, bits_per_second: f64) {
        self.run(&format!(
            "tc qdisc replace dev {interface} root tbf rate {bits_per_second:.0} burst 16k latency 10ms"
        ));
    }

    /// Of the packets that it forwards, those that nftables' `expression` matches.
    pub(super) fn drop_packets(&self, expression: &str) {
        self.run(&format!(
            "nft 'flush ruleset; add table ip lab
                  add chain ip lab forward {{ type filter hook forward priority 0; }}
                  add rule ip lab forward {expression} drop'"
        ));
    }

    /// The kernel's own counter, such as `RetransSegs` of `Tcp`.
    pub(super) fn counter(&self, protocol: &str, name: &str) -> f64 {
        let snmp = fs::read_to_string(format!("/proc/{}/net/snmp", self.0.id())).unwrap();
        let mut lines = snmp.lines().filter(|line| line.starts_with(&format!("{protocol}:")));
        let mut pairs = lines.next().unwrap().split(' ').zip(lines.next().unwrap().split(' '));
        pairs.find(|pair| pair.0 == name).unwrap().1.parse().unwrap()
    }
}

pub(super) struct Pod {
    pub uid: String,
    pub network: Namespace,
    /// The node's end of its veth.
    pub interface: String,
    pub address: String,
    /// Its place in the host root's `/proc`.
    pub process: PathBuf,
}

pub(super) struct Lab {
    pub host: Host,
    pub node: Namespace,
    /// Its interface `out` leads to the servers, and `in` to the node.
    pub provider: Namespace,
    pub servers: Namespace,
    pods: u32,
    _serving: Work,
}

impl Lab {
    pub(super) fn new() -> Self {
        let (host, [node, provider, servers]) = (Host::quiet(), [(); 3].map(|()| Namespace::new()));
        provider.connect("in", &node, "198.51.100");
        provider.connect("out", &servers, "192.0.2");
        provider.run("ip route add 10.0.0.0/8 via 198.51.100.2");
        let serving = traffic::serve(&servers);
        let lab = Self { host, node, provider, servers, pods: 0, _serving: serving };
        lab.show(1, &lab.node);
        lab
    }

    pub(super) fn root(&self) -> &Path {
        Path::new(self.host.root())
    }

    fn show(&self, process: u32, network: &Namespace) -> PathBuf {
        let directory = self.root().join(format!("proc/{process}"));
        fs::create_dir_all(&directory).unwrap();
        symlink(format!("/proc/{}/net", network.0.id()), directory.join("net")).unwrap();
        directory
    }

    /// Returns its UID, and its place in `/proc`.
    fn admit(&self, network: &Namespace) -> (String, PathBuf) {
        let uid = format!("{:08x}-0000-4000-8000-000000000000", self.pods);
        let process = self.show(100 + self.pods, network);
        fs::write(process.join("cgroup"), format!("0::/kubepods/pod{uid}/app\n")).unwrap();
        let pod = self.root().join(format!("sys/fs/cgroup/kubepods/pod{uid}"));
        host::write(&pod, "cpu.stat", "usage_usec 1000\n");
        (uid, process)
    }

    pub(super) fn pod(&mut self) -> Pod {
        self.pods += 1;
        let (interface, prefix) = (format!("veth{}", self.pods), format!("10.0.{}", self.pods));
        let network = Namespace::new();
        self.node.connect(&interface, &network, &prefix);
        let (uid, process) = self.admit(&network);
        Pod { uid, network, interface, address: format!("{prefix}.2"), process }
    }

    pub(super) fn add_pod_on_host_network(&mut self) {
        self.pods += 1;
        self.admit(&self.node);
    }

    /// Each sends 100 requests of this size a second.
    pub(super) fn talkers(&mut self, pods: usize, bytes: usize) -> Vec<(Pod, Work)> {
        let talker = |_| {
            let pod = self.pod();
            let work = traffic::talk(&pod.network, bytes);
            (pod, work)
        };
        (0..pods).map(talker).collect()
    }
}
