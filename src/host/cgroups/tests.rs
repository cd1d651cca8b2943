//! Synthetic cgroup trees.

use super::*;
use crate::host::recording::Files;

const UID: &str = "3f6c1a52-7be0-4c1d-9a44-0d2e8b6f91c7";
const PRESSURE: &str =
    "some avg10=0 avg60=0 avg300=0 total=9\nfull avg10=0 avg60=0 avg300=0 total=7\n";

fn read(files: &[(String, &str)]) -> Vec<PodCounters> {
    let mut tree = Files::default();
    files.iter().for_each(|(path, text)| {
        tree.set(&format!("sys/fs/cgroup/{path}"), Some((*text).to_owned()));
    });
    let accounts = [("8:0".to_owned(), Some("sda".into())), ("253:0".to_owned(), None)].into();
    Cgroups::default().read(&mut tree, Moment::START, &accounts).pods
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
fn v2_gives_usage_stalls_limits_and_a_share_by_the_weights_of_both_levels() {
    let pod = |file: &str| format!("kubepods/burstable/poda/{file}");
    let io = "7:0 253:0 rbytes=4096 wbytes=0 rios=1 wios=0\n(unknown) rbytes=1 rios=1\n\
              7:1 8:0 rbytes=4096 wbytes=512 rios=1 wios=2 dbytes=9 dios=9\n";
    let pods = read(&[
        ("kubepods/burstable/cpu.weight".into(), "30\n"),
        ("kubepods/podg/cpu.weight".into(), "10\n"),
        ("kubepods/burstable/podb/cpu.weight".into(), "2\n"),
        (pod("cpu.weight"), "6\n"),
        (pod("cpu.stat"), "usage_usec 900\nthrottled_usec 0\n"),
        (pod("app/cpu.stat"), "usage_usec 800\nthrottled_usec 70\n"),
        (pod("io.pressure"), PRESSURE),
        (pod("io.stat"), io),
        (pod("memory.current"), "4096\n"),
        (pod("memory.max"), "max\n"),
        (pod("memory.events"), "low 1\nhigh 2\nmax 3\noom 4\n"),
    ]);
    let expected = PodCounters {
        uid: "a".into(),
        cpu_share: Some(0.75 * 0.75),
        cpu_micros: 900,
        throttled_micros: [("app".into(), 70)].into(),
        stalls: [None, kernel::stall_counters(PRESSURE), None],
        io: [("sda".into(), [3, 4608])].into(),
        memory_bytes: Some(4096),
        near_memory_limit: false,
        memory_limit_hits: Some(5),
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
            (at("memory", "memory.usage_in_bytes"), "990\n"),
            (at("memory", "memory.limit_in_bytes"), "1000\n"),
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
            cpu_share: Some(1.0),
            cpu_micros: 900,
            throttled_micros: [(".".into(), 70)].into(),
            io: [("sda".into(), [3, 4096])].into(),
            memory_bytes: Some(990),
            near_memory_limit: true,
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
            ("memory.events", format!("max {hits}")),
        ] {
            files.set(&format!("{MOUNT}/kubepods/poda/{name}"), Some(text));
        }
        cgroups.read(&mut files, Moment::START, &Accounts::new()).pods[0].memory_limit_hits
    });
    assert_eq!(hits, [Some(3), Some(3), Some(5)]);
}
