//! Synthetic cgroup trees.

use std::collections::BTreeSet;

use super::*;
use crate::{config::Config, host::recording::Files};

const UID: &str = "3f6c1a52-7be0-4c1d-9a44-0d2e8b6f91c7";
const PRESSURE: &str =
    "some avg10=0 avg60=0 avg300=0 total=9\nfull avg10=0 avg60=0 avg300=0 total=7\n";

fn tree(files: &[(String, &str)]) -> Files {
    let mut tree = Files::default();
    for (path, text) in files {
        tree.set(&format!("sys/fs/cgroup/{path}"), Some((*text).to_owned()));
    }
    tree
}

fn read(files: &[(String, &str)]) -> Vec<PodCounters> {
    let without_parents = |pod| PodCounters { parents: Vec::new(), ..pod };
    let accounts = [("8:0".to_owned(), Some("sda".into())), ("253:0".to_owned(), None)].into();
    Cgroups::default()
        .read(&mut tree(files), Moment::START, &accounts, &PodsWanted::EVERYTHING)
        .pods
        .into_iter()
        .map(without_parents)
        .collect()
}

#[test]
fn pods_are_found_under_each_driver_and_root() {
    let systemd = UID.replace('-', "_");
    let hash = "0123456789abcdef0123456789abcdef";
    for (path, uid) in [
        (format!("kubepods/pod{UID}"), UID),
        (format!("kubepods/besteffort/pod{hash}"), hash),
        (format!("kubepods.slice/kubepods-pod{systemd}.slice"), UID),
        (
            format!(
                "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{systemd}.slice"
            ),
            UID,
        ),
        (format!("kubelet/kubepods/burstable/pod{UID}"), UID),
        (format!("system.slice/k3s.service/kubepods/pod{UID}"), UID),
        (
            format!(
                "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice/kubelet-kubepods-burstable-pod{systemd}.slice"
            ),
            UID,
        ),
    ] {
        let left_over = ("kubepods/burstable/cpu.stat".to_owned(), "usage_usec 1\n");
        let pods = read(&[left_over, (format!("{path}/cpu.stat"), "usage_usec 5\n")]);
        assert_eq!(
            pods.iter().map(|pod| (&*pod.uid, pod.cpu_micros)).collect::<Vec<_>>(),
            [(uid, 5)],
            "{path}"
        );
    }
}

#[test]
fn v2_gives_usage_stalls_throttling_and_the_request() {
    let pod = |file: &str| format!("kubepods/burstable/poda/{file}");
    let io = "7:0 253:0 rbytes=4096 wbytes=0 rios=1 wios=0\n(unknown) rbytes=1 rios=1\n\
              7:1 8:0 rbytes=4096 wbytes=512 rios=1 wios=2 dbytes=9 dios=9\n";
    let pods = read(&[
        (pod("cpu.weight"), "20\n"),
        (pod("cpu.stat"), "usage_usec 900\nthrottled_usec 0\n"),
        (pod("app/cpu.stat"), "usage_usec 800\nthrottled_usec 70\n"),
        (pod("io.pressure"), PRESSURE),
        (pod("io.stat"), io),
    ]);
    let expected = PodCounters {
        uid: "a".into(),
        cpu_request: Some(0.5),
        cpu_micros: 900,
        throttled_micros: [("app".into(), 70)].into(),
        stalls: [None, kernel::stall_counters(PRESSURE), None],
        io: Some([("sda".into(), [3, 4608])].into()),
        ..PodCounters::default()
    };
    assert_eq!(pods, [expected]);
}

#[test]
fn v1_gives_usage_and_throttling_and_only_a_hybrid_has_pressure() {
    for (cpu, cpuacct) in [("cpu,cpuacct", "cpu,cpuacct"), ("cpu", "cpuacct")] {
        let at = |hierarchy: &str, file: &str| format!("{hierarchy}/kubepods/poda/{file}");
        let mut files = vec![
            (at(cpu, "cpu.shares"), "1024\n"),
            (at(cpu, "cpu.stat"), "nr_periods 9\nthrottled_time 70000\n"),
            (at(cpu, "tasks"), "1\n"),
            (at(cpuacct, "cpuacct.usage"), "900000\n"),
            (
                at("blkio", "blkio.throttle.io_serviced_recursive"),
                "8:0 Read 1\n8:0 Write 2\n8:0 Sync 3\n8:0 Total 3\nTotal 3\n",
            ),
            (
                at("blkio", "blkio.throttle.io_service_bytes_recursive"),
                "8:0 Read 4096\nTotal 4096\n",
            ),
        ];
        let mut expected = PodCounters {
            uid: "a".into(),
            cpu_request: Some(1.0),
            cpu_micros: 900,
            throttled_micros: [(".".into(), 70)].into(),
            io: Some([("sda".into(), [3, 4096])].into()),
            ..PodCounters::default()
        };
        assert_eq!(read(&files), [expected.clone()]);
        files.push((at("unified", "cpu.pressure"), PRESSURE));
        expected.stalls[0] = kernel::stall_counters(PRESSURE);
        assert_eq!(read(&files), [expected]);
    }
}

#[test]
fn hits_of_a_memory_limit_are_read_again_when_the_pod_has_stalled() {
    let (mut cgroups, mut files) = (Cgroups::default(), Files::default());
    let hits = [(1, 3), (1, 4), (2, 5)].map(|(stalled, hits)| {
        for (name, text) in [
            ("cpu.stat", "usage_usec 1".to_owned()),
            ("memory.pressure", format!("some avg10=0 avg60=0 avg300=0 total={stalled}")),
            ("memory.events", format!("low 9\nhigh 0\nmax {hits}\noom 9")),
        ] {
            files.set(&format!("{MOUNT}/kubepods/poda/{name}"), Some(text));
        }
        cgroups.read(&mut files, Moment::START, &Accounts::new(), &PodsWanted::EVERYTHING).pods[0]
            .memory_limit_hits
    });
    assert_eq!(hits, [Some(3), Some(3), Some(5)]);
}

#[test]
fn common_requests_are_read_back_from_the_kubelets_weights() {
    for millicores in [100_u32, 250, 500, 1000, 2000, 4000, 12_000, 64_000] {
        let weight = (1 + (millicores * 1024 / 1000 - 2) * 9999 / 262_142).to_string();
        let pod = |file: &str| format!("kubepods/burstable/poda/{file}");
        let pods = read(&[(pod("cpu.weight"), &weight), (pod("cpu.stat"), "usage_usec 1")]);
        let error = pods[0].cpu_request.unwrap() * 1e3 - f64::from(millicores);
        assert!(error.abs() <= 25.0, "{millicores}m is off by {error}");
    }
}

#[test]
fn throttling_below_cruns_extra_level_counts() {
    let pod = |file: &str| format!("kubepods.slice/kubepods-poda.slice/{file}");
    let pods = read(&[
        (pod("cpu.stat"), "usage_usec 900\nnr_periods 0\nthrottled_usec 0\n"),
        (pod("crio-1.scope/cpu.stat"), "nr_periods 9\nthrottled_usec 5\n"),
        (pod("crio-1.scope/container/cpu.stat"), "nr_periods 9\nthrottled_usec 70\n"),
    ]);
    assert_eq!(pods[0].throttled_micros, [("crio-1.scope".into(), 75)].into());
}

#[test]
fn a_guaranteed_pod_has_exclusive_cpus_if_it_is_confined_to_its_request() {
    let pod = |file: &str| format!("kubepods/poda/{file}");
    let is_exclusive = ["2-3,6-7", "0-15", ""].map(|cpus| {
        let files = [("cpu.weight", "157"), ("cpu.stat", "usage_usec 1"), ("c/cpuset.cpus", cpus)];
        read(&files.map(|(file, text)| (pod(file), text)))[0].has_exclusive_cpus
    });
    assert_eq!(is_exclusive, [true, false, false]);
}

#[test]
fn memory_is_read_while_a_pod_stalls_on_it_and_without_page_cache() {
    let v2 = ["", "", "memory.current", "memory.max", "file 700\nshmem 100"];
    let v1 = [
        "unified/",
        "memory/",
        "memory.usage_in_bytes",
        "memory.limit_in_bytes",
        "total_cache 700\ntotal_shmem 100",
    ];
    for [unified, memory, usage, limit, stat] in [v2, v1] {
        let mut cgroups = Cgroups::default();
        let pods = [1, 1, 2].map(|stalled| {
            let pressure = format!("some avg10=0 avg60=0 avg300=0 total={stalled}");
            let at = |hierarchy: &str, file: &str| format!("{hierarchy}kubepods/poda/{file}");
            let mut files = tree(&[
                (at(if memory.is_empty() { "" } else { "cpu/" }, "cpu.stat"), ""),
                (at(unified, "cpu.stat"), "usage_usec 1"),
                (at(unified, "memory.pressure"), &pressure),
                (at(memory, usage), "990"),
                (at(memory, limit), "1000"),
                (at(memory, "memory.stat"), stat),
            ]);
            cgroups
                .read(&mut files, Moment::START, &Accounts::new(), &PodsWanted::EVERYTHING)
                .pods
                .remove(0)
        });
        assert_eq!(pods.each_ref().map(|pod| pod.memory_bytes), [None, None, Some(390)]);
        assert!(pods[2].near_memory_limit && pods[2].is_within_memory_request);
    }
}

fn of_tenants(entries: &str) -> Cgroups {
    Cgroups::new(&Config::parse(&format!("tenants: [{entries}]")).unwrap().tenants)
}

#[test]
fn each_preset_finds_the_tenants_of_its_runtime_and_no_others() {
    let hosts = [
        ("nomad", "nomad.slice/share.slice/7c1e.web.scope"),
        ("nomad", "nomad.slice/41b8.web.scope"),
        ("nomad", "nomad/7c1e.web"),
        ("docker", "system.slice/docker-9af0.scope"),
        ("docker", "docker/9af0"),
        ("podman", "machine.slice/libpod-5d1c.scope"),
        ("podman", "machine.slice/machine-libpod_pod_e07a.slice"),
        ("systemd", "system.slice/nginx.service"),
        ("libvirt", r"machine.slice/machine-qemu\x2d1\x2dweb.scope"),
        ("libvirt", "machine/qemu-1-web.libvirt-qemu"),
        ("e2b", "e2b/sbx-i7x-41"),
    ];
    let mut files = Vec::new();
    for (_, path) in hosts {
        let parent = path.rsplit_once('/').unwrap().0;
        files.extend([path, parent].map(|it| (format!("{it}/cpu.stat"), "usage_usec 5")));
    }
    for path in ["system.slice/partywall-agent.service", "machine.slice/libpod-conmon-5d1c.scope"] {
        files.push((format!("{path}/cpu.stat"), "usage_usec 5"));
    }
    for (preset, _) in hosts {
        let mut cgroups = of_tenants(&format!("{{preset: {preset}}}"));
        let found = cgroups
            .read(&mut tree(&files), Moment::START, &Accounts::new(), &PodsWanted::EVERYTHING)
            .pods;
        let own =
            hosts.iter().filter(|(its, _)| *its == preset || (preset, *its) == ("nomad", "docker"));
        let expected: BTreeSet<_> = own.map(|(_, path)| path.rsplit('/').next().unwrap()).collect();
        assert_eq!(found.iter().map(|it| &*it.uid).collect::<Vec<_>>(), Vec::from_iter(expected));
    }
}

#[test]
fn the_pressure_of_all_tenants_is_unknown_while_that_of_one_parent_is() {
    let mut cgroups = of_tenants("{preset: e2b}, {preset: docker}, {cgroup: e2b/more/*}");
    let mut files = tree(&[("e2b/sbx-1/cpu.stat".to_owned(), "usage_usec 1")]);
    cgroups.read(&mut files, Moment::START, &Accounts::new(), &PodsWanted::EVERYTHING);
    let mut now = Moment::START;
    let mut after_adding = |paths: &[&str]| {
        for path in paths {
            files.set(&format!("{MOUNT}/{path}"), Some(PRESSURE.to_owned()));
        }
        now = now + SEARCH_EVERY;
        cgroups.pressure(&mut files, now)[0].map(|it| it.some_micros)
    };
    assert_eq!(after_adding(&["e2b/cpu.stat", "e2b/cpu.pressure"]), Some(9));
    assert_eq!(after_adding(&["e2b/more/cpu.stat", "e2b/more/cpu.pressure"]), Some(9));
    assert_eq!(after_adding(&["docker/cpu.stat"]), None);
    assert_eq!(after_adding(&["docker/cpu.pressure"]), Some(18));
}
