//! A synthetic host root of any size. Its counters follow the clock.

use std::{
    fmt::Write,
    ops::Range,
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use crate::{
    fleet,
    support::{host::write, repeating::Repeating},
};

/// It may be changed while the machine runs.
pub(crate) struct Shape {
    pub cpus: usize,
    /// The numbers of its pods' volumes. It also has a system disk.
    pub volumes: Range<usize>,
    pub pods: usize,
    /// One CPU is fully busy and the others are idle. Otherwise all are 40% busy.
    pub is_contended: bool,
    pub steal: f64,
}

pub(crate) fn run(root: &Path, shape: Arc<Mutex<Shape>>, every: Duration) -> Repeating {
    let (root, start) = (root.to_owned(), Instant::now());
    let (mut seconds, mut ticks, mut volumes) = (0.0, [[100.0; 3]; 2], None);
    Repeating::every(every, move || {
        let shape = shape.lock().unwrap();
        let step = start.elapsed().as_secs_f64() - seconds;
        seconds += step;
        let busy = if shape.is_contended { [1.0, 0.0] } else { [0.4; 2] };
        for (ticks, busy) in ticks.iter_mut().zip(busy) {
            let steal = shape.steal.min(1.0 - busy);
            let shares = [busy, 1.0 - busy - steal, steal];
            ticks.iter_mut().zip(shares).for_each(|(it, share)| *it += 100.0 * step * share);
        }
        if volumes.replace(shape.volumes.clone()) != volumes {
            describe_disks(&root, &shape);
        }
        write(&root, "proc/stat", &stat(shape.cpus, ticks));
        write(&root, "proc/diskstats", &diskstats(&shape, seconds));
        let line =
            |kind| format!("{kind} avg10=1.00 avg60=1.00 avg300=1.00 total={:.0}\n", seconds * 1e4);
        for resource in ["cpu", "io", "memory"] {
            write(&root, &format!("proc/pressure/{resource}"), &(line("some") + &line("full")));
        }
    })
}

/// `ticks` are of the first CPU, and of each other.
fn stat(cpus: usize, [first, other]: [[f64; 3]; 2]) -> String {
    let line = |name: &str, [busy, idle, steal]: [f64; 3]| {
        format!(
            "cpu{name} {busy:.0} 5120 9876543 {:.0} 123456 0 345678 {steal:.0} 0 0\n",
            idle + 8e8
        )
    };
    let all = std::array::from_fn(|at| first[at] + (cpus - 1) as f64 * other[at]);
    let each = (0..cpus).map(|cpu| line(&cpu.to_string(), if cpu == 0 { first } else { other }));
    line(" ", all) + &each.collect::<String>() + "intr 1" + &" 0".repeat(10 * cpus) + "\nctxt 1\n"
}

fn disks(shape: &Shape) -> impl Iterator<Item = usize> {
    [0].into_iter().chain(shape.volumes.clone())
}

fn diskstats(shape: &Shape, seconds: f64) -> String {
    let requests = 50_000_000 + (200.0 * seconds) as u64;
    let (sectors, ms) = (8 * requests, requests / 2);
    let work = format!("{requests} 0 {sectors} {ms}");
    disks(shape).fold(String::new(), |mut text, disk| {
        writeln!(text, " 259 {disk} nvme{disk}n1 {work} {work} 0 {ms} {} 0 0 0 0 0 0", 2 * ms)
            .unwrap();
        text
    })
}

fn describe_disks(root: &Path, shape: &Shape) {
    let mut mounts = "1 0 259:0 / / rw - ext4 /dev/nvme0n1 rw\n".to_owned();
    for disk in disks(shape) {
        let attributes = [
            ("device/model", "Amazon Elastic Block Store"),
            ("size", "209715200"),
            ("wwid", &fleet::uid(disk)),
            ("queue/iostats", "1"),
        ];
        attributes
            .iter()
            .for_each(|(file, text)| write(root, &format!("sys/block/nvme{disk}n1/{file}"), text));
    }
    let below = |pod| format!("/var/lib/kubelet/pods/{}/volumes/kubernetes.io", fleet::uid(pod));
    for disk in shape.volumes.clone() {
        writeln!(
            mounts,
            "2 1 259:{disk} / {}~csi/pv/mount rw - ext4 /dev/nvme{disk}n1 rw",
            below(disk)
        )
        .unwrap();
    }
    for pod in 0..shape.pods {
        writeln!(mounts, "3 1 0:{pod} / {}~projected/token rw - tmpfs tmpfs rw", below(pod))
            .unwrap();
        let layers =
            "/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots/1234/fs:"
                .repeat(5);
        mounts += &format!("4 1 0:{pod} / /run/containerd/{pod:064}/rootfs rw - overlay overlay rw,lowerdir={layers}\n").repeat(2);
    }
    write(root, "proc/1/mountinfo", &mounts);
}
