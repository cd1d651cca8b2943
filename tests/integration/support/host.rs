//! A synthetic host root, whose counters follow the clock at the rates that a test sets.

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex, OnceLock},
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

const READS_A_SECOND: f64 = 200.0;

pub(crate) struct Host(Arc<Shared>);

struct Shared {
    root: TempDir,
    steal: Mutex<f64>,
    read_ms: Mutex<f64>,
    offender_and_victim: OnceLock<[String; 2]>,
}

impl Host {
    /// Two CPUs at 40% busy, and a local SSD with 200 reads a second of half a millisecond.
    pub(crate) fn quiet() -> Self {
        let shared = Arc::new(Shared {
            root: TempDir::new().unwrap(),
            steal: Mutex::new(0.0),
            read_ms: Mutex::new(0.5),
            offender_and_victim: OnceLock::new(),
        });
        shared.write("sys/block/nvme0n1/device/model", "nvme_card0\n");
        shared.write_counters(0.0, 0.0, 0.0);
        let (weak, start) = (Arc::downgrade(&shared), Instant::now());
        thread::spawn(move || {
            let (mut seconds, mut stolen, mut waited_ms) = (0.0, 0.0, 0.0);
            while let Some(shared) = weak.upgrade() {
                let step = start.elapsed().as_secs_f64() - seconds;
                (seconds, stolen) = (seconds + step, stolen + step * *shared.steal.lock().unwrap());
                waited_ms += step * READS_A_SECOND * *shared.read_ms.lock().unwrap();
                shared.write_counters(seconds, stolen, waited_ms);
                drop(shared);
                thread::sleep(Duration::from_millis(100));
            }
        });
        Self(shared)
    }

    pub(crate) fn root(&self) -> &str {
        self.0.root.path().to_str().unwrap()
    }

    /// Two pods appear, of which the first holds the memory and the second thrashes.
    pub(crate) fn starve_of_memory(&self, offender: &str, victim: &str) {
        self.0
            .offender_and_victim
            .set([offender, victim].map(|uid| uid.replace('-', "_")))
            .unwrap();
    }

    /// Up to 5 ms, at which the disk is never idle.
    pub(crate) fn set_read_ms(&self, ms: f64) {
        *self.0.read_ms.lock().unwrap() = ms;
    }

    /// As a share of CPU time, up to 0.6.
    pub(crate) fn set_steal(&self, ratio: f64) {
        *self.0.steal.lock().unwrap() = ratio;
    }
}

impl Shared {
    fn write_counters(&self, seconds: f64, stolen: f64, waited_ms: f64) {
        let line = |name: &str, cpus: f64| {
            let [busy, idle, steal] = [0.4 * seconds, 0.6 * seconds - stolen, stolen]
                .map(|seconds| (100.0 * cpus * (seconds + 10.0)) as u64);
            format!("{name} {busy} 0 0 {idle} 0 0 0 {steal} 0 0\n")
        };
        self.write(
            "proc/stat",
            &[line("cpu ", 2.0), line("cpu0", 1.0), line("cpu1", 1.0)].concat(),
        );
        let reads = (READS_A_SECOND * seconds) as u64;
        let (sectors, ms) = (8 * reads, waited_ms as u64);
        self.write(
            "proc/diskstats",
            &format!("259 0 nvme0n1 {reads} 0 {sectors} {ms} 0 0 0 0 0 {ms} {ms}\n"),
        );
        let pressure = |ratio: f64| {
            let total = (seconds * ratio * 1e6) as u64;
            ["some", "full"]
                .map(|kind| format!("{kind} avg10=0 avg60=0 avg300=0 total={total}\n"))
                .concat()
        };
        self.write("proc/pressure/io", &pressure(0.02));
        let pods = self.offender_and_victim.get().into_iter().flatten();
        for (uid, (bytes, stall)) in pods.zip([("6000000000", 0.0), ("500000000", 0.6)]) {
            let pod = format!("sys/fs/cgroup/kubepods.slice/kubepods-pod{uid}.slice");
            self.write(&format!("{pod}/memory.current"), bytes);
            self.write(&format!("{pod}/memory.pressure"), &pressure(stall));
            self.write(&format!("{pod}/cpu.stat"), "usage_usec 1000\n");
        }
    }

    fn write(&self, path: &str, text: &str) {
        write(self.root.path(), path, text);
    }
}

/// In one step, so that no reader sees half of it.
pub(crate) fn write(root: &Path, path: &str, text: &str) {
    let (path, draft) = (root.join(path), root.join("draft"));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&draft, text).unwrap();
    fs::rename(draft, path).unwrap();
}
